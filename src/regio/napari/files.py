"""Files and samples as napari layers, which remember their geometry."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from ..export.pictures import channels_last, display_range
from ..image import Image
from ..io import Frames, read
from ..io.header import SeveralFramesError

LayerData: TypeAlias = tuple[Any, dict[str, Any], str]

ORIGIN = "regio"
"""The key in a layer's metadata that holds its `Origin`."""

_CHANNEL_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")


@dataclass(frozen=True, eq=False)
class Origin:
    """What a layer shows.

    Attributes:
        image: The file's image, or its first frame.
        channel: Which channel of it, if each has a layer.
        frames: All frames of a time series, or None.
    """

    image: Image
    channel: int | None = None
    frames: Frames | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the layer."""
        return (*(() if self.frames is None else (len(self.frames),)), *self.image.geometry.shape)


def read_layers(path: str | PathLike[str], **options: Any) -> list[LayerData]:
    """Read a file as one grey or colour layer, or as a layer for each channel. Time is the first axis."""
    try:
        image, frames = read(path, **options), None
    except SeveralFramesError:
        frames = Frames(path, **options)
        image = frames[0]
    array, time = (channels_last(image), ()) if frames is None else (_on_demand(frames, image), ("T",))
    name = Path(Path(path).resolve().name.removesuffix(".gz")).stem.removesuffix(".ome")
    common: dict[str, Any] = {"axis_labels": (*time, *image.geometry.axes), "rgb": image.rgb}
    if image.spacing:
        common["scale"] = (1.0,) * len(time) + image.spacing
        common["units"] = (None,) * len(time) + (image.units,) * len(image.spacing)
    if image.channel_axis is None or image.rgb:
        own: dict[str, Any] = {"name": name, "metadata": {ORIGIN: Origin(image, None, frames)}}
        own |= _contrast(image, 0) if time and not image.rgb else {}
        return [(array if image.rgb else array[..., 0], common | own, "image")]
    layers = []
    for channel in range(array.shape[-1]):
        own = {
            "name": f"{name} channel {channel}",
            "metadata": {ORIGIN: Origin(image, channel, frames)},
            "colormap": _CHANNEL_COLOURS[channel % len(_CHANNEL_COLOURS)],
            "blending": "additive",
        }
        own |= _contrast(image, channel) if time else {}
        layers.append((array[..., channel], common | own, "image"))
    return layers


def _contrast(first: Image, channel: int) -> dict[str, Any]:
    """Return the limits of a whole frame, where napari would look at one plane of a lazy series."""
    low, high = display_range(first)[:, channel]
    return {"contrast_limits": (low, high)} if low < high else {}


def _on_demand(frames: Frames, first: Image) -> Any:
    """Return a time series, channels last, of which only the frames that are shown are read."""
    import dask.array as da
    from dask.delayed import delayed

    like, load = channels_last(first), delayed(lambda index: channels_last(frames[index]))
    return da.stack([da.from_delayed(load(index), like.shape, like.dtype) for index in range(len(frames))])


def reader_for(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Tell napari how to read one file. It stacks lists of files itself."""
    return None if isinstance(path, list) else read_layers


def coins() -> list[LayerData]:
    """Return unevenly lit coins from Pompeii (Brooklyn Museum), which come with scikit-image."""
    return read_layers(str(files("skimage.data") / "coins.png"))


def coffee() -> list[LayerData]:
    """Return a cup of coffee (Rachel Michetti, CC0), which comes with scikit-image."""
    return read_layers(str(files("skimage.data") / "coffee.png"))
