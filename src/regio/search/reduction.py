"""A reduced copy of a problem, and the way back from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..compute import loaded, namespace, streamable
from ..image import Array
from ..models.filters import block_means, interpolate
from ..problem import BACKGROUND, OBJECT, Problem
from ..samples import Box, Samples, cut

_FEWEST_CELLS = 8  # along an axis that is reduced


def whole_grid(shape: tuple[int, ...]) -> Box:
    """Return the box of all voxels."""
    return tuple(slice(0, n) for n in shape)


def extent(box: Box, samples: Samples) -> float:
    """Return the side of the square or cube that is as large as a box."""
    axes = zip(box, samples.spacing, samples.shape, strict=True)
    sides = [(s.stop - s.start) * side for s, side, n in axes if n > 1] or [1.0]
    return float(math.prod(sides) ** (1 / len(sides)))


def grown(box: Box, by: float, samples: Samples) -> Box:
    """Return a box with a margin of some length all round, within the grid."""
    axes = zip(box, (math.ceil(by / side) for side in samples.spacing), samples.shape, strict=True)
    return tuple(slice(max(s.start - m, 0), min(s.stop + m, n)) for s, m, n in axes)


def moved(box: Box, origin: Box) -> Box:
    """Return a box within another as a box of the grid that holds both."""
    return tuple(slice(b.start + o.start, b.stop + o.start) for b, o in zip(box, origin, strict=True))


@dataclass(frozen=True, eq=False)
class Reduced:
    """A part of a problem, on cells of several voxels.

    Attributes:
        sampled: With the features of one voxel of each cell, which keeps their densities.
        averaged: With the mean features of each cell, which show edges through noise.
        view: The voxels that were reduced.
        cell: How many of them a cell spans.
        source: The features at full size, which say where an enlarged field lives.
    """

    sampled: Problem
    averaged: Problem
    view: Box
    cell: tuple[int, ...]
    source: Array

    @classmethod
    def of(cls, problem: Problem, view: Box, length: float, channels: int | None = None) -> Reduced:
        """Reduce a view to cells of about this length, averaging its first channels. All seeds survive."""
        axes = zip(view, problem.samples.spacing, strict=True)
        cell = tuple(
            max(1, min(round(length / side), (s.stop - s.start) // _FEWEST_CELLS)) for s, side in axes
        )
        small = problem[
            tuple(slice(s.start + c // 2, s.stop, c) for s, c in zip(view, cell, strict=True))
        ].loaded()
        values, valid = problem.samples.values[(slice(channels), *view)], cut(problem.samples.valid, view)
        blocks = tuple(slice(c // 2, None, c) for c in cell)
        means = loaded(block_means(values, blocks))
        if valid is not None:  # features are 0 where they are not valid
            means = means / namespace(means).maximum(loaded(block_means(valid, blocks)), np.float32(1e-6))
        if problem.seeds is not None and max(cell) > 1:
            seeds = _pooled(cut(problem.seeds, view), cell, namespace(means).zeros(small.shape, np.uint8))
            allowed, valid = (
                a if a is None else a | (seeds == OBJECT) for a in (small.allowed, small.samples.valid)
            )
            small = replace(small, seeds=seeds, allowed=allowed, samples=replace(small.samples, valid=valid))
        return cls(
            small,
            replace(small, samples=replace(small.samples, values=means)),
            view,
            cell,
            problem.samples.values,
        )

    def voxels(self, cells: Box) -> Box:
        """Return the voxels of a box of cells, within the view. The last cell takes those left over."""
        axes = zip(cells, self.cell, self.sampled.shape, self.view, strict=True)
        return tuple(
            slice(s.start * c, v.stop - v.start if s.stop == n else s.stop * c) for s, c, n, v in axes
        )

    def enlarged(self, field: Array, cells: Box | None = None) -> Array:
        """Return a field of the cells on the view's voxels, or on those of some cells."""
        voxels = self.voxels(cells or whole_grid(field.shape))
        axes = zip(voxels, self.cell, field.shape, strict=True)
        positions = [((np.arange(s.start, s.stop) + 0.5) / c - 0.5).clip(0, n - 1) for s, c, n in axes]
        return interpolated(field, positions, self.source)


@streamable
def interpolated(field: Array, positions: list[Array], like: Array) -> Array:
    """Return a small field at fractional indices along each axis, as an array of the kind of `like`."""
    for axis in (2, 1, 0):
        field = interpolate(field, axis, positions[axis])
    return cut(field, ())


def _pooled(seeds: Array, cell: tuple[int, ...], out: Array) -> Array:
    """Return the seeds of each cell. Where it holds both kinds, the object's counts."""
    xp = namespace(seeds)
    for label in (BACKGROUND, OBJECT):
        axes = zip(
            xp.unravel_index(xp.flatnonzero(seeds == label), seeds.shape), cell, out.shape, strict=True
        )
        out[tuple(xp.minimum(index // c, n - 1) for index, c, n in axes)] = label
    return out
