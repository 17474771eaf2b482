"""A table that all inputs of a batch share. A rerun may extend it, but never cuts it short."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..export.tables import Row, as_rows, write_rows
from ..export.text import spreadsheet_text
from ..io import atomic
from ..io.fingerprints import digest
from .manifest import Record, saved_beside
from .outputs import check_absent
from .tasks import TABLES, Request, Task


class Table:
    """The rows of each task: new ones, or else those that the table already has.

    Attributes:
        note: Where a task's record keeps its rows of this table.

    Raises:
        InputError: Without ``--force``, if the file there is not this batch's own.
    """

    def __init__(self, kind: str, path: Path, request: Request, tasks: Sequence[Task]) -> None:
        self._path, self.note = path, TABLES[kind]
        self._record = Record(path, lambda _: digest(request.settings.identity()))
        sources = sorted({digest(str(task.source.resolve())) for task in tasks})
        earlier = _read(path) if self._record.holds(path) else []
        # Where the inputs have moved, the records beside their masks show that the rows are theirs.
        is_ours = set(self._record.notes.get("sources", ())) <= set(sources) or _are_recorded(
            earlier, tasks, self.note
        )
        if not request.force:
            self._record.check_replaceable(path)
            if not is_ours:
                check_absent(path, ", and has rows of other inputs")
        self._record.notes["sources"] = sources
        self._rows: dict[str, dict[str, list[Row]]] = {spreadsheet_text(task.name): {} for task in tasks}
        for row in earlier if is_ours else ():
            self._rows.setdefault(row["file"], {}).setdefault(row.get("frame", ""), []).append(row)
        self._names: dict[str, None] = {}

    def has_rows(self, task: Task) -> bool:
        """Return whether there are rows of a task."""
        name, frame = _place(task)
        return bool(self._rows[name].get(frame)) if frame else any(self._rows[name].values())

    def put(self, task: Task, columns: Mapping[str, Any]) -> None:
        """Set the rows of a task."""
        name, frame = _place(task)
        if not frame:  # A time series is one task.
            self._rows[name].clear()
        self._rows[name][frame] = as_rows(columns)
        self._names |= dict.fromkeys(columns)

    def save(self) -> None:
        """Write the table, unless every task has failed."""
        if not self._names:
            return
        rows = [
            row
            for frames in self._rows.values()
            for frame in sorted(frames, key=lambda frame: int(frame or 0))
            for row in frames[frame]
        ]
        with atomic(self._path) as draft:
            write_rows(draft, rows, self._names)
            self._record.save({self._path: draft})


def _place(task: Task) -> tuple[str, str]:
    """Return the cells that mark a task's rows."""
    return spreadsheet_text(task.name), str(task.settings.read.get("frame", ""))


def _read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]


def _are_recorded(rows: Iterable[Row], tasks: Sequence[Task], note: str) -> bool:
    recorded = {
        frozenset(row.items())
        for task in tasks
        for row in as_rows(saved_beside(task.outputs["mask"]).get("notes", {}).get(note, {}))
    }
    return all(frozenset(row.items()) in recorded for row in rows)
