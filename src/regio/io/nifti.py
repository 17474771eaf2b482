"""NIfTI-1, NIfTI-2 and Analyze, through nibabel and in its axis order."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ..core.units import MILLIMETRES
from ..errors import InputError
from ..image import Array, Geometry
from .header import (
    DEFLATE_RATIO,
    Block,
    Header,
    Key,
    ReadOptions,
    Source,
    Stored,
    check_length,
    crop,
    damaged,
    only_channels,
)
from .space import arranged, calibration, in_units, spacing_of

_UNITS = {1: "m", 2: "mm", 3: "um"}
_UNIT_NAMES = {"m": "meter", "mm": "mm", "um": "micron", None: "unknown"}
_PLACEMENT = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z"),
)
_NIFTI1_MAX_LENGTH = 32767


@dataclass(frozen=True)
class _Pixels:
    """Reads part of a file. `axes` is that of the header, whose last is ``C`` for packed colour."""

    path: Path
    axes: str

    def __call__(self, key: Key) -> Block:
        proxy = _load(self.path).dataobj
        if proxy.dtype.names is None:
            return proxy[(*key, *[0] * (proxy.ndim - len(key)))], None
        samples = structured_to_unstructured(proxy[(*key[:-1], *[0] * (proxy.ndim - len(key) + 1))])
        valid = samples[..., 3:] > 0 if samples.shape[-1] == 4 else None
        return crop((samples[..., :3], valid), self.axes, only_channels(self.axes, key))


def _load(path: Path) -> Any:
    return nib.load(path, mmap=False)


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the header of a NIfTI file."""
    try:
        image = _load(path)
    except nib.filebasedimages.ImageFileError as error:
        raise damaged(path, "it does not begin with a valid NIfTI header") from error
    if not isinstance(image.header, nib.AnalyzeHeader):
        raise InputError(f"{path.name!r} holds surface data, not an image. Save its volume as NIfTI.")
    proxy, stored = image.dataobj, image.header
    rgb = proxy.dtype.names is not None
    most = 4 if rgb else 5
    shape = tuple(int(n) for n in image.shape)
    if len(shape) < 2 or math.prod(shape[most:]) > 1:
        raise InputError(f"{path.name!r} has the shape {shape}, not that of an image. Save one volume of it.")
    voxels = Path(image.file_map["image"].filename)
    check_length(
        voxels,
        proxy.offset + math.prod(shape) * proxy.dtype.itemsize,
        DEFLATE_RATIO if voxels.suffix.lower() == ".gz" else 1,
    )
    shape = shape[:most]
    axes = "XYZTC"[: len(shape)]
    dtype = proxy.dtype.newbyteorder("=")
    if rgb:
        shape, axes, dtype = (*shape, 3), axes + "C", np.dtype(np.uint8)
    elif (proxy.slope, proxy.inter) != (1, 0):
        dtype = np.promote_types(dtype, np.float32)

    ndim = min(len(image.shape), 3)
    is_nifti = isinstance(stored, nib.Nifti1Header)
    units = _UNITS.get(int(stored["xyzt_units"]) & 7) if is_nifti else "mm"
    affine = None
    # With neither code set, nibabel's affine is a guess.
    if is_nifti and (stored["sform_code"] or stored["qform_code"]):
        affine = np.array(image.affine)
        if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :ndim]) < ndim:
            raise damaged(path, "its orientation matrix is singular")
        spacing: tuple[float, ...] | None = spacing_of(affine, ndim)
        units = units or "mm"
    else:
        spacing, units = calibration(stored.get_zooms()[:ndim], [units] * ndim)
    header = Header(
        format="NIfTI" if is_nifti else "Analyze",
        shape=shape,
        axes=axes,
        dtype=dtype,
        spacing=spacing,
        units=units,
        affine=affine,
        rgb=rgb,
    )
    files = tuple(Path(holder.filename) for holder in image.file_map.values())
    # Gzip has no random access, so only whole frames are worth reading.
    split = "T" if path.suffix.lower() == ".gz" else "TZ"
    chunks = tuple(1 if axis in split else n for axis, n in zip(axes, shape, strict=True))
    masked = rgb and len(proxy.dtype) == 4
    return Stored(header, _Pixels(path, axes), chunks, masked, files, stored if is_nifti else None)


def write_image(path: Path, array: Array, geometry: Geometry, kind: str, frames: bool = False) -> None:
    """Write a NIfTI file, indexed X, Y, Z."""
    array, geometry = arranged(array, geometry, "XYZ")
    if geometry.units not in _UNIT_NAMES:
        geometry = in_units(geometry, "um" if MILLIMETRES[str(geometry.units)] < 1 else "mm")
    ndim = len(geometry.shape)
    if array.dtype == bool:
        array = array.view(np.uint8)
    if kind == "rgb" and array.dtype == np.uint8:
        array = np.ascontiguousarray(array).view([(name, "u1") for name in "RGB"])[..., 0]
    elif array.ndim > ndim:
        array = np.expand_dims(array, tuple(range(ndim, 3 if frames else 4)))  # time, then channels
    version = nib.Nifti1Image if max(array.shape) <= _NIFTI1_MAX_LENGTH else nib.Nifti2Image
    image = version(array, None, dtype=array.dtype)
    image.header.set_xyzt_units(_UNIT_NAMES[geometry.units])
    if geometry.affine is not None:
        _place(image.header, geometry)
    elif geometry.spacing is not None:
        image.header["pixdim"][1 : ndim + 1] = geometry.spacing
    # nibabel.save would change the case of a suffix such as ".Nii".
    image.to_file_map(image.make_file_map({"image": str(path)}))


def _place(header: Any, geometry: Geometry) -> None:
    """Set both orientation records."""
    affine: Array = geometry.affine
    original = geometry.source.detail if isinstance(geometry.source, Source) else None
    if isinstance(original, nib.Nifti1Header) and np.allclose(original.get_best_affine(), affine, atol=0):
        # The two may disagree, and programs differ in which they trust: give them the input's choice.
        for name in _PLACEMENT:
            header[name] = original[name]
        header["pixdim"][:4] = original["pixdim"][:4]
        return
    directions = affine[:3, :3] / spacing_of(affine, 3)
    is_sheared = not np.allclose(directions.T @ directions, np.eye(3), atol=1e-3)
    header.set_sform(affine, "scanner")
    header.set_qform(affine, "unknown" if is_sheared else "scanner")
