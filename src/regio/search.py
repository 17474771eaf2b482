"""How the loop is brought to a good minimum: where it starts, and on which grids it runs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from .compute import namespace
from .edges import Edges
from .errors import InputError
from .image import Array
from .loop import Round, alternate, last
from .models import Model
from .polarity import is_reversed
from .priors import Prior
from .problem import OBJECT, Problem
from .recipes import Recipe, number, whole
from .result import StopReason
from .samples import IGNORED, Box, lattice
from .starts import Threshold

if TYPE_CHECKING:
    from .settings import Settings

STAGE_TOL = 1e-3  # the next stage moves the boundary anyway


@dataclass(frozen=True)
class Search(Recipe, ABC):
    """A way to run the loop on a problem."""

    @abstractmethod
    def rounds(self, problem: Problem, settings: Settings) -> Iterator[Round]:
        """Yield the rounds on the problem's own grid. The settings are resolved."""


def with_terms(problem: Problem, settings: Settings) -> Problem:
    """Return the problem with the arrays that its recipes for edges and a prior make."""
    if isinstance(settings.edges, Edges):
        problem = replace(problem, edges=settings.edges.weights(problem.samples))
    if isinstance(settings.prior, Prior):
        problem = replace(problem, prior=settings.prior.field(problem))
    return problem


@dataclass(frozen=True)
class Stage(Recipe):
    """A run of the loop that prepares the next.

    Attributes:
        voxels: It sees a lattice of at most this many. Sampling, unlike averaging, keeps the densities.
        model: Its model.
        smoothness: Its weight of the boundary, in faces of the lattice.
    """

    voxels: int
    model: Model
    smoothness: float

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model):
            raise InputError(f"A stage's model is {self.model!r}. Use Gaussian(...) or Parzen(...).")
        self._set(voxels=whole("voxels", self.voxels, 1), smoothness=number("smoothness", self.smoothness))


@dataclass(frozen=True)
class CoarseToFine(Search):
    """Start from the prompts or a threshold, pass through some stages, and end at full size.

    Attributes:
        start: The first guess where there is no prompt.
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
        problem = with_terms(problem, settings)
        found: tuple[Array, Box] | None = None
        for stage in self.stages:
            box = lattice(problem.shape, stage.voxels, problem.samples.spacing)
            level = problem[box]
            outcome = last(
                alternate(
                    level,
                    stage.model.resolved(level.samples).estimator(level.samples),
                    settings.solver,
                    *self._entry(level, box, found, settings),
                    smoothness=stage.smoothness,
                    tol=max(settings.tol, STAGE_TOL),
                    max_num_iter=settings.max_num_iter,
                )
            )
            if outcome.stop != StopReason.ONE_REGION:  # else the object is too fine for this stage
                found = outcome.side, box
        return alternate(
            problem,
            settings.model.estimator(problem.samples),
            settings.solver,
            *self._entry(problem, (slice(0, None, 1),) * 3, found, settings),
            smoothness=settings.smoothness,
            tol=settings.tol,
            max_num_iter=settings.max_num_iter,
        )

    def _entry(
        self, level: Problem, box: Box, found: tuple[Array, Box] | None, settings: Settings
    ) -> tuple[Array, Array | None]:
        if found is not None:
            return carry_over(*found, level, box)
        return first_guess(level, self.start, settings)


def first_guess(problem: Problem, start: Threshold, settings: Settings) -> tuple[Array, Array | None]:
    """Return the mask to start from, and the sides to fit first if those are fewer than all."""
    if problem.init is not None:
        return problem.init, None
    if problem.seeds is not None and (mask := problem.seeds == OBJECT).any():
        return mask, None
    if (
        problem.box is not None
        and not (allowed := problem.pinned(namespace(problem.allowed).ones(problem.shape, bool))).all()
    ):
        return allowed, None
    mask = start.mask(problem.samples)
    reverse = is_reversed(
        problem, problem.samples.side(mask), settings.foreground, "lab" in settings.features
    )
    return (~mask if reverse else mask), None


def carry_over(side: Array, source: Box, level: Problem, target: Box) -> tuple[Array, Array | None]:
    """Return the sides found on one lattice as a start on a finer one.

    The solver gets the nearest side everywhere. The model gets only the voxels nearest to those that
    were seen: stretched, a thin part would claim its surroundings and spoil the first fit.
    """
    if side.shape == level.shape:
        return side > 0, None
    xp, nearest, seen = namespace(side), [], []
    for old, new, n_old, n_new in zip(source, target, side.shape, level.shape, strict=True):
        position = new.start + new.step * np.arange(n_new)
        nearest.append(xp.asarray(np.clip((position - old.start + old.step // 2) // old.step, 0, n_old - 1)))
        position = old.start + old.step * np.arange(n_old)
        seen.append(xp.asarray(np.clip((position - new.start + new.step // 2) // new.step, 0, n_new - 1)))
    mask = side > 0
    for axis in (2, 1, 0):
        mask = mask.take(nearest[axis], axis)
    sparse = xp.full(level.shape, IGNORED, np.int8)
    sparse[xp.ix_(*seen)] = side
    if level.samples.valid is not None:
        sparse[~level.samples.valid] = IGNORED
    return mask, sparse
