"""What a model learns of any number of regions, from which each one's cost follows anywhere."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..compute import namespace
from ..image import Array
from ..samples import Box, Samples
from .grids import Grid, Part, Patch, within

_ABSENT = np.float32(1e6)


@dataclass(frozen=True, eq=False)
class Parameters:
    """Each region's error as a function of the features, cell by cell. A global model has one cell.

    Attributes:
        patch: (K, ..., cells): the factors of a quadratic, or a table of codes.
        encode: Brings features into the form that `paint` takes.
        paint: Writes one region's error on a box of voxels.
        present: Which regions had voxels to be fitted to. The others never win.
    """

    patch: Patch
    encode: Callable[[Samples], Samples]
    paint: Callable[[Patch, Array, Box, Array], None]
    present: Array

    def cost(self, samples: Samples, origin: tuple[int, ...] = (0, 0, 0)) -> Array:
        """Return (K, Z, Y, X) costs for samples that begin at the voxel `origin`."""
        values, grid, xp = self.encode(samples).values, self.patch.grid, namespace(samples.values)
        cells = grid.cover(tuple(slice(o, o + n) for o, n in zip(origin, samples.shape, strict=True)))
        cells = grid.whole if grid.cells == (1, 1, 1) else cells  # a global model holds on any grid
        out = xp.full((len(self.present), *samples.shape), _ABSENT, np.float32)
        for region in np.flatnonzero(self.present).tolist():
            fields = xp.ascontiguousarray(self.patch.fields[(region, ..., *cells)])
            voxels = tuple(slice(0, n) for n in samples.shape)
            self.paint(Patch(grid, cells, fields, origin), values, voxels, out[region])
        return out

    def magnified(self, lattice: Box, shape: tuple[int, ...]) -> Parameters:
        """Return parameters that were fitted on a lattice, for the whole grid."""
        coarse = self.patch.grid
        steps = [s.step or 1 for s in lattice]
        axes = zip(shape, steps, coarse.shape, strict=True)
        covered = tuple(min(n, step * m) for n, step, m in axes)
        grid = Grid(
            covered, tuple(c * step for c, step in zip(coarse.cell, steps, strict=True)), coarse.sigma
        )
        return replace(self, patch=self.patch._replace(grid=grid))


def everywhere(samples: Samples, errors: Array) -> Patch:
    """Return (K, ..., 1, 1, 1) errors on the host as a patch of one cell."""
    grid = Grid(samples.shape, samples.shape, (1, 1, 1))
    return Patch(grid, grid.whole, namespace(samples.values).asarray(errors, np.float32))


def in_cells(
    part: Part, front: tuple[int, ...], xp: Any, errors: Callable[[list[Patch]], Array]
) -> tuple[Patch, Callable[[Box, list[Patch]], None]]:
    """Return a patch of all the finest cells, and the function by which `tiled` fills it with `errors`."""
    grid = part.grids[0]
    whole = Patch(grid, grid.whole, xp.empty((*front, *grid.cells), np.float32))

    def use(voxels: Box, patches: list[Patch]) -> None:
        cells = grid.cover(voxels)
        whole.fields[(..., *cells)] = errors(patches)[(..., *within(cells, patches[0].box))]

    return whole, use
