"""What a batch has finished, so that a rerun skips it.

Beside each mask, ``.regio/MASK.json`` holds a digest of the input and settings, and one of each output.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..io import atomic
from ..io.formats import open_stored
from ..io.header import Request
from .jobs import Job
from .outputs import check_absent


def fingerprint(path: Path) -> str | None:
    """Return a digest of a file's content, or of the names, sizes and times of a folder's files."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if not path.is_dir():
        return None
    stats = {str(item.relative_to(path)): item.stat() for item in path.rglob("*") if item.is_file()}
    return digest({name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()})


def input_fingerprint(path: Path) -> list[str | None]:
    """Return the `fingerprint` of an input, and of the files that hold its pixels if it is only a header."""
    companions = open_stored(path.absolute(), Request()).companions if path.is_file() else ()
    return [fingerprint(part) for part in (path, *companions)]


def digest(value: Any) -> str:
    """Return a digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def job_key(job: Job, identify: Callable[[Path], Any]) -> str:
    """Return a digest of all that decides a job's result, given a cached `input_fingerprint`."""
    files = {kind: identify(path) for kind, path in {"image": job.source, **job.arrays}.items()}
    return digest([job.name, files, asdict(job.settings)])


class Record:
    """What is known of some outputs, provided that they were made under the same `key`.

    Attributes:
        notes: Whatever was saved along with them.
    """

    def __init__(self, beside: Path, key: str) -> None:
        self._path = beside.parent / ".regio" / f"{beside.name}.json"
        self._key = key
        try:
            saved = json.loads(self._path.read_bytes())
        except (FileNotFoundError, ValueError):
            saved = {}
        saved = saved if saved.get("key") == key else {}
        self._outputs: dict[str, str | None] = saved.get("outputs", {})
        self.notes: dict[str, Any] = saved.get("notes", {})

    def holds(self, output: Path) -> bool:
        """Return whether an output is still as it was written."""
        recorded = self._outputs.get(self._name(output))
        return recorded is not None and recorded == fingerprint(output)

    def check_replaceable(self, output: Path) -> None:
        """Refuse to replace anything but what this same work wrote."""
        if self._name(output) not in self._outputs:
            check_absent(output, ", and is not from this input with these settings")
        elif not self.holds(output):
            check_absent(output, ", and has been changed since it was written")

    def save(self, drafts: Mapping[Path, Path]) -> None:
        """Record outputs from their drafts, so that no kill can leave one in place but unknown."""
        self._outputs |= {self._name(output): fingerprint(draft) for output, draft in drafts.items()}
        with atomic(self._path) as draft:
            draft.write_text(json.dumps({"key": self._key, "outputs": self._outputs, "notes": self.notes}))

    def _name(self, output: Path) -> str:
        return os.path.relpath(output, self._path.parent)
