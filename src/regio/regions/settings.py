"""Every choice that shapes a partition, checked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from ..recipes import whole
from ..settings import AUTO, Settings
from ..solvers import PrimalDual

MOST_REGIONS = 255
SOLVER = PrimalDual(gap=0.04, max_steps=160)  # labels settle long before memberships do
SHARED = (
    "model",
    "solver",
    "smoothness",
    "edges",
    "features",
    "connected",
    "min_size",
    "spacing",
    "max_num_iter",
    "tol",
)
"""The arguments that mean what they do for `segment`."""


@dataclass(frozen=True)
class PartitionSettings(Settings):
    """The arguments of `regio.partition` that are not arrays. Those of an object alone are never set."""

    count: int | None = None

    @classmethod
    def checked(cls, **given: Any) -> PartitionSettings:
        count = given.pop("count", None)
        if count is not None and whole("count", count, 2) > MOST_REGIONS:
            raise InputError(f"`count` is {count}. Ask for at most {MOST_REGIONS} regions.")
        shared = Settings.checked(**{"solver": SOLVER, **given})
        if type(shared.solver) is not PrimalDual:
            raise InputError("Only the solver 'primal-dual' takes any number of regions. Leave out `solver`.")
        return cls(**{name: getattr(shared, name) for name in SHARED}, count=count and int(count))

    def to_json(self) -> dict[str, Any]:
        saved = super().to_json()
        return {name: saved[name] for name in ("count", *SHARED) if name in saved}

    @property
    def has_model(self) -> bool:
        """Whether the caller chose a model."""
        return bool(self.model != AUTO)
