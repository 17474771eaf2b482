"""An image's values as features: centred and scaled, so that nothing later depends on their units."""

from __future__ import annotations

from functools import cache, partial
from typing import Any

import numpy as np

from .compute import LANES, inline, kernel, lane, namespace, pointwise, stored, streamable, team, teams
from .errors import InputError
from .image import Array
from .models.filters import correlate
from .samples import Samples, draw

KINDS = ("raw", "standardised", "lab", "lab+texture")
_TAIL = 0.0025  # the share of voxels at either end that does not set the scale
_FAR = 1.5  # in scaled units: beyond this, a lone voxel is a hot pixel
_DETAIL = 1.0  # in voxels: texture is what a blur of this size removes
# Weights against a and b. Lightness counts less, as shading changes it within one surface.
_LIGHTNESS, _TEXTURE = np.float32(0.4), np.float32(6)
_ROOTS = 8192  # entries in the table of cube roots


def natural_kind(channels: int, rgb: bool) -> str:
    """Return the kind of features that an image has, unless there is a reason for another."""
    return "lab" if rgb else "raw" if channels == 1 else "standardised"


def check_colour(values: Array, kind: str, rgb: bool) -> None:
    """Refuse a kind of features in CIELAB, unless the values are RGB or could be."""
    if not rgb and not (
        len(values) == 3 and values.dtype.kind == "f" and not (abs(values - 0.5) > 0.5).any()
    ):
        raise InputError(f"The features {kind!r} need an RGB image. Use 'auto' or 'raw' for this one.")


def build_features(values: Array, valid: Array | None, kind: str, rgb: bool, robust: bool = True) -> Samples:
    """Return (C, Z, Y, X) values as features of one of the KINDS.

    Args:
        values: Of any real type.
        valid: Where they count.
        kind: Raw and standardised features differ only in the units that a bandwidth is given in.
        rgb: Whether the channels are red, green and blue.
        robust: Whether hot pixels are clipped.
    """
    if kind.startswith("lab"):
        check_colour(values, kind, rgb)
        values = stored(pointwise(partial(to_lab, white=white_level(values, valid)), values))
        if kind == "lab+texture":
            values = _with_texture(values, valid)
    sample = draw(values, valid).astype(np.float64)
    scaled = [_scale(*channel, valid, robust) for channel in zip(values, sample, strict=True)]
    channels, zeros, units = (tuple(part) for part in zip(*scaled, strict=True))
    if kind.startswith("lab"):  # distances in Lab mean something, so its channels share one scale
        for channel, unit in zip(channels, units, strict=True):
            channel *= np.float32(unit / (max(units) or 1))
        units = (max(units),) * len(units)
    if kind == "standardised":
        spreads = [float(row.std()) or unit or 1.0 for row, unit in zip(sample, units, strict=True)]
        zeros = tuple(
            float(zero - row.mean()) / s for zero, row, s in zip(zeros, sample, spreads, strict=True)
        )
        units = tuple(unit / spread for unit, spread in zip(units, spreads, strict=True))
    out = channels[0][None] if len(channels) == 1 else namespace(values).stack(channels)
    return Samples(out, valid, units=tuple(unit or 1.0 for unit in units), zeros=zeros)


@kernel
def _rescale(first: int, last: int, out: Array, values: Array, centre: float, factor: float) -> None:
    for row in range(first + team(), last, teams()):
        for x in range(lane(), out.shape[1], LANES):
            out[row, x] = np.float32((np.float64(values[row, x]) - centre) * factor)


def _rescaled(centre: float, factor: float, values: Array) -> Array:
    xp = namespace(values)
    if values.dtype.kind == "b" or values.dtype.char in "eg":
        values = values.astype(np.float64 if values.dtype.char == "g" else np.float32)
    rows = xp.ascontiguousarray(values).reshape(-1, values.shape[-1])
    out = xp.empty(rows.shape, np.float32)
    _rescale(len(rows), out, rows, np.float64(centre), np.float64(factor))
    return out.reshape(values.shape)


def _scale(values: Array, sample: Array, valid: Array | None, robust: bool) -> tuple[Array, float, float]:
    """Return one channel with a range near 1, and its former centre and range, which is 0 if it is flat."""
    xp = namespace(values)
    sample = np.sort(sample)
    low, high = float(sample[int(_TAIL * len(sample))]), float(sample[-1 - int(_TAIL * len(sample))])
    if low == high:
        present = values if valid is None else xp.where(valid, values, low)
        low, high = float(present.min()), float(present.max())
    centre, span = low / 2 + high / 2, high - low
    out = pointwise(partial(_rescaled, centre, 1 / span if span else 0), values)
    if valid is not None:
        xp.copyto(out, 0, where=~valid)
    if robust and max(-float(out.min()), float(out.max())) > _FAR:
        # Rare values count if they fill two voxels along every axis, as a small object does.
        low, high = solid_range(out)
        low, high = min(-_FAR, low), max(_FAR, high)
        xp.clip(out, low, high, out=out)
        shrink = (high - low) / (2 * _FAR)
        out /= np.float32(shrink)
        span *= shrink
    return out, centre, span


