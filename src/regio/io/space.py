"""Voxel sizes, axis orders and affines, as the formats differ in them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.units import MILLIMETRES, unit_named
from ..image import Array, Geometry

SWAP_LPS_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def calibration(
    sizes: Sequence[float | None], units: Sequence[object]
) -> tuple[tuple[float, ...] | None, str | None]:
    """Return voxel sides in the last one's unit, and that unit; None for what is unknown."""
    sides = [abs(float(size or 0)) for size in sizes]
    if not all(0 < side < np.inf for side in sides):
        return None, None
    names = [name for unit in units if (name := unit_named(unit))]
    if len(names) < len(sides):
        return (None if set(sides) == {1.0} else tuple(sides)), None
    ratios = [MILLIMETRES[name] / MILLIMETRES[names[-1]] for name in names]
    return tuple(side * ratio for side, ratio in zip(sides, ratios, strict=True)), names[-1]


def in_units(geometry: Geometry, units: str) -> Geometry:
    """Return the same grid measured in another unit. One with no unit stays as it is."""
    if (own := unit_named(geometry.units)) is None:
        return geometry
    factor = MILLIMETRES[own] / MILLIMETRES[units]
    spacing = geometry.spacing and tuple(side * factor for side in geometry.spacing)
    affine = None if geometry.affine is None else np.diag([factor, factor, factor, 1]) @ geometry.affine
    return replace(geometry, spacing=spacing, units=units, affine=affine)


def as_viewers_place(geometry: Geometry) -> Geometry:
    """Return a grid in the unit that ITK and 3D Slicer give its source, for formats whose unit they ignore.

    They convert a NIfTI file to millimetres, and take the numbers in any other file as they are.
    """
    return in_units(geometry, "mm") if getattr(geometry.source, "format", None) == "NIfTI" else geometry


def reordered(geometry: Geometry, order: str) -> Geometry:
    """Return the same grid with its axes in the order that they have in `order`."""
    axes = "".join(axis for axis in order if axis in geometry.axes)
    old = [geometry.axes.index(axis) for axis in axes]
    spacing = geometry.spacing and tuple(geometry.spacing[i] for i in old)
    affine = None if geometry.affine is None else geometry.affine[:, [*old, *range(len(old), 4)]]
    shape = tuple(geometry.shape[i] for i in old)
    return replace(geometry, shape=shape, axes=axes, spacing=spacing, affine=affine)


def arranged(array: Array, geometry: Geometry, order: str) -> tuple[Array, Geometry]:
    """Transpose an array and its grid to a format's axis order. Channels, if any, stay last."""
    target = reordered(geometry, order)
    old = [geometry.axes.index(axis) for axis in target.axes]
    return array.transpose(*old, *range(len(old), array.ndim)), target


def affine_of(directions: Array, origin: Array) -> Array:
    """Return the affine with one step per row of `directions`; a plane gets its unit normal as third."""
    steps = list(np.asarray(directions, float))
    if len(steps) == 2:
        normal = np.cross(steps[0], steps[1])
        steps.append(normal / np.linalg.norm(normal))
    affine = np.eye(4)
    affine[:3, :3] = np.transpose(steps)
    affine[:3, 3] = origin
    return affine


def spacing_of(affine: Array, ndim: int) -> tuple[float, ...]:
    """Return the length of a step along each axis."""
    return tuple(np.linalg.norm(affine[:3, :ndim], axis=0).tolist())
