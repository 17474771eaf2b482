"""What the network is told of each cell of a view, when no prompt says what to look for.

The tone has been given the sign under which the objects would be bright. Every cue is a ratio, and none
knows an axis, so that 2D and 3D share them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..compute import host_kernel, inline, to_host
from ..fusion.grids import resized, smoothed
from ..image import Array, Box
from .pyramid import Pyramid, halved, scaled
from .tones import Tones

CUES, FACTS, DETAILS = 36, 16, 3
F = np.float32
ZERO, HALF, ONE, TWO, FOUR = F(0), F(0.5), F(1), F(2), F(4)
_PAIRS = (2, 2, 2)


class ViewCues(NamedTuple):
    """A view, ready for the network.

    Attributes:
        fields: (CUES, Z, Y, X) on its cells.
        details: (DETAILS, Z, Y, X) on its points, which the network's outputs weigh: the tone less that of
            the cells around, the same after a blur, and the strength of ridges.
        tone: The cells' own.
        valid: The cells' share of valid voxels.
    """

    fields: Array
    details: Array
    tone: Array
    valid: Array


@inline
def _soft(x: float) -> float:
    """Linear near 0, and a square root beyond 1."""
    return x / np.sqrt(ONE + abs(x))


@inline
def _ratio(a: float, b: float) -> float:
    """The logarithm of a / b near 1, and at most 2 in size."""
    return TWO * (np.sqrt(a) - np.sqrt(b)) / (np.sqrt(a) + np.sqrt(b))


@host_kernel
def _ridges(field: Array) -> Array:
    """Return the Hessian's strength of ridges and of valleys, the slope, and the ridges' direction.

    The direction is the Hessian's traceless part where the field bulges: two numbers in 2D, five in 3D.
    Along a line its averages keep their length, and in noise they cancel.
    """
    depth, height, width = field.shape
    solid = depth > 1
    padded = np.empty((depth, height, width + 2), np.float32)
    for z in range(depth):
        for y in range(height):
            source, target = field[z, y], padded[z, y]
            target[0], target[width + 1] = source[0], source[width - 1]
            for x in range(width):
                target[x + 1] = source[x]
    out = np.empty((8 if solid else 5, depth, height, width), np.float32)
    rows, share = np.zeros((8, width), np.float32), ONE / np.float32(3 if solid else 2)
    trace, slope, even, xy, tall, xz, yz, gate = (
        rows[0],
        rows[1],
        rows[2],
        rows[3],
        rows[4],
        rows[5],
        rows[6],
        rows[7],
    )
    for z in range(depth):
        near, far = max(z - 1, 0), min(z + 1, depth - 1)
        for y in range(height):
            top, low = max(y - 1, 0), min(y + 1, height - 1)
            here, up, down = padded[z, y], padded[z, top], padded[z, low]
            for x in range(width):
                xx, yy = (
                    here[x] + here[x + 2] - TWO * here[x + 1],
                    up[x + 1] + down[x + 1] - TWO * here[x + 1],
                )
                trace[x], even[x] = xx + yy, HALF * (xx - yy)
                xy[x] = (up[x] + down[x + 2] - up[x + 2] - down[x]) / FOUR
                slope[x] = (here[x + 2] - here[x]) ** 2 + (down[x + 1] - up[x + 1]) ** 2
            if solid:
                front, back = padded[near, y], padded[far, y]
                a, b, c, d = padded[near, top], padded[far, low], padded[near, low], padded[far, top]
                for x in range(width):
                    zz = front[x + 1] + back[x + 1] - TWO * here[x + 1]
                    tall[x] = (TWO * zz - trace[x]) * np.float32(0.2887)  # 1 / sqrt(12)
                    trace[x] += zz
                    slope[x] += (back[x + 1] - front[x + 1]) ** 2
                for x in range(width):
                    xz[x] = (front[x] + back[x + 2] - front[x + 2] - back[x]) / FOUR
                    yz[x] = (a[x + 1] + b[x + 1] - c[x + 1] - d[x + 1]) / FOUR
            ridge, valley, steep = out[0, z, y], out[1, z, y], out[2, z, y]
            for x in range(width):
                size = np.sqrt(even[x] ** 2 + xy[x] ** 2 + tall[x] ** 2 + xz[x] ** 2 + yz[x] ** 2)
                gate[x] = min(max(-trace[x], ZERO) / (size + np.float32(1e-12)), ONE)
                ridge[x], valley[x] = max(size - share * trace[x], ZERO), max(size + share * trace[x], ZERO)
            for x in range(width):
                steep[x] = HALF * np.sqrt(slope[x])
            for k in range(3, len(out)):
                source, target = rows[k - 1], out[k, z, y]
                for x in range(width):
                    target[x] = gate[x] * source[x]
    return out


@host_kernel
def _extremes(fields: Array) -> Array:
    """Return the greatest of the first field, and the least of the second, among each point's neighbours."""
    _, depth, height, width = fields.shape
    out = fields.copy()
    for z in range(depth):
        for y in range(height):
            for k in range(max(z - 1, 0), min(z + 2, depth)):
                for j in range(max(y - 1, 0), min(y + 2, height)):
                    for x in range(width):
                        left, right = max(x - 1, 0), min(x + 1, width - 1)
                        high, low = fields[0, k, j], fields[1, k, j]
                        out[0, z, y, x] = max(out[0, z, y, x], high[left], high[x], high[right])
                        out[1, z, y, x] = min(out[1, z, y, x], low[left], low[x], low[right])
    return out


