"""MetaImage (.mha and .mhd), through SimpleITK and in its array order, ZYX."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK

from .header import Block, Header, Key, ReadOptions, Stored, check_length, unsupported
from .space import SWAP_LPS_RAS, affine_of

_LONGEST_HEADER = 2**16


def _reader(path: Path) -> Any:
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    return reader


@dataclass(frozen=True)
class _Pixels:
    path: Path

    def __call__(self, key: Key) -> Block:
        return SimpleITK.GetArrayFromImage(_reader(self.path).Execute())[key], None


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the header of a MetaImage."""
    (reader := _reader(path)).ReadImageInformation()
    ndim, channels = reader.GetDimension(), reader.GetNumberOfComponents()
    if not 2 <= ndim <= 4:
        raise unsupported(path, f"has {ndim} axes")
    space = min(ndim, 3)
    spacing = reader.GetSpacing()[:space]
    steps = np.reshape(reader.GetDirection(), (ndim, ndim))[:space, :space] * spacing
    steps, origin = np.pad(steps.T[::-1], [(0, 0), (0, 3 - space)]), (*reader.GetOrigin(), 0)[:3]
    dtype = SimpleITK.GetArrayFromImage(SimpleITK.Image([1, 1], reader.GetPixelID())).dtype
    header = Header(
        format="MetaImage",
        shape=(*reader.GetSize()[::-1], *[channels] * (channels > 1)),
        axes="TZYX"[-ndim:] + "C" * (channels > 1),
        dtype=dtype,
        spacing=spacing[::-1],
        units="mm",
        affine=SWAP_LPS_RAS @ affine_of(steps, np.array(origin)),
        rgb=channels == 3 and dtype == np.uint8,
    )
    # SimpleITK does not tell which file holds the pixels, and no output may replace that.
    with path.open("rb") as file:
        text = file.read(_LONGEST_HEADER).decode(errors="surrogateescape")
    named = [path.parent / name.strip() for name in re.findall(r"ElementDataFile\s*=(.+)", text)[:1]]
    companions = tuple(file for file in named if file.is_file())
    if re.search(r"CompressedData\s*=\s*False", text) and (companions or named[0].name == "LOCAL"):
        check_length((*companions, path)[0], np.prod(header.shape, dtype=float) * dtype.itemsize)
    return Stored(header, _Pixels(path), companions=companions)
