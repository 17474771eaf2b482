"""Which layer is segmented, at which resolution, and with which channels."""

from __future__ import annotations

from typing import Any

from napari.layers import Image
from qtpy.QtCore import Signal  # type: ignore[attr-defined]
from qtpy.QtWidgets import QCheckBox, QComboBox, QFormLayout, QWidget

from .layers import DERIVED
from .source import Source, default_level, level_shapes, origin_of


class ImageChooser(QWidget):
    """A list of the viewer's image layers. The other rows appear only for layers that need them.

    Signals:
        chosen: The layer or level has changed.
        channels_toggled: The user has switched between all channels and one.
    """

    chosen = Signal()
    channels_toggled = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._viewer = viewer
        self._layers: list[Any] = []
        self.layer: Any = None
        self.names, self.levels = QComboBox(), QComboBox()
        # A long name must not widen the dock.
        self.names.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.levels.setToolTip("The level of the pyramid that is segmented and saved")
        self.all_channels = QCheckBox("Use all channels of the file")
        self.all_channels.setChecked(True)
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.addRow("Image", self.names)
        self._form.addRow("Resolution", self.levels)
        self._form.addRow(self.all_channels)

        self.names.activated.connect(self._on_name)
        self.levels.activated.connect(self.chosen)
        self.all_channels.clicked.connect(self.channels_toggled)
        events = viewer.layers.events
        events.inserted.connect(self._on_inserted)
        for event in (events.removed, events.renamed):
            event.connect(self._list_layers)
        self._list_layers()
        if viewer.layers.selection.active in self._layers:
            self.select(viewer.layers.selection.active)

    @property
    def level(self) -> int:
        """The chosen level, from 0 for the finest."""
        return self.levels.currentIndex()

    def source(self) -> Source:
        """Return the choice as it stands."""
        return Source(self.layer, self.level, self.all_channels.isChecked())

    def select(self, layer: Any, source: Source | None = None) -> None:
        """Show a choice, without signalling."""
        self.layer = layer
        self.levels.clear()
        origin = None
        if layer is not None:
            origin = origin_of(layer)
            self.names.setCurrentIndex(self._layers.index(layer))
            self.levels.addItems([" x ".join(map(str, shape)) for shape in level_shapes(layer)])
            self.levels.setCurrentIndex(default_level(layer) if source is None else source.level)
        if source is not None:
            self.all_channels.setChecked(source.channel is None)
        self._form.setRowVisible(self.levels, self.levels.count() > 1)
        self._form.setRowVisible(self.all_channels, origin is not None and origin.channel is not None)

    def _on_name(self, index: int) -> None:
        if self._layers[index] != self.layer:
            self.select(self._layers[index])
            self.chosen.emit()

    def _on_inserted(self, event: Any) -> None:
        self._list_layers()
        if event.value in self._layers:  # it covers the others, so it is what the user sees
            self._on_name(self._layers.index(event.value))

    def _list_layers(self) -> None:
        self._layers = [
            layer
            for layer in self._viewer.layers
            if isinstance(layer, Image) and DERIVED not in layer.metadata
        ]
        self.names.clear()
        self.names.addItems([layer.name for layer in self._layers])
        if self.layer in self._layers:
            self.names.setCurrentIndex(self._layers.index(self.layer))
        else:
            self.select(self._layers[-1] if self._layers else None)
            self.chosen.emit()
