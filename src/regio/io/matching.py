"""Lay a file on the grid of an image, by swapping, flipping and padding axes only."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import permutations, product

import numpy as np

from ..core.units import MILLIMETRES, unit_named
from ..errors import InputError
from ..image import Array, Geometry
from .slicer import FORMAT as SLICER_FORMAT
from .space import in_units

POSITION_TOLERANCE = 0.1
"""In voxels, at the corners of the grid. Headers round their numbers."""
SPACING_TOLERANCE = 0.01

_REMEDY = "Make it on the image's own grid, or resample it to that grid first."


def match_grid(
    name: str, found: Geometry, wanted: Geometry, may_be_cropped: bool = False
) -> Callable[[Array], Array]:
    """Return the function that lays arrays of grid `found` on grid `wanted`. Channels stay last.

    World coordinates decide where both have them, and otherwise the names of the axes. Axes of length 1
    are ignored. With `may_be_cropped`, a part of the grid is put in its place, with zeros around it.

    Raises:
        InputError: If the grids differ in more than the order and direction of their axes.
    """
    if unit := unit_named(wanted.units):
        found = in_units(found, unit)
    ours, theirs = _long_axes(wanted), _long_axes(found)
    lengths = [wanted.shape[axis] for axis in ours]
    orders = [order for order in permutations(theirs) if [found.shape[axis] for axis in order] == lengths]
    are_placed = found.affine is not None and wanted.affine is not None
    is_segmentation = found.source.format == SLICER_FORMAT
    if may_be_cropped and are_placed and (is_segmentation or not orders):
        return _as_part(name, found, wanted, is_segmentation)
    if are_placed and orders:
        order, flips = _by_position(name, found, wanted, orders)
    else:
        order, flips = _by_name(name, found, wanted, orders), ()
    return partial(_lay, order=order, flips=flips, ndim=len(found.shape), shape=wanted.shape)


def _long_axes(geometry: Geometry) -> tuple[int, ...]:
    return tuple(axis for axis, length in enumerate(geometry.shape) if length > 1)


def _by_position(
    name: str, found: Geometry, wanted: Geometry, orders: list[tuple[int, ...]]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the order and flips that bring the corners of the two grids together."""
    ours = _long_axes(wanted)
    source: Array = found.affine
    target: Array = wanted.affine
    last = np.array([wanted.shape[axis] - 1 for axis in ours])
    corners = np.array(list(product((0, 1), repeat=len(ours)))) * last
    goal = corners @ target[:3, ours].T + target[:3, 3]
    to_voxels = np.linalg.pinv(target[:3, :3]).T
    errors = {}
    for order, flipped in product(orders, product((False, True), repeat=len(ours))):
        points = np.where(flipped, last - corners, corners) @ source[:3, order].T + source[:3, 3]
        flips = tuple(axis for axis, flip in zip(order, flipped, strict=True) if flip)
        errors[order, flips] = np.abs((points - goal) @ to_voxels).max()
    best = min(errors, key=errors.__getitem__)
    if not errors[best] <= POSITION_TOLERANCE:
        raise InputError(
            f"{name!r} lies on another grid than the image: its header puts it up to {errors[best]:.1f} "
            f"voxels away. {_REMEDY}"
        )
    return best