@streamable
def solid_range(values: Array) -> tuple[float, float]:
    """Return the least and the greatest level that two voxels along every axis all reach."""
    xp = namespace(values)
    return float(_solid(values, xp.maximum).min()), float(_solid(values, xp.minimum).max())


def _solid(values: Array, extreme: Any) -> Array:
    for axis, n in enumerate(values.shape):
        if n > 1:
            values = extreme(
                *(values[(slice(None),) * axis + (part,)] for part in (slice(1, None), slice(-1)))
            )
    return values


def _with_texture(lab: Array, valid: Array | None) -> Array:
    """Return weighted L, a, b and the logarithm of the local RMS of L's detail."""
    xp, light = namespace(lab), lab[0]
    detail = light - smoothed_in_plane(light, _DETAIL)
    if valid is not None:
        detail *= valid
    roughness = xp.log(xp.sqrt(smoothed_in_plane(detail * detail, 2 * _DETAIL)) + np.float32(0.5))
    return xp.stack([light * _LIGHTNESS, lab[1], lab[2], roughness * _TEXTURE])


@streamable
def smoothed_in_plane(field: Array, sigma: float) -> Array:
    """Return a field under a Gaussian window, within each plane."""
    reach = round(2 * sigma)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    for axis in (1, 2):
        field = correlate(field, axis, taps)
        weight = np.convolve(np.ones(field.shape[axis]), taps)[reach:-reach].reshape(-1, *[1] * (2 - axis))
        field *= namespace(field).asarray(1 / weight, np.float32)
    return field


@cache
def _cube_roots() -> Array:
    """Return CIELAB's function f at even steps from 0 to 1, with a spare entry."""
    t = np.arange(_ROOTS + 2) / _ROOTS
    return np.where(t > (6 / 29) ** 3, np.cbrt(t), t * 841 / 108 + 4 / 29).astype(np.float32)


@cache
def _linear_light(top: int) -> Array:
    """Return the sRGB curve undone, for each level from 0 to `top`."""
    level = np.arange(top + 1) / top
    return np.where(level > 0.04045, ((level + 0.055) / 1.055) ** 2.4, level / 12.92).astype(np.float32)


@inline
def _root(roots: Array, r: float, g: float, b: float, kr: float, kg: float, kb: float) -> Any:
    position = (r * np.float32(kr) + g * np.float32(kg) + b * np.float32(kb)) * np.float32(_ROOTS)
    index = np.int64(position)
    low = roots[np.uint64(index)]
    return low + (position - np.float32(index)) * (roots[np.uint64(index + 1)] - low)


@kernel
def _to_lab(first: int, last: int, out: Array, rgb: Array, light: Array, roots: Array) -> None:
    for row in range(first + team(), last, teams()):
        for x in range(lane(), out.shape[2], LANES):
            r, g, b = light[rgb[row, x, 0]], light[rgb[row, x, 1]], light[rgb[row, x, 2]]
            # sRGB to XYZ, each row divided by the D65 white.
            fx = _root(roots, r, g, b, 0.433953, 0.376219, 0.189828)
            fy = _root(roots, r, g, b, 0.212671, 0.715160, 0.072169)
            fz = _root(roots, r, g, b, 0.017758, 0.109477, 0.872765)
            out[0, row, x] = np.float32(116) * fy - np.float32(16)
            out[1, row, x] = np.float32(500) * (fx - fy)
            out[2, row, x] = np.float32(200) * (fy - fz)


def white_level(rgb: Array, valid: Array | None) -> float:
    """Return the value of white: the least usual full scale that holds the picture, such as 12 bits in 16."""
    if rgb.dtype == np.uint8:
        return 255.0
    brightest = float(draw(rgb, valid).max())
    usual = (1.0,) * (rgb.dtype.kind == "f") + tuple(2.0**bits - 1 for bits in (8, 10, 12, 14, 16))
    return next((level for level in usual if brightest <= level * (1.1 if level == 1 else 1)), brightest)


def to_lab(rgb: Array, white: float) -> Array:
    """Return (3, Z, Y, X) sRGB, which runs from 0 to `white`, as CIELAB."""
    xp = namespace(rgb)
    if rgb.dtype not in (np.uint8, np.uint16) or white != np.iinfo(rgb.dtype).max:
        rgb = (xp.clip(xp.nan_to_num(rgb / white), 0, 1) * 65535 + 0.5).astype(np.uint16)
    pixels = xp.ascontiguousarray(xp.moveaxis(rgb, 0, -1)).reshape(-1, rgb.shape[-1], 3)
    out = xp.empty((3, *pixels.shape[:2]), np.float32)
    light = xp.asarray(_linear_light(np.iinfo(rgb.dtype).max))
    _to_lab(len(pixels), out, pixels, light, xp.asarray(_cube_roots()), work=2 * out.size)
    return out.reshape(rgb.shape)
