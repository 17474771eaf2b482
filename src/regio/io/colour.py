"""From the samples that picture formats store to grey or RGB values, the right way up."""

from __future__ import annotations

import numpy as np

from ..image import Array


def upright(pixels: Array, orientation: int) -> Array:
    """Turn a picture whose first two axes are Y and X as its EXIF or TIFF orientation asks."""
    if is_sideways(orientation):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def is_sideways(orientation: int) -> bool:
    """Return whether an orientation swaps rows and columns."""
    return orientation in (5, 6, 7, 8)


def is_grey(colours: Array) -> bool:
    """Return whether all channels, along the last axis, are equal."""
    return bool((colours == colours[..., :1]).all())


def is_label_palette(colours: Array) -> bool:
    """Return whether a palette only displays its indices: PASCAL VOC's, or ImageJ's inverting LUT."""
    is_voc = np.array_equal(colours[:3], [[0, 0, 0], [128, 0, 0], [0, 128, 0]])
    return is_voc or (len(colours) == 256 and bool((colours == np.arange(256)[::-1, None]).all()))


def inverted(values: Array, bits: int) -> Array:
    """Mirror values within the range of so many bits. Floats have no range, and change sign."""
    if values.dtype.kind == "u":
        return values.dtype.type(2**bits - 1) - values
    return -values if values.dtype.kind == "f" else ~values


def rgb_from_ink(cmyk: Array) -> Array:
    """Return the light that inks leave, with no colour profile. Channels are last."""
    top = np.iinfo(cmyk.dtype).max
    light = (top - cmyk).astype(np.float32)
    return np.rint(light[..., :3] * light[..., 3:4] / top).astype(cmyk.dtype)
