"""From an estimate on a preview to a mask at full size."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ..compute import namespace
from ..compute.blocks import blockwise, stored
from ..core.boxes import grown, overlap
from ..core.feature_image import FeatureImage, as_channel
from ..core.filters import blurred, resampled
from ..core.problem import Problem
from ..fusion import COMPETITION_LIMIT, Detection, Estimate, Scaling, boundary_model, colours
from ..image import Array, Box
from ..models import Model, Parzen
from ..models.base import compete
from ..terms.edges import Contrast
from .base import Method, solve_for
from .loop import Iteration

SMOOTHNESS = 2.0
"""The default. At that, a face of boundary that lies on no edge costs the nats of `stiffness`."""
EDGES = Contrast(floor=0.1)
_STIFFNESS = 4.0  # nats, where a cell is a voxel
_BLUR = 1.5  # voxels
SURE = np.float32(6)  # costs are clipped to this many nats, since larger ones only slow the solver
_MARGIN = 2  # cells around what was found, in which the boundary may yet move


def surroundings(problem: Problem, detection: Detection) -> Box:
    """Return the voxels that are settled at full size. A prior of the caller's may act on the whole view."""
    estimate = detection.estimate
    if problem.prior is not None:
        return estimate.view
    margin = _MARGIN * estimate.preview.extent / estimate.preview.side
    return overlap(grown(detection.part, [margin] * 3, problem.features), estimate.view)


def own_model(estimate: Estimate) -> Model:
    """Return the model whose competition the weights were fitted with."""
    return boundary_model(estimate.preview.extent, float(f"{estimate.scaling.unit:.3g}"))


def unsettled(problem: Problem, estimate: Estimate, part: Box) -> tuple[Problem, Array, Array]:
    """Return a part of the problem with the estimate's features, and there its log-odds and trust."""
    scene, scaling = estimate.preview.scene, estimate.scaling
    near = replace(problem, features=problem.image or problem.features)[part]
    values = stored(blockwise(partial(_features, scaling, scene.rgb, scene.white), near.features.values))
    if near.features.valid is not None:
        values = stored(namespace(values).where(near.features.valid[None], values, np.float32(0)))
    near = replace(near, features=replace(near.features, values=values, units=(scaling.unit,) * len(values)))
    positions = estimate.positions([np.arange(s.start, s.stop) for s in part])
    offset, slope, trust = estimate.fields
    offset = offset + np.float32(_allowance(estimate.confidence))
    offset, slope, trust = (resampled(field, positions, values) for field in (offset, slope, trust))
    return near, stored(offset + slope * values[0]), trust


def fused_cost(problem: Problem, estimate: Estimate, part: Box, model: Model) -> tuple[Problem, Array]:
    """Return a part of the problem with the estimate's features, and the object's cost there, in nats.

    The model is fitted once, to their sign. Fitted again, it would only learn its own mistakes.
    """
    near, odds, trust = unsettled(problem, estimate, part)
    features, xp = near.features, namespace(odds)
    model = model.resolved(features)
    estimator = (
        model.estimator(features, rough=True) if isinstance(model, Parzen) else model.estimator(features)
    )
    competition = compete(features.labels(near.pinned(odds > 0)), estimator, estimator.encode(features))
    competition = stored(xp.clip(competition, -COMPETITION_LIMIT, COMPETITION_LIMIT))
    # The network was fitted to drawn outlines, which follow the intensities loosely, so it weighs r too
    # little on clean images. r is therefore added again, blurred so that single voxels make no holes.
    cost = trust * competition + blurred(as_channel(competition), features, _BLUR)[0] - odds
    return near, stored(xp.clip(cost, -SURE, SURE))


def settle(problem: Problem, estimate: Estimate, part: Box, model: Model, settings: Method) -> Iteration:
    """Minimise Mory eq. 9 on a part of the grid, for the `fused_cost`."""
    near, cost = fused_cost(problem, estimate, part, model)
    nats = settings.smoothness / SMOOTHNESS * stiffness(estimate, near.features)
    return replace(solve_for(near, cost, cost < 0, nats, settings), part=part, confidence=estimate.confidence)


def _allowance(confidence: float) -> float:
    """Return what is added to the log-odds. Dice gains from each voxel whose chance is over half of it."""
    return min(math.log(2 / max(confidence, 1e-3) - 1), 1.0)


def stiffness(estimate: Estimate, features: FeatureImage) -> float:
    """Return the nats of a face of boundary. They grow with the cells, as the estimate's slopes flatten."""
    cell = estimate.preview.extent / estimate.preview.side
    return _STIFFNESS * math.sqrt(cell) / max(sum(n > 1 for n in features.shape) - 1, 1)


def _features(scaling: Scaling, rgb: bool, white: float, values: Array) -> Array:
    return scaling.features(colours(rgb, white, values))
