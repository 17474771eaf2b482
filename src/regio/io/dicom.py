"""DICOM images, through pydicom; the compressions that it needs plug-ins for, through imagecodecs."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, convert_color_space
from pydicom.pixels.utils import pixel_array

from ..errors import InputError
from ..image import Array
from .axes import taken_for_slices
from .colour import inverted
from .dicom_plane import Plane
from .dicom_series import Series, by_position, find_series, is_tiled, read_dataset, stack_affine, unevenness
from .dicom_slide import open_slide
from .formats import explained
from .header import Block, Header, Key, ReadOptions, Stored, choose_series, damaged
from .jpeg import check_complete
from .space import spacing_of

_CODECS = {
    **dict.fromkeys((uid.JPEGLossless, uid.JPEGLosslessSV1), "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}
_RLE_HEADER_BYTES = 64
_NO_MATTER_HU = -2000  # Far below air: scanners pad with such values, not always saying so.


@dataclass(frozen=True, eq=False)
class _Pixels:
    """Stacks planes as T, Z, Y, X, C; without Z if the header has none."""

    frames: list[list[Plane]]
    header: Header
    masked: bool

    def __call__(self, key: Key) -> Block:
        has_z = "Z" in self.header.axes
        times, depths, *within = key if has_z else (key[0], slice(None), *key[1:])
        stacks = [stack[depths] for stack in self.frames[times]]
        sides = [len(range(n)[part]) for n, part in zip(self.header.shape[-3:], within, strict=True)]
        values = np.empty((len(stacks), len(stacks[0]), *sides), self.header.dtype)
        valid = np.ones((*values.shape[:-1], 1), bool) if self.masked else None
        data, loaded, frame, decoded = None, None, np.empty(0), None
        for t, z in np.ndindex(values.shape[:2]):
            plane = stacks[t][z]
            with explained(plane.path):
                if plane.path != loaded:
                    data, loaded = read_dataset(plane.path, pixels=True), plane.path
                if (plane.path, plane.index) != decoded:
                    frame, decoded = decode(plane.path, data, plane.index), (plane.path, plane.index)
                stored = frame[tuple(slice(a, a + n) for a, n in zip(plane.corner, plane.shape, strict=True))]
                physical = _physical(stored, data, plane)
                values[t, z] = np.atleast_3d(physical)[tuple(within)]
                if valid is not None:
                    valid[t, z, ..., 0] = ~_padding(stored, physical, data)[within[0], within[1]]
        return (values, valid) if has_z else (values[:, 0], None if valid is None else valid[:, 0])


def decode(path: Path, data: Any, index: int) -> Array:
    """Return the stored values of one frame; colour as RGB."""
    syntax = data.file_meta.TransferSyntaxUID
    if data.BitsAllocated == 1 and (syntax == uid.RLELossless or not syntax.is_compressed):
        return _bits(path, data, index)
    if syntax == uid.JPEGBaseline8Bit:
        check_complete(path, _stream(data, index))
    is_deep_jpeg = syntax == uid.JPEGExtended12Bit and data.BitsStored > 8
    codec = "jpeg8_decode" if is_deep_jpeg else _CODECS.get(syntax)
    if codec is None:
        return pixel_array(data, index=index)
    import imagecodecs

    samples = getattr(imagecodecs, codec)(_stream(data, index))
    if samples.ndim == 3:
        is_ybr = data.PhotometricInterpretation in ("YBR_FULL", "YBR_FULL_422") and codec != "jpeg8_decode"
        return convert_color_space(samples, "YBR_FULL", "RGB") if is_ybr else samples
    # JPEG knows no sign, and the bits above the stored ones may hold anything.
    spare = max(data.BitsAllocated, 8) - data.BitsStored
    return (samples.astype(_stored_type(data)) << spare) >> spare


def _stream(data: Any, index: int) -> bytes:
    return get_frame(data.PixelData, index, number_of_frames=int(data.get("NumberOfFrames") or 1))


def _bits(path: Path, data: Any, index: int) -> Array:
    """Unpack a 1-bit frame. pydicom fails on those that begin within a byte, and on run lengths."""
    count = data.Rows * data.Columns
    if data.file_meta.TransferSyntaxUID == uid.RLELossless:
        import imagecodecs

        runs = _stream(data, index)[_RLE_HEADER_BYTES:]
        raw = np.frombuffer(imagecodecs.packbits_decode(runs), np.uint8)
        # Writers differ in whether they pack the bits first.
        bits = np.minimum(raw, 1) if raw.size >= count > 2 else np.unpackbits(raw, bitorder="little")
    else:
        start, skipped = divmod(index * count, 8)
        raw = np.frombuffer(data.PixelData, np.uint8)[start : start + count // 8 + 2]
        bits = np.unpackbits(raw, bitorder="little")[skipped:]
    if bits.size < count:
        raise damaged(path, "its pixels end early")
    return bits[:count].reshape(data.Rows, data.Columns)


def _stored_type(data: Any) -> np.dtype[Any]:
    size = max(data.BitsAllocated // 8, 1)
    if "BitsStored" not in data and size >= 4:  # Float pixel data has none.
        return np.dtype(f"f{size}")
    return np.dtype(f"{'i' if data.get('PixelRepresentation') else 'u'}{size}")


def _physical(stored: Array, data: Any, plane: Plane) -> Array:
    if data.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, data)[..., :3]
    is_inverted = data.PhotometricInterpretation == "MONOCHROME1"
    if data.get("ModalityLUTSequence"):
        values = apply_modality_lut(stored, data)
        return inverted(values, data.ModalityLUTSequence[0].LUTDescriptor[2]) if is_inverted else values
    values = inverted(stored, data.get("BitsStored", 0)) if is_inverted else stored
    return values if (plane.slope, plane.intercept) == (1, 0) else values * plane.slope + plane.intercept


def _padding(stored: Array, physical: Array, data: Any) -> Array:
    padding = np.zeros(stored.shape[:2], bool)
    if data.get("PixelPaddingValue") is not None:
        limit = data.get("PixelPaddingRangeLimit")
        ends = [data.PixelPaddingValue, data.PixelPaddingValue if limit is None else limit]
        # Writers confuse US and SS; only the bits count.
        low, high = np.sort(np.array(ends).astype(stored.dtype))
        padding |= (stored >= low) & (stored <= high)
    if data.get("Modality") == "CT" and physical[0, 0] <= _NO_MATTER_HU:
        padding |= physical == physical[0, 0]
    return padding


def _value_type(series: Series) -> np.dtype[Any]:
    """Return the smallest type that holds the physical values."""
    data, stored = series.dataset, _stored_type(series.dataset)
    if data.PhotometricInterpretation == "PALETTE COLOR":
        entries = data.RedPaletteColorLookupTableDescriptor
        table = data.get("RedPaletteColorLookupTableData", b"")
        return np.dtype(np.uint8 if len(table) == (entries[0] or 2**16) else np.uint16)
    if data.get("ModalityLUTSequence"):
        return np.dtype(np.uint16)
    maps = {(plane.slope, plane.intercept) for plane in series.planes}
    if maps == {(1, 0)}:
        return stored
    if data.get("BitsStored", 16) <= 14 and all(
        a == 1 and b.is_integer() and abs(b) <= 2**14 for a, b in maps
    ):
        return np.dtype(np.int16)
    return np.promote_types(stored, np.float32)


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the headers of a DICOM file, or of those in and below a folder."""
    found = find_series(path)
    if not found:
        raise InputError(f"{path.name!r} is DICOM but holds no image. Give the folder of an image series.")
    series = found[choose_series(options.series, [s.names for s in found])]
    data = series.dataset
    _check_compression(path, data.file_meta.TransferSyntaxUID)
    summaries = tuple(s.summary for s in found) if len(found) > 1 else ()
    if is_tiled(data):
        return open_slide(series, _stored_type(data), summaries)
    frames, fault = _arrange(series, options)
    stack, first = frames[0], frames[0][0]
    is_volume = len(stack) > 1

    problem, affine = None, None
    notes: tuple[str, ...] = ()
    spacing: tuple[float, ...] | None = None
    if fault is not None and options.ndim == 3 and len(frames) == 1:
        notes = ("The slices are unevenly spaced; stacked evenly, they have no place in the scanner.",)
    elif fault is not None:
        problem = (
            f"Slices of {path.name!r} are missing or unevenly spaced: {fault}. Copy the whole series again, "
            "or pass --spacing to stack them evenly as they are."
        )
    elif first.position is not None and first.pixel_spacing is not None:
        affine = stack_affine(stack)
        spacing = spacing_of(affine, 2 + is_volume)
    elif first.pixel_spacing is not None and not is_volume:
        spacing = first.pixel_spacing
    elif first.pixel_spacing is not None and first.thickness is not None:
        spacing = (first.thickness, *first.pixel_spacing)
    if is_volume and first.position is None and first.shape != (data.Rows, data.Columns):
        notes += ("The mosaic does not say which way its slices run, so they have no place in the scanner.",)
    elif is_volume and first.position is None and options.ndim is None and "SliceVector" not in data:
        notes += (taken_for_slices(len(stack), "images"),)
    if first.pixel_spacing is None and data.get("SequenceOfUltrasoundRegions"):
        notes += ("The regions of the ultrasound image have no one pixel size. Pass --spacing.",)

    rgb = data.get("SamplesPerPixel") == 3 or data.PhotometricInterpretation == "PALETTE COLOR"
    header = Header(
        format="DICOM",
        shape=(len(frames), *[len(stack)] * is_volume, *first.shape, 3 if rgb else 1),
        axes="TZYXC" if is_volume else "TYXC",
        dtype=_value_type(series),
        spacing=spacing,
        units=None if first.pixel_spacing is None else "mm",
        affine=affine,
        rgb=rgb,
        series=summaries,
        problem=problem,
        notes=notes,
    )
    masked = not rgb and (data.get("PixelPaddingValue") is not None or data.get("Modality") == "CT")
    chunks = (*[1] * (1 + is_volume), *header.shape[-3:])
    return Stored(header, _Pixels(frames, header, masked), chunks, masked, detail=frames)


