"""Nikon ND2, through nd2. Each stage position is a series."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import nd2
import numpy as np

from ..image import Array
from .header import ReadOptions, Stored
from .vendors import Stack, open_stacks, other_axes, series_name


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the header of an ND2 file."""
    with nd2.ND2File(path) as file:
        sizes, dtype = dict(file.sizes), file.dtype
        microns = dict(zip("XYZ", file.voxel_size(), strict=True))
    if microns["X"] == microns["Y"] == 1:  # the library's answer for an uncalibrated file
        microns = {}
    own = {axis: length for axis, length in sizes.items() if axis in "TZCYXS"}
    stacks = [
        Stack(series_name("", fixed), own, dtype, microns, partial(_planes, path, fixed))
        for fixed in other_axes(sizes)
    ]
    return open_stacks(path, "ND2", stacks, options.series)


def _planes(path: Path, fixed: Mapping[str, int], indices: Sequence[tuple[int, ...]]) -> list[Array]:
    with nd2.ND2File(path) as file:
        sizes, planes = file.sizes, []
        loops = [axis for axis in sizes if axis not in "CYXS"]
        for time, depth, channel in indices:
            place = {**fixed, "T": time, "Z": depth}
            number = (
                np.ravel_multi_index([place[a] for a in loops], [sizes[a] for a in loops]) if loops else 0
            )
            frame = file.read_frame(int(number)).reshape([sizes.get(axis, 1) for axis in "CYXS"])
            planes.append(frame[channel].copy())  # a frame is a view of the open file
        return planes
