"""What every model offers the loop."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from ..compute import inline, namespace, streamable
from ..errors import InputError
from ..image import Array
from ..recipes import Recipe
from ..samples import IGNORED, Box, Samples
from .grids import Grid, Part
from .parameters import Parameters
from .windows import Window

ZERO, ONE = np.float32(0), np.float32(1)


@inline
def shares(side: Any) -> Any:
    """Return a voxel's weight in the object and in the background. An ignored voxel has neither."""
    u = np.float32(side)
    return max(u, ZERO), (ONE - u) if u >= ZERO else ZERO


def alone(labels: Array, count: int) -> Iterator[Array]:
    """Yield each region of a label map, from 1, as an object beside which all else is ignored."""
    for region in range(1, count + 1):
        yield namespace(labels).where(labels == region, np.int8(1), np.int8(IGNORED))


class Estimator(ABC):
    """A model that has seen an image, and learnt what does not depend on the membership."""

    def encode(self, samples: Samples) -> Samples:
        """Return the samples in the form that the other methods take."""
        return samples

    @abstractmethod
    def totals(self, samples: Samples, side: Array) -> Array:
        """Return the global statistics, float64 on the host. Those of blocks add up to the whole's."""

    @abstractmethod
    def cost(self, samples: Samples, side: Array, totals: Array, out: Array) -> None:
        """Write the competition r = r1 - r2, which is negative where the object fits better."""


class LocalEstimator(Estimator):
    """An estimator that sees a voxel's surroundings only as sums over cells, which blocks can share."""

    @abstractmethod
    def grids(self, samples: Samples) -> list[Grid]:
        """Return the cells of each window over the whole image, from the finest."""

    @abstractmethod
    def cell_sums(
        self, samples: Samples, side: Array, grid: Grid, box: Box, origin: tuple[int, ...] = (0, 0, 0)
    ) -> Array:
        """Return what samples that begin at the voxel `origin` add to a box of cells: (..., Z, Y, X)."""

    @abstractmethod
    def cost_in(self, part: Part, samples: Samples, totals: Array, out: Array) -> None:
        """Write the competition for samples that fill a part of the image."""

    def cost(self, samples: Samples, side: Array, totals: Array, out: Array) -> None:
        self.cost_in(self.whole(samples, side), samples, totals, out)

    def whole(self, samples: Samples, side: Array) -> Part:
        """Return the part that is all of an image."""
        voxels = tuple(slice(0, n) for n in samples.shape)
        return Part(voxels, self.grids(samples), partial(self.cell_sums, samples, side))

    def whole_by_regions(self, samples: Samples, labels: Array, count: int, axis: int) -> Part:
        """Return the same for a label map. Its sums have all regions along `axis`, in place of a pair."""

        def sums(grid: Grid, box: Box) -> Array:
            voxels = tuple(slice(s.start * c, s.stop * c) for s, c in zip(box, grid.cell, strict=True))
            near, origin = samples[voxels], tuple(s.start for s in voxels)
            pairs = (self.cell_sums(near, side, grid, box, origin) for side in alone(labels[voxels], count))
            return namespace(labels).stack([pair.take(0, axis) for pair in pairs], axis)

        return self.whole(samples, labels)._replace(sums=sums)


class Fitted(Estimator):
    """A model that is not fitted again."""

    def __init__(self, competition: Array) -> None:
        self.competition = competition

    def totals(self, samples: Samples, side: Array) -> Array:
        return np.zeros(0)

    def cost(self, samples: Samples, side: Array, totals: Array, out: Array) -> None:
        out[...] = self.competition


@streamable
def compete(estimator: Estimator, encoded: Samples, side: Array) -> Array:
    """Return r for a model that is fitted to these sides."""
    out = namespace(side).empty(side.shape, np.float32)
    estimator.cost(encoded, side, estimator.totals(encoded, side), out)
    return out


@dataclass(frozen=True)
class Model(Recipe, ABC):
    """The settings of a region model."""

    window: Window = None

    @abstractmethod
    def resolved(self, samples: Samples) -> Self:
        """Return the model with a value for each ``"auto"``."""

    @abstractmethod
    def estimator(self, samples: Samples) -> Estimator:
        """Look at the image. The model must be resolved."""

    def fit(self, samples: Samples, labels: Array, count: int) -> Parameters:
        """Fit regions 1 to `count` of a label map, in which 0 enters no statistic. It must be resolved."""
        raise InputError(f"{type(self).__name__} is a model of two regions. Use Gaussian or Parzen.")
