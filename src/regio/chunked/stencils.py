"""The core's filters and sums, applied to a `Field` block by block."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..compute import by_boxes, loaded, part_of, pointwise, stored
from ..compute.streaming import streamed_version
from ..edges import squared_gradient
from ..features import smoothed_in_plane, solid_range
from ..fusion.scene import Points, gathered, seed_points
from ..image import Array
from ..job import is_constant
from ..models.filters import block_means, blurred, combine
from ..models.moments import region_moments
from ..regions.numbering import values_in
from ..samples import Box, Samples, cut
from ..search.boundary import interpolated
from ..search.coarse_to_fine import resampled
from .arrays import Field, added, from_boxes, nothing, saved
from .store import Store
from .tiling import Block


def samples_in(samples: Samples, box: Box) -> Samples:
    """Return a box of streamed samples in memory. This is how a task reads them."""
    return replace(samples, values=samples.values.read(box), valid=part_of(samples.valid, box))


@streamed_version(part_of)
def _part_of(array: Field, box: Box) -> Array:
    return array.read(box)


@streamed_version(by_boxes)
def _by_boxes(source: Field, shape: tuple[int, ...], dtype: Any, make: Callable[[Box], Array]) -> Array:
    return saved(source.work, shape, dtype, make).settled()


@streamed_version(cut)
def _cut(array: Field, box: Box) -> Array:
    return array[(..., *box)]


@streamed_version(loaded)
def _loaded(array: Field) -> Array:
    return array.work.remember(array.read)


@streamed_version(stored)
def _stored(array: Field) -> Field:
    return saved(array.work, array.shape, array.dtype, array.read)


@streamed_version(pointwise)
def _pointwise(function: Callable[..., Array], *arrays: Field) -> Field:
    work, fields = arrays[0].work, [array.copy() for array in arrays]
    probe = function(*(np.zeros((*field.shape[:-3], 1, 1, 1), field.dtype) for field in fields))
    shape = (*probe.shape[:-3], *fields[0].shape[-3:])
    return from_boxes(work, shape, probe.dtype, lambda box: function(*(field.read(box) for field in fields)))


@streamed_version(blurred)
def _blurred(fields: Field, samples: Samples, sigma: float) -> Field:
    def blur(box: Box) -> Array:
        values = fields.read(box)
        return blurred(values, replace(samples, values=values, valid=part_of(samples.valid, box)), sigma)

    return saved(fields.work, fields.shape, np.float32, blur, (math.ceil(2 * sigma),) * 3)


@streamed_version(smoothed_in_plane)
def _smoothed_in_plane(field: Field, sigma: float) -> Field:
    halo = (0, math.ceil(2 * sigma), math.ceil(2 * sigma))
    return saved(
        field.work, field.shape, np.float32, lambda box: smoothed_in_plane(field.read(box), sigma), halo
    )


@streamed_version(squared_gradient)
def _squared_gradient(samples: Samples) -> Field:
    def differ(box: Box) -> Array:
        return squared_gradient(samples_in(samples, box))

    return saved(samples.values.work, samples.shape, np.float32, differ, (1, 1, 1))


@streamed_version(solid_range)
def _solid_range(values: Field) -> tuple[float, float]:
    def measure(block: Block) -> tuple[float, float]:
        return solid_range(values.read(block.padded((1, 1, 1), values.shape)))

    lows, highs = zip(*values.work.run(measure, values.work.tiling(values.shape), list), strict=True)
    return min(lows), max(highs)


@streamed_version(is_constant)
def _is_constant(samples: Samples) -> bool:
    def ends(block: Block) -> Array:
        near = samples_in(samples, block.box)
        present = near.values.reshape(near.channels, -1) if near.valid is None else near.values[:, near.valid]
        return np.stack([present.min(axis=1), present.max(axis=1)], axis=1) if present.size else present

    work = samples.values.work
    return is_constant(Samples(np.hstack(work.run(ends, work.tiling(samples.shape), list))))


@streamed_version(region_moments)
def _region_moments(values: Field, side: Field) -> Array:
    def add_up(block: Block) -> Array:
        return region_moments(values.read(block.box), side.read(block.box))

    return side.work.run(add_up, side.work.tiling(side.shape), added)


@streamed_version(block_means)
def _block_means(array: Field, lattice: Box) -> Array:
    work, cell = array.work, tuple(axis.step or 1 for axis in lattice)
    points = [range(n)[axis] for axis, n in zip(lattice, array.shape[-3:], strict=True)]
    corners = [r.start - r.step // 2 for r in points]
    offset = [max(-corner, 0) for corner in corners]
    near = tuple(slice(max(c, 0), c + len(r) * r.step) for c, r in zip(corners, points, strict=True))
    values, front = Field.of(work, array[(..., *near)]).astype(np.float32), array.shape[:-3]
    tiling = work.tiling(values.shape)
    store = Store(work, tiling.in_cells(cell, offset), np.float32, front, adds=True)

    # Each block holds its share of a cell's mean, so that a cell may be larger than a block.
    def average(block: Block) -> None:
        part, cells = values.read(block.box), store.tiling.block(block.place).box
        for axis, held, wanted, c, o in zip(range(-3, 0), block.box, cells, cell, offset, strict=True):
            index = np.arange(wanted.start, wanted.stop)[:, None] * c + np.arange(c) - o
            width = ((index >= 0) & (index < values.shape[axis])).sum(axis=1, keepdims=True)
            weights = ((index >= held.start) & (index < held.stop)) / width
            index = (index - held.start).clip(0, part.shape[axis] - 1)
            if axis < -1:
                part = combine(part, part.ndim + axis, index, weights)
            else:  # by now the block is small
                part = np.einsum("...it,it->...i", part[..., index], weights.astype(np.float32))
        store.write(block.place, part)

    work.run(average, tiling, nothing)
    return Field.on(work, store).settled()


@streamed_version(gathered)
def _gathered(array: Field, indices: list[Array]) -> Array:
    view = array[(..., *(slice(int(index[0]), int(index[-1]) + 1) for index in indices))]
    work, indices = array.work, [index - index[0] for index in indices]
    view = Field.of(work, view)

    def pick(block: Block) -> tuple[Box, Array | None]:
        held = tuple(
            slice(*np.searchsorted(at, [s.start, s.stop])) for at, s in zip(indices, block.box, strict=True)
        )
        wanted = [at[part] - s.start for at, part, s in zip(indices, held, block.box, strict=True)]
        return held, gathered(view.read(block.box), wanted) if all(map(len, wanted)) else None

    def assemble(pieces: Iterator[tuple[Box, Array | None]]) -> Array:
        out: Array = np.empty((*view.shape[:-3], *map(len, indices)), view.dtype)
        for held, piece in pieces:
            if piece is not None:
                out[(..., *held)] = piece
        return out

    return work.run(pick, work.tiling(view.shape), assemble)


@streamed_version(seed_points)
def _seed_points(seeds: Field, values: Field) -> Points:
    def pick(block: Block) -> Points | None:
        if not (marks := seeds.read(block.box)).any():
            return None
        points = seed_points(marks, values.read(block.box))
        return points._replace(where=points.where + np.array(block.origin)[:, None])

    def join(pieces: Iterator[Points | None]) -> Points:
        found = [piece for piece in pieces if piece is not None]
        points = Points(*(np.concatenate(arrays, axis=-1) for arrays in zip(*found, strict=True)))
        return points.chosen(np.lexsort(points.where[::-1]))

    return seeds.work.run(pick, seeds.work.tiling(seeds.shape), join)


@streamed_version(values_in)
def _values_in(labels: Field) -> list[int]:
    return labels.over_blocks(values_in, lambda found: sorted({value for each in found for value in each}))


@streamed_version(interpolated)
def _interpolated(field: Array, positions: list[Array], like: Any) -> Array:
    def spread(box: Box) -> Array:
        wanted = [at[part] for at, part in zip(positions, box, strict=True)]
        source = tuple(
            slice(min(max(int(at.min()), 0), max(n - 2, 0)), min(int(at.max()) + 2, n))
            for at, n in zip(wanted, field.shape, strict=True)
        )
        wanted = [at - s.start for at, s in zip(wanted, source, strict=True)]
        return interpolated(part_of(field, source), wanted, None).copy()

    work = (field if isinstance(field, Field) else like).work
    return from_boxes(work, tuple(map(len, positions)), np.float32, spread).settled()


@streamed_version(resampled)
def _resampled(array: Array, indices: list[Array], like: Any) -> Array:
    def take(box: Box) -> Array:
        wanted = [index[part] for index, part in zip(indices, box, strict=True)]
        source = tuple(slice(int(index.min()), int(index.max()) + 1) for index in wanted)
        return resampled(
            part_of(array, source), [i - s.start for i, s in zip(wanted, source, strict=True)], None
        )

    work = (array if isinstance(array, Field) else like).work
    return from_boxes(work, tuple(map(len, indices)), array.dtype, take).settled()
