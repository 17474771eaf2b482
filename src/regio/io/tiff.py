"""TIFF, through tifffile: plain, ImageJ, OME and pyramids."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from ..errors import InputError
from ..image import Array, Geometry
from .colour import inverted, is_grey, is_label_palette, is_sideways, rgb_from_ink, upright
from .header import (
    DEFLATE_RATIO,
    Block,
    Header,
    Key,
    ReadOptions,
    Stored,
    choose_series,
    crop,
    damaged,
    only_channels,
    whole_channels,
)
from .space import arranged
from .tiff_axes import named_axes
from .tiff_calibration import calibration_table
from .tiff_metadata import dots_per_inch, imagej_options, ome_options, read_geometry
from .tiff_samples import TiffSamples, segment_shape

_SIDE_PICTURES = ("thumbnail", "label", "macro", "overview")
_JPEG = (6, 7, 33003, 33005, 34892)  # tifffile returns their YCbCr as RGB.
_SAMPLE_SIDE = 1024
_MOST_COMPRESSION: dict[int, int] = {
    COMPRESSION.NONE: 1,
    COMPRESSION.PACKBITS: 64,
    COMPRESSION.LZW: 4096,
    COMPRESSION.ADOBE_DEFLATE: DEFLATE_RATIO,
    COMPRESSION.DEFLATE: DEFLATE_RATIO,
}
_IMAGEJ_SIDES = 1e-5, 1e5  # It keeps a voxel size as a ratio of 32-bit integers.
_CLASSIC_TIFF_BYTES = 2**32 - 2**25


@dataclass(frozen=True, eq=False)
class _Pixels:
    """Turns samples into values. `axes` names the stored axes, with ``-`` for those that are dropped."""

    samples: TiffSamples
    axes: str
    photometric: int
    bits: int
    alpha: int | None
    channels: int
    palette: Array | None
    table: Array | None
    orientation: int
    padding: float | None

    @property
    def value_axes(self) -> str:
        return self.axes.replace("-", "") + ("" if "C" in self.axes else "C")

    @property
    def masked(self) -> bool:
        return self.alpha is not None or self.padding is not None

    def __call__(self, key: Key) -> Block:
        axes = self.value_axes
        if self.orientation != 1:
            values, valid = self._block((slice(None),) * len(axes))
            turned = (
                upright(values, self.orientation),
                None if valid is None else upright(valid, self.orientation),
            )
            return crop(turned, axes, key)
        if not self.masked and self.palette is None and self.photometric != PHOTOMETRIC.SEPARATED:
            return self._block(key)
        return crop(self._block(whole_channels(axes, key)), axes, only_channels(axes, key))

    def _block(self, key: Key) -> Block:
        parts, where = dict(zip(self.value_axes, key, strict=True)), self.value_axes.index("C")
        samples = self.samples[tuple(parts.get(axis, slice(None)) for axis in self.axes)]
        samples = samples.squeeze(tuple(i for i, axis in enumerate(self.axes) if axis == "-"))
        samples = np.moveaxis(samples, where, -1) if "C" in self.axes else samples[..., None]
        valid = None if self.alpha is None else np.moveaxis(samples[..., [self.alpha]] > 0, -1, where)
        if valid is None and self.padding is not None:
            valid = np.moveaxis((samples != self.padding).any(axis=-1, keepdims=True), -1, where)
        if self.palette is not None:
            samples = self.palette[samples[..., 0].astype(np.uint16)]
        elif self.photometric == PHOTOMETRIC.SEPARATED:
            samples = rgb_from_ink(samples)
        elif self.photometric == PHOTOMETRIC.MINISWHITE:
            samples = inverted(samples, self.bits)
        elif self.table is not None:
            samples = self.table[samples]
        return np.moveaxis(samples[..., : self.channels], -1, where), valid


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the header of a TIFF."""
    with _opened(path) as (tiff, flags):
        return _open_series(path, tiff, flags, options)


def page_resolutions(path: Path) -> list[tuple[int, int, tuple[float, float] | None]]:
    """Return the series, the frame and the dots per inch of each page, in the file's order."""
    with _opened(path) as (tiff, _):
        places = sorted(
            (page.index, series, frame)
            for series, index in enumerate(_images(tiff))
            for frame, page in enumerate(tiff.series[index])
            if page is not None
        )
        return [(series, frame, dots_per_inch(tiff.pages.get(index))) for index, series, frame in places]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[tifffile.TiffFile, dict[str, Any]]]:
    with tifffile.TiffFile(path) as tiff:
        _check_page_list(path, tiff)
        if not _is_stack_of_series(tiff):
            yield tiff, {}
            return
    with tifffile.TiffFile(path, is_shaped=False) as tiff:
        yield tiff, {"is_shaped": False}


def _images(tiff: tifffile.TiffFile) -> list[int]:
    return [i for i, series in enumerate(tiff.series) if not _is_side_picture(series)] or [0]


