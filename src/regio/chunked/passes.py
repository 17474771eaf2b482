"""An iteration of the loop in three passes: the model's sums, its competition, and the solver.

The first two are exact. The solver sees each block with a halo, and goes on from the membership and
the dual field that all blocks left in the iteration before, so its blocks settle on one common answer.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import reduce
from typing import Any

import dask.array as da
import numpy as np

from ..compute import host_kernel
from ..compute.blocks import (
    active_blocks,
    blockwise,
    by_boxes,
    on_demand,
    over_blocks,
    padded,
    part_of,
    readable,
    sizes,
    stored,
    value_range,
)
from ..core.boxes import moved, within
from ..core.feature_image import FeatureImage
from ..core.problem import Problem
from ..image import Array, Box
from ..models import Estimator
from ..models.base import FixedCost, LocalEstimator, compete
from ..models.grids import Grid, Subvolume
from ..models.local_gaussian import LocalGaussian
from ..models.moments import compared_in_cells
from ..search.loop import (
    HALF,
    Alternation,
    DataTerm,
    begin_alternation,
    complete_cost,
    free_at_the_roi,
)
from ..solvers import Outcome, Resumable, Solver
from ..solvers.convex import tile_for
from .arrays import OnDisk, block_shape, blocks_of

_LEVELS = 127  # between iterations the dual field is rounded to this many levels either side of zero
_LEVEL = np.float32(1 / 255)  # and the membership to steps of this size
_SUMS_PER_VOXEL = 10  # the floats of cell sums that fit in the memory that is allowed for one voxel


@compete.register
def _compete(labels: da.Array, estimator: Estimator, encoded: FeatureImage) -> Array:
    if isinstance(estimator, FixedCost):
        return estimator.competition
    labels, encoded = readable(labels), _readable(encoded)
    if isinstance(estimator, LocalEstimator):
        return _compete_locally(labels, estimator, encoded)

    def add_up(box: Box, part: Array) -> Array:
        return estimator.totals(encoded.part(box), part)

    totals = (
        over_blocks(add_up, labels, combine=sum)
        if estimator.is_additive
        else estimator.totals(encoded, labels)
    )

    def evaluate(box: Box) -> Array:
        out = np.empty(sizes(box), np.float32)
        estimator.cost(encoded.part(box), part_of(labels, box), totals, out)
        return out

    return on_demand(labels.shape, np.float32, evaluate)  # it is quicker to compute again than to read


def _readable(features: FeatureImage) -> FeatureImage:
    return replace(features, values=readable(features.values), valid=readable(features.valid))


def _compete_locally(labels: Array, estimator: LocalEstimator, encoded: FeatureImage) -> Array:
    grids = estimator.grids(encoded)
    sums = {
        grid.cell: _cell_sums(labels, estimator, encoded, grid)
        for grid in {g.cell: g for g in grids}.values()
    }
    if isinstance(estimator, LocalGaussian):  # it compares the regions within cells, which blocks may split
        grid = replace(grids[0], cell=estimator.comparing_cell(encoded))
        in_cells = sums[grid.cell] if grid.cell in sums else _cell_sums(labels, estimator, encoded, grid)
        totals = over_blocks(lambda _, part: compared_in_cells(part), in_cells, combine=sum)
    else:
        totals = over_blocks(lambda box, part: estimator.totals(encoded.part(box), part), labels, combine=sum)

    def evaluate(box: Box) -> Array:
        out = np.empty(sizes(box), np.float32)
        subvolume = Subvolume(box, grids, lambda grid, cells: part_of(sums[grid.cell], cells))
        estimator.cost_in(subvolume, encoded.part(box), totals, out)
        return out

    return by_boxes(labels.shape, np.float32, evaluate)


def _cell_sums(labels: Array, estimator: LocalEstimator, encoded: FeatureImage, grid: Grid) -> Array:
    """Return the model's sums in all cells of a grid. A wide window's cell may be more than a block."""
    voxels = active_blocks().budget.voxels

    def add_up(cells: Box) -> Array:
        held = tuple(
            slice(s.start * c, min(s.stop * c, n))
            for s, c, n in zip(cells, grid.cell, grid.shape, strict=True)
        )
        parts = (moved(part, held) for part in blocks_of(sizes(held), block_shape(sizes(held), voxels)))
        pieces = ((encoded.part(part), part_of(labels, part)) for part in parts)
        return reduce(np.add, (estimator.cell_sums(*piece, grid, cells, piece[0].origin) for piece in pieces))

    voxel = replace(encoded, values=np.zeros((encoded.channels, 1, 1, 1), np.float32), valid=None)
    leading = estimator.cell_sums(voxel, np.zeros((1, 1, 1), labels.dtype), grid, (slice(0, 1),) * 3).shape[
        :-3
    ]
    weight = max(math.prod(grid.cell), math.prod(leading) / _SUMS_PER_VOXEL)
    return by_boxes((*leading, *grid.cells), np.float32, add_up, weight)


@begin_alternation.register
def _begin(
    labels: da.Array, problem: Problem, estimator: Estimator, encoded: FeatureImage, solver: Solver
) -> Alternation:
    if problem.features.channels > encoded.channels:  # codes are dear to find, and smaller than the features
        encoded = replace(encoded, values=stored(encoded.values))
    return _InBlocks(problem, estimator, _readable(encoded), solver)


class _InBlocks:
    """Between iterations, the solver keeps a byte a voxel for the membership and each part of its dual."""

    def __init__(self, problem: Problem, estimator: Estimator, encoded: FeatureImage, solver: Solver) -> None:
        self.estimator, self.encoded, self.solver = estimator, encoded, solver
        self.terms = [*map(readable, (encoded.valid, problem.pins, problem.prior, problem.edges))]
        self.heaviest = 1 if problem.edges is None else value_range(self.terms[-1])[1] or 1
        self.state: tuple[OnDisk, OnDisk, np.float32] | None = None

    def compete(self, labels: Array) -> DataTerm:
        labels = readable(labels)
        return DataTerm.of(readable(compete(labels, self.estimator, self.encoded)), labels, self.terms[0])

    def solve(self, data_term: DataTerm, weight: float) -> tuple[Outcome, Array, Array, Array]:
        work, solver, terms, earlier = active_blocks(), self.solver, self.terms, self.state
        shape, spacing, field, before, scale = (
            self.encoded.shape,
            self.encoded.spacing,
            data_term.field,
            data_term.labels,
            data_term.scale,
        )
        halo = _halo(shape, spacing, weight, work.budget.voxels)
        # Halos begin on the solver's tiles. In 3D that would add too much along x.
        grain = tile_for(shape) if shape[0] == 1 else (*tile_for(shape)[:2], 1)
        levels = work.on_disk(shape, np.uint8, halo)
        duals = work.on_disk((2 + (shape[0] > 1), *shape), np.int8, halo)
        unit = np.float32(max(weight, 1e-6) * self.heaviest / _LEVELS)  # the dual is bounded by the weight

        def solve_block(box: Box) -> Array:
            # On the tiles of the whole grid, the solver takes nearly the very steps that it takes in memory.
            outer = tuple(
                slice(s.start - s.start % side, s.stop)
                for s, side in zip(padded(box, halo, shape)[0], grain, strict=True)
            )
            inner = within(box, outer)
            cost, labels = part_of(field, outer), part_of(before, outer)
            valid, pins, prior, edges = (part_of(term, outer) for term in terms)
            complete_cost(cost, scale, Problem(FeatureImage(cost[None], valid), pins, prior=prior))
            state = solver.start(labels > 0, spacing, free_at_the_roi(edges, valid))
            if earlier and isinstance(state, Resumable):
                np.multiply(earlier[0](outer), _LEVEL, out=state.membership)
                np.multiply(earlier[1](outer), earlier[2], out=state.dual)
                state.resume()
            energy, settled = state.solve(cost, weight)
            level = _in_levels(np.ascontiguousarray(state.membership)[None], inner, _LEVEL, np.uint8)[0]
            levels.write(box, level)
            usable = None if valid is None else valid[inner]
            after = _labels(level, usable)
            counts = after != labels[inner], after > 0, after >= 0
            if isinstance(state, Resumable):
                duals.write(box, _in_levels(state.dual, inner, unit, np.int8))
            energy = (
                state.energy_in(inner) if isinstance(state, Resumable) else energy * level.size / cost.size
            )
            return np.array([energy, not settled, *map(np.count_nonzero, counts)])

        energy, unsettled, *counts = work.run(solve_block, shape, sum, [levels, duals])
        self.state, level = (levels, duals, unit), work.reading(levels)
        labels = blockwise(_labels, level, terms[0])
        return (
            Outcome(float(energy), not unsettled),
            blockwise(lambda part: part * _LEVEL, level),
            labels,
            np.array(counts),
        )


def _labels(level: Array, valid: Array | None) -> Array:
    return FeatureImage(level, valid).labels(level > 127)


@host_kernel
def _round(out: Array, values: Array, start: Array, factor: float) -> None:
    for z in range(out.shape[0]):
        for y in range(out.shape[1]):
            row = values[start[0] + z, start[1] + y, start[2] :]
            for x in range(out.shape[2]):
                out[z, y, x] = np.int32(np.ceil(row[x] * factor - HALF))


def _in_levels(fields: Array, box: Box, unit: np.float32, dtype: Any) -> Array:
    """Return a box of (n, Z, Y, X) fields in whole units. A half is rounded down: so much is background."""
    out, start = np.empty((len(fields), *sizes(box)), dtype), np.array([s.start for s in box])
    for target, values in zip(out, fields, strict=True):
        _round(target, values, start, np.float32(1 / float(unit)))
    return out


def _halo(
    shape: tuple[int, ...], spacing: tuple[float, ...], smoothness: float, voxels: int
) -> tuple[int, ...]:
    """Return how far the boundary term carries along each axis, or the most that a block can afford."""
    sides = [side for side, n in zip(spacing, shape, strict=True) if n > 1]
    reach = 6 + 3 * smoothness if len(sides) == 3 else 24 + 8 * smoothness
    reach = min(reach, voxels ** (1 / len(sides)) / 5)
    return tuple(max(math.ceil(reach * min(sides) / side), 3) for side in spacing)
