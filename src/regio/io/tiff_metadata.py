"""Voxel size and position in the TIFF dialects of ImageJ and OME."""

from __future__ import annotations

from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from ..image import Array, Geometry
from .header import NO_SLICE_DISTANCE
from .space import calibration, spacing_of, unit_named

_AFFINE = "affine_ras"  # Neither dialect has a place for direction and origin, so they go in as text.
_OME_UNITS = {"um": "\u00b5m", "angstrom": "\u00c5"}
_MICRONS_PER_RESOLUTION_UNIT = {2: 25400.0, 3: 10000.0, 4: 1000.0, 5: 1.0}
_FINEST_PRINT_MICRONS = 2.0  # No scanner or printer reaches 12,700 dpi; microscopes do.


def read_geometry(tiff: tifffile.TiffFile, index: int, axes: str) -> dict[str, Any]:
    """Return the `Header` fields that place series `index`, whose spatial axes are `axes`."""
    page, kind = tiff.series[index].keyframe, tiff.series[index].kind
    sizes: dict[str, float | None] = {}
    units: dict[str, object] = {}
    placement = ""
    per_x, per_y = page.resolution
    if kind == "ome":
        image = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image")[index]
        pixels = image.findall("{*}Pixels")[0]
        sizes = {axis: float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "XYZ"}
        units = {axis: pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "XYZ"}
        name, _, text = image.findtext("{*}Description", "").partition("=")
        placement = text if name == _AFFINE else ""
    elif imagej := tiff.imagej_metadata:
        unit = imagej.get("unit", "cm" if page.resolutionunit == 3 else None)
        if per_x and per_y and unit not in (None, "inch", "inches"):
            sizes = {"X": 1 / per_x, "Y": 1 / per_y, "Z": imagej.get("spacing", 1.0)}
            units = {"X": unit, "Y": imagej.get("yunit", unit), "Z": imagej.get("zunit", unit)}
        placement = imagej.get(_AFFINE, "")
    elif per_x and per_y and "ResolutionUnit" in page.tags:
        microns = _MICRONS_PER_RESOLUTION_UNIT.get(page.resolutionunit, np.inf)
        if microns / per_x < _FINEST_PRINT_MICRONS:
            sizes, units = {"X": microns / per_x, "Y": microns / per_y}, {"X": "um", "Y": "um"}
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
