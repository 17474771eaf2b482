"""The one loop: a model turns a membership into a cost, and a solver turns that into a membership."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import singledispatch
from typing import Protocol

import numpy as np

from ..compute import LANES, accumulate, kernel, lane, namespace, team, teams, to_host
from ..compute.blocks import count_voxels, over_blocks
from ..core.feature_image import FeatureImage
from ..core.filters import neighbours_along
from ..core.problem import BACKGROUND, OBJECT, Problem
from ..image import Array, Box
from ..models import Estimator
from ..models.moments import mean_and_variance, region_moments
from ..result import StopReason
from ..solvers import FIXED, Solver
from ..solvers.base import Outcome

PRIOR = PINS = MASKED = False  # each variant of a kernel replaces these
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
_PATIENCE = 4  # iterations in which a few voxels may swap region to no gain


@dataclass(frozen=True)
class DataTerm:
    """The statistics of the data term: how the competition r is spread over the two regions.

    Attributes:
        moments: (count, sum, sum of squares) x (object, background).
        labels: The regions.
        field: r itself, until the solver takes it.
        valid: Where it counts; None for everywhere.
    """

    moments: Array
    labels: Array
    field: Array
    valid: Array | None = None

    @classmethod
    def of(cls, field: Array, labels: Array, valid: Array | None) -> DataTerm:
        """Return the statistics of r over the regions of a label map."""
        moments = over_blocks(
            lambda _, r, part: region_moments(r[None], part)[..., 0], field, labels, combine=sum
        )
        return cls(moments, labels, field, valid)

    @property
    def thickness(self) -> float:
        """The smaller region's voxels per face of boundary: half the width of a line."""
        faces = 1 + over_blocks(_faces, self.labels, halo=(1, 1, 1), combine=sum)
        return float(self.moments[0].min()) / faces

    @property
    def scale(self) -> float:
        """std(r), against which smoothness is weighed."""
        mean, variance = mean_and_variance(self.moments.sum(axis=1))
        return max(math.sqrt(variance), 1e-3 * abs(float(mean))) or 1.0

    @property
    def margin(self) -> float:
        """How much higher r is in the background than in the object, on average."""
        mean, _ = mean_and_variance(self.moments)
        return float(mean[1] - mean[0])

    @property
    def noise(self) -> float:
        """The standard deviation of r within the regions."""
        _, variance = mean_and_variance(self.moments)
        return math.sqrt(variance @ self.moments[0] / self.moments[0].sum())


def _faces(box: Box, labels: Array) -> int:
    """Count the faces between the regions that follow a block's voxels, given the block with a halo of 1."""
    own = [slice(min(s.start, 1), min(s.start, 1) + s.stop - s.start) for s in box]
    lines = (
        labels[(*own[:axis], slice(s.start, s.stop + 1), *own[axis + 1 :])] for axis, s in enumerate(own)
    )
    return sum(
        count_voxels(operator.add(*neighbours_along(part, axis)) == 1) for axis, part in enumerate(lines)
    )


@dataclass(frozen=True, eq=False)
class Iteration:
    """The state after one model update.

    Attributes:
        labels: int8: 1 object, 0 background, IGNORED where not valid. It is never overwritten.
        membership: The solver's own array, which the next iteration overwrites.
        changed: The share of valid voxels that changed region.
        energy: The solver's energy, under this iteration's model.
        smoothness: The weight that the solver was given.
        data_term: The competition that it was given.
        stop: Why this iteration is the last, if it is.
        part: The box of the problem that the arrays cover, if not all of it. The rest is background.
        confidence: The Dice that is expected of the mask, if that is known.
        alternatives: The hints that give other readings of the image.
    """

    labels: Array
    membership: Array
    stop: StopReason | None
    changed: float = 0.0
    energy: float = 0.0
    smoothness: float = 0.0
    data_term: DataTerm | None = None
    part: Box | None = None
    confidence: float | None = None
    alternatives: tuple[dict[str, str], ...] = ()


class StopRule:
    """Says when a loop ends, from the share of voxels that changed region at each iteration."""

    def __init__(self, tol: float, max_num_iter: int) -> None:
        self.tol, self.max_num_iter = tol, max_num_iter
        self.num_iter, self.fewest, self.stalled = 0, math.inf, 0

    def after(self, share: float, settled: bool = True) -> StopReason | None:
        """Count an iteration, in which the solver may have been cut short."""
        self.num_iter += 1
        self.stalled, self.fewest = (0, share) if share < self.fewest else (self.stalled + 1, self.fewest)
        if share <= self.tol and (settled or self.stalled):
            return StopReason.CONVERGED
        if self.stalled >= _PATIENCE and share <= 10 * self.tol:
            return StopReason.STALLED
        return StopReason.MAX_NUM_ITER if self.num_iter >= self.max_num_iter else None


