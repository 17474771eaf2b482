"""Whole-slide DICOM, whose frames are the tiles of one large picture."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.pixels.utils import iter_pixels

from ..image import Array
from .dicom_series import Series, frame_group
from .header import Block, Header, Key, Stored, damaged, unsupported


@dataclass(frozen=True, eq=False)
class _Pixels:
    """Pastes tiles into Z, Y, X, C. `corners` has the place of each frame along those axes."""

    path: Path
    corners: Array
    tile: tuple[int, ...]
    header: Header
    masked: bool

    def __call__(self, key: Key) -> Block:
        has_z = "Z" in self.header.axes
        parts = zip("ZYXC", key if has_z else (slice(None), *key), strict=True)
        start, stop = np.transpose([part.indices(self.header.length(axis))[:2] for axis, part in parts])
        values = np.zeros(stop - start, self.header.dtype)
        valid = np.zeros((*values.shape[:-1], 1), bool)
        lows, highs = np.maximum(self.corners, start), np.minimum(self.corners + self.tile, stop)
        wanted = np.flatnonzero((lows < highs).all(axis=1)).tolist()
        for index, frame in zip(wanted, iter_pixels(self.path, indices=wanted), strict=False):
            low, high, corner = lows[index], highs[index], self.corners[index]
            target = tuple(map(slice, low - start, high - start))
            values[target] = frame.reshape(self.tile)[tuple(map(slice, low - corner, high - corner))]
            valid[target[:-1]] = True
        depths = slice(None) if has_z else 0
        return values[depths], valid[depths] if self.masked else None


def open_slide(series: Series, dtype: np.dtype[Any], summaries: tuple[str, ...]) -> Stored:
    """Return one level of a slide, with its focal planes as slices and its optical paths as channels."""
    data, first = series.dataset, series.planes[0]
    if data.get("ConcatenationUID"):
        raise unsupported(
            first.path,
            "is a whole-slide image whose tiles are spread over several files",
            "Convert it to OME-TIFF",
        )
    tile = (1, data.Rows, data.Columns, data.SamplesPerPixel)
    rows, columns = data.TotalPixelMatrixRows, data.TotalPixelMatrixColumns
    is_full = (
        data.get("DimensionOrganizationType") == "TILED_FULL"
        or "PerFrameFunctionalGroupsSequence" not in data
    )
    corners, step = _implied_corners(first.path, data) if is_full else _stated_corners(data)
    depth, channels = int(corners[:, 0].max()) + 1, int(corners[:, 3].max()) + data.SamplesPerPixel
    spacing: tuple[float, ...] | None = first.pixel_spacing
    if depth > 1 and spacing is not None:
        step = step or first.thickness
        spacing = (step, *spacing) if step else None
    header = Header(
        format="DICOM slide",
        shape=(*[depth] * (depth > 1), rows, columns, channels),
        axes="ZYXC" if depth > 1 else "YXC",
        dtype=dtype,
        spacing=spacing,
        units=None if first.pixel_spacing is None else "mm",
        rgb=channels == data.SamplesPerPixel == 3,
        series=summaries,
    )
    pixels = _Pixels(first.path, corners, tile, header, masked=not is_full)
    return Stored(header, pixels, tile if depth > 1 else tile[1:], pixels.masked)


def _implied_corners(path: Path, data: Any) -> tuple[Array, float | None]:
    """Tiles run along rows, then down, then through focal planes, then through optical paths."""
    counts = (
        int(data.get("NumberOfOpticalPaths") or len(data.get("OpticalPathSequence") or [0])),
        int(data.get("TotalPixelMatrixFocalPlanes") or 1),
        math.ceil(data.TotalPixelMatrixRows / data.Rows),
        math.ceil(data.TotalPixelMatrixColumns / data.Columns),
    )
    if math.prod(counts) != (frames := int(data.get("NumberOfFrames") or 1)):
        raise damaged(path, f"it holds {frames} of the {math.prod(counts)} tiles of a whole-slide image")
    places = np.indices(counts).reshape(4, -1)[[1, 2, 3, 0]].T
    return places * (1, data.Rows, data.Columns, data.SamplesPerPixel), None


def _stated_corners(data: Any) -> tuple[Array, float | None]:
    """Return the corners, and the distance between focal planes in millimetres."""
    frames = range(int(data.get("NumberOfFrames") or 1))
    places = [frame_group(data, index, "PlanePositionSlideSequence") for index in frames]
    paths = [
        frame_group(data, i, "OpticalPathIdentificationSequence").get("OpticalPathIdentifier") for i in frames
    ]
    microns, depths = np.unique(
        [float(p.get("ZOffsetInSlideCoordinateSystem") or 0) for p in places], return_inverse=True
    )
    if data.get("TotalPixelMatrixFocalPlanes") == 1:  # Each tile may have its own focus.
        depths[:] = 0
    order = list(dict.fromkeys(paths))
    corners = [
        (
            depth,
            place.RowPositionInTotalImagePixelMatrix - 1,
            place.ColumnPositionInTotalImagePixelMatrix - 1,
            order.index(path) * data.SamplesPerPixel,
        )
        for depth, place, path in zip(depths, places, paths, strict=True)
    ]
    return np.array(corners), float(np.diff(microns).mean()) / 1e3 if len(microns) > 1 else None
