"""NumPy's own files, which name no axes and hold no geometry."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..image import Array, Geometry
from .header import Block, Header, Key, Request, Stored


@dataclass(frozen=True)
class _Pixels:
    path: Path
    has_alpha: bool

    def __call__(self, key: Key) -> Block:
        mapped = np.load(self.path, mmap_mode="r")
        if self.has_alpha:
            return np.array(mapped[..., :3][key]), np.array(mapped[(*key[:-1], slice(3, 4))] > 0)
        return np.array(mapped[key]), None


def open_image(path: Path, request: Request) -> Stored:
    """Read the header of an npy file, whose axes are guessed as `segment` would."""
    mapped = np.load(path, mmap_mode="r")
    shape, dtype = mapped.shape, mapped.dtype.newbyteorder("=")
    if not 2 <= len(shape) <= 5:
        raise InputError(f"{path.name!r} has the shape {shape}, not that of an image. Save a 2D or 3D array.")
    looks_rgb = dtype == np.uint8 and shape[-1] in (3, 4)
    problem = None
    if len(shape) != 3:
        has_channels = len(shape) == 5 or (len(shape) == 4 and (shape[-1] <= 4 or request.has_channels))
    elif request.ndim is not None:
        has_channels = request.ndim == 2 and 1 not in shape
    else:
        has_channels = looks_rgb or request.has_channels
        if not has_channels and shape[-1] in (2, 3, 4):
            problem = (
                f"The last axis of {path.name!r}, of length {shape[-1]}, may be channels or space. Pass "
                "--spacing with two numbers for channels or three for a volume, or pick one with --channel N."
            )
    axes = ("TZYXC" if has_channels else "TZYX")[-len(shape) :]
    rgb = has_channels and looks_rgb
    has_alpha = rgb and shape[-1] == 4
    if has_alpha:
        shape = (*shape[:-1], 3)
    header = Header(format="npy", shape=shape, axes=axes, dtype=dtype, rgb=rgb, problem=problem)
    return Stored(header, _Pixels(path, has_alpha), (1,) * len(shape), has_alpha)


def write_image(path: Path, array: Array, geometry: Geometry, kind: str) -> None:
    """Write the array as it is indexed in memory."""
    with path.open("wb") as file:
        np.save(file, array)
