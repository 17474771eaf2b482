"""From a file's header and the user's choices to an `Image`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.units import MILLIMETRES, unit_named
from ..errors import InputError
from ..image import Image
from .axes import checked_axes, renamed, shown_axes
from .formats import open_stored
from .header import (
    NO_SLICE_DISTANCE,
    Header,
    PathLike,
    ReadOptions,
    SeveralFramesError,
    Stored,
)
from .space import spacing_of
from .stored_frame import StoredFrame


def describe(
    path: PathLike,
    *,
    series: int | str | None = None,
    axes: str | None = None,
    frame: int | None = None,
    channel: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Header:
    """Return what a file says of itself, without loading its pixels. It may be ambiguous or huge.

    Args:
        path: A file or folder.
        series: Which of several images to describe; by default the first.
        axes: As for `read`.
        frame: As for `read`. It decides only what unnamed axes are taken for; all frames are described.
        channel: Likewise.
        spacing: As for `read`.

    Raises:
        InputError: If the file is missing, damaged or no image.
    """
    stored = _open(Path(path).absolute(), _request(series, axes, frame, channel, spacing))
    header = _with_spacing(stored.header, spacing, None)
    kept = shown_axes(header)
    return replace(
        header, shape=tuple(header.shape[i] for i in kept), axes="".join(header.axes[i] for i in kept)
    )


def read(
    path: PathLike,
    *,
    series: int | str | None = None,
    axes: str | None = None,
    frame: int | None = None,
    channel: int | None = None,
    spacing: Sequence[float] | None = None,
    units: str | None = None,
    lazy: bool = False,
) -> Image:
    """Read a 2D or 3D image with its geometry.

    Args:
        path: PNG, JPEG, BMP, WebP, TIFF, NIfTI, NRRD, DICOM, Zarr or npy; a folder of slices; or, with
            its extra, CZI, ND2, LIF, MRC, HDF5, MetaImage or HEIC.
        series: Which of several images, counted from 0, or its name or DICOM UID.
        axes: What the file's axes are, where it does not say or is wrong: a letter for each axis that
            `describe` lists, from ``X``, ``Y``, ``Z``, ``C`` for channels and ``T`` for frames.
        frame: Which time point or page, counted from 0.
        channel: One channel to keep, counted from 0; by default all.
        spacing: Voxel size along each spatial axis of the array, in place of the file's.
        units: The unit of `spacing`, such as ``"um"``; by default the file's.
        lazy: Return Dask arrays. Zarr, TIFF, npy and folders are then read only as blocks are needed.

    Raises:
        InputError: If the file is missing, damaged or ambiguous.
        TooLargeError: If segmenting it would not fit in memory. Nothing has been allocated.
    """
    options = _request(series, axes, frame, channel, spacing)
    selection = select(Path(path).absolute(), options, frame, channel, spacing, units)
    if lazy:
        return lazy_image(selection)
    image = selection.image(*selection.load(to_segment=True))
    # Float channels far above 1 have no known white, whatever the file calls them.
    is_unscaled = image.rgb and image.array.dtype.kind == "f" and (image.array > 2).any()
    return replace(image, rgb=False) if is_unscaled else image


def _request(
    series: int | str | None,
    axes: str | None,
    frame: int | None,
    channel: int | None,
    spacing: Sequence[float] | None,
) -> ReadOptions:
    if axes is None:
        return ReadOptions(
            series, None if spacing is None else len(spacing), channel is not None, frame is not None
        )
    axes = checked_axes(axes)
    return ReadOptions(series, 2 + ("Z" in axes), "C" in axes, "T" in axes, axes)


def _open(path: Path, options: ReadOptions) -> Stored:
    stored = open_stored(path, options)
    return stored if options.axes is None else renamed(path, stored, options.axes)


def lazy_image(frame: StoredFrame) -> Image:
    """Return a frame's image in Dask arrays."""
    try:
        from .lazy import dask_arrays
    except ModuleNotFoundError as error:
        raise InputError("Reading in chunks needs Dask. Install regio[dask].") from error
    return frame.image(*dask_arrays(frame))


def select(
    path: Path,
    options: ReadOptions,
    frame: int | None = None,
    channel: int | None = None,
    spacing: Sequence[float] | None = None,
    units: str | None = None,
) -> StoredFrame:
    """Open a file and settle what it leaves open, or say which option would.

    No option applies to a file that has a `role`, such as a mask.
    """
    stored = _open(path, options)
    header = _with_spacing(stored.header, spacing, units)
    if options.role and (len(header.series) > 1 or (header.frames > 1 and frame is None)):
        raise InputError(f"{path.name!r} holds several series or frames. Save the one to use by itself.")
    if len(header.series) > 1 and options.series is None:
        listing = "; ".join(f"{index}: {line}" for index, line in enumerate(header.series[:6]))
        more = "; `regio info` lists the rest" if len(header.series) > 6 else ""
        raise InputError(
            f"{path.name!r} holds {len(header.series)} series ({listing}{more}). Choose one with --series N."
        )
    if not header.series and str(options.series).isdecimal():
        _checked_index(int(str(options.series)), 1, "series", path)
    if header.problem is not None:
        raise InputError(header.problem)
    if header.dtype.kind not in "biuf":
        raise InputError(f"{path.name!r} holds {header.dtype} values. Save real numbers, such as magnitudes.")
    if 0 in header.shape:
        raise InputError(f"{path.name!r} is empty: its shape is {header.shape}. Export it again.")
    if header.frames > 1 and frame is None:
        raise SeveralFramesError(
            f"{path.name!r} holds {header.frames} frames, such as time points or pages. Choose one with "
            f"--frame N (0 to {header.frames - 1}), or each in turn with --frame all. If they are slices or "
            "channels, say so with --axes."
        )
    fixed = {"T": _checked_index(frame or 0, header.frames, "frame", path)}
    if channel is not None or header.channels == 1:
        fixed["C"] = _checked_index(channel or 0, header.channels, "channel", path)
    return StoredFrame(path, options, replace(stored, header=header), fixed)


def _checked_index(index: int, count: int, noun: str, path: Path) -> int:
    if not isinstance(index, int | np.integer) or not 0 <= index < count:
        raise InputError(f"{path.name!r} has no {noun} {index!r}. Pass --{noun} from 0 to {count - 1}.")
    return int(index)


def _with_spacing(header: Header, spacing: Sequence[float] | None, units: str | None) -> Header:
    """Return the header with the user's voxel size. Directions and origin stay."""
    if spacing is None:
        if units is not None:
            raise InputError("A unit needs a voxel size. Pass `spacing` too.")
        return header
    axes = header.spatial_axes
    sides = tuple(float(side) for side in spacing)
    if len(sides) != len(axes) or not all(0 < side < math.inf for side in sides):
        raise InputError(
            f"The spacing {sides} does not suit an image with axes {axes}. "
            f"Pass --spacing with {len(axes)} positive numbers in that order."
        )
    unit = header.units if units is None else unit_named(units)
    if units is not None and unit is None:
        raise InputError(f"{units!r} is not a known length. Use one of {', '.join(MILLIMETRES)}.")
    affine = header.affine
    if affine is not None:
        if unit and header.units:
            affine = np.diag([MILLIMETRES[header.units] / MILLIMETRES[unit]] * 3 + [1]) @ affine
        affine = affine.copy()
        affine[:3, : len(axes)] *= np.divide(sides, spacing_of(affine, len(axes)))
    notes = tuple(note for note in header.notes if note != NO_SLICE_DISTANCE)
    return replace(header, spacing=sides, units=unit, affine=affine, notes=notes)
