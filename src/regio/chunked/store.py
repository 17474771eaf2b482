"""An array on disk, as a plain file for each block."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from ..image import Array
from ..samples import Box
from .tiling import Tiling, meeting, sizes
from .workspace import Workspace, piece, whole_or_absent


class Store:
    """Each block has one writer, and no compression, so that a halo or a lattice costs only its voxels.

    Args:
        work: Where it lies. The files go when this object does.
        tiling: The blocks along the last three axes.
        dtype: The values' type.
        leading: The shape of the axes before those.
        adds: Whether blocks overlap, and hold sums that add up where they do.
    """

    def __init__(
        self, work: Workspace, tiling: Tiling, dtype: Any, leading: tuple[int, ...] = (), adds: bool = False
    ) -> None:
        self.tiling, self.dtype, self.leading, self.adds = tiling, np.dtype(dtype), leading, adds
        self.shape = (*leading, *(axis[-1].stop for axis in tiling.spans))
        self.folder = work.new_path(owner=self)

    def write(self, place: tuple[int, ...], values: Array) -> None:
        """Save one block. One that holds only zeros is an empty file."""
        self.folder.mkdir(exist_ok=True)
        raw = np.ascontiguousarray(values, self.dtype).reshape(-1).view(np.uint8)
        with whole_or_absent(piece(self.folder, place)) as draft:
            draft.write_bytes(raw.data if raw[:4096].any() or raw.any() else b"")

    def read(self, key: Box) -> Array:
        """Return the values at a slice for each axis."""
        out, front = np.zeros(sizes(key), self.dtype), key[: len(self.leading)]
        hits = [
            [(i, *met) for i, span in enumerate(spans) if (met := meeting(part, span))]
            for part, spans in zip(key[len(front) :], self.tiling.spans, strict=True)
        ]
        for hit in itertools.product(*hits):
            place, target, source = zip(*hit, strict=True)
            path = piece(self.folder, place)
            if path.stat().st_size:
                shape = (*self.leading, *sizes(self.tiling.block(place).box))
                values = np.memmap(path, self.dtype, "r", shape=shape)[(*front, *source)]
                if self.adds:
                    out[(..., *target)] += values
                else:
                    out[(..., *target)] = values
        return out
