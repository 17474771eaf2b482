"""NRRD, through pynrrd and in its axis order, which is the header's."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from nrrd.reader import _determine_datatype  # The format has forty spellings of its types.

from ..core.units import unit_named
from ..errors import InputError
from ..image import Array, Geometry
from ..result import Legend
from .header import DEFLATE_RATIO, Block, Header, Key, ReadOptions, Stored, check_length, crop, damaged
from .slicer import is_segmentation, segment_fields, with_segments_joined
from .space import SWAP_LPS_RAS, affine_of, arranged, as_viewers_place, calibration, spacing_of

_SPATIAL_KINDS = ("domain", "space", "???", "none")
_FRAME_KINDS = ("time", "list")
_RGB_KINDS = ("rgb-color", "rgba-color")
_MOST_COMPRESSION = {"raw": 1, "gzip": DEFLATE_RATIO, "gz": DEFLATE_RATIO, "ascii": 8, "text": 8, "txt": 8}


@dataclass(frozen=True)
class _Pixels:
    path: Path
    axes: str
    has_alpha: bool

    def __call__(self, key: Key) -> Block:
        values, valid = nrrd.read(str(self.path))[0], None
        if self.has_alpha:
            values, alpha = np.split(values, [3], axis=self.axes.index("C"))
            valid = alpha > 0
        return crop((values, valid), self.axes, key)


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the header of a NRRD file."""
    fields: dict[str, Any] = dict(nrrd.read_header(str(path)))
    if missing := [name for name in ("type", "sizes", "encoding") if name not in fields]:
        raise damaged(path, f"its header has no {missing[0]}")
    shape = [int(n) for n in fields["sizes"]]
    kinds = [kind.lower() for kind in fields.get("kinds", ["domain"] * len(shape))]
    axes = _named_axes(path, kinds, fields)
    spatial = [i for i, axis in enumerate(axes) if axis in "XYZ"]
    has_alpha = "rgba-color" in kinds
    if has_alpha:
        shape[axes.index("C")] = 3

    affine = None
    if "space directions" in fields:
        affine, units = _placement(fields, spatial)
        if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
            raise damaged(path, "its space directions are singular")
        spacing: tuple[float, ...] | None = spacing_of(affine, len(spatial))
    else:
        sizes, names = (fields.get(name, [None] * len(shape)) for name in ("spacings", "units"))
        spacing, units = calibration([sizes[i] for i in spatial], [names[i] for i in spatial])
    header = Header(
        format="NRRD",
        shape=tuple(shape),
        axes=axes,
        dtype=_determine_datatype(fields).newbyteorder("="),
        spacing=spacing,
        units=units,
        affine=affine,
        rgb=any(kind in _RGB_KINDS for kind in kinds),
    )
    detached = fields.get("data file", fields.get("datafile"))
    companions = (path.parent / detached,) if detached else ()
    if ratio := _MOST_COMPRESSION.get(fields["encoding"]):
        check_length(
            (*companions, path)[0], math.prod(map(int, fields["sizes"])) * header.dtype.itemsize, ratio
        )
    stored = Stored(header, _Pixels(path, axes, has_alpha), companions=companions)
    return with_segments_joined(stored, fields, options) if is_segmentation(path, fields) else stored


def _named_axes(path: Path, kinds: list[str], fields: dict[str, Any]) -> str:
    directions = fields.get("space directions", np.zeros((len(kinds), 1)))
    space, axes = iter("XYZT"), ""
    for kind, direction in zip(kinds, directions, strict=True):
        if kind in _SPATIAL_KINDS:
            axes += "T" if direction is None or np.isnan(direction).all() else next(space, "T")
        else:
            axes += "T" if kind in _FRAME_KINDS else "C"
    if "Y" not in axes or len(set(axes)) < len(axes):
        raise InputError(
            f"{path.name!r} has axes of the kinds {kinds}, not an image's. Save one volume of it."
        )
    return axes


def _placement(fields: dict[str, Any], spatial: list[int]) -> tuple[Array, str | None]:
    """Return the affine to RAS, and its unit."""
    steps = np.array([fields["space directions"][i] for i in spatial], float)[:, :3]
    origin = np.nan_to_num(np.array(fields.get("space origin", np.zeros(3)), float)[:3])
    steps, origin = np.pad(steps, [(0, 0), (0, 3 - steps.shape[1])]), np.pad(origin, (0, 3 - len(origin)))
    space = fields.get("space", "").lower()
    # Like ITK, take a space with no anatomical name for LPS.
    if space.startswith(("right-anterior", "ras")):
        to_ras = np.eye(4)
    elif space.startswith(("left-anterior", "las")):
        to_ras = np.diag([-1.0, 1.0, 1.0, 1.0])
    else:
        to_ras = SWAP_LPS_RAS
    unit = next(iter(fields.get("space units", [])), "")
    return to_ras @ affine_of(steps, origin), unit_named(unit or "mm")


def write_image(
    path: Path,
    array: Array,
    geometry: Geometry,
    kind: str,
    frames: bool = False,
    legend: Legend | None = None,
) -> None:
    """Write a compressed NRRD file in LPS space, indexed X, Y, Z after any channels.

    With a legend, it is a segmentation for 3D Slicer.
    """
    array, geometry = arranged(array, as_viewers_place(geometry), "XYZ")
    ndim = len(geometry.shape)
    fields: dict[str, Any] = {}
    if geometry.affine is not None or geometry.spacing is not None or legend:
        if geometry.affine is None:
            affine = np.diag([*(geometry.spacing or ()), 1.0, 1.0, 1.0, 1.0][:4])
        else:
            affine = SWAP_LPS_RAS @ geometry.affine
        if ndim == 2 and (legend or affine[2, [0, 1, 3]].any()):
            # ITK reads a plane in 3D space only as a volume of one slice.
            array, ndim = np.expand_dims(array, 2), 3
        fields = {"space": "left-posterior-superior"} if ndim == 3 else {"space dimension": 2}
        fields["space directions"] = affine[:ndim, :ndim].T + 0.0
        fields["space origin"] = affine[:ndim, 3] + 0.0
        fields["space units"] = [geometry.units or "pixel"] * ndim
    fields["kinds"] = ["domain"] * ndim
    if array.ndim > ndim:
        array = np.moveaxis(array, -1, 0)
        fields["kinds"].insert(0, "list" if frames else "RGB-color" if kind == "rgb" else "vector")
        if "space directions" in fields:
            fields["space directions"] = np.vstack([np.full(ndim, np.nan), fields["space directions"]])
    nrrd.write(str(path), array.view(np.uint8) if array.dtype == bool else array, fields, compression_level=3)
    if legend:  # pynrrd writes ASCII alone, and Slicer reads UTF-8.
        header, _, values = path.read_bytes().partition(b"\n\n")
        path.write_bytes(
            b"\n".join([header, *map(str.encode, segment_fields(legend, array.shape)), b"", values])
        )