@host_kernel
def _departures(tone: Array, blurred: Array, base: Array) -> Array:
    """Return what the cells do not show: the size of noise, that of detail, and its positive part."""
    out = np.empty((3, len(tone)), np.float32)
    noise, size, rise = out[0], out[1], out[2]
    for i in range(len(tone)):
        noise[i], size[i], rise[i] = (
            abs(tone[i] - blurred[i]),
            abs(blurred[i] - base[i]),
            max(tone[i] - base[i], ZERO),
        )
    return out


@host_kernel
def _details(tone: Array, blurred: Array, ridge: Array, base: Array, gain: Array) -> Array:
    out = np.empty((DETAILS, len(tone)), np.float32)
    sharp, soft, line = out[0], out[1], out[2]
    for i in range(len(tone)):
        sharp[i] = _soft(HALF * gain[i] * (tone[i] - base[i]))
        soft[i] = _soft(gain[i] * (blurred[i] - base[i]))
        line[i] = _soft(gain[i] * ridge[i])
    return out


@host_kernel
def _contrasts(out: Array, source: Array, origin: Array, gain: Array) -> None:
    for i in range(len(out)):
        out[i] = _soft((source[i] - origin[i]) * gain[i])


@host_kernel
def _ratios(out: Array, above: Array, below: Array, factor: float, floor: float) -> None:
    for i in range(len(out)):
        out[i] = _ratio(factor * above[i] + floor, below[i] + floor)


@host_kernel
def _levels(out: Array, tone: Array, origins: Array, gains: Array, quantiles: Array, least: float) -> None:
    """Write the tone against some levels of the whole image, and last its rank."""
    for k in range(len(origins)):
        target, origin, gain = out[k], origins[k], gains[k]
        for i in range(len(tone)):
            target[i] = _soft(min(max((tone[i] - origin) * gain, -FOUR * FOUR), FOUR * FOUR))
    rank = out[len(origins)]
    rank[:] = -TWO
    for k in range(len(quantiles) - 1):
        middle = HALF * (quantiles[k] + quantiles[k + 1])
        gain = ONE / (quantiles[k + 1] - quantiles[k] + least)
        for i in range(len(tone)):
            rank[i] += HALF * min(max((tone[i] - middle) * gain + HALF, ZERO), ONE)


@host_kernel
def _lines(out: Array, own: Array, wide: Array, gain: Array) -> None:
    """Write ridges, valleys and slope, the length of the averaged direction, and the cell's part in it."""
    for k in range(3):
        source, target = own[k], out[k]
        for i in range(len(gain)):
            target[i] = _soft(source[i] * gain[i]) - HALF
    length, along = out[3], out[4]
    length[:], along[:] = ZERO, ZERO
    for k in range(len(wide)):
        mean, source = wide[k], own[k + 3]
        for i in range(len(gain)):
            length[i] += mean[i] * mean[i]
            along[i] += mean[i] * source[i]
    for i in range(len(gain)):
        size = np.sqrt(length[i]) + np.float32(1e-9)
        length[i], along[i] = (
            _soft(np.float32(8) * size * gain[i]) - HALF,
            _soft(TWO * along[i] / size * gain[i]),
        )


def _filled(sums: Array, valid: Array) -> Array:
    """Return features from their sums over valid voxels, with what surrounds each gap drawn across it."""
    if valid.min() > 0.99 or valid.size == 1:
        return sums / np.maximum(valid, F(1e-6))
    coarse = halved(np.concatenate([sums, valid[None]]), _PAIRS)
    gain = 1 / np.maximum(coarse[-1], F(1 / 8))
    return sums + (1 - valid) * resized(_filled(coarse[:-1] * gain, coarse[-1] * gain), valid.shape)


def _surroundings(fields: Array, halvings: int, grid: tuple[int, ...]) -> Array:
    """Return the means of fields in a window of about 2 ** `halvings` of their points, on a grid."""
    for _ in range(halvings):
        fields = halved(fields, _PAIRS)
    return resized(smoothed(fields), grid)


def _flat(fields: Array) -> Array:
    return fields.reshape(len(fields), -1)


