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
from ..image import Array, Image
from ..io.space import calibration
from ..pipeline.inputs import as_image
from .files import ORIGIN, Origin

INTERACTIVE_VOXELS = 2**24
"""A multiscale layer is segmented at its finest level of at most this size, unless another is chosen."""


def level_shapes(layer: Any) -> list[tuple[int, ...]]:
    """Return the shape of each level of a layer, without colours, from the finest."""
    return [tuple(map(int, shape[: layer.ndim])) for shape in layer.level_shapes]


def starts_with_time(layer: Any) -> bool:
    """Return whether a layer's first axis is known to be time: by its name, its unit, or as the fourth."""
    is_named = str(layer.axis_labels[0]).lower() in ("t", "time", "frame", "frames")
    return layer.ndim > 3 or (layer.ndim == 3 and (is_named or "[time]" in layer.units[0].dimensionality))


def default_level(layer: Any) -> int:
    """Return the finest level that is small enough to correct by painting."""
    sizes = [math.prod(shape[starts_with_time(layer) :]) for shape in level_shapes(layer)]
    return next((level for level, size in enumerate(sizes) if size <= INTERACTIVE_VOXELS), len(sizes) - 1)


def origin_of(layer: Any) -> Origin | None:
    """Return the file's image that a layer shows, if regio read it and the layer still has its shape."""
    origin = layer.metadata.get(ORIGIN)
    return origin if origin and [origin.shape] == level_shapes(layer) else None


class LayerImage:
    """One level of a layer, or a frame of it, as it stands now.

    Only `image` is slow, and it may run on any thread.

    Attributes:
        whole_shape: The level's shape.
        whole_placement: Arguments that lay another layer of that shape over this one.
        frame: The index along the first axis if that is time, or else None.
        shape: `whole_shape` without time.
        placement: Likewise.
        spacing: The voxel's size in the viewer, or None if the layer has no scale.
        channel: The one channel of a file that is used, or None.
        renames_time: Whether the user and the file disagree on whether the first axis is time.
    """

    def __init__(
        self, layer: Any, level: int = 0, all_channels: bool = True, frame: int | None = None
    ) -> None:
        time = int(frame is not None)
        if layer.ndim - time > 3:
            raise InputError(
                f"{layer.name!r} has {layer.ndim} axes, and regio segments 2 or 3, and time. Right-click "
                "the layer and choose Split Stack, then pick one channel."
            )
        shapes = level_shapes(layer)
        self.level, self.frame = level, frame
        self.whole_shape, self.shape = shapes[level], shapes[level][time:]
        factors = np.divide(shapes[0], self.whole_shape)
        linear = {"rotate": layer.rotate, "shear": layer.shear}
        self.whole_placement = {
            **linear,
            "scale": layer.scale * factors,
            # A coarse voxel's centre is the middle of the fine ones that it covers.
            "translate": Affine(layer.scale, layer.translate, **linear)((factors - 1) / 2),
            "affine": layer.affine.affine_matrix,
            "units": layer.units,
            "axis_labels": layer.axis_labels,
        }
        self.placement = _without_time(self.whole_placement) if time else self.whole_placement
        steps = layer.affine.linear_matrix @ Affine(layer.scale * factors, **linear).linear_matrix
        self.spacing, self._units = calibration(
            np.linalg.norm(steps, axis=0)[time:].tolist(), layer.units[time:]
        )
        self._data = layer.data[level] if layer.multiscale else layer.data
        self._rgb, self._path, self._origin = layer.rgb, layer.source.path, origin_of(layer)
        self.renames_time = self._origin is not None and (self._origin.frames is None) == bool(time)
        if self.renames_time:
            self._path, self._origin = layer.metadata[ORIGIN].image.source.path, None
        self.channel = None if all_channels or self._origin is None else self._origin.channel

    @property
    def rescaled(self) -> bool:
        """Whether the voxel's size comes from the viewer, and so is not one that the command would read."""
        known = self._origin and self._origin.image.spacing
        return self.spacing is not None and not (known and np.allclose(known, self.spacing, atol=0))

    @property
    def read_options(self) -> dict[str, Any]:
        """The arguments of `regio.read` that make a file what the layer is taken for."""
        options: dict[str, Any] = {} if self.channel is None else {"channel": self.channel}
        if self.renames_time:
            options["axes"] = "T" * (self.frame is not None) + self.image.axes
        return options

    @cached_property
    def image(self) -> Image:
        """The values in memory, with the file's geometry if regio read it, and otherwise the layer's."""
        return self.image_at(self.frame)

    def image_at(self, frame: int | None, all_channels: bool = False) -> Image:
        """Return `image` as it is in any frame; perhaps with the file's channels that are not in use."""
        data = self._data if frame is None else self._data[frame]
        if self._origin is None:
            return self._from_layer(np.asarray(data))
        image = self._origin.image if self._origin.frames is None else self._origin.frames[frame]
        if self._origin.channel is None or (self.channel is not None and not all_channels):
            axes = image.geometry.axes + "C" * self._rgb
            channel_axis = len(self.shape) if self._rgb else None
            image = replace(image, array=np.asarray(data), axes=axes, channel_axis=channel_axis)
        return as_image(image, spacing=self.spacing) if self.rescaled else image

    def _from_layer(self, array: Array) -> Image:
        axes = "ZYX"[-len(self.shape) :]
        # With its path known, no output can replace the file.
        source = self._path and io.Source(Path(self._path), "")
        image = Image(array, axes, spacing=self.spacing, units=self._units, source=source)
        if not self._rgb:
            return image
        valid = array[..., 3] > 0 if array.shape[-1] == 4 else None
        return replace(
            image, array=array[..., :3], axes=f"{axes}C", channel_axis=len(axes), valid=valid, rgb=True
        )


def _without_time(placement: dict[str, Any]) -> dict[str, Any]:
    vectors = {name: placement[name][1:] for name in ("scale", "translate", "units", "axis_labels")}
    matrices = {name: placement[name][1:, 1:] for name in ("rotate", "affine")}
    # Shear is the upper triangle of a matrix, row by row.
    return vectors | matrices | {"shear": placement["shear"][len(vectors["scale"]) :]}
