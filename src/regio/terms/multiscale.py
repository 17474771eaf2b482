"""Features of one scale. Lengths are in the units of the image's spacing, and all is in host memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compute import host_kernel, inline, namespace, to_host
from ..core.configuration import Positive
from ..core.feature_image import FeatureImage
from ..core.filters import blurred
from ..image import Array
from .features import Features

ZERO, HALF, ONE, TWO, THIRD, TINY = map(np.float32, (0, 0.5, 1, 2, 1 / 3, 1e-10))
_TRUNCATE = 2.9  # sigmas. The ends of a shorter window would pass noise into second derivatives.
LOWEST = np.float32(-1e30)
# 2 cos(acos(r) / 3) as a cubic in sqrt(1 + r), to 2e-4. Unlike a cosine, it is vectorised.
C0, C1, C2, C3 = map(np.float32, (1.000117, 0.814489, -0.102317, 0.018685))


@dataclass(frozen=True)
class Smoothed(Features):
    """Each channel under a Gaussian window."""

    sigma: Positive = 1.0

    def halo(self, spacing: tuple[float, ...]) -> tuple[int, ...]:
        return tuple(int(_TRUNCATE * self.sigma / side) for side in spacing)

    def channels(self, image: FeatureImage) -> Array:
        sides = [side for side, n in zip(image.spacing, image.shape, strict=True) if n > 1]
        return blurred(image.values, image, self.sigma / min(sides), _TRUNCATE) if sides else image.values


@dataclass(frozen=True)
class Dilated(Features):
    """Each channel's greatest valid value within a box, or 0 if there is none."""

    radius: Positive = 1.0

    def halo(self, spacing: tuple[float, ...]) -> tuple[int, ...]:
        return tuple(math.floor(self.radius / side + 0.5) for side in spacing)

    def channels(self, image: FeatureImage) -> Array:
        xp, valid = namespace(image.values), image.valid
        out = image.values if valid is None else xp.where(valid, image.values, LOWEST)
        out = dilated(out, self.halo(image.spacing))
        return out if valid is None else out * (out > LOWEST)


def dilated(array: Array, reaches: Sequence[int]) -> Array:
    """Return the greatest value within so many elements along each of the last three axes."""
    maximum = namespace(array).maximum
    for axis, (reach, n) in enumerate(zip(reaches, array.shape[-3:], strict=True)):
        source, array = array, array.copy() if min(reach, n - 1) else array
        for shift in range(1, min(reach, n - 1) + 1):
            low, high = (
                (..., part, *[slice(None)] * (2 - axis)) for part in (slice(-shift), slice(shift, None))
            )
            maximum(array[low], source[high], out=array[low])
            maximum(array[high], source[low], out=array[high])
    return array


@dataclass(frozen=True)
class Derivatives(Features):
    """For each channel: the slope, and the Hessian's eigenvalues from the greatest, over a length `scale`.

    A plane has the eigenvalue 0 as well, so the three tell of dark ridges, blobs and bright ridges in
    2D and 3D alike. The channels should be smooth already.
    """

    scale: Positive = 1.0

    def halo(self, spacing: tuple[float, ...]) -> tuple[int, ...]:
        return (1, 1, 1)

    def channels(self, image: FeatureImage) -> Array:
        return self._each(image, _curvatures, 4)

    def orientations(self, image: FeatureImage, ndim: int) -> Array:
        """Return g g' / |g| for each channel's gradient g: the diagonal from X, and then the rest."""
        return self._each(image, _orientations, 3 * (ndim - 1))

    def _each(self, image: FeatureImage, function: Any, count: int) -> Array:
        depth, height, width = image.shape
        out = np.empty((image.channels, count, *image.shape), np.float32)
        margins = ((0, 0), (int(depth > 1),) * 2, (1, 1), (1, 1))
        per = np.float32(self.scale) / np.array(image.spacing, np.float32)
        for target, padded in zip(out, np.pad(to_host(image.values), margins, "edge"), strict=True):
            function(target, padded, per)
        return namespace(image.values).asarray(out.reshape(-1, depth, height, width))


@inline
def _root(r: float) -> Any:
    s = np.sqrt(max(ONE + r, ZERO))
    return C0 + s * (C1 + s * (C2 + s * C3))


