"""Frames that hold a volume's slices side by side: Siemens' mosaics and UIH's grids."""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..image import Array
from .dicom_plane import Plane
from .header import unsupported

_UIH_COUNT, _UIH_SLICES = 0x00651050, 0x00651051
_REMEDY = "Convert the series with dcm2niix, or export it as single slices"


def slices_in(frame: Plane, data: Any) -> list[Plane]:
    """Return the slices that a frame holds: itself, unless it is a mosaic."""
    kinds = data.get("ImageType") or ()
    if "VFRAME" in kinds:
        return _uih_slices(frame, data)
    if "MOSAIC" in kinds:
        return _siemens_slices(frame, data)
    return [frame]


def _siemens_slices(frame: Plane, data: Any) -> list[Plane]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # On import it warns of its DICOM readers, which are not used.
        from nibabel.nicom import csareader

    header = _private(data, 0x0029, 0x10, "SIEMENS CSA HEADER")
    csa = csareader.read(header) if header else {"tags": {}}
    count = csareader.get_n_mosaic(csa) or _private(data, 0x0019, 0x0A, "SIEMENS MR HEADER") or 0
    count = int.from_bytes(count, "little") if isinstance(count, bytes) else int(count)
    columns = math.ceil(math.sqrt(count))
    slices = _cut(frame, "a Siemens mosaic", count, columns, columns)
    normal = csareader.get_slice_normal(csa)
    # Only this vector says which way the slices run, and not if the images are numbered in reverse.
    is_reversed = (csareader.get_scalar(csa, "ProtocolSliceNumber") or 0) > 1
    if (
        normal is None
        or is_reversed
        or frame.position is None
        or not (frame.pixel_spacing and frame.thickness)
    ):
        return slices
    # The position given is that of the whole mosaic, were it centred on the first slice.
    margins = np.subtract(frame.shape, slices[0].shape) / 2 * frame.pixel_spacing
    orientation: Array = frame.orientation
    first = frame.position + margins @ orientation[::-1]
    return _placed(slices, frame, [first + k * frame.thickness * normal for k in range(count)])


def _uih_slices(frame: Plane, data: Any) -> list[Plane]:
    count = int(float(data[_UIH_COUNT].value or 0)) if _UIH_COUNT in data else 0
    columns = math.ceil(math.sqrt(count))
    slices = _cut(frame, "a UIH grid", count, math.ceil(count / max(columns, 1)), columns)
    items = data[_UIH_SLICES].value if _UIH_SLICES in data and data[_UIH_SLICES].VR == "SQ" else []
    positions = [
        np.array(item.ImagePositionPatient, float) for item in items if item.get("ImagePositionPatient")
    ]
    return (
        _placed(slices, frame, positions)
        if len(positions) == count and frame.orientation is not None
        else slices
    )


def _cut(frame: Plane, layout: str, count: int, rows: int, columns: int) -> list[Plane]:
    """Return the tiles row by row, with no position."""
    if count < 1 or frame.shape[0] % rows or frame.shape[1] % columns:
        raise unsupported(frame.path, f"is {layout} with no count of slices that fits its size", _REMEDY)
    height, width = frame.shape[0] // rows, frame.shape[1] // columns
    tile = replace(frame, shape=(height, width), position=None, orientation=None, moment=frame.order)
    return [
        replace(tile, corner=(k // columns * height, k % columns * width), order=(*frame.order, k))
        for k in range(count)
    ]


def _placed(slices: list[Plane], frame: Plane, positions: list[Array]) -> list[Plane]:
    return [
        replace(tile, position=position, orientation=frame.orientation)
        for tile, position in zip(slices, positions, strict=True)
    ]


def _private(data: Any, group: int, offset: int, creator: str) -> Any:
    try:
        return data.get_private_item(group, offset, creator).value
    except KeyError:
        return None
