"""HEIC and HEIF, through pillow-heif: the main picture, turned upright."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif

from .header import Block, Header, Key, ReadOptions, Stored, crop


def _opened(path: Path) -> Any:
    return pillow_heif.open_heif(path, convert_hdr_to_8bit=False)


@dataclass(frozen=True)
class _Pixels:
    path: Path
    channels: int

    def __call__(self, key: Key) -> Block:
        samples = np.atleast_3d(np.array(_opened(self.path)))
        valid = samples[..., -1:] > 0 if samples.shape[-1] > self.channels else None
        return crop((samples[..., : self.channels], valid), "YXC", key)


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the header of a HEIF file."""
    picture = _opened(path)
    channels = 3 if picture.mode.startswith("RGB") else 1
    dtype = np.dtype(np.uint16 if ";16" in picture.mode else np.uint8)
    shape = (*picture.size[::-1], channels)
    header = Header(format="HEIC", shape=shape, axes="YXC", dtype=dtype, rgb=channels == 3)
    return Stored(header, _Pixels(path, channels), masked=picture.has_alpha)
