"""DICOM images, through pydicom; the compressions that it needs plug-ins for, through imagecodecs."""

from __future__ import annotations

from dataclasses import dataclass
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
from .colour import inverted
from .dicom_series import Plane, Series, by_position, find_series, read_dataset, stack_affine, unevenness
from .formats import explained
from .header import Block, Header, Key, Request, Stored, choose_series
from .space import spacing_of

_CODECS = {
    **dict.fromkeys((uid.JPEGLossless, uid.JPEGLosslessSV1), "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}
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
        data, loaded = None, None
        for t, z in np.ndindex(values.shape[:2]):
            plane = stacks[t][z]
            with explained(plane.path):
                if plane.path != loaded:
                    data, loaded = read_dataset(plane.path, pixels=True), plane.path
                stored = decode(data, plane.index)
                physical = _physical(stored, data, plane)
                values[t, z] = np.atleast_3d(physical)[tuple(within)]
                if valid is not None:
                    valid[t, z, ..., 0] = ~_padding(stored, physical, data)[within[0], within[1]]
        return (values, valid) if has_z else (values[:, 0], None if valid is None else valid[:, 0])


def decode(data: Any, index: int) -> Array:
    """Return the stored values of one frame; colour as RGB."""
    syntax = data.file_meta.TransferSyntaxUID
    is_deep_jpeg = syntax == uid.JPEGExtended12Bit and data.BitsStored > 8
    codec = "jpeg8_decode" if is_deep_jpeg else _CODECS.get(syntax)
    if codec is None:
        return pixel_array(data, index=index)
    import imagecodecs

    stream = get_frame(data.PixelData, index, number_of_frames=int(data.get("NumberOfFrames") or 1))
    samples = getattr(imagecodecs, codec)(stream)
    if samples.ndim == 3:
        is_ybr = data.PhotometricInterpretation in ("YBR_FULL", "YBR_FULL_422") and codec != "jpeg8_decode"
        return convert_color_space(samples, "YBR_FULL", "RGB") if is_ybr else samples
    # JPEG knows no sign, and the bits above the stored ones may hold anything.
    spare = data.BitsAllocated - data.BitsStored
    return (samples.astype(_stored_type(data)) << spare) >> spare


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


def open_image(path: Path, request: Request) -> Stored:
    """Read the headers of a DICOM file, or of those in and below a folder."""
    found = find_series(path)
    if not found:
        raise InputError(f"{path.name!r} is DICOM but holds no image. Give the folder of an image series.")
    series = found[choose_series(request.series, [s.names for s in found])]
    data = series.dataset
    _check_compression(path, data.file_meta.TransferSyntaxUID)
    frames, fault = _arrange(series, request)
    stack, first = frames[0], frames[0][0]
    is_volume = len(stack) > 1

    problem, affine = None, None
    notes: tuple[str, ...] = ()
    spacing: tuple[float, ...] | None = None
    if fault is not None and request.ndim == 3 and len(frames) == 1:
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

    rgb = data.get("SamplesPerPixel") == 3 or data.PhotometricInterpretation == "PALETTE COLOR"
    header = Header(
        format="DICOM",
        shape=(len(frames), *[len(stack)] * is_volume, data.Rows, data.Columns, 3 if rgb else 1),
        axes="TZYXC" if is_volume else "TYXC",
        dtype=_value_type(series),
        spacing=spacing,
        units=None if first.pixel_spacing is None else "mm",
        affine=affine,
        rgb=rgb,
        series=tuple(s.summary for s in found) if len(found) > 1 else (),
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


def _arrange(series: Series, request: Request) -> tuple[list[list[Plane]], str | None]:
    """Return the slices of each time point, and what is wrong with their positions."""
    planes = sorted(series.planes, key=lambda plane: plane.order)
    if planes[0].position is None:
        is_volume = request.ndim == 3 or (request.ndim is None and planes[0].thickness is not None)
        return [planes] if is_volume else [[plane] for plane in planes], None
    places = by_position(planes)
    counts = {len(place) for place in places}
    frames = [list(stack) for stack in zip(*places, strict=False)]
    if len(counts) > 1:
        return frames, f"some positions have {max(counts)} images and others {min(counts)}"
    return frames, unevenness(frames[0])
