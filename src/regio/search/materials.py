"""Searches for an object that is a material rather than a shape: ink, nuclei, vessels, a tissue."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..compute import loaded, namespace, to_host
from ..errors import InputError
from ..image import Array
from ..loop import Round, alternate
from ..models.filters import blurred
from ..polarity import is_reversed
from ..problem import OBJECT, Problem
from ..recipes import number, whole
from ..samples import Samples
from .base import Search, with_terms
from .coarse_to_fine import CoarseToFine
from .corrections import Correction
from .reduction import Reduced, extent, whole_grid

if TYPE_CHECKING:
    from ..settings import Settings

_CELLS = 60_000  # on which the levels are fitted
_HARD_ROUNDS, _SOFT_ROUNDS = 1, 6


@dataclass(frozen=True)
class Selection(Search):
    """Segment as if there were no prompt, and let the prompts choose among what is found.

    The same material lies outside the box and away from the seeds, so that is no sample of background.

    Attributes:
        search: The search without prompts.
        correction: What becomes of seeds that contradict its mask. With None, only their own voxels change.
    """

    search: Search = CoarseToFine()  # noqa: RUF009
    correction: Correction | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.search, Search) or not isinstance(self.correction, Correction | None):
            raise InputError("Selection takes a CoarseToFine(...), and a Correction(...) or None.")

    def rounds(self, problem: Problem, settings: Settings) -> Iterator[Round]:
        bare, xp = without_prompts(problem), namespace(problem.samples.values)
        for round_ in self.search.rounds(bare, settings):
            found, membership = round_.side > 0, round_.membership
            if is_reversed(bare, round_.side, settings.foreground, "lab" in settings.features):
                found, membership = ~found, 1 - membership
            mask = problem.pinned(found)
            if round_.stop and self.correction is not None:
                mask, _ = self.correction.applied(replace(problem, init=found), settings, raw=False)
            membership = xp.where(mask == found, membership, mask.astype(np.float32))
            yield replace(round_, side=problem.samples.side(mask), membership=membership)


def without_prompts(problem: Problem) -> Problem:
    """Return a problem without its box and seeds."""
    return replace(problem, seeds=None, allowed=None, box=None)


class FittedLevels(NamedTuple):
    """What `Levels` finds on a reduced copy.

    Attributes:
        reduced: The copy.
        shading: What is subtracted from its intensities.
        limits: The intensities between one level and the next.
        levels: Each cell's level, from 0.
    """

    reduced: Reduced
    shading: Array
    limits: Array
    levels: Array

    def seeded(self, kind: int) -> Array:
        """Return the share of these seeds that each level holds."""
        small = self.reduced.sampled
        under = np.zeros(0, int) if small.seeds is None else to_host(self.levels[small.seeds == kind])
        return np.bincount(under, minlength=len(self.limits) + 1) / max(len(under), 1)


@dataclass(frozen=True)
class Levels(Search):
    """Sort the voxels into levels of intensity under smooth shading; the seeds' level meets the next.

    The object is the brightest or the darkest level. Those beyond its neighbour are background, and
    enter no statistic: they would pull the boundary toward themselves.

    Attributes:
        count: The number of levels: the parts of a Gaussian mixture.
        window: The shading's window, as a share of the image's side.
    """

    count: int = 3
    window: float = 0.19

    def __post_init__(self) -> None:
        self._set(count=whole("count", self.count, 2), window=number("window", self.window, above=True))

    def fit(self, problem: Problem) -> FittedLevels:
        """Return the levels of the first feature."""
        grid = whole_grid(problem.shape)
        size, dimensions = extent(grid, problem.samples), sum(n > 1 for n in problem.shape)
        reduced = Reduced.of(problem, grid, size / _CELLS ** (1 / dimensions), 1)
        samples, xp = reduced.sampled.samples, namespace(reduced.sampled.samples.values)
        field = loaded(_denoised(problem.samples)[tuple(slice(c // 2, None, c) for c in reduced.cell)])
        valid = xp.ones(samples.shape, bool) if samples.valid is None else samples.valid
        values, shading = to_host(field[valid]), xp.zeros(samples.shape, np.float32)
        across = (
            self.window
            * size
            / min(side for side, n in zip(samples.spacing, samples.shape, strict=True) if n > 1)
        )
        limits = np.quantile(values, np.linspace(0, 1, self.count + 1)[1:-1])
        for round_ in range(_HARD_ROUNDS + _SOFT_ROUNDS):
            even = values - to_host(shading[valid])
            if round_ <= _HARD_ROUNDS:
                shares = (_level_of(even, limits) == np.arange(self.count)[:, None]) + 1e-9
            counts = shares.sum(axis=1, keepdims=True)
            means = (shares * even).sum(axis=1, keepdims=True) / counts
            residuals, limits = even - means, np.sort(means[1:, 0] + means[:-1, 0]) / 2
            weights = shares
            if round_ >= _HARD_ROUNDS:  # the narrowest level says most about the shading (Wells et al. 1996)
                variances = (shares * residuals**2).sum(axis=1, keepdims=True) / counts + 1e-4
                shares = np.exp(-0.5 * residuals**2 / variances) * counts / np.sqrt(variances) + 1e-30
                shares /= shares.sum(axis=0)
                weights = shares / variances
            sums = xp.zeros((2, *samples.shape), np.float32)
            sums[:, valid] = xp.asarray(np.stack([(weights * residuals).sum(axis=0), weights.sum(axis=0)]))
            sums = blurred(sums, replace(samples, valid=None), across)
            shading += sums[0] / xp.maximum(sums[1], np.float32(1e-12))
        return FittedLevels(reduced, shading, limits, _level_of(field - shading, limits))

    def rounds(self, problem: Problem, settings: Settings) -> Iterator[Round]:
        fitted, xp = self.fit(problem), namespace(problem.samples.values)
        # Folds a few voxels wide survive a small blur better than a boundary weight that denoises as much.
        even = _denoised(problem.samples) - fitted.reduced.enlarged(fitted.shading)
        levels = _level_of(even, fitted.limits)
        shares = fitted.seeded(OBJECT)
        dark = shares[0] > shares[-1] or (shares[0] == shares[-1] and settings.foreground == "dark")
        steps = levels if dark else self.count - 1 - levels
        rivals = steps <= 1 if problem.seeds is None else (steps <= 1) | (problem.seeds == OBJECT)
        rivals = rivals if problem.samples.valid is None else rivals & problem.samples.valid
        near = replace(
            with_terms(problem, settings), samples=replace(problem.samples, values=even[None], valid=rivals)
        )
        for round_ in alternate(
            near,
            settings.model.estimator(near.samples),
            settings.solver,
            steps == 0,
            smoothness=settings.smoothness,
            tol=settings.tol,
            max_num_iter=settings.max_num_iter,
        ):
            membership = xp.where(rivals, round_.membership, np.float32(0))
            yield replace(round_, side=problem.samples.side(round_.side > 0), membership=membership)


def _denoised(samples: Samples) -> Array:
    return blurred(samples.values[:1], samples, 0.7)[0]


def _level_of(field: Array, limits: Array) -> Array:
    return sum((field > np.float32(limit)).astype(np.int8) for limit in limits)
