"""What is to be solved: features, and what is known of each voxel, on one grid."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..compute import namespace, on_gpu, to_host
from ..compute.blocks import blockwise, cut, full, stored
from ..image import Array, Box
from .feature_image import FeatureImage
from .filters import block_means

if TYPE_CHECKING:
    from ..result import Result

OBJECT, BACKGROUND = 1, 2
_FIELDS = ("seeds", "allowed", "init", "prior", "edges")


@dataclass(frozen=True, eq=False)
class Problem:
    """The part of an image that matters, with its prompts. Arrays are (Z, Y, X), or None if not given.

    Attributes:
        features: The features.
        seeds: uint8: 0, OBJECT or BACKGROUND.
        allowed: False where the box or the intensity range rules the object out.
        init: The mask to start from.
        prior: Added to the competition.
        edges: The boundary's weight.
        box: The box, on this grid.
        previous: The result that `init` came from.
        image: The image's own values, where `features` are features of the whole problem.
        memo: A cache of what automatic choices and searches both compute from the problem.
    """

    features: FeatureImage
    seeds: Array | None = None
    allowed: Array | None = None
    init: Array | None = None
    prior: Array | None = None
    edges: Array | None = None
    box: Box | None = None
    previous: Result | None = None
    image: FeatureImage | None = None
    memo: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        """The grid: (Z, Y, X)."""
        return self.features.shape

    @property
    def prompted(self) -> bool:
        """Whether the caller has said which region is the object."""
        return self.box is not None or self.seeds is not None or self.init is not None

    @cached_property
    def pins(self) -> Array | None:
        """The hard constraints: OBJECT or BACKGROUND where a voxel is fixed, else 0. None if none is."""
        if self.allowed is None:
            return self.seeds
        xp = namespace(self.allowed)
        return stored(
            xp.where(self.allowed, np.uint8(0) if self.seeds is None else self.seeds, np.uint8(BACKGROUND))
        )

    def pinned(self, mask: Array) -> Array:
        """Return a mask that honours the pins."""
        return mask if self.pins is None else blockwise(_pinned, mask, self.pins)

    def seeded_labels(self) -> Array:
        """Return the label map in which only the seeds are object."""
        return self.features.labels(self.pinned(full(self.shape, False, bool, self.features.values)))

    def __getitem__(self, part: Box) -> Problem:
        """Return the problem on a part of the grid, or with a step, on a sample of its voxels."""
        box = self.box and tuple(
            slice(
                *(
                    len(range(n)[axis.start : min(end, axis.stop or n) : axis.step])
                    for end in (b.start, b.stop)
                )
            )
            for b, axis, n in zip(self.box, part, self.shape, strict=True)
        )
        arrays = {name: cut(getattr(self, name), part) for name in _FIELDS}
        return replace(self, features=self.features[part], box=box, image=None, **arrays)

    def on_host(self) -> Problem:
        """Return a preview in host memory."""
        arrays = {name: to_host(array) for name in _FIELDS if (array := getattr(self, name)) is not None}
        return (
            replace(self, features=self.features.on_host(), image=None, **arrays)
            if on_gpu(self.features.values)
            else self
        )

    def averaged(self, part: Box) -> Problem:
        """Return the problem on a lattice whose voxels are the means of their blocks.

        This keeps means and lowers the noise, but changes the densities.
        """
        if all(axis.step == 1 for axis in part):
            return self[part]
        key = tuple((axis.start, axis.stop, axis.step) for axis in part)
        if key not in self.memo:
            self.memo[key] = self._averaged(part)
        return self.memo[key]

    def _averaged(self, part: Box) -> Problem:
        sampled, valid = self[part], self.features.valid
        values, share = block_means(self.features.values, part), np.float32(1)
        if valid is not None:  # features are 0 where they are not valid
            share = block_means(valid, part)
            values, valid = values / namespace(share).maximum(share, np.float32(1e-6)), share > 0.25
        means = {name: getattr(self, name) for name in ("prior", "edges")}
        means = {name: block_means(array, part) for name, array in means.items() if array is not None}
        return replace(sampled, features=replace(sampled.features, values=values, valid=valid), **means)


def _pinned(mask: Array, pins: Array) -> Array:
    return (mask & (pins == 0)) | (pins == OBJECT)
