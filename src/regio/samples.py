"""An image as the models see it, and cheap looks at it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from .compute import namespace, streamable, to_host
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


@streamable
def cut(array: Array | None, box: Box) -> Array:
    """Return a contiguous part of an array's last three axes, or None for None."""
    return None if array is None else namespace(array).ascontiguousarray(array[(..., *box)])


def neighbours_along(array: Array, axis: int) -> tuple[Array, Array]:
    """Return views of each voxel and the next along one of the last three axes."""
    rest = (slice(None),) * (2 - axis)
    return array[(..., slice(-1), *rest)], array[(..., slice(1, None), *rest)]


def mean_within(field: Array, region: Array | None) -> float:
    """Return a field's mean over a region that is not empty, or over all of it for None."""
    if region is None:
        return float(field.mean(dtype=np.float64))
    return float((field * region).sum(dtype=np.float64)) / int(namespace(region).count_nonzero(region))


def zoomed(shape: tuple[int, ...], zoom: int, spacing: tuple[float, ...] = (1, 1, 1)) -> Box:
    """Return the lattice with a step of `zoom` along the finest axis, as even in space as it can be."""
    steps = (max(1, min(round(zoom / side), n // 4)) for n, side in zip(shape, spacing, strict=True))
    return tuple(slice(step // 2, None, step) for step in steps)


def zoom_for(shape: tuple[int, ...], count: float, spacing: tuple[float, ...] = (1, 1, 1)) -> int:
    """Return the least zoom that leaves at most `count` voxels."""
    zoom = 1
    while zoom < max(shape) * max(spacing):
        if (
            math.prod(
                len(range(n)[axis]) for n, axis in zip(shape, zoomed(shape, zoom, spacing), strict=True)
            )
            <= count
        ):
            break
        zoom += 1 + zoom // 20
    return zoom


def lattice(shape: tuple[int, ...], count: float, spacing: tuple[float, ...] = (1, 1, 1)) -> Box:
    """Return the finest lattice of at most `count` voxels."""
    return zoomed(shape, zoom_for(shape, count, spacing), spacing)


def draw(values: Array, valid: Array | None, count: int = 20_000) -> Array:
    """Return about `count` valid voxels of a (C, Z, Y, X) array, as (C, n) on the host."""
    if valid is None:
        return to_host(values[(..., *lattice(values.shape[1:], count))]).reshape(len(values), -1)
    share = int(namespace(valid).count_nonzero(valid)) / valid.size
    box = lattice(valid.shape, count / max(share, 1e-12))
    found = values[(..., *box)][:, valid[box]]
    return to_host(found if found.shape[1] >= count / 16 else values[:, valid])


def bends(samples: Samples, count: int) -> Array:
    """Return absolute second differences along each axis, at about `count` places, as (C, n) on the host.

    They are scaled so that white noise keeps its standard deviation.
    """
    box, values = lattice(samples.shape, count), samples.values
    found = [np.zeros((samples.channels, 0), np.float32)]
    for axis, n in enumerate(samples.shape):
        if n >= 3:
            start, step = min(box[axis].start, n - 3), box[axis].step
            boxes = [(*box[:axis], slice(start + k, n - 2 + k, step), *box[axis + 1 :]) for k in range(3)]
            low, middle, high = (values[(..., *part)] for part in boxes)
            bend = abs(low + high - 2 * middle)
            if (valid := samples.valid) is not None:
                bend = bend[:, valid[boxes[0]] & valid[boxes[1]] & valid[boxes[2]]]
            found.append(to_host(bend).reshape(samples.channels, -1))
    pooled = np.concatenate(found, axis=1) / np.float32(math.sqrt(6))
    return pooled if pooled.size else np.zeros((samples.channels, 1), np.float32)


def noise_levels(samples: Samples) -> Array:
    """Return each channel's white noise as a standard deviation, from the median second difference."""
    return np.maximum(np.median(bends(samples, 12_000), axis=1) / 0.6745, 1e-3).astype(np.float32)
