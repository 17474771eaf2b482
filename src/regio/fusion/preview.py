"""A part of a scene on a grid of a few thousand cells, each with a few of its voxels."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..core.boxes import extent
from ..core.problem import BACKGROUND, OBJECT
from ..core.sampling import gathered
from ..image import Array, Box
from .grids import cell_means
from .scene import Points, Scene, colours

_VOXELS = {2: 52_000, 3: 320_000}  # about the most that a preview reads, by the number of axes


def cell_positions(indices: list[Array], view: Box, cells: tuple[int, ...]) -> list[Array]:
    """Return where voxels lie among the cells of a view, as fractional indices along each axis."""
    return [
        ((index - s.start + 0.5) * (m / (s.stop - s.start)) - 0.5).clip(0, m - 1)
        for index, s, m in zip(indices, view, cells, strict=True)
    ]


def _grid(lengths: list[float], finest: float, count: float) -> tuple[int, ...]:
    """Return about `count` cells as near to cubes as can be, but none under the finest voxel side."""
    side, long = finest, [length for length in lengths if length]
    for axes in range(len(long), 0, -1):  # a thin slab keeps two cells across, and its other axes make room
        side = (math.prod(sorted(long)[-axes:]) * 2 ** (len(long) - axes) / count) ** (1 / axes)
        if sorted(long)[-axes] >= 2 * side:
            break
    return tuple(max(round(length / max(side, finest)), 2) if length else 1 for length in lengths)


@dataclass(frozen=True, eq=False)
class Preview:
    """Voxels are sampled, not averaged: that keeps their densities, and the time of any image the same.

    Arrays are on the lattice of sampled voxels, in host memory.

    Attributes:
        scene: What it shows.
        view: The part of the scene.
        cells: The grid of cells, which are near to cubes.
        indices: The lattice: voxels along each axis, equally many to a cell.
        colours: Their colours. A seed takes the place of the nearest voxel, so that none is missed.
        valid: Where they count.
        pins: OBJECT or BACKGROUND where seeds, the box or the range settle a voxel; else 0.
        seeds: The seeds alone.
        mask: The scene's earlier mask.
    """

    scene: Scene
    view: Box
    cells: tuple[int, ...]
    indices: list[Array]
    colours: Array
    valid: Array
    pins: Array
    seeds: Array
    mask: Array | None

    @classmethod
    def of(cls, scene: Scene, view: Box, count: float) -> Preview:
        """Return a view on about `count` cells."""
        image, sizes = scene.image, [s.stop - s.start for s in view]
        sides = [side * (n > 1) for side, n in zip(image.spacing, image.shape, strict=True)]
        cells = _grid(
            [n * side for n, side in zip(sizes, sides, strict=True)], min(filter(None, sides)), count
        )
        axes = max(sum(m > 1 for m in cells), 2)
        most = max(int((_VOXELS[axes] / math.prod(cells)) ** (1 / axes)), 2)
        counts = [m * min(-(-n // m), most) for n, m in zip(sizes, cells, strict=True)]
        indices = [
            s.start + (2 * np.arange(k) + 1) * n // (2 * k)
            for s, n, k in zip(view, sizes, counts, strict=True)
        ]

        values, seeds = gathered(image.values, indices), np.zeros(counts, np.uint8)
        valid = np.ones(counts, bool) if image.valid is None else gathered(image.valid, indices)
        allowed = np.ones(counts, bool) if scene.allowed is None else gathered(scene.allowed, indices)
        mask = None if scene.mask is None else gathered(scene.mask, indices)
        inside = scene.seeds.within(view)
        last = [] if scene.stroke is None else [scene.stroke.within(view)]
        for points in (
            inside.chosen(inside.labels == BACKGROUND),
            inside.chosen(inside.labels == OBJECT),
            *last,
        ):
            at = _nearest(points, view, counts)
            seeds[at], values[(slice(None), *at)], valid[at] = points.labels, points.values, True
        if mask is not None and last:
            mask[at] = last[0].labels == BACKGROUND
        if not valid.all():
            values[:, ~valid] = values[:, valid][:, :1] if valid.any() else 0
        pins = np.where(allowed | (seeds != 0), seeds, np.uint8(BACKGROUND))
        return cls(
            scene, view, cells, indices, colours(scene.rgb, scene.white, values), valid, pins, seeds, mask
        )

    def marked(self, points: Points) -> Array:
        """Return a mask of the lattice's voxels that stand for some points."""
        found = np.zeros(self.valid.shape, bool)
        found[_nearest(points.within(self.view), self.view, self.valid.shape)] = True
        return found

    def means(self, fields: Array) -> Array:
        """Return each cell's mean of fields on the lattice."""
        return cell_means(fields, self.cells)

    @property
    def positions(self) -> list[Array]:
        """Where the lattice's voxels lie among the cells."""
        return cell_positions(self.indices, self.view, self.cells)

    @property
    def side(self) -> float:
        """The number of cells along the side of a square or cube of as many."""
        return float(math.prod(self.cells) ** (1 / sum(m > 1 for m in self.cells)))

    @property
    def extent(self) -> float:
        """The length of that side, in voxels of the finest axis."""
        return extent(self.view, self.scene.image)

    @property
    def zooms(self) -> list[float]:
        """The voxels in a cell, along each axis longer than 1."""
        return [(s.stop - s.start) / m for s, m in zip(self.view, self.cells, strict=True) if m > 1]


def _nearest(points: Points, view: Box, counts: tuple[int, ...] | list[int]) -> tuple[Array, ...]:
    return tuple(
        (2 * (at - s.start) + 1) * k // (2 * (s.stop - s.start))
        for at, s, k in zip(points.where, view, counts, strict=True)
    )