@host_kernel
def _curvatures(out: Array, padded: Array, per: Array) -> None:
    deep, pz, py, px = int(len(padded) > 1), per[0], per[1], per[2]
    bends = np.zeros((6, out.shape[3]), np.float32)
    zz, zy, zx, yy, xx, yx = bends[0], bends[1], bends[2], bends[3], bends[4], bends[5]
    for z in range(out.shape[1]):
        back, plane, front = padded[z], padded[z + deep], padded[z + 2 * deep]
        for y in range(out.shape[2]):
            up, row, down, slope = plane[y], plane[y + 1], plane[y + 2], out[0, z, y]
            for x in range(len(xx)):
                gy, gx = (down[x + 1] - up[x + 1]) * py, (row[x + 2] - row[x]) * px
                slope[x] = gy * gy + gx * gx
                xx[x] = (row[x + 2] + row[x] - TWO * row[x + 1]) * px * px
            for x in range(len(xx)):
                yy[x] = (down[x + 1] + up[x + 1] - TWO * row[x + 1]) * py * py
                yx[x] = (down[x + 2] + up[x] - down[x] - up[x + 2]) * py * px * HALF * HALF
            if deep:
                a, b = front[y + 1], back[y + 1]
                for x in range(len(xx)):
                    slope[x] += ((a[x + 1] - b[x + 1]) * pz) * ((a[x + 1] - b[x + 1]) * pz)
                    zz[x] = (a[x + 1] + b[x + 1] - TWO * row[x + 1]) * pz * pz
                    zx[x] = (a[x + 2] + b[x] - a[x] - b[x + 2]) * pz * px * HALF * HALF
                a, b, c, d = front[y + 2], back[y], front[y], back[y + 2]
                for x in range(len(xx)):
                    zy[x] = (a[x + 1] + b[x + 1] - c[x + 1] - d[x + 1]) * pz * py * HALF * HALF
            most, middle, least = out[1, z, y], out[2, z, y], out[3, z, y]
            for x in range(len(xx)):
                slope[x] = HALF * np.sqrt(slope[x])
            for x in range(len(xx)):  # the roots of the characteristic cubic, from the deviator
                mean = (zz[x] + yy[x] + xx[x]) * THIRD
                i, j, k, u, v, w = zz[x] - mean, yy[x] - mean, xx[x] - mean, yx[x], zx[x], zy[x]
                size = np.sqrt((HALF * (i * i + j * j + k * k) + u * u + v * v + w * w) * THIRD) + TINY
                det = i * j * k + TWO * u * v * w - i * u * u - j * v * v - k * w * w
                r = HALF * det / (size * size * size)
                most[x], least[x] = mean + size * _root(r), mean - size * _root(-r)
            for x in range(len(xx)):
                middle[x] = zz[x] + yy[x] + xx[x] - most[x] - least[x]


@host_kernel
def _orientations(out: Array, padded: Array, per: Array) -> None:
    deep, ndim = int(len(padded) > 1), 2 + (len(out) > 3)
    slopes = np.zeros((4, out.shape[3]), np.float32)
    gx, gy, gz, inverse = slopes[0], slopes[1], slopes[2], slopes[3]
    pz, py, px = HALF * per[0], HALF * per[1], HALF * per[2]
    for z in range(out.shape[1]):
        for y in range(out.shape[2]):
            up, row, down = padded[z + deep, y], padded[z + deep, y + 1], padded[z + deep, y + 2]
            back, front = padded[z, y + 1], padded[z + 2 * deep, y + 1]
            for x in range(len(gx)):
                gx[x], gy[x] = (row[x + 2] - row[x]) * px, (down[x + 1] - up[x + 1]) * py
            for x in range(len(gx)):
                gz[x] = (front[x + 1] - back[x + 1]) * pz
                inverse[x] = ONE / (np.sqrt(gx[x] * gx[x] + gy[x] * gy[x] + gz[x] * gz[x]) + TINY)
            for entry in range(len(out)):
                first, second = slopes[entry % ndim], slopes[(entry + entry // ndim) % ndim]
                target = out[entry, z, y]
                for x in range(len(gx)):
                    target[x] = first[x] * second[x] * inverse[x]
