"""Every choice that shapes a run, checked. `auto` replaces each ``"auto"``; JSON keeps the outcome."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace
from os import PathLike
from typing import Annotated, Any, Self, TypeAlias

from msgspec import Meta

from ..core.configuration import AUTO, Auto, Natural, to_json, validated_fields
from ..errors import InputError
from ..learning import Classifier
from ..regions.numbering import MOST_REGIONS
from ..search import Search
from ..search.base import Method
from ..solvers import PrimalDual, Solver
from .migrations import migrated

GIVEN = "given"
"""Stands for edges or a prior that the caller passed as an array."""

_Range: TypeAlias = Annotated[
    tuple[float | None, float | None], Meta(description="(low, high) with None for an open end")
]


@dataclass(frozen=True)
class Settings(Method):
    """The arguments of `regio.segment` that are not arrays."""

    prior: Annotated[Any, Auto | None] = AUTO
    search: Annotated[Any, Auto | Search] = AUTO
    connected: Annotated[Any, Auto | bool] = AUTO
    fill_holes: bool = False
    min_size: Natural = 0
    intensity_range: Annotated[Any, _Range | None] = None
    spacing: Any = None

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """Return settings from a caller's arguments, which may be in JSON's form."""
        if isinstance(model := given.get("model"), str | PathLike) and str(model).endswith(".regio"):
            raise InputError("`model` is a file name. Open it with regio.load_model first.")
        arrays: dict[str, Any] = {name: GIVEN for name in ("edges", "prior") if is_array(given.get(name))}
        raw = cls(**{name: value for name, value in migrated(given).items() if name not in arrays})
        settings = replace(raw, **validated_fields(raw), **arrays)
        return replace(settings, intensity_range=_open_ended(settings.intensity_range))

    @property
    def is_trained(self) -> bool:
        """Whether the model comes from `regio.fit`."""
        return isinstance(self.model, Classifier)

    def filled(self, **choices: Any) -> Self:
        """Return the settings with these choices, where they are still automatic."""
        return replace(
            self, **{name: value for name, value in choices.items() if getattr(self, name) == AUTO}
        )

    def to_json(self) -> dict[str, Any]:
        """Return the arguments that repeat the run. Those that the caller must pass again are left out."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        unset = [name for name in ("box", "spacing", "objects") if values[name] in (None, AUTO)]
        unset += ["features", "foreground", "search"] * self.is_trained
        return {
            name: to_json(value) for name, value in values.items() if name not in unset and value != GIVEN
        }


@dataclass(frozen=True)
class PartitionSettings(Settings):
    """The arguments of `regio.partition` that are not arrays. Those of an object alone are never set."""

    solver: Annotated[Any, Solver] = PrimalDual(gap=0.04, max_steps=160)  # noqa: RUF009, labels settle long before memberships do
    count: Annotated[int, Meta(ge=2, description="a whole number of at least 2")] | None = None

    @classmethod
    def checked(cls, **given: Any) -> Self:
        settings = super().checked(**given)
        if (settings.count or 0) > MOST_REGIONS:
            raise InputError(f"`count` is {settings.count}. Ask for at most {MOST_REGIONS} regions.")
        if type(settings.solver) is not PrimalDual:
            raise InputError("Only the solver 'primal-dual' takes any number of regions. Leave out `solver`.")
        return settings

    def to_json(self) -> dict[str, Any]:
        of_an_object = ("prior", "search", "foreground", "fill_holes", "intensity_range")
        return {name: value for name, value in super().to_json().items() if name not in of_an_object}

    @property
    def has_model(self) -> bool:
        """Whether the caller chose a model."""
        return bool(self.model != AUTO)


def is_array(value: Any) -> bool:
    """Return whether edges or a prior were passed as an array."""
    return isinstance(value, list) or hasattr(value, "shape") or hasattr(value, "array")


def _open_ended(limits: tuple[float | None, float | None] | None) -> tuple[float | None, ...] | None:
    """Return an intensity range with None for an infinite end, which JSON cannot hold."""
    if limits is None:
        return None
    low, high = -math.inf if limits[0] is None else limits[0], math.inf if limits[1] is None else limits[1]
    if not (low <= high and low < math.inf and high > -math.inf):
        raise InputError(f"`intensity_range` runs from {low:g} down to {high:g}. Put the lower limit first.")
    return tuple(limit if math.isfinite(limit) else None for limit in (low, high))
