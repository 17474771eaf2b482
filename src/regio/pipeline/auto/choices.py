"""Which way of choosing applies to a problem."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...core.configuration import AUTO, from_json
from ...core.problem import Problem
from ...models import Gaussian
from ...search import CoarseToFine, Correction, Fusion, Reading, Selection
from ...terms import natural_features
from ..settings import Settings
from . import prompted, starts, unprompted


def plan(problem: Problem, rgb: bool, settings: Settings) -> Settings:
    """Choose what says which features are needed. The problem's features are still the image's own values."""
    settings = settings.filled(features=natural_features(problem.features.channels, rgb))
    if _pointed_at(problem) and prompted.is_correction(problem, settings):
        return settings.filled(search=Correction())
    settings = _without_earlier_reading(problem, settings)
    if _pointed_at(problem):
        return prompted.choose_search(problem, settings)
    # A range alone says what the object is, and the regions only have to compete within it.
    by_range = settings.intensity_range is not None and settings.objects == AUTO and problem.init is None
    return settings.filled(search=Reading()) if settings.model == AUTO and not by_range else settings


def _without_earlier_reading(problem: Problem, settings: Settings) -> Settings:
    """Return the settings less what an earlier reading chose for itself, unless it is to be repeated."""
    before = {} if problem.previous is None else problem.previous.settings
    search, now = before.get("search", {}), settings.to_json()
    if search.get("search", search).get("type") != "Reading" or now["model"] != before["model"]:
        return settings
    if not _pointed_at(problem) and all(
        now.get(name) == before.get(name) for name in ("foreground", "objects")
    ):
        return settings.filled(search=from_json(search.get("search", search)))
    brought: dict[str, Any] = {
        name: AUTO for name in ("model", "smoothness", "edges") if now.get(name) == before.get(name)
    }
    return replace(settings, **brought)


def resolve(problem: Problem, settings: Settings) -> Settings:
    """Return the settings with a value for each ``"auto"``. The mask may yet decide `foreground`."""
    if settings.connected == AUTO:
        alone = problem.seeds is not None and problem.box is None and problem.init is None
        settings = replace(settings, connected=alone and problem.previous is None)
    if isinstance(settings.search, Reading):
        settings = unprompted.resolve(problem, settings)
    elif _pointed_at(problem) or isinstance(settings.search, Fusion | Selection):
        settings = prompted.resolve(problem, settings)
    else:
        settings = starts.resolve(problem, settings)
    return replace(settings, model=settings.model.resolved(problem.features))


def resolve_flat(problem: Problem, settings: Settings) -> Settings:
    """Return settings for an image on which no choice matters."""
    if isinstance(settings.search, Reading):
        settings = replace(settings, search=AUTO)
    return settings.filled(
        foreground="bright",
        model=Gaussian(order=0),
        smoothness=1.0,
        edges=None,
        prior=None,
        search=CoarseToFine(),
        connected=False,
    )


def _pointed_at(problem: Problem) -> bool:
    return problem.box is not None or problem.seeds is not None
