"""From a file's header and the user's choices to an `Image`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..image import Array, Image
from ..units import MILLIMETRES, unit_named
from .axes import checked_axes, renamed, shown_axes
from .formats import explained, open_stored
from .header import (
    NO_SLICE_DISTANCE,
    Block,
    Header,
    Key,
    PathLike,
    Request,
    SeveralFramesError,
    Source,
    Stored,
)
from .limits import check_fits, working_bytes
from .space import spacing_of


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
    request = _request(series, axes, frame, channel, spacing)
    selection = select(Path(path).absolute(), request, frame, channel, spacing, units)
    if lazy:
        return selection.lazy_image()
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
) -> Request:
    if axes is None:
        return Request(
            series, None if spacing is None else len(spacing), channel is not None, frame is not None
        )
    axes = checked_axes(axes)
    return Request(series, 2 + ("Z" in axes), "C" in axes, "T" in axes, axes)


def _open(path: Path, request: Request) -> Stored:
    stored = open_stored(path, request)
    return stored if request.axes is None else renamed(path, stored, request.axes)


@dataclass(frozen=True, eq=False)
class Selection:
    """One frame of a stored image, and perhaps one channel.

    Attributes:
        path: The file or folder.
        request: How it was opened.
        stored: All that it holds.
        fixed: The index along each axis that is dropped.
    """

    path: Path
    request: Request
    stored: Stored
    fixed: dict[str, int]

    @property
    def axes(self) -> str:
        """The axes that remain."""
        return "".join(axis for axis in self.stored.header.axes if axis not in self.fixed)

    @property
    def shape(self) -> tuple[int, ...]:
        """Their lengths."""
        return tuple(self.stored.header.length(axis) for axis in self.axes)

    def fetch(self, key: Key) -> Block:
        """Return the values at a slice per remaining axis, and their validity without channels."""
        header = self.stored.header
        parts = dict(zip(self.axes, key, strict=True))
        parts |= {axis: slice(index, index + 1) for axis, index in self.fixed.items()}
        with explained(self.path):
            values, valid = self.stored.fetch(tuple(parts[axis] for axis in header.axes))
            values = values[tuple(0 if axis in self.fixed else slice(None) for axis in header.axes)]
            values = np.asarray(values, header.dtype)
        if valid is not None:
            valid = valid[tuple(slice(None) if axis in "XYZ" else 0 for axis in header.axes)]
        return values, valid

    def load(self, to_segment: bool = False) -> Block:
        """Return everything, if memory holds it, and the work on it if that is to follow."""
        header = self.stored.header
        channels = header.channels if "C" in self.axes else 1
        # A format that cannot be read in part holds all its frames for a moment.
        decoded = header.frames * header.channels if self.stored.chunks is None else channels
        work = working_bytes(channels) if to_segment else 0
        per_voxel = max(channels * header.dtype.itemsize + work, 2 * decoded * header.dtype.itemsize)
        check_fits(self.path, tuple(map(header.length, header.spatial_axes)), per_voxel)
        values, valid = self.fetch((slice(None),) * len(self.axes))
        if not values.flags.writeable or decoded > channels:
            values = values.copy(order="K")
        return values, None if valid is None or valid.all() else valid

    def image(self, array: Array, valid: Array | None) -> Image:
        """Return the values together with what the file says of them."""
        stored, header = self.stored, self.stored.header
        frame = self.fixed.get("T", 0)
        detail = stored.detail[frame] if header.format == "DICOM" and stored.detail else stored.detail
        return Image(
            array=array,
            axes=self.axes,
            channel_axis=self.axes.index("C") if "C" in self.axes else None,
            spacing=header.spacing,
            units=header.units,
            affine=header.affine,
            valid=valid,
            rgb=header.rgb and "C" in self.axes,
            source=Source(self.path.resolve(), header.format, stored.companions, header.notes, detail, frame),
        )

    def lazy_image(self) -> Image:
        """Return the `image` in Dask arrays."""
        try:
            from .lazy import dask_arrays
        except ModuleNotFoundError as error:
            raise InputError("Reading in chunks needs Dask. Install regio[dask].") from error
        return self.image(*dask_arrays(self))


def select(
    path: Path,
    request: Request,
    frame: int | None = None,
    channel: int | None = None,
    spacing: Sequence[float] | None = None,
    units: str | None = None,
) -> Selection:
    """Open a file and settle what it leaves open, or say which option would.

    No option applies to a file that has a `role`, such as a mask.
    """
    stored = _open(path, request)
    header = _with_spacing(stored.header, spacing, units)
    if request.role and (len(header.series) > 1 or (header.frames > 1 and frame is None)):
        raise InputError(f"{path.name!r} holds several series or frames. Save the one to use by itself.")
    if len(header.series) > 1 and request.series is None:
        listing = "; ".join(f"{index}: {line}" for index, line in enumerate(header.series[:6]))
        more = "; `regio info` lists the rest" if len(header.series) > 6 else ""
        raise InputError(
            f"{path.name!r} holds {len(header.series)} series ({listing}{more}). Choose one with --series N."
        )
    if not header.series and str(request.series).isdecimal():
        _checked_index(int(str(request.series)), 1, "series", path)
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
    return Selection(path, request, replace(stored, header=header), fixed)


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
