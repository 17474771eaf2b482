"""The dock widget: it connects the controls to the object that is being worked on."""

from __future__ import annotations

from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from napari.qt import get_qapp
from napari.utils.notifications import show_error, show_info
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QFileDialog, QOpenGLWidget, QVBoxLayout, QWidget  # type: ignore[attr-defined]

from ..errors import InputError
from ..io.suffixes import suffix_keeping
from . import saving, wording
from .chooser import ImageChooser
from .layers import MASK_COLOURS
from .panel import Panel
from .regions import Regions
from .target import Target

_WRITERS = {
    "mask": saving.save_mask,
    "strokes": saving.save_strokes,
    "settings": saving.save_settings,
    "objects": saving.save_objects,
    "table": saving.save_table,
}
_NO_HINTS = {"foreground": "auto", "objects": "auto"}
_DRAWINGS = ("strokes", "box", "probe")
_PROGRESS_MS = 250


class SegmentWidget(QWidget):
    """Segment a layer with one button, a box or strokes, and correct it by painting.

    Attributes:
        panel: The controls.
        regions: Those among them for any number of regions.
        target: The object that they act on, or None before the first action on an image.
    """

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self._targets: list[Target] = []
        self.target: Target | None = None
        chooser = ImageChooser(napari_viewer)
        self.regions = Regions(napari_viewer, chooser)
        self.panel = panel = Panel(chooser, self.regions)
        self._view_boxes = {**panel.views, "objects": panel.count}
        self._pacer = QTimer(self, singleShot=True, interval=_PROGRESS_MS)
        self._pacer.timeout.connect(self._refresh)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(panel)

        panel.chooser.chosen.connect(self._on_image_chosen)
        panel.chooser.channels_toggled.connect(self._on_channels)
        panel.advanced.edited.connect(self._on_settings)
        panel.segment.clicked.connect(self.segment)
        panel.counting.edited.connect(self._on_counting)
        panel.readings.activated.connect(self._on_reading)
        panel.all_frames.clicked.connect(self.segment_frames)
        panel.inside.clicked.connect(self.segment_inside)
        panel.new.clicked.connect(self.new_object)
        panel.cancel.clicked.connect(self.cancel)
        panel.clear.clicked.connect(self.clear)
        for name, button in panel.tools.items():
            button.clicked.connect(partial(self._on_tool, name))
        for box in self._view_boxes.values():
            box.clicked.connect(self._on_views)
        for name, button in panel.saves.items():
            button.clicked.connect(partial(self._ask_and_save, name))
        napari_viewer.layers.selection.events.active.connect(self._on_active_layer)
        napari_viewer.layers.events.removed.connect(self._on_layer_removed)
        napari_viewer.layers.events.removing.connect(self._claim_canvas)
        napari_viewer.dims.events.ndisplay.connect(self._on_ndisplay)
        napari_viewer.dims.events.point.connect(self._show_frame)
        get_qapp().aboutToQuit.connect(self._cancel_all)
        self._refresh()

    def segment(self) -> None:
        """Segment the chosen layer afresh."""
        if target := self.target or self._begin():
            self._meet(target, may_move=not target.is_prompted)
            target.segment()

    def segment_frames(self) -> None:
        """Carry the current object's mask to every frame of its time series."""
        if self.target and self.target.history:
            self.target.segment_frames()

    def segment_inside(self) -> None:
        """Keep the mask, and segment what lies within it as a new object."""
        if self.target and self.target.history and (target := self._begin(inside=self.target)):
            target.segment()

    def new_object(self) -> None:
        """Keep the mask, and start on another object in the same image."""
        self._begin()

    def cancel(self) -> None:
        """Stop the work on the current object."""
        if self.target:
            self.target.cancel()

    def clear(self) -> None:
        """Remove the current object's box, strokes and mask."""
        if self.target:
            self.target.clear()

    def equip(self, tool: str) -> None:
        """Make the mouse an ``"object"`` or ``"background"`` brush, ``"erase"``, ``"box"`` or ``"probe"``."""
        if target := self.target or self._begin():
            self._meet(target, may_move=not (target.is_prompted or target.history))
            self._viewer.dims.ndisplay = 2  # one draws on a slice
            layer = target.prompts.equip(tool)
            self._viewer.layers.selection.active = layer
            layer.events.mode.connect(self._show_tool)
            if hasattr(layer.events, "selected_label"):
                layer.events.selected_label.connect(self._show_tool)
        self._show_tool()

    def save(self, what: str, path: str | Path) -> None:
        """Write the current object's mask, strokes, settings, objects or table, and notify the user."""
        try:
            if not (self.target and self.target.history):
                raise InputError("There is nothing to save yet. Segment an image first.")
            show_info(_WRITERS[what](Path(path), self.target))
        except InputError as error:
            show_error(str(error))

    def _begin(self, inside: Target | None = None) -> Target | None:
        """Start on a new object in the chosen image."""
        layer, tool = self.panel.chooser.layer, self._tool()
        if layer is None:
            return None
        if inside:
            self._meet(inside, may_move=False)
        try:
            source = self.panel.chooser.source()
        except InputError as error:
            show_error(str(error))
            return None
        taken = {target.name for target in self._targets}
        names = (layer.name if number == 1 else f"{layer.name} {number}" for number in count(1))
        name = next(n for n in names if n not in taken and f"{n} mask" not in self._viewer.layers)
        colour = MASK_COLOURS[sum(other.image_layer == layer for other in self._targets) % len(MASK_COLOURS)]
        target = Target(self._viewer, layer, source, name, colour, inside)
        target.options = self.panel.advanced.options()
        target.clean_up = self.panel.counting.options()
        target.changed.connect(self._on_target_changed)
        self._targets.append(target)
        self._switch(target)
        # Otherwise the next drag would go to the object that was just put aside.
        self._viewer.layers.selection.active = target.layers.get("mask")
        if tool in self.panel.tools.keys() - {"probe", "erase"}:
            self.equip(tool)
        return target

    def _switch(self, target: Target | None) -> None:
        if self.target and self.target is not target:
            self.target.layers.set_visible(_DRAWINGS, False)
        self.target = target
        if target:
            self.panel.chooser.select(target.image_layer, target.source)
            self.panel.advanced.restore(target.options)
            self.panel.counting.restore(target.clean_up)
            self._show_drawings(target)
        self._refresh()

    def _meet(self, target: Target, may_move: bool) -> None:
        """Bring an object to the frame on display, or else the display to the object's frame."""
        frame, layer = self.panel.chooser.frame, target.image_layer
        if frame is None or frame == target.source.frame:
            return
        if may_move:
            target.move_to(frame)
        else:
            place = layer.data_to_world((target.source.frame, *[0] * (layer.ndim - 1)))
            self._viewer.dims.set_point(self._viewer.dims.ndim - layer.ndim, place[0])
        self._show_drawings(target)

    def _show_frame(self) -> None:
        if self.target and self.target.source.frame is not None:
            self._show_drawings(self.target)

    def _show_drawings(self, target: Target) -> None:
        """Hide what belongs to one frame on all others, where it could be painted on by mistake."""
        here = self.panel.chooser.frame == target.source.frame
        target.layers.set_visible((*_DRAWINGS, "membership", "scales", "surface"), here)

    def _on_target_changed(self) -> None:
        # Redrawing the controls holds up the solver, and for a quick correction would only flicker.
        if not (self.target and self.target.solver.busy):
            self._refresh()
        elif not self._pacer.isActive():
            self._pacer.start()

    def _on_image_chosen(self) -> None:
        chooser = self.panel.chooser
        earlier = [
            t
            for t in self._targets
            if (t.image_layer, t.source.level) == (chooser.layer, chooser.level)
            and (t.source.frame is None) == (chooser.frame is None)
        ]
        self._switch(earlier[-1] if earlier else None)
        if chooser.layer is not None:
            self._viewer.layers.selection.active = chooser.layer

    def _on_active_layer(self) -> None:
        active = self._viewer.layers.selection.active
        owner = next((t for t in self._targets if active is not None and active in t.layers), None)
        if owner and owner is not self.target and owner.image_layer in self._viewer.layers:
            self._switch(owner)
        self._show_tool()

    def _claim_canvas(self) -> None:
        """napari 0.10 frees a layer in whichever OpenGL context is current, and Mesa crashes soon after."""
        window: QWidget = self
        while parent := window.parentWidget():
            window = parent
        for canvas in window.findChildren(QOpenGLWidget):
            canvas.makeCurrent()

    def _on_ndisplay(self) -> None:
        if self._viewer.dims.ndisplay == 2:  # a slice shows no surface, so none is kept up to date
            for target in self._targets:
                if "surface" in target.shown:
                    target.show(target.shown - {"surface"})

    def _on_layer_removed(self) -> None:
        self._refresh()
        for target in self._targets:
            target.prompts.read()

    def _on_channels(self) -> None:
        if self.target:
            self._meet(self.target, may_move=False)
            self.target.use(self.panel.chooser.source())

    def _on_counting(self) -> None:
        if self.target:
            self.target.count_with(self.panel.counting.options())

    def _on_reading(self, index: int) -> None:
        if self.target and (reading := self.panel.readings.itemData(index)):
            self.target.options = {**self.panel.advanced.options(), **_NO_HINTS, **reading}
            self.panel.advanced.restore(self.target.options)
            self.target.update()

    def _on_settings(self) -> None:
        if self.target:
            self.target.options = self.panel.advanced.options()
            self.target.update()

    def _on_tool(self, name: str, *_: Any) -> None:
        if self._tool() == name:
            self._viewer.layers.selection.active.mode = "pan_zoom"
        else:
            self.equip(name)

    def _on_views(self) -> None:
        if target := self.target:
            roles = frozenset(name for name, box in self._view_boxes.items() if box.isChecked())
            toggled = roles ^ target.shown
            target.show(roles)
            if "surface" in toggled:
                self._viewer.dims.ndisplay = 3 if "surface" in roles else 2

    def _ask_and_save(self, what: str, *_: Any) -> None:
        assert self.target is not None
        geometry = self.target.history[-1].result.geometry
        is_stack = bool(self.target.series) and what != "strokes"
        on_grid = suffix_keeping(geometry, ".tif" if is_stack else ".png")
        suffix = {"settings": ".json", "table": ".csv"}.get(what, on_grid)
        folder = geometry.source.path.parent if geometry.source else Path()
        suggestion = folder / f"{self.target.name} {what}{suffix}".replace(" ", "_")
        path, _filter = QFileDialog.getSaveFileName(self, f"Save the {what}", str(suggestion))
        if path:
            self.save(what, path)

    def _cancel_all(self) -> None:
        self.regions.solver.cancel()
        self.regions.batch.cancel()
        for target in self._targets:
            target.cancel()

    def _tool(self) -> str | None:
        return self.target.prompts.tool_of(self._viewer.layers.selection.active) if self.target else None

    def _show_tool(self) -> None:
        tool = self._tool()
        for name, button in self.panel.tools.items():
            button.setChecked(name == tool)

    def _retire(self) -> None:
        """Let go of the objects whose image is gone or has another grid. Their layers stay."""
        for target in [t for t in self._targets if t.image_layer not in self._viewer.layers or not t.fits]:
            self._targets.remove(target)
            target.close()
            if target is self.target:
                self.target = None

    def _refresh(self) -> None:
        self._pacer.stop()
        self._retire()
        panel, target, layer = self.panel, self.target, self.panel.chooser.layer
        answer = target.history[-1] if target and target.history else None
        solving, busy = bool(target and target.solver.busy), bool(target and target.busy)
        settled = answer is not None and not solving
        for button in (panel.segment, *panel.tools.values()):
            button.setEnabled(layer is not None)
        panel.readings.setEnabled(settled)
        for button in (panel.inside, panel.new, panel.all_frames, *panel.saves.values()):
            button.setEnabled(settled)
        panel.saves["strokes"].setEnabled(
            settled and answer is not None and answer.snapshot.seeds is not None
        )
        objects = target.objects if target else None
        for name in ("objects", "table"):
            panel.saves[name].setEnabled(objects is not None and not busy)
        panel.counted.setVisible(target is not None and "objects" in target.shown)
        panel.counting.display(objects)
        panel.all_frames.setVisible(panel.chooser.frame is not None)
        panel.show_readings(_readings(target))
        panel.clear.setEnabled(target is not None)
        panel.activity.setVisible(busy)
        # With no range the bar sweeps: the other views report no progress.
        panel.progress.setMaximum(0 if busy and not solving else 100)
        panel.progress.setValue(round(100 * target.progress) if target and solving else 0)
        for name, box in self._view_boxes.items():
            box.setEnabled(answer is not None)
            box.setChecked(target is not None and name in target.shown)
        panel.views["surface"].setVisible(target is not None and sum(n > 1 for n in target.source.shape) == 3)
        picture = target.densities if target else None
        panel.show_plot(picture)
        local = answer is not None and answer.result.settings["model"]["window"] is not None
        panel.tools["probe"].setVisible(picture is not None and local)
        panel.advanced.describe(answer.result.settings if answer else None)
        ndim = 0 if layer is None else layer.ndim - (panel.chooser.frame is not None)
        panel.status.setText(wording.NO_IMAGE if layer is None else wording.status(target, ndim))


def _readings(target: Target | None) -> list[dict[str, str]]:
    """Return what else an automatic mask might have been, and the way back from a hint."""
    if target is None or not target.history or not target.history[-1].snapshot.automatic:
        return []
    is_hinted = not _NO_HINTS.items() <= target.options.items()
    return [*target.history[0].result.alternatives, *[_NO_HINTS] * is_hinted]
