"""Leica LIF, through liffile. Each image is a series, and so is each tile of a mosaic."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import liffile

from ..image import Array
from .header import ReadOptions, Stored
from .vendors import Stack, open_stacks, other_axes, series_name

_CHANNELS = ("C", "\u03bb", "\u039b")  # detectors, or the steps of a sweep of emission or of excitation


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the header of a LIF file."""
    with liffile.LifFile(path) as file:
        stacks = [stack for index, image in enumerate(file.images) for stack in _stacks(path, index, image)]
    return open_stacks(path, "LIF", stacks, options.series)


def _stacks(path: Path, index: int, image: Any) -> list[Stack]:
    """Return an image's series; none for lifetime data, spectra and line scans."""
    plane = [axis for axis in image.dims if axis != "S"][-2:]
    if image.is_flim or plane != ["Y", "X"]:
        return []
    channel = next((axis for axis in _CHANNELS if axis in image.sizes), "C")
    sizes = {"C" if axis == channel else axis: length for axis, length in image.sizes.items()}
    microns = {
        axis: 1e6 * abs(metres[-1] - metres[0]) / (len(metres) - 1)
        for axis, metres in image.coords.items()
        if axis in "XYZ"
    }
    own = {axis: length for axis, length in sizes.items() if axis in "TZCYXS"}
    return [
        Stack(
            series_name(image.path, fixed),
            own,
            image.dtype,
            microns,
            partial(_planes, path, index, channel, fixed),
        )
        for fixed in other_axes(sizes)
    ]


def _planes(
    path: Path, index: int, channel: str, fixed: Mapping[str, int], indices: Sequence[tuple[int, ...]]
) -> list[Array]:
    with liffile.LifFile(path) as file:
        image: Any = file.images[index]
        places = [{**fixed, **dict(zip(("T", "Z", channel), at, strict=True))} for at in indices]
        return [image.frame(**{a: i for a, i in place.items() if a in image.sizes}) for place in places]
