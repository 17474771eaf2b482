"""What the status line says."""

from __future__ import annotations

import numpy as np

from ..export.grids import voxel_size
from ..result import Result
from .target import Target

NO_IMAGE = "Open an image, or try File > Open Sample > regio."
_START = "Press Segment, draw a box around the object, or paint a stroke on it."
_VOLUME = " One slice is enough for the whole volume."


def status(target: Target | None, ndim: int) -> str:
    """Return the state of an object, and what to do next."""
    if target is not None and target.solver.busy:
        return "Segmenting…"
    if target is not None and target.problem:
        return target.problem
    if target is None or not target.history:
        return _START + _VOLUME * (ndim == 3)
    answer = target.history[-1]
    if target.series:
        doubted = [str(frame) for frame, result in enumerate(target.series) if result.warnings]
        frames = ", ".join(doubted[:8]) + "…" * (len(doubted) > 8)
        return f"{target.name} mask: all {len(target.series)} frames." + f" Check {frames}." * bool(doubted)
    frame = answer.snapshot.source.frame
    inside = f", inside {target.enclosing}" if target.enclosing else ""
    inside += "" if frame is None else f", frame {frame}"
    advice = " ".join(answer.warnings) or "Paint where the mask is wrong."
    return f"{target.name} mask{inside}: {_size(answer.result)}. {advice}"


def _size(result: Result) -> str:
    count = int(np.count_nonzero(result.mask))
    size, power, unit = voxel_size(result.geometry)
    text = f"{count:,} {'pixels' if power == 2 else 'voxels'}"
    if result.geometry.units is None:
        return text
    total = count * size
    return f"{text} ({total:{',.0f' if total >= 100 else '.3g'}} {unit}{'²' if power == 2 else '³'})"
