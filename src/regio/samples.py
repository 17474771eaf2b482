"""An image as the models see it, and cheap looks at it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from .compute import namespace, to_host
from .image import Array

Box: TypeAlias = tuple[slice, ...]

IGNORED = -1
"""In a `side` array, a voxel that enters no statistic. The rest holds the membership, 0 to 1."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Features on a grid. Every grid has three axes; a 2D image is (1, Y, X).

    Attributes:
        values: (C, Z, Y, X) float32, centred, with a range near 1.
        valid: (Z, Y, X), False where voxels enter no statistic; None if there are none.
        spacing: The voxel's sides, in voxels of the whole image's finest axis.
        units: For each channel, what a step of 1 in `values` is in the features' own units.
        zeros: For each channel, what 0 in `values` is in those units.
        millimetres: The length that `spacing` counts in, if known.
    """

    values: Array
    valid: Array | None = None
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    units: tuple[float, ...] = (1.0,)
    zeros: tuple[float, ...] = (0.0,)
    millimetres: float | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The grid: (Z, Y, X)."""
        return tuple(self.values.shape[1:])

    @property
    def channels(self) -> int:
        """The number of features."""
        return len(self.values)

    def __getitem__(self, box: Box) -> Samples:
        """Return a part of the grid. A step samples voxels, which keeps their distribution."""
        return replace(
            self,
            values=cut(self.values, box),
            valid=cut(self.valid, box),
            spacing=tuple(side * (axis.step or 1) for side, axis in zip(self.spacing, box, strict=True)),
        )

    def side(self, mask: Array) -> Array:
        """Return a mask as the models take it: int8, with IGNORED on voxels that are not valid."""
        side = mask.astype(np.int8)
        return side if self.valid is None else namespace(mask).where(self.valid, side, np.int8(IGNORED))


def cut(array: Array | None, box: Box) -> Array:
    """Return a contiguous part of an array's last three axes, or None for None."""
    return None if array is None else namespace(array).ascontiguousarray(array[(..., *box)])


def lattice(shape: tuple[int, ...], count: float, spacing: tuple[float, ...] = (1, 1, 1)) -> Box:
    """Return the finest regular lattice of at most `count` voxels, as even in space as it can be."""
    side = min(spacing)
    while True:
        steps = [max(1, min(round(side / s), n // 4)) for n, s in zip(shape, spacing, strict=True)]
        size = math.prod(len(range(step // 2, n, step)) for n, step in zip(shape, steps, strict=True))
        if size <= count or side > max(shape) * max(spacing):
            return tuple(slice(step // 2, None, step) for step in steps)
        side = max(side + min(spacing), side * 1.05)


def draw(values: Array, valid: Array | None, count: int = 20_000) -> Array:
    """Return about `count` valid voxels of a (C, Z, Y, X) array, as (C, n) on the host."""
    if valid is None:
        return to_host(values[(..., *lattice(values.shape[1:], count))]).reshape(len(values), -1)
    share = int(namespace(valid).count_nonzero(valid)) / valid.size
    box = lattice(valid.shape, count / max(share, 1e-12))
    found = values[(..., *box)][:, valid[box]]
    return to_host(found if found.shape[1] >= count / 16 else values[:, valid])


def noise_levels(samples: Samples, count: int = 12_000) -> Array:
    """Return each channel's white noise as a standard deviation, from the median second difference."""
    box, values = lattice(samples.shape, count), samples.values
    bends = [np.zeros((samples.channels, 0), np.float32)]
    for axis, n in enumerate(samples.shape):
        if n >= 3:
            start, step = min(box[axis].start, n - 3), box[axis].step
            boxes = [(*box[:axis], slice(start + k, n - 2 + k, step), *box[axis + 1 :]) for k in range(3)]
            low, middle, high = (values[(..., *part)] for part in boxes)
            bend = abs(low + high - 2 * middle)
            if (valid := samples.valid) is not None:
                bend = bend[:, valid[boxes[0]] & valid[boxes[1]] & valid[boxes[2]]]
            bends.append(to_host(bend).reshape(samples.channels, -1))
    pooled = np.concatenate(bends, axis=1)
    noise = np.median(pooled, axis=1) / (0.6745 * math.sqrt(6)) if pooled.size else np.zeros(samples.channels)
    return np.maximum(noise, 1e-3).astype(np.float32)
