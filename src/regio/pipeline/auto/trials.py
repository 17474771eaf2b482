"""Trying a model on a small view of the image."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...core.filters import block_means
from ...core.problem import Problem
from ...core.sampling import zoomed
from ...image import Array, Box
from ...models import Parzen
from ...result import StopReason
from ...search.coarse_to_fine import Stage, first_guess
from ...search.polarity import border_share
from ...search.starts import Threshold
from ...solvers import PrimalDual
from ..settings import Settings
from .scores import along_contrast, likelihood_ratio, solidity, step_likeness

VIEW = 20_000  # voxels
ITERATIONS = 8
APART = 0.8  # standard deviations between two means, from which they can tell regions apart


@dataclass(frozen=True)
class Trial:
    """What a stage made of a view.

    Attributes:
        start: Where it began.
        stage: What ran.
        labels: The mask that it found; None if one region took all.
        score: `step_likeness`, less for an object that holds much of the border.
        by_means: Whether the regions' means alone tell them apart.
        smoothness: The last iteration's, in faces of the view, against the margin of r.
    """

    start: Threshold
    stage: Stage
    labels: Array | None = None
    score: float = 0.0
    by_means: bool = True
    smoothness: float = 0.0

    def solidity(self, width: int) -> float:
        """Return the `solidity` of the mask."""
        return 0.0 if self.labels is None else solidity(self.labels, width)


def attempt(view: Problem, start: Threshold, stage: Stage, settings: Settings) -> Trial:
    """Run a stage on its view of the whole image, and judge the mask."""
    final = stage.run(view, PrimalDual(), first_guess(view, start, settings), ITERATIONS)
    if final.stop == StopReason.ONE_REGION or final.data_term is None:
        return Trial(start, stage)
    labels, by_means = final.labels, True
    field, _, separation = along_contrast(view.features, labels)
    if isinstance(stage.model, Parzen):
        field = likelihood_ratio(view.features, labels)
        by_means = separation > min(APART, 0.5 * final.data_term.margin / max(final.data_term.noise, 1e-30))
    score = step_likeness(field, labels)
    if not view.prompted:
        share = border_share(labels)
        score *= max(share, 1 - share)
    smoothness = (
        final.smoothness * final.data_term.scale / max(final.data_term.margin, final.data_term.noise, 1e-30)
    )
    return Trial(start, stage, labels, score, by_means, smoothness)


def busiest(problem: Problem, overview: Problem, lattice: Box, zoom: int) -> Box:
    """Return a lattice of about VIEW voxels at this zoom, where the overview hides most detail."""
    steps = [axis.step for axis in zoomed(problem.shape, zoom, problem.features.spacing)]
    sizes, left = [0, 0, 0], float(VIEW)
    for rank, axis in enumerate(sorted(range(3), key=lambda a: problem.shape[a] // steps[a])):
        count = min(problem.shape[axis] // steps[axis], math.ceil(left ** (1 / (3 - rank))))
        sizes[axis], left = count * steps[axis], left / count

    sampled = problem.features[lattice].on_host()
    detail = abs(sampled.values - overview.features.values).sum(axis=0)
    detail = detail if sampled.valid is None else detail * sampled.valid
    blocks = [max(1, size // axis.step) for size, axis in zip(sizes, lattice, strict=True)]
    busy = block_means(detail, tuple(slice(block // 2, None, block) for block in blocks))
    places = zip(
        np.unravel_index(int(busy.argmax()), busy.shape), blocks, lattice, problem.shape, sizes, strict=True
    )
    starts = (min(int(i) * block * axis.step, n - size) for i, block, axis, n, size in places)
    return tuple(
        slice(s + step // 2, s + size, step) for s, size, step in zip(starts, sizes, steps, strict=True)
    )
