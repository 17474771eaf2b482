"""One plane of a DICOM file, and where it lies."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ..image import Array


@dataclass(frozen=True, eq=False)
class Plane:
    """One frame of one file. Vectors are in LPS millimetres.

    Attributes:
        path: The file.
        index: The frame within it.
        position: The centre of its first pixel, or None.
        orientation: The directions along a row and down a column, as two rows; or None.
        pixel_spacing: The distances between rows and between columns, or None.
        thickness: The distance to the next slice as the file states it, or None.
        slope: With `intercept`, maps stored values to physical ones.
        order: Sorts planes that have the same position.
        moment: The same for planes with no position that may be slices of one volume.
        shape: Its rows and columns.
        corner: Where it begins in the frame, which may hold several planes.
    """

    path: Path
    index: int
    position: Array | None
    orientation: Array | None
    pixel_spacing: tuple[float, float] | None
    thickness: float | None
    slope: float
    intercept: float
    order: tuple[float, ...]
    moment: tuple[float, ...]
    shape: tuple[int, int]
    corner: tuple[int, int] = (0, 0)