def _is_stack_of_series(tiff: tifffile.TiffFile) -> bool:
    """Appending slices one by one with tifffile makes each a series of its own."""
    first, *others = tiff.series
    alike = all((s.shape, s.dtype, s.name) == (first.shape, first.dtype, first.name) for s in others)
    return bool(others) and first.kind == "shaped" and len(first) == 1 and alike


def _open_series(path: Path, tiff: tifffile.TiffFile, flags: dict[str, Any], options: ReadOptions) -> Stored:
    images = _images(tiff)
    index = images[choose_series(options.series, [[tiff.series[i].name] for i in images])]
    series = tiff.series[index]
    page = series.keyframe
    companions = _check_pixels(path, tiff, series)
    axes, notes = named_axes(path, tiff, series, options)
    lengths = dict(zip(axes, series.shape, strict=True))
    raw = None
    if series.dataoffset is not None and page.is_final and not companions:
        raw = (series.dataoffset, series.dtype.newbyteorder(tiff.byteorder))
    samples = TiffSamples(path, index, flags, series.shape, raw)

    photometric = page.photometric
    if photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG:
        photometric = PHOTOMETRIC.RGB
    if photometric not in (0, 1, 2, 3, 5, PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
        space = getattr(photometric, "name", photometric)
        raise InputError(f"{path.name!r} has the colour space {space}. Save it as RGB or grey.")
    base = page.samplesperpixel - len(page.extrasamples)
    alpha = next((base + i for i, meaning in enumerate(page.extrasamples) if meaning in (1, 2)), None)
    if alpha is not None and options.role is None and not _is_alpha(page, samples, axes, alpha):
        alpha, notes = (
            None,
            (*notes, f"Channel {alpha} is tagged as transparency, but holds an image and is read as one."),
        )
    rgb = photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.SEPARATED) and page.samplesperpixel >= 3
    channels = alpha or lengths.get("C", 1)
    if photometric == PHOTOMETRIC.SEPARATED:
        channels = 3
    palette, colours = None, None
    # In microscopy a palette only tints the display: the indices are the measurement.
    if photometric == PHOTOMETRIC.PALETTE and not (tiff.is_imagej or tiff.is_ome or options.indices):
        colours = _colours(page.colormap)
        if options.role is not None and is_label_palette(colours):
            colours = None
    if colours is not None:
        palette = colours[:, :1] if is_grey(colours) else colours
        channels, rgb = palette.shape[1], palette.shape[1] == 3
    orientation = int(page.tags.valueof("Orientation", 1)) if axes in ("YX", "YXC") else 1

    table = None
    if tiff.is_imagej:
        # ImageJ saves an inverting LUT as MinIsWhite, and measures the values as they are.
        photometric = PHOTOMETRIC.MINISBLACK if photometric == PHOTOMETRIC.MINISWHITE else photometric
        table = None if rgb else calibration_table(path, tiff.imagej_metadata or {}, page)
    dtype = next(
        (values.dtype for values in (palette, table) if values is not None), series.dtype.newbyteorder("=")
    )
    padding = page.nodata if "GDAL_NODATA" in page.tags else None
    pixels = _Pixels(
        samples, axes, photometric, page.bitspersample, alpha, channels, palette, table, orientation, padding
    )
    lengths["C"] = channels
    spatial = "".join(axis for axis in axes if axis in "XYZ")
    header = Header(
        format="OME-TIFF" if tiff.is_ome else "ImageJ TIFF" if tiff.is_imagej else "TIFF",
        shape=tuple(lengths[axis] for axis in pixels.value_axes),
        axes=pixels.value_axes,
        dtype=dtype,
        rgb=rgb and channels == 3,
        series=tuple(_summary(tiff.series[i]) for i in images) if len(images) > 1 else (),
        **read_geometry(tiff, index, spatial),
    )
    header = replace(header, notes=header.notes + notes)
    if is_sideways(orientation):
        shape = (lengths["X"], lengths["Y"], channels)
        header = replace(header, shape=shape, spacing=header.spacing and header.spacing[::-1])
    unit = {"Y": page.tilelength or page.rowsperstrip, "X": page.tilewidth or page.imagewidth, "C": channels}
    if raw is not None:
        unit["Y"] = 1
    chunks = tuple(unit.get(axis, 1) for axis in header.axes) if orientation == 1 else None
    return Stored(header, pixels, chunks, pixels.masked, companions, palette=colours)


def _is_side_picture(series: tifffile.TiffPageSeries) -> bool:
    page = series.keyframe
    return bool(page.is_reduced or page.is_mask) or series.name.lower() in _SIDE_PICTURES


def _summary(series: tifffile.TiffPageSeries) -> str:
    size = f"{' x '.join(map(str, series.shape))} {series.dtype}"
    return f"{series.name!r}, {size}" if series.name else size


