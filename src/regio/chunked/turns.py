"""A round of the loop in three passes: the model's sums, its competition, and the solver.

The first two are exact. The solver sees each block with a halo, and goes on from the membership and
the dual field that all blocks left in the round before, so its blocks settle on one common answer.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from ..compute import part_of, stored
from ..compute.streaming import streamed_version
from ..image import Array
from ..loop import Contest, Turns, complete_cost, free_at_the_roi, harden, take_turns
from ..models.base import Estimator, Fitted, LocalEstimator, compete
from ..models.gaussian import LocalGaussian
from ..models.grids import Grid, Part, within
from ..models.moments import compared_in_cells, region_moments
from ..problem import Problem
from ..samples import Box, Samples
from ..solvers import Solver
from ..solvers.base import Outcome
from ..solvers.convex import tile_for
from .arrays import Field, added
from .stencils import samples_in
from .store import Store
from .tiling import Block, sizes

_LEVELS = 127  # either side of zero, in which the solver's fields are kept between rounds
_SUMS_PER_VOXEL = 10  # that a block's usual memory has room for


@streamed_version(compete)
def _compete(estimator: Estimator, encoded: Samples, side: Field) -> Field:
    return _competition(estimator, encoded, side, None)[0]


def _competition(
    estimator: Estimator, encoded: Samples, side: Field, current: Field | None
) -> tuple[Field, Store, Array]:
    """Return r, its store, and its moments over the `current` regions."""
    work, local = side.work, isinstance(estimator, LocalEstimator)
    grids = estimator.grids(encoded) if isinstance(estimator, LocalEstimator) else []
    totals, sums = _statistics(estimator, encoded, side, grids)
    store = Store(work, work.tiling(side.shape), np.float32)

    def evaluate(block: Block) -> Array:
        samples, out = samples_in(encoded, block.box), np.empty(sizes(block.box), np.float32)
        if local:
            part = Part(block.box, grids, lambda grid, box: sums[grid.cell].read(box))
            cast(LocalEstimator, estimator).cost_in(part, samples, totals, out)
        else:
            estimator.cost(samples, side.read(block.box), totals, out)
        store.write(block.place, out)
        return 0 if current is None else region_moments(out[None], current.read(block.box))[..., 0]

    return Field.on(work, store), store, work.run(evaluate, store.tiling, added)


def _statistics(
    estimator: Any, encoded: Samples, side: Field, grids: list[Grid]
) -> tuple[Array, dict[tuple[int, ...], Field]]:
    """Return the model's totals, and its sums over the whole image for each size of cell."""
    work, by_cell, leading = side.work, {grid.cell: grid for grid in grids}, ()
    comparing = estimator.comparing_cell(encoded) if isinstance(estimator, LocalGaussian) else None
    if comparing:
        by_cell.setdefault(comparing, replace(grids[0], cell=comparing))
    if grids:
        voxel = replace(encoded, values=np.zeros((encoded.channels, 1, 1, 1), np.float32), valid=None)
        leading = estimator.cell_sums(
            voxel, np.zeros((1, 1, 1), side.dtype), grids[0], (slice(0, 1),) * 3
        ).shape[:-3]
    crowding = math.prod(leading) / min(map(math.prod, by_cell), default=1) / _SUMS_PER_VOXEL
    tiling = work.tiling(side.shape, weight=max(crowding, 1))
    stores = {cell: Store(work, tiling.in_cells(cell), np.float32, leading, adds=True) for cell in by_cell}

    def add_up(block: Block) -> Array:
        samples, sides = samples_in(encoded, block.box), side.read(block.box)
        for cell, store in stores.items():
            cells = store.tiling.block(block.place).box
            store.write(block.place, estimator.cell_sums(samples, sides, by_cell[cell], cells, block.origin))
        return 0 if comparing else estimator.totals(samples, sides)

    totals = work.run(add_up, tiling, added)
    sums = {cell: _gathered(Field.on(work, store)) for cell, store in stores.items()}
    if comparing:  # only now is a cell that blocks share complete
        totals = sums[comparing].over_blocks(compared_in_cells, added)
    return totals, sums


def _gathered(sums: Field) -> Field:
    """Return a wide window's few sums in memory, or every block would open the files of all others."""
    return Field.of(sums.work, sums.settled()) if sums.size <= sums.work.budget.voxels // 4 else sums


