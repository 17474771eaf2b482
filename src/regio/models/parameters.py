"""What a model learns of any number of regions, from which each one's cost follows anywhere."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..compute import namespace, to_host
from ..compute.blocks import whole_grid
from ..core.boxes import within
from ..core.feature_image import FeatureImage
from ..image import Array, Box
from .grids import Grid, Patch, Subvolume

Parameters: TypeAlias = dict[str, Array]
"""What a model has learnt, as named arrays in host memory. ``numpy.savez`` saves them."""

_ABSENT = np.float32(1e6)


def parameters_of(patch: Patch, present: Array, features: FeatureImage) -> Parameters:
    """Return each region's error in each cell, with the size of a cell and the features' scaling.

    Args:
        patch: (K, ..., cells): the factors of a quadratic, or a table of codes.
        present: Which regions had voxels to be fitted to. The others never win.
        features: What they were fitted to.
    """
    cell = np.multiply(patch.grid.cell, features.spacing)
    scaling = {"zeros": np.array(features.zeros), "units": np.array(features.units)}
    return {"errors": to_host(patch.fields), "cell": cell, "present": present, **scaling}


def costs_from(
    parameters: Parameters, encoded: FeatureImage, evaluate: Callable[[Patch, Array, Box, Array], None]
) -> Array:
    """Return (K, Z, Y, X) costs. `evaluate` writes one region's, from its errors in the nearby cells."""
    xp, errors, voxels = namespace(encoded.values), parameters["errors"], whole_grid(encoded.shape)
    cell = np.rint(parameters["cell"] / encoded.spacing).clip(1).astype(int)
    grid = Grid(tuple((cell * errors.shape[-3:]).tolist()), tuple(cell.tolist()), (1, 1, 1))
    cells = grid.cover(tuple(slice(o, o + n) for o, n in zip(encoded.origin, encoded.shape, strict=True)))
    cells = grid.whole if grid.cells == (1, 1, 1) else cells  # a global model holds on any grid
    out = xp.full((len(errors), *encoded.shape), _ABSENT, np.float32)
    for region in np.flatnonzero(parameters["present"]).tolist():
        fields = xp.asarray(np.ascontiguousarray(errors[(region, ..., *cells)]))
        evaluate(Patch(grid, cells, fields, encoded.origin), encoded.values, voxels, out[region])
    return out


def everywhere(features: FeatureImage, errors: Array) -> Patch:
    """Return (K, ..., 1, 1, 1) errors on the host as a patch of one cell."""
    grid = Grid(features.shape, features.shape, (1, 1, 1))
    return Patch(grid, grid.whole, namespace(features.values).asarray(errors, np.float32))


def in_cells(
    part: Subvolume, front: tuple[int, ...], xp: Any, errors: Callable[[list[Patch]], Array]
) -> tuple[Patch, Callable[[Box, list[Patch]], None]]:
    """Return a patch of all the finest cells, and the function by which `tiled` fills it with `errors`."""
    grid = part.grids[0]
    whole = Patch(grid, grid.whole, xp.empty((*front, *grid.cells), np.float32))

    def use(voxels: Box, patches: list[Patch]) -> None:
        cells = grid.cover(voxels)
        whole.fields[(..., *cells)] = errors(patches)[(..., *within(cells, patches[0].box))]

    return whole, use
