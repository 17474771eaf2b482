"""A first guess, made from the image alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from ..compute import namespace
from ..compute.blocks import blockwise, full, value_range
from ..core.boxes import within
from ..core.configuration import Configuration, NonNegative, Positive
from ..core.feature_image import FeatureImage, as_channel, channel_of
from ..core.filters import blurred
from ..core.sampling import sample_voxels
from ..image import Array, Box
from ..models.base import LocalEstimator, compete
from ..models.grids import Grid, Patch, Subvolume
from ..models.lpa import fit_polynomial, window_moments
from ..models.moments import cell_moments
from ..models.quadratics import evaluate_patch
from ..survey.density import rank_levels, rank_waves


@dataclass(frozen=True)
class Threshold(Configuration):
    """A threshold on the features' principal component.

    Attributes:
        of: ``"value"``, or ``"density"``: the way in which local histograms differ most, for regions
            of equal mean.
        flatten: Subtract the mean in a window of this size first, in voxels of the finest axis.
        blur: Average over a window of this size before the threshold, in voxels of the grid at hand.
    """

    of: Literal["value", "density"] = "value"
    flatten: Positive | None = None
    blur: NonNegative = 1.0

    def mask(self, features: FeatureImage) -> Array:
        """Return the voxels above the threshold."""
        field = principal_component(features.values, features.valid)
        if self.flatten is not None:
            field = flattened(field, features, self.flatten)
        fields = as_channel(field) if self.of == "value" else _rank_waves(field, features.valid)
        field = principal_component(blurred(fields, features, self.blur), features.valid)
        return field > split_level(sample_voxels(as_channel(field), features.valid, 40_000)[0], field)


def principal_component(values: Array, valid: Array | None) -> Array:
    """Return (C, Z, Y, X) values along their direction of most variance."""
    if len(values) == 1:
        return channel_of(values)
    sample = sample_voxels(values, valid, 5_000).astype(np.float64)
    sample -= sample.mean(axis=1, keepdims=True)
    direction = np.linalg.eigh(np.einsum("in,jn->ij", sample, sample))[1][:, -1]
    direction *= np.sign(direction[np.abs(direction).argmax()])
    return sum(channel * np.float32(weight) for channel, weight in zip(values, direction, strict=True))


def _rank_waves(field: Array, valid: Array | None) -> Array:
    return blockwise(partial(rank_waves, rank_levels(sample_voxels(as_channel(field), valid, 5_000))), field)


def flattened(field: Array, features: FeatureImage, sigma: float) -> Array:
    """Return a field less its local plane, which unlike a mean follows a slope out to the border."""
    everywhere = features.labels(full(field.shape, True, bool, field))
    return compete(everywhere, _AbovePlane(sigma), replace(features, values=as_channel(field)))


@dataclass(frozen=True)
class _AbovePlane(LocalEstimator):
    """One region, whose cost is the height above its local plane."""

    sigma: float

    def totals(self, features: FeatureImage, labels: Array) -> Array:
        return np.zeros(0)

    def grids(self, features: FeatureImage) -> list[Grid]:
        return [Grid.of(features, self.sigma, cells_per_sigma=1.2)]

    def cell_sums(
        self, features: FeatureImage, labels: Array, grid: Grid, box: Box, origin: tuple[int, ...] = (0, 0, 0)
    ) -> Array:
        return cell_moments(features.values, labels, grid.cell, box, origin)[:2, 0]

    def cost_in(self, part: Subvolume, features: FeatureImage, totals: Array, out: Array) -> None:
        xp, (grid,) = namespace(out), part.grids
        keep = grid.cover(part.voxels)
        sums = part.sums(grid, box := grid.grown(keep))
        counts, moments = (window_moments(sums[k], grid, box, keep, 2 - k) for k in (0, 1))
        plane = fit_polynomial(counts, moments, 1).mean
        patch = Patch(grid, keep, xp.stack([-plane, xp.ones_like(plane)]), part.origin)
        evaluate_patch(patch, features.values, within(part.voxels, part.voxels), out)


def split_level(sample: Array, field: Array) -> float:
    """Return a threshold for a field, from a sample of it.

    Otsu's (1979) leaves the least variance within the classes, but halves the noise when one class
    is rare. It then describes the sample worse than no split does, and the threshold with the shortest
    description is taken instead (Kittler and Illingworth 1986, with one variance).
    """
    ordered = np.sort(sample)
    if ordered[0] == ordered[-1]:
        return sum(value_range(field)) / 2
    centred, n = ordered - ordered.mean(dtype=np.float64), len(ordered)
    # Every split near the ends, and a few hundred between.
    count = np.unique(np.geomspace(1, n / 2, 400).astype(int))
    count = np.union1d(count, n - count)
    below, share = np.cumsum(centred)[count - 1], count / n
    between = below * below / (count * (n - count)) / centred.var()
    saving = (
        share * np.log(share) + (1 - share) * np.log1p(-share) - np.log(np.maximum(1 - between, 1e-12)) / 2
    )
    best = int(np.argmax(between))
    if abs(share[best] - 0.5) < 0.15 and saving[best] < 0 and saving.max() > np.log(n) / n:
        best = int(np.argmax(saving))
    low, high = centred[: count[best]].mean(), centred[count[best] :].mean()
    return float((low + high) / 2 + ordered.mean(dtype=np.float64))
