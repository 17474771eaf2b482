"""Any number of regions: a named brush for each, and one label map that follows the strokes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.utils import DirectLabelColormap
from napari.utils.notifications import show_error, show_info
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QFileDialog,
    QGridLayout,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QSpinBox,
    QWidget,
)

from .. import export, io
from ..api import partition
from ..errors import InputError
from ..image import Array
from ..pipeline.legend import legend_for
from ..regions.numbering import MOST_REGIONS
from ..result import Legend, Partition
from .chooser import ImageChooser
from .history import Snapshot
from .layers import MASK_COLOURS, Layers
from .prompts import Prompts
from .runner import Runner
from .source import LayerImage, level_shapes

_HINT = "Pick a region and paint in it. Paint round them all with one more. Double-click to rename."
Answer = tuple[Snapshot, Partition]


class Regions(QWidget):
    """The brushes of the chosen image, and its partition. Another image, level or frame starts anew.

    Attributes:
        history: A solve from nothing, and the last correction of it, which is on screen.
    """

    def __init__(self, viewer: Any, chooser: ImageChooser) -> None:
        super().__init__()
        self._viewer, self._chooser, self._chosen = viewer, chooser, ()
        self.history: list[Answer] = []
        self.solver = Runner()
        self.brushes, self.status = (
            QListWidget(),
            QLabel(_HINT, wordWrap=True, textFormat=Qt.TextFormat.PlainText),
        )
        self.brushes.setMaximumHeight(130)
        self.count = QSpinBox(minimum=2, maximum=MOST_REGIONS, value=3)
        self.add, self.afresh = QPushButton("Add region"), QPushButton("Grow afresh")
        self.phases, self.saving = QPushButton("Find phases"), QPushButton("Save regions…")
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self.brushes, 0, 0, 1, 2)
        for index, control in enumerate((self.add, self.afresh, self.count, self.phases), start=2):
            grid.addWidget(control, *divmod(index, 2))
        grid.addWidget(self.status, 3, 0, 1, 2)
        grid.addWidget(self.saving, 4, 0, 1, 2)
        self._list(2)

        self.brushes.itemClicked.connect(lambda item: self.equip(self.brushes.row(item) + 1))
        self.add.clicked.connect(lambda: self.equip(min(self.brushes.count() + 1, MOST_REGIONS)))
        self.afresh.clicked.connect(lambda: self._start(None))
        self.phases.clicked.connect(lambda: self._start(self.count.value()))
        self.saving.clicked.connect(self._ask_and_save)
        self.solver.yielded.connect(self._on_solved)
        self.solver.failed.connect(lambda error: self.status.setText(str(error)))

    @property
    def legend(self) -> Legend:
        """The listed regions."""
        rows = range(self.brushes.count())
        names = {row + 1: name for row in rows if (name := self.brushes.item(row).text().strip())}
        return legend_for([row + 1 for row in rows], names)

    def equip(self, region: int) -> None:
        """Make the mouse the brush of a region, from 1."""
        self._list(region)
        self.brushes.setCurrentRow(region - 1)
        if self._begin():
            self._viewer.dims.ndisplay = 2  # one draws on a slice
            layer = self._prompts.equip("object")
            layer.colormap, layer.selected_label = self._colours(), region
            self._viewer.layers.selection.active = layer

    def save(self, path: str | Path) -> None:
        """Write the regions under their present names, or their sizes to a .csv, and notify the user."""
        try:
            if not self.history:
                raise InputError("There are no regions to save yet. Paint two, or find phases.")
            result, legend = self.history[-1][1], self.legend
            result = replace(result, legend={value: legend[value] for value in result.legend})
            if Path(path).suffix.lower() == ".csv":
                io.check_target(path, result.geometry)
                export.write_csv(path, export.region_sizes(result))
            else:
                io.write(path, result)
            show_info(f"Saved the regions as {Path(path).name}.")
        except InputError as error:
            show_error(str(error))

    def _begin(self) -> bool:
        """Return whether there is an image to work on, with layers of its own."""
        chooser = self._chooser
        if chooser.layer is None:
            return False
        chosen: Any = (chooser.layer, level_shapes(chooser.layer), chooser.level, chooser.frame)
        if chosen != self._chosen:
            try:
                source = chooser.source()
            except InputError as error:
                show_error(str(error))
                return False
            if self._chosen:
                self._prompts.blockSignals(True)
            self.solver.cancel()
            self._source: LayerImage = source
            self._chosen, self.history = chosen, []
            self.layers = Layers(self._viewer, chooser.layer.name, source, MASK_COLOURS[0], "region ")
            self.layers.show_masks({})  # made now, since adding a layer would interrupt a stroke
            self._prompts: Prompts = Prompts(self.layers, source.shape)
            self._prompts.edited.connect(self._on_strokes)
        return True

    def _start(self, count: int | None) -> None:
        if self._begin():
            self._source = self._chooser.source()  # the layer's data may have changed
            self._solve([], count)

    def _on_strokes(self) -> None:
        snapshot = Snapshot(self._source, {}, seeds=self._prompts.seeds)
        kept = [answer for answer in self.history if snapshot.adds_to(answer[0])]
        # A correction could not say that a new region is the one that surrounds the others.
        if kept and (kept[0][0].seeds is None or {*_painted(snapshot.seeds)} <= kept[-1][1].legend.keys()):
            self._solve(kept, None)
        else:
            self._solve([], None)

    def _solve(self, kept: list[Answer], count: int | None) -> None:
        seeds = None if count else self._prompts.seeds
        if not (kept or count) and len(_painted(seeds)) < 2:
            self.solver.cancel()
            self._on_solved([])
            return
        self.status.setText("Working…")
        self.solver.start(_solved(self._source, seeds, count, kept))

    def _on_solved(self, history: list[Answer]) -> None:
        self.history = history
        results = [result for _, result in history[-1:]]
        self._list(max((max(result.legend) for result in results), default=0))
        self.layers.show_masks({self._source.frame: results[0].regions} if results else {})
        self.layers.get("mask").colormap = self._colours()
        self.status.setText(" ".join(warning for result in results for warning in result.warnings) or _HINT)

    def _list(self, count: int) -> None:
        for name, colour in legend_for(range(self.brushes.count() + 1, count + 1)).values():
            item = QListWidgetItem(name)
            item.setData(Qt.ItemDataRole.DecorationRole, QColor(*colour))
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            self.brushes.addItem(item)

    def _colours(self) -> Any:
        colours: dict[Any, str] = {
            value: f"#{bytes(region.colour).hex()}" for value, region in self.legend.items()
        }
        return DirectLabelColormap(color_dict={0: "transparent", None: "gray", **colours})

    def _ask_and_save(self) -> None:
        path, _filter = QFileDialog.getSaveFileName(self, "Save the regions", "regions.seg.nrrd")
        if path:
            self.save(path)


def _painted(seeds: Array | None) -> list[int]:
    return [] if seeds is None else np.unique(seeds[seeds != 0]).tolist()


def _solved(
    source: LayerImage, seeds: Array | None, count: int | None, kept: list[Answer]
) -> Iterator[list[Answer]]:
    if kept and np.array_equal(kept[-1][0].seeds, seeds):  # type: ignore[arg-type]
        yield kept
        return
    result = partition(source.image, count, seeds=seeds, init=kept[-1][1] if kept else None)
    yield [*kept[:1], (Snapshot(source, {}, seeds=seeds), result)]
