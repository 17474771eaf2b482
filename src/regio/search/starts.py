"""Recipes for a first guess, made from the image alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..compute import namespace, pointwise
from ..image import Array
from ..models.base import LocalEstimator, compete
from ..models.filters import blurred
from ..models.gaussian import paint
from ..models.grids import Grid, Part, Patch, within
from ..models.lpa import fit_polynomial, window_moments
from ..models.moments import cell_moments
from ..recipes import Recipe, number, one_of
from ..samples import Box, Samples, draw
from ..survey.density import rank_levels, rank_waves


@dataclass(frozen=True)
class Threshold(Recipe):
    """A threshold on the features' principal component.

    Attributes:
        of: ``"value"``, or ``"density"``: the way in which local histograms differ most, for regions
            of equal mean.
        flatten: Subtract the mean in a window of this size first, in voxels of the finest axis.
        blur: Average over a window of this size before the threshold, in voxels of the grid at hand.
    """

    of: str = "value"
    flatten: float | None = None
    blur: float = 1.0

    def __post_init__(self) -> None:
        self._set(
            of=one_of("of", self.of, "value", "density"),
            flatten=None if self.flatten is None else number("flatten", self.flatten, above=True),
            blur=number("blur", self.blur),
        )

    def mask(self, samples: Samples) -> Array:
        """Return the voxels above the threshold."""
        field = principal_component(samples.values, samples.valid)
        if self.flatten is not None:
            field = flattened(field, samples, self.flatten)
        fields = field[None] if self.of == "value" else _rank_waves(field, samples.valid)
        field = principal_component(blurred(fields, samples, self.blur), samples.valid)
        return field > split_level(draw(field[None], samples.valid, 40_000)[0], field)


def principal_component(values: Array, valid: Array | None) -> Array:
    """Return (C, Z, Y, X) values along their direction of most variance."""
    if len(values) == 1:
        return values[0]
    sample = draw(values, valid, 5_000).astype(np.float64)
    sample -= sample.mean(axis=1, keepdims=True)
    direction = np.linalg.eigh(np.einsum("in,jn->ij", sample, sample))[1][:, -1]
    direction *= np.sign(direction[np.abs(direction).argmax()])
    return sum(channel * np.float32(weight) for channel, weight in zip(values, direction, strict=True))


def _rank_waves(field: Array, valid: Array | None) -> Array:
    return pointwise(partial(rank_waves, rank_levels(draw(field[None], valid, 5_000))), field)


def flattened(field: Array, samples: Samples, sigma: float) -> Array:
    """Return a field less its local plane, which unlike a mean follows a slope out to the border."""
    everywhere = samples.side(namespace(field).ones(field.shape, bool))
    return compete(_AbovePlane(sigma), replace(samples, values=field[None]), everywhere)


@dataclass(frozen=True)
class _AbovePlane(LocalEstimator):
    """One region, whose cost is the height above its local plane."""

    sigma: float

    def totals(self, samples: Samples, side: Array) -> Array:
        return np.zeros(0)

    def grids(self, samples: Samples) -> list[Grid]:
        return [Grid.of(samples, self.sigma, cells_per_sigma=1.2)]

    def cell_sums(
        self, samples: Samples, side: Array, grid: Grid, box: Box, origin: tuple[int, ...] = (0, 0, 0)
    ) -> Array:
        return cell_moments(samples.values, side, grid.cell, box, origin)[:2, 0]

    def cost_in(self, part: Part, samples: Samples, totals: Array, out: Array) -> None:
        xp, (grid,) = namespace(out), part.grids
        keep = grid.cover(part.voxels)
        sums = part.sums(grid, box := grid.grown(keep))
        counts, moments = (window_moments(sums[k], grid, box, keep, 2 - k) for k in (0, 1))
        plane = fit_polynomial(counts, moments, 1).mean
        patch = Patch(grid, keep, xp.stack([-plane, xp.ones_like(plane)]), part.origin)
        paint(patch, samples.values, within(part.voxels, part.voxels), out)


def split_level(sample: Array, field: Array) -> float:
    """Return a threshold for a field, from a sample of it.

    Otsu's (1979) leaves the least variance within the classes, but halves the noise when one class
    is rare. It then describes the sample worse than no split does, and the threshold with the shortest
    description is taken instead (Kittler and Illingworth 1986, with one variance).
    """
    ordered = np.sort(sample)
    if ordered[0] == ordered[-1]:
        return (float(field.min()) + float(field.max())) / 2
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
