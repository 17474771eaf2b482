"""Linear filters along the axes of an array, nearly all through one kernel."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ..compute import LANES, kernel, lane, namespace, team, teams
from ..compute.blocks import blockwise, by_boxes, cut, is_lazy, on_demand, part_of, readable, whole_grid
from ..image import Array, Box
from .feature_image import FeatureImage

_GROUP = 4  # taps per pass over a row
_CHUNK = 2048  # elements per row, so that a row stays in the first-level cache
ZERO = np.float32(0)


@kernel
def _weighted_rows(
    first: int, last: int, out: Array, source: Array, offsets: Array, weights: Array, stride: int, length: int
) -> None:
    """``out[o, i, x] = sum_t weights[i, t] source[o stride + offsets[i, t] + x]``, for x below `length`."""
    rows, chunks = offsets.shape[0], (length + _CHUNK - 1) // _CHUNK
    for item in range(first + team(), last, teams()):
        i, chunk, o = item % rows, item // rows % chunks, item // rows // chunks
        begin, count = chunk * _CHUNK, min(_CHUNK, length - chunk * _CHUNK)
        target, base = (o * rows + i) * length + begin, o * stride + begin
        for x in range(lane(), count, LANES):
            out[np.uint64(target + x)] = ZERO
        for t in range(0, offsets.shape[1], _GROUP):
            a, b = base + offsets[i, t], base + offsets[i, t + 1]
            c, d = base + offsets[i, t + 2], base + offsets[i, t + 3]
            wa, wb, wc, wd = weights[i, t], weights[i, t + 1], weights[i, t + 2], weights[i, t + 3]
            for x in range(lane(), count, LANES):
                pair = wa * source[np.uint64(a + x)] + wb * source[np.uint64(b + x)]
                out[np.uint64(target + x)] += (
                    pair + wc * source[np.uint64(c + x)] + wd * source[np.uint64(d + x)]
                )


def _padded(index: Array, weights: Array) -> tuple[Array, Array]:
    """Return both tables with a whole number of groups of taps."""
    rows, taps = weights.shape
    table = np.zeros((rows, taps + -taps % _GROUP), np.int64)
    factors = np.zeros(table.shape, np.float32)
    table[:, :taps], table[:, taps:], factors[:, :taps] = index, index[:, -1:], weights
    return table, factors


def _apply(source: Array, outer: int, stride: int, length: int, offsets: Array, weights: Array) -> Array:
    xp = namespace(source)
    rows, taps = weights.shape
    out = xp.empty(outer * rows * length, np.float32)
    items = outer * rows * -(-length // _CHUNK)
    arguments = (source.ravel(), xp.asarray(offsets), xp.asarray(weights), stride, length)
    _weighted_rows(items, out, *arguments, work=out.size * (1 + taps / 8))
    return out


def _along(array: Array, axis: int, index: Array, weights: Array) -> Array:
    before, after = array.shape[:axis], array.shape[axis + 1 :]
    length = math.prod(after)
    out = _apply(array, math.prod(before), array.shape[axis] * length, length, index * length, weights)
    return out.reshape(*before, len(index), *after)


def combine(array: Array, axis: int, index: Array, weights: Array) -> Array:
    """Return ``sum_t weights[i, t] array[index[i, t]]`` along an axis other than the last."""
    return _along(array, axis, *_padded(index, weights))


def mix(array: Array, axis: int, matrix: Array) -> Array:
    """Multiply by a matrix along an axis, skipping what lies outside its band."""
    used = np.abs(matrix) > 1e-5 * np.abs(matrix).max()
    low, high = used.argmax(axis=1), used.shape[1] - used[:, ::-1].argmax(axis=1)
    width = int((high - low).max())
    index = np.minimum(low, used.shape[1] - width)[:, None] + np.arange(width)
    return combine(array, axis, index, np.take_along_axis(matrix, index, axis=1))


@lru_cache(128)
def _sliding(taps: tuple[float, ...], n: int, start: int, stop: int) -> tuple[Array, Array]:
    """Return the tables that correlate n elements. On small grids they would cost more than the sums."""
    index = np.arange(start, stop)[:, None] + np.arange(len(taps)) - len(taps) // 2
    return _padded(index.clip(0, n - 1), np.array(taps) * ((index >= 0) & (index < n)))


def correlate(array: Array, axis: int, taps: Array, keep: slice = slice(None)) -> Array:
    """Correlate with an odd number of taps, with zeros beyond the ends; return the `keep` part."""
    xp, n, reach, key = namespace(array), array.shape[axis], len(taps) // 2, tuple(taps.tolist())
    if axis < array.ndim - 1:
        return _along(array, axis, *_sliding(key, n, *keep.indices(n)[:2]))
    # With zeros between the rows, the whole array is one long row.
    size = array.size // n * (n + reach)
    padded = xp.zeros(size + 2 * reach, np.float32)
    padded[reach : reach + size].reshape(*array.shape[:-1], -1)[..., :n] = array
    out = _apply(padded, 1, 0, size, *_sliding(key, len(taps), reach, reach + 1))
    return xp.ascontiguousarray(out.reshape(*array.shape[:-1], -1)[..., :n][..., keep])


def blurred(fields: Array, features: FeatureImage, sigma: float, truncate: float = 1.9) -> Array:
    """Return (C, Z, Y, X) fields under a Gaussian window of `truncate` sigmas, over the valid voxels."""
    finest = min(side for side, n in zip(features.spacing, features.shape, strict=True) if n > 1)
    blur = partial(_blurred, sigma=sigma, finest=finest, spacing=features.spacing, truncate=truncate)
    return blockwise(blur, fields, features.valid, halo=(math.ceil(truncate * sigma),) * 3)


@lru_cache(128)
def _gaussian(reach: int, side: float, sigma: float, n: int) -> tuple[Array, Array]:
    """Return the taps, and how much of them lies within n elements at each place."""
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) * side / sigma) ** 2)
    return taps / taps.sum(), np.convolve(np.ones(n), taps / taps.sum())[reach:-reach]


def _blurred(
    fields: Array,
    valid: Array | None,
    sigma: float,
    finest: float,
    spacing: tuple[float, ...],
    truncate: float,
) -> Array:
    xp = namespace(fields)
    if valid is not None:
        fields = xp.concatenate([fields * valid, valid[None].astype(np.float32)])
    for axis, (side, n) in enumerate(zip(spacing, fields.shape[1:], strict=True)):
        if n > 1 and (reach := int(truncate * sigma * finest / side)):
            taps, weight = _gaussian(reach, side, sigma * finest, n)
            fields = correlate(fields, axis + 1, taps)
            for end in (slice(min(reach, n)), slice(max(n - reach, reach), None)):
                fields[(slice(None),) * (axis + 1) + (end,)] /= xp.asarray(
                    weight[end].reshape(-1, *[1] * (2 - axis))
                )
    return fields if valid is None else fields[:-1] / xp.maximum(fields[-1], np.float32(1e-6))


@kernel
def _stretch_rows(first: int, last: int, out: Array, source: Array, low: Array, share: Array) -> None:
    step = np.int64(source.shape[1] > 1)
    for row in range(first + team(), last, teams()):
        for x in range(lane(), out.shape[1], LANES):
            left = source[row, np.uint64(low[x])]
            out[row, x] = left + share[x] * (source[row, np.uint64(low[x] + step)] - left)


def neighbours(positions: Array, n: int) -> tuple[Array, Array]:
    """Return the lower of the two nodes that interpolate at each position, and the upper one's share.

    Past the first or last node the line goes on, so that slopes survive at the image's faces.
    """
    low = np.clip(np.floor(positions), 0, max(n - 2, 0)).astype(np.int64)
    return low, ((positions - low) * (n > 1)).astype(np.float32)


def interpolate(array: Array, axis: int, positions: Array) -> Array:
    """Interpolate linearly along an axis, at fractional indices."""
    xp, n = namespace(array), array.shape[axis]
    if len(positions) == n and np.array_equal(positions, np.arange(n)):
        return array
    low, share = neighbours(positions, n)
    if axis < array.ndim - 1:
        return combine(array, axis, np.stack([low, low + (n > 1)], 1), np.stack([1 - share, share], 1))
    out = xp.empty((array.size // n, len(low)), np.float32)
    source = xp.ascontiguousarray(array).reshape(-1, n)
    _stretch_rows(len(out), out, source, xp.asarray(low), xp.asarray(share), work=2 * out.size)
    return out.reshape(*array.shape[:-1], -1)


def block_means(array: Array, box: Box) -> Array:
    """Return the mean of the block around each voxel of a lattice over the last three axes."""
    points = [range(n)[s] for n, s in zip(array.shape[-3:], box, strict=True)]
    near = tuple(
        slice(max(r.start - r.step // 2, 0), r.start - r.step // 2 + len(r) * r.step) for r in points
    )
    array = readable(cut(array, near))
    for axis, (r, part) in enumerate(zip(points, near, strict=True)):
        index = np.array(r)[:, None] + np.arange(r.step) - r.step // 2 - part.start
        array = array if r.step == 1 else _means_along(array, axis, index)
    return array.astype(np.float32, copy=False)


def _means_along(array: Array, axis: int, index: Array) -> Array:
    """Return the mean over each row of indices along one of the last three axes. Some may lie beyond it."""
    n, at = array.shape[axis - 3], array.ndim - 3 + axis
    inside = (index >= 0) & (index < n)
    index, weights = index.clip(0, n - 1), inside / inside.sum(axis=1, keepdims=True)

    def rule(box: Box) -> Array:
        rows, shares = index[box[axis]], weights[box[axis]]
        span = slice(int(rows[0, 0]), int(rows[-1, -1]) + 1)
        part = part_of(array, (*box[:axis], span, *box[axis + 1 :])).astype(np.float32, copy=False)
        if axis < 2:
            return combine(part, at, rows - span.start, shares)
        # `combine` cannot take the last axis; the others are reduced, so a transpose is cheap.
        xp = namespace(part)
        turned = combine(xp.ascontiguousarray(part.swapaxes(-1, -2)), at - 1, rows - span.start, shares)
        return xp.ascontiguousarray(turned.swapaxes(-1, -2))

    shape = (*array.shape[:at], len(index), *array.shape[at + 1 :])
    return (
        by_boxes(shape, np.float32, rule, index.shape[1]) if is_lazy(array) else rule(whole_grid(shape[-3:]))
    )


def resampled(field: Array, positions: list[Array], like: Array, nearest: bool = False) -> Array:
    """Return a (Z, Y, X) field at positions along each axis, on the device of `like`.

    They are fractional indices, between which it is interpolated; or whole ones, if `nearest`.
    """
    xp, field = namespace(like), readable(field)

    def rule(box: Box) -> Array:
        wanted = [at[part] for at, part in zip(positions, box, strict=True)]
        source = tuple(
            slice(min(max(int(at.min()), 0), max(n - 2, 0)), min(int(at.max()) + 2, n))
            for at, n in zip(wanted, field.shape, strict=True)
        )
        part = xp.asarray(part_of(field, source))
        for axis in (2, 1, 0):
            at = wanted[axis] - source[axis].start
            part = part.take(xp.asarray(at), axis) if nearest else interpolate(part, axis, at)
        return xp.ascontiguousarray(part)

    shape = tuple(map(len, positions))
    return on_demand(shape, field.dtype, rule) if is_lazy(field) or is_lazy(like) else rule(whole_grid(shape))


def maximum_filter(array: Array) -> Array:
    """Return the largest value among each element's 3 x 3 x 3 neighbours along the last three axes."""
    xp = namespace(array)
    for axis in range(3):
        pairs, array = xp.maximum(*neighbours_along(array, axis)), array.copy()
        for part in neighbours_along(array, axis):
            xp.maximum(part, pairs, out=part)
    return array


def neighbours_along(array: Array, axis: int) -> tuple[Array, Array]:
    """Return views of each voxel and the next along one of the last three axes."""
    rest = (slice(None),) * (2 - axis)
    return array[(..., slice(-1), *rest)], array[(..., slice(1, None), *rest)]


def sharpened(features: FeatureImage, amount: float) -> FeatureImage:
    """Return features plus so much of the difference between two small Gaussian blurs."""
    if not amount:
        return features
    smooth = blurred(features.values, features, 1.1)
    detail = (smooth - blurred(smooth, features, 1.7)) * np.float32(amount)
    return replace(features, values=detail + features.values)
