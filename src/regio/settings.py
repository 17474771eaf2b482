"""Every choice that shapes a run, checked. Auto replaces each ``"auto"``; JSON keeps the outcome."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from .edges import Edges
from .errors import InputError
from .features import KINDS
from .migrations import migrated
from .models import Gaussian, Model, Parzen
from .recipes import Recipe, from_json, number, one_of, to_json, whole
from .search import Search
from .solvers import LevelSet, PrimalDual, Solver, Split

AUTO = "auto"
GIVEN = "given"
"""Stands for edges or a prior that the caller passed as an array."""

_MODELS = {"gaussian": Gaussian, "parzen": Parzen}
_SOLVERS = {"primal-dual": PrimalDual, "split": Split, "level-set": LevelSet}


@dataclass(frozen=True)
class Settings:
    """The arguments of `regio.segment` that are not arrays."""

    model: Any = AUTO
    solver: Any = "primal-dual"
    smoothness: Any = AUTO
    edges: Any = AUTO
    prior: Any = AUTO
    features: str = AUTO
    foreground: str = AUTO
    objects: str = AUTO
    search: Any = AUTO
    connected: Any = AUTO
    fill_holes: bool = False
    min_size: int = 0
    intensity_range: Any = None
    box: Any = None
    spacing: Any = None
    max_num_iter: int = 100
    tol: float = 1e-4

    @classmethod
    def checked(cls, **given: Any) -> Settings:
        """Return settings from a caller's arguments, which may be in JSON's form."""
        raw = cls(**migrated(given))
        model, solver = (
            _recipe("model", raw.model, Model, AUTO, *_MODELS),
            _recipe("solver", raw.solver, Solver, *_SOLVERS),
        )
        return cls(
            model=_MODELS[model]() if isinstance(model, str) and model != AUTO else model,
            solver=_SOLVERS[solver]() if isinstance(solver, str) else solver,
            smoothness=AUTO if _is(raw.smoothness, AUTO) else number("smoothness", raw.smoothness),
            edges=GIVEN if is_array(raw.edges) else _recipe("edges", raw.edges, Edges, AUTO, None),
            prior=GIVEN if is_array(raw.prior) else one_of("prior", raw.prior, AUTO, None),
            features=one_of("features", raw.features, AUTO, *KINDS),
            foreground=one_of("foreground", raw.foreground, AUTO, "bright", "dark"),
            objects=one_of("objects", raw.objects, AUTO, "thin", "small", "large"),
            search=_recipe("search", raw.search, Search, AUTO),
            connected=one_of("connected", raw.connected, AUTO, True, False),
            fill_holes=one_of("fill_holes", raw.fill_holes, True, False),
            min_size=whole("min_size", raw.min_size or 0),
            intensity_range=_checked_range(raw.intensity_range),
            box=raw.box,
            spacing=raw.spacing,
            max_num_iter=whole("max_num_iter", raw.max_num_iter, 1),
            tol=number("tol", raw.tol, 0, 1),
        )

    def filled(self, **choices: Any) -> Self:
        """Return the settings with these choices, where they are still automatic."""
        return replace(
            self, **{name: value for name, value in choices.items() if _is(getattr(self, name), AUTO)}
        )

    def to_json(self) -> dict[str, Any]:
        """Return the arguments that repeat the run. Those that the caller must pass again are left out."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        unset = [name for name in ("box", "spacing", "objects") if values[name] in (None, AUTO)]
        return {
            name: to_json(value)
            for name, value in values.items()
            if name not in unset and not _is(value, GIVEN)
        }


def is_array(value: Any) -> bool:
    """Return whether edges or a prior were passed as an array."""
    return isinstance(value, list) or hasattr(value, "shape") or hasattr(value, "array")


def _is(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


def _recipe(name: str, value: Any, kind: type[Recipe], *words: Any) -> Any:
    value = from_json(value)
    if isinstance(value, kind) or (isinstance(value, str | None) and value in words):
        return value
    kinds = [
        f"{other}(...)"
        for other, made in Recipe.kinds.items()
        if issubclass(made, kind) and not getattr(made, "__abstractmethods__", ())
    ]
    raise InputError(f"`{name}` is {value!r}. Use one of {', '.join([*map(repr, words), *kinds])}.")


def _checked_range(limits: Any) -> tuple[float | None, float | None] | None:
    if limits is None:
        return None
    if isinstance(limits, str) or np.shape(limits) != (2,):
        raise InputError(f"`intensity_range` is {limits!r}. Give (low, high); either may be None.")
    low, high = (
        None if limit is None or limit == endless else number("intensity_range", limit, -math.inf)
        for limit, endless in zip(limits, (-math.inf, math.inf), strict=True)
    )
    if low is not None and high is not None and low > high:
        raise InputError(f"`intensity_range` runs from {low:g} down to {high:g}. Put the lower limit first.")
    return low, high
