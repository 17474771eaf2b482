"""What the pages of a TIFF are: slices, frames or channels."""

from __future__ import annotations

from pathlib import Path

import tifffile
from tifffile import COMPRESSION

from ..errors import InputError
from .axes import taken_for_slices
from .header import ReadOptions

_IMAGEJ_BLENDS = 7  # The most channels that it shows together.
_FAX = (COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4)
_SCANNER_DPI = (150, 200, 240, 300, 400, 600, 1200)


def named_axes(
    path: Path, tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, options: ReadOptions
) -> tuple[str, tuple[str, ...]]:
    """Return one of ``TZCYX`` for each of tifffile's axes, or ``-`` for a spare one; and notes on guesses."""
    axes = [a if n > 1 or a in "YX" else "-" for a, n in zip(series.axes, series.shape, strict=True)]
    if "S" in axes:
        axes = ["C" if axis == "S" else "Q" if axis == "C" else axis for axis in axes]
    pages = [i for i, axis in enumerate(axes) if axis != "-" and series.axes[i] not in "YXS"]
    if options.axes and pages and _names_pages(options.axes, axes, pages):
        for position, axis in zip(pages, options.axes, strict=False):
            axes[position] = axis
        return "".join(axes), ()

    notes: tuple[str, ...] = ()
    imagej = (tiff.imagej_metadata or {}) if series.kind == "imagej" else {}
    if imagej and len(pages) == 1:
        (position,) = pages
        many_channels = axes[position] == "C" and series.shape[position] > _IMAGEJ_BLENDS
        # Slices often pass for channels or time. A distance between them gives them away.
        if options.ndim == 3 or (many_channels and "spacing" in imagej):
            axes[position] = "Z"
        elif many_channels:
            notes = (f"The file has {series.shape[position]} channels. If they are slices, pass --axes ZYX.",)
        elif axes[position] == "Z" and not imagej.keys() & {"spacing", "hyperstack"}:
            axes[position] = "I"  # ImageJ calls the pages of any plain stack slices.
    unnamed = [i for i in pages if axes[i] in "QI"]
    is_movie = bool(imagej.keys() & {"finterval", "fps"})
    are_frames = (
        len(unnamed) == 1
        and "T" not in axes
        and (options.wants_frames or (options.ndim is None and (is_movie or _is_document(series.keyframe))))
    )
    # Unnamed axes are slices, then frames, from the inside out; named ones (angle, lifetime) are frames.
    for position in reversed(pages):
        if axes[position] not in "TZC":
            order = "ZTC" if position in unnamed and not are_frames else "TC"
            free = [axis for axis in order if axis not in axes]
            if not free:
                raise InputError(f"{path.name!r} has too many axes ({series.axes}). Save one volume of it.")
            axes[position] = free[0]
            if free[0] == "Z" and options.ndim is None:
                notes += (taken_for_slices(series.shape[position], "pages"),)
    return "".join(axes), notes


def _names_pages(given: str, axes: list[str], pages: list[int]) -> bool:
    """Return whether the user's axes leave those within a page as they are."""
    within = "".join(axis for i, axis in enumerate(axes) if axis != "-" and i not in pages)
    return given[len(pages) :] == within and pages[-1] < axes.index("Y")


def _is_document(page: tifffile.TiffPage) -> bool:
    is_scanned = page.resolutionunit == 2 and all(round(dots) in _SCANNER_DPI for dots in page.resolution)
    is_numbered = "PageNumber" in page.tags or page.is_multipage
    # ITK numbers the slices of a volume as pages.
    return page.software != "InsightToolkit" and (is_scanned or is_numbered or page.compression in _FAX)
