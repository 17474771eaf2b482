"""Fields on small grids in host memory: from one grid to another."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..compute import host_kernel, inline
from ..image import Array


@inline
def _blend(out: Array, low: Array, high: Array, share: float) -> None:
    for i in range(len(out)):
        out[i] = low[i] + share * (high[i] - low[i])


@host_kernel
def _trilinear(fields: Array, at_z: Array, at_y: Array, at_x: Array) -> Array:
    count, depth, height, width = fields.shape
    out = np.empty((count, len(at_z), len(at_y), len(at_x)), np.float32)
    wide = np.empty((depth, height, len(at_x)), np.float32)
    plane = np.empty((height, len(at_x)), np.float32)
    left = at_x.astype(np.uint32)
    right, share = np.minimum(left + np.uint32(1), np.uint32(width - 1)), at_x - np.floor(at_x)
    for c in range(count):
        for z in range(depth):
            for y in range(height):
                source, target = fields[c, z, y], wide[z, y]
                for x in range(len(at_x)):
                    target[x] = source[left[x]] + share[x] * (source[right[x]] - source[left[x]])
        for z in range(len(at_z)):
            k = int(at_z[z])
            _blend(
                plane.ravel(), wide[k].ravel(), wide[min(k + 1, depth - 1)].ravel(), at_z[z] - np.float32(k)
            )
            for y in range(len(at_y)):
                k = int(at_y[y])
                _blend(out[c, z, y], plane[k], plane[min(k + 1, height - 1)], at_y[y] - np.float32(k))
    return out


def at_positions(fields: Array, positions: list[Array]) -> Array:
    """Interpolate (C, Z, Y, X) fields linearly, at fractional indices within each axis."""
    return _trilinear(
        np.ascontiguousarray(fields, np.float32), *(np.asarray(p, np.float32) for p in positions)
    )


@lru_cache(512)
def centres(source: int, target: int) -> Array:
    """Return where the centres of `target` cells lie among `source` cells that cover the same length."""
    return ((np.arange(target) + 0.5) * source / target - 0.5).clip(0, source - 1).astype(np.float32)


def resized(fields: Array, shape: tuple[int, ...]) -> Array:
    """Return (C, Z, Y, X) fields on another grid over the same box. Halving an axis averages pairs."""
    if fields.shape[1:] == shape:
        return fields
    return at_positions(fields, [centres(*sizes) for sizes in zip(fields.shape[1:], shape, strict=True)])


@host_kernel
def _cell_sums(fields: Array, out: Array) -> None:
    per_z, per_y = fields.shape[1] // out.shape[1], fields.shape[2] // out.shape[2]
    per_x, row = fields.shape[3] // out.shape[3], np.empty(fields.shape[3], np.float32)
    share = np.float32(1 / (per_z * per_y * per_x))
    for c in range(out.shape[0]):
        for z in range(out.shape[1]):
            for y in range(out.shape[2]):
                row[:] = 0
                for k in range(per_z * per_y):
                    source = fields[c, z * per_z + k // per_y, y * per_y + k % per_y]
                    for x in range(len(row)):
                        row[x] += source[x]
                target = out[c, z, y]
                for k in range(per_x):
                    for x in range(len(target)):
                        target[x] += share * row[np.uint64(x * per_x + k)]


def cell_means(fields: Array, shape: tuple[int, ...]) -> Array:
    """Return the means of (..., Z, Y, X) fields over a grid whose cells each hold as many of their voxels."""
    stack = np.ascontiguousarray(fields, np.float32).reshape(-1, *fields.shape[-3:])
    out = np.zeros((len(stack), *shape), np.float32)
    _cell_sums(stack, out)
    return out.reshape(*fields.shape[:-3], *shape)


def smoothed(fields: Array) -> Array:
    """Return (C, Z, Y, X) fields under the window (1, 2, 1) / 4 along each axis."""
    shape = fields.shape[1:]
    corners = at_positions(fields, [(np.arange(n + (n > 1)) - 0.5).clip(0, n - 1) for n in shape])
    return at_positions(corners, [np.arange(n) + 0.5 * (n > 1) for n in shape])
