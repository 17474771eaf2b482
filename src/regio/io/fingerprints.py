"""Digests that tell whether files are still what they were."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any


def digest(value: Any) -> str:
    """Return a digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def fingerprint(path: Path, *, by_content: bool = False, without: Collection[Path] = ()) -> str | None:
    """Return a digest of a file's content or of a folder's files; None if there is neither.

    Args:
        path: The file or folder.
        by_content: Read a folder's files, rather than go by their sizes and times, which a copy changes.
        without: Entries of the folder that do not count.
    """
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if not path.is_dir():
        return None
    files = {
        str(file.relative_to(path)): file
        for entry in path.iterdir()
        if entry not in without
        for file in _files(entry)
    }
    describe = fingerprint if by_content else _size_and_time
    return digest({name: describe(file) for name, file in files.items()})


def stamp(path: Path) -> str:
    """Return what changes when a huge file or folder is edited or replaced, without reading it."""
    return digest([(file.stat().st_ino, *_size_and_time(file)) for file in sorted(_files(path))])


def _files(path: Path) -> list[Path]:
    return [path] if path.is_file() else [item for item in path.rglob("*") if item.is_file()]


def _size_and_time(file: Path) -> tuple[int, int]:
    stat = file.stat()
    return stat.st_size, stat.st_mtime_ns
