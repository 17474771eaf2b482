"""What ``regio partition`` makes of one image."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import export, io, plot
from ..export.pictures import save_picture
from ..export.tables import joined, with_origin
from ..image import Array, Image
from ..report import save_report
from .tasks import REGION, Task

if TYPE_CHECKING:
    from ..result import Partition


@dataclass
class RegionProducts:
    """As `Products`, for a partition. Its arrays may be in chunks."""

    task: Task
    image: Image
    result: Partition
    dpi: None = None

    @cached_property
    def table(self) -> dict[str, Any]:
        """The regions' sizes."""
        return export.region_sizes(self.result)

    @property
    def warnings(self) -> Sequence[str]:
        """What the user should know."""
        return self.result.warnings

    @property
    def meshes(self) -> dict[str, Path]:
        """The file of each region's mesh, under the kind that `write` takes. Its name is made harmless."""
        if (template := self.task.outputs.get("mesh")) is None:
            return {}
        stems = {
            value: re.sub(r"[^\w-]+", "_", name.removeprefix("Region ")).strip("_-")[:60]
            for value, (name, _) in self.result.legend.items()
        }
        uses = Counter(stem.casefold() for stem in stems.values())
        if max(uses.values()) > 1 or "" in uses:
            stems = {value: f"{value}_{stem}".rstrip("_") for value, stem in stems.items()}
        return {f"mesh {value}": Path(str(template).replace(REGION, stem)) for value, stem in stems.items()}

    def rows(self, kind: str) -> dict[str, list[Any]]:
        """Return the rows of the table."""
        table = {**self.table, "warnings": [" ".join(self.warnings)] * len(self.result.legend)}
        return joined([with_origin(table, self.task.name, self.task.settings.read.get("frame"))])

    def on_grid(self, kind: str) -> Array:
        """Return the label map."""
        return self.result.regions

    def overlay(self, max_side: int = 2048) -> Array:
        """Return the overlay's colours."""
        display = self.task.settings.outputs.get("display")
        return plot.render_overlay(self.image, self.result, max_side=max_side, display=display)

    def write(self, kind: str, path: Path) -> None:
        """Write one kind of output."""
        result, settings = self.result, self.task.settings
        match kind.split():
            case ["mask"]:
                io.write(path, result)
            case ["overlay"]:
                save_picture(path, self.overlay())
            case ["contours"]:
                export.write_contours(path, result, title=self.task.title)
            case ["mesh", value]:
                mask, most = result.regions == int(value), settings.outputs.get("max_faces")
                export.write_mesh(path, mask, geometry=result.geometry, max_faces=most)
            case ["csv"]:
                export.write_csv(path, self.rows(kind))
            case ["report"]:
                save_report(path, result, settings, self.table)
