"""The axes that a plot draws on."""

from __future__ import annotations

from typing import Any

from ..errors import InputError


def panels(place: Any, count: int, size: tuple[float, float]) -> list[Any]:
    """Return `count` axes: the ones given, a row of them in a given figure, or a row in a new one."""
    if place is None:
        from matplotlib import pyplot

        place = pyplot.figure(figsize=size, layout="constrained")
    if hasattr(place, "subplots"):
        return list(place.subplots(ncols=count, squeeze=False)[0])
    axes = [place] if hasattr(place, "plot") else list(place)
    if len(axes) != count:
        raise InputError(
            f"This plot has {count} panels, but `ax` holds {len(axes)}. Give that many, or none."
        )
    return axes
