"""Tell a file's format from its content, and open it with that format's module."""

from __future__ import annotations

import errno
import json
import os
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from ..errors import InputError
from .header import ReadOptions, Stored, damaged, one_line, unsupported
from .limits import TooLargeError

_SIGNATURES = [
    (rb".{128}DICM", "dicom"),  # First, since its preamble may pose as a TIFF.
    (rb"\x89PNG|\xff\xd8\xff|BM.{12}[\x0c-\x7c]\0\0\0|RIFF....WEBP", "picture"),
    (rb"II[*+]\0|MM\0[*+]", "tiff"),
    (rb"NRRD000", "nrrd"),
    (rb"\x93NUMPY", "npy"),
    (rb"ZISRAWFILE", "czi"),
    (rb"\xda\xce\xbe\x0a", "nd2"),
    (rb"\x70\0\0\0....\x2a....<\0", "lif"),
    (rb"\x89HDF\r\n", "hdf5"),
    (rb"....ftyp(he[iv][cxms]|m[is]f1)", "heic"),
    (rb"(ObjectType|NDims) *=", "metaimage"),
    (rb"[\x02\x08]\0[\0-\x16]\0(UL|CS|UI|.\0\0\0)", "dicom"),  # Old files begin with their first element.
]
# For the formats that need not begin with a signature.
_SUFFIXES = {
    "nifti": (".nii", ".nii.gz", ".hdr", ".img", ".hdr.gz", ".img.gz"),
    "mrc": (".mrc", ".mrcs", ".map", ".rec", ".st", ".ali", ".ccp4"),
    "metaimage": (".mha", ".mhd"),
    "hdf5": (".h5", ".hdf5"),
}
EXTRAS = {
    "czi": "pylibCZIrw",
    "nd2": "nd2",
    "lif": "liffile",
    "mrc": "mrcfile",
    "hdf5": "h5py",
    "metaimage": "SimpleITK",
    "heic": "pillow_heif",
}
"""The library that each of these modules imports, which the extra of the module's name installs."""

# Pillow, nibabel and gzip raise OSError with no number, and Pillow SyntaxError.
_MALFORMED = (EOFError, OSError, SyntaxError, json.JSONDecodeError, struct.error, zlib.error)
# By name, so that no library is imported for another's file.
_MALFORMED_NAMES = (
    "TiffFileError",
    "NRRDError",
    "HeaderDataError",
    "InvalidDicomError",
    "BytesLengthException",
    "DecodeError",
    "LifFileError",
)
_SHORT = re.compile(
    "truncat|corrupt|damaged|less than expected|greater than file size|EOF|end of file|failed to read|"
    "buffer size must be|decompression|no pixel data|no 'Pixel Data'|"
    r"not enough data|invalid ChunkMap|expected \d+ items, got",
    re.IGNORECASE,
)
_UNSUPPORTED = re.compile(
    "not supported|unsupported|not available|requires the|missing dependenc", re.IGNORECASE
)


def is_zarr(folder: Path) -> bool:
    """Return whether a folder is a Zarr array or group."""
    return any((folder / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def module_for(path: Path) -> str | None:
    """Return the name of the module that reads a file, if there is one."""
    with path.open("rb") as file:
        start = file.read(132)
    for signature, module in _SIGNATURES:
        if re.match(signature, start, re.DOTALL):
            return module
    return next((m for m, ends in _SUFFIXES.items() if start and path.name.lower().endswith(ends)), None)


def open_stored(path: Path, options: ReadOptions) -> Stored:
    """Read the header of a file or folder."""
    with explained(path):
        if path.is_dir():
            module: str | None = "ome_zarr" if is_zarr(path) else "folder"
        elif path.stat().st_size == 0:
            raise InputError(f"{path.name!r} is empty (0 bytes). Copy or export it again.")
        else:
            module = module_for(path)
        if module is None:
            raise InputError(
                f"{path.name!r} is not an image in a known format, whatever its name says. Use PNG, JPEG, "
                "BMP, WebP, TIFF, NIfTI, NRRD, DICOM, Zarr, npy, CZI, ND2, LIF, MRC, HDF5, MetaImage or HEIC."
            )
        if module in EXTRAS and find_spec(EXTRAS[module]) is None:
            raise InputError(
                f"Reading {path.name!r} needs {EXTRAS[module]}. Run: pip install 'regio[{module}]'"
            )
        return import_module(f".{module}", __package__).open_image(path, options)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn what goes wrong while reading into one line for the user."""
    try:
        yield
    except (InputError, ImportError):
        raise
    except FileNotFoundError as error:
        name = os.fspath(error.filename or path)
        raise InputError(f"{name!r} does not exist. Check the name and the folder.") from error
    except PermissionError as error:
        raise InputError(f"{path.name!r} may not be read. Check its permissions.") from error
    except MemoryError as error:
        raise TooLargeError(
            f"Memory ran out while reading {path.name!r}. Install regio[dask] and run "
            "`regio segment IN -o OUT.zarr`, or call read(path, lazy=True)."
        ) from error
    except Exception as error:  # Each library has its own exceptions.
        raise _diagnosis(path, error) from error


def _diagnosis(path: Path, error: Exception) -> InputError:
    """Call a file damaged only if its decoder found it so."""
    reason = one_line(str(error) or type(error).__name__)
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        return InputError(f"{path.name!r} cannot be read: {error.strerror}. Check the name and the disk.")
    if isinstance(error, NotImplementedError) or _UNSUPPORTED.search(reason):
        return unsupported(path, f"uses a feature of its format ({reason})")
    is_codecs = type(error).__module__.startswith("imagecodecs")
    if (
        is_codecs
        or isinstance(error, _MALFORMED)
        or type(error).__name__ in _MALFORMED_NAMES
        or _SHORT.search(reason)
    ):
        return damaged(path, reason)
    return InputError(
        f"{path.name!r} could not be read ({type(error).__name__}: {reason}). If other programs open it, "
        "export it in another format, and report this as a fault of regio."
    )
