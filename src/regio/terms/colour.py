"""CIELAB, and CIELAB with texture."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from ..compute import LANES, inline, kernel, lane, namespace, team, teams
from ..compute.blocks import blockwise, value_range
from ..core.feature_image import FeatureImage
from ..core.filters import correlate
from ..core.sampling import sample_voxels
from ..errors import InputError
from ..image import Array
from .features import Features, Raw, Standardised

_ROOTS = 8192  # entries in the table of cube roots
_DETAIL = 1.0  # in voxels: texture is what a blur of this size removes
# Weights against a and b. Lightness counts less, as shading changes it within one surface.
_LIGHTNESS, _TEXTURE = np.float32(0.4), np.float32(6)


@dataclass(frozen=True)
class Lab(Features):
    """L*, a* and b* of an RGB image."""

    alias, is_lab, is_plain = "lab", True, True

    def check(self, values: Array, rgb: bool) -> None:
        if rgb:
            return
        low, high = (
            value_range(blockwise(lambda block: namespace(block).nan_to_num(block), values))
            if len(values) == 3 and values.dtype.kind == "f"
            else (-1, -1)
        )
        if low < 0 or high > 1:
            raise InputError(
                f"The features {self.alias!r} need an RGB image. Use 'auto' or 'raw' for this one."
            )

    def unscaled(self, image: FeatureImage) -> Array:
        lab = blockwise(partial(to_lab, white=white_level(image.values, image.valid)), image.values)
        return super().unscaled(replace(image, values=lab))


@dataclass(frozen=True)
class LabTexture(Lab):
    """Weighted L*, a*, b*, and the logarithm of the local RMS of the lightness's detail."""

    alias, is_plain = "lab+texture", False

    def halo(self, spacing: tuple[float, ...]) -> tuple[int, ...]:
        return (0, round(6 * _DETAIL), round(6 * _DETAIL))

    def channels(self, image: FeatureImage) -> Array:
        xp, (light, a, b) = namespace(image.values), image.values
        detail = light - _smoothed_in_plane(light, _DETAIL)
        if image.valid is not None:
            detail *= image.valid
        roughness = xp.log(xp.sqrt(_smoothed_in_plane(detail * detail, 2 * _DETAIL)) + np.float32(0.5))
        return xp.stack([light * _LIGHTNESS, a, b, roughness * _TEXTURE])


def natural_features(channels: int, rgb: bool) -> Features:
    """Return the features that an image has, unless there is a reason for others."""
    return Lab() if rgb else Raw() if channels == 1 else Standardised()


def _smoothed_in_plane(field: Array, sigma: float) -> Array:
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
    brightest = float(sample_voxels(rgb, valid).max())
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
