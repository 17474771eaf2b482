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
STEPS = 8  # between two checks of the duality gap
BAND = 2 * STEPS + 2  # rows; the least that `sweep_bands` allows

# `rates` holds the smoothness, the primal and dual steps and the inverse sides along x, y and z. From
# INNER on it holds a row of ones that ends in a zero, which is cheaper than a test for the far face.
INNER = 6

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
def gradient(u: Array, i: int, down: int, deep: int, per_x: float, per_y: float, per_z: float) -> Any:
    """Return the gradient at `i`, given `offsets` and the inverse voxel sides."""
    here = u[np.uint64(i)]
    dz = ZERO
    if VOLUME:
        dz = (u[np.uint64(i + deep)] - here) * per_z
    return (u[np.uint64(i + 1)] - here) * per_x, (u[np.uint64(i + down)] - here) * per_y, dz


@inline
def layout(shape: Array) -> Any:
    """Return where p's x part starts, the distance between its parts, and the strides of y and z."""
    return shape[3], shape[3] + shape[0] * shape[1] * shape[2], shape[2], shape[1] * shape[2]


@inline
def divergence(
    p: Array, j: int, part: int, width: int, plane: int, per_x: float, per_y: float, per_z: float
) -> Any:
    """Return div p where its x part is at `j`. Looking back across a near face lands on a zero."""
    total = (p[np.uint64(j)] - p[np.uint64(j - 1)]) * per_x
    total += (p[np.uint64(j + part)] - p[np.uint64(j + part - width)]) * per_y
    if VOLUME:
        total += (p[np.uint64(j + 2 * part)] - p[np.uint64(j + 2 * part - plane)]) * per_z
    return total


