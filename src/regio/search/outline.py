"""Find one object's outline on a reduced copy, then place it exactly at full size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..compute import namespace
from ..edges import Edges
from ..errors import InputError
from ..image import Array
from ..loop import Round, alternate
from ..models import Estimator, Parzen
from ..models.base import Fitted, compete
from ..models.filters import blurred
from ..parts import bounding_box, kept_parts
from ..priors import Nearest, Prior, PromptPrior, Reading
from ..problem import BACKGROUND, OBJECT, Problem
from ..recipes import number, whole
from ..result import StopReason
from ..samples import IGNORED, Box, Samples
from ..solvers import PrimalDual
from .base import Search
from .coarse_to_fine import STAGE_TOL
from .reduction import Reduced, extent, grown, moved, whole_grid

if TYPE_CHECKING:
    from ..settings import Settings

_MARGIN = 0.02  # of the box's side. The background next to the box is most like that within it.
_SOFT_BLUR, _SOFT_GAIN = 0.01, 1.0  # a share of the scene's side, and the slope of tanh per nat
# No tile rests early: tiles are not square, so the sketch would depend on the order of the axes.
_SOLVER = PrimalDual(gap=1e-5, max_steps=120)
_HOLD = np.float32(0.4)  # the nats that hold the boundary to the sketch where the model is in doubt
_PINNED = np.float32(2)  # the nats that a settled voxel lends its neighbours in a soft round
_SURE = 0.98  # the lean beyond which a voxel keeps the side that the reduced copy gave it


@dataclass(frozen=True)
class Outline(Search):
    """Sketch the object on a reduced copy, then settle the voxels near its boundary at full size.

    Lengths are shares of the scene's side: that of the box, or else of the image. So the sketch is the
    same at any resolution. The settings' model and smoothness apply at full size; their prior applies to
    the sketch, and their edges to both.

    Attributes:
        model: The sketch's model.
        window: Its window, in place of the model's own; None leaves that.
        cells: About how many cells of the reduced copy the scene holds.
        stiffness: The weight of its boundary: the radius of curvature that one nat of evidence in each
            cell can hold, where there is no edge.
        soft_rounds: Model updates in which a blur stands in for the solver. Voxels stay undecided in
            them, so the densities can leave a poor first sample.
        hard_rounds: The most updates with the solver.
        memory: The weight that the first sample's competition keeps.
        band: How far the boundary may move at full size, in cells. With None, the sketch is only a
            start, and the model is updated at full size until it converges.
    """

    model: Parzen = Parzen()  # noqa: RUF009
    window: float | None = 0.35
    cells: int = 17_000
    stiffness: float = 0.2
    soft_rounds: int = 3
    hard_rounds: int = 3
    memory: float = 0.0
    band: float | None = 4.0

    def __post_init__(self) -> None:
        if not isinstance(self.model, Parzen):
            raise InputError(f"An outline's model is {self.model!r}. Use Parzen(...).")
        self._set(
            window=None if self.window is None else number("window", self.window, above=True),
            cells=whole("cells", self.cells, 1),
            stiffness=number("stiffness", self.stiffness),
            soft_rounds=whole("soft_rounds", self.soft_rounds),
            hard_rounds=whole("hard_rounds", self.hard_rounds, 1),
            memory=number("memory", self.memory),
            band=None if self.band is None else number("band", self.band, 1.5),
        )

    def rounds(self, problem: Problem, settings: Settings) -> Iterator[Round]:
        scene = problem.box or whole_grid(problem.shape)
        size = extent(scene, problem.samples)
        reduced = self.reduce(problem, grown(scene, _MARGIN * size, problem.samples), size, settings)
        mask = self.sketch(reduced, _reading(reduced.averaged, settings.prior), size, settings)
        return self.finish(problem, reduced, mask, settings)

    def local_model(self, size: float) -> Parzen:
        """Return a model for the band at full size in a scene of this side: narrow, with few colours."""
        return replace(self.model, window=round(max(size / 10, 4), 1), codes=32)

    def reduce(self, problem: Problem, view: Box, size: float, settings: Settings) -> Reduced:
        """Return the reduced copy of a part of the grid, for a scene of this side."""
        length = size / self.cells ** (1 / _dimensions(problem))
        return Reduced.of(problem, view, length, _sharp_channels(settings))

    def sketch(
        self, reduced: Reduced, reading: Reading, size: float, settings: Settings, unseen: Array | None = None
    ) -> Array:
        """Return the mask on the reduced copy. Cells that are `unseen` enter no density."""
        small, xp = reduced.sampled, namespace(reading.field)
        model = self.model if self.window is None else replace(self.model, window=self.window * size)
        estimator = _Encoded(model.resolved(small.samples).estimator(small.samples), small.samples, unseen)
        across = size / min(s for s, n in zip(small.samples.spacing, small.shape, strict=True) if n > 1)

        field, side = reading.field, _sides(small, reading.sample)
        if self.memory:
            field = field + np.float32(self.memory) * estimator.competition(side)
        for _ in range(self.soft_rounds if small.init is None else 0):
            cost = estimator.competition(side) + field
            if (pins := small.pins) is not None:
                cost[pins == BACKGROUND], cost[pins == OBJECT] = _PINNED, -_PINNED
            cost = blurred(cost[None], small.samples, _SOFT_BLUR * across)[0]
            side = (1 - xp.tanh(cost * np.float32(_SOFT_GAIN))) / 2
            side = _sides(small, side if pins is None else xp.where(pins > 0, pins == OBJECT, side))

        mask, nats = small.pinned(side > 0.5), self.stiffness * across / max(_dimensions(small) - 1, 1)
        for round_ in alternate(
            replace(small, prior=field, edges=_edges(reduced.averaged, settings)),
            estimator,
            _SOLVER,
            mask,
            side,
            smoothness=lambda contest: nats / contest.scale,
            tol=STAGE_TOL,
            max_num_iter=self.hard_rounds,
        ):
            # The prompts say that there is an object, so a boundary that costs too much cannot erase it.
            mask = mask if round_.stop == StopReason.ONE_REGION else round_.side > 0
        if settings.connected and small.seeds is not None and (seeded := small.seeds == OBJECT).any():
            mask = kept_parts(mask, seeded, seeded, 0)
        return mask

    def finish(self, problem: Problem, reduced: Reduced, mask: Array, settings: Settings) -> Iterator[Round]:
        """Yield the rounds at full size that start from a sketch."""
        xp, sharp = namespace(problem.samples.values), mask.astype(np.float32)
        # From -1 deep in the object to 1 far from it, with a step at the boundary.
        lean = 1 - sharp - blurred(sharp[None], reduced.sampled.samples, (self.band or 3) / 2)[0]
        if self.band is None:
            start = xp.zeros(problem.shape, bool)
            start[reduced.view] = reduced.enlarged(lean) < 0
            near, part = replace(problem, prior=_prior(problem, reduced, settings.prior)), None
        else:
            cells = bounding_box(lean < _SURE) if (lean < _SURE).any() else whole_grid(lean.shape)
            lean, part = reduced.enlarged(lean, cells), moved(reduced.voxels(cells), reduced.view)
            near, start = _held(problem[part], lean), lean < 0
        estimator: Estimator = settings.model.estimator(near.samples)
        if part is not None:  # refitted, it would only learn its own mistakes
            side = near.samples.side(near.pinned(start))
            estimator = Fitted(compete(estimator, estimator.encode(near.samples), side))
        rounds = alternate(
            replace(near, edges=_edges(near, settings)),
            estimator,
            settings.solver,
            start,
            smoothness=settings.smoothness,
            tol=settings.tol,
            max_num_iter=settings.max_num_iter,
        )
        if part is None:
            return rounds
        rest = problem.samples.side(xp.zeros(problem.shape, bool))
        return (pasted(round_, rest, part) for round_ in rounds)


def pasted(round_: Round, rest: Array, part: Box) -> Round:
    """Return a round on a part of the grid as one on the whole, which has these sides elsewhere."""
    side, membership = rest.copy(), (rest > 0).astype(np.float32)
    side[part], membership[part] = round_.side, round_.membership
    return replace(round_, side=side, membership=membership)


def _dimensions(problem: Problem) -> int:
    return max(sum(n > 1 for n in problem.shape), 1)


def _sharp_channels(settings: Settings) -> int | None:
    """Return how many of the features can place an edge. Texture, the last, is too blurred."""
    return 3 if settings.features == "lab+texture" else None


def _edges(problem: Problem, settings: Settings) -> Array | None:
    if not isinstance(settings.edges, Edges):
        return problem.edges
    samples = problem.samples
    return settings.edges.weights(replace(samples, values=samples.values[: _sharp_channels(settings)]))


def _reading(problem: Problem, prior: object) -> Reading:
    """Return the prior that the settings name, and the first sample: `init`, or what the prompts show."""
    if isinstance(prior, PromptPrior):
        field, sample = prior.read(problem)
    else:
        field = prior.field(problem) if isinstance(prior, Prior) else problem.prior
        field = namespace(problem.samples.values).zeros(problem.shape, np.float32) if field is None else field
        sample = Nearest().read(problem).sample if problem.init is None else None
    return Reading(field, sample if problem.init is None else problem.pinned(problem.init).astype(np.float32))


def _prior(problem: Problem, reduced: Reduced, prior: object) -> Array | None:
    """Return the prior at full size."""
    if not isinstance(prior, Prior):
        return problem.prior
    field = namespace(problem.samples.values).zeros(problem.shape, np.float32)
    field[reduced.view] = reduced.enlarged(prior.field(reduced.averaged))
    return field


def _held(problem: Problem, lean: Array) -> Problem:
    """Return the problem with a pull toward the sketch, and pins where that is sure."""
    pins = (lean > _SURE) * np.uint8(BACKGROUND) + (lean < -_SURE) * np.uint8(OBJECT)
    if problem.seeds is not None:
        pins = namespace(lean).where(problem.seeds > 0, problem.seeds, pins)
    pull = lean * _HOLD
    return replace(problem, seeds=pins, prior=pull if problem.prior is None else pull + problem.prior)


def _sides(problem: Problem, membership: Array) -> Array:
    """Return a membership as the models take it."""
    valid = problem.samples.valid
    return membership if valid is None else namespace(valid).where(valid, membership, np.float32(IGNORED))


class _Encoded(Estimator):
    """An estimator that encodes its samples once, and leaves some out of its statistics."""

    def __init__(self, estimator: Estimator, samples: Samples, unseen: Array | None) -> None:
        self.estimator, self.encoded, self.unseen = estimator, estimator.encode(samples), unseen

    def _seen(self, side: Array) -> Array:
        return (
            side
            if self.unseen is None
            else namespace(side).where(self.unseen, side.dtype.type(IGNORED), side)
        )

    def encode(self, samples: Samples) -> Samples:
        return self.encoded

    def totals(self, samples: Samples, side: Array) -> Array:
        return self.estimator.totals(samples, self._seen(side))

    def cost(self, samples: Samples, side: Array, totals: Array, out: Array) -> None:
        self.estimator.cost(samples, self._seen(side), totals, out)

    def competition(self, side: Array) -> Array:
        """Return r for the model that is fitted to these sides."""
        return compete(self, self.encoded, side)
