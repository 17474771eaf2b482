"""The mask that an export starts from, and where its voxels lie."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..compute import to_host
from ..core.configuration import NonNegative, validated
from ..core.units import MILLIMETRES, unit_named
from ..errors import InputError
from ..image import Array, Geometry, Image, geometry_of
from ..pipeline.inputs import as_image
from ..result import array_of

if TYPE_CHECKING:
    from ..result import Result


def unpack(result: Result | Array, geometry: Geometry | None = None) -> tuple[NDArray[Any], Geometry]:
    """Return the mask or regions of a result, or a mask or label image as it is, with its grid."""
    geometry = geometry_of(geometry)
    if hasattr(result, "geometry"):
        result, geometry = array_of(result), geometry or result.geometry
    values = to_host(result)
    if values.ndim not in (2, 3):
        raise InputError(f"A mask has 2 or 3 axes, but this one has shape {values.shape}.")
    if values.dtype.kind == "f":
        are_labels = values.max(initial=0) > 1 and (values % 1 == 0).all()
        values = values.astype(np.int64) if are_labels else values > 0.5
    geometry = geometry or Geometry(values.shape, "ZYX"[-values.ndim :])
    if values.shape != geometry.shape:
        raise InputError(
            f"The mask has shape {values.shape} and its image {geometry.shape}. Pass the image it came from."
        )
    return values, geometry


def unpack_with_image(image: Image | Array, result: Result | Array) -> tuple[Image, NDArray[Any], Geometry]:
    """Return an image, and a mask or label image that lies on its grid.

    The mask settles which axis of a bare array holds channels: the one that it lacks.
    """
    values, geometry = unpack(result)
    if not isinstance(image, Image):
        shape = tuple(image.shape)
        extra = [axis for axis in range(len(shape)) if shape[:axis] + shape[axis + 1 :] == values.shape]
        image = as_image(image, channel_axis=extra[-1] if extra else None)
    unpack(values, image.geometry)
    return image, values, geometry if hasattr(result, "geometry") else image.geometry


def xyz_axes(geometry: Geometry) -> list[int]:
    """Return the array axes that run along x, y and, in a volume, z."""
    axes = geometry.axes if set(geometry.axes) <= set("XYZ") else "ZYX"[-len(geometry.shape) :]
    return sorted(range(len(axes)), key=axes.__getitem__)


def to_world(geometry: Geometry) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the matrix and origin that take array indices to (x, y) or (x, y, z).

    That is RAS where the image has an affine; otherwise the index times the spacing.
    """
    ndim = len(geometry.shape)
    if geometry.affine is not None:
        affine = np.asarray(geometry.affine, dtype=np.float64)
        return affine[:3, :ndim], affine[:3, 3]
    return np.diag(np.array(geometry.spacing or (1.0,) * ndim, np.float64))[xyz_axes(geometry)], np.zeros(
        ndim
    )


def measured_axes(geometry: Geometry) -> list[int]:
    """Return the two axes in which an image has areas, or the three in which it has volumes."""
    axes = [axis for axis, side in enumerate(geometry.shape) if side > 1]
    spare = [axis for axis in xyz_axes(geometry) if axis not in axes]
    return sorted(axes + spare[: max(2 - len(axes), 0)])


def voxel_size(geometry: Geometry) -> tuple[float, int, str]:
    """Return a voxel's area or volume, the power of length that it is (2 or 3), and the unit of length."""
    long_axes = measured_axes(geometry)
    sides = to_world(geometry)[0][:, long_axes]
    # The Gram determinant is also right for the sheared voxels of a tilted gantry.
    size = float(np.sqrt(np.linalg.det(sides.T @ sides)))
    in_pixels = geometry.spacing is None and geometry.affine is None
    return size, len(long_axes), "px" if in_pixels else geometry.units or "units"


def channels_first(image: Image) -> NDArray[Any]:
    """Return a view of the values with a first axis of channels, even if there is only one."""
    array = to_host(image.array)
    return array[None] if image.channel_axis is None else np.moveaxis(array, image.channel_axis, 0)


def sides_of(geometry: Geometry) -> NDArray[np.float64]:
    """Return the voxel's size along each axis, which is 1 where it is unknown."""
    return np.linalg.norm(to_world(geometry)[0], axis=0)


def length_of(name: str, value: float | str, geometry: Geometry) -> float:
    """Return voxels of the finest axis, or a length such as ``"2mm"``, in the unit of `sides_of`."""
    if not isinstance(value, str):
        sides = sides_of(geometry)[np.array(geometry.shape) > 1]
        return validated(name, value, NonNegative) * float(min(sides, default=1))
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(\S+)\s*", value)
    if not (found and (unit := unit_named(found[2]))):
        raise InputError(f"`{name}` is {value!r}. Give a number of voxels, or a length such as 2mm or 15um.")
    if (own := unit_named(geometry.units)) is None:
        raise InputError(
            f"`{name}` is the length {value}, but the image does not say how large its voxels are. Give a "
            "number of voxels, or the image's spacing and units."
        )
    return float(found[1]) * MILLIMETRES[unit] / MILLIMETRES[own]
