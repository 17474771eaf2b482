"""The Potts relaxation (Zach et al. 2008): a membership for each region, on the simplex.

It minimises ``smoothness / 2 * sum_k sum(edges * |grad u_k|) + sum_k sum(cost_k * u_k)``, which for two
regions is Mory eq. 9. The schedule, the sleeping tiles and the stop rule are those of `stencil`. Only
the work on a row differs, and every array has a region axis in front.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..compute import LANES, inline, kernel, lane, namespace, team, teams
from ..image import Array
from .base import FIXED, Outcome
from .convex import ConvexState, PrimalDual
from .stencil import ONE, PINNED, TILE_X, ZERO, boundary_terms, divergence, layout, offsets
from .stencil import dual_row as ascend_row

TILE_Z, TILE_Y = 1, 8  # each variant of a kernel replaces these
_SPARE = 3  # fields after the regions' own in `lead`, which hold a voxel's sums over the regions
_EXACT = np.float32(1e-5)


@inline
def dual_rows(
    lead: Array, p: Array, edges: Array, runs: Array, shape: Array, rates: Array, z: int, y: int
) -> None:
    """Ascend each region's p along its gradient."""
    for k in range(p.shape[0]):
        ascend_row(lead[k], p[k], edges, runs, shape, rates, z, y)


@inline
def find_level(lead: Array, regions: int, first: int, last: int) -> None:
    """Raise the level from max(v) - 1 until ``sum(max(v - level, 0))`` is 1 (Michelot 1986).

    Each pass is exact unless it drops a region, and only those within 1 of the greatest take part. So
    one or two passes do, however many regions there are.
    """
    passes = np.int64(0)
    while passes < regions - 1:
        for i in range(first, last, LANES):
            lead[regions + 1, np.uint64(i)], lead[regions + 2, np.uint64(i)] = -ONE, ZERO
        for k in range(regions):
            for i in range(first, last, LANES):
                above = lead[k, np.uint64(i)] - lead[regions, np.uint64(i)]
                lead[regions + 1, np.uint64(i)] += max(above, ZERO)
                lead[regions + 2, np.uint64(i)] += ONE if above > ZERO else ZERO
        unsure = ZERO
        for i in range(first, last, LANES):
            excess, count = lead[regions + 1, np.uint64(i)], lead[regions + 2, np.uint64(i)]
            lead[regions, np.uint64(i)] += excess / max(count, ONE)
            unsure += excess if count > np.float32(2) else ZERO
        passes = passes + 1 if unsure > _EXACT else np.int64(regions)