@inline
def dual_row(
    lead: Array, p: Array, edges: Array, runs: Array, shape: Array, rates: Array, z: int, y: int
) -> None:
    """Ascend p along the gradient, on the awake part of one row."""
    start, end, down, deep = offsets(shape, z, y)
    margin, part, _width, _plane = layout(shape)
    smoothness, per_x, per_y, per_z = rates[0], rates[2] * rates[3], rates[2] * rates[4], rates[2] * rates[5]
    tile = np.int64(0)
    while tile < runs.shape[2]:
        stop = runs[z // TILE_Z, y // TILE_Y, tile]
        for i in range(start + tile * TILE_X + lane(), min(start + stop * TILE_X, end), LANES):
            dx, dy, dz = gradient(
                lead, i, down, deep, per_x * rates[np.uint64(i - start + INNER)], per_y, per_z
            )
            j = i + margin
            px, py, pz = p[np.uint64(j)] + dx, p[np.uint64(j + part)] + dy, ZERO
            if VOLUME:
                pz = p[np.uint64(j + 2 * part)] + dz
            weight = smoothness
            if WEIGHTED:
                weight *= edges[np.uint64(i)]
            factor = shrinkage(px * px + py * py + pz * pz, dx * dx + dy * dy + dz * dz, weight)
            p[np.uint64(j)] = px * factor
            p[np.uint64(j + part)] = py * factor
            if VOLUME:
                p[np.uint64(j + 2 * part)] = pz * factor
        tile = max(stop, -stop)


@inline
def primal_row(
    u: Array, lead: Array, p: Array, cost: Array, runs: Array, shape: Array, rates: Array, z: int, y: int
) -> None:
    """Descend u along cost - div p, on the awake part of one row."""
    start, end, _down, _deep = offsets(shape, z, y)
    margin, part, width, plane = layout(shape)
    tau, per_x, per_y, per_z = rates[1], rates[3], rates[4], rates[5]
    tile = np.int64(0)
    while tile < runs.shape[2]:
        stop = runs[z // TILE_Z, y // TILE_Y, tile]
        for i in range(start + tile * TILE_X + lane(), min(start + stop * TILE_X, end), LANES):
            j, div = np.uint64(i), divergence(p, i + margin, part, width, plane, per_x, per_y, per_z)
            u[j], lead[j] = descend(u[j], cost[j], div, tau)
        tile = max(stop, -stop)


@kernel
def begin(first: int, last: int, u: Array, lead: Array, mask: Array) -> None:
    """Start from a mask."""
    for row in range(first + team(), last, teams()):
        for x in range(lane(), mask.shape[1], LANES):
            i = np.uint64(row * mask.shape[1] + x)
            u[i] = ONE if mask[row, x] else ZERO
            lead[i] = u[i]


@kernel
def half_step(
    first: int, last: int, u: Array, lead: Array, p: Array, cost: Array, edges: Array,
    runs: Array, shape: Array, rates: Array,
) -> None:  # fmt: skip
    """CUDA's schedule: the dual or the primal half of one step, with a row to each team."""
    for row in range(first + team(), last, teams()):
        if DUAL:
            dual_row(lead, p, edges, runs, shape, rates, row // shape[1], row % shape[1])
        else:
            primal_row(u, lead, p, cost, runs, shape, rates, row // shape[1], row % shape[1])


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
    for band in range(first + team(), last, teams()):
        near, far = shape[0], 0  # the planes between which a tile of this band is awake
        for tz in range(runs.shape[0]):
            for ty in range(
                max(band * BAND - STEPS, 0) // TILE_Y, min((band + 1) * BAND // TILE_Y + 1, runs.shape[1])
            ):
                if runs[tz, ty, 0] != -runs.shape[2]:
                    near, far = min(near, tz * TILE_Z), min((tz + 1) * TILE_Z, shape[0])
        for front in range(near, far + STEPS - 1):
            for step in range(max(0, front + 1 - far), min(STEPS, front + 1 - near)):
                low = band * BAND - 1 - step if seams else band * BAND + step
                high = band * BAND + step if seams else (band + 1) * BAND - 1 - step
                for y in range(max(low, 0), min(high + seams, shape[1])):
                    if y < high:
                        dual_row(lead, p, edges, runs, shape, rates, front - step, y)
                    if y + seams > low:
                        primal_row(u, lead, p, cost, runs, shape, rates, front - step, y)


@inline
def stirred(runs: Array, z: int, y: int, x: int) -> Any:
    """Return whether a tile, or one that shares a face with it, took the last steps."""
    most = max(runs[z, y, x], max(runs[z, y, max(x - 1, 0)], runs[z, y, min(x + 1, runs.shape[2] - 1)]))
    most = max(most, max(runs[z, max(y - 1, 0), x], runs[z, min(y + 1, runs.shape[1] - 1), x]))
    most = max(most, max(runs[max(z - 1, 0), y, x], runs[min(z + 1, runs.shape[0] - 1), y, x]))
    return most > 0


@inline
def stirred_row(runs: Array, z: int, y: int) -> Any:
    """Return whether any tile of a row is `stirred`."""
    for x in range(runs.shape[2]):  # noqa: SIM110
        if stirred(runs, z, y, x):
            return True
    return False


@inline
def boundary_terms(
    smooth: Array, p: Array, edges: Array, shape: Array, rates: Array, z: int, y: int, i: int
) -> Any:
    """Return ``weight |grad smooth|``, ``p . grad smooth`` and ``div p`` at the voxel `i` of a row."""
    margin, part, width, plane = layout(shape)
    start, _end, down, deep = offsets(shape, z, y)
    inner, j = rates[np.uint64(i - start + INNER)], i + margin
    dx, dy, dz = gradient(smooth, i, down, deep, rates[3] * inner, rates[4], rates[5])
    area = rates[0] * np.sqrt(dx * dx + dy * dy + dz * dz)
    if WEIGHTED:
        area *= edges[np.uint64(i)]
    flux = p[np.uint64(j)] * dx + p[np.uint64(j + part)] * dy
    if VOLUME:
        flux += p[np.uint64(j + 2 * part)] * dz
    return area, flux, divergence(p, j, part, width, plane, rates[3], rates[4], rates[5])


@inline
def add_gap(
    gap: float, energy: float, u: Array, smooth: Array, p: Array, cost: Array, edges: Array,
    shape: Array, rates: Array, z: int, y: int, tile: int,
) -> Any:  # fmt: skip
    """Return the gap and the energy with those of one row of a tile.

    With g = cost - div p, the gap is the sum over voxels of two terms that are never negative:
    ``weight |grad smooth| - p . grad smooth`` and ``u g - min(g, 0)``. It bounds how far the energy
    lies above its minimum. `smooth` is u itself, or the split solver's second variable.
    """
    start, end, _down, _deep = offsets(shape, z, y)
    for i in range(start + tile * TILE_X + lane(), min(start + (tile + 1) * TILE_X, end), LANES):
        area, flux, div = boundary_terms(smooth, p, edges, shape, rates, z, y, i)
        here, r = u[np.uint64(i)], cost[np.uint64(i)]
        g = r - div
        gap += area - flux + g * (here if g > ZERO else here - ONE)
        energy += area + (here * r if max(r, -r) < PINNED else ZERO)
    return gap, energy


@kernel
def measure_tiles(
    first: int, last: int, u: Array, smooth: Array, p: Array, cost: Array, edges: Array,
    runs: Array, shape: Array, rates: Array, gaps: Array, energies: Array,
) -> None:  # fmt: skip
    """Add up the duality gap and the energy of each tile that is stirred."""
    for item in range(first + team(), last, teams()):
        tz, ty = item // runs.shape[1], item % runs.shape[1]
        if not stirred_row(runs, tz, ty):
            continue
        # Whole rows suit the CPU's cache. On CUDA, going tile by tile means fewer atomic adds to one address.
        together = np.int64(min(LANES, TILE_Z * TILE_Y))
        for line in range(0, TILE_Z * TILE_Y, together):
            for tx in range(runs.shape[2]):
                if not stirred(runs, tz, ty, tx):
                    continue
                gap, energy = ZERO, ZERO
                for k in range(line, line + together):
                    z, y = tz * TILE_Z + k // TILE_Y, ty * TILE_Y + k % TILE_Y
                    if z < shape[0] and y < shape[1]:
                        gap, energy = add_gap(gap, energy, u, smooth, p, cost, edges, shape, rates, z, y, tx)
                accumulate(gaps, (tz, ty, tx), gap)
                accumulate(energies, (1, tz, ty, tx), energy)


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
