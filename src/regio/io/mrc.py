"""MRC and CCP4 maps, through mrcfile. A stack of images is a series of frames."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np

from .axes import taken_for_slices
from .header import Block, Header, Key, ReadOptions, Stored, check_length, damaged
from .space import calibration

_HEADER_BYTES = 1024


def _mapped(path: Path) -> Any:
    # Much acquisition software leaves out the stamp that the strict mode asks for.
    return mrcfile.mmap(path, permissive=True)


@dataclass(frozen=True)
class _Pixels:
    path: Path

    def __call__(self, key: Key) -> Block:
        with _mapped(self.path) as file:
            return np.array(file.data[key]), None


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the header of an MRC file."""
    check_length(path, _HEADER_BYTES)
    with _mapped(path) as file:
        if file.data is None:
            raise damaged(path, "its header does not describe its data")
        fields, shape, dtype = file.header, file.data.shape, file.data.dtype.newbyteorder("=")
        is_stack, is_movie = file.is_image_stack(), path.suffix.lower() == ".mrcs" or options.wants_frames
        order = [int(axis) for axis in (fields.maps, fields.mapr, fields.mapc)]
        cell = zip("XYZ", fields.cella.item(), (fields.mx, fields.my, fields.mz), strict=True)
        sides = {axis: length / max(int(count), 1) for axis, length, count in cell}
    is_map = len(shape) > 2 and not is_stack and sorted(order) == [1, 2, 3]
    axes = ("T" + ("".join("XYZ"[axis - 1] for axis in order) if is_map else "ZYX"))[-len(shape) :]
    notes: tuple[str, ...] = ()
    if is_stack and is_movie:
        axes = "TYX"
    elif is_stack and options.ndim is None:  # IMOD marks its tomograms as stacks too.
        notes = (taken_for_slices(shape[0], "images"),)
    spatial = axes.replace("T", "")
    spacing, units = calibration([sides[axis] for axis in spatial], ["angstrom"] * len(spatial))
    header = Header(
        format="MRC", shape=shape, axes=axes, dtype=dtype, spacing=spacing, units=units, notes=notes
    )
    return Stored(header, _Pixels(path), (1,) * len(shape))
