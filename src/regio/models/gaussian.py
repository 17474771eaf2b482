"""Gaussian regions: Chan-Vese, Zhu-Yuille, Brox-Cremers, and Yang's adaptive window."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, Self

import numpy as np

from ..compute import LANES, kernel, lane, namespace, on_gpu, team, teams
from ..errors import InputError
from ..image import Array
from ..recipes import number, one_of
from ..samples import Box, Samples, noise_levels
from .base import ONE, Estimator, LocalEstimator, Model, alone
from .filters import blurred, interpolate, maximum_filter, neighbours
from .grids import Grid, Part, Patch, coordinates, tiled, within
from .lpa import fit_polynomial, intersect, window_moments
from .moments import Nearby, cell_moments, mean_and_variance, nearby_moments, region_moments
from .parameters import Parameters, everywhere, in_cells
from .windows import Adaptive, checked_window, in_voxels, sigmas

SCALES = (4.0, 8.0, 16.0, 32.0, 64.0)
ABSENT = np.float32(1e-3)  # a region's share of the window, under which it has no estimate of its own
FEW = np.float32(3)  # voxels, under which a variance is no estimate either
FAINT = np.float32(0.5)  # a contrast, in standard deviations, under which it is not evened out
LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class Gaussian(Model):
    """Each region is a mean, constant or smooth, under Gaussian noise.

    Attributes:
        window: None for one mean per region. For local means, the window's standard deviation in
            voxels of the finest axis, a length such as ``"2mm"``, ``"adaptive"`` or an `Adaptive`.
        order: The order of the local polynomial: 0, 1 or 2. Auto is 0 with no window and 1 with one.
        variance: ``"shared"`` by both regions, all channels and the whole image, or ``"separate"``
            for each region, channel and window.
        global_weight: The share of the global estimate that is mixed into the local one.
        min_contrast: If given, the object's local mean differs from the background's by at least this
            share of their typical difference, and in the same direction. This keeps a local model from
            splitting the noise or texture of an empty area.
        lean: Moves the tie between the regions from halfway toward the mean of the more uniform one,
            dividing the way between them as their standard deviations to this power. Separate
            variances act much as 1 does, which takes in a blurred object's whole halo.
        sharpen: Adds this much of the difference between Gaussian blurs of 1 and 2 voxels to the image,
            which gives thin lines back the contrast that the optics took.
        exact_gradient: Include how the local estimates move with the contour (Brox and Cremers 2009).
            Needs a fixed window, order 0 and separate variance.
    """

    order: int | Literal["auto"] = "auto"
    variance: Literal["shared", "separate"] = "shared"
    _: KW_ONLY
    global_weight: float = 0.0
    min_contrast: float | None = None
    lean: float = 0.0
    sharpen: float = 0.0
    exact_gradient: bool = False

    def __post_init__(self) -> None:
        self._set(
            window=checked_window(self.window),
            order=one_of("order", self.order, "auto", 0, 1, 2),
            variance=one_of("variance", self.variance, "shared", "separate"),
            global_weight=number("global_weight", self.global_weight, 0, 1),
            min_contrast=None if self.min_contrast is None else number("min_contrast", self.min_contrast),
            lean=number("lean", self.lean, 0, 1),
            sharpen=number("sharpen", self.sharpen),
            exact_gradient=one_of("exact_gradient", self.exact_gradient, True, False),
        )
        fixed = isinstance(self.window, float | str)
        if self.exact_gradient and not (fixed and self.order == 0 and self.variance == "separate"):
            raise InputError(
                "The exact gradient is that of Brox and Cremers' energy. "
                "Use it with a fixed window, order=0 and variance='separate'."
            )

    def resolved(self, samples: Samples) -> Self:
        order = int(self.window is not None) if self.order == "auto" else self.order
        window = self.window.resolved(SCALES, order) if isinstance(self.window, Adaptive) else self.window
        return replace(self, window=window, order=order)

    def estimator(self, samples: Samples) -> Estimator:
        if self.window is None and self.order:  # one polynomial over the image: an endless window
            return LocalGaussian(replace(self, window=1e9), samples)
        return _GlobalGaussian(self) if self.window is None else LocalGaussian(self, samples)

    def fit(self, samples: Samples, labels: Array, count: int) -> Parameters:
        if self.exact_gradient or self.lean or self.min_contrast is not None:
            raise InputError(
                "`exact_gradient`, `lean` and `min_contrast` weigh an object against its background. "
                "Leave them out of a partition's model."
            )
        estimator = self.estimator(samples)
        encoded = estimator.encode(samples)
        totals = np.stack([region_moments(encoded.values, side)[:, 0] for side in alone(labels, count)], 1)
        if isinstance(estimator, LocalGaussian):
            patch = estimator.region_errors(encoded, labels, totals)
        else:
            errors = _errors(*_global_estimate(totals, self.variance == "shared"))
            patch = everywhere(samples, errors)
        return Parameters(patch, estimator.encode, paint, totals[0, :, 0] > 0)


def _floored(variance: Array) -> Array:
    """Keep a flat region or channel, (..., C), from outweighing all else."""
    return np.maximum(variance, 1e-2 * variance.max(axis=-1, keepdims=True) + LEAST_VARIANCE)


def _coefficients(mean: Array, variance: Array) -> Array:
    """Return e1 - e2, e = (I - mean)^2 / (2 variance) + log(variance) / 2, as a quadratic in I.

    Both arguments are (C, 2, ...). The result holds the constant, C linear and C square factors. A
    variance of (C, 1, ...) is shared, and the squares cancel.
    """
    xp = namespace(mean)
    pull = mean / variance
    constant, linear = (pull[:, 0] * mean[:, 0] - pull[:, 1] * mean[:, 1]) / 2, pull[:, 1] - pull[:, 0]
    if variance.shape[1] == 1:
        return xp.concatenate([constant.sum(axis=0)[None], linear])
    constant += xp.log(variance[:, 0] / variance[:, 1]) / 2
    return xp.concatenate([constant.sum(axis=0)[None], linear, 0.5 / variance[:, 0] - 0.5 / variance[:, 1]])


def _errors(mean: Array, variance: Array) -> Array:
    """Return each region's own e as a quadratic in I: (K, 1 + 2 C, ...), from (C, K, ...)."""
    xp = namespace(mean)
    variance = xp.broadcast_to(variance, mean.shape)
    constant = (mean * mean / variance + xp.log(variance)).sum(axis=0) / 2
    return xp.concatenate([constant[None], -mean / variance, 0.5 / variance]).swapaxes(0, 1)


