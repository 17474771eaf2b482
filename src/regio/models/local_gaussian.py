"""Local polynomial fits of Gaussian regions, in one window or the best of several."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..compute import namespace, on_gpu
from ..core.boxes import within
from ..core.feature_image import FeatureImage
from ..core.filters import maximum_filter, sharpened
from ..core.sampling import noise_levels
from ..image import Array, Box
from .base import LocalEstimator, alone
from .grids import Grid, Patch, Subvolume, coordinates, tiled
from .lpa import fit_polynomial, intersect, window_moments
from .moments import LocalContrast, cell_moments, contrast_moments
from .parameters import in_cells
from .quadratics import (
    LEAST_VARIANCE,
    competition_factors,
    error_factors,
    evaluate_patch,
    global_estimate,
    with_lean,
)
from .windows import Adaptive, in_voxels, sigmas

ABSENT = np.float32(1e-3)  # a region's share of the window, under which it has no estimate of its own
FEW = np.float32(3)  # the least count of voxels from which a local variance is trusted
FAINT = np.float32(0.5)  # the least contrast that r is divided by, in standard deviations


class LocalGaussian(LocalEstimator):
    """The estimator of a `Gaussian` that has a window."""

    def __init__(self, model: Any, features: FeatureImage) -> None:
        self.model, self.sigmas = model, sigmas(model.window, features.millimetres)
        self.shared, self.channels = model.variance == "shared", features.channels
        self.adaptive = model.window if isinstance(model.window, Adaptive) else None
        self.noise = noise_levels(features) if self.adaptive else None
        least = self.adaptive and self.adaptive.min_scale
        too_small = np.less(self.sigmas[:-1], in_voxels(least or 0, features.millimetres))
        self.least_index = int(np.count_nonzero(too_small))

    def encode(self, features: FeatureImage) -> FeatureImage:
        return sharpened(features, self.model.sharpen)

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
            factors = competition_factors(with_lean(mean, totals, self.model.lean), variance)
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
        """Return the `error_factors` of any number of regions, on the finest cells."""
        xp, channels, count = namespace(labels), self.channels, totals.shape[1]
        part = self.whole_by_regions(features, labels, count, axis=1)
        overall, spread = (xp.asarray(a, np.float32) for a in global_estimate(totals, self.shared))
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
                return error_factors(mean, xp.full((1, 1, 1, 1, 1), pooled, np.float32))
            local = xp.maximum(fields[1 + channels : 1 + 2 * channels], np.float32(1e-2) * spread)
            return error_factors(mean, spread + xp.minimum(trust, support / FEW) * (local - spread))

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
            xp.asarray(a, np.float32) for a in global_estimate(totals, self.shared)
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
    """Return the terms that, blurred, make `competition_factors` the exact gradient of Brox and Cremers.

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
