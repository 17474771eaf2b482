"""Checking what a caller passes, and bringing every array onto one (Z, Y, X) grid."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from ..compute import namespace, on_gpu, to_device
from ..compute.blocks import active_blocks, all_of, any_of, blockwise, is_lazy, stored, value_range
from ..core.configuration import Positive, validated
from ..core.units import unit_named
from ..errors import InputError
from ..image import Array, Box, Image

_AXES = {2: "YX", 3: "ZYX"}


def as_array(value: Any, name: str) -> Array:
    """Return a NumPy, CuPy or Dask array of real numbers."""
    array = value.array if isinstance(value, Image) else value
    if isinstance(array, str) or hasattr(array, "__fspath__"):
        raise InputError(f"`{name}` is a file name, not an array. Open it with regio.read first.")
    if not (on_gpu(array) or is_lazy(array)):
        try:
            array = np.asarray(array)
        except ValueError as error:
            raise InputError(f"`{name}` is not a rectangular array ({error}).") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"`{name}` holds {array.dtype} values. Give an array of real numbers.")
    return array


def as_image(image: Any, channel_axis: Any = "auto", spacing: Any = None) -> Image:
    """Return an array or Image as a checked Image, with the caller's channel axis and spacing."""
    if not isinstance(image, Image) or channel_axis not in ("auto", image.channel_axis):
        plain = _from_array(image, channel_axis)
        if isinstance(image, Image) and plain.geometry.shape == image.geometry.shape:
            plain = replace(image, array=plain.array)
        image = plain
    image = replace(image, array=as_array(image.array, "image"), units=unit_named(image.units) or image.units)
    shape = image.geometry.shape
    if len(shape) < 2 or sum(n > 1 for n in shape) > 3 or not image.array.size:
        raise InputError(
            f"The image has the spatial shape {shape}. Give a 2D or 3D image; "
            "name its `channel_axis`, or take one frame of a series."
        )
    if spacing is not None:
        if np.ndim(spacing) != 1 or len(spacing) != len(shape):
            raise InputError(
                f"`spacing` is {spacing!r}. Give one size for each of the {len(shape)} spatial axes."
            )
        sizes = tuple(validated("spacing", size, Positive) for size in spacing)
        affine = image.affine
        if affine is not None and image.spacing is not None:
            affine = affine * np.pad(np.divide(sizes, image.spacing), (0, 4 - len(sizes)), constant_values=1)
        image = replace(image, spacing=sizes, affine=affine)
    return image


def _from_array(image: Any, channel_axis: Any) -> Image:
    array = as_array(image, "image")
    eight_bit = array.dtype == np.uint8
    if channel_axis == "auto":
        last = array.shape[-1] if array.ndim >= 3 else 0
        channel_axis = -1 if eight_bit and last in (3, 4) else None
        if channel_axis is None and last in (2, 3, 4):
            raise InputError(
                f"The last axis of this {array.dtype} array, of shape {array.shape}, could be channels or "
                "space. Pass channel_axis=-1 for channels, or channel_axis=None for a grey volume."
            )
    if channel_axis is not None:
        if not isinstance(channel_axis, Integral) or not -array.ndim <= int(channel_axis) < array.ndim:
            raise InputError(
                f"`channel_axis` is {channel_axis!r}, but the image has {array.ndim} axes. "
                "Give one of them, or None."
            )
        channel_axis = int(channel_axis) % array.ndim
    valid = None
    if np.ma.is_masked(image):
        valid = ~image.mask if channel_axis is None else ~image.mask.any(axis=channel_axis)
    if eight_bit and channel_axis == array.ndim - 1 and array.shape[-1] == 4:
        array, valid = array[..., :3], (array[..., 3] > 0) if valid is None else (array[..., 3] > 0) & valid
    spatial = array.ndim - (channel_axis is not None)
    axes = _AXES.get(spatial, "ZYX".rjust(spatial, "Q")[:spatial])
    if channel_axis is not None:
        axes = f"{axes[:channel_axis]}C{axes[channel_axis:]}"
    rgb = eight_bit and channel_axis is not None and array.shape[channel_axis] == 3
    return Image(array, axes, channel_axis, valid=valid, rgb=rgb)


@dataclass(frozen=True)
class Layout:
    """The map between an image's spatial axes and (Z, Y, X): axes of length 1 go, or are added in front."""

    shape: tuple[int, ...]

    def pick(self, per_axis: Any, filler: Any) -> tuple[Any, ...]:
        """Return one value per spatial axis as three."""
        kept = tuple(value for value, n in zip(per_axis, self.shape, strict=True) if n > 1)
        return (filler,) * (3 - len(kept)) + kept

    @property
    def grid(self) -> tuple[int, ...]:
        """The shape as (Z, Y, X)."""
        return self.pick(self.shape, 1)

    def array(self, value: Any, name: str, xp: Any) -> Array:
        """Return a companion of the image on the grid and on the image's device."""
        array = as_array(value, name)
        if [n for n in array.shape if n != 1] != [n for n in self.shape if n != 1]:
            raise InputError(
                f"`{name}` has the shape {array.shape}, but the image's spatial shape is {self.shape}. "
                "Give one value for each voxel."
            )
        return _admitted(array.reshape(self.grid), xp)

    def box(self, box: Any) -> tuple[tuple[int, int], ...]:
        """Return a box, of slices or of (start, stop) pairs, as pairs within the image."""
        example = ", ".join(f"{n // 4}:{n - n // 4}" for n in self.shape)
        remedy = f"Give a range for each of the {len(self.shape)} spatial axes, such as np.s_[{example}]."
        try:
            slices = [_as_slice(part) for part in box]
            if len(slices) != len(self.shape):
                slices = _with_flat_axes(slices, self.shape)
            ranges = [part.indices(n) for part, n in zip(slices, self.shape, strict=True)]
        except (TypeError, ValueError) as error:
            raise InputError(f"`box` is {box!r}. {remedy}") from error
        if any(step != 1 or start >= stop for start, stop, step in ranges):
            raise InputError(
                f"`box` is {box!r}: it is empty, has a step, or misses the image {self.shape}. {remedy}"
            )
        return tuple((start, stop) for start, stop, _ in ranges)

    def slices(self, box: tuple[tuple[int, int], ...]) -> Box:
        """Return checked pairs as slices of the grid."""
        return self.pick([slice(*pair) for pair in box], slice(0, 1))


