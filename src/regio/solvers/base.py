"""What every solver offers the loop."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..core.configuration import Configuration
from ..image import Array, Box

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
        """Lower Mory eq. 9: smoothness x weighted total variation of u + ``sum(cost * u)``."""


@runtime_checkable
class Resumable(SolverState, Protocol):
    """A state whose blocks go on from one another's. In chunks, any other starts again from the last mask."""

    @property
    def dual(self) -> Array:
        """A view of the dual field: (2, 1, Y, X) or (3, Z, Y, X), and nowhere over the boundary's weight."""

    def resume(self) -> None:
        """Go on from what was written into `membership` and `dual`, which were cut from a larger grid."""

    def energy_in(self, box: Box) -> float:
        """Return the share of the last energy that lies in a box."""


@dataclass(frozen=True)
class Solver(Configuration, ABC):
    """The settings of a solver.

    Attributes:
        needs_whole_image: Whether it cannot work on overlapping blocks. An image in chunks is then refused.
    """

    needs_whole_image: ClassVar[bool] = False

    def rough(self) -> Solver:
        """Return a quicker version, for a result that will be refined."""
        return self

    @abstractmethod
    def start(self, mask: Array, spacing: tuple[float, ...], edges: Array | None) -> SolverState:
        """Begin from a (Z, Y, X) mask. Area is counted in faces of the finest side of `spacing`."""
