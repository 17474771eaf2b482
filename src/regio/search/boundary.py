"""From an estimate on a preview to a mask at full size."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..boxes import grown, overlap
from ..compute import namespace, pointwise, stored, streamable
from ..edges import Contrast, Edges
from ..fusion import COMPETITION_LIMIT, Estimate, Finding, Scaling, boundary_model, colours
from ..image import Array
from ..loop import Round, alternate, last
from ..models import Model, Parzen
from ..models.base import Fitted, compete
from ..models.filters import blurred, interpolate
from ..problem import Problem
from ..result import StopReason
from ..samples import Box, Samples, cut

if TYPE_CHECKING:
    from ..settings import Settings

SMOOTHNESS = 2.0
"""The default. At that, a face of boundary that lies on no edge costs the nats of `stiffness`."""
EDGES = Contrast(floor=0.1)
_STIFFNESS = 4.0  # nats, where a cell is a voxel
_BLUR = 1.5  # voxels
SURE = np.float32(6)  # nats; more would only slow the solver where it has to cross them
_MARGIN = 2  # cells around what was found, in which the boundary may yet move


def surroundings(problem: Problem, finding: Finding) -> Box:
    """Return the voxels that are settled at full size. A prior of the caller's may act on the whole view."""
    estimate = finding.estimate
    if problem.prior is not None:
        return estimate.view
    margin = _MARGIN * estimate.preview.extent / estimate.preview.side
    return overlap(grown(finding.part, [margin] * 3, problem.samples), estimate.view)


def own_model(estimate: Estimate) -> Model:
    """Return the model whose competition the weights were fitted with."""
    return boundary_model(estimate.preview.extent, float(f"{estimate.scaling.unit:.3g}"))


def unsettled(problem: Problem, estimate: Estimate, part: Box) -> tuple[Problem, Array, Array]:
    """Return a part of the problem with the estimate's features, and there its log-odds and trust."""
    scene, scaling = estimate.preview.scene, estimate.scaling
    near = replace(problem, samples=problem.image or problem.samples)[part]
    values = stored(pointwise(partial(_features, scaling, scene.rgb, scene.white), near.samples.values))
    if near.samples.valid is not None:
        values = namespace(values).where(near.samples.valid[None], values, np.float32(0))
    near = replace(near, samples=replace(near.samples, values=values, units=(scaling.unit,) * len(values)))
    positions = estimate.positions([np.arange(s.start, s.stop) for s in part])
    offset, slope, trust = estimate.fields
    offset = offset + np.float32(_allowance(estimate.confidence))
    offset, slope, trust = (interpolated(field, positions, values) for field in (offset, slope, trust))
    return near, stored(offset + slope * values[0]), trust


def fused_cost(problem: Problem, estimate: Estimate, part: Box, model: Model) -> tuple[Problem, Array]:
    """Return a part of the problem with the estimate's features, and the object's cost there, in nats.

    The model is fitted once, to their sign. Fitted again, it would only learn its own mistakes.
    """
    near, odds, trust = unsettled(problem, estimate, part)
    samples, xp = near.samples, namespace(odds)
    model = model.resolved(samples)
    estimator = (
        model.estimator(samples, rough=True) if isinstance(model, Parzen) else model.estimator(samples)
    )
    competition = compete(estimator, estimator.encode(samples), samples.side(near.pinned(odds > 0)))
    competition = stored(xp.clip(competition, -COMPETITION_LIMIT, COMPETITION_LIMIT))
    # Drawn labels teach a doubt of r that a plain image does not deserve. So it counts once more, but
    # blurred, or it would punch a hole for every odd voxel.
    cost = trust * competition + blurred(competition[None], samples, _BLUR)[0] - odds
    return near, stored(xp.clip(cost, -SURE, SURE))


def settle(problem: Problem, estimate: Estimate, part: Box, model: Model, settings: Settings) -> Round:
    """Minimise Mory eq. 9 on a part of the grid, for the `fused_cost`."""
    near, cost = fused_cost(problem, estimate, part, model)
    samples = near.samples
    nats = settings.smoothness / SMOOTHNESS * stiffness(estimate, samples)
    edges = settings.edges.weights(samples) if isinstance(settings.edges, Edges) else near.edges
    final = last(
        alternate(
            replace(near, edges=edges),
            Fitted(cost),
            settings.solver,
            cost < 0,
            smoothness=lambda contest: nats / contest.scale,
            tol=1,  # the cost stays as it is, so only the solver has to settle
            max_num_iter=settings.max_num_iter,
        )
    )
    stop = final.stop if final.stop == StopReason.MAX_NUM_ITER else StopReason.CONVERGED
    return replace(final, stop=stop, contest=None, part=part, confidence=estimate.confidence)


def _allowance(confidence: float) -> float:
    """Return what is added to the log-odds. Dice gains from each voxel whose chance is over half of it."""
    return min(math.log(2 / max(confidence, 1e-3) - 1), 1.0)


def stiffness(estimate: Estimate, samples: Samples) -> float:
    """Return the nats of a face of boundary. They grow with the cells, as the estimate's slopes flatten."""
    cell = estimate.preview.extent / estimate.preview.side
    return _STIFFNESS * math.sqrt(cell) / max(sum(n > 1 for n in samples.shape) - 1, 1)


def _features(scaling: Scaling, rgb: bool, white: float, values: Array) -> Array:
    return scaling.features(colours(rgb, white, values))


@streamable
def interpolated(field: Array, positions: list[Array], like: Array) -> Array:
    """Return a field at fractional indices along each axis, as an array of `like`'s kind."""
    field = namespace(like).asarray(field)
    for axis in (2, 1, 0):
        field = interpolate(field, axis, positions[axis])
    return cut(field, ())
