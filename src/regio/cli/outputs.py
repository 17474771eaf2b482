"""Checking a job's outputs before the work, and writing them after it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import export, io, plot
from ..errors import InputError
from ..export import formats
from ..image import Array, Geometry, Image
from ..report import save_report
from .jobs import Job

if TYPE_CHECKING:
    from ..result import Result

_ON_GRID: dict[str, io.Kind] = {"mask": "mask", "membership": "membership", "labels": "labels"}


def check_output(kind: str, path: Path, geometry: Geometry | None = None) -> None:
    """Refuse an output that cannot be written; with `geometry`, one that does not suit the input either."""
    if kind in _ON_GRID:
        return io.check_writable(path, geometry, _ON_GRID[kind])
    io.check_target(path, geometry)
    if kind in formats.SUFFIXES:
        formats.check_export(kind, path, None if geometry is None else geometry.shape)


def check_absent(path: Path, reason: str = "") -> None:
    """Refuse to replace an output."""
    if os.path.lexists(path):
        raise InputError(f"{str(path)!r} exists{reason}. Pass --force to replace it.")


@dataclass
class Products:
    """A job's result, and what is derived from it when first wanted."""

    job: Job
    image: Image
    result: Result

    @cached_property
    def labels(self) -> Array:
        """The parts."""
        return export.label_parts(self.result, split=self.job.settings.split)

    @cached_property
    def table(self) -> dict[str, Any]:
        """Their measurements."""
        return export.measure(self.image, self.labels)

    @property
    def has_parts(self) -> bool:
        """Whether an output needs the parts anyway."""
        return self.job.settings.split or bool(
            self.job.outputs.keys() & {"labels", "contours", "csv", "report"}
        )

    def rows(self) -> dict[str, list[Any]]:
        """Return the measurements, with columns that say which input they are from."""
        origin: dict[str, Any] = {"file": self.job.name}
        if "frame" in self.job.settings.read:
            origin["frame"] = self.job.settings.read["frame"]
        columns = {name: [value] * len(self.table["label"]) for name, value in origin.items()}
        return columns | {name: column.tolist() for name, column in self.table.items()}

    def write(self, kind: str, path: Path) -> None:
        """Write one kind of output."""
        image, result, geometry = self.image, self.result, self.result.geometry
        match kind:
            case "mask":
                io.write(path, result)
            case "membership":
                io.write(path, result.membership, geometry)
            case "labels":
                io.write(path, self.labels, geometry)
            case "overlay":
                plot.write_overlay(path, image, self.labels if self.job.settings.split else result)
            case "cutout":
                export.write_cutout(path, image, result)
            case "contours":
                export.write_contours(path, self.labels, geometry=geometry, title=self.job.title)
            case "mesh":
                export.write_mesh(path, result)
            case "csv":
                export.write_csv(path, self.rows())
            case "report":
                save_report(path, result, self.job.settings, self.table)
