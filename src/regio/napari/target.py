"""One object being segmented: its layers, its history, and the work that keeps them in step."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from typing import Any

from napari.utils.notifications import notification_manager, show_error
from qtpy.QtCore import QObject, Signal  # type: ignore[attr-defined]

from ..errors import InputError
from ..image import Array
from ..result import Result
from . import extras
from .history import History, Snapshot, solve
from .layers import Layers
from .prompts import Prompts
from .runner import Runner
from .series import solve_frames
from .source import LayerImage, level_shapes

_OVER_MASK = {"surface", "objects"}  # The mask would show through these.
_IMAGE_EVENTS = ("data", "scale", "translate", "rotate", "shear", "affine", "units")


class Target(QObject):
    """Turns edits into snapshots, and results into layers.

    Attributes:
        image_layer: The layer that is segmented.
        enclosing: The name of the mask that this object lies inside, or None.
        options: Arguments of `regio.segment` for the next solve.
        history: The results so far; the last is on screen.
        series: The result of every frame, once the last of `history` has been carried to them.
        clean_up: Arguments of `regio.export.clean_up`, for `objects`.
        objects: The numbered objects and their table, if they are wanted.
        progress: Of the running solve, from 0 to 1.
        problem: Why the mask does not answer the last edit, or an empty string.
        densities: The plot as an RGBA picture, if it is wanted.

    Signals:
        changed: Something that the widget shows has changed.
    """

    changed = Signal()

    def __init__(
        self, viewer: Any, image_layer: Any, source: LayerImage, name: str, colour: str, inside: Target | None
    ) -> None:
        super().__init__()
        self.image_layer, self.source, self.name = image_layer, source, name
        self.enclosing = inside and f"{inside.name} mask"
        self._roi: Array | None = inside and inside.history[-1].result.mask
        self.options: Mapping[str, Any] = {}
        self.history: History = ()
        self.series: list[Result] = []
        self.clean_up: Mapping[str, Any] = {}
        self.objects: extras.Objects | None = None
        self.shown: frozenset[str] = frozenset()
        self.progress, self.problem = 0.0, ""
        self.densities: Array | None = None
        self._automatic = False  # whether a mask is wanted even with no box and no strokes
        self._continues = False  # false until a fresh solve has replaced the history

        self.layers = Layers(viewer, name, source, colour)
        # Made now, since adding a layer would interrupt a stroke.
        self.layers.show_masks({})
        self.prompts = Prompts(self.layers, source.shape)
        self.prompts.edited.connect(self.update)
        self.prompts.probed.connect(self._redraw_densities)
        self.solver, self.renderer = Runner(), Runner()
        self.solver.yielded.connect(self._on_solving)
        self.renderer.yielded.connect(self._on_rendered)
        for runner in (self.solver, self.renderer):
            runner.toggled.connect(self.changed)
            runner.failed.connect(self._on_failure)
        for event in _IMAGE_EVENTS:
            getattr(image_layer.events, event).connect(self._on_image_changed)

    @property
    def busy(self) -> bool:
        """Whether a mask, or another view of one, is on its way."""
        return self.solver.busy or self.renderer.busy

    @property
    def fits(self) -> bool:
        """Whether the image layer still has the grid that this object was drawn on."""
        return level_shapes(self.image_layer)[self.source.level :][:1] == [self.source.whole_shape]

    @property
    def results(self) -> dict[int | None, Result]:
        """The results on screen, by frame."""
        if self.series:
            return dict(enumerate(self.series))
        return {answer.snapshot.source.frame: answer.result for answer in self.history[-1:]}

    @property
    def is_prompted(self) -> bool:
        """Whether there is a box or a stroke."""
        return self.prompts.box is not None or self.prompts.seeds is not None

    def segment(self) -> None:
        """Solve afresh, from the box and strokes if there are any."""
        self._automatic = not self.is_prompted
        self._solve(())

    def segment_frames(self) -> None:
        """Carry the mask on screen to every frame."""
        self.progress, self.problem = 0.0, ""
        self.renderer.cancel()
        self.solver.start(solve_frames(self.history))

    def move_to(self, frame: int) -> None:
        """Work on another frame from now on."""
        self.source = self._source_at(frame)
        self._continues = False

    def count_with(self, options: Mapping[str, Any]) -> None:
        """Number and measure the objects anew."""
        self.clean_up = options
        self._render(self.shown if self.renderer.busy else self.shown & {"objects"})

    def update(self) -> None:
        """Answer an edit, from an earlier result where one still applies."""
        if self._automatic or self.is_prompted:
            self._solve(self.history if self._continues else ())
        else:
            self._forget()

    def clear(self) -> None:
        """Remove the box, the strokes and the mask."""
        self.prompts.clear()
        self._automatic = False
        self._forget()

    def cancel(self) -> None:
        """Stop working, and keep what is on screen."""
        if self.solver.busy:
            self.problem = "Cancelled. The mask has not changed."
            self._automatic = bool(self.history) and self.history[-1].snapshot.automatic
        self.solver.cancel()
        self.renderer.cancel()

    def close(self) -> None:
        """Stop working and listening, for good."""
        self.blockSignals(True)
        self.prompts.blockSignals(True)
        self.image_layer.events.disconnect(self)
        self.cancel()

    def use(self, source: LayerImage) -> None:
        """Go on with another version of the image, on the same grid."""
        self.source = source
        self.layers.place(source)
        self.update()

    def show(self, roles: frozenset[str]) -> None:
        """Keep these other views of the result up to date, and remove the rest."""
        missing = roles if self.renderer.busy else roles - self.shown
        unwanted, self.shown = self.shown - roles, roles
        self.renderer.cancel()
        self._drop(unwanted)
        if _OVER_MASK & (unwanted | missing):
            self.layers.set_visible(("mask",), not _OVER_MASK & roles)
        self._render(missing)

    def _solve(self, history: History) -> None:
        self.progress, self.problem, self._continues = 0.0, "", bool(history)
        self.renderer.cancel()
        box, seeds = self.prompts.box, self.prompts.seeds
        snapshot = Snapshot(self.source, self.options, box, seeds, self._roi, self._automatic)
        self.solver.start(solve(snapshot, history))

    def _forget(self) -> None:
        self.solver.cancel()
        self.renderer.cancel()
        self.history, self.series, self.problem = (), [], ""
        if self.layers.get("mask") is not None:
            self.layers.show_masks({})
        self._drop(self.shown)

    def _on_solving(self, value: float | History | list[Result]) -> None:
        if isinstance(value, float):
            self.progress = value
        else:
            if isinstance(value, list):
                self.series = value
            else:
                self.history, self.series, self._continues = value, [], True
            self.objects = None
            self.layers.show_masks({frame: result.mask for frame, result in self.results.items()})
            self._render(self.shown)
        self.changed.emit()

    def _render(self, roles: frozenset[str]) -> None:
        if roles and self.history:
            work = extras.render(self.history[-1], roles, self.prompts.point)
            if "objects" in roles:
                name = self.image_layer.name
                work = chain(extras.count_objects(self.source, self.results, name, self.clean_up), work)
            self.renderer.start(work)

    def _redraw_densities(self) -> None:
        self._render(self.shown if self.renderer.busy else self.shown & {"densities"})

    def _on_rendered(self, rendered: tuple[str, Any]) -> None:
        role, data = rendered
        if data is None:
            self._drop(frozenset({role}))
        elif role == "objects":
            self.objects = data
            self.layers.show_objects(data.labels)
            self.changed.emit()
        elif role == "densities":
            self.densities = data
            self.changed.emit()
        else:
            self.layers.show(role, data)

    def _drop(self, roles: frozenset[str]) -> None:
        for role in roles.intersection(extras.LAYER_ROLES):
            self.layers.remove(role)
        if "densities" in roles:
            self.densities = None
        if "objects" in roles:
            self.objects = None
        self.changed.emit()

    def _on_failure(self, error: Exception) -> None:
        self.problem = str(error) or type(error).__name__
        if isinstance(error, InputError):
            show_error(self.problem)
        else:
            notification_manager.receive_error(type(error), error, error.__traceback__)
        self.changed.emit()

    def _on_image_changed(self) -> None:
        if self.fits:
            self.use(self._source_at(self.source.frame))
        else:
            self.changed.emit()

    def _source_at(self, frame: int | None) -> LayerImage:
        return LayerImage(self.image_layer, self.source.level, self.source.channel is None, frame)
