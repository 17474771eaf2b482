"""The steps of the convex solvers, and their duality gap.

Arrays are flat, and indexed unsigned so that Numba adds no test for wrap-around and LLVM vectorises.
The gradient is the forward difference, zero across the image's far faces, so the dual field p is zero
there. `p` holds its x, y and z parts in turn, each after a margin of zeros.

Only tiles that are awake take steps. `runs` says which: for each tile, the x index of the tile that
ends its run of like tiles, negated if they sleep.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..compute import LANES, accumulate, inline, kernel, lane, team, teams
from ..image import Array
from .base import FIXED

ZERO, ONE, TINY = np.float32(0), np.float32(1), np.float32(1e-20)
PINNED = FIXED / np.float32(2)
TILE_X = 32
STEPS = 8  # between two looks at the gap
BAND = 2 * STEPS + 2  # rows; the least that `sweep_bands` allows

# Each variant of a kernel replaces these.
VOLUME = WEIGHTED = SPLIT = DUAL = False
TILE_Z, TILE_Y = 1, 8


@inline
def shrinkage(length2: float, step2: float, weight: float) -> Any:
    """Return the factor that brings p + step within `weight`, from their squared lengths.

    The primal-dual solver projects (Chambolle and Pock 2011). The split solver takes the
    semi-implicit step of Chambolle (2004).
    """
    if SPLIT:
        return weight / (weight + np.sqrt(step2) + TINY)
    return min(ONE, weight / np.sqrt(length2 + TINY))


@inline
def descend(u: Any, cost: Any, divergence: Any, tau: Any) -> Any:
    """Return the next membership (Mory eq. 22), and the value whose gradient drives p."""
    moved = min(max(u + tau * (divergence - cost), ZERO), ONE)
    if SPLIT:
        return moved, moved + tau * divergence
    return moved, moved + moved - u


@inline
def offsets(shape: Array, z: int, y: int) -> Any:
    """Return where a row starts and ends, and the steps to the next row and plane (0 if there is none)."""
    start = (z * shape[1] + y) * shape[2]
    return start, start + shape[2], shape[2] * (y + 1 < shape[1]), shape[1] * shape[2] * (z + 1 < shape[0])


@inline
def gradient(u: Array, i: int, row: Any, per: Any) -> Any:
    """Return the gradient at `i`, given `offsets` and the inverse voxel sides."""
    here = u[np.uint64(i)]
    dx = (u[np.uint64(i + 1)] - here) * (per[0] if np.int32(i + 1 - row[1]) < 0 else ZERO)
    dy = (u[np.uint64(i + row[2])] - here) * per[1]
    dz = ZERO
    if VOLUME:
        dz = (u[np.uint64(i + row[3])] - here) * per[2]
    return dx, dy, dz


@inline
def layout(shape: Array) -> Any:
    """Return where p's x part starts, the distance between its parts, and the strides of y and z."""
    return shape[3], shape[3] + shape[0] * shape[1] * shape[2], shape[2], shape[1] * shape[2]


@inline
def divergence(p: Array, i: int, at: Any, per: Any) -> Any:
    """Return div p at `i`. Looking back across a near face lands on a zero."""
    j = i + at[0]
    total = (p[np.uint64(j)] - p[np.uint64(j - 1)]) * per[0]
    total += (p[np.uint64(j + at[1])] - p[np.uint64(j + at[1] - at[2])]) * per[1]
    if VOLUME:
        total += (p[np.uint64(j + 2 * at[1])] - p[np.uint64(j + 2 * at[1] - at[3])]) * per[2]
    return total


