"""The part of a file that was chosen, before its pixels are read."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..image import Array, Image
from .formats import explained
from .header import Block, Key, ReadOptions, Source, Stored
from .limits import check_fits, working_bytes


@dataclass(frozen=True, eq=False)
class StoredFrame:
    """One frame of a stored image, and perhaps one channel.

    Attributes:
        path: The file or folder.
        options: How it was opened.
        stored: All that it holds.
        fixed: The index along each axis that is dropped.
    """

    path: Path
    options: ReadOptions
    stored: Stored
    fixed: dict[str, int]

    @property
    def axes(self) -> str:
        """The axes that remain."""
        return "".join(axis for axis in self.stored.header.axes if axis not in self.fixed)

    @property
    def shape(self) -> tuple[int, ...]:
        """Their lengths."""
        return tuple(self.stored.header.length(axis) for axis in self.axes)

    def fetch(self, key: Key) -> Block:
        """Return the values at a slice per remaining axis, and their validity without channels."""
        header = self.stored.header
        parts = dict(zip(self.axes, key, strict=True))
        parts |= {axis: slice(index, index + 1) for axis, index in self.fixed.items()}
        with explained(self.path):
            values, valid = self.stored.fetch(tuple(parts[axis] for axis in header.axes))
            values = values[tuple(0 if axis in self.fixed else slice(None) for axis in header.axes)]
            values = np.asarray(values, header.dtype)
        if valid is not None:
            valid = valid[tuple(slice(None) if axis in "XYZ" else 0 for axis in header.axes)]
        return values, valid

    def load(self, to_segment: bool = False) -> Block:
        """Return everything, if memory holds it, and the work on it if that is to follow."""
        header = self.stored.header
        channels = header.channels if "C" in self.axes else 1
        # A format that cannot be read in part holds all its frames for a moment.
        decoded = header.frames * header.channels if self.stored.chunks is None else channels
        work = working_bytes(channels) if to_segment else 0
        per_voxel = max(channels * header.dtype.itemsize + work, 2 * decoded * header.dtype.itemsize)
        check_fits(self.path, tuple(map(header.length, header.spatial_axes)), per_voxel)
        values, valid = self.fetch((slice(None),) * len(self.axes))
        if not values.flags.writeable or decoded > channels:
            values = values.copy(order="K")
        return values, None if valid is None or valid.all() else valid

    def image(self, array: Array, valid: Array | None) -> Image:
        """Return the values together with what the file says of them."""
        stored, header = self.stored, self.stored.header
        frame = self.fixed.get("T", 0)
        detail = stored.detail[frame] if header.format == "DICOM" and stored.detail else stored.detail
        return Image(
            array=array,
            axes=self.axes,
            channel_axis=self.axes.index("C") if "C" in self.axes else None,
            spacing=header.spacing,
            units=header.units,
            affine=header.affine,
            valid=valid,
            rgb=header.rgb and "C" in self.axes,
            source=Source(self.path.resolve(), header.format, stored.companions, header.notes, detail, frame),
        )
