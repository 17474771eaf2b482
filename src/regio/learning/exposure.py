"""The gain and the offset that bring an image to the exposure of those that a model was fitted on.

An image's own range would do, but for those with little in them: an empty well's range is its noise.
So the noise and the painted images have a say too.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..compute import to_host
from ..compute.blocks import loaded
from ..core.feature_image import FeatureImage
from ..core.sampling import lattice, sample_voxels
from ..image import Array
from .shading import fitted_shading, surface

RANGE = 4.0  # of a normalised image
_TAIL = 0.005  # the share of voxels at either end that is not in the range
_LAG = 6  # voxels
_LEEWAY = 2.0  # how far the range may differ from what both the noise and the painted images suggest
_SAME = 0.04  # of the range: how far its ends move by chance
_SKEW = 0.2  # how far the median may move within the range, and still be the zero
_NOISE_ALONE = 6.5  # `detail` over `grain`, of which Gaussian noise has 5.5, however smooth


class Exposure(NamedTuple):
    """Statistics of an image, with one number for each channel.

    Attributes:
        span: From the least value to the greatest, but for the tails.
        median: Its place in that range, from 0 to 1.
        ground: The same for the level of the flattest parts.
        noise: A standard deviation.
        grain: The usual step between places _LAG apart.
        detail: The largest such steps, which uneven light does not make.
        low: Where the range begins.
    """

    span: Array
    median: Array
    ground: Array
    noise: Array
    grain: Array
    detail: Array
    low: Array

    @classmethod
    def of(cls, image: FeatureImage) -> tuple[Exposure, Array]:
        """Measure an image on some of its rows, less its shading, whose weights come second."""
        planes, rows, along = lattice(image.shape, 16_000, image.spacing)
        (_, height, width), x = image.shape, np.arange(image.shape[2])[along]
        lag = min(_LAG, height // 2)
        rows = slice(min(rows.start, height - 1 - lag), height - lag, rows.step)
        here, below = (
            image[planes, slice(rows.start + shift, rows.stop + shift, rows.step), slice(None)]
            for shift in (0, lag)
        )
        level, bends, usable = _trios(here, x)
        others = _trios(below, x), _trios(here, np.minimum(x + _LAG, width - 1))
        steps = [abs(level - other).compress(usable & also, axis=1) for other, _, also in others]
        if usable.sum() < min(100, usable.size):  # the roi is a sliver
            level = sample_voxels(image.values, image.valid).astype(np.float64)
            bends, steps, shading = np.zeros(level.shape), [level - level[:, ::-1]], np.zeros((len(level), 1))
        else:
            level, bends = level.compress(usable, axis=1), bends.compress(usable, axis=1)
            places = np.meshgrid(np.arange(image.shape[0])[planes], np.r_[rows], x, indexing="ij")
            indices = np.reshape(places, (3, -1)).compress(usable, axis=1)
            shading = fitted_shading(level, indices, image.shape)
            for row, weights in zip(level, shading, strict=True):
                row -= surface(weights, [*indices], image.shape) if weights.any() else 0
        low, median, high = _quantiles(level, _TAIL, 0.5, 1 - _TAIL)
        flat, calm = (bends <= limit[:, None] for limit in _quantiles(bends, 0.1, 0.9))
        noise = (
            (bends * calm).sum(axis=1) / calm.sum(axis=1) / 1.61
        )  # which that mean is for unit white noise
        ground = [np.median(row[among_flattest]) for row, among_flattest in zip(level, flat, strict=True)]
        places = (np.array([median, ground]) - low) / np.where(high > low, high - low, 1)
        ordered = np.sort(np.hstack([bends[:, :1], *steps]), axis=1)
        grain = ordered[:, : math.ceil(0.75 * ordered.shape[1])].mean(axis=1)
        return cls(
            high - low, places[0], places[1], noise, grain, _quantiles(ordered, 1 - _TAIL)[0], low
        ), shading

    @classmethod
    def typical(cls, exposures: list[Exposure]) -> Exposure:
        """Return the median of some images, with the least `detail`: none of them is to count as blank."""
        return cls(*np.median(exposures, axis=0))._replace(
            detail=np.min([e.detail for e in exposures], axis=0)
        )

    def scaling(self, usual: Exposure, shared: bool, count: int) -> tuple[Array, Array, bool]:
        """Return each channel's zero and unit, and whether the image is all but blank.

        If `shared`, as for colours, all have one unit. `count` is the number of regions.
        """
        middle = self.low + self.median * self.span
        ours, theirs = (np.array([e.span, e.noise, e.grain, e.detail]) for e in (self, usual))
        levels = np.array([middle - usual.low - usual.ground * usual.span, usual.ground])
        if shared:
            ours, theirs, levels = (each.mean(axis=1, keepdims=True) for each in (ours, theirs, levels))
        (span, noise, grain, detail), (usual_span, usual_noise, *_), (moved, ground) = ours, theirs, levels
        with np.errstate(divide="ignore", invalid="ignore"):
            by_range, by_noise, by_grain, by_detail = ours / theirs
            by_noise = np.where(noise * usual_noise > 0, by_noise, by_range)
            has_moved = abs(moved) >= usual_span / 4
            # A shorter exposure would have dimmed a ground that is not dark already.
            is_as_lit = ~has_moved & (ground > 0.3) & (by_noise > 1.3 * by_range)
            least, most = np.where(is_as_lit, 1, np.minimum(by_noise, 1)), np.maximum(by_noise, 1)
            is_white = grain <= 0.6 * noise  # white noise has 0.5
            is_noise = (detail <= _NOISE_ALONE * grain) & (by_detail <= 0.6 * by_grain)
            is_noise &= is_white | (by_detail < 1 / 3)  # white, or faint: or else it is a texture
            is_noise &= has_moved | (by_range < 0.7)  # or else it is only noisier
            blank = is_noise | (by_detail < least / 3)
            least = np.where(is_noise & ~is_white, 1, least)  # smoothed noise tells no exposure
            by_noise = np.max([by_noise, least, np.where(np.isfinite(by_grain), by_grain, 0)], axis=0)
            gain = np.where(blank, by_noise, np.clip(by_range, least / _LEEWAY, most * _LEEWAY))
            scale = np.where(gain > 0, gain, 1) * usual_span
        scale = np.where(usual_span > 0, scale, np.where(span > 0, span, 1))
        place = np.clip(self.median, usual.median - _SKEW, usual.median + _SKEW)
        from_ground = middle + (usual.median - usual.ground) * scale
        zero = np.where(blank, from_ground, self.low + place * self.span)
        # Among many levels, a median that has moved within the same range only says what there is more of.
        ends = np.maximum(abs(self.low - usual.low), abs(self.low + self.span - usual.low - usual.span))
        is_same = (ends <= _SAME * usual.span) & (usual.span > 0) & (count > 2)
        is_same = is_same.all() if shared else is_same
        zero = np.where(is_same, usual.low + usual.median * usual.span, zero)
        scale = np.where(is_same, usual_span, scale)
        return zero, np.broadcast_to(scale / RANGE, zero.shape), bool(blank.all())


def _trios(rows: FeatureImage, x: Array) -> tuple[Array, Array, Array]:
    """Return the median of each three voxels at some columns, which no hot pixel moves; how they bend; and
    whether all are valid."""
    columns = [(x + shift).clip(0, rows.shape[2] - 1) for shift in (-1, 0, 1)]
    values = to_host(loaded(rows.values))
    trio = [values.take(at, axis=-1).reshape(len(values), -1).astype(np.float64) for at in columns]
    usable = np.ones(trio[0].shape[1], bool)
    if rows.valid is not None:
        usable = to_host(loaded(rows.valid))[..., columns].all(axis=-2).ravel()
        trio = [np.where(usable, part, 0) for part in trio]
    left, middle, right = trio
    return (
        np.clip(middle, np.minimum(left, right), np.maximum(left, right)),
        abs(left + right - 2 * middle),
        usable,
    )


def _quantiles(rows: Array, *shares: float) -> Array:
    """Return each row's quantiles, one share to a row. Sorting is several times as fast as `np.quantile`."""
    return np.sort(rows, axis=1)[:, [round(share * (rows.shape[1] - 1)) for share in shares]].T
