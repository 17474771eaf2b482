"""Saved settings of format version 1, whose searches and priors for prompts are gone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def migrated(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return arguments of `segment` in today's terms. Those that need no change pass through."""
    found = dict(settings)
    if _type(found.get("prior")) in ("Centred", "Nearest"):
        found["prior"] = "auto"
    search = settings.get("search")
    kind = _type(search)
    if not isinstance(search, Mapping):
        return found
    if kind == "Outline" and search.get("band", 4) is None:  # it only started the caller's model
        found["search"] = {"type": "Fusion", "refit": True}
    elif kind in ("Outline", "Levels"):
        everywhere = found.get("connected") is False and found.get("box") is None
        found["search"] = {"type": "Fusion", "everywhere": everywhere}
        # What went with the old search goes too. What the user has put in its place stays.
        model = found.get("model")
        if isinstance(model, Mapping) and (model.get("codes") == 32 or model.get("lean") == 0.4):
            found["model"] = "auto"
        if kind == "Levels" and found.get("smoothness") == 0.03:
            found |= {"smoothness": "auto", "edges": found.get("edges") or "auto"}
    elif kind == "Correction":
        found["search"] = {name: search[name] for name in search.keys() - {"outline", "reach"}}
    elif kind == "Selection":
        found["search"] = {name: search[name] for name in search.keys() - {"correction"}}
    return found


def _type(configuration: Any) -> Any:
    return configuration.get("type") if isinstance(configuration, Mapping) else None