@inline
def dual_row(arrays: Any, runs: Array, shape: Array, rates: Array, z: int, y: int) -> None:
    """Ascend p along the gradient, on the awake part of one row."""
    lead, p, edges = arrays[1], arrays[2], arrays[4]
    row, at = offsets(shape, z, y), layout(shape)
    smoothness, per = rates[0], (rates[2] * rates[3], rates[2] * rates[4], rates[2] * rates[5])
    tile = np.int64(0)
    while tile < runs.shape[2]:
        stop = runs[z // TILE_Z, y // TILE_Y, tile]
        for i in range(row[0] + tile * TILE_X + lane(), min(row[0] + stop * TILE_X, row[1]), LANES):
            dx, dy, dz = gradient(lead, i, row, per)
            j = i + at[0]
            px, py, pz = p[np.uint64(j)] + dx, p[np.uint64(j + at[1])] + dy, ZERO
            if VOLUME:
                pz = p[np.uint64(j + 2 * at[1])] + dz
            weight = smoothness
            if WEIGHTED:
                weight *= edges[np.uint64(i)]
            factor = shrinkage(px * px + py * py + pz * pz, dx * dx + dy * dy + dz * dz, weight)
            p[np.uint64(j)] = px * factor
            p[np.uint64(j + at[1])] = py * factor
            if VOLUME:
                p[np.uint64(j + 2 * at[1])] = pz * factor
        tile = max(stop, -stop)


@inline
def primal_row(arrays: Any, runs: Array, shape: Array, rates: Array, z: int, y: int) -> None:
    """Descend u along cost - div p, on the awake part of one row."""
    u, lead, p, cost = arrays[0], arrays[1], arrays[2], arrays[3]
    row, at = offsets(shape, z, y), layout(shape)
    tau, per = rates[1], (rates[3], rates[4], rates[5])
    tile = np.int64(0)
    while tile < runs.shape[2]:
        stop = runs[z // TILE_Z, y // TILE_Y, tile]
        for i in range(row[0] + tile * TILE_X + lane(), min(row[0] + stop * TILE_X, row[1]), LANES):
            j = np.uint64(i)
            u[j], lead[j] = descend(u[j], cost[j], divergence(p, i, at, per), tau)
        tile = max(stop, -stop)


@kernel
def half_step(
    first: int, last: int, u: Array, lead: Array, p: Array, cost: Array, edges: Array,
    runs: Array, shape: Array, rates: Array,
) -> None:  # fmt: skip
    """CUDA's schedule: the dual or the primal half of one step, with a row to each team."""
    for row in range(first + team(), last, teams()):
        if DUAL:
            dual_row((u, lead, p, cost, edges), runs, shape, rates, row // shape[1], row % shape[1])
        else:
            primal_row((u, lead, p, cost, edges), runs, shape, rates, row // shape[1], row % shape[1])


@kernel
def sweep_bands(
    first: int, last: int, u: Array, lead: Array, p: Array, cost: Array, edges: Array,
    runs: Array, shape: Array, rates: Array, seams: int,
) -> None:  # fmt: skip
    """The CPU's schedule: the same STEPS steps as whole sweeps give, while the data is in cache.

    A band of rows narrows by a row a side at each step, so that it needs nothing from its neighbours.
    A second launch fills the widening seams between bands. Along z the steps follow one another as
    a wave.
    """
    arrays = (u, lead, p, cost, edges)
    for band in range(first + team(), last, teams()):
        for front in range(shape[0] + STEPS - 1):
            for step in range(max(0, front + 1 - shape[0]), min(STEPS, front + 1)):
                low = band * BAND - 1 - step if seams else band * BAND + step
                high = band * BAND + step if seams else (band + 1) * BAND - 1 - step
                for y in range(max(low, 0), min(high + seams, shape[1])):
                    if y < high:
                        dual_row(arrays, runs, shape, rates, front - step, y)
                    if y + seams > low:
                        primal_row(arrays, runs, shape, rates, front - step, y)


@inline
def stirred(runs: Array, z: int, y: int, x: int) -> Any:
    """Return whether a tile, or one that shares a face with it, took the last steps."""
    most = max(runs[z, y, x], max(runs[z, y, max(x - 1, 0)], runs[z, y, min(x + 1, runs.shape[2] - 1)]))
    most = max(most, max(runs[z, max(y - 1, 0), x], runs[z, min(y + 1, runs.shape[1] - 1), x]))
    most = max(most, max(runs[max(z - 1, 0), y, x], runs[min(z + 1, runs.shape[0] - 1), y, x]))
    return most > 0


@kernel
def measure_tiles(
    first: int, last: int, u: Array, smooth: Array, p: Array, cost: Array, edges: Array,
    runs: Array, shape: Array, rates: Array, gaps: Array, energies: Array,
) -> None:  # fmt: skip
    """Renew the duality gap and the energy of each stirred tile.

    With g = cost - div p, the gap is the sum over voxels of two terms that are never negative:
    ``weight |grad smooth| - p . grad smooth`` and ``u g - min(g, 0)``. It bounds how far the energy
    lies above its minimum. `smooth` is u itself, or the split solver's second variable.
    """
    at, smoothness, per = layout(shape), rates[0], (rates[3], rates[4], rates[5])
    for item in range(first + team(), last, teams()):
        tz, ty = item // runs.shape[1], item % runs.shape[1]
        for tx in range(runs.shape[2]):
            if not stirred(runs, tz, ty, tx):
                continue
            gap, energy = ZERO, ZERO
            for z in range(tz * TILE_Z, min((tz + 1) * TILE_Z, shape[0])):
                for y in range(ty * TILE_Y, min((ty + 1) * TILE_Y, shape[1])):
                    row = offsets(shape, z, y)
                    begin = row[0] + tx * TILE_X
                    for i in range(begin + lane(), min(begin + TILE_X, row[1]), LANES):
                        dx, dy, dz = gradient(smooth, i, row, per)
                        area = smoothness * np.sqrt(dx * dx + dy * dy + dz * dz)
                        if WEIGHTED:
                            area *= edges[np.uint64(i)]
                        flux = p[np.uint64(i + at[0])] * dx + p[np.uint64(i + at[0] + at[1])] * dy
                        if VOLUME:
                            flux += p[np.uint64(i + at[0] + 2 * at[1])] * dz
                        here, r = u[np.uint64(i)], cost[np.uint64(i)]
                        g = r - divergence(p, i, at, per)
                        gap += area - flux + g * (here if g > ZERO else here - ONE)
                        energy += area + (here * r if max(r, -r) < PINNED else ZERO)
            accumulate(gaps, (tz, ty, tx), gap)
            accumulate(energies[1], (tz, ty, tx), energy)


@kernel
def wake_tiles(
    first: int, last: int, gaps: Array, allowed: Array, energies: Array, runs: Array, new_runs: Array
) -> None:
    """Wake the tiles whose gap is too wide, and clear the sums for the next look."""
    for item in range(first + team(), last, teams()):
        if lane() == 0:
            tz, ty = item // runs.shape[1], item % runs.shape[1]
            stop = np.int64(0)
            for tx in range(runs.shape[2] - 1, -1, -1):
                awake = gaps[tz, ty, tx] > allowed[tz, ty, tx]
                if stop == 0 or awake != (stop > 0):
                    stop = np.int64(tx + 1 if awake else -tx - 1)
                new_runs[tz, ty, tx] = stop
                if stirred(runs, tz, ty, tx):
                    energies[0, tz, ty, tx] = energies[1, tz, ty, tx]
                gaps[tz, ty, tx], energies[1, tz, ty, tx] = ZERO, ZERO
