"""The widget's controls and their layout. They do nothing by themselves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QImage, QPainter, QPixmap
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFrame,
    QGridLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from ..image import Array
from .advanced import AdvancedSettings
from .chooser import ImageChooser
from .counting import Counting
from .extras import PLOT_SIZE, PLOT_ZOOM
from .layers import BOX_COLOUR, STROKE_COLOURS
from .prompts import BRUSHES

_HEADING = "font-weight: bold; margin-top: 6px"
_TOOLS = {
    "object": ("Paint object", "Paint a stroke inside the object"),
    "background": ("Paint background", "Paint a stroke on what is not the object"),
    "box": ("Draw box", "Drag a box around the object"),
    "erase": ("Erase strokes", "Rub out strokes. Ctrl+Z undoes the last one"),
    "probe": ("Pick a point for local densities", "Click on the image to see the densities in its window"),
}
_VIEWS = {
    "membership": "The soft mask, from 0 to 1. It is not a probability",
    "scales": "The size of window that suits each voxel",
    "densities": "How the values of the object and of the background are distributed",
    "surface": "The surface of the object in a volume, in 3D",
}
_OBJECT_SAVES = {"objects": "Save the numbered objects", "table": "Save a row for each object, as CSV"}
_SAVES = {
    "mask": "Save the mask on the grid of the image",
    "strokes": "Save the strokes, for regio segment --seeds",
    "settings": "Save the settings, for regio segment --settings",
}


class Panel(QScrollArea):
    """Every control, from top to bottom in the order that they are needed."""

    def __init__(self, chooser: ImageChooser, regions: QWidget) -> None:
        super().__init__()
        self.chooser = chooser
        self.segment = _button("Segment", "Find the object afresh, from the box and strokes if there are any")
        self.segment.setStyleSheet("font-weight: bold; padding: 7px")
        self.tools = {name: _button(*texts) for name, texts in _TOOLS.items()}
        for tool in self.tools.values():
            tool.setCheckable(True)
        colours = {"box": BOX_COLOUR} | {name: STROKE_COLOURS[label] for name, label in BRUSHES.items()}
        for name, colour in colours.items():
            swatch = QPixmap(15, 10)
            swatch.fill(Qt.GlobalColor.transparent)
            with QPainter(swatch) as painter:
                painter.fillRect(0, 0, 10, 10, QColor(colour))
            self.tools[name].setIcon(QIcon(swatch))
        self.progress = QProgressBar(textVisible=False)
        self.cancel = _button("Cancel", "Stop, and keep the mask as it is")
        self.status = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.status.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.readings = QComboBox()
        self.readings.setToolTip("Other things in this image that you may have meant")
        self.all_frames = _button("Segment all frames", "Follow this object, or read every frame as this one")
        self.inside = _button("Segment inside this result", "Keep this mask, and find an object within it")
        self.new = _button("New object", "Keep this mask, and start on another object")
        self.clear = _button("Clear", "Remove this object's box, strokes and mask")
        self.views = {name: QCheckBox(name.capitalize()) for name in _VIEWS}
        for name, tip in _VIEWS.items():
            self.views[name].setToolTip(tip)
        self.plot = QLabel()
        self._picture: Array | None = None
        self.saves = {
            name: _button(f"{name.capitalize()}…", tip) for name, tip in (_SAVES | _OBJECT_SAVES).items()
        }
        self.count, self.counting = QCheckBox("Count and measure"), Counting()
        self.count.setStyleSheet(_HEADING)
        self.counted = _grid([self.counting, _grid([self.saves[name] for name in _OBJECT_SAVES], 2)], 1)
        self.advanced = AdvancedSettings()
        self.fold = QCheckBox("Advanced settings")
        self.fold.setStyleSheet(_HEADING)
        self.fold.toggled.connect(self.advanced.setVisible)
        self.many = QCheckBox("Many regions")
        self.many.setStyleSheet(_HEADING)
        self.many.toggled.connect(regions.setVisible)
        self.activity = _grid([self.progress, self.cancel], 2)
        # The controls below must not jump at every stroke.
        policy = self.activity.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.activity.setSizePolicy(policy)

        column = QVBoxLayout(content := QWidget())
        for row in (
            chooser,
            self.segment,
            _heading("Point out the object, or correct it"),
            _grid([self.tools[name] for name in ("object", "background", "box", "erase")], 2),
            self.status,
            self.readings,
            self.activity,
            self.all_frames,
            self.inside,
            _grid([self.new, self.clear], 2),
            _heading("Save"),
            _grid([self.saves[name] for name in _SAVES], 3),
            _heading("Show"),
            _grid(self.views.values(), 2),
            self.plot,
            self.tools["probe"],
            self.count,
            self.counted,
            self.many,
            regions,
            self.fold,
            self.advanced,
        ):
            column.addWidget(row)
        column.addStretch()
        self.advanced.hide()
        regions.hide()
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumWidth(PLOT_SIZE[0] + 40)

    def show_readings(self, readings: Sequence[Mapping[str, Any]]) -> None:
        """Offer these arguments of `regio.segment`, or hide the choice if there are none."""
        self.readings.clear()
        self.readings.addItem("Did you mean…")
        for reading in readings:
            words = ", ".join(str(value) for value in reading.values() if value != "auto")
            self.readings.addItem(f"{words} objects" if words else "the automatic choice", dict(reading))
        self.readings.setVisible(bool(readings))

    def show_plot(self, picture: Array | None) -> None:
        """Show an RGBA picture of the densities, or none."""
        if picture is not None and picture is not self._picture:
            height, width, _ = picture.shape
            pixmap = QPixmap.fromImage(QImage(picture.data, width, height, QImage.Format.Format_RGBA8888))
            pixmap.setDevicePixelRatio(PLOT_ZOOM)
            self.plot.setPixmap(pixmap)
        self._picture = picture
        self.plot.setVisible(picture is not None)


def _button(text: str, tip: str) -> QPushButton:
    button = QPushButton(text)
    button.setToolTip(tip)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves the keyboard with the canvas
    return button


def _heading(text: str) -> QLabel:
    label = QLabel(text, indent=0)
    label.setStyleSheet(_HEADING)
    return label


def _grid(controls: Iterable[QWidget], columns: int) -> QWidget:
    grid = QGridLayout(holder := QWidget())
    grid.setContentsMargins(0, 0, 0, 0)
    for index, control in enumerate(controls):
        grid.addWidget(control, *divmod(index, columns))
        grid.setColumnStretch(index % columns, 1)
    return holder
