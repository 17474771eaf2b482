"""Write masks, labels, memberships and images on the grid that they came from."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from ..core.units import unit_named
from ..errors import InputError
from ..image import Array, Geometry, Image, geometry_of
from ..result import Partition, array_of
from .header import PathLike, Source
from .output import atomic, check_target
from .suffixes import WRITERS, names_zarr, suffix_of

Kind: TypeAlias = Literal["mask", "labels", "membership", "rgba", "rgb", "image"]
"""What an array holds. The last three may have channels."""


def check_writable(path: PathLike, geometry: Geometry | None = None, kind: Kind = "mask") -> None:
    """Refuse an output that `write` would refuse, before the work of making it.

    Args:
        path: The output; its suffix names the format.
        geometry: The grid of the input. Without it, only what does not depend on the input is checked.
        kind: What will be written.

    Raises:
        InputError: If the format cannot hold the result, or the place is not safe to write.
    """
    name, module = Path(path).name, _module_for(Path(path))
    geometry = geometry_of(geometry)
    check_target(path, geometry)
    if kind == "rgba" and module not in ("picture", "tiff", "npy"):
        raise InputError(f"{name!r} cannot hold transparency. Write .png or .tif.")
    if module == "dicom_seg":
        if kind not in ("mask", "labels", "membership"):
            raise InputError(f"{name!r} would be a DICOM SEG, which holds no image. Write .nii.gz or .nrrd.")
        if find_spec("highdicom") is None:
            raise InputError("Writing DICOM SEG needs highdicom. Install regio[seg].")
    if geometry is None:
        return
    if module == "picture" and len(geometry.shape) == 3 and 1 not in geometry.shape:
        raise InputError(f"{name!r} is a PNG, which cannot hold a 3D volume. Write .tif, .nii.gz or .zarr.")
    if module == "dicom_seg":
        if not (isinstance(geometry.source, Source) and geometry.source.format == "DICOM"):
            raise InputError(
                f"{name!r} would be a DICOM SEG, which refers to a DICOM input. Write .nii.gz or .nrrd."
            )
        import_module(".dicom_seg", __package__).check_source(geometry)


def write(path: PathLike, data: Any, geometry: Geometry | None = None) -> None:
    """Write a result, an image or an array, never resampled. The file appears whole or not at all.

    An existing output is replaced, unless it is part of the input. A Dask array goes to .zarr chunk by
    chunk; for any other format it is loaded whole.

    Args:
        path: Ends in .png, .tif, .nii, .nii.gz, .nrrd, .zarr, .npy or .dcm (DICOM SEG). A .seg.nrrd or a
            DICOM SEG keeps the names and colours of a partition's regions.
        data: A result, whose mask or regions are written; an `Image`; or an array: a boolean mask, integer
            labels, a float membership, or RGB(A) with one more axis than `geometry`.
        geometry: The grid; by default that of `data`. A bare array is taken as YX or ZYX, or as a colour
            picture if it is uint8 and ends in 3 or 4.

    Raises:
        InputError: If the format cannot hold the data, the place is not safe, or the disk is full.
    """
    geometry = geometry_of(geometry)
    in_chunks = _module_for(Path(path)) == "ome_zarr"
    has_segments = _module_for(Path(path)) == "dicom_seg" or Path(path).name.lower().endswith(".seg.nrrd")
    options = {"legend": data.legend} if has_segments and isinstance(data, Partition) else {}
    if isinstance(data, Image):
        array, geometry = _on_host(data.array, in_chunks), geometry or data.geometry
        if data.channel_axis is not None:
            array = np.moveaxis(array, data.channel_axis, -1)
        kind: Kind = "rgb" if data.rgb else "mask" if array.dtype == bool else "image"
    else:
        if hasattr(data, "geometry"):
            data, geometry = array_of(data), geometry or data.geometry
        array = _on_host(data, in_chunks)
        geometry = geometry or _bare_geometry(array)
        kind = _kind_of(array, geometry)
    ndim = len(geometry.shape)
    if array.shape[:ndim] != tuple(geometry.shape) or array.ndim > ndim + 1 or array.size == 0:
        raise InputError(
            f"An array of shape {array.shape} does not lie on a grid of shape {geometry.shape}. "
            "Pass the geometry of the image that it came from."
        )
    _write(path, array, geometry, kind, **options)


def check_frames_writable(path: PathLike) -> None:
    """Refuse a format that has no time axis."""
    if _module_for(Path(path)) in ("picture", "dicom_seg"):
        raise InputError(
            f"{Path(path).name!r} cannot hold several frames. Write .tif, .nii.gz, .nrrd or .zarr; or pass "
            "--frame all for a file per frame."
        )


def write_frames(path: PathLike, frames: Iterable[Any], geometry: Geometry | None = None) -> None:
    """Write results, masks, labels or memberships as one stack with a time axis.

    Args:
        path: Ends in .tif, .nii, .nii.gz, .nrrd, .zarr or .npy.
        frames: One for each time point.
        geometry: The grid of a frame; by default that of the results.
    """
    check_frames_writable(path)
    arrays = []
    for frame in frames:
        if hasattr(frame, "geometry"):
            frame, geometry = array_of(frame), geometry or frame.geometry
        arrays.append(_on_host(frame, False))
    geometry = geometry_of(geometry) or (_bare_geometry(arrays[0]) if arrays else None)
    if geometry is None or {array.shape for array in arrays} != {tuple(geometry.shape)}:
        raise InputError("The frames do not all lie on one grid. Pass masks or labels of one time series.")
    stack = np.stack(arrays)
    kind = _kind_of(stack.reshape(-1), geometry)
    _write(path, np.moveaxis(stack, 0, -1), geometry, kind, frames=True)


def _write(path: PathLike, array: Array, geometry: Geometry, kind: Kind, **options: Any) -> None:
    """Hand an array to its format's module. Channels or frames are last."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{array.dtype} values cannot be written. Pass booleans or real numbers.")
    check_writable(path, geometry, kind)
    module = import_module(f".{_module_for(Path(path))}", __package__)
    with atomic(path) as draft:
        geometry = replace(geometry, units=unit_named(geometry.units))
        module.write_image(draft, _in_common_type(array, kind), geometry, kind, **options)


