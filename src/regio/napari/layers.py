"""The layers that belong to one object. No other layer is ever changed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Points, Shapes, Surface
from napari.utils import DirectLabelColormap

from ..core.problem import BACKGROUND, OBJECT
from ..image import Array
from .source import LayerImage

STROKE_COLOURS = {OBJECT: "#00e08a", BACKGROUND: "#ff45c4"}
BOX_COLOUR = "#ffd600"
MASK_COLOURS = ("#1e90ff", "#ff7a1a", "#b266ff", "#ff3b3b")
DERIVED = "regio role"
"""The key in a layer's metadata that marks it as made by the widget."""

_IN_TIME = ("mask", "objects")  # These have the time axis of a time series. The others show one frame.
_STACK = ("mask", "objects", "membership", "scales", "surface", "box", "strokes", "probe")  # from the bottom
_LOOKS: dict[str, tuple[type, dict[str, Any]]] = {
    "membership": (Image, {"colormap": "magma", "contrast_limits": (0, 1), "opacity": 0.7, "rgb": False}),
    "scales": (Image, {"colormap": "viridis", "opacity": 0.7, "rgb": False}),
    "mask": (Labels, {"opacity": 0.5}),
    "objects": (Labels, {"opacity": 0.6}),
    "surface": (Surface, {"shading": "smooth", "contrast_limits": (0, 1)}),
    "box": (Shapes, {"face_color": "transparent", "edge_color": BOX_COLOUR, "opacity": 1}),
    "strokes": (Labels, {"opacity": 0.9}),
    "probe": (Points, {"symbol": "cross", "face_color": "white", "border_color": "black"}),
}


class Layers:
    """Layers by role, each made when first needed and again if the user has deleted it."""

    def __init__(self, viewer: Any, name: str, source: LayerImage, colour: str, kind: str = "") -> None:
        self._viewer, self._prefix, self._source, self._colour = viewer, f"{name} {kind}", source, colour
        self._layers: dict[str, Any] = {}

    def __contains__(self, layer: Any) -> bool:
        return any(layer == self.get(role) for role in self._layers)

    def get(self, role: str) -> Any:
        """Return the layer that has a role, or None if the viewer holds none."""
        layer = self._layers.get(role)
        return layer if layer is not None and layer in self._viewer.layers else None

    def add(self, role: str, data: Any, **options: Any) -> Any:
        """Add a layer in its place in the stack, and leave the user's selection and tool as they are."""
        kind, look = _LOOKS[role]
        if role in ("mask", "strokes"):
            colours: dict[Any, str] = STROKE_COLOURS if role == "strokes" else {1: self._colour}
            options["colormap"] = DirectLabelColormap(color_dict={0: "transparent", None: "gray", **colours})
        elif kind is Surface:
            options["colormap"] = self._colour
        options |= {"name": self._prefix + role, "metadata": {DERIVED: role}}
        layer = kind(data, **look, **self._placement(role), **options)
        if kind is Image:
            layer.colorbar.visible = True
        stack = self._viewer.layers
        above = [other for other in map(self.get, _STACK[_STACK.index(role) :]) if other is not None]
        active = stack.selection.active
        stack.insert(min(map(stack.index, above), default=len(stack)), layer)
        if active is not None:
            stack.selection.active = active
        self._layers[role] = layer
        return layer

    def show(self, role: str, data: Any) -> None:
        """Put data in the role's layer."""
        if (layer := self.get(role)) is None:
            self.add(role, data)
            return
        layer.data = data
        if role == "scales":
            layer.reset_contrast_limits_range()
            layer.reset_contrast_limits()

    def show_objects(self, labels: Mapping[int | None, Array]) -> None:
        """Show the label image of each of these frames."""
        self.show("objects", _filled(np.zeros(self._source.whole_shape, np.int32), labels))

    def show_masks(self, masks: Mapping[int | None, Array]) -> None:
        """Show the masks of these frames alone. A layer that the user has edited is left to them."""
        if (layer := self.get("mask")) is None:
            layer = self.add("mask", _filled(np.zeros(self._source.whole_shape, np.uint8), masks))
            layer.editable = False
            layer.events.paint.connect(self._disown_mask)
            layer.events.data.connect(self._disown_mask)
        else:
            layer.data.fill(0)
            _filled(layer.data, masks)
            layer.refresh(extent=False)

    def remove(self, role: str) -> None:
        """Take the role's layer out of the viewer, if it is there."""
        if (layer := self.get(role)) is not None:
            stack = self._viewer.layers
            active = stack.selection.active
            stack.remove(layer)
            if active in stack:
                stack.selection.active = active

    def set_visible(self, roles: tuple[str, ...], visible: bool) -> None:
        """Show or hide those of the roles' layers that exist."""
        for layer in map(self.get, roles):
            if layer is not None:
                layer.visible = visible

    def place(self, source: LayerImage) -> None:
        """Follow the image to its new place."""
        self._source = source
        for role, layer in self._layers.items():
            for name, value in self._placement(role).items():
                setattr(layer, name, value)

    def _placement(self, role: str) -> dict[str, Any]:
        return self._source.whole_placement if role in _IN_TIME else self._source.placement

    def _disown_mask(self, event: Any) -> None:
        if event.source is self._layers.get("mask"):
            del self._layers["mask"]


def _filled(whole: Array, frames: Mapping[int | None, Array]) -> Array:
    for frame, values in frames.items():
        whole[... if frame is None else frame] = values
    return whole
