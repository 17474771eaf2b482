"""Voxel size and position in the TIFF dialects of ImageJ, OME, Micro-Manager and slide scanners."""

from __future__ import annotations

import re
from typing import Any, TypeAlias
from xml.etree import ElementTree

import numpy as np
import tifffile

from ..core.units import unit_named
from ..image import Array, Geometry
from .colour import is_sideways
from .header import NO_SLICE_DISTANCE
from .space import calibration, spacing_of

_AFFINE = "affine_ras"  # Neither dialect has a place for direction and origin, so they go in as text.
_OME_UNITS = {"um": "\u00b5m", "angstrom": "\u00c5"}
_MICRONS_PER_RESOLUTION_UNIT = {2: 25400.0, 3: 10000.0, 4: 1000.0, 5: 1.0}
_FINEST_PRINT_MICRONS = 2.0  # No scanner or printer reaches 12,700 dpi; microscopes do.
_MICRONS: dict[str, object] = dict.fromkeys("XYZ", "um")

_Sizes: TypeAlias = tuple[dict[str, float], dict[str, object], str]
"""The voxel's side and its unit along each axis, and our own text of the affine."""


def read_geometry(tiff: tifffile.TiffFile, index: int, axes: str) -> dict[str, Any]:
    """Return the `Header` fields that place series `index`, whose spatial axes are `axes`."""
    page = tiff.series[index].keyframe
    if tiff.series[index].kind == "ome":
        sizes, units, placement = _ome_sizes(tiff, index)
    elif acquired := _micromanager_sizes(tiff, page):
        sizes, units, placement = acquired, _MICRONS, ""
    elif tiff.is_ome and tiff.series[index].kind == "mmstack":
        sizes, units, placement = _ome_sizes(tiff, 0)
    elif tiff.is_imagej:
        sizes, units, placement = _imagej_sizes(tiff.imagej_metadata or {}, page)
    else:
        sizes, units, placement = _slide_sizes(page), _MICRONS, ""
    spacing, unit = calibration([sizes.get(axis) for axis in axes], [units.get(axis) for axis in axes])
    fields: dict[str, Any] = {"spacing": spacing, "units": unit}
    if "Z" in axes and sizes.get("X") and not sizes.get("Z"):
        fields["units"] = unit_named(units["X"])
        fields["notes"] = (NO_SLICE_DISTANCE,)
    if placement:
        affine = np.array([*placement.split(), 0, 0, 0, 1], float).reshape(4, 4)
        # A program that changed the voxel size may have kept our text.
        if spacing is None or np.allclose(spacing_of(affine, len(axes)), spacing, rtol=1e-3, atol=0):
            fields["affine"] = affine
    return fields


def _ome_sizes(tiff: tifffile.TiffFile, index: int) -> _Sizes:
    images = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image")
    if not images:  # Another file of the set has the metadata.
        return {}, {}, ""
    pixels = images[index].findall("{*}Pixels")[0]
    name, _, text = images[index].findtext("{*}Description", "").partition("=")
    return (
        {axis: float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "XYZ"},
        {axis: pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "XYZ"},
        text if name == _AFFINE else "",
    )


def _micromanager_sizes(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> dict[str, float]:
    """Return microns, which are 0 if the microscope was not calibrated; nothing for other files."""
    plane = page.tags.valueof("MicroManagerMetadata")
    if not (isinstance(plane, dict) and "PixelSizeUm" in plane):
        return {}
    step = (tiff.micromanager_metadata or {}).get("Summary", {}).get("z-step_um")
    if not step and tiff.is_ome:
        step = _ome_sizes(tiff, 0)[0].get("Z")
    return {"X": float(plane["PixelSizeUm"]), "Y": float(plane["PixelSizeUm"]), "Z": float(step or 0)}


def _imagej_sizes(metadata: dict[str, Any], page: tifffile.TiffPage) -> _Sizes:
    per_x, per_y = page.resolution
    is_per_cm = page.resolutionunit == 3
    unit = metadata.get("unit", "cm" if is_per_cm else None)
    if not (per_x and per_y) or unit in (None, "inch", "inches"):
        return {}, {}, metadata.get(_AFFINE, "")
    length = 1e4 if is_per_cm and unit_named(unit) == "um" else 1.0  # as Micro-Manager writes it
    return (
        {"X": length / per_x, "Y": length / per_y, "Z": metadata.get("spacing", 1.0)},
        {"X": unit, "Y": metadata.get("yunit", unit), "Z": metadata.get("zunit", unit)},
        metadata.get(_AFFINE, ""),
    )


def _slide_sizes(page: tifffile.TiffPage) -> dict[str, float]:
    """Return microns from Aperio's description, or from a resolution too fine for print."""
    if stated := page.is_svs and re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", page.description):
        return dict.fromkeys("XY", float(stated[1].replace(",", ".")))
    per_x, per_y = page.resolution
    microns = _MICRONS_PER_RESOLUTION_UNIT.get(page.resolutionunit, np.inf)
    if per_x and per_y and "ResolutionUnit" in page.tags and microns / per_x < _FINEST_PRINT_MICRONS:
        return {"X": microns / per_x, "Y": microns / per_y}
    return {}


def dots_per_inch(page: Any) -> tuple[float, float] | None:
    """Return a page's resolution across and down, if it has one."""
    microns = _MICRONS_PER_RESOLUTION_UNIT.get(page.resolutionunit)
    if not (microns and "XResolution" in page.tags and all(page.resolution)):
        return None
    across, down = (dots * _MICRONS_PER_RESOLUTION_UNIT[2] / microns for dots in page.resolution)
    return (down, across) if is_sideways(int(page.tags.valueof("Orientation", 1))) else (across, down)


def imagej_options(geometry: Geometry, axes: str) -> dict[str, Any]:
    """Return the arguments of `tifffile.imwrite` for an ImageJ file."""
    metadata: dict[str, Any] = {"axes": axes}
    options: dict[str, Any] = {"imagej": True, "metadata": metadata}
    if geometry.spacing is not None:
        sides = dict(zip(geometry.axes, geometry.spacing, strict=True))
        options["resolution"] = (1 / sides["X"], 1 / sides["Y"])
        metadata["unit"] = geometry.units or "pixel"
        if "Z" in sides:
            metadata["spacing"] = sides["Z"]
    if geometry.affine is not None:
        metadata[_AFFINE] = _as_text(geometry.affine)
    return options


def ome_options(geometry: Geometry, axes: str) -> dict[str, Any]:
    """Return the arguments of `tifffile.imwrite` for an OME file."""
    metadata: dict[str, Any] = {"axes": axes}
    unit = geometry.units or "pixel"
    for axis, side in zip(geometry.axes, geometry.spacing or (), strict=False):
        metadata[f"PhysicalSize{axis}"] = side
        metadata[f"PhysicalSize{axis}Unit"] = _OME_UNITS.get(unit, unit)
    if geometry.affine is not None:
        metadata["Description"] = f"{_AFFINE}={_as_text(geometry.affine)}"
    return {"ome": True, "metadata": metadata}


def _as_text(affine: Array) -> str:
    return " ".join(map(str, affine[:3].ravel().tolist()))
