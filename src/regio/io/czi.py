"""Zeiss CZI, through pylibCZIrw, which lays tiles together. Each scene is a series."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pylibCZIrw import czi

from ..image import Array
from .header import ReadOptions, Stored, unsupported
from .vendors import Stack, open_stacks, other_axes, series_name

_TYPES = {
    "Gray8": ("u1", 1),
    "Gray16": ("u2", 1),
    "Gray32Float": ("f4", 1),
    "Bgr24": ("u1", 3),
    "Bgr48": ("u2", 3),
    "Bgr96Float": ("f4", 3),
}


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the header of a CZI file."""
    with czi.open_czi(str(path)) as file:
        bounds, kinds = file.total_bounding_box_no_pyramid, set(file.pixel_types.values())
        scenes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
        microns = _microns(file.metadata)
    if not kinds <= _TYPES.keys() or len({_TYPES[kind][1] for kind in kinds}) != 1:
        raise unsupported(path, f"has pixels of the types {', '.join(sorted(kinds))}")
    dtype, colours = np.result_type(*(_TYPES[kind][0] for kind in kinds)), _TYPES[min(kinds)][1]
    sizes = {axis: stop - start for axis, (start, stop) in bounds.items() if axis not in "YX"}
    starts = {axis: bounds[axis][0] for axis in sizes}
    stacks = [
        Stack(
            series_name("" if scene is None else f"scene {scene}", fixed),
            {axis: sizes[axis] for axis in "TZC" if axis in sizes} | {"Y": area.h, "X": area.w, "S": colours},
            dtype,
            microns,
            partial(_planes, path, scene, tuple(area), starts, fixed),
        )
        for scene, area in scenes.items()
        for fixed in other_axes(sizes)
    ]
    return open_stacks(path, "CZI", stacks, options.series)


def _microns(metadata: Any) -> dict[str, float]:
    scaling = metadata["ImageDocument"]["Metadata"].get("Scaling") or {}
    items = (scaling.get("Items") or {}).get("Distance", [])
    # The values are metres, whatever unit they are to be shown in.
    return {
        i["@Id"]: 1e6 * float(i.get("Value") or 0) for i in (items if isinstance(items, list) else [items])
    }


def _planes(
    path: Path,
    scene: int | None,
    area: tuple[int, ...],
    starts: Mapping[str, int],
    fixed: Mapping[str, int],
    indices: Sequence[tuple[int, ...]],
) -> list[Array]:
    places = [{**fixed, **dict(zip("TZC", index, strict=True))} for index in indices]
    planes = [{axis: start + place.get(axis, 0) for axis, start in starts.items()} for place in places]
    with czi.open_czi(str(path)) as file:
        return [file.read(roi=area, plane=plane, scene=scene)[..., ::-1] for plane in planes]  # it is BGR
