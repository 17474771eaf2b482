"""What every solver offers the loop."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..image import Array
from ..recipes import Recipe

FIXED = np.float32(1e9)
"""A cost of this size pins a voxel: negative to the object, positive to the background."""


class Outcome(NamedTuple):
    """The energy of the membership, without pinned voxels, and whether the solver's stop rule held."""

    energy: float
    settled: bool


class SolverState(Protocol):
    """A solver at work on one grid. It keeps what it knows from one cost field to the next."""

    @property
    def membership(self) -> Array:
        """The current membership, (Z, Y, X) float32. The next `solve` may overwrite it."""

    def solve(self, cost: Array, smoothness: float) -> Outcome:
        """Lower ``smoothness * sum(edges * |grad u|) + sum(cost * u)`` (Mory eq. 9)."""


@dataclass(frozen=True)
class Solver(Recipe, ABC):
    """The settings of a solver."""

    def rough(self) -> Solver:
        """Return a quicker version, for a result that will be refined."""
        return self

    @abstractmethod
    def start(self, mask: Array, spacing: tuple[float, ...], edges: Array | None) -> SolverState:
        """Begin from a (Z, Y, X) mask. Area is counted in faces of the finest side of `spacing`."""
