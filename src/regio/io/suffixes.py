"""What the end of a file's name says: which format to write, and which suits the mask of an input."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from ..image import Geometry
from .header import Header, PathLike

WRITERS = {
    ".png": "picture",
    **dict.fromkeys((".tif", ".tiff"), "tiff"),
    **dict.fromkeys((".nii", ".nii.gz"), "nifti"),
    ".nrrd": "nrrd",
    ".zarr": "ome_zarr",
    ".npy": "npy",
    ".dcm": "dicom_seg",
}
"""The module that writes each format."""

MASK_SUFFIXES = {
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp", ".webp", ".heic", ".heif"), ".png"),
    **dict.fromkeys((".tif", ".tiff", ".czi", ".nd2", ".lif", ".h5", ".hdf5"), ".tif"),
    **dict.fromkeys((".mrc", ".mrcs", ".map", ".rec"), ".tif"),
    **dict.fromkeys((".nii", ".nii.gz", ".hdr", ".img", ".dcm"), ".nii.gz"),
    **dict.fromkeys((".nrrd", ".nhdr", ".mha", ".mhd"), ".nrrd"),
    **dict.fromkeys((".ome.tif", ".ome.tiff"), ".ome.tif"),
    ".zarr": ".zarr",
    ".ome.zarr": ".ome.zarr",
    ".npy": ".npy",
}
"""The suffix of the mask for that of each input."""

LABELS = "labels"
"""The group in which an OME-Zarr image keeps its label images."""


def suffix_of(path: PathLike, known: Iterable[str]) -> str:
    """Return the longest known suffix of a name: ``.nii.gz``, but nothing for ``1.2.840`` or ``run.v2``."""
    return max((suffix for suffix in known if Path(path).name.lower().endswith(suffix)), key=len, default="")


def suffix_keeping(grid: Geometry | Header, plain: str = ".png") -> str:
    """Return the suffix of a format that keeps all of a grid; `plain` for a plane with no voxel size."""
    if grid.affine is not None:
        return ".nii.gz"
    return ".tif" if "Z" in grid.axes or grid.spacing is not None else plain


def names_zarr(path: PathLike) -> bool:
    """Return whether a name is that of a Zarr, or of a label image in one: ``scan.zarr/labels/cells``."""
    path = Path(path)
    is_label = path.parent.name == LABELS and path.parent.parent.suffix.lower() == ".zarr"
    return path.suffix.lower() == ".zarr" or (is_label and not path.suffix)
