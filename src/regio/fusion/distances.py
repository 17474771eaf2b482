"""How far each cell is from a set of others: in a straight line, and across the image's contrast.

A path's cost depends on the path so far, so these scans are serial. Each pass reads only neighbours that
it has finished, so the order of the axes does not matter.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..compute import host_kernel, inline
from ..image import Array

_PASSES = 4  # a path may turn back this often, less one
UNREACHED = np.float32(1e9)


def _padding(shape: tuple[int, ...]) -> tuple[tuple[int, ...], Any, Array]:
    """Return a grid with a border of one cell, the part within that, and the strides of its long axes."""
    padded = tuple(n + 2 * (n > 1) for n in shape)
    strides = [s for s, n in zip((padded[1] * padded[2], padded[2], 1), shape, strict=True) if n > 1]
    return (
        padded,
        (..., *(slice(1, -1) if n > 1 else slice(None) for n in shape)),
        np.array(strides, np.int64),
    )


@host_kernel
def _scan_barriers(distance: Array, low: Array, high: Array, values: Array, strides: Array) -> None:
    """Scan flat arrays whose border is padded with UNREACHED bounds (Zhang et al. 2015)."""
    reach = strides.max()
    for scan in range(_PASSES):
        sign = 1 - 2 * (scan % 2)
        for step in range(reach, len(values) - reach):
            i = np.uint64(step if sign > 0 else len(values) - 1 - step)
            value, best = values[i], distance[i]
            if value == UNREACHED or best == 0:
                continue
            least, most = low[i], high[i]
            for stride in strides:
                behind = np.uint64(np.int64(i) - sign * stride)
                a, b = min(low[behind], value), max(high[behind], value)
                better = b - a < best
                best, least, most = min(b - a, best), a if better else least, b if better else most
            distance[i], low[i], high[i] = best, least, most


def barrier_distances(sources: Array, features: Array) -> Array:
    """Return the least range of values on any path from each of some masks, summed over the features.

    Unlike a sum of steps, a range does not grow with the length of a path through texture or noise.
    """
    shape, inner, strides = _padding(sources.shape[1:])
    seeded, total = np.zeros((len(sources), *shape), bool), np.zeros((len(sources), *shape), np.float32)
    seeded[inner], padded = sources, np.full(shape, UNREACHED)
    for feature in features:
        padded[inner] = feature
        low, high = np.where(seeded, padded, -UNREACHED), np.where(seeded, padded, UNREACHED)
        distance = high - low
        for arrays in zip(distance, low, high, strict=True):
            _scan_barriers(*(array.ravel() for array in arrays), padded.ravel(), strides)
        total += distance
    return total[inner]


@host_kernel
def _scan_paths(distance: Array, costs: Array, strides: Array) -> None:
    """Scan flat, padded fields together. ``costs[k, i]`` is for the step from i to ``i + strides[k]``."""
    reach, cells = strides.max(), distance.shape[1]
    for scan in range(_PASSES):
        sign = 1 - 2 * (scan % 2)
        for step in range(reach, cells - reach):
            i = step if sign > 0 else cells - 1 - step
            for k in range(len(strides)):
                behind = np.uint64(i - sign * strides[k])
                cost = costs[k, behind if sign > 0 else np.uint64(i)]
                for field in distance:
                    field[np.uint64(i)] = min(field[np.uint64(i)], field[behind] + cost)


def geodesic_distances(sources: Array, steps: list[Array]) -> Array:
    """Return the least sum of steps on a path from each of some masks. A path turns back at most thrice.

    Args:
        sources: (masks, Z, Y, X).
        steps: For each axis longer than 1, the cost of going from each cell to the next.
    """
    shape, inner, strides = _padding(sources.shape[1:])
    costs = np.full((len(steps), *shape), UNREACHED)
    for cost, step in zip(costs, steps, strict=True):
        cost[inner][tuple(map(slice, step.shape))] = step
    distance = np.full((len(sources), *shape), UNREACHED)
    distance[inner] = ~sources * UNREACHED
    _scan_paths(distance.reshape(len(sources), -1), costs.reshape(len(costs), -1), strides)
    return distance[inner]


@inline
def _lower(out: Array, row: Array, lift: float) -> None:
    for i in range(len(out)):
        out[i] = min(out[i], row[i] + lift)


@host_kernel
def _squared_distances(sources: Array) -> Array:
    depth, height, width = sources.shape
    rows, planes = np.full(sources.shape, UNREACHED), np.full(sources.shape, UNREACHED)
    for z in range(depth):
        for y in range(height):
            if not sources[z, y].any():
                continue
            for sign in (1, -1):
                gap = UNREACHED
                for step in range(width):
                    x = step if sign > 0 else width - 1 - step
                    gap = np.float32(0) if sources[z, y, x] else gap + np.float32(1)
                    rows[z, y, x] = min(rows[z, y, x], gap * gap)
            for other in range(height):
                _lower(planes[z, other], rows[z, y], np.float32((other - y) ** 2))
    rows[...] = UNREACHED
    for z in range(depth):
        for other in range(depth):
            _lower(rows[other].ravel(), planes[z].ravel(), np.float32((other - z) ** 2))
    return rows


def straight_distance(sources: Array) -> Array:
    """Return the Euclidean distance from a mask, in cells. On previews, brute force is faster than SciPy."""
    return np.sqrt(_squared_distances(np.ascontiguousarray(sources)))
