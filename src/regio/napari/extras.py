"""Other views of a result, made off the UI thread once its mask is on screen."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from .. import export, plot
from ..api import select_scales
from ..image import Array
from ..models import Adaptive
from ..recipes import from_json
from .history import Outcome

LAYER_ROLES = ("membership", "scales", "surface")
PLOT_SIZE = (280, 240)
PLOT_ZOOM = 2  # drawn this much finer, for dense screens


def render(
    outcome: Outcome, roles: Collection[str], at: tuple[float, ...] | None
) -> Iterator[tuple[str, Any]]:
    """Yield each of the roles with its data, the quickest first. It is None if there is only one region."""
    result, image = outcome.result, outcome.request.source.image
    count = np.count_nonzero(result.mask)
    whole = result.mask.size if result.roi is None else np.count_nonzero(result.roi)
    divided = 0 < count < whole
    if "membership" in roles:
        yield "membership", result.membership
    if "surface" in roles:
        yield "surface", tuple(export.mesh(result, world=False)) if count else None
    if "densities" in roles:
        yield "densities", _plot(outcome, at) if divided else None
    if "scales" in roles:
        window = from_json(result.settings["model"]).window
        options = {"window": window if isinstance(window, Adaptive) else None}
        options["features"] = result.settings["features"]
        yield "scales", select_scales(image, result, **options) if divided else None


def _plot(outcome: Outcome, at: tuple[float, ...] | None) -> Array:
    """Return the densities as an RGBA picture."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    dpi = 72
    figure = Figure((PLOT_SIZE[0] / dpi, PLOT_SIZE[1] / dpi), dpi * PLOT_ZOOM, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    plot.densities(outcome.request.source.image, outcome.result, at, figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())
