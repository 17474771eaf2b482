"""Cutting a grid into blocks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..samples import Box

_LONG_ROWS = 1.5  # kernels and files both run along the last axis


class Block(NamedTuple):
    """One block of a tiling: its place among the others, and its voxels."""

    place: tuple[int, ...]
    box: Box

    @property
    def origin(self) -> tuple[int, ...]:
        """The index of its first voxel."""
        return tuple(s.start for s in self.box)

    def padded(self, halo: Sequence[int], shape: Sequence[int]) -> Box:
        """Return its voxels with a halo, within a grid."""
        axes = zip(self.box, halo, shape[-len(halo) :], strict=True)
        return tuple(slice(max(s.start - h, 0), min(s.stop + h, n)) for s, h, n in axes)


@dataclass(frozen=True)
class Tiling:
    """Blocks that cover a grid: every combination of a span along each axis. Spans may overlap."""

    spans: tuple[tuple[slice, ...], ...]

    @classmethod
    def of(cls, shape: Sequence[int], voxels: float, halo: Sequence[int], grain: Sequence[int]) -> Tiling:
        """Return nearly equal, nearly cubic blocks that have at most so many voxels with their halo.

        With its halo, each begins at a multiple of the grain.
        """
        grains = [max(-(-(n - 2 * h) // g), 1) for n, h, g in zip(shape, halo, grain, strict=True)]
        counts = [1] * len(shape)
        while True:
            axes = zip(shape, halo, grain, grains, counts, strict=True)
            sides = [min(-(-units // count) * g + 2 * h, n) for n, h, g, units, count in axes]
            lengths = np.less(counts, grains) * [*sides[:-1], sides[-1] / _LONG_ROWS]
            if math.prod(sides) <= voxels or not lengths.any():
                break
            counts[lengths.argmax()] += 1
        axes = zip(shape, halo, grain, grains, counts, strict=True)
        return cls.at([[0, *(h + units * k // c * g for k in range(1, c)), n] for n, h, g, units, c in axes])

    @classmethod
    def at(cls, cuts: Sequence[Sequence[int]]) -> Tiling:
        """Return the blocks between these indices along each axis."""
        return cls(tuple(tuple(slice(*pair) for pair in itertools.pairwise(axis)) for axis in cuts))

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of blocks along each axis."""
        return tuple(map(len, self.spans))

    def __iter__(self) -> Iterator[Block]:
        return map(self.block, itertools.product(*map(range, self.counts)))

    def block(self, place: tuple[int, ...]) -> Block:
        """Return the block at a place."""
        return Block(place, tuple(axis[i] for axis, i in zip(self.spans, place, strict=True)))

    def in_cells(self, cell: Sequence[int], offset: Sequence[int] = (0, 0, 0)) -> Tiling:
        """Return the cells that each block touches, if voxel 0 lies `offset` past the first one's corner."""
        return Tiling(
            tuple(
                tuple(slice((s.start + o) // c, -(-(s.stop + o) // c)) for s in axis)
                for axis, c, o in zip(self.spans, cell, offset, strict=True)
            )
        )


def indices(part: slice) -> range:
    """Return the indices in a slice that has a start and a stop."""
    return range(part.start, part.stop, part.step or 1)


def sizes(box: Box) -> tuple[int, ...]:
    """Return the shape of a box."""
    return tuple(len(indices(part)) for part in box)


def meeting(wanted: slice, held: slice) -> tuple[slice, slice] | None:
    """Return where the indices of `wanted` that lie in `held` are in each, or None if there are none."""
    every = indices(wanted)
    first, last = (
        len(range(every.start, min(end, every.stop), every.step)) for end in (held.start, held.stop)
    )
    if first >= last:
        return None
    return slice(first, last), slice(every[first] - held.start, every[last - 1] - held.start + 1, every.step)
