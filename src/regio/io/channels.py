"""Several files as the channels of one image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..image import Image
from .header import Source
from .matching import match_grid


def as_channels(images: Sequence[Image]) -> Image:
    """Return images as the channels of one, on the first one's grid, such as T1 and FLAIR.

    Swapped and flipped axes are undone by the images' geometry; nothing is resampled.

    Raises:
        InputError: If one lies on another grid.
    """
    first = images[0]
    if len(images) == 1:
        return first
    channels, valid, files = [], None, []
    for number, image in enumerate(images, start=1):
        array = (
            image.array[..., None]
            if image.channel_axis is None
            else np.moveaxis(image.array, image.channel_axis, -1)
        )
        own = image.valid
        if isinstance(image.source, Source):
            lay = match_grid(image.source.path.name, image.geometry, first.geometry)
            array, own = lay(array), None if own is None else lay(own)
            files += [image.source.path, *image.source.companions]
        elif image.geometry.shape != first.geometry.shape:
            raise InputError(
                f"Image {number} has the shape {image.geometry.shape}, and the first {first.geometry.shape}. "
                "Resample them to one grid."
            )
        channels.append(np.moveaxis(array, -1, 0))
        valid = own if valid is None else valid if own is None else valid & own
    # No output may replace any of the files.
    source = replace(first.source, companions=tuple(files[1:])) if isinstance(first.source, Source) else None
    axes = f"C{first.geometry.axes}"
    return replace(
        first,
        array=np.concatenate(channels),
        axes=axes,
        channel_axis=0,
        valid=valid,
        rgb=False,
        source=source,
    )
