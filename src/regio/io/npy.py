"""NumPy's own files, which name no axes and hold no geometry."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..image import Array, Geometry
from .axes import open_bare
from .header import Key, ReadOptions, Stored


@dataclass(frozen=True)
class _Samples:
    path: Path

    def __call__(self, key: Key) -> Array:
        return np.array(np.load(self.path, mmap_mode="r")[key])


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the header of an npy file."""
    mapped = np.load(path, mmap_mode="r")
    return open_bare(path, "npy", mapped, _Samples(path), (1,) * mapped.ndim, options)


def write_image(path: Path, array: Array, geometry: Geometry, kind: str, frames: bool = False) -> None:
    """Write the array as it is indexed in memory."""
    with path.open("wb") as file:
        np.save(file, np.ascontiguousarray(np.moveaxis(array, -1, 0)) if frames else array)
