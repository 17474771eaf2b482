"""Any number of regions: a named brush for each, and one label map that follows the strokes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari.utils import DirectLabelColormap
from napari.utils.notifications import show_error, show_info
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QCheckBox,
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
from ..io.trained_model import SUFFIX, TrainedModel
from ..pipeline.legend import legend_for
from ..regions.numbering import MOST_REGIONS
from ..result import Legend, Partition
from .chooser import ImageChooser
from .history import Snapshot
from .layers import MASK_COLOURS, Layers
from .learning import Lesson, run_on_folder, taught
from .prompts import Prompts
from .runner import Runner
from .source import LayerImage, level_shapes

_HINT = "Pick a region and paint in it. Paint round them all with one more. Double-click to rename."
_ALIKE = "Paint some of what you are looking for, and with another brush some of the rest."
Answer = tuple[Snapshot, Partition]


class _Canvas(NamedTuple):
    """An image, level or frame that has been worked on, with its own layers."""

    chosen: tuple[Any, ...]
    source: LayerImage
    layers: Layers
    prompts: Prompts


class Regions(QWidget):
    """The brushes, and the partition of the chosen image. Each image, level or frame has its own strokes.

    Attributes:
        history: A solve from nothing, and the last correction of it, which is on screen.
        lesson: While all alike are to be found, the model of the strokes on every image.
    """

    def __init__(self, viewer: Any, chooser: ImageChooser) -> None:
        super().__init__()
        self._viewer, self._chooser, self._chosen = viewer, chooser, ()
        self.history: list[Answer] = []
        self._canvases: list[_Canvas] = []
        self.lesson: Lesson | None = None
        self.solver, self.batch = Runner(), Runner()
        self.brushes, self.status = (
            QListWidget(),
            QLabel(_HINT, wordWrap=True, textFormat=Qt.TextFormat.PlainText),
        )
        self.brushes.setMaximumHeight(130)
        self.count = QSpinBox(minimum=2, maximum=MOST_REGIONS, value=3)
        self.add, self.afresh = QPushButton("Add region"), QPushButton("Grow afresh")
        self.phases, self.saving = QPushButton("Find phases"), QPushButton("Save regions…")
        self.alike = QCheckBox("Find all like this")
        self.alike.setToolTip("Learn what the painted regions look like, here and in your other images")
        self.model_saving, self.folder = QPushButton("Save model…"), QPushButton()
        self.progress = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self.brushes, 0, 0, 1, 2)
        for index, control in enumerate((self.add, self.afresh, self.count, self.phases), start=2):
            grid.addWidget(control, *divmod(index, 2))
        for row, wide in ((3, self.alike), (4, self.status), (5, self.saving), (7, self.progress)):
            grid.addWidget(wide, row, 0, 1, 2)
        grid.addWidget(self.model_saving, 6, 0)
        grid.addWidget(self.folder, 6, 1)
        self._list(2)
        self._refresh()

        self.brushes.itemClicked.connect(lambda item: self.equip(self.brushes.row(item) + 1))
        self.add.clicked.connect(lambda: self.equip(min(self.brushes.count() + 1, MOST_REGIONS)))
        self.afresh.clicked.connect(lambda: self._start(None))
        self.phases.clicked.connect(lambda: self._start(self.count.value()))
        self.saving.clicked.connect(self._ask_and_save)
        self.alike.clicked.connect(lambda: self._start(None))
        self.model_saving.clicked.connect(self._ask_and_save_model)
        self.folder.clicked.connect(self._ask_and_run)
        # It waits a turn, since the choice changes while napari is adding or removing a layer.
        later = QTimer(self, singleShot=True, interval=0)
        later.timeout.connect(self._on_chosen)
        for signal in (chooser.chosen, chooser.channels_toggled):
            signal.connect(later.start)
        self.solver.yielded.connect(
            lambda value: (self._on_solved if isinstance(value, list) else self._on_taught)(value)
        )
        self.batch.yielded.connect(self.progress.setText)
        for runner, label in ((self.solver, self.status), (self.batch, self.progress)):
            runner.failed.connect(lambda error, label=label: label.setText(str(error)))
            runner.toggled.connect(self._refresh)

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

    def save_model(self, path: str | Path) -> None:
        """Write the model under the regions' present names, and notify the user."""
        try:
            self._model().save(path)
            show_info(f"Saved. Use it with: regio partition IMAGES -o regions/ --model {Path(path).name}")
        except InputError as error:
            show_error(str(error))

    def run(self, folder: str | Path, output: str | Path) -> None:
        """Apply the model to the images of a folder, while painting goes on."""
        self.batch.start(run_on_folder(self._model(), self._source, Path(folder), Path(output)))

    def _model(self) -> TrainedModel:
        if self.lesson is None:
            raise InputError("There is no model yet. Tick Find all like this, and paint two regions.")
        model, legend = self.lesson.model, self.legend
        return replace(model, names=tuple(legend[value].name for value in model.regions))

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
            self._canvases = [each for each in self._canvases if _is_shown(each, self._viewer)]
            if not any(each.chosen == chosen for each in self._canvases):
                layers = Layers(self._viewer, chooser.layer.name, source, MASK_COLOURS[0], "region ")
                layers.show_masks({})  # made now, since adding a layer would interrupt a stroke
                self._canvases.append(_Canvas(chosen, source, layers, Prompts(layers, source.shape)))
                self._canvases[-1].prompts.edited.connect(self._on_strokes)
            for each in self._canvases:
                each.layers.set_visible(("mask", "strokes"), each.chosen == chosen)
                if each.chosen == chosen:
                    self.layers, self._prompts = each.layers, each.prompts
            self._prompts.blockSignals(False)
        return True

    def _on_chosen(self) -> None:
        if self.alike.isChecked():
            self._start(None)

    def _start(self, count: int | None) -> None:
        if self._begin():
            self._source = self._chooser.source()  # the layer's data may have changed
            self._solve([], count)
        self._refresh()

    def _on_strokes(self) -> None:
        snapshot = Snapshot(self._source, {}, seeds=self._prompts.seeds)
        kept = [answer for answer in self.history if snapshot.adds_to(answer[0])]
        # A correction could not say that a new region is the one that surrounds the others.
        if kept and (kept[0][0].seeds is None or {*_painted(snapshot.seeds)} <= kept[-1][1].legend.keys()):
            self._solve(kept, None)
        else:
            self._solve([], None)

    def _solve(self, kept: list[Answer], count: int | None) -> None:
        if self.alike.isChecked():
            painted = [
                (self._source if each.chosen == self._chosen else each.source, each.prompts.seeds)
                for each in self._canvases
                if _is_shown(each, self._viewer)
                and each.layers.get("strokes") is not None
                and each.prompts.seeds is not None
            ]
            self.status.setText("Learning…")
            self.solver.start(taught(self._source, painted, self.lesson))
            return
        seeds, self.lesson = None if count else self._prompts.seeds, None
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

    def _on_taught(self, lesson: Lesson | None) -> None:
        self.lesson = lesson
        self._on_solved([(Snapshot(self._source, {}), lesson.result)] if lesson else [])
        if lesson is None:
            self.status.setText(_ALIKE)
        else:
            advice = " ".join(lesson.result.warnings) or "Paint where it is wrong, or open another image."
            self.status.setText(
                f"Learnt from {lesson.num_images} image{'s' * (lesson.num_images > 1)}. {advice}"
            )

    def _refresh(self) -> None:
        is_learning = self.alike.isChecked()
        for control in (self.afresh, self.count, self.phases):
            control.setEnabled(not is_learning)
        for button in (self.model_saving, self.folder):
            button.setVisible(is_learning or self.batch.busy)
            button.setEnabled(self.lesson is not None and not self.solver.busy)
        self.folder.setText("Stop the run" if self.batch.busy else "Run on folder…")
        self.folder.setEnabled(self.folder.isEnabled() or self.batch.busy)
        self.progress.setVisible(self.batch.busy or bool(self.progress.text()))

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

    def _ask_and_save_model(self) -> None:
        path, _filter = QFileDialog.getSaveFileName(self, "Save the model", f"model{SUFFIX}", f"*{SUFFIX}")
        if path:
            self.save_model(path)

    def _ask_and_run(self) -> None:
        if self.batch.busy:
            self.batch.cancel()
            self.progress.setText("Stopped. Another run into the same folder skips what is done.")
        elif (folder := QFileDialog.getExistingDirectory(self, "The folder of images")) and (
            output := QFileDialog.getExistingDirectory(self, "Another folder, for the regions", folder)
        ):
            self.run(folder, output)


def _is_shown(canvas: _Canvas, viewer: Any) -> bool:
    layer, shapes, *_ = canvas.chosen
    return layer in viewer.layers and level_shapes(layer) == shapes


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
