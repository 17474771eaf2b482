"""Gaussian windows at a cost that does not grow with their size.

What a window averages is smooth, so it is computed on cells about 0.6 times as wide as the window and
interpolated. Small windows make large grids, which are worked through in tiles.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..compute import namespace, share_out
from ..compute.blocks import padded, whole_grid
from ..core.boxes import within
from ..core.feature_image import FeatureImage
from ..core.filters import correlate, interpolate
from ..image import Array, Box

TRUNCATE = 3.3  # standard deviations
LEAST_FLOATS = 9 * 2**19  # of working memory, which even a small image can afford
_CACHED = 2**21  # floats that a core's share of the cache holds
_LEAST_CELLS = 12  # along an axis, however wide the window, so that polynomials have enough to fit


@dataclass(frozen=True)
class Grid:
    """The cells of one window over an image."""

    shape: tuple[int, ...]
    cell: tuple[int, ...]
    sigma: tuple[float, ...]  # in cells
    cells: tuple[int, ...] = field(init=False)  # how many there are along each axis
    reach: tuple[int, ...] = field(init=False)  # how many cells away the window still sees

    def __post_init__(self) -> None:
        cells = tuple(-(-n // c) for n, c in zip(self.shape, self.cell, strict=True))
        reach = tuple(min(round(TRUNCATE * s), n - 1) for s, n in zip(self.sigma, cells, strict=True))
        self.__dict__.update(cells=cells, reach=reach)

    @classmethod
    def of(
        cls, features: FeatureImage, sigma: float, cells_per_sigma: float = 1.6, least: int = _LEAST_CELLS
    ) -> Grid:
        """Return the grid for a window of `sigma` voxels of the finest axis, with `least` cells a side."""
        sizes = [sigma / side for side in features.spacing]
        limits = zip(sizes, features.shape, strict=True)
        cell = tuple(max(1, min(int(size / cells_per_sigma + 0.25), n // least)) for size, n in limits)
        # Summing into cells and interpolating between them are blurs of their own.
        return cls(features.shape, cell, tuple(s / c for s, c in zip(sizes, cell, strict=True))).widened(
            -1 / 8
        )

    def widened(self, variance: float) -> Grid:
        """Return the grid with this added to its window's variance, in cells that hold many voxels."""
        sigma = (
            math.sqrt(s * s + variance * (1 - c**-2)) for s, c in zip(self.sigma, self.cell, strict=True)
        )
        return Grid(self.shape, self.cell, tuple(sigma))

    @property
    def whole(self) -> Box:
        """All cells."""
        return whole_grid(self.cells)

    def taps(self, axis: int, power: int = 0) -> Array:
        """Return the window along an axis (Mory eq. 20, with a peak of 1), times the offset to a power."""
        return _taps(self.sigma[axis], self.reach[axis], self.cells[axis], power)

    @property
    def peakedness(self) -> float:
        """The sum of the window's squares over its sum: the variance of a mean is this over its weight."""
        return math.prod(float(w @ w / w.sum()) for w in map(self.taps, range(3)))

    def grown(self, box: Box, by: tuple[int, ...] | None = None) -> Box:
        """Return a box of cells with a margin, by default the window's reach."""
        return padded(box, by or self.reach, self.cells)[0]

    def cover(self, voxels: Box) -> Box:
        """Return the cells that hold a box of voxels, with two more a side to interpolate from."""
        held = (slice(s.start // c, -(-s.stop // c)) for s, c in zip(voxels, self.cell, strict=True))
        return self.grown(tuple(held), (2, 2, 2))

    def centres(self, box: Box) -> list[Array]:
        """Return the voxel coordinates of the cells' centres, along each axis."""
        return [np.arange(s.start, s.stop) * c + (c - 1) / 2 for s, c in zip(box, self.cell, strict=True)]

    def blur(self, array: Array, box: Box, keep: Box) -> Array:
        """Return W * array on the cells `keep`, from its values on the cells `box`."""
        if (
            array.ndim > 3
            and array.size > _CACHED
            and len(fields := array.reshape(-1, *array.shape[-3:])) > 4
        ):
            out = namespace(array).empty((len(fields), *(s.stop - s.start for s in keep)), np.float32)
            step = -(-len(fields) // 8)  # in parts, so that the passes between need little memory
            for start in range(0, len(fields), step):
                out[start : start + step] = self._blur(fields[start : start + step], box, keep)
            return out.reshape(*array.shape[:-3], *out.shape[1:])
        return self._blur(array, box, keep)

    def _blur(self, array: Array, box: Box, keep: Box) -> Array:
        for axis, part in enumerate(within(keep, box)):
            if self.cells[axis] > 1:
                array = correlate(array, array.ndim - 3 + axis, self.taps(axis), part)
        return array


@lru_cache(256)
def _taps(sigma: float, reach: int, cells: int, power: int) -> Array:
    offset = np.arange(-reach, reach + 1)
    return np.exp(-0.5 * (offset / sigma) ** 2) * (offset / max(min(sigma, cells / 3), 0.5)) ** power


class Subvolume(NamedTuple):
    """Where the features at hand lie in an image, and what a local model needs of the rest.

    Attributes:
        voxels: The box that they fill.
        grids: The model's, over the whole image.
        sums: Returns the model's sums in a box of a grid's cells.
    """

    voxels: Box
    grids: list[Grid]
    sums: Callable[[Grid, Box], Array]

    @property
    def origin(self) -> tuple[int, ...]:
        """The image's index of their first voxel."""
        return tuple(s.start for s in self.voxels)


class Patch(NamedTuple):
    """Fields, (..., Z, Y, X), on a box of a grid's cells. Voxel coordinates count from `origin`."""

    grid: Grid
    box: Box
    fields: Array
    origin: tuple[int, ...] = (0, 0, 0)

    def positions(self, coordinates: list[Array]) -> list[Array]:
        """Return voxel coordinates as fractional indices into the fields."""
        axes = zip(coordinates, self.origin, self.grid.cell, self.box, strict=True)
        return [(x + o - (c - 1) / 2) / c - s.start for x, o, c, s in axes]

    def at(self, coordinates: list[Array]) -> Array:
        """Return the fields at these voxel coordinates along each axis."""
        positions = self.positions(coordinates)
        near = tuple(
            slice(max(min(int(x[0]), n - 2), 0), int(x[-1]) + 2)
            for x, n in zip(positions, self.fields.shape[-3:], strict=True)
        )
        fields = self.fields[(..., *near)]
        for axis in (2, 1, 0):
            fields = interpolate(fields, fields.ndim - 3 + axis, positions[axis] - near[axis].start)
        return fields


def coordinates(voxels: Box) -> list[Array]:
    """Return the indices in a box, along each axis."""
    return [np.arange(s.start, s.stop) for s in voxels]


def tiled(
    part: Subvolume,
    floats_per_cell: int,
    halos: int,
    estimate: Callable[[Grid, Box], Patch],
    use: Callable[[Box, list[Patch]], None],
    threads: bool,
) -> None:
    """Work through a part in boxes of voxels, each with an estimate on every grid that covers it.

    Args:
        part: With its grids from the finest.
        floats_per_cell: What `estimate` holds at once.
        halos: How many reaches of the window it looks beyond its box.
        estimate: Computes the fields on a box of cells.
        use: Takes a box of voxels and its estimates.
        threads: Whether the boxes are for CPU threads, which want them small and many.
    """
    grids, finest = part.grids, part.grids[0]
    covers = _covers(grids, part.voxels)
    margins = [
        2 * (halos * reach + 2) if n > 1 else 1 for reach, n in zip(finest.reach, finest.cells, strict=True)
    ]
    # The cells that all tiles at work may hold together, at 4.5 floats for each voxel of the image.
    budget = max(4.5 * math.prod(s.stop - s.start for s in part.voxels), LEAST_FLOATS) / floats_per_cell
    worthwhile = math.prod(3 * m if m > 1 else 1 for m in margins)  # a smaller tile is mostly margin
    most = min(budget, max(worthwhile, min(budget / 2, _CACHED / floats_per_cell))) if threads else budget

    def cells(tile: list[int]) -> int:
        return math.prod(min(t + m, n) for t, m, n in zip(tile, margins, finest.cells, strict=True))

    tile = [s.stop - s.start for s in covers[0]]
    while cells(tile) > most:
        axis = max(range(3), key=lambda a: (tile[a] - 1) / margins[a])
        if tile[axis] <= max(margins[axis] / 3, 1):
            break
        tile[axis] = -(-tile[axis] // 2)
    if (
        2 * cells(tile) > cells(whole := [s.stop - s.start for s in covers[0]])
        and cells(whole) < 2 * budget
        and most == budget
    ):
        tile = whole  # the margins leave nothing to save
    shared: dict[Grid, Patch] = {}
    for grid, box in zip(grids[1:], covers[1:], strict=True):
        if shared or math.prod(s.stop - s.start for s in box) <= budget:
            shared[grid] = estimate(grid, box)
    edges = [
        [slice(start, min(start + t * c, s.stop)) for start in range(s.start, s.stop, t * c)]
        for t, c, s in zip(tile, finest.cell, part.voxels, strict=True)
    ]
    tiles = list(itertools.product(*edges))

    def work(first: int, last: int) -> None:
        for voxels in tiles[first:last]:
            boxes = zip(grids, _covers(grids, voxels), strict=True)
            use(voxels, [shared.get(grid) or estimate(grid, box) for grid, box in boxes])

    share_out(work, len(tiles), len(tiles), at_once=max(int(budget / cells(tile)), 1) if threads else 1)


def _covers(grids: list[Grid], voxels: Box) -> list[Box]:
    """Return each grid's cells for a box. Wider windows are read at the centres of narrower ones' cells."""
    boxes = []
    for grid in grids:
        boxes.append(box := grid.cover(voxels))
        voxels = tuple(slice(s.start * c, s.stop * c) for s, c in zip(box, grid.cell, strict=True))
    return boxes
