"""The layers that belong to one object. No other layer is ever changed."""

from __future__ import annotations

from typing import Any

import numpy as np
from napari.layers import Image, Labels, Points, Shapes, Surface
from napari.utils import DirectLabelColormap

from ..image import Array
from ..problem import BACKGROUND, OBJECT

STROKE_COLOURS = {OBJECT: "#00e08a", BACKGROUND: "#ff45c4"}
BOX_COLOUR = "#ffd600"
MASK_COLOURS = ("#1e90ff", "#ff7a1a", "#b266ff", "#ff3b3b")
DERIVED = "regio role"
"""The key in a layer's metadata that marks it as made by the widget."""

_STACK = ("mask", "membership", "scales", "surface", "box", "strokes", "probe")  # from the bottom
_LOOKS: dict[str, tuple[type, dict[str, Any]]] = {
    "membership": (Image, {"colormap": "magma", "contrast_limits": (0, 1), "opacity": 0.7, "rgb": False}),
    "scales": (Image, {"colormap": "viridis", "opacity": 0.7, "rgb": False}),
    "mask": (Labels, {"opacity": 0.5}),
    "surface": (Surface, {"shading": "smooth", "contrast_limits": (0, 1)}),
    "box": (Shapes, {"face_color": "transparent", "edge_color": BOX_COLOUR, "opacity": 1}),
    "strokes": (Labels, {"opacity": 0.9}),
    "probe": (Points, {"symbol": "cross", "face_color": "white", "border_color": "black"}),
}


class Layers:
    """Layers by role, each made when first needed and again if the user has deleted it."""

    def __init__(self, viewer: Any, name: str, placement: dict[str, Any], colour: str) -> None:
        self._viewer, self._name, self._placement, self._colour = viewer, name, placement, colour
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
        if kind is Labels:
            colours: dict[Any, str] = STROKE_COLOURS if role == "strokes" else {1: self._colour}
            options["colormap"] = DirectLabelColormap(color_dict={0: "transparent", None: "gray", **colours})
        elif kind is Surface:
            options["colormap"] = self._colour
        options |= {"name": f"{self._name} {role}", "metadata": {DERIVED: role}}
        layer = kind(data, **look, **self._placement, **options)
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

    def show_mask(self, mask: Array) -> None:
        """Show a mask. A mask layer that the user has edited is theirs, and another takes its place."""
        if (layer := self.get("mask")) is None:
            layer = self.add("mask", mask.astype(np.uint8))
            layer.editable = False
            layer.events.paint.connect(self._disown_mask)
            layer.events.data.connect(self._disown_mask)
        else:
            np.copyto(layer.data, mask.view(np.uint8))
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

    def place(self, placement: dict[str, Any]) -> None:
        """Follow the image to its new place."""
        self._placement = placement
        for layer in self._layers.values():
            for name, value in placement.items():
                setattr(layer, name, value)

    def _disown_mask(self, event: Any) -> None:
        if event.source is self._layers.get("mask"):
            del self._layers["mask"]
