"""Other views of a result, made off the UI thread once its mask is on screen."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import export, plot
from ..core.configuration import from_json
from ..export.tables import joined, with_origin
from ..image import Array
from ..models import Adaptive
from ..pipeline.diagnostics import select_scales
from ..result import Result
from .history import Answer
from .source import LayerImage

LAYER_ROLES = ("objects", "membership", "scales", "surface")
PLOT_SIZE = (280, 240)
PLOT_ZOOM = 2  # drawn this much finer, for dense screens


@dataclass(frozen=True, eq=False)
class Objects:
    """The objects of each frame that has a mask, by its index; None is that of an image with no time.

    Attributes:
        labels: Their numbers.
        table: A row for each object.
    """

    labels: Mapping[int | None, Array]
    table: Mapping[str, Sequence[Any]]

    @property
    def counts(self) -> list[int]:
        """How many each frame has."""
        return [int(labels.max()) for labels in self.labels.values()]


def count_objects(
    source: LayerImage, results: Mapping[int | None, Result], name: str, options: Mapping[str, Any]
) -> Iterator[tuple[str, Any]]:
    """Yield the role ``"objects"`` with its data, after a nameless one for each frame, to allow a stop."""
    labels, tables = {}, []
    for frame, result in results.items():
        labels[frame] = export.clean_up(result, **options)
        table = export.measure(source.image_at(frame, all_channels=True), labels[frame])
        tables.append(with_origin(table, name, frame))
        yield "", None
    yield "objects", Objects(labels, joined(tables))


def render(answer: Answer, roles: Collection[str], at: tuple[float, ...] | None) -> Iterator[tuple[str, Any]]:
    """Yield each of the roles with its data, the quickest first. It is None if there is only one region."""
    result, image = answer.result, answer.snapshot.source.image
    count = np.count_nonzero(result.mask)
    whole = result.mask.size if result.roi is None else np.count_nonzero(result.roi)
    divided = 0 < count < whole
    if "membership" in roles:
        yield "membership", result.membership
    if "surface" in roles:
        yield "surface", tuple(export.mesh(result, world=False)) if count else None
    if "densities" in roles:
        yield "densities", _plot(answer, at) if divided else None
    if "scales" in roles:
        window = from_json(result.settings["model"]).window
        options = {"window": window if isinstance(window, Adaptive) else None}
        options["features"] = result.settings["features"]
        yield "scales", select_scales(image, result, **options) if divided else None


def _plot(answer: Answer, at: tuple[float, ...] | None) -> Array:
    """Return the densities as an RGBA picture."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    dpi = 72
    figure = Figure((PLOT_SIZE[0] / dpi, PLOT_SIZE[1] / dpi), dpi * PLOT_ZOOM, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    plot.densities(answer.snapshot.source.image, answer.result, at, figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())
