"""Which layer is segmented, at which resolution, and with which channels."""

from __future__ import annotations

from typing import Any

from napari.layers import Image
from qtpy.QtCore import Signal  # type: ignore[attr-defined]
from qtpy.QtWidgets import QCheckBox, QComboBox, QFormLayout, QWidget

from ..plot.display import CT_WINDOWS
from .layers import DERIVED
from .source import LayerImage, default_level, level_shapes, origin_of, starts_with_time

_AIR = -900  # Hounsfield units. An image with no lower value is not CT.


class ImageChooser(QWidget):
    """A list of the viewer's image layers. The other rows appear only for layers that need them.

    Signals:
        chosen: The layer, its level or the meaning of its first axis has changed.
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
        self.is_time = QCheckBox("The first axis is time")
        self.is_time.setToolTip("Segment frames, and not the slices of one volume")
        self.ct_window = QComboBox()
        self.ct_window.addItems(["whole range", *CT_WINDOWS])
        self.ct_window.setToolTip("The Hounsfield units that are shown. It does not change the mask")
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.addRow("Image", self.names)
        self._form.addRow("Resolution", self.levels)
        self._form.addRow(self.all_channels)
        self._form.addRow(self.is_time)
        self._form.addRow("CT window", self.ct_window)

        self.names.activated.connect(self._on_name)
        self.levels.activated.connect(self.chosen)
        self.all_channels.clicked.connect(self.channels_toggled)
        self.is_time.clicked.connect(self.chosen)
        self.ct_window.textActivated.connect(self._on_ct_window)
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

    @property
    def frame(self) -> int | None:
        """The frame on display, or None if the layer is no time series."""
        if self.layer is None or not self.is_time.isChecked():
            return None
        index = round(self.layer.world_to_data(self._viewer.dims.point)[0])
        return min(max(index, 0), level_shapes(self.layer)[0][0] - 1)

    def source(self) -> LayerImage:
        """Return the choice as it stands."""
        return LayerImage(self.layer, self.level, self.all_channels.isChecked(), self.frame)

    def select(self, layer: Any, source: LayerImage | None = None) -> None:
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
        is_known = layer is not None and starts_with_time(layer)
        self.is_time.setChecked(is_known if source is None else source.frame is not None)
        is_placed = origin is not None and origin.image.affine is not None
        self._form.setRowVisible(self.is_time, layer is not None and layer.ndim == 3 and not is_placed)
        is_ct = layer is not None and float(layer.contrast_limits_range[0]) < _AIR
        self._form.setRowVisible(self.ct_window, is_ct)
        self._form.setRowVisible(self.levels, self.levels.count() > 1)
        self._form.setRowVisible(self.all_channels, origin is not None and origin.channel is not None)

    def _on_ct_window(self, name: str) -> None:
        if name in CT_WINDOWS:
            self.layer.contrast_limits = CT_WINDOWS[name]
        else:
            self.layer.reset_contrast_limits()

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