@kernel
def _evaluate(
    first: int, last: int, out: Array, values: Array, factors: Array, start: Array,
    low_z: Array, share_z: Array, low_y: Array, share_y: Array,
) -> None:  # fmt: skip
    """Evaluate `_coefficients` on a box of voxels, interpolating them along z and y."""
    channels, x0 = values.shape[0], start[2]
    for item in range(first + team(), last, teams()):
        i, j = item // low_y.shape[0], item % low_y.shape[0]
        z, y, za, ya = start[0] + i, start[1] + j, low_z[i], low_y[j]
        zb, yb = min(za + 1, factors.shape[1] - 1), min(ya + 1, factors.shape[2] - 1)
        tz, ty = share_z[i], share_y[j]
        for k in range(factors.shape[0]):
            c = max(k - 1, 0) % channels
            for x in range(lane(), factors.shape[3], LANES):
                near = factors[k, za, ya, x] * (ONE - ty) + factors[k, za, yb, x] * ty
                far = factors[k, zb, ya, x] * (ONE - ty) + factors[k, zb, yb, x] * ty
                term, at = near + tz * (far - near), np.uint64(x0 + x)
                if k == 0:
                    out[z, y, at] = term
                else:
                    value = values[c, z, y, at]
                    out[z, y, at] += term * (value if k <= channels else value * value)


def paint(patch: Patch, values: Array, voxels: Box, out: Array) -> None:
    """Write a patch of `_coefficients`, evaluated at each voxel of a box."""
    xp = namespace(out)
    along_z, along_y, along_x = patch.positions(coordinates(voxels))
    factors = xp.ascontiguousarray(interpolate(patch.fields, 3, along_x))
    tables = (*neighbours(along_z, factors.shape[1]), *neighbours(along_y, factors.shape[2]))
    start, rows = xp.asarray([s.start for s in voxels], np.int64), len(along_z) * len(along_y)
    _evaluate(rows, out, values, factors, start, *map(xp.asarray, tables), work=rows * len(along_x))


def _global_estimate(totals: Array, shared: bool) -> tuple[Array, Array]:
    """Return the means and variances in the shape that `_coefficients` takes."""
    mean, variance = mean_and_variance(totals)
    if shared:
        variance = np.full((1, mean.shape[1]), np.average(variance, weights=totals[0]))
    return mean.T[..., None, None, None], _floored(variance).T[..., None, None, None]


def _sharpened(samples: Samples, amount: float) -> Samples:
    if not amount:
        return samples
    detail = blurred(samples.values, samples, 1.1)
    detail -= blurred(detail, samples, 1.7)
    detail *= np.float32(amount)
    detail += samples.values
    return replace(samples, values=detail)


