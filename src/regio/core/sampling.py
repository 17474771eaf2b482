"""Statistics of an image from a lattice of its voxels, at a cost that does not grow with its size."""

from __future__ import annotations

import math
import operator
from functools import reduce

import numpy as np

from ..compute import namespace, to_host
from ..compute.blocks import count_voxels, cut, is_lazy, loaded, on_demand, over_blocks, part_of, readable
from ..image import Array, Box
from .feature_image import FeatureImage


def mean_within(field: Array, region: Array | None) -> float:
    """Return a field's mean over a region that is not empty, or over all of it for None."""
    if region is None:
        return float(loaded(field.mean(dtype=np.float64)))
    return float(loaded((field * region).sum(dtype=np.float64))) / count_voxels(region)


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


def sample_voxels(values: Array, valid: Array | None, count: int = 20_000) -> Array:
    """Return about `count` valid voxels of a (C, Z, Y, X) array, as (C, n) on the host."""
    if valid is None:
        return to_host(part_of(values, lattice(values.shape[1:], count))).reshape(len(values), -1)
    box = lattice(valid.shape, count / max(count_voxels(valid) / valid.size, 1e-12))
    found = _valid_values(cut(values, box), cut(valid, box))
    return found if found.shape[1] >= count / 16 else _valid_values(values, valid)


def _valid_values(values: Array, valid: Array) -> Array:
    return np.concatenate(over_blocks(lambda _, part, usable: to_host(part[:, usable]), values, valid), 1)


def second_differences(features: FeatureImage, count: int) -> Array:
    """Return absolute second differences along each axis, at about `count` places, as (C, n) on the host.

    They are scaled so that white noise keeps its standard deviation.
    """
    box, values = lattice(features.shape, count), features.values
    found = [np.zeros((features.channels, 0), np.float32)]
    for axis, n in enumerate(features.shape):
        if n >= 3:
            start, step = min(box[axis].start, n - 3), box[axis].step
            boxes = [(*box[:axis], slice(start + k, n - 2 + k, step), *box[axis + 1 :]) for k in range(3)]
            low, middle, high = (part_of(values, part) for part in boxes)
            bend = abs(low + high - 2 * middle)
            if (valid := features.valid) is not None:
                bend = bend[:, reduce(operator.and_, (part_of(valid, part) for part in boxes))]
            found.append(to_host(bend).reshape(features.channels, -1))
    pooled = np.concatenate(found, axis=1) / np.float32(math.sqrt(6))
    return pooled if pooled.size else np.zeros((features.channels, 1), np.float32)


def noise_levels(features: FeatureImage) -> Array:
    """Return each channel's white noise as a standard deviation, from the median second difference."""
    return np.maximum(np.median(second_differences(features, 12_000), axis=1) / 0.6745, 1e-3).astype(
        np.float32
    )


def gathered(array: Array, indices: list[Array]) -> Array:
    """Return an array at some rising indices along each of its last three axes, in host memory."""
    source = readable(array)

    def rule(box: Box) -> Array:
        z, y, x = (index[part] for index, part in zip(indices, box, strict=True))
        span = tuple(slice(int(index[0]), int(index[-1]) + 1) for index in (z, y, x))
        near = part_of(source, span) if is_lazy(source) else source[(..., *span)]
        z, y, x = (namespace(near).asarray(index - index[0]) for index in (z, y, x))
        return np.ascontiguousarray(to_host(near[..., z[:, None], y, :][..., x]))

    if not is_lazy(array):
        return rule((slice(None),) * 3)
    weight = math.prod(max((index[-1] - index[0] + 1) / len(index), 1) for index in indices)
    return loaded(on_demand((*array.shape[:-3], *map(len, indices)), array.dtype, rule, weight))