def _is_alpha(page: tifffile.TiffPage, samples: TiffSamples, axes: str, position: int) -> bool:
    """Tell alpha, which is opaque wherever there is a picture, from a channel that is only tagged as alpha.

    tifffile tags any fourth channel so, and few programs mean it in more than 8 bits.
    """
    if page.dtype == np.uint8 and not page.software.startswith("tifffile"):
        return True
    sides = [
        {"Y": _SAMPLE_SIDE, "X": _SAMPLE_SIDE, "C": n}.get(axis, 1)
        for axis, n in zip(axes, samples.shape, strict=True)
    ]
    starts = [max(n - side, 0) // 2 for n, side in zip(samples.shape, sides, strict=True)]
    middle = samples[tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))]
    shown = middle.take(position, axes.index("C"))
    shown = shown[shown > 0]
    if not shown.size:
        return not middle.any()
    top = shown.max()
    return bool((top >= 127 or (top == 1 and shown.dtype.kind in "fb")) and (shown == top).mean() > 0.25)


def _colours(colormap: Array) -> Array:
    table = colormap.T
    return (table >> 8 if table.max() > 255 else table).astype(np.uint8)


def _check_page_list(path: Path, tiff: tifffile.TiffFile) -> None:
    """Refuse a list of pages that breaks off, which tifffile only logs."""
    if not tiff.pages:
        raise damaged(path, "it has no pages")
    if tiff.is_scanimage:  # Their pages are computed, not listed.
        return
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
    if len(pointer) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, pointer)[0]:
        raise damaged(path, f"it ends after page {len(tiff.pages)}, and more should follow")


def _check_pixels(path: Path, tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> tuple[Path, ...]:
    """Refuse missing pixels, which tifffile fills with zeros. Return the other files that hold some."""
    planes = math.prod(series.shape) // series.keyframe.size
    promised = (tiff.imagej_metadata or {}).get("images", 1) if not tiff.is_ome else 1
    if planes < promised and len(tiff.series) == 1:
        raise damaged(path, f"it holds {planes} of {promised} planes")
    _check_size(path, series.keyframe)
    if series.dataoffset is not None and not series.is_multifile:
        if series.dataoffset + series.nbytes > tiff.filehandle.size:
            raise damaged(path, "its pixels end early")
        return ()
    files = set()
    for page in series:
        if page is None:
            raise damaged(path, "some of its planes, or the files that hold them, are missing")
        handle = page.parent.filehandle
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > handle.size:
            raise damaged(path, "its pixels end early")
        files.add(Path(handle.path).resolve())
    return tuple(sorted(files - {path.resolve()}))


def _check_size(path: Path, page: tifffile.TiffPage) -> None:
    """Refuse a width or height that the page's strips or tiles cannot fill."""
    segments = math.prod(
        math.ceil(n / side) for n, side in zip(page.shaped, segment_shape(page), strict=True)
    )
    ratio = _MOST_COMPRESSION.get(page.compression)
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 1
    is_dense = all(page.databytecounts) and not page.is_subsampled
    is_short = ratio and is_dense and page.size * bits / 8 > ratio * page.parent.filehandle.size
    if is_short or (len(page.dataoffsets) < segments and not page.is_contiguous):
        raise damaged(path, f"it holds too few pixels for its size of {page.imagelength} x {page.imagewidth}")


def write_image(path: Path, array: Array, geometry: Geometry, kind: str, frames: bool = False) -> None:
    """Write an ImageJ TIFF; or OME, if the name asks for it or ImageJ cannot hold the data."""
    array, geometry = arranged(array, geometry, "ZYX")
    axes, colour = geometry.axes, kind in ("rgb", "rgba")
    if colour:
        axes += "S"
    elif frames:
        array, axes = np.moveaxis(array, -1, 0), f"T{axes}"
    elif array.ndim > len(axes):
        array, axes = np.moveaxis(array, -1, -3), axes.replace("Y", "CY")
    if array.dtype == bool:
        array = array * np.uint8(255)
    big = array.nbytes > _CLASSIC_TIFF_BYTES
    suits_imagej = kind != "rgba" and array.dtype.char in ("B" if colour else "BHf") and not big
    suits_imagej &= array.shape[-1] > 1  # tifffile would take that width for a count of samples.
    suits_imagej &= all(_IMAGEJ_SIDES[0] < side < _IMAGEJ_SIDES[1] for side in geometry.spacing or ())
    wants_ome = path.stem.lower().endswith(".ome") or not suits_imagej
    tifffile.imwrite(
        path,
        array,
        photometric="rgb" if colour else "minisblack",
        extrasamples=["unassalpha"] if kind == "rgba" else None,
        compression="zlib",
        software="regio",
        bigtiff=big,
        **(ome_options if wants_ome else imagej_options)(geometry, axes),
    )