def alternate(
    problem: Problem,
    estimator: Estimator,
    solver: Solver,
    mask: Array,
    smoothness: float | Callable[[DataTerm], float],
    rule: StopRule,
) -> Iterator[Iteration]:
    """Minimise Mory eq. 9 over the region parameters and the membership in turn.

    Args:
        problem: With its prior and edges as arrays.
        estimator: The model.
        solver: The solver.
        mask: Where the solver starts.
        smoothness: The boundary's weight, or a rule for it.
        rule: When to stop.
    """
    features = estimator.encode(problem.features)
    labels = features.labels(problem.pinned(mask))
    alternation, stop = begin_alternation(labels, problem, estimator, features, solver), None
    while not stop:
        data_term = alternation.compete(labels)
        weight = smoothness(data_term) if callable(smoothness) else smoothness
        (energy, settled), membership, labels, (changed, inside, valid) = alternation.solve(data_term, weight)
        if not math.isfinite(energy):
            raise FloatingPointError("The energy is not finite.")
        share = changed / max(valid, 1)
        stop = StopReason.ONE_REGION if inside in (0, valid) else rule.after(share, settled)
        yield Iteration(labels, membership, stop, share, energy, weight, data_term)


class Alternation(Protocol):
    """The two halves of an iteration, with what they keep from one iteration to the next."""

    def compete(self, labels: Array) -> DataTerm:
        """Fit the model to a label map, and return its competition."""

    def solve(self, data_term: DataTerm, weight: float) -> tuple[Outcome, Array, Array, Array]:
        """Return the solver's outcome, its membership, and what `threshold` makes of that."""


@singledispatch
def begin_alternation(
    labels: Array, problem: Problem, estimator: Estimator, encoded: FeatureImage, solver: Solver
) -> Alternation:
    """Begin from a label map."""
    return _InMemory(problem, estimator, encoded, solver, labels)


class _InMemory:
    def __init__(
        self, problem: Problem, estimator: Estimator, encoded: FeatureImage, solver: Solver, labels: Array
    ) -> None:
        self.problem, self.estimator, self.encoded = problem, estimator, encoded
        self.state = solver.start(labels > 0, encoded.spacing, free_at_the_roi(problem.edges, encoded.valid))
        self.cost = namespace(labels).empty(problem.shape, np.float32)

    def compete(self, labels: Array) -> DataTerm:
        self.estimator.cost(self.encoded, labels, self.estimator.totals(self.encoded, labels), self.cost)
        return DataTerm.of(self.cost, labels, self.encoded.valid)

    def solve(self, data_term: DataTerm, weight: float) -> tuple[Outcome, Array, Array, Array]:
        complete_cost(self.cost, data_term.scale, self.problem)
        outcome = self.state.solve(self.cost, weight)
        membership = self.state.membership
        return outcome, membership, *threshold(membership, data_term.labels)


def last(iterations: Iterator[Iteration]) -> Iteration:
    """Run to the end."""
    return next(iteration for iteration in iterations if iteration.stop)


def free_at_the_roi(edges: Array | None, valid: Array | None) -> Array | None:
    """Return edge weights that are 0 outside the roi, so that its border is as free as the image's."""
    return edges if valid is None else valid.astype(np.float32) if edges is None else edges * valid


@kernel
def _complete(
    first: int, last: int, cost: Array, factor: float, prior: Array, pins: Array, valid: Array
) -> None:
    for row in range(first + team(), last, teams()):
        for x in range(lane(), cost.shape[1], LANES):
            value = cost[row, x]
            if PRIOR:
                value += prior[row, x]
            value *= factor
            if PINS:
                value = -FIXED if pins[row, x] == OBJECT else FIXED if pins[row, x] == BACKGROUND else value
            if MASKED:
                value = value if valid[row, x] else np.float32(0)
            cost[row, x] = value


def complete_cost(cost: Array, scale: float, problem: Problem) -> None:
    """Turn r into what the solver takes, in place: (r + prior) / scale, with pins, and 0 where not valid."""
    rows = cost.reshape(-1, cost.shape[-1])
    terms = (problem.prior, problem.pins, problem.features.valid)
    variant = _complete.given(
        PRIOR=terms[0] is not None, PINS=terms[1] is not None, MASKED=terms[2] is not None
    )
    arrays = (rows if term is None else term.reshape(rows.shape) for term in terms)
    variant(len(rows), rows, np.float32(1 / scale), *arrays, work=cost.size / 4)


@kernel
def _threshold(first: int, last: int, membership: Array, before: Array, after: Array, counts: Array) -> None:
    for row in range(first + team(), last, teams()):
        changed, inside, valid = np.float32(0), np.float32(0), np.float32(0)
        for x in range(lane(), membership.shape[1], LANES):
            # In floats throughout: Numba would widen small integers to 64 bits, and vectorise badly.
            old = np.float32(before[row, x])
            labels = old if old < ZERO else ONE if membership[row, x] > HALF else ZERO
            after[row, x] = np.int8(np.int32(labels))
            changed += (labels - old) * (labels - old)
            inside += max(labels, ZERO)
            valid += min(labels + ONE, ONE)
        accumulate(counts, (0, row), changed)
        accumulate(counts, (1, row), inside)
        accumulate(counts, (2, row), valid)


def threshold(membership: Array, before: Array) -> tuple[Array, Array]:
    """Return the new label map, and how many voxels changed, are object, and are valid."""
    xp, rows = namespace(before), before.reshape(-1, before.shape[-1])
    after, counts = xp.empty_like(rows), xp.zeros((3, len(rows)), np.float32)
    _threshold(len(rows), membership.reshape(rows.shape), rows, after, counts, work=rows.size / 4)
    return after.reshape(before.shape), to_host(counts.sum(axis=1, dtype=np.float64))
