"""The file formats of the exports, known without importing any of them."""

from __future__ import annotations

from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from ..errors import InputError

SUFFIXES = {
    "contours": (".geojson", ".json", ".svg"),
    "cutout": (".png", ".tif", ".tiff", ".webp"),
    "mesh": (".stl", ".ply", ".obj"),
    "overlay": (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp"),
}


def check_export(kind: str, path: str | PathLike[str], shape: tuple[int, ...] | None = None) -> str:
    """Return the lower-case suffix of `path`, or refuse an export that cannot be written.

    Args:
        kind: A key of `SUFFIXES`.
        path: The output.
        shape: The shape of the mask, if it is known yet.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES[kind]:
        raise InputError(
            f"Cannot write the {kind} as {Path(path).name!r}. End the name in {', '.join(SUFFIXES[kind])}."
        )
    if kind == "mesh" and find_spec("trimesh") is None:
        raise InputError("Writing a mesh needs trimesh. Install the extra regio[mesh].")
    if shape is not None:
        check_shape(suffix if suffix == ".svg" else kind, shape)
    return suffix


def check_decimation() -> None:
    """Refuse to decimate a mesh without the library that does it."""
    if find_spec("fast_simplification") is None:
        raise InputError("Decimating a mesh needs fast-simplification. Install the extra regio[mesh].")


def check_shape(kind: str, shape: tuple[int, ...]) -> None:
    """Refuse a ``"mesh"`` of an image, and a ``"cutout"`` or an ``".svg"`` of a volume."""
    is_volume = sum(side > 1 for side in shape) == 3
    if kind == "mesh" and not is_volume:
        raise InputError("A mesh needs a volume, and this image is 2D. Export contours instead.")
    if kind == "cutout" and is_volume:
        raise InputError("A cut-out needs a 2D image, and this is a volume. Export a mesh instead.")
    if kind == ".svg" and is_volume:
        raise InputError("SVG holds one plane, and this is a volume. Use .geojson, which holds every slice.")