def _module_for(path: Path) -> str:
    if suffix := ".zarr" if names_zarr(path) else suffix_of(path, WRITERS):
        return WRITERS[suffix]
    lossy = path.suffix.lower() in (".jpg", ".jpeg", ".webp")
    cause = "names a lossy format, which would change the values" if lossy else "names no known output format"
    raise InputError(f"{path.name!r} {cause}. End the name in one of {', '.join(WRITERS)}.")


def _on_host(array: Array, may_be_lazy: bool) -> Array:
    if may_be_lazy and hasattr(array, "__dask_graph__"):
        return array
    return np.asarray(array.get() if hasattr(array, "get") else array)


def _bare_geometry(array: Array) -> Geometry:
    is_colour = array.ndim > 2 and array.dtype == np.uint8 and array.shape[-1] in (3, 4)
    shape = array.shape[:-1] if is_colour else array.shape
    if len(shape) not in (2, 3):
        raise InputError(f"An array of shape {array.shape} is neither 2D nor 3D. Write one image at a time.")
    return Geometry(shape, "ZYX"[-len(shape) :])


def _kind_of(array: Array, geometry: Geometry) -> Kind:
    if array.ndim > len(geometry.shape):
        return "rgba" if array.shape[-1] == 4 else "rgb" if array.shape[-1] == 3 else "image"
    if array.dtype == bool:
        return "mask"
    if array.dtype.kind not in "iuf" or not (array.size and array.min() >= 0):
        return "image"
    if array.dtype.kind == "f":
        return "membership" if array.max() <= 1 else "image"
    return "labels"


def _in_common_type(array: Array, kind: Kind) -> Array:
    """Return the values in a type that viewers open: few of them know 64-bit integers or half floats."""
    if kind == "membership" or array.dtype == np.float16:
        return array.astype(np.float32, copy=False)
    if kind == "labels" and array.dtype != np.uint8:
        return array.astype(np.promote_types(np.uint16, np.min_scalar_type(int(array.max()))), copy=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