def _as_slice(side: Any) -> slice:
    """Return a side of a box, clipped if it starts before the image, where NumPy would wrap it round."""
    part = side if isinstance(side, slice) else slice(*side[:1], *side[1:] or [0])
    starts_before = part.start is not None and part.start < 0 and part.stop is not None and part.stop >= 0
    return slice(0, part.stop, part.step) if starts_before else part


def _with_flat_axes(slices: list[slice], shape: tuple[int, ...]) -> list[slice]:
    """Fill in the axes of length 1, which a box may leave out."""
    given = dict(zip((axis for axis, n in enumerate(shape) if n > 1), slices, strict=True))
    return [given.get(axis, slice(None)) for axis in range(len(shape))]


def _admitted(array: Array, xp: Any) -> Array:
    return blocks.copied(array) if (blocks := active_blocks()) else to_device(array, xp)


def channels_first(image: Image, xp: Any) -> Array:
    """Return the image's values as (C, Z, Y, X), in their own type, on the device."""
    array = image.array
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    array = array if is_lazy(array) else to_device(array, xp)
    array = array[None] if image.channel_axis is None else np.moveaxis(array, image.channel_axis, 0)
    return _admitted(array.reshape(len(array), *Layout(image.geometry.shape).grid), xp)


def valid_voxels(image: Image, values: Array, roi: Array | None) -> Array | None:
    """Return where the image is opaque, finite and within the roi; None if that is everywhere."""
    xp, valid = namespace(values), roi
    limits = (
        [] if image.valid is None else [Layout(image.geometry.shape).array(image.valid, "valid", xp) != 0]
    )
    if values.dtype.kind == "f" and not np.isfinite(value_range(values)).all():
        limits.append(blockwise(_is_finite, values))
    for limit in limits:
        valid = limit if valid is None else valid & limit
    valid = stored(valid)
    return None if valid is None or all_of(valid) else valid


def _is_finite(values: Array) -> Array:
    return namespace(values).isfinite(values).all(axis=0)


def checked_seeds(seeds: Array) -> Array | None:
    """Return seeds as uint8, or None if there are none."""
    low, high = value_range(seeds)
    labels = stored(seeds.astype(np.uint8)) if low >= 0 and high <= 2 else None
    if labels is None or (seeds.dtype.kind == "f" and any_of(labels != seeds)):
        raise InputError(
            f"`seeds` holds values from {low:g} to {high:g}. "
            "Use only 0 for unknown, 1 for the object and 2 for the background."
        )
    return labels if high else None


def checked_roi(roi: Array) -> Array:
    """Return a roi as a mask. Labels with no zero among them would restrict nothing."""
    low, high = (0, 1) if roi.dtype == bool else value_range(roi)
    if 0 < low < high:
        raise InputError(
            f"`roi` has no zeros, only values from {low:g} to {high:g}, so as "
            "a roi it would restrict nothing. Make it 0 outside the region."
        )
    return stored(roi > 0)


def checked_init(init: Array) -> Array:
    """Return a mask, labels or a membership as a mask."""
    if init.dtype.kind != "f":
        return stored(init > 0)
    low, high = value_range(init)
    if not math.isfinite(low + high):
        raise InputError("`init` holds NaN or infinite values. Give a mask, or a membership from 0 to 1.")
    return stored(init > (0.5 if low <= 0.5 < high else (low + high) / 2 if low < high else 0.5))


def checked_field(field: Array, name: str, valid: Array | None, least: float) -> Array:
    """Return an array of edge weights or of prior costs as float32."""
    xp = namespace(field)
    field = field.astype(np.float32) if valid is None else xp.where(valid, field, 0).astype(np.float32)
    low, high = value_range(field := stored(field))
    if not (low >= least and math.isfinite(low + high)):
        kind = "NaN, infinite or negative" if least == 0 else "NaN or infinite"
        raise InputError(f"`{name}` holds {kind} values. Give a finite number for each voxel.")
    return field


def on_grid(image: Image, arrays: dict[str, Any], xp: Any) -> tuple[Array, Array | None, dict[str, Array]]:
    """Return the image's values, where they are valid, and those of the other arrays that were given."""
    layout, values = Layout(image.geometry.shape), channels_first(image, xp)
    given = {name: layout.array(array, name, xp) for name, array in arrays.items() if array is not None}
    if "roi" in given:
        given["roi"] = checked_roi(given["roi"])
    return values, valid_voxels(image, values, given.get("roi")), given
