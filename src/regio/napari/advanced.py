"""The settings that most people never need."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from qtpy.QtCore import QRegularExpression, Signal  # type: ignore[attr-defined]
from qtpy.QtGui import QRegularExpressionValidator
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from ..core.configuration import from_json
from ..models import Adaptive, Gaussian, Parzen

_NUMBER_OR_NOTHING = QRegularExpression(r"(-?[0-9]*\.?[0-9]+(e[-+]?[0-9]+)?)?")
_MODELS = {"Gaussian": Gaussian, "Parzen": Parzen}


class AdvancedSettings(QWidget):
    """A form for the arguments of `regio.segment`.

    Signals:
        edited: The user has changed a setting.
    """

    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.foreground = _choice("auto", "bright", "dark")
        self.objects = _choice("auto", "thin", "small", "large")
        self.low, self.high = (QLineEdit(placeholderText=text) for text in ("lowest", "highest"))
        ends = QHBoxLayout(interval := QWidget())
        ends.setContentsMargins(0, 0, 0, 0)
        for end in (self.low, self.high):
            ends.addWidget(end)
            end.setValidator(QRegularExpressionValidator(_NUMBER_OR_NOTHING, end))
            end.editingFinished.connect(self._on_edit)
        self.model = _choice("auto", *_MODELS)
        self.window_kind = _choice("whole image", "fixed", "adaptive")
        self.window_size = QDoubleSpinBox(minimum=0.5, maximum=9999, value=16, decimals=1, suffix=" voxels")
        # The lowest value of a spin box can be shown as a word.
        self.smoothness = QDoubleSpinBox(minimum=0, maximum=999, singleStep=0.5)
        self.smoothness.setSpecialValueText("auto")
        self.min_size = QSpinBox(maximum=10**9, singleStep=10, suffix=" voxels")
        self.min_size.setSpecialValueText("any size")
        self.fill_holes = QCheckBox()
        self.in_use = QLabel(wordWrap=True)

        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        for label, field, tip in (
            ("Object is", self.foreground, "Which region is the object, when there is no box or stroke"),
            ("Objects are", self.objects, "A hint. With thin or small, a box means all such things in it"),
            ("Intensities", interval, "The object has only these values, in the file's units"),
            ("Model", self.model, "Gaussian: a region has a mean. Parzen: a density of any shape"),
            ("Window", self.window_kind, "Where a region's statistics come from. Choose a model first"),
            ("Window size", self.window_size, "A standard deviation, in voxels of the finest axis"),
            ("Smoothness", self.smoothness, "The cost of boundary. Higher gives a simpler outline"),
            ("Smallest object", self.min_size, "Drop the objects that are smaller"),
            ("Fill holes", self.fill_holes, "Fill the background that the object encloses"),
        ):
            field.setToolTip(tip)
            self._form.addRow(label, field)
        self._form.addRow(self.in_use)

        for choice in (self.foreground, self.objects, self.model, self.window_kind):
            choice.currentIndexChanged.connect(self._on_edit)
        for number in (self.window_size, self.smoothness, self.min_size):
            number.setKeyboardTracking(False)
            number.valueChanged.connect(self._on_edit)
        self.fill_holes.toggled.connect(self._on_edit)
        self._on_edit()

    def options(self) -> dict[str, Any]:
        """Return the form as arguments of `regio.segment`."""
        kind = _MODELS.get(self.model.currentText())
        window = (None, self.window_size.value(), Adaptive())[self.window_kind.currentIndex()]
        ends = tuple(
            float(end.text()) if end.text() and end.hasAcceptableInput() else None
            for end in (self.low, self.high)
        )
        return {
            "foreground": self.foreground.currentText(),
            "objects": self.objects.currentText(),
            "intensity_range": None if ends == (None, None) else ends,
            "model": "auto" if kind is None else kind(window),
            "smoothness": self.smoothness.value() or "auto",
            "min_size": self.min_size.value(),
            "fill_holes": self.fill_holes.isChecked(),
        }

    def restore(self, options: Mapping[str, Any]) -> None:
        """Undo `options`, without signalling."""
        self.blockSignals(True)
        self.foreground.setCurrentText(options["foreground"])
        self.objects.setCurrentText(options["objects"])
        for end, value in zip((self.low, self.high), options["intensity_range"] or (None, None), strict=True):
            end.setText("" if value is None else f"{value:.15g}")
        model = options["model"]
        self.model.setCurrentText(model if model == "auto" else type(model).__name__)
        window = getattr(model, "window", None)
        self.window_kind.setCurrentIndex(0 if window is None else 2 if isinstance(window, Adaptive) else 1)
        if isinstance(window, float):
            self.window_size.setValue(window)
        self.smoothness.setValue(0 if options["smoothness"] == "auto" else options["smoothness"])
        self.min_size.setValue(options["min_size"])
        self.fill_holes.setChecked(options["fill_holes"])
        self.blockSignals(False)

    def describe(self, settings: Mapping[str, Any] | None) -> None:
        """Say what a result's automatic choices came to, or nothing if there is no result."""
        text = ""
        if settings is not None:
            model = from_json(settings["model"])
            size = f"{model.window:.3g}" if isinstance(model.window, float) else model.window
            window = "adaptive" if isinstance(size, Adaptive) else size or "none"
            text = f"In use: {type(model).__name__}, window {window}, smoothness {settings['smoothness']:.3g}"
        self.in_use.setText(text)

    def _on_edit(self) -> None:
        chosen = self.model.currentText() in _MODELS
        self.window_kind.setEnabled(chosen)
        self.window_kind.setItemText(0, "whole image" if chosen else "auto")
        self._form.setRowVisible(self.window_size, chosen and self.window_kind.currentText() == "fixed")
        if not chosen:
            self.window_kind.setCurrentIndex(0)
        self.edited.emit()


def _choice(*words: str) -> QComboBox:
    box = QComboBox()
    box.addItems(words)
    return box
