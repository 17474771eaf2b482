"""What a batch has finished, so that a rerun skips it.

Beside each mask, ``.regio/MASK.json`` holds a digest of the input and settings, and one of each output.
Folders have two: one of their files' times, which is quick, and one of their content, which survives a copy.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..io import atomic
from ..io.fingerprints import digest, fingerprint
from ..io.formats import open_stored
from ..io.header import ReadOptions
from ..io.nesting import guests, outermost
from .outputs import check_absent
from .tasks import REGION, Task

Identify = Callable[[Path, bool], Any]


def input_fingerprint(path: Path, by_content: bool) -> list[str | None]:
    """Return the `fingerprint` of an input, and of the files that hold its pixels if it is only a header."""
    companions = open_stored(path.absolute(), ReadOptions()).companions if path.is_file() else ()
    return [fingerprint(part, by_content=by_content) for part in (path, *companions)]


def task_key(task: Task, identify: Identify, by_content: bool) -> str:
    """Return a digest of all that decides a task's result, given a cached `input_fingerprint`."""
    paths = {"image": task.source, **task.arrays}
    files = {kind: identify(path, by_content and path.is_dir()) for kind, path in paths.items()}
    return digest([task.name, files, task.settings.identity()])


def _output_fingerprint(path: Path, by_content: bool) -> str | None:
    return fingerprint(path, by_content=by_content, without=guests(path) if path.is_dir() else ())


def record_path(output: Path) -> Path:
    """Return where an output's record lies, which is never inside a Zarr."""
    real, host = Path(os.path.realpath(output)), outermost(output)
    if host == real:
        return output.parent / ".regio" / f"{output.name}.json"
    return host.parent / ".regio" / f"{'+'.join(real.relative_to(host.parent).parts)}.json"


def saved_beside(output: Path) -> dict[str, Any]:
    """Return the record of an output as it is stored, whatever work that came from."""
    try:
        return json.loads(record_path(output).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}


class Record:
    """What is known of some outputs, provided that they were made under the same key.

    Args:
        beside: The output that the record is named after.
        key: Returns a digest of the work; of its folders' content if it is passed True.

    Attributes:
        notes: Whatever was saved along with them.
    """

    def __init__(self, beside: Path, key: Callable[[bool], str]) -> None:
        self._path, self._key = record_path(beside), key
        saved = saved_beside(beside)
        if saved and saved.get("key") != key(False) and saved.get("content_key") != key(True):
            saved = {}
        self._outputs: dict[str, str | None] = saved.get("outputs", {})
        self._contents: dict[str, str | None] = saved.get("contents", {})
        self.notes: dict[str, Any] = saved.get("notes", {})

    def holds(self, output: Path) -> bool:
        """Return whether an output is still as it was written."""
        name = self._name(output)
        if REGION in name and name not in self._outputs:  # It stands for a file for each region.
            pattern = re.escape(name).replace(re.escape(REGION), r"[\w-]+")
            written = [self._path.parent / other for other in self._outputs if re.fullmatch(pattern, other)]
            return bool(written) and all(self.holds(Path(os.path.normpath(path))) for path in written)
        return any(
            known.get(name) is not None and known[name] == _output_fingerprint(output, by_content)
            for known, by_content in ((self._outputs, False), (self._contents, True))
        )

    def check_replaceable(self, output: Path) -> None:
        """Refuse to replace anything but what this same work wrote."""
        if self._name(output) not in self._outputs:
            check_absent(output, ", and is not from this input with these settings")
        elif not self.holds(output):
            check_absent(output, ", and has been changed since it was written")

    def save(self, drafts: Mapping[Path, Path]) -> None:
        """Record outputs from their drafts, so that no kill can leave one in place but unknown."""
        for output, draft in drafts.items():
            self._outputs[self._name(output)] = _output_fingerprint(draft, False)
            if draft.is_dir():
                self._contents[self._name(output)] = _output_fingerprint(draft, True)
        keys = {"key": self._key(False), "content_key": self._key(True)}
        known = {"outputs": self._outputs, "contents": self._contents}
        with atomic(self._path) as draft:
            draft.write_text(json.dumps({**keys, **known, "notes": self.notes}))

    def _name(self, output: Path) -> str:
        return os.path.relpath(output, self._path.parent)
