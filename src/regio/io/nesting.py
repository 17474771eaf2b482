"""What lies in a Zarr without being part of its image: label images, and files that were put there."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from .formats import is_zarr
from .suffixes import LABELS

_METADATA = ("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata")


def outermost(path: Path) -> Path:
    """Return the real path of the Zarr that a path lies in, or else its own."""
    real = Path(os.path.realpath(path))
    return next((folder for folder in reversed(real.parents) if folder.suffix.lower() == ".zarr"), real)


def guests(folder: Path) -> list[Path]:
    """Return the entries of a Zarr that are neither its metadata nor its levels or chunks."""
    return [entry for entry in folder.iterdir() if not _is_own(entry)]


def _is_own(entry: Path) -> bool:
    if entry.name == LABELS or entry.suffix.lower() == ".zarr":
        return False
    is_chunk = all(part.isdecimal() for part in entry.name.removeprefix("c.").split("."))
    return entry.name in (*_METADATA, "c") or is_chunk or is_zarr(entry)


def keep_guests(old: Path, new: Path) -> None:
    """Copy into a new Zarr what the one that it replaces held, unless it has its own of that name."""
    for guest in guests(old):
        _merge(guest, new / guest.name)


def _merge(old: Path, new: Path) -> None:
    if not new.exists():
        (shutil.copytree if old.is_dir() else shutil.copy2)(old, new)
    elif old.is_dir() and (old.name == LABELS or not is_zarr(old)):
        for entry in old.iterdir():
            _merge(entry, new / entry.name)
    elif old.is_dir():
        keep_guests(old, new)


def list_labels(image: Path) -> None:
    """Name an OME-Zarr image's label images in its `labels` group, where viewers look for them."""
    folder = image / LABELS
    if not (folder.is_dir() and is_zarr(image)):
        return
    import zarr

    names = sorted(entry.name for entry in folder.iterdir() if is_zarr(entry))
    version = None if is_zarr(folder) else zarr.open_group(image, mode="r").metadata.zarr_format
    group = zarr.open_group(folder, mode="a", zarr_format=version)
    listing = {LABELS: names}
    group.attrs.update(listing if group.metadata.zarr_format == 2 else {"ome": {"version": "0.5", **listing}})
