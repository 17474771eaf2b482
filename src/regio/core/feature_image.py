"""An image as the models see it."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace

import numpy as np

from ..compute import namespace, to_host
from ..compute.blocks import blockwise, cut, over_blocks, part_of
from ..errors import InputError
from ..image import Array, Box

IGNORED = -1
"""In a label map of two regions, a voxel that enters no statistic. The object is 1, the background 0."""


@dataclass(frozen=True, eq=False)
class FeatureImage:
    """Features on a grid. Every grid has three axes; a 2D image is (1, Y, X).

    Attributes:
        values: (C, Z, Y, X) float32, centred, with a range near 1.
        valid: (Z, Y, X), False where voxels enter no statistic; None if there are none.
        spacing: The voxel's sides, in voxels of the whole image's finest axis.
        units: For each channel, what a step of 1 in `values` is in the features' own units.
        zeros: For each channel, what 0 in `values` is in those units.
        millimetres: The length that `spacing` counts in, if known.
        origin: Where a `part` begins in the whole.
    """

    values: Array
    valid: Array | None = None
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    units: tuple[float, ...] = (1.0,)
    zeros: tuple[float, ...] = (0.0,)
    millimetres: float | None = None
    origin: tuple[int, ...] = (0, 0, 0)

    @property
    def shape(self) -> tuple[int, ...]:
        """The grid: (Z, Y, X)."""
        return tuple(self.values.shape[1:])

    @property
    def channels(self) -> int:
        """The number of features."""
        return len(self.values)

    def __getitem__(self, box: Box) -> FeatureImage:
        """Return a part of the grid. A step samples voxels, which keeps their distribution."""
        return replace(
            self,
            values=cut(self.values, box),
            valid=cut(self.valid, box),
            spacing=tuple(side * (axis.step or 1) for side, axis in zip(self.spacing, box, strict=True)),
        )

    def part(self, box: Box) -> FeatureImage:
        """Return a box in memory, which knows its place in the whole."""
        values, valid = part_of(self.values, box), part_of(self.valid, box)
        return replace(self, values=values, valid=valid, origin=tuple(s.start for s in box))

    def on_host(self) -> FeatureImage:
        """Return a preview in host memory, where many small steps are quicker than on a GPU."""
        return replace(
            self, values=to_host(self.values), valid=None if self.valid is None else to_host(self.valid)
        )

    def rescaled(self, zeros: Array, units: Array) -> FeatureImage:
        """Return the features as another image's scaling would have made them."""
        if tuple(zeros) == self.zeros and tuple(units) == self.units:
            return self
        if len(units) not in (1, self.channels):
            raise InputError(
                f"The model was fitted to {len(units)} features, and this image has {self.channels}. "
                "Use the same channels."
            )
        gain, offset = (
            namespace(self.values).asarray(term / units, np.float32).reshape(-1, 1, 1, 1)
            for term in (np.array(self.units), np.subtract(self.zeros, zeros))
        )
        return replace(self, values=self.values * gain + offset, zeros=tuple(zeros), units=tuple(units))

    def labels(self, mask: Array) -> Array:
        """Return a mask as the models take it: int8, with IGNORED on voxels that are not valid."""
        return blockwise(_as_labels, mask, self.valid)


def _as_labels(mask: Array, valid: Array | None) -> Array:
    labels = mask.astype(np.int8)
    return labels if valid is None else namespace(mask).where(valid, labels, np.int8(IGNORED))


def as_channel(field: Array) -> Array:
    """Return a (Z, Y, X) field as the one channel of (C, Z, Y, X) values."""
    return blockwise(operator.itemgetter(None), field)


def channel_of(values: Array, index: int = 0) -> Array:
    """Return one channel of (C, Z, Y, X) values."""
    return blockwise(operator.itemgetter(index), values)


def membership_of(labels: Array) -> Array:
    """Return 1 on the object of a label map, and 0 elsewhere, as float32."""
    return blockwise(lambda part: (part > 0).astype(np.float32), labels)


def holds_both(labels: Array) -> bool:
    """Return whether a label map has some object and some background."""
    found = over_blocks(lambda _, part: (bool((part == 1).any()), bool((part == 0).any())), labels)
    return all(map(any, zip(*found, strict=True)))


def with_mask_changed(membership: Array, before: Array, after: Array) -> Array:
    """Return a membership that is 0 or 1 wherever its mask has been changed."""
    return namespace(after).where(after == before, membership, after.astype(np.float32))
