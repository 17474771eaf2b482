"""Gaussian regions: Chan-Vese, Zhu-Yuille, Brox-Cremers, and Yang's adaptive window."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, Self

import numpy as np

from ..compute import LANES, kernel, lane, namespace, on_gpu, team, teams
from ..core.configuration import NonNegative, Share
from ..core.feature_image import FeatureImage
from ..core.filters import blurred, interpolate, maximum_filter, neighbours
from ..core.sampling import noise_levels
from ..errors import InputError
from ..image import Array, Box
from .base import ONE, Estimator, LocalEstimator, Model, alone
from .grids import Grid, Patch, Subvolume, coordinates, tiled, within
from .lpa import fit_polynomial, intersect, window_moments
from .moments import LocalContrast, cell_moments, contrast_moments, mean_and_variance, region_moments
from .parameters import Parameters, costs_from, everywhere, in_cells, parameters_of
from .windows import Adaptive, Order, in_voxels, sigmas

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

    order: Order = "auto"
    variance: Literal["shared", "separate"] = "shared"
    _: KW_ONLY
    global_weight: Share = 0.0
    min_contrast: NonNegative | None = None
    lean: Share = 0.0
    sharpen: NonNegative = 0.0
    exact_gradient: bool = False
    alias = "gaussian"

    def __post_init__(self) -> None:
        super().__post_init__()
        fixed = isinstance(self.window, float | str)
        if self.exact_gradient and not (fixed and self.order == 0 and self.variance == "separate"):
            raise InputError(
                "The exact gradient is that of Brox and Cremers' energy. "
                "Use it with a fixed window, order=0 and variance='separate'."
            )

    def resolved(self, features: FeatureImage) -> Self:
        order: Order = (0 if self.window is None else 1) if self.order == "auto" else self.order
        window = self.window.resolved(SCALES, order) if isinstance(self.window, Adaptive) else self.window
        return replace(self, window=window, order=order)

    def estimator(self, features: FeatureImage) -> Estimator:
        if self.window is None and self.order:  # one polynomial over the image: an endless window
            return LocalGaussian(replace(self, window=1e9), features)
        return _GlobalGaussian(self) if self.window is None else LocalGaussian(self, features)

    def fit(self, features: FeatureImage, labels: Array, count: int) -> Parameters:
        if self.exact_gradient or self.lean or self.min_contrast is not None:
            raise InputError(
                "`exact_gradient`, `lean` and `min_contrast` weigh an object against its background. "
                "Leave them out of a partition's model."
            )
        estimator = self.estimator(features)
        encoded = estimator.encode(features)
        totals = np.stack([region_moments(encoded.values, one)[:, 0] for one in alone(labels, count)], 1)
        if isinstance(estimator, LocalGaussian):
            patch = estimator.region_errors(encoded, labels, totals)
        else:
            patch = everywhere(features, _errors(*_global_estimate(totals, self.variance == "shared")))
        return parameters_of(patch, totals[0, :, 0] > 0, features)

    def cost(self, features: FeatureImage, parameters: Parameters) -> Array:
        encoded = _sharpened(features.rescaled(parameters["zeros"], parameters["units"]), self.sharpen)
        return costs_from(parameters, encoded, evaluate_patch)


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


def evaluate_patch(patch: Patch, values: Array, voxels: Box, out: Array) -> None:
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


def _sharpened(features: FeatureImage, amount: float) -> FeatureImage:
    if not amount:
        return features
    smooth = blurred(features.values, features, 1.1)
    detail = (smooth - blurred(smooth, features, 1.7)) * np.float32(amount)
    return replace(features, values=detail + features.values)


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

    def encode(self, features: FeatureImage) -> FeatureImage:
        return _sharpened(features, self.model.sharpen)

    def totals(self, features: FeatureImage, labels: Array) -> Array:
        return region_moments(features.values, labels)

    def cost(self, features: FeatureImage, labels: Array, totals: Array, out: Array) -> None:
        mean, variance = _global_estimate(totals, self.model.variance == "shared")
        factors = _coefficients(_leaning(mean, totals, self.model.lean), variance)
        grid = Grid(features.shape, features.shape, (1, 1, 1))
        patch = Patch(grid, grid.whole, namespace(out).asarray(factors, np.float32))
        evaluate_patch(patch, features.values, tuple(slice(0, n) for n in features.shape), out)


class LocalGaussian(LocalEstimator):
    """Local polynomial fits of both regions, in one window or the best of several."""

    def __init__(self, model: Gaussian, features: FeatureImage) -> None:
        self.model, self.sigmas = model, sigmas(model.window, features.millimetres)
        self.shared, self.channels = model.variance == "shared", features.channels
        self.adaptive = model.window if isinstance(model.window, Adaptive) else None
        self.noise = noise_levels(features) if self.adaptive else None
        least = self.adaptive and self.adaptive.min_scale
        too_small = np.less(self.sigmas[:-1], in_voxels(least or 0, features.millimetres))
        self.least_index = int(np.count_nonzero(too_small))

    def encode(self, features: FeatureImage) -> FeatureImage:
        return _sharpened(features, self.model.sharpen)

    def totals(self, features: FeatureImage, labels: Array) -> Array:
        return contrast_moments(features.values, labels, self.comparing_cell(features))

    def comparing_cell(self, features: FeatureImage) -> tuple[int, ...]:
        """Return the cell within which `totals` compares the regions. Blocks must not split one."""
        width = 2 * min(self.sigmas[0], max(features.shape) / 4)
        axes = zip(features.shape, features.spacing, strict=True)
        return tuple(min(max(round(width / step), 4), n) for n, step in axes)

    def grids(self, features: FeatureImage) -> list[Grid]:
        # A local variance needs finer cells than a mean does.
        return [Grid.of(features, sigma, 1.6 if self.shared else 2) for sigma in self.sigmas]

    def cell_sums(
        self, features: FeatureImage, labels: Array, grid: Grid, box: Box, origin: tuple[int, ...] = (0, 0, 0)
    ) -> Array:
        return cell_moments(features.values, labels, grid.cell, box, origin)

    def cost_in(self, part: Subvolume, features: FeatureImage, totals: Array, out: Array) -> None:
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
            evaluate_patch(
                Patch(grid, box, factors, part.origin), features.values, within(voxels, part.voxels), out
            )

        self._tiled(part, use, not on_gpu(out))

    def region_errors(self, features: FeatureImage, labels: Array, totals: Array) -> Patch:
        """Return the `_errors` of any number of regions, on the finest cells."""
        xp, channels, count = namespace(labels), self.channels, totals.shape[1]
        part = self.whole_by_regions(features, labels, count, axis=1)
        overall, spread = (xp.asarray(a, np.float32) for a in _global_estimate(totals, self.shared))
        pooled = np.float32(LEAST_VARIANCE)
        if self.shared:  # about each region's mean in each cell, where shading cancels
            cell = self.comparing_cell(features)
            within_cells = (
                LocalContrast(contrast_moments(features.values, one, cell)) for one in alone(labels, count)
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

    def scales(self, features: FeatureImage, labels: Array) -> Array:
        """Return the window that ICI chooses at each voxel, within the voxel's own region."""
        xp = namespace(labels)
        out, sizes = xp.empty(labels.shape, np.float32), xp.asarray(self.sigmas, np.float32)

        def use(voxels: Box, patches: list[Patch]) -> None:
            grid, box = patches[0].grid, patches[0].box
            cells = [
                xp.asarray(x // c - s.start)
                for x, c, s in zip(coordinates(voxels), grid.cell, box, strict=True)
            ]
            chosen = self._choose(self._aligned(patches))[(slice(None), *xp.ix_(*cells))]
            out[voxels] = sizes[xp.maximum(xp.where(labels[voxels] > 0.5, *chosen), self.least_index)]

        self._tiled(self.whole(features, labels), use, not on_gpu(out))
        return out

    def _tiled(self, part: Subvolume, use: Callable[[Box, list[Patch]], None], threads: bool) -> None:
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
        local_contrast = LocalContrast(totals)
        step = _usual_contrast(local_contrast, mean)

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

        variance = xp.full((channels, 1, 1, 1, 1), local_contrast.variance + LEAST_VARIANCE, np.float32)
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


def _usual_contrast(local_contrast: LocalContrast, mean: Array) -> Array:
    """Return the contrast to expect at each cell, from the larger region's level there."""
    xp, larger = namespace(mean), int(local_contrast.sums[0, 1, 0] > local_contrast.sums[0, 0, 0])
    contrast = local_contrast.contrast
    slope = local_contrast.gain(larger) * contrast / max(float(contrast @ contrast), 1e-30)
    level, slope, contrast = (
        xp.asarray(a, np.float32)[:, None, None, None]
        for a in (local_contrast.means[larger], slope, contrast)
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
