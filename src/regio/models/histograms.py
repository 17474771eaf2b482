"""Codes into histograms, and tables back onto voxels: over the image, or on a grid of cells."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..compute import LANES, accumulate, inline, kernel, lane, namespace, on_gpu, team, teams, to_host
from ..core.filters import neighbours, neighbours_along
from ..image import Array, Box
from .base import ONE, ZERO, shares
from .grids import Grid, Patch, coordinates
from .moments import first_voxel

VOLUME, OFFSETS = False, 0  # each variant of a kernel replaces these
_COPIES = 8  # partial histograms, so that threads need no lock; their fixed number makes sums repeatable


@inline
def _between(code: float, size: Any) -> Any:
    """Return the two codes that a fractional one lies between, and the upper one's share."""
    low = np.int64(code)
    return np.uint64(low), np.uint64(min(low + 1, size - 1)), code - np.float32(low)


@kernel
def _count(first: int, last: int, codes: Array, labels: Array, out: Array, items: int) -> None:
    for item in range(first + team(), last, teams()):
        copy = item % out.shape[0]
        for row in range(item * codes.shape[0] // items, (item + 1) * codes.shape[0] // items):
            for x in range(lane(), codes.shape[1], LANES):
                inside, outside = shares(labels[row, x])
                low, high, t = _between(codes[row, x], out.shape[2])
                if inside > ZERO:
                    accumulate(out, (copy, 0, low), np.float64(inside - inside * t))
                    accumulate(out, (copy, 0, high), np.float64(inside * t))
                if outside > ZERO:
                    accumulate(out, (copy, 1, low), np.float64(outside - outside * t))
                    accumulate(out, (copy, 1, high), np.float64(outside * t))


def region_histograms(codes: Array, labels: Array, size: int) -> Array:
    """Return the object's and the background's histogram, float64 on the host."""
    rows = codes.reshape(-1, codes.shape[-1])
    out = namespace(codes).zeros(
        (min(_COPIES * (128 if on_gpu(codes) else 1), 1 + codes.size // (16 * size)), 2, size)
    )
    items = len(rows) if on_gpu(codes) else len(out)
    _count(items, rows, labels.reshape(rows.shape), out, items, work=3 * codes.size)
    return to_host(out.sum(axis=0))


@inline
def _off_centre(index: int, width: int) -> Any:
    """Return half the distance from a cell's centre, in cells."""
    return np.float32(2 * index + 1 - width) / np.float32(4 * width)


@kernel
def _count_cells(
    first: int, last: int, codes: Array, labels: Array, cell: Array, start: Array, cell_x: Array, out: Array
) -> None:
    for item in range(first + team(), last, teams()):
        cz, cy = item // out.shape[3], item % out.shape[3]
        z0, y0, x0 = start[0] + cz * cell[0], start[1] + cy * cell[1], max(start[2], 0)
        for z in range(max(z0, 0), min(z0 + cell[0], labels.shape[0])):
            for y in range(max(y0, 0), min(y0 + cell[1], labels.shape[1])):
                for x in range(lane(), cell_x.shape[0], LANES):
                    inside, outside = shares(labels[z, y, np.uint64(x0 + x)])
                    low, high, t = _between(codes[z, y, np.uint64(x0 + x)], out.shape[1])
                    cx = np.uint64(cell_x[x])
                    for k in range(1 + OFFSETS):
                        arm = ONE
                        if k == 1:
                            arm = _off_centre(x0 + x - start[2] - cell_x[x] * cell[2], cell[2])
                        elif k == 2:
                            arm = _off_centre(y - y0, cell[1])
                        if inside > ZERO:
                            accumulate(out, (2 * k, low, cz, cy, cx), arm * (inside - inside * t))
                            accumulate(out, (2 * k, high, cz, cy, cx), arm * inside * t)
                        if outside > ZERO:
                            accumulate(out, (2 * k + 1, low, cz, cy, cx), arm * (outside - outside * t))
                            accumulate(out, (2 * k + 1, high, cz, cy, cx), arm * outside * t)


def cell_histograms(
    codes: Array, labels: Array, size: int, grid: Grid, box: Box, origin: tuple[int, ...], offsets: int
) -> Array:
    """Return both regions' histograms in each cell of a box: (2 + 2 offsets, size, Z, Y, X).

    The further pairs weigh each voxel by its place in the cell, along x and y. `centred` takes them.
    """
    xp, width = namespace(codes), grid.cell[2]
    out = xp.zeros((2 + 2 * offsets, size, *(s.stop - s.start for s in box)), np.float32)
    first = first_voxel(box, grid.cell, origin)
    cell_x = xp.arange(max(-first[2], 0), min(out.shape[4] * width, codes.shape[2] - first[2])) // width
    cell, start = xp.asarray(grid.cell, np.int64), xp.asarray(first, np.int64)
    items, work = out.shape[2] * out.shape[3], 4 * out[0, 0].size * math.prod(grid.cell)
    _count_cells.given(OFFSETS=offsets)(items, codes, labels, cell, start, cell_x, out, work=work)
    return out


def centred(sums: Array) -> Array:
    """Return `cell_histograms` with weight moved between cells, so that each voxel's centre is kept."""
    counts = sums[:2].copy() if len(sums) > 2 else sums
    for k in range(1, len(sums) // 2):
        (behind, ahead), (first, rest) = (
            neighbours_along(a, 3 - k) for a in (counts, sums[2 * k : 2 * k + 2])
        )
        ahead += first
        behind -= rest
    return counts


@kernel
def _look_up(first: int, last: int, out: Array, codes: Array, table: Array) -> None:
    for row in range(first + team(), last, teams()):
        for x in range(lane(), out.shape[1], LANES):
            low, high, t = _between(codes[row, x], table.shape[0])
            out[row, x] = table[low] + t * (table[high] - table[low])


def look_up(table: Array, codes: Array, out: Array) -> None:
    """Write each voxel's entry in a table on the host."""
    rows = out.reshape(-1, out.shape[-1])
    _look_up(len(rows), rows, codes.reshape(rows.shape), namespace(out).asarray(table, np.float32))


@inline
def _bilinear(table: Array, at: int, right: int, down: int, tx: float, ty: float) -> Any:
    top = table[np.uint64(at)] * (ONE - tx) + table[np.uint64(at + right)] * tx
    return top + ty * (
        table[np.uint64(at + down)] * (ONE - tx) + table[np.uint64(at + down + right)] * tx - top
    )


@kernel
def _slice(
    first: int, last: int, out: Array, codes: Array, table: Array, shape: Array, start: Array,
    low_z: Array, share_z: Array, low_y: Array, share_y: Array, low_x: Array, share_x: Array,
) -> None:  # fmt: skip
    size, per_code, x0 = shape[0], shape[1] * shape[2] * shape[3], start[2]
    right, down, deep = np.int64(shape[3] > 1), shape[3] * (shape[2] > 1), shape[2] * shape[3]
    for item in range(first + team(), last, teams()):
        i, j = item // low_y.shape[0], item % low_y.shape[0]
        z, y, tz, ty = start[0] + i, start[1] + j, share_z[i], share_y[j]
        row = (low_z[i] * shape[2] + low_y[j]) * shape[3]
        for x in range(lane(), low_x.shape[0], LANES):
            low, high, t = _between(codes[z, y, np.uint64(x0 + x)], size)
            a, b = np.int64(low) * per_code + row + low_x[x], np.int64(high) * per_code + row + low_x[x]
            tx = share_x[x]
            value = (
                _bilinear(table, a, right, down, tx, ty) * (ONE - t)
                + _bilinear(table, b, right, down, tx, ty) * t
            )
            if VOLUME:
                below = _bilinear(table, a + deep, right, down, tx, ty) * (ONE - t)
                value += tz * (below + _bilinear(table, b + deep, right, down, tx, ty) * t - value)
            out[z, y, np.uint64(x0 + x)] = value


def slice_tables(patch: Patch, codes: Array, voxels: Box, out: Array) -> None:
    """Write each voxel's entry in the tables of the cells around it, (size, Z, Y, X)."""
    xp, shape = namespace(out), patch.fields.shape
    positions = patch.positions(coordinates(voxels))
    nodes = [xp.asarray(a) for x, n in zip(positions, shape[1:], strict=True) for a in neighbours(x, n)]
    sizes, start = xp.asarray(shape, np.int64), xp.asarray([s.start for s in voxels], np.int64)
    rows = len(positions[0]) * len(positions[1])
    run = _slice.given(VOLUME=shape[1] > 1)
    run(rows, out, codes, patch.fields.ravel(), sizes, start, *nodes, work=6 * rows * len(positions[2]))
