"""A sample of an image's valid voxels, with what lies beside them, in host memory."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.blocks import count_voxels
from ..core.feature_image import FeatureImage
from ..core.sampling import gathered, lattice
from ..image import Array

_FLAT = 0.7  # of the median squared gradient: where a voxel's weight has fallen to a quarter
_ROUGH = 3.0  # likewise: where its roughness is a half
_ACROSS = 4  # voxels to either side of an edge
_SLOPES = (0.12, 0.36)  # the steeper is that of a sharp edge, once smoothed


@dataclass(frozen=True, eq=False)
class Voxels:
    """The valid voxels of a lattice. Their arrays are (..., n).

    Attributes:
        features: The image.
        smooth: Its features, a little blurred.
        indices: The lattice, along each axis.
        kept: Which of its voxels are valid.
    """

    features: FeatureImage
    smooth: Array
    indices: list[Array]
    kept: Array

    @classmethod
    def of(cls, features: FeatureImage, smooth: Array, count: int) -> Voxels:
        """Return about so many."""
        valid, shape = features.valid, features.shape
        share = 1 if valid is None else count_voxels(valid) / valid.size
        indices = [np.arange(n)[s] for n, s in zip(shape, lattice(shape, count / share), strict=True)]
        kept = np.ones([*map(len, indices)], bool) if valid is None else gathered(valid, indices)
        if kept.sum() < count / 16 and kept.size < np.prod(shape):  # a thin roi can slip through a lattice
            return cls.of(features, smooth, 8 * count)
        return cls(features, smooth, indices, kept)

    @cached_property
    def where(self) -> Array:
        """Their indices."""
        return np.stack([at[i] for at, i in zip(self.indices, np.nonzero(self.kept), strict=True)])

    @cached_property
    def raw(self) -> Array:
        """Their own features."""
        return self._at(self.features.values, self.indices)

    @cached_property
    def values(self) -> Array:
        """Their smoothed features."""
        return self._at(self.smooth, self.indices)

    @cached_property
    def weights(self) -> Array:
        """High where the image is flat, so that a voxel lies within one phase."""
        return (1 + self._steepness / _FLAT) ** -2

    @cached_property
    def roughness(self) -> Array:
        """High in texture and thin things, and never quite 0."""
        return self._steepness / (self._steepness + _ROUGH) + 1e-6

    @cached_property
    def edge_slope(self) -> float:
        """The share of their contrast by which the steepest edges rise in one voxel."""
        axis = min(reversed(self._slopes), key=self.features.spacing.__getitem__)
        rise = np.linalg.norm(self._slopes[axis], axis=0)
        contrast = np.linalg.norm(self._difference(axis, _ACROSS), axis=0)
        steepest = np.argsort(rise)[-max(len(rise) // 100, 1) :]
        return float(np.clip(np.median(rise[steepest] / (contrast[steepest] + 1e-9)), *_SLOPES))

    def neighbours(self) -> tuple[Array, Array]:
        """Return the numbers of both voxels of each pair that is adjacent on the lattice."""
        numbers = np.where(self.kept, self.kept.cumsum().reshape(self.kept.shape) - 1, -1)
        one, other = (
            np.concatenate([np.delete(numbers, end, axis).ravel() for axis in range(3)]) for end in (-1, 0)
        )
        both = (one >= 0) & (other >= 0)
        return one[both], other[both]

    @cached_property
    def _steepness(self) -> Array:
        """The squared gradient, over its median."""
        squares = sum((slope**2).sum(axis=0, dtype=float) for slope in self._slopes.values())
        return squares / (np.median(squares) + 1.4e-6)

    @cached_property
    def _slopes(self) -> dict[int, Array]:
        return {axis: self._difference(axis, 1) / 2 for axis, n in enumerate(self.features.shape) if n > 1}

    def _difference(self, axis: int, reach: int) -> Array:
        ends: list[Array] = []
        valid = self.features.valid
        for step in (reach, -reach):
            beside = list(self.indices)
            beside[axis] = (beside[axis] + step).clip(0, self.features.shape[axis] - 1)
            found = self._at(self.smooth, beside)
            ends.append(found if valid is None else np.where(self._at(valid, beside), found, self.values))
        return ends[0] - ends[1]

    def _at(self, array: Array, indices: list[Array]) -> Array:
        found = gathered(array, indices)
        return found.reshape(*found.shape[:-3], -1).compress(self.kept.ravel(), axis=-1)
