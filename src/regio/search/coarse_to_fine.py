"""Start from a threshold or the prompts, and pass through coarser grids to the full size."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from msgspec import Meta

from ..compute.blocks import all_of, any_of
from ..core.configuration import Configuration, Count
from ..core.filters import resampled
from ..core.problem import OBJECT, Problem
from ..core.sampling import zoomed
from ..image import Array, Box
from ..models import Model
from ..result import StopReason
from ..solvers import Solver
from .base import Method, Search, run_model, with_edges
from .loop import Iteration, StopRule, alternate, last
from .polarity import is_reversed
from .smoothness import balanced
from .starts import Threshold

# A stage need not be exact: the next one moves the boundary anyway.
STAGE_TOL, STAGE_ITERATIONS = 1e-3, 30
_PREVIEW = 2**16  # voxels, up to which a stage runs on the host


@dataclass(frozen=True)
class Stage(Configuration):
    """A run of the loop that prepares the next, with a smoothness that follows the noise.

    Attributes:
        model: Its model.
        zoom: It sees one voxel in this many, along the finest axis.
        average: Whether that voxel is its block's mean. Sampling keeps the densities, and the noise.
    """

    model: Model
    zoom: Count = 1
    average: bool = False

    def run(self, level: Problem, solver: Solver, mask: Array, max_num_iter: int) -> Iteration:
        """Return the last iteration on a problem that is already reduced."""
        estimator = self.model.resolved(level.features).estimator(level.features)
        return last(
            alternate(level, estimator, solver.rough(), mask, balanced, StopRule(STAGE_TOL, max_num_iter))
        )


@dataclass(frozen=True)
class CoarseToFine(Search):
    """Start from the prompts or a threshold, pass through some stages, and end at full size.

    Attributes:
        start: The first guess where there is no prompt. It is made on the first stage's grid.
        stages: From the coarsest.
    """

    start: Threshold = field(default_factory=Threshold)
    stages: Annotated[tuple[Stage, ...], Meta(description="a list of Stage(...)")] = ()

    def iterations(self, problem: Problem, settings: Method) -> Iterator[Iteration]:
        problem = with_edges(problem, settings)
        found: tuple[Array, Box] | None = None

        def entry(level: Problem, box: Box) -> Array:
            return (
                carry_over(*found, level.features.values, box)
                if found
                else first_guess(level, self.start, settings)
            )

        for stage in self.stages:
            box = zoomed(problem.shape, stage.zoom, problem.features.spacing)
            level = problem.averaged(box) if stage.average else problem[box]
            level = level.on_host() if math.prod(level.shape) <= _PREVIEW else level
            outcome = stage.run(level, settings.solver, entry(level, box), STAGE_ITERATIONS)
            if outcome.stop != StopReason.ONE_REGION:  # else the object is too fine for this stage
                found = outcome.labels > 0, box
        return run_model(
            problem, entry(problem, zoomed(problem.shape, 1, problem.features.spacing)), settings
        )


def first_guess(problem: Problem, start: Threshold, settings: Method) -> Array:
    """Return the mask to start from: what the prompts show, or else the right side of a threshold."""
    if problem.init is not None:
        return problem.init
    if problem.seeds is not None and any_of(mask := problem.seeds == OBJECT):
        return mask
    if problem.box is not None and problem.allowed is not None and not all_of(problem.allowed):
        return problem.allowed
    mask = start.mask(problem.features)
    reverse = is_reversed(
        problem, problem.features.labels(mask), settings.foreground, settings.features.is_lab
    )
    return ~mask if reverse else mask


def carry_over(mask: Array, source: Box, like: Array, target: Box) -> Array:
    """Return a mask on one lattice as the nearest mask on another, which is the grid of `like`."""
    nearest = [
        ((new.start + new.step * np.arange(n) - old.start + old.step // 2) // old.step).clip(0, m - 1)
        for old, m, new, n in zip(source, mask.shape, target, like.shape[-3:], strict=True)
    ]
    return resampled(mask, nearest, like, nearest=True)
