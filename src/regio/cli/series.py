"""A time series or a document as one task, whose outputs hold all its frames."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from .. import export, io
from ..errors import InputError
from ..export.pictures import save_picture
from ..export.tables import joined
from ..image import Array
from ..io.pages import check_ink
from ..io.writing import check_frames_writable
from ..plot.overlays import side_by_side
from ..report import save_report
from ..result import array_of
from .outputs import ON_GRID, Products
from .parsing import flag
from .regions import RegionProducts
from .tasks import TABLES, Task

_SHOWN_FRAMES = 6
_SHOWN_SIDE = 512


class FrameStack:
    """What the outputs need of each frame, so that no image has to be kept.

    Raises:
        InputError: If an output cannot hold several frames.
    """

    def __init__(self, task: Task, num_frames: int, tables: Collection[str]) -> None:
        self.task, self.is_document = task, bool(task.settings.outputs.get("ink"))
        for kind, path in task.outputs.items():
            if kind == "mask" and self.is_document:
                check_ink(path, num_frames)
            elif kind in ON_GRID and not self.is_document:
                check_frames_writable(path)
            elif kind not in ("overlay", "report", *TABLES):
                raise InputError(
                    f"{task.title!r} holds {num_frames} frames, and {flag(kind)} holds one. Choose it with "
                    "--frame N, or pass --frame all for a file per frame."
                )
        self.warnings: list[str] = []
        self.sizes: list[int] = []
        self._shown = set(np.linspace(0, num_frames - 1, _SHOWN_FRAMES).round().tolist())
        self._kept: dict[str, list[Any]] = {kind: [] for kind in (*task.outputs, *tables)}
        self._dpi: list[tuple[float, float] | None] = []

    def add(self, frame: Products | RegionProducts) -> None:
        """Take in the next frame."""
        index = len(self.sizes)
        if not index:
            self._first = frame
        self.sizes.append(int(np.count_nonzero(array_of(frame.result))))
        self._dpi.append(frame.dpi)
        self.warnings += [f"frame {index}: {warning}" for warning in frame.warnings]
        for kind, kept in self._kept.items():
            if kind in ON_GRID:
                kept.append(frame.on_grid(kind))
            elif kind in TABLES:
                rows = frame.rows(kind)
                kept.append(rows | {"frame": [index] * len(rows["file"])})
            elif kind == "overlay" and index in self._shown:
                kept.append((frame.overlay(_SHOWN_SIDE), f"frame {index}"))

    def rows(self, kind: str) -> dict[str, list[Any]]:
        """Return the rows of one of `TABLES`."""
        return joined(self._kept[kind])

    def write(self, kind: str, path: Path) -> None:
        """Write one kind of output. The report is that of the first frame."""
        first, kept = self._first, self._kept[kind]
        if kind == "mask" and self.is_document:
            io.write_ink(path, kept, self._dpi)
        elif kind in ON_GRID:
            io.write_frames(path, kept, first.result.geometry)
        elif kind in TABLES:
            export.write_csv(path, self.rows(kind))
        elif kind == "overlay":
            save_picture(path, _sheet(kept, per_row=3 if len(first.result.geometry.shape) == 2 else 1))
        else:
            save_report(path, first.result, self.task.settings, first.table)


def _sheet(panels: list[tuple[Array, str]], per_row: int) -> Array:
    rows = [side_by_side(panels[start : start + per_row]) for start in range(0, len(panels), per_row)]
    width = max(row.shape[1] for row in rows)
    return np.vstack([np.pad(row, [(0, 0), (0, width - row.shape[1]), (0, 0)]) for row in rows])