def read_cues(pyramid: Pyramid, level: int, view: Box, tones: Tones) -> ViewCues:
    """Return the cues of a box of the cells at one zoom. Its points run on to fill the last cells."""
    steps, count = pyramid.steps(level), len(pyramid.projection.matrix)
    points = to_host(pyramid.read(level, scaled(view, steps, pyramid[level].shape)))
    cells = to_host(pyramid.read(level + 1, view))
    grid, roughness = cells.shape[1:], cells[-1].ravel()
    fine = tuple(n * step for n, step in zip(grid, steps, strict=True))
    if points.shape[1:] != fine:
        points = np.pad(
            points, [(0, 0), *((0, m - n) for m, n in zip(fine, points.shape[1:], strict=True))], "edge"
        )
    if pyramid.image.valid is None:
        tone, features, valid = points[:1], cells[:count], np.ones(grid, F)
    else:
        valid = cells[count]
        features, roughness = _filled(cells[:count], valid), roughness * (valid > 0.99).ravel()
        tone = points[:1] + (1 - points[count]) * resized(features[:1], fine)
    tone, features = (each * F(tones.sign) for each in (tone, features))

    blurred, base = smoothed(tone), resized(features[:1], fine)
    ridges = _ridges(blurred[0])
    departures = halved(_departures(tone.ravel(), blurred.ravel(), base.ravel()).reshape(-1, *fine), steps)
    if count > 1:
        features = np.concatenate(
            [features[:1], np.einsum("hk,k...->h...", tones.hues, features[1:]), features[1:]]
        )
    near, far = _surroundings(features[:3], 1, grid), _surroundings(features[:3], 3, grid)
    busy = (abs(features[0] - near[0]) + departures[1])[None]
    scale = _surroundings(busy, 3, grid)[0].ravel() + F(0.04 * tones.detail)
    gain = F(0.5) / scale
    quarter = halved(features[:1], _PAIRS)
    high, low = _flat(resized(smoothed(_extremes(halved(_extremes(quarter.repeat(2, 0)), _PAIRS))), grid))

    out, own = np.zeros((CUES, len(scale)), F), features[0].ravel()
    none, strong = np.zeros_like(own), np.full_like(own, 1 / tones.detail)
    (split, upper), median = tones.splits, tones.quantiles[4]
    origins = [median, (median + tones.quantiles[-1]) / 2, split.level, upper.level]
    widths = [tones.span / 6, (tones.quantiles[-1] - median) / 4, split.gap / 4, upper.gap / 4]
    gains = 1 / (np.array(widths) + tones.span / 200)
    _levels(out, own, np.array(origins, F), gains.astype(F), tones.quantiles.astype(F), F(tones.span / 100))
    _contrasts(out[5], own, near[0].ravel(), 2 * gain)
    _contrasts(out[6], own, far[0].ravel(), gain)
    _contrasts(out[7], own, far[0].ravel(), strong)
    _contrasts(out[8], own, (high + low) / 2, 4 / (high - low + F(tones.detail / 4)))
    _contrasts(out[9], high, low, strong / 2)
    _contrasts(out[10], departures[2].ravel(), none, 2 * gain)
    floor, noise = F(tones.detail / 300), smoothed(departures[:1]).ravel()
    _ratios(out[11], scale, 1 / strong, F(3), floor)
    _ratios(out[12], noise, scale, F(2), floor)
    _ratios(out[13], roughness, scale, F(2), floor)
    _ratios(out[14], roughness, 1 / strong, F(6), floor)
    _ratios(out[15], departures[1].ravel(), scale, F(3), floor)
    for row, lines in ((16, halved(ridges, steps)), (21, _ridges(smoothed(features[:1])[0]))):
        _lines(out[row:], _flat(lines), _flat(_surroundings(lines[3:], 1, grid)), 2 * gain)
    for row, lines in enumerate(_flat(resized(_ridges(smoothed(quarter)[0])[:3], grid)), 26):
        _contrasts(out[row], lines, scale, gain)
    if count > 1:
        _contrasts(out[29], features[1].ravel(), none, np.full_like(own, 4 / tones.span))
        _contrasts(out[30], features[1].ravel(), far[1].ravel(), strong)
        _contrasts(out[31], features[2].ravel(), near[2].ravel(), 2 * gain)
        _contrasts(out[32], features[2].ravel(), far[2].ravel(), gain)
        _contrasts(
            out[33], np.hypot(features[3], features[4]).ravel(), none, np.full_like(own, 8 / tones.span)
        )
    out[34], out[35] = 2 * (1 - valid.ravel()), _inwardness(view, pyramid[level + 1].shape).ravel()

    details = _details(
        tone.ravel(),
        blurred.ravel(),
        ridges[0].ravel(),
        base.ravel(),
        resized(2 * gain.reshape(1, *grid), fine).ravel(),
    )
    return ViewCues(out.reshape(CUES, *grid), details.reshape(DETAILS, *fine), features[0], valid)


def _inwardness(view: Box, shape: tuple[int, ...]) -> Array:
    """Return a field that rises from -1 on the image's faces to 1 in its middle."""
    lines = (
        np.sqrt(np.sin((np.arange(s.start, s.stop, dtype=F) + HALF) * F(math.pi / n)))
        for s, n in zip(view, shape, strict=True)
    )
    z, y, x = np.ix_(*lines)
    return 2 * z * y * x - 1
