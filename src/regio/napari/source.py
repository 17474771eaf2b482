"""An image layer as regio's `Image`, and the place of its grid in the viewer."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from napari.utils.transforms import Affine

from .. import io
from ..errors import InputError
from ..image import Image
from ..inputs import as_image
from ..io.space import calibration
from .files import ORIGIN, Origin

INTERACTIVE_VOXELS = 2**24
"""A multiscale layer is segmented at its finest level of at most this size, unless another is chosen."""


def level_shapes(layer: Any) -> list[tuple[int, ...]]:
    """Return the spatial shape of each level of a layer, from the finest."""
    return [tuple(map(int, shape[: layer.ndim])) for shape in layer.level_shapes]


def default_level(layer: Any) -> int:
    """Return the finest level that is small enough to correct by painting."""
    sizes = [math.prod(shape) for shape in level_shapes(layer)]
    return next((level for level, size in enumerate(sizes) if size <= INTERACTIVE_VOXELS), len(sizes) - 1)


def origin_of(layer: Any) -> Origin | None:
    """Return the file's image that a layer shows, if regio read it and the layer still has its shape."""
    origin = layer.metadata.get(ORIGIN)
    return origin if origin and [origin.image.geometry.shape] == level_shapes(layer) else None


class Source:
    """One level of a layer as it stands now. Only `image` is slow, and it may run on any thread.

    Attributes:
        shape: The level's spatial shape.
        placement: Arguments that lay another layer of that shape over this one.
        spacing: The voxel's size in the viewer, or None if the layer has no scale.
        channel: The one channel of a file that is used, or None.
    """

    def __init__(self, layer: Any, level: int = 0, all_channels: bool = True) -> None:
        if layer.ndim > 3:
            raise InputError(
                f"{layer.name!r} has {layer.ndim} axes, and regio segments 2 or 3. Right-click the layer "
                "and choose Split Stack, then pick one frame or channel."
            )
        shapes = level_shapes(layer)
        self.level, self.shape = level, shapes[level]
        factors = np.divide(shapes[0], self.shape)
        linear = {"rotate": layer.rotate, "shear": layer.shear}
        self.placement = {
            **linear,
            "scale": layer.scale * factors,
            # A coarse voxel's centre is the middle of the fine ones that it covers.
            "translate": Affine(layer.scale, layer.translate, **linear)((factors - 1) / 2),
            "affine": layer.affine.affine_matrix,
            "units": layer.units,
            "axis_labels": layer.axis_labels,
        }
        steps = layer.affine.linear_matrix @ Affine(layer.scale * factors, **linear).linear_matrix
        self.spacing, self._units = calibration(np.linalg.norm(steps, axis=0).tolist(), layer.units)
        self._data = layer.data[level] if layer.multiscale else layer.data
        self._rgb, self._path, self._origin = layer.rgb, layer.source.path, origin_of(layer)
        self.channel = None if all_channels or self._origin is None else self._origin.channel

    @property
    def rescaled(self) -> bool:
        """Whether the voxel's size comes from the viewer, and so is not one that the command would read."""
        known = self._origin and self._origin.image.spacing
        return self.spacing is not None and not (known and np.allclose(known, self.spacing, atol=0))

    @cached_property
    def image(self) -> Image:
        """The values in memory, with the file's geometry if regio read it, and otherwise the layer's."""
        if self._origin is None:
            return self._from_layer()
        image = self._origin.image
        if self._origin.channel is None or self.channel is not None:
            axes = image.geometry.axes + "C" * self._rgb
            channel_axis = len(self.shape) if self._rgb else None
            image = replace(image, array=np.asarray(self._data), axes=axes, channel_axis=channel_axis)
        return as_image(image, spacing=self.spacing) if self.rescaled else image

    def _from_layer(self) -> Image:
        array, axes = np.asarray(self._data), "ZYX"[-len(self.shape) :]
        # With its path known, no output can replace the file.
        source = self._path and io.Source(Path(self._path), "")
        image = Image(array, axes, spacing=self.spacing, units=self._units, source=source)
        if not self._rgb:
            return image
        valid = array[..., 3] > 0 if array.shape[-1] == 4 else None
        return replace(
            image, array=array[..., :3], axes=f"{axes}C", channel_axis=len(axes), valid=valid, rgb=True
        )
