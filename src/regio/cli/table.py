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
from .jobs import TABLES, Job, Request
from .ledger import Record, saved_beside
from .outputs import check_absent


class Table:
    """The rows of each job: new ones, or else those that the table already has.

    Attributes:
        note: Where a job's record keeps its rows of this table.

    Raises:
        InputError: Without ``--force``, if the file there is not this batch's own.
    """

    def __init__(self, kind: str, path: Path, request: Request, jobs: Sequence[Job]) -> None:
        self._path, self.note = path, TABLES[kind]
        self._record = Record(path, lambda _: digest(request.settings.identity()))
        sources = sorted({digest(str(job.source.resolve())) for job in jobs})
        earlier = _read(path) if self._record.holds(path) else []
        # Where the inputs have moved, the records beside their masks show that the rows are theirs.
        is_ours = set(self._record.notes.get("sources", ())) <= set(sources) or _are_recorded(
            earlier, jobs, self.note
        )
        if not request.force:
            self._record.check_replaceable(path)
            if not is_ours:
                check_absent(path, ", and has rows of other inputs")
        self._record.notes["sources"] = sources
        self._rows: dict[str, dict[str, list[Row]]] = {spreadsheet_text(job.name): {} for job in jobs}
        for row in earlier if is_ours else ():
            self._rows.setdefault(row["file"], {}).setdefault(row.get("frame", ""), []).append(row)
        self._names: dict[str, None] = {}

    def has_rows(self, job: Job) -> bool:
        """Return whether there are rows of a job."""
        name, frame = _place(job)
        return bool(self._rows[name].get(frame)) if frame else any(self._rows[name].values())

    def put(self, job: Job, columns: Mapping[str, Any]) -> None:
        """Set the rows of a job."""
        name, frame = _place(job)
        if not frame:  # A time series is one job.
            self._rows[name].clear()
        self._rows[name][frame] = as_rows(columns)
        self._names |= dict.fromkeys(columns)

    def save(self) -> None:
        """Write the table, unless every job has failed."""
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


def _place(job: Job) -> tuple[str, str]:
    """Return the cells that mark a job's rows."""
    return spreadsheet_text(job.name), str(job.settings.read.get("frame", ""))


def _read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]


def _are_recorded(rows: Iterable[Row], jobs: Sequence[Job], note: str) -> bool:
    recorded = {
        frozenset(row.items())
        for job in jobs
        for row in as_rows(saved_beside(job.outputs["mask"]).get("notes", {}).get(note, {}))
    }
    return all(frozenset(row.items()) in recorded for row in rows)
