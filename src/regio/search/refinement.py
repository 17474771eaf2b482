"""From the best reading of an image to a mask at full size."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from .. import survey
from ..compute import LANES, kernel, lane, namespace, team, teams, to_host
from ..compute.blocks import blockwise, full, part_of, pasted, stored, whole_grid
from ..core.feature_image import FeatureImage, channel_of, holds_both
from ..core.filters import resampled
from ..core.problem import Problem
from ..image import Array
from ..models.base import compete
from ..survey import Candidate, Finding
from .base import Method, solve_for
from .loop import Iteration

NATS = 4.0
"""The usual spread of the cost, against which the smoothness is weighed."""
_SURE = np.float32(8)  # costs are clipped to this many nats, since larger ones only slow the solver
# The expected Dice is highest if a voxel is taken once its chance exceeds half that Dice. So the log-odds are
# raised by this many nats, times one minus the confidence.
_ALLOWANCE = 0.9
_BY_DENSITY = np.float32(0.4)


def full_size_odds(finding: Finding, candidate: Candidate) -> Array:
    """Return a reading's log-odds on the voxels within the image's margins."""
    pyramid = finding.survey.pyramid
    (shape, block, _), image = pyramid[candidate.level], pyramid.image
    if candidate.view == whole_grid(pyramid[candidate.level + 1].shape):
        odds = candidate.look.odds(candidate.kind)[whole_grid(shape)]
    else:
        odds = channel_of(
            survey.dense_odds(
                finding.survey.weights, pyramid, candidate.level, candidate.tones, (candidate.kind,)
            )
        )
    positions = [
        ((np.arange(n) + 0.5) / k - 0.5).clip(0, m - 1)
        for n, k, m in zip(image.shape, block, shape, strict=True)
    ]
    return resampled(odds, positions, image.values)


def tone_of(finding: Finding) -> FeatureImage:
    """Return the feature on which the regions compete: the tone, also where its density was read."""
    image, projection = finding.by_value.pyramid.image, finding.by_value.pyramid.projection
    first = replace(projection, matrix=projection.matrix[:1])
    return replace(
        image, values=blockwise(partial(_tone, first), image.values, image.valid), units=(projection.unit,)
    )


def _tone(projection: survey.Projection, values: Array, valid: Array | None) -> Array:
    return projection.features(values, valid)[:1]


def refined(problem: Problem, finding: Finding, trust: float, settings: Method) -> Iteration:
    """Minimise Mory eq. 9, with the model fitted once to the best reading, whose log-odds are the prior."""
    (candidate, confidence), features = finding.survey.best, tone_of(finding)
    odds = full_size_odds(finding, candidate)
    if finding.tone == "density":  # the network is too sure there, as that map's noise is far from white
        odds = odds * _BY_DENSITY
    labels = features.labels(problem.pinned(odds > 0))
    if holds_both(labels):
        estimator = settings.model.resolved(features).estimator(features)
        competition = compete(labels, estimator, estimator.encode(features))
    else:
        competition = full(odds.shape, 0, np.float32, odds)
    allowance = _ALLOWANCE * (1 - confidence) * (1 - trust)
    cost = stored(blockwise(partial(_cost, trust, allowance), odds, competition))
    for mark in finding.marks:  # a glint or a label on the object is no hole in it
        near, on_object = part_of(cost, mark.box), mark.lies_on(to_host(part_of(labels, mark.box)))
        xp = namespace(near)
        cost = pasted(
            cost, mark.box, xp.where(xp.asarray(mark.covered), -_SURE if on_object else _SURE, near)
        )
    del odds, competition, labels
    within_field = replace(problem, features=replace(features, valid=finding.field))
    start = cost < 0 if problem.init is None else problem.init
    final = solve_for(within_field, cost, start, NATS * settings.smoothness, settings)
    return final if finding.field is None else replace(final, membership=final.membership * finding.field)


@kernel
def _weigh(first: int, last: int, out: Array, odds: Array, competition: Array, terms: Array) -> None:
    share, limit, linear, cubic, allowance = terms[0], terms[1], terms[2], terms[3], terms[4]
    for row in range(first + team(), last, teams()):
        for x in range(lane(), out.shape[1], LANES):
            prior = odds[row, x] * (linear + cubic * odds[row, x] * odds[row, x]) + allowance
            out[row, x] = min(
                max(min(max(share * competition[row, x], -limit), limit) - prior, -_SURE), _SURE
            )


def _cost(trust: float, allowance: float, odds: Array, competition: Array) -> Array:
    """Return r less the log-odds. The more r is trusted, the less they count, unless beyond doubt."""
    xp = namespace(odds)
    terms = xp.asarray(
        [0.2 + 0.8 * trust, 0.7 + 7.3 * trust, 1 - 0.9 * trust, 0.008 * trust, allowance], np.float32
    )
    rows = [xp.ascontiguousarray(field).reshape(-1, field.shape[-1]) for field in (odds, competition)]
    out = xp.empty(rows[0].shape, np.float32)
    _weigh(len(out), out, *rows, terms)
    return out.reshape(odds.shape)