def _as_part(name: str, found: Geometry, wanted: Geometry, is_segmentation: bool) -> Callable[[Array], Array]:
    """Return the function that lays a crop of the grid in its place."""
    sides, grid = (np.array((*geometry.shape, 1)[:3]) for geometry in (found, wanted))
    source: Array = found.affine
    target: Array = wanted.affine
    to_grid = np.linalg.pinv(target[:3, :3]) @ (source[:3] - np.outer(target[:3, 3], [0, 0, 0, 1]))
    to_grid[:, :3] *= sides > 1
    whole = np.rint(to_grid).astype(int)
    corners = np.array([(*corner, 1) for corner in product(*((0, n - 1) for n in sides))]).T
    steps = np.abs(whole[:, :3])
    is_lattice = (steps.sum(axis=0) == (sides > 1)).all() and (steps.sum(axis=1) <= 1).all()
    low, high = (whole @ corners).min(axis=1), (whole @ corners).max(axis=1) + 1
    if is_segmentation:  # Slicer's extent may reach past the image.
        fits = (high > 0).all() and (low < grid).all()
    else:  # The default origin is no sign of a crop: masks of other images have it too.
        fits = (low >= 0).all() and (high <= grid).all() and (low.any() or source[:3, 3].any())
    if not (is_lattice and fits and np.abs((to_grid - whole) @ corners).max() <= POSITION_TOLERANCE):
        raise InputError(
            f"{name!r}, of shape {found.shape}, lies on another grid than the image, of shape "
            f"{wanted.shape}, and is no part of it. {_REMEDY}"
        )
    order = tuple(int(row.argmax()) for row in steps if row.any())
    flips = tuple(axis for axis in order if whole[:, axis].sum() < 0)
    inside = tuple(map(slice, np.maximum(-low, 0), np.minimum(high, grid) - low))
    margins = list(zip(np.maximum(low, 0).tolist(), np.maximum(grid - high, 0).tolist(), strict=True))

    def lay(array: Array) -> Array:
        part = _lay(array, order, flips, len(found.shape), tuple((high - low).tolist()))[inside]
        return np.pad(part, margins + [(0, 0)] * (part.ndim - 3)).reshape(*wanted.shape, *part.shape[3:])

    return lay


def _by_name(name: str, found: Geometry, wanted: Geometry, orders: list[tuple[int, ...]]) -> tuple[int, ...]:
    """Return the order in which like-named axes meet, having checked their voxel sizes."""
    ours, theirs = _long_axes(wanted), _long_axes(found)
    names = [wanted.axes[axis] for axis in ours]
    if found.source.format in ("npy", "Zarr"):  # Bare arrays are indexed like the image.
        candidates = [theirs, theirs[::-1]] if wanted.axes[0] == "X" else [theirs]
    elif sorted(names) == sorted(found.axes[axis] for axis in theirs):
        candidates = [tuple(found.axes.index(axis) for axis in names)]
        # Scripts often save an array as it is, whatever the format calls its axes.
        candidates.append(theirs)
    else:  # A plane of a volume, saved as a picture.
        candidates = [theirs if (wanted.axes[0] == "X") == (found.axes[0] == "X") else theirs[::-1]]
    order = next((order for order in candidates if order in orders), None)
    if order is None:
        raise InputError(
            f"{name!r} has the shape {found.shape} ({found.axes}), but the image has {wanted.shape} "
            f"({wanted.axes}). {_REMEDY}"
        )
    if found.spacing and wanted.spacing and found.units and wanted.units:
        sides, expected = [found.spacing[a] for a in order], [wanted.spacing[a] for a in ours]
        is_default = np.allclose(sides, MILLIMETRES["mm"] / MILLIMETRES.get(found.units, 1))
        if not (is_default or np.allclose(sides, expected, rtol=SPACING_TOLERANCE, atol=0)):
            raise InputError(
                f"{name!r} has voxels of {_sides(sides)} {found.units}, but the image's are "
                f"{_sides(expected)} {wanted.units}. {_REMEDY}"
            )
    return order


def _sides(sides: list[float]) -> str:
    return " x ".join(f"{side:.4g}" for side in sides)


def _lay(
    array: Array, order: tuple[int, ...], flips: tuple[int, ...], ndim: int, shape: tuple[int, ...]
) -> Array:
    rest = [axis for axis in range(array.ndim) if axis not in order]
    laid = np.flip(array, flips).transpose(*order, *rest)
    laid = laid.reshape(*shape, *array.shape[ndim:])
    return np.ascontiguousarray(laid) if isinstance(laid, np.ndarray) else laid