def _check_compression(path: Path, syntax: uid.UID) -> None:
    try:
        get_decoder(syntax)
    except NotImplementedError as error:
        raise InputError(
            f"{path.name!r} is encoded as {syntax.name!r}, which cannot be read. Export it uncompressed."
        ) from error


def _arrange(series: Series, options: ReadOptions) -> tuple[list[list[Plane]], str | None]:
    """Return the slices of each time point, and what is wrong with their positions."""
    planes = sorted(series.planes, key=lambda plane: plane.order)
    if planes[0].position is None:
        return _arrange_unplaced(planes, series.dataset, options)
    places = by_position(planes)
    counts = {len(place) for place in places}
    frames = [list(stack) for stack in zip(*places, strict=False)]
    if len(counts) > 1:
        return frames, f"some positions have {max(counts)} images and others {min(counts)}"
    return frames, unevenness(frames[0])


def _arrange_unplaced(
    planes: list[Plane], data: Any, options: ReadOptions
) -> tuple[list[list[Plane]], str | None]:
    """Planes that differ in nothing else are slices if the file counts slices, or gives them a thickness."""
    moments = [list(stack) for _, stack in groupby(planes, key=lambda plane: plane.moment)]
    counts = {len(stack) for stack in moments}
    if "SliceVector" in data or planes[0].shape != (data.Rows, data.Columns):
        fault = (
            f"some volumes have {max(counts)} slices and others {min(counts)}" if len(counts) > 1 else None
        )
        return [stack[: min(counts)] for stack in moments], fault
    are_stacks = len(counts) == 1 and len(moments[0]) > 1
    if options.ndim == 3:
        return moments if are_stacks else [planes], None
    # With one stack only, a frame that is asked for must be one of its planes.
    are_frames = options.ndim == 2 or (options.has_frames and len(moments) == 1)
    if are_stacks and planes[0].thickness is not None and not are_frames:
        return moments, None
    return [[plane] for plane in planes], None