def _leaning(mean: Array, totals: Array, lean: float) -> Array:
    """Shift both means so that they tie where `Gaussian.lean` says."""
    if not lean:
        return mean
    variance = mean_and_variance(totals)[1].sum(axis=1) + LEAST_VARIANCE
    weight = np.maximum(variance, 1e-2 * variance.max()) ** (lean / 2)
    return mean + np.float32(weight[1] / weight.sum() - 0.5) * (mean[:, :1] - mean[:, 1:])


@dataclass(frozen=True)
class _GlobalGaussian(Estimator):
    model: Gaussian

    def encode(self, samples: Samples) -> Samples:
        return _sharpened(samples, self.model.sharpen)

    def totals(self, samples: Samples, side: Array) -> Array:
        return region_moments(samples.values, side)

    def cost(self, samples: Samples, side: Array, totals: Array, out: Array) -> None:
        mean, variance = _global_estimate(totals, self.model.variance == "shared")
        factors = _coefficients(_leaning(mean, totals, self.model.lean), variance)
        grid = Grid(samples.shape, samples.shape, (1, 1, 1))
        patch = Patch(grid, grid.whole, namespace(out).asarray(factors, np.float32))
        paint(patch, samples.values, tuple(slice(0, n) for n in samples.shape), out)


class LocalGaussian(LocalEstimator):
    """Local polynomial fits of both regions, in one window or the best of several."""

    def __init__(self, model: Gaussian, samples: Samples) -> None:
        self.model, self.sigmas = model, sigmas(model.window, samples.millimetres)
        self.shared, self.channels = model.variance == "shared", samples.channels
        self.adaptive = model.window if isinstance(model.window, Adaptive) else None
        self.noise = noise_levels(samples) if self.adaptive else None
        least = self.adaptive and self.adaptive.min_scale
        too_small = np.less(self.sigmas[:-1], in_voxels(least or 0, samples.millimetres))
        self.least_index = int(np.count_nonzero(too_small))

    def encode(self, samples: Samples) -> Samples:
        return _sharpened(samples, self.model.sharpen)

    def totals(self, samples: Samples, side: Array) -> Array:
        return nearby_moments(samples.values, side, self.comparing_cell(samples))

    def comparing_cell(self, samples: Samples) -> tuple[int, ...]:
        """Return the cell within which `totals` compares the regions. Blocks must not split one."""
        width = 2 * min(self.sigmas[0], max(samples.shape) / 4)
        axes = zip(samples.shape, samples.spacing, strict=True)
        return tuple(min(max(round(width / step), 4), n) for n, step in axes)

    def grids(self, samples: Samples) -> list[Grid]:
        # A local variance needs finer cells than a mean does.
        return [Grid.of(samples, sigma, 1.6 if self.shared else 2) for sigma in self.sigmas]

    def cell_sums(
        self, samples: Samples, side: Array, grid: Grid, box: Box, origin: tuple[int, ...] = (0, 0, 0)
    ) -> Array:
        return cell_moments(samples.values, side, grid.cell, box, origin)

    def cost_in(self, part: Part, samples: Samples, totals: Array, out: Array) -> None:
        def use(voxels: Box, patches: list[Patch]) -> None:
            grid, box = patches[0].grid, patches[0].box
            fields = self._best(patches) if self.adaptive else patches[0].fields
            mean, variance = self._completed(fields, totals)
            factors = _coefficients(_leaning(mean, totals, self.model.lean), variance)
            if self.model.exact_gradient:
                keep = grid.cover(voxels)
                sums = part.sums(grid, box)
                factors = factors[(..., *within(keep, box))]
                factors = factors + grid.blur(_drift(sums, fields[0], mean, variance), box, keep)
                box = keep
            paint(Patch(grid, box, factors, part.origin), samples.values, within(voxels, part.voxels), out)

        self._tiled(part, use, not on_gpu(out))

    def region_errors(self, samples: Samples, labels: Array, totals: Array) -> Patch:
        """Return the `_errors` of any number of regions, on the finest cells."""
        xp, channels, count = namespace(labels), self.channels, totals.shape[1]
        part = self.whole_by_regions(samples, labels, count, axis=1)
        overall, spread = (xp.asarray(a, np.float32) for a in _global_estimate(totals, self.shared))
        pooled = np.float32(LEAST_VARIANCE)
        if self.shared:  # about each region's mean in each cell, where shading cancels
            cell = self.comparing_cell(samples)
            within_cells = (
                Nearby(nearby_moments(samples.values, side, cell)) for side in alone(labels, count)
            )
            pooled += np.average([each.variance for each in within_cells], weights=totals[0, :, 0])

        def errors(patches: list[Patch]) -> Array:
            fields = self._best(patches) if self.adaptive else patches[0].fields
            support, mean = xp.maximum(fields[0], np.float32(1e-12)), fields[1 : 1 + channels]
            share = support / support.sum(axis=0)
            trust = xp.minimum(xp.minimum(share / ABSENT, support / (FEW / 4)), 1)
            trust *= np.float32(1 - self.model.global_weight)
            # An absent region has its global mean, under the shading of those that are there.
            shading = (share * trust * (mean - overall)).sum(axis=1, keepdims=True)
            mean = trust * mean + (1 - trust) * (overall + shading)
            if self.shared:
                return _errors(mean, xp.full((1, 1, 1, 1, 1), pooled, np.float32))
            local = xp.maximum(fields[1 + channels : 1 + 2 * channels], np.float32(1e-2) * spread)
            return _errors(mean, spread + xp.minimum(trust, support / FEW) * (local - spread))

        patch, use = in_cells(part, (count, 1 + 2 * channels), xp, errors)
        self._tiled(part, use, False)
        return patch

    def scales(self, samples: Samples, side: Array) -> Array:
        """Return the window that ICI chooses at each voxel, within the voxel's own region."""
        xp = namespace(side)
        out, sizes = xp.empty(side.shape, np.float32), xp.asarray(self.sigmas, np.float32)

        def use(voxels: Box, patches: list[Patch]) -> None:
            grid, box = patches[0].grid, patches[0].box
            cells = [
                xp.asarray(x // c - s.start)
                for x, c, s in zip(coordinates(voxels), grid.cell, box, strict=True)
            ]
            chosen = self._choose(self._aligned(patches))[(slice(None), *xp.ix_(*cells))]
            out[voxels] = sizes[xp.maximum(xp.where(side[voxels] > 0.5, *chosen), self.least_index)]

        self._tiled(self.whole(samples, side), use, not on_gpu(out))
        return out

    def _tiled(self, part: Part, use: Callable[[Box, list[Patch]], None], threads: bool) -> None:
        order = int(self.model.order)
        choosing = int(self.adaptive.order) if self.adaptive else order
        highest, channels = max(order, choosing), self.channels

        def estimate(grid: Grid, keep: Box) -> Patch:
            """Fit both regions. The fields are the support, C means, C variances if separate, and
            if another polynomial chooses the scale, its support and C means."""
            if self.model.exact_gradient:
                keep = grid.grown(keep)
            box = grid.grown(keep)
            sums = part.sums(grid, box)
            counts = window_moments(sums[0], grid, box, keep, 2 * highest)
            totals = window_moments(sums[1 : 1 + channels], grid, box, keep, highest)
            fit = fit_polynomial(counts, totals, order)
            xp = namespace(sums)
            fields = [fit.support[None], fit.mean]
            if not self.shared:
                squares = grid.blur(sums[1 + channels :], box, keep)
                fields.append((squares - fit.explained) / xp.maximum(fit.count, np.float32(1e-12)))
            if choosing != order:
                fit = fit_polynomial(counts, totals, choosing)
                fields += [fit.support[None], fit.mean]
            return Patch(grid, keep, xp.concatenate(fields))

        ndim = sum(n > 1 for n in part.grids[0].shape)
        terms = math.comb(highest + ndim, ndim)
        floats = 2 * (math.comb(2 * highest + ndim, ndim) + terms * terms // 2 + channels * (2 * terms + 3))
        floats += 2 * (1 + channels) * (len(part.grids) - 1)
        tiled(part, floats, 1 + self.model.exact_gradient, estimate, use, threads)

    def _aligned(self, patches: list[Patch]) -> list[Patch]:
        """Return every scale's fields on the finest one's cells."""
        centres = patches[0].grid.centres(patches[0].box)
        return [patches[0], *(patch._replace(fields=patch.at(centres)) for patch in patches[1:])]

    def _choose(self, aligned: list[Patch]) -> Array:
        """Return the index of each region's scale."""
        assert self.adaptive is not None and self.noise is not None
        xp = namespace(aligned[0].fields)
        noise = xp.asarray(self.adaptive.gamma * self.noise)[:, None, None, None, None]
        first = 0 if self.adaptive.order == self.model.order else len(aligned[0].fields) - 1 - self.channels

        def interval(patch: Patch) -> tuple[Array, Array]:
            support = xp.maximum(patch.fields[first], np.float32(1e-12))
            mean = patch.fields[first + 1 : first + 1 + self.channels]
            return mean, noise * xp.sqrt(np.float32(patch.grid.peakedness) / support)

        return intersect(map(interval, aligned))

    def _best(self, patches: list[Patch]) -> Array:
        """Return the regions' fields at the scale chosen for the one that holds the cell."""
        assert self.adaptive is not None
        aligned = self._aligned(patches)
        xp, support = namespace(aligned[0].fields), aligned[0].fields[0]
        choices, most = self._choose(aligned), support.max(axis=0)
        chosen = choices[0]
        for region in range(1, len(support)):
            chosen = xp.where(support[region] == most, choices[region], chosen)
        if self.adaptive.max_filter:
            chosen = maximum_filter(chosen)
        fields = aligned[self.least_index].fields.copy()
        for index in range(self.least_index + 1, len(aligned)):
            xp.copyto(fields, aligned[index].fields, where=chosen >= index)
        return fields

    def _completed(self, fields: Array, totals: Array) -> tuple[Array, Array]:
        """Return the means and variances, filled in where a region is absent, and held apart."""
        xp, model, channels = namespace(fields), self.model, self.channels
        global_mean, global_variance = (
            xp.asarray(a, np.float32) for a in _global_estimate(totals, self.shared)
        )
        support, mean = xp.maximum(fields[0], np.float32(1e-12)), fields[1 : 1 + channels]
        nearby = Nearby(totals)
        step = _usual_contrast(nearby, mean)

        # An absent region is the other one plus the usual contrast, which follows the shading.
        share = support / (support[0] + support[1])
        trust = xp.minimum(xp.minimum(share / ABSENT, support / (FEW / 4)), 1)
        difference = mean[:, 0] - mean[:, 1]
        missing = (step - difference) * (1 - trust[0] * trust[1])
        if model.min_contrast is not None:
            along = ((difference + missing) * step).sum(axis=0) / (
                (step * step).sum(axis=0) + np.float32(1e-30)
            )
            missing += step * xp.maximum(np.float32(model.min_contrast) - along, 0)
        mean = xp.stack([mean[:, 0] + missing * share[1], mean[:, 1] - missing * share[0]], axis=1)

        variance = xp.full((channels, 1, 1, 1, 1), nearby.variance + LEAST_VARIANCE, np.float32)
        if self.shared and self.adaptive:
            # The noise in r grows with the contrast, so that no one smoothness would suit both faint and
            # strong parts. This evens it out.
            apart = xp.sqrt(((mean[:, 0] - mean[:, 1]) ** 2).sum(axis=0) / variance[0, 0])
            variance = variance * xp.maximum(apart, FAINT)
        elif not self.shared:
            local = xp.maximum(fields[1 + channels : 1 + 2 * channels], np.float32(1e-2) * variance)
            variance = global_variance + xp.minimum(trust, support / FEW) * (local - global_variance)
        if weight := np.float32(model.global_weight):
            mean, variance = (
                mean + weight * (global_mean - mean),
                variance + weight * (global_variance - variance),
            )
        return mean, variance


def _usual_contrast(nearby: Nearby, mean: Array) -> Array:
    """Return the contrast to expect at each cell, from the larger region's level there."""
    xp, larger = namespace(mean), int(nearby.sums[0, 1, 0] > nearby.sums[0, 0, 0])
    contrast = nearby.contrast
    slope = nearby.gain(larger) * contrast / max(float(contrast @ contrast), 1e-30)
    level, slope, contrast = (
        xp.asarray(a, np.float32)[:, None, None, None] for a in (nearby.means[larger], slope, contrast)
    )
    return contrast * xp.clip(1 + (slope * (mean[:, larger] - level)).sum(axis=0), 0.35, 1.5)


def _drift(sums: Array, count: Array, mean: Array, variance: Array) -> Array:
    """Return the terms that, blurred, make `_coefficients` the exact gradient of Brox and Cremers.

    With a = -H (I - mean) / (variance n) and b = H (variance - (I - mean)^2) / (2 variance^2 n),
    a region adds ``K*(b (mean^2 - variance) - a mean) + I K*(a - 2 b mean) + I^2 K*b``.
    """
    xp, channels = namespace(sums), len(mean)
    held, total, squares = sums[0], sums[1 : 1 + channels], sums[1 + channels :]
    scale = 1 / (variance * xp.maximum(count, np.float32(1e-6)))
    a = (held * mean - total) * scale
    b = (held * (variance - mean * mean) + 2 * mean * total - squares) * scale / (2 * variance)
    terms = xp.concatenate([(b * (mean * mean - variance) - a * mean).sum(axis=0)[None], a - 2 * b * mean, b])
    return terms[:, 0] - terms[:, 1]