@inline
def primal_rows(
    u: Array, lead: Array, p: Array, cost: Array, runs: Array, shape: Array, rates: Array, z: int, y: int
) -> None:
    """Descend each u along cost - div p, and project onto the simplex."""
    start, end, _down, _deep = offsets(shape, z, y)
    margin, part, width, plane = layout(shape)
    tau, per_x, per_y, per_z = rates[1], rates[3], rates[4], rates[5]
    regions, tile = np.int64(u.shape[0]), np.int64(0)
    while tile < runs.shape[2]:
        stop = runs[z // TILE_Z, y // TILE_Y, tile]
        first, last = start + tile * TILE_X + lane(), min(start + stop * TILE_X, end)
        if stop > 0:
            for i in range(first, last, LANES):
                lead[regions, np.uint64(i)] = -FIXED
            for k in range(regions):
                for i in range(first, last, LANES):
                    j, div = (
                        np.uint64(i),
                        divergence(p[k], i + margin, part, width, plane, per_x, per_y, per_z),
                    )
                    moved = u[k, j] + tau * (div - cost[k, j])
                    lead[k, j], lead[regions, j] = moved, max(lead[regions, j], moved - ONE)
            find_level(lead, regions, first, last)
            for k in range(regions):
                for i in range(first, last, LANES):
                    j = np.uint64(i)
                    moved = max(lead[k, j] - lead[regions, j], ZERO)
                    lead[k, j] = moved + moved - u[k, j]
                    u[k, j] = moved
        tile = max(stop, -stop)


@inline
def add_gaps(
    gap: float, energy: float, u: Array, lead: Array, p: Array, cost: Array, edges: Array,
    shape: Array, rates: Array, z: int, y: int, tile: int,
) -> Any:  # fmt: skip
    """As `stencil.add_gap`, whose second term on the simplex is ``sum_k u_k g_k - min_k g_k``."""
    start, end, _down, _deep = offsets(shape, z, y)
    first, last, least = start + tile * TILE_X + lane(), min(start + (tile + 1) * TILE_X, end), u.shape[0]
    for i in range(first, last, LANES):
        lead[least, np.uint64(i)] = FIXED
    for k in range(u.shape[0]):
        for i in range(first, last, LANES):
            area, flux, div = boundary_terms(u[k], p[k], edges, shape, rates, z, y, i)
            here, r = u[k, np.uint64(i)], cost[k, np.uint64(i)]
            gap += area - flux + here * (r - div)
            energy += area + (here * r if r < PINNED else ZERO)
            lead[least, np.uint64(i)] = min(lead[least, np.uint64(i)], r - div)
    for i in range(first, last, LANES):
        gap -= lead[least, np.uint64(i)]
    return gap, energy


@kernel
def _find_least(first: int, last: int, cost: Array, index: Array, least: Array, sign: float) -> None:
    for row in range(first + team(), last, teams()):
        for k in range(cost.shape[0]):
            for x in range(lane(), index.shape[1], LANES):
                value = sign * cost[k, np.uint64(row * index.shape[1] + x)]
                index[row, x] = np.uint8(k) if value < least[row, x] else index[row, x]
                least[row, x] = min(value, least[row, x])


def least_of(fields: Array, shape: tuple[int, ...], sign: float = 1) -> tuple[Array, Array]:
    """Return the index, as uint8, and the value of each voxel's least among K signed fields."""
    xp, rows = namespace(fields), (shape[0] * shape[1], shape[2])
    index, least = xp.zeros(rows, np.uint8), xp.full(rows, 1e30, np.float32)
    _find_least(
        rows[0], xp.ascontiguousarray(fields).reshape(len(fields), -1), index, least, np.float32(sign)
    )
    return index.reshape(shape), least.reshape(shape)


class PottsState(ConvexState):
    """The solver at work on `count` regions, from a label map that numbers them from 0."""

    def __init__(
        self, solver: PrimalDual, labels: Array, count: int, spacing: tuple[float, ...], edges: Array | None
    ) -> None:
        self.count = count
        super().__init__(solver, labels, spacing, edges)
        self.variant |= {"dual_row": dual_rows, "primal_row": primal_rows, "add_gap": add_gaps}

    def _fields(self, mask: Array, dual_size: int) -> tuple[Array, Array, Array]:
        xp, count = self.xp, self.count
        u, lead = (xp.zeros((rows, mask.size + 1), np.float32) for rows in (count, count + _SPARE))
        for k in range(count):
            u[k, :-1] = mask.ravel() == k
        lead[:count] = u
        return u, lead, xp.zeros((count, dual_size), np.float32)

    @property
    def membership(self) -> Array:
        return self.u[:, :-1].reshape(self.count, *self.grid)

    def solve(self, cost: Array, smoothness: float) -> Outcome:
        return super().solve(cost, smoothness / 2)  # each face lies between two regions


def potts(
    cost: Array, smoothness: float, solver: PrimalDual, spacing: tuple[float, ...], edges: Array | None
) -> tuple[Array, Outcome]:
    """Return the label map, from 0, for (K, Z, Y, X) costs, which are spent. FIXED rules a region out.

    Regions that cannot win anywhere take no part, and two regions take the path with one cost field.
    The energy leaves out each voxel's least cost.
    """
    xp, shape = namespace(cost), cost.shape[1:]
    labels, least = least_of(cost, shape)
    cost -= least
    # A voxel can save no more than all its faces by joining its neighbours.
    most = smoothness * 2 * sum(n > 1 for n in shape) * (1 if edges is None else float(edges.max()))
    rivals = [k for k in range(len(cost)) if float(cost[k].min()) <= most]
    if len(rivals) == 1 or not most:
        return labels, Outcome(0.0, True)
    if len(rivals) == 2:
        one, other = (cost[k] for k in rivals)
        pair = solver.start(other < one, spacing, edges)
        energy, settled = pair.solve(other - one, smoothness)
        second = pair.membership > 0.5
        energy += float((one * (one < PINNED)).sum(dtype=np.float64))
        return xp.where(second, np.uint8(rivals[1]), np.uint8(rivals[0])), Outcome(energy, settled)
    if len(rivals) < len(cost):
        cost = cost[xp.asarray(rivals)]
        labels = least_of(cost, shape)[0]
    state = PottsState(solver, labels, len(rivals), spacing, edges)
    outcome = state.solve(cost, smoothness)
    labels = least_of(state.u, shape, -1)[0]
    return labels if rivals[-1] < len(rivals) else xp.asarray(rivals, np.uint8)[labels], outcome
