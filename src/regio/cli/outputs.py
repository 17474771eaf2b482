"""Checking a job's outputs before the work, and writing them after it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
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


def check_apart(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse outputs that share a name, or that are, hold or lie in an input."""
    protected = {identity: path for path in inputs for identity in _lineage(path)[:1] if path.exists()}
    holders = {identity: path for path in protected.values() for identity in _lineage(path)}
    seen = set()
    for output in outputs:
        lineage = _lineage(output)
        clashes = [protected[identity] for identity in lineage if identity in protected]
        if output.exists() and lineage[0] in holders:
            clashes.append(holders[lineage[0]])
        if clashes:
            raise InputError(
                f"Writing {str(output)!r} would change the input {str(clashes[0])!r}. Choose another output."
            )
        # Many disks ignore case.
        if (name := os.path.realpath(output).casefold()) in seen:
            raise InputError(f"Two outputs would be written to {str(output)!r}. Give each its own name.")
        seen.add(name)


def check_absent(path: Path, reason: str = "") -> None:
    """Refuse to replace an output."""
    if os.path.lexists(path):
        raise InputError(f"{str(path)!r} exists{reason}. Pass --force to replace it.")


def _lineage(path: Path) -> list[tuple[int, int]]:
    """Identify a file and the folders above it, as far as they exist, whatever links lead to them."""
    real = Path(os.path.realpath(path))
    stats = (place.stat() for place in (real, *real.parents) if place.exists())
    return [(stat.st_dev, stat.st_ino) for stat in stats]


@contextmanager
def staged(outputs: Mapping[str, Path]) -> Iterator[dict[str, Path]]:
    """Yield a draft for each output, and move them into place once all are written, the first one last."""
    with ExitStack() as stack:
        yield {kind: stack.enter_context(io.atomic(path)) for kind, path in outputs.items()}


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
