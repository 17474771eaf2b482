"""Start from a threshold or the prompts, and pass through coarser grids to the full size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..compute import namespace, streamable
from ..errors import InputError
from ..image import Array
from ..loop import Round, alternate, last
from ..models import Model
from ..polarity import is_reversed
from ..problem import OBJECT, Problem
from ..recipes import Recipe, one_of, whole
from ..result import StopReason
from ..samples import Box, zoomed
from ..smoothness import balanced
from ..solvers import Solver
from .base import Search, with_edges
from .starts import Threshold

if TYPE_CHECKING:
    from ..settings import Settings

# A stage need not be exact: the next one moves the boundary anyway.
STAGE_TOL, STAGE_ROUNDS = 1e-3, 30


@dataclass(frozen=True)
class Stage(Recipe):
    """A run of the loop that prepares the next, with a smoothness that follows the noise.

    Attributes:
        model: Its model.
        zoom: It sees one voxel in this many, along the finest axis.
        average: Whether that voxel is its block's mean. Sampling keeps the densities, and the noise.
    """

    model: Model
    zoom: int = 1
    average: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model):
            raise InputError(f"A stage's model is {self.model!r}. Use Gaussian(...) or Parzen(...).")
        self._set(zoom=whole("zoom", self.zoom, 1), average=one_of("average", self.average, True, False))

    def run(self, level: Problem, solver: Solver, mask: Array, max_num_iter: int) -> Round:
        """Return the last round on a problem that is already reduced."""
        estimator = self.model.resolved(level.samples).estimator(level.samples)
        limits: dict[str, Any] = {"tol": STAGE_TOL, "max_num_iter": max_num_iter}
        return last(alternate(level, estimator, solver.rough(), mask, smoothness=balanced, **limits))


@dataclass(frozen=True)
class CoarseToFine(Search):
    """Start from the prompts or a threshold, pass through some stages, and end at full size.

    Attributes:
        start: The first guess where there is no prompt. It is made on the first stage's grid.
        stages: From the coarsest.
    """

    start: Threshold = field(default_factory=Threshold)
    stages: tuple[Stage, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.start, Threshold) or not all(
            isinstance(stage, Stage) for stage in self.stages
        ):
            raise InputError("CoarseToFine takes a Threshold(...) and a tuple of Stage(...).")

    def rounds(self, problem: Problem, settings: Settings) -> Iterator[Round]:
        problem = with_edges(problem, settings)
        found: tuple[Array, Box] | None = None

        def entry(level: Problem, box: Box) -> Array:
            return (
                carry_over(*found, level.samples.values, box)
                if found
                else first_guess(level, self.start, settings)
            )

        for stage in self.stages:
            box = zoomed(problem.shape, stage.zoom, problem.samples.spacing)
            level = problem.averaged(box) if stage.average else problem[box]
            outcome = stage.run(level, settings.solver, entry(level, box), STAGE_ROUNDS)
            if outcome.stop != StopReason.ONE_REGION:  # else the object is too fine for this stage
                found = outcome.side > 0, box
        return alternate(
            problem,
            settings.model.estimator(problem.samples),
            settings.solver,
            entry(problem, zoomed(problem.shape, 1, problem.samples.spacing)),
            smoothness=settings.smoothness,
            tol=settings.tol,
            max_num_iter=settings.max_num_iter,
        )


def first_guess(problem: Problem, start: Threshold, settings: Settings) -> Array:
    """Return the mask to start from: what the prompts show, or else the right side of a threshold."""
    if problem.init is not None:
        return problem.init
    if problem.seeds is not None and (mask := problem.seeds == OBJECT).any():
        return mask
    if problem.box is not None and problem.allowed is not None and not problem.allowed.all():
        return problem.allowed
    mask = start.mask(problem.samples)
    reverse = is_reversed(
        problem, problem.samples.side(mask), settings.foreground, "lab" in settings.features
    )
    return ~mask if reverse else mask


def carry_over(mask: Array, source: Box, like: Array, target: Box) -> Array:
    """Return a mask on one lattice as the nearest mask on another, which is the grid of `like`."""
    nearest = [
        ((new.start + new.step * np.arange(n) - old.start + old.step // 2) // old.step).clip(0, m - 1)
        for old, m, new, n in zip(source, mask.shape, target, like.shape[-3:], strict=True)
    ]
    return resampled(mask, nearest, like)


@streamable
def resampled(array: Array, indices: list[Array], like: Array) -> Array:
    """Return an array's values at these indices along each axis, which make the grid of `like`."""
    for axis in (2, 1, 0):
        array = array.take(namespace(array).asarray(indices[axis]), axis)
    return array
