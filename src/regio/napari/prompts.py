"""What the user draws: strokes, a box, and the point at which densities are shown."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal  # type: ignore[attr-defined]

from ..core.problem import BACKGROUND, OBJECT
from ..image import Array
from .layers import Layers

BRUSHES = {"object": OBJECT, "background": BACKGROUND}
_SLIP = 2  # voxels: a rectangle narrower than this was a click
_FINISHED = ("added", "changed", "removed")


class Prompts(QObject):
    """The drawing layers of one object, and a copy of what they held when the last edit ended.

    Attributes:
        seeds: The strokes, or None. An edit replaces this array and never changes it.
        box: The box, or None.

    Signals:
        edited: `seeds` or `box` has changed.
        probed: `point` has changed.
    """

    edited = Signal()
    probed = Signal()

    def __init__(self, layers: Layers, shape: tuple[int, ...]) -> None:
        super().__init__()
        self._layers, self._shape = layers, shape
        self.seeds: Array | None = None
        self.box: tuple[slice, ...] | None = None

    @property
    def point(self) -> tuple[float, ...] | None:
        """The probe's array indices, or None."""
        layer = self._layers.get("probe")
        return None if layer is None or not len(layer.data) else tuple(layer.data[-1].tolist())

    def equip(self, tool: str) -> Any:
        """Return the layer for box, probe, erase or one of `BRUSHES`, set to that tool."""
        layer = self._layer(tool if tool in ("box", "probe") else "strokes")
        layer.visible = True
        layer.mode = {"box": "add_rectangle", "probe": "add", "erase": "erase"}.get(tool, "paint")
        if tool in BRUSHES:
            layer.selected_label = BRUSHES[tool]
        return layer

    def tool_of(self, layer: Any) -> str | None:
        """Return the tool that a drag would use if that layer were active."""
        if layer is None:
            return None
        if layer == self._layers.get("strokes"):
            brush = next((name for name, label in BRUSHES.items() if label == layer.selected_label), None)
            return {"paint": brush, "erase": "erase"}.get(layer.mode)
        roles = {"add_rectangle": "box", "add": "probe"}
        role = roles.get(layer.mode)
        return role if role and layer == self._layers.get(role) else None

    def clear(self) -> None:
        """Remove the box and the strokes. Undo on the strokes' layer brings those back."""
        self.blockSignals(True)
        if (strokes := self._layers.get("strokes")) is not None:
            strokes.data_setitem(np.nonzero(strokes.data), 0)
        if (box := self._layers.get("box")) is not None:
            box.remove(list(range(box.nshapes)))
        self.read()
        self.blockSignals(False)

    def read(self) -> None:
        """Look at the layers, and signal if they have changed."""
        strokes, shapes = self._layers.get("strokes"), self._layers.get("box")
        seeds = strokes.data if strokes is not None and strokes.data.any() else None
        box = None if shapes is None else _enclosing(shapes.data, self._shape)
        same_seeds = np.array_equal(seeds, self.seeds)  # type: ignore[arg-type]
        if not same_seeds:
            self.seeds = None if seeds is None else np.array(seeds)
        if not same_seeds or box != self.box:
            self.box = box
            self.edited.emit()

    def _layer(self, role: str) -> Any:
        if (layer := self._layers.get(role)) is not None:
            return layer
        side = max(self._shape)
        if role == "strokes":
            layer = self._layers.add(role, np.zeros(self._shape, np.uint8))
            layer.brush_size = max(round(side / 60), 2)
            # Undo and redo announce themselves only by redrawing.
            for event in (layer.events.paint, layer.events.data, layer.events.set_data):
                event.connect(self._on_paint)
        elif role == "box":
            layer = self._layers.add(role, None, ndim=len(self._shape))
            layer.current_edge_width = side / 250
            layer.events.data.connect(self._on_shapes)
        else:
            layer = self._layers.add(role, None, ndim=len(self._shape), size=side / 30)
            layer.events.data.connect(self._on_points)
        return layer

    # napari signals before it writes paint, and while it still needs a new shape, so these wait a turn.
    def _on_paint(self) -> None:
        QTimer.singleShot(0, self.read)

    def _on_shapes(self, event: Any) -> None:
        if event.action in _FINISHED:
            QTimer.singleShot(0, self._tidy_box if event.action == "added" else self.read)

    def _on_points(self, event: Any) -> None:
        if event.action in _FINISHED:
            QTimer.singleShot(0, self._tidy_probe)

    def _tidy_box(self) -> None:
        """Let a new rectangle replace the one on its own slice."""
        if (layer := self._layers.get("box")) is not None and layer.nshapes:
            *older, new = layer.data
            sides = np.ptp(new, axis=0)
            if np.count_nonzero(sides >= _SLIP) < 2:
                layer.remove([len(older)])
            else:
                depth = sides < 0.5
                layer.remove([i for i, old in enumerate(older) if (abs(old - new[0])[:, depth] < 0.5).all()])
        self.read()

    def _tidy_probe(self) -> None:
        if (layer := self._layers.get("probe")) is not None and len(layer.data) > 1:
            layer.remove(list(range(len(layer.data) - 1)))
        else:
            self.probed.emit()


def _enclosing(shapes: list[Array], shape: tuple[int, ...]) -> tuple[slice, ...] | None:
    """Return the voxels within the bounds of all shapes. One slice's bounds reach through the volume."""
    if not shapes:
        return None
    corners = np.concatenate(shapes)
    return tuple(
        slice(0, n) if high - low < 0.5 else slice(*(min(max(end, 0), n) for end in _covered(low, high)))
        for low, high, n in zip(corners.min(axis=0), corners.max(axis=0), shape, strict=True)
    )


def _covered(low: float, high: float) -> tuple[int, int]:
    return math.floor(low + 0.5), math.floor(high + 0.5) + 1
