"""The one loop: a model turns a membership into a cost, and a solver turns that into a membership."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Protocol

import numpy as np

from .compute import LANES, accumulate, kernel, lane, namespace, streamable, team, teams, to_host
from .image import Array
from .models import Estimator
from .models.moments import mean_and_variance, region_moments
from .problem import BACKGROUND, OBJECT, Problem
from .result import StopReason
from .samples import Box, Samples, neighbours_along
from .solvers import FIXED, Solver
from .solvers.base import Outcome

PRIOR = PINS = MASKED = False  # each variant of a kernel replaces these
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
_PATIENCE = 4  # rounds in which a few voxels may swap sides to no gain


@dataclass(frozen=True)
class Contest:
    """How the competition r is spread over the two regions.

    Attributes:
        moments: (count, sum, sum of squares) x (object, background).
        side: The regions.
        field: r itself, until the solver takes it.
    """

    moments: Array
    side: Array
    field: Array

    @property
    def thickness(self) -> float:
        """The smaller region's voxels per face of boundary: half the width of a line."""
        xp, faces = namespace(self.side), 1
        for axis in range(3):
            head, tail = neighbours_along(self.side, axis)
            faces += int(xp.count_nonzero(head + tail == 1))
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


@dataclass(frozen=True, eq=False)
class Round:
    """The state after one model update.

    Attributes:
        side: int8: 1 object, 0 background, IGNORED where not valid. It is never overwritten.
        membership: The solver's own array, which the next round overwrites.
        changed: The share of valid voxels that changed side.
        energy: The solver's energy, under this round's model.
        smoothness: The weight that the solver was given.
        contest: The competition that it was given.
        stop: Why this round is the last, if it is.
        part: The box of the problem that the arrays cover, if not all of it. The rest is background.
        confidence: The Dice that is expected of the mask, if that is known.
        alternatives: The hints that give other readings of the image.
    """

    side: Array
    membership: Array
    changed: float
    energy: float
    smoothness: float
    contest: Contest | None
    stop: StopReason | None
    part: Box | None = None
    confidence: float | None = None
    alternatives: tuple[dict[str, str], ...] = ()


def alternate(
    problem: Problem,
    estimator: Estimator,
    solver: Solver,
    mask: Array,
    side: Array | None = None,
    *,
    smoothness: float | Callable[[Contest], float],
    tol: float,
    max_num_iter: int,
) -> Iterator[Round]:
    """Minimise Mory eq. 9 over the region parameters and the membership in turn.

    Args:
        problem: With its prior and edges as arrays.
        estimator: The model.
        solver: The solver.
        mask: Where the solver starts.
        side: What the model is first fitted to, if not `mask`: memberships, or IGNORED.
        smoothness: The boundary's weight, or a rule for it.
        tol: The share of voxels changing side at which to stop.
        max_num_iter: The most rounds.
    """
    samples = estimator.encode(problem.samples)
    fitted_to_mask = side is None
    current = samples.side(problem.pinned(mask))
    side = current if side is None else side
    turns = take_turns(problem, estimator, samples, solver, current)
    fewest, stalled = math.inf, 0
    for num_iter in count(1):
        contest = turns.compete(side, current)
        weight = smoothness(contest) if callable(smoothness) else smoothness
        (energy, settled), membership, current, (changed, inside, valid) = turns.solve(contest, weight)
        side, share = current, changed / max(valid, 1)

        stalled, fewest = (0, changed) if changed < fewest else (stalled + 1, fewest)
        stop = None
        if not math.isfinite(energy):
            raise FloatingPointError("The energy is not finite.")
        if inside in (0, valid):
            stop = StopReason.ONE_REGION
        elif share <= tol and (settled or stalled) and (fitted_to_mask or num_iter > 1):
            stop = StopReason.CONVERGED
        elif stalled >= _PATIENCE and share <= 10 * tol:
            stop = StopReason.STALLED
        elif num_iter >= max_num_iter:
            stop = StopReason.MAX_NUM_ITER
        yield Round(current, membership, share, energy, weight, contest, stop)
        if stop:
            return


class Turns(Protocol):
    """The two halves of a round, with what they keep from one round to the next."""

    def compete(self, side: Array, current: Array) -> Contest:
        """Fit the model to `side`, and return its competition over the `current` regions."""

    def solve(self, contest: Contest, weight: float) -> tuple[Outcome, Array, Array, Array]:
        """Return the solver's outcome, its membership, and what `harden` makes of that."""


@streamable
def take_turns(
    problem: Problem, estimator: Estimator, encoded: Samples, solver: Solver, side: Array
) -> Turns:
    """Begin from these sides."""
    return _InMemory(problem, estimator, encoded, solver, side)


class _InMemory:
    def __init__(
        self, problem: Problem, estimator: Estimator, encoded: Samples, solver: Solver, side: Array
    ) -> None:
        self.problem, self.estimator, self.encoded = problem, estimator, encoded
        self.state = solver.start(side > 0, encoded.spacing, free_at_the_roi(problem.edges, encoded.valid))
        self.cost = namespace(side).empty(problem.shape, np.float32)

    def compete(self, side: Array, current: Array) -> Contest:
        self.estimator.cost(self.encoded, side, self.estimator.totals(self.encoded, side), self.cost)
        return Contest(region_moments(self.cost[None], current)[..., 0], current, self.cost)

    def solve(self, contest: Contest, weight: float) -> tuple[Outcome, Array, Array, Array]:
        complete_cost(self.cost, contest.scale, self.problem)
        outcome = self.state.solve(self.cost, weight)
        membership = self.state.membership
        return outcome, membership, *harden(membership, contest.side)


def last(rounds: Iterator[Round]) -> Round:
    """Run to the end."""
    return next(round_ for round_ in rounds if round_.stop)


def free_at_the_roi(edges: Array | None, valid: Array | None) -> Array | None:
    """Return weights under which the edge of the roi costs as little as the image's own: nothing."""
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
    terms = (problem.prior, problem.pins, problem.samples.valid)
    variant = _complete.given(
        PRIOR=terms[0] is not None, PINS=terms[1] is not None, MASKED=terms[2] is not None
    )
    arrays = (rows if term is None else term.reshape(rows.shape) for term in terms)
    variant(len(rows), rows, np.float32(1 / scale), *arrays, work=cost.size / 4)


@kernel
def _harden(first: int, last: int, membership: Array, before: Array, after: Array, counts: Array) -> None:
    for row in range(first + team(), last, teams()):
        changed, inside, valid = np.float32(0), np.float32(0), np.float32(0)
        for x in range(lane(), membership.shape[1], LANES):
            # In floats throughout: Numba would widen small integers to 64 bits, and vectorise badly.
            old = np.float32(before[row, x])
            side = old if old < ZERO else ONE if membership[row, x] > HALF else ZERO
            after[row, x] = np.int8(np.int32(side))
            changed += (side - old) * (side - old)
            inside += max(side, ZERO)
            valid += min(side + ONE, ONE)
        accumulate(counts, (0, row), changed)
        accumulate(counts, (1, row), inside)
        accumulate(counts, (2, row), valid)


def harden(membership: Array, before: Array) -> tuple[Array, Array]:
    """Return the new sides, and how many voxels changed, are object, and are valid."""
    xp, rows = namespace(before), before.reshape(-1, before.shape[-1])
    after, counts = xp.empty_like(rows), xp.zeros((3, len(rows)), np.float32)
    _harden(len(rows), membership.reshape(rows.shape), rows, after, counts, work=rows.size / 4)
    return after.reshape(before.shape), to_host(counts.sum(axis=1, dtype=np.float64))
