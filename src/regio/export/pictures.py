"""Turning image values into 8-bit colours, and saving those."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from ..compute import to_host
from ..image import Image
from ..io import atomic

PILLOW_OPTIONS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},
    ".jpg": {"format": "JPEG", "quality": 92, "subsampling": 0},
    ".jpeg": {"format": "JPEG", "quality": 92, "subsampling": 0},
    ".tif": {"format": "TIFF", "compression": "tiff_adobe_deflate"},
    ".tiff": {"format": "TIFF", "compression": "tiff_adobe_deflate"},
    ".webp": {"format": "WEBP", "lossless": True, "method": 0},
}


def channels_last(image: Image) -> NDArray[Any]:
    """Return a view of the values with a last axis of channels, even if there is only one."""
    array = to_host(image.array)
    return array[..., None] if image.channel_axis is None else np.moveaxis(array, image.channel_axis, -1)


def display_range(image: Image) -> NDArray[np.float64]:
    """Return two rows: the value of each channel that is shown as black, and that shown at full strength."""
    array = channels_last(image)
    if image.rgb:
        return np.array([[0.0] * 3, [np.iinfo(array.dtype).max if array.dtype.kind in "iu" else 1.0] * 3])
    *shape, num_channels = array.shape
    sample = tuple(slice(None, None, max(1, side // (512 if len(shape) == 2 else 64))) for side in shape)
    values = array[sample].reshape(-1, num_channels).astype(np.float64)
    usable = np.isfinite(values).all(axis=1)
    if image.valid is not None:
        usable &= to_host(image.valid[sample]).ravel()
    values = values[usable] if usable.any() else np.zeros((1, num_channels))
    low, high = np.percentile(values, [0.1, 99.9], axis=0)
    return np.where(high > low, [low, high], [values.min(axis=0), values.max(axis=0)])


def to_colors(plane: NDArray[Any], limits: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Return (height, width, channels) values as RGB: one channel grey, two green and magenta."""
    shown = np.empty((*plane.shape[:2], min(plane.shape[2], 3)), np.uint8)
    for channel, (low, high) in enumerate(limits.T[:3]):
        if plane.dtype == np.uint8 and (low, high) == (0, 255):
            shown[..., channel] = plane[..., channel]
        else:
            scaled = (plane[..., channel] - low) * (255 / (high - low or 1))
            shown[..., channel] = np.nan_to_num(scaled.clip(0, 255, out=scaled), copy=False).round()
    return (
        shown if shown.shape[2] == 3 else shown.take([0, 0, 0] if shown.shape[2] == 1 else [1, 0, 1], axis=2)
    )


def save_picture(path: str | PathLike[str], colors: NDArray[np.uint8]) -> None:
    """Write RGB or RGBA colours in the format that the suffix names."""
    with atomic(path) as partial:
        PIL.Image.fromarray(colors).save(partial, **PILLOW_OPTIONS[Path(path).suffix.lower()])
