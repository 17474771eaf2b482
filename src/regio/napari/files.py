"""Files and samples as napari layers, which remember their geometry."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..image import Image
from ..io import read

LayerData: TypeAlias = tuple[Any, dict[str, Any], str]

ORIGIN = "regio"
"""The key in a layer's metadata that holds its `Origin`."""

_CHANNEL_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")


@dataclass(frozen=True, eq=False)
class Origin:
    """The image that a layer shows, and which channel of it, if each has a layer."""

    image: Image
    channel: int | None = None


def read_layers(path: str | PathLike[str]) -> list[LayerData]:
    """Read a file as one grey or colour layer, or as a layer for each channel."""
    image = read(path)
    name = Path(Path(path).resolve().name.removesuffix(".gz")).stem.removesuffix(".ome")
    common = {
        "scale": image.spacing,
        "units": image.spacing and image.units,
        "axis_labels": tuple(image.geometry.axes),
        "rgb": image.rgb,
    }
    if image.channel_axis is None or image.rgb:
        data = image.array if image.channel_axis is None else np.moveaxis(image.array, image.channel_axis, -1)
        return [(data, {**common, "name": name, "metadata": {ORIGIN: Origin(image)}}, "image")]
    layers = []
    for channel, data in enumerate(np.moveaxis(image.array, image.channel_axis, 0)):
        options = {
            "name": f"{name} channel {channel}",
            "metadata": {ORIGIN: Origin(image, channel)},
            "colormap": _CHANNEL_COLOURS[channel % len(_CHANNEL_COLOURS)],
            "blending": "additive",
        }
        layers.append((data, common | options, "image"))
    return layers


def reader_for(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Tell napari how to read one file. It stacks lists of files itself."""
    return None if isinstance(path, list) else read_layers


def coins() -> list[LayerData]:
    """Return unevenly lit coins from Pompeii (Brooklyn Museum), which come with scikit-image."""
    return read_layers(str(files("skimage.data") / "coins.png"))


def coffee() -> list[LayerData]:
    """Return a cup of coffee (Rachel Michetti, CC0), which comes with scikit-image."""
    return read_layers(str(files("skimage.data") / "coffee.png"))
