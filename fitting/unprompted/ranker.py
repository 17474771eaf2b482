"""The weights that rank candidates, fitted to how well each one's whole mask really did."""

from typing import NamedTuple

import numpy as np

from regio.compute.blocks import whole_grid
from regio.core.sampling import gathered
from regio.fusion.estimate import logistic
from regio.fusion.grids import at_positions
from regio.fusion.network import LEAK
from regio.survey.candidates import MEASURES, SIGNS, proposals
from regio.survey.dense import dense_odds
from regio.survey.pyramid import scattered
from regio.survey.ranking import CONDITIONS, RIVALS, Hint, inputs, logits
from regio.survey.views import KINDS

from ..descent import ask_each, teachers
from ..optimiser import Soap
from .datasets import GENERATED, Scenes
from .lessons import Known, dice
from .stains import may_be_stained, stained

F = np.float32
_WIDTH, _BATCH, _RATE = 16, 48, 0.006
_STEPS = 1.2  # for each scene
_SCORED_VOXELS = 60_000
_STAINED = 18  # one scene in so many. With twice as many, large objects under a grain are passed over.
_SHARPNESS = 3.0  # of the softened choice, whose expected Dice is raised beside the fit of each score


class Outcome(NamedTuple):
    """How a scene's candidates did.

    Attributes:
        measures: (zooms, signs, kinds, MEASURES), from the coarsest zoom.
        dice: (targets, zooms, signs, kinds).
        signs: Of each target.
        kinds: (targets, kinds), how well each word suits them.
        meant: The targets that a person might mean with no hint.
    """

    name: str
    measures: np.ndarray
    dice: np.ndarray
    signs: list
    kinds: np.ndarray
    meant: list


class Examiner:
    """Runs every candidate of a scene over the whole image."""

    def __init__(self, data, kinds, weights):
        self.scenes, self.weights = Scenes(data, kinds), weights

    def outcome(self, index):
        rng = np.random.default_rng([9, index])
        # What is meant in an image shows only in the whole of it, which is also what people pass.
        name, scene = self.scenes.draw(rng, rng.choice([1, 2.2], p=[0.8, 0.2]), 4)
        if index % _STAINED == _STAINED - 1:
            while not may_be_stained(scene):
                name, scene = self.scenes.draw(rng, 1, 4)
            scene = stained(scene, rng)
        known = Known(scene)
        pyramid, indices = known.pyramid, scattered(scene.values.shape[1:], _SCORED_VOXELS, (1, 1, 1))
        scored, *truths = gathered(known.truths[0], indices)
        measures, scores = [], np.zeros((len(truths), known.top + 1, len(SIGNS), len(KINDS)), F)
        for zoom, candidates in enumerate(proposals(self.weights, pyramid)):
            measures.append([candidate.measures for candidate in candidates])
            for k, first in enumerate(candidates[:: len(KINDS)] if truths else ()):
                (shape, block, _), kinds = pyramid[first.level], range(len(KINDS))
                if first.view != whole_grid(pyramid[first.level + 1].shape):
                    odds = dense_odds(self.weights, pyramid, first.level, first.tones, tuple(kinds))
                else:
                    odds = np.stack([first.look.odds(kind) for kind in kinds])
                places = [
                    ((at + 0.5) / b - 0.5).clip(0, n - 1)
                    for at, b, n in zip(indices, block, shape, strict=True)
                ]
                scores[:, zoom, k] = np.transpose(
                    [[dice(each, scored, t) for t in truths] for each in at_positions(odds, places)]
                )
        meant = [0] if scene.obvious else list(range(len(truths))) if name == GENERATED else []
        measures = np.reshape(measures, (-1, len(SIGNS), len(KINDS), MEASURES))
        return Outcome(name, measures, scores, known.signs, np.array([t.kinds for t in scene.targets]), meant)


def outcomes(make_examiner, count, workers=None):
    with teachers(make_examiner, workers) as pool:
        return ask_each(pool, "outcome", range(count))


