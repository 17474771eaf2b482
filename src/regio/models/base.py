"""What every model offers the loop."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, singledispatch
from typing import Any, ClassVar, Self

import numpy as np

from ..compute import inline, namespace
from ..compute.blocks import is_lazy, whole_grid
from ..core.configuration import Configuration
from ..core.feature_image import IGNORED, FeatureImage
from ..core.sampling import gathered, lattice
from ..errors import InputError
from ..image import Array, Box
from .grids import Grid, Subvolume
from .parameters import Parameters
from .windows import Window, check_lengths

ZERO, ONE = np.float32(0), np.float32(1)
_PREVIEW = 2**19  # voxels that stand for an image in chunks


@inline
def shares(labels: Any) -> Any:
    """Return a voxel's weight in the object and in the background. An ignored voxel has neither."""
    u = np.float32(labels)
    return max(u, ZERO), (ONE - u) if u >= ZERO else ZERO


def alone(labels: Array, count: int) -> Iterator[Array]:
    """Yield each region of a label map, from 1, as an object beside which all else is ignored."""
    for region in range(1, count + 1):
        yield namespace(labels).where(labels == region, np.int8(1), np.int8(IGNORED))


class Estimator(ABC):
    """A model that has seen an image, and learnt what does not depend on the membership.

    Attributes:
        is_additive: Whether the totals of blocks add up to the whole's. If not, `totals` gets the whole.
    """

    is_additive: ClassVar[bool] = True

    def encode(self, features: FeatureImage) -> FeatureImage:
        """Return the features in the form that the other methods take."""
        return features

    @abstractmethod
    def totals(self, features: FeatureImage, labels: Array) -> Array:
        """Return the global statistics, float64 on the host."""

    @abstractmethod
    def cost(self, features: FeatureImage, labels: Array, totals: Array, out: Array) -> None:
        """Write the competition r = r1 - r2, which is negative where the object fits better."""


class LocalEstimator(Estimator):
    """An estimator that sees a voxel's surroundings only as sums over cells, which blocks can share."""

    @abstractmethod
    def grids(self, features: FeatureImage) -> list[Grid]:
        """Return the cells of each window over the whole image, from the finest."""

    @abstractmethod
    def cell_sums(
        self, features: FeatureImage, labels: Array, grid: Grid, box: Box, origin: tuple[int, ...] = (0, 0, 0)
    ) -> Array:
        """Return what features that begin at the voxel `origin` add to a box of cells: (..., Z, Y, X)."""

    @abstractmethod
    def cost_in(self, part: Subvolume, features: FeatureImage, totals: Array, out: Array) -> None:
        """Write the competition for features that fill a part of the image."""

    def cost(self, features: FeatureImage, labels: Array, totals: Array, out: Array) -> None:
        self.cost_in(self.whole(features, labels), features, totals, out)

    def whole(self, features: FeatureImage, labels: Array) -> Subvolume:
        """Return the part that is all of an image."""
        voxels = whole_grid(features.shape)
        return Subvolume(voxels, self.grids(features), partial(self.cell_sums, features, labels))

    def whole_by_regions(self, features: FeatureImage, labels: Array, count: int, axis: int) -> Subvolume:
        """Return the same for a label map. Its sums have all regions along `axis`, in place of a pair."""

        def sums(grid: Grid, box: Box) -> Array:
            voxels = tuple(slice(s.start * c, s.stop * c) for s, c in zip(box, grid.cell, strict=True))
            near, origin = features[voxels], tuple(s.start for s in voxels)
            pairs = (self.cell_sums(near, one, grid, box, origin) for one in alone(labels[voxels], count))
            return namespace(labels).stack([pair.take(0, axis) for pair in pairs], axis)

        return self.whole(features, labels)._replace(sums=sums)


class FixedCost(Estimator):
    """A model that is not fitted again."""

    def __init__(self, competition: Array) -> None:
        self.competition = competition

    def totals(self, features: FeatureImage, labels: Array) -> Array:
        return np.zeros(0)

    def cost(self, features: FeatureImage, labels: Array, totals: Array, out: Array) -> None:
        out[...] = self.competition


@singledispatch
def compete(labels: Array, estimator: Estimator, encoded: FeatureImage) -> Array:
    """Return r for a model that is fitted to a label map of two regions."""
    out = namespace(labels).empty(labels.shape, np.float32)
    estimator.cost(encoded, labels, estimator.totals(encoded, labels), out)
    return out


@dataclass(frozen=True)
class Model(Configuration):
    """The settings of a region model. It defines `fit` and `cost`, or for two regions only, `estimator`."""

    window: Window = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_lengths(self.window)

    def resolved(self, features: FeatureImage) -> Self:
        """Return the model with a value for each ``"auto"``. The other methods need that."""
        return self

    def fit(self, features: FeatureImage, labels: Array, count: int) -> Parameters:
        """Fit regions 1 to `count` of a (Z, Y, X) label map, in which 0 enters no statistic."""
        raise InputError(f"{type(self).__name__} is a model of two regions. Use Gaussian or Parzen.")

    def cost(self, features: FeatureImage, parameters: Parameters) -> Array:
        """Return each region's cost at each voxel, (K, Z, Y, X) float32, on any image or part of one."""
        raise NotImplementedError

    def estimator(self, features: FeatureImage) -> Estimator:
        """Return the fast path for two regions, with one cost field."""
        return _DifferenceOfCosts(self)


def fitted(model: Model, features: FeatureImage, labels: Array, count: int) -> Parameters:
    """Fit a model to a label map. In chunks, it is fitted to a lattice in memory."""
    if not is_lazy(features.values):
        return model.fit(features, labels, count)
    box = lattice(features.shape, _PREVIEW, features.spacing)
    indices = [np.arange(n)[s] for n, s in zip(features.shape, box, strict=True)]
    labels = gathered(labels, indices)
    spacing = tuple(side * s.step for side, s in zip(features.spacing, box, strict=True))
    preview = replace(features, values=gathered(features.values, indices), valid=labels != 0, spacing=spacing)
    return model.fit(preview, labels, count)


@dataclass(frozen=True)
class _DifferenceOfCosts(Estimator):
    """The competition of a model that has only `fit` and `cost`. Its totals are the parameters."""

    model: Model
    is_additive = False

    def totals(self, features: FeatureImage, labels: Array) -> Parameters:
        regions = (labels >= 0) * (np.uint8(2) - (labels > 0.5))
        return fitted(self.model, features, regions, 2)

    def cost(self, features: FeatureImage, labels: Array, totals: Parameters, out: Array) -> None:
        namespace(out).subtract(*self.model.cost(features, totals), out=out)
