"""How a run came to rest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ..errors import InputError
from ..result import Result, Step
from .canvas import panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LINEAR_BELOW = 1e-5  # a logarithmic axis has no place for an update that changed nothing


def convergence(run: Result | Iterable[Step], ax: Axes | Sequence[Axes] | Figure | None = None) -> Figure:
    """Draw the energy after each model update and, given the steps, the share of voxels that changed side.

    Each update rescales the energy by its own std(r), so the curve levels off but need not fall.

    Args:
        run: A result, or the steps of `regio.iterate`.
        ax: Axes for the energy, a pair if `run` is steps, or a figure to fill. By default, a new figure.

    Raises:
        InputError: If there are no steps.
    """
    from matplotlib.ticker import MaxNLocator

    if isinstance(run, Result):
        curves, reason = {"energy": run.energy}, run.stop_reason
    else:
        # Only the numbers are kept: each step holds arrays of the image's size.
        records = [(step.energy, step.changed, step.stop_reason) for step in run]
        if not records:
            raise InputError("There are no steps to draw. Pass a result, or a new `regio.iterate(...)`.")
        energy, changed, reasons = zip(*records, strict=True)
        curves, reason = {"energy": energy, "share of voxels changing side": changed}, reasons[-1]

    axes = panels(ax, len(curves), (4.5 * len(curves), 3.2))
    for panel, (name, values) in zip(axes, curves.items(), strict=True):
        panel.plot(range(1, len(values) + 1), values, ".-", clip_on=False)
        panel.set(xlabel="model update", ylabel=name)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for panel in axes[1:]:
        panel.set_yscale("symlog", linthresh=_LINEAR_BELOW)
        panel.set_ylim(0, 1)
    axes[0].set_title(f"{reason or 'unfinished'} at update {len(curves['energy'])}")
    return axes[0].get_figure(root=True)
