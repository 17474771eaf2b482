"""Checking a task's outputs before the work, and writing them after it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import export, io, plot
from ..core.configuration import Count, validated
from ..errors import InputError
from ..export import formats
from ..export.cleaning import with_mask
from ..export.grids import length_of
from ..export.pictures import save_picture
from ..export.tables import channel_names, joined, reading_of, with_origin
from ..image import Array, Geometry, Image
from ..io.pages import check_ink
from ..plot.display import limits_of
from ..report import SavedSettings, save_report
from .tasks import TABLES, Task, describe, read_options

if TYPE_CHECKING:
    from ..result import Result

ON_GRID: dict[str, io.Kind] = {"mask": "mask", "membership": "membership", "labels": "labels"}


def check_options(settings: SavedSettings, geometry: Geometry | None = None) -> None:
    """Refuse what would fail only after the work; with `geometry`, a length that the image cannot measure."""
    if "display" in settings.outputs:
        limits_of(settings.outputs["display"])
    if "max_faces" in settings.outputs:
        from ..export.meshes import MaxFaces

        validated("max_faces", settings.outputs["max_faces"], MaxFaces)
        formats.check_decimation()
    if "keep_largest" in settings.clean_up:
        validated("keep_largest", settings.clean_up["keep_largest"], Count)
    if geometry is not None:
        for name in settings.clean_up.keys() & {"diameter", "shrink", "grow"}:
            length_of(name, settings.clean_up[name], geometry)


def check_output(kind: str, path: Path, settings: SavedSettings, geometry: Geometry | None = None) -> None:
    """Refuse an output that cannot be written; with `geometry`, one that does not suit the input either."""
    if kind == "mask" and settings.outputs.get("ink"):
        check_ink(path)
        if geometry is not None and len(geometry.shape) > 2:
            raise InputError(
                "--ink writes pages, and this is a volume. If its slices are pages, pass --axes TYX."
            )
    if kind in ON_GRID:
        return io.check_writable(path, geometry, ON_GRID[kind])
    io.check_target(path, geometry)
    if kind in formats.SUFFIXES:
        formats.check_export(kind, path, None if geometry is None else geometry.shape)


def check_absent(path: Path, reason: str = "") -> None:
    """Refuse to replace an output."""
    if os.path.lexists(path):
        raise InputError(f"{str(path)!r} exists{reason}. Pass --force to replace it.")


@dataclass
class Products:
    """The result of one image or frame, and what is derived from it when first wanted.

    Attributes:
        task: With the frame among its settings, if there is one.
        image: What was segmented.
        found: Its result, before any clean-up.
        dpi: That of the page, for ``--ink``.
    """

    task: Task
    image: Image
    found: Result
    dpi: tuple[float, float] | None = None

    @cached_property
    def labels(self) -> Array:
        """The objects."""
        return export.clean_up(self.found, split=self.task.settings.split, **self.task.settings.clean_up)

    @cached_property
    def result(self) -> Result:
        """The result after clean-up. Splitting alone leaves it as it is."""
        if self.task.settings.clean_up.keys() <= {"diameter"}:
            return self.found
        return with_mask(self.found, self.labels > 0)

    @cached_property
    def table(self) -> dict[str, Any]:
        """The objects' measurements, in the channels that were not segmented too."""
        options = read_options(self.task)
        if "channel" not in options or (header := describe(self.task.source, options)).channels == 1:
            return export.measure(self.image, self.labels)
        chosen = options.pop("channel")
        channels = [io.read(self.task.source, channel=c, **options) for c in range(header.channels)]
        array = np.stack([channel.array for channel in channels])
        image = replace(self.image, array=array, axes=f"C{self.image.axes}", channel_axis=0, rgb=header.rgb)
        table, own = export.measure(image, self.labels), channel_names(image)[chosen]
        return table | {"mean": table[f"mean_{own}"]}

    @property
    def warnings(self) -> Sequence[str]:
        """What the user should know."""
        if self.task.settings.clean_up and self.found.mask.any() and not self.labels.any():
            return (*self.found.warnings, "The clean-up left no object.")
        return self.found.warnings

    @property
    def has_parts(self) -> bool:
        """Whether an output needs the objects anyway."""
        settings, kinds = self.task.settings, self.task.outputs.keys()
        return bool(settings.split or settings.clean_up or kinds & {"labels", "contours", "report", *TABLES})

    def rows(self, kind: str) -> dict[str, list[Any]]:
        """Return the rows of one of `TABLES`."""
        if kind == "csv":
            count = len(self.table["label"])
            table = {**self.table, **{name: [cell] * count for name, cell in reading_of(self.result).items()}}
        else:
            table = export.summarise(self.result, self.labels)
        return joined([with_origin(table, self.task.name, self.task.settings.read.get("frame"))])

    def on_grid(self, kind: str) -> Array:
        """Return the mask, membership or labels."""
        return self.labels if kind == "labels" else getattr(self.result, kind)

    def overlay(self, max_side: int = 2048) -> Array:
        """Return the overlay's colours."""
        settings = self.task.settings
        objects = self.labels if settings.split else self.result
        return plot.render_overlay(
            self.image, objects, max_side=max_side, display=settings.outputs.get("display")
        )

    def write(self, kind: str, path: Path) -> None:
        """Write one kind of output."""
        result, options = self.result, self.task.settings.outputs
        match kind:
            case "mask" if options.get("ink"):
                io.write_ink(path, [result], [self.dpi])
            case "mask" | "membership" | "labels":
                io.write(path, self.on_grid(kind), result.geometry)
            case "overlay":
                save_picture(path, self.overlay())
            case "cutout":
                export.write_cutout(path, self.image, result)
            case "contours":
                export.write_contours(path, self.labels, geometry=result.geometry, title=self.task.title)
            case "mesh":
                export.write_mesh(path, result, max_faces=options.get("max_faces"))
            case "csv" | "summary":
                export.write_csv(path, self.rows(kind))
            case "report":
                save_report(path, result, self.task.settings, self.table)