def question(outcome, rng):
    """Return a hint that a person might give, and what each candidate is then worth."""
    if not len(outcome.dice):
        hint = Hint(rng.choice([None, None, *SIGNS]), rng.choice([None, None, 0, 1, 2]))
        return hint if rng.random() < 0.3 else Hint(), np.zeros(outcome.measures.shape[:-1], F)
    if outcome.meant and rng.random() < 0.62:
        index, hint = rng.choice(outcome.meant), Hint()
    else:
        index = rng.integers(len(outcome.dice)) * (rng.random() < 0.35)
        odds = outcome.kinds[index] ** 2
        sign, kind = outcome.signs[index], int(rng.choice(len(KINDS), p=odds / odds.sum()))
        hint = [Hint(sign, kind), Hint(sign, None), Hint(None, kind)][rng.choice(3, p=[0.55, 0.3, 0.15])]
        hint = Hint(sign, kind) if hint.sign is None and index else hint
    # Where several kinds give one mask, the word that suits it should win.
    suited = outcome.kinds[index] / outcome.kinds[index].max() if hint.kind is None else 1
    return hint, outcome.dice[index] * F(0.92 + 0.08 * suited)


def _gradient(weights, rows, worth, allowed, empty):
    trace, gradient = {}, {}
    found = logits(weights, rows, trace)
    everything = (1, 2, 3)
    score, slopes = found[..., 0], np.zeros_like(found)
    choice = (
        np.exp(
            _SHARPNESS * (score - np.where(allowed, score, -99).max(everything, keepdims=True)).clip(None, 0)
        )
        * allowed
    )
    choice /= choice.sum(everything, keepdims=True)
    # The score of the one that is chosen becomes the confidence, so its fit counts most.
    share = choice + 2 * allowed / allowed.sum(everything, keepdims=True)
    slopes[..., 0] = share * (logistic(np.ascontiguousarray(score)) - worth)
    slopes[..., 0] -= 0.5 * _SHARPNESS * choice * (worth - (choice * worth).sum(everything, keepdims=True))
    slopes[..., 1] = ((logistic(found[..., 1].mean(everything)) - empty) / score[0].size)[:, None, None, None]

    def back(name, slope, active=True):
        slope = slope * np.where(trace[f"{name}.sum"] > 0, F(1), LEAK) if active else slope
        flat = slope.reshape(-1, slope.shape[-1])
        gradient[name] = np.column_stack([flat.T @ trace[name].reshape(len(flat), -1), flat.sum(0)])
        return (flat @ weights[name][:, :-1]).reshape(trace[name].shape)

    mixed, direct = np.split(back("rank.scores", slopes, False), 2, -1)
    total, *rivals = np.split(back("rank.rivals", mixed), 1 + len(RIVALS), -1)
    own, *best = np.split(trace["rank.rivals"], 1 + len(RIVALS), -1)
    for axes, slope, greatest in zip(RIVALS, rivals, best, strict=True):
        total = total + slope.sum(axes, keepdims=True) * (own == greatest)
    back("rank.own", total + direct)
    return gradient


def fitted_ranker(found, steps=None):
    """Return the weights for these outcomes. A survey may stop early, so finer zooms are often withheld."""
    rng, steps = np.random.default_rng(0), steps or round(_STEPS * len(found))
    sizes = {
        "rank.own": (_WIDTH, MEASURES + CONDITIONS),
        "rank.rivals": (_WIDTH, (1 + len(RIVALS)) * _WIDTH),
        "rank.scores": (2, 2 * _WIDTH),
    }
    weights = {
        name: np.pad(rng.normal(0, 0.5 / n**0.5, (m, n)), ((0, 0), (0, 1))).astype(F)
        for name, (m, n) in sizes.items()
    }
    states, zooms = (
        {name: Soap(matrix.shape) for name, matrix in weights.items()},
        np.array([len(o.measures) for o in found]),
    )
    for step in range(steps):
        total = dict.fromkeys(weights, 0)
        for _ in range(3):
            complete, count = rng.random() < 0.75, zooms[rng.integers(len(zooms))]
            count = count if complete else int(rng.integers(1, max(count, 2)))
            able = np.flatnonzero(zooms == count if complete else zooms > count)
            batch = [found[index] for index in rng.choice(able, _BATCH // 3)]
            hints, worth = zip(*(question(outcome, rng) for outcome in batch), strict=True)
            rows = np.stack(
                [inputs(o.measures[:count], hint, complete) for o, hint in zip(batch, hints, strict=True)]
            )
            rows[..., :MEASURES] += rng.standard_normal(rows[..., :MEASURES].shape, F) * F(0.03)
            empty = np.array([not len(outcome.dice) for outcome in batch], F)
            part = _gradient(
                weights, rows, np.stack([w[:count] for w in worth]), rows[..., MEASURES] > 0, empty
            )
            total = {name: total[name] + part[name] for name in total}
        rate = _RATE * min((step + 1) / 60, 1 - step / steps)
        weights = {name: states[name].step(matrix, total[name], rate) for name, matrix in weights.items()}
    return weights