@streamed_version(take_turns)
def _take_turns(
    problem: Problem, estimator: Estimator, encoded: Samples, solver: Solver, side: Field
) -> Turns:
    if problem.samples.channels > encoded.channels:  # codes are dear to find, and smaller than the features
        encoded = replace(encoded, values=stored(encoded.values))
    return _InBlocks(problem, estimator, encoded, solver)


class _InBlocks:
    """Between rounds, the solver's state is a byte a voxel for the membership and each part of its dual."""

    def __init__(self, problem: Problem, estimator: Estimator, encoded: Samples, solver: Solver) -> None:
        self.problem, self.estimator, self.encoded, self.solver = problem, estimator, encoded, solver
        self.work = encoded.values.work
        self.resume: Callable[[Any, Box], None] | None = None
        self.spent: list[Store] = []

    def compete(self, side: Array, current: Array) -> Contest:
        side, current = Field.of(self.work, side), Field.of(self.work, current)
        if isinstance(self.estimator, Fitted):
            field = self.estimator.competition
            return Contest(region_moments(field[None], current)[..., 0], current, field)
        field, store, moments = _competition(self.estimator, self.encoded, side, current)
        self.spent.append(store)
        return Contest(moments, current, field)

    def solve(self, contest: Contest, weight: float) -> tuple[Outcome, Array, Array, Array]:
        work, problem, solver, resume = self.work, self.problem, self.solver, self.resume
        shape, spacing, field, before = problem.shape, problem.samples.spacing, contest.field, contest.side
        terms, scale = (problem.samples.valid, problem.pins, problem.prior, problem.edges), contest.scale
        halo = _halo(shape, spacing, weight, work.budget.voxels)
        # On the tiles of the whole grid, the solver takes nearly the very steps that it takes in memory.
        tiling, parts = work.tiling(shape, halo, tile_for(shape)), 2 + (shape[0] > 1)
        sides, levels = Store(work, tiling, np.int8), Store(work, tiling, np.uint8)
        duals = Store(work, tiling, np.int8, (parts,))
        # No part of the dual exceeds the boundary's weight.
        unit = np.float32(
            max(weight, 1e-6) * (1 if problem.edges is None else problem.edges.max() or 1) / _LEVELS
        )

        def solve_block(block: Block) -> Array:
            padded = block.padded(halo, shape)
            inner, cost, side = within(block.box, padded), field.read(padded), before.read(padded)
            valid, pins, prior, edges = (part_of(term, padded) for term in terms)
            complete_cost(cost, scale, Problem(Samples(cost[None], valid), pins, prior=prior))
            state: Any = solver.start(side > 0, spacing, free_at_the_roi(edges, valid))
            if resume is not None:
                resume(state, padded)
            settled = state.solve(cost, weight).settled
            membership = np.ascontiguousarray(state.membership[inner])
            side, counts = harden(membership, np.ascontiguousarray(side[inner]))
            sides.write(block.place, side)
            levels.write(block.place, _in_levels(membership, np.float32(1 / 255)))
            duals.write(block.place, _in_levels(state.dual, unit)[(..., *inner)])
            return np.array([state.energy_in(inner), not settled, *counts])

        energy, unsettled, *counts = work.run(solve_block, tiling, added)
        level, dual = Field.on(work, levels), Field.on(work, duals)

        def resume_block(state: Any, box: Box) -> None:
            np.multiply(level.read(box), np.float32(1 / 255), out=state.membership)
            np.multiply(dual.read(box), unit, out=state.dual)
            state.resume()

        for store in self.spent:
            work.discard(store.folder)
        self.resume, self.spent = resume_block, [duals]
        outcome = Outcome(float(energy), not unsettled)
        return outcome, level / np.float32(255), Field.on(work, sides), np.array(counts)


def _in_levels(values: Array, unit: Any) -> Array:
    """Round to whole units, in place."""
    values *= 1 / unit
    return np.rint(values, out=values)


def _halo(
    shape: tuple[int, ...], spacing: tuple[float, ...], smoothness: float, voxels: int
) -> tuple[int, ...]:
    """Return how far the boundary term carries along each axis, or the most that a block can afford."""
    sides = [side for side, n in zip(spacing, shape, strict=True) if n > 1]
    reach = 6 + 3 * smoothness if len(sides) == 3 else 24 + 8 * smoothness
    reach = min(reach, voxels ** (1 / len(sides)) / 5)
    return tuple(max(math.ceil(reach * min(sides) / side), 3) for side in spacing)
