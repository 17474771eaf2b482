"""Looks at a scene, and how the weights should change to look better."""

import math

import numpy as np

from regio.core.feature_image import FeatureImage
from regio.core.filters import neighbours_along
from regio.fusion.estimate import logistic
from regio.fusion.grids import resized, smoothed
from regio.survey.cues import CUES, FACTS
from regio.survey.pyramid import Projection, Pyramid, halved, scaled
from regio.survey.tones import Census
from regio.survey.views import KINDS, OPINIONS, TERMS, VIEW, Look, busiest, overview_level, view_sizes

from ..examples import between
from ..gradients import Layout, backward, resized_back
from .datasets import Scenes

F = np.float32
LAYOUT = Layout(
    CUES, FACTS, len(KINDS) * TERMS + OPINIONS, (20, 28, 32, 32, 32), (1, 2, 2, 1, 1), (2, 2, 2, 1, 1)
)
_LOOKS = {2: 3, 3: 2}  # at a scene
_OPINION = 0.12  # the weight of each one's loss


class Known:
    """A scene as regio sees it, with its truth."""

    def __init__(self, scene):
        image = FeatureImage(scene.values, scene.roi, scene.spacing)
        self.scene, self.pyramid = scene, Pyramid(image, Projection.fit(image, len(scene.values) == 3))
        self.top = overview_level(self.pyramid)
        scored = np.ones(image.shape, bool) if scene.scored is None else scene.scored
        scored = scored if scene.roi is None else scored & scene.roi
        self.truths = [np.stack([scored, *(target.mask & scored for target in scene.targets)]).astype(F)]
        """At each zoom, the share that is scored, and then that of each target."""
        for level in range(self.top):
            self.truths.append(halved(self.truths[-1], self.pyramid.steps(level)))
        self.signs = [target.sign or self._sign(k) for k, target in enumerate(scene.targets, 1)]
        self.thickness = [_thickness(target.mask, scene.spacing) for target in scene.targets]

    def _sign(self, index):
        level = min(1, self.top)
        tone = self.pyramid.read(level, (slice(None),) * 3)[0]
        share = self.truths[level][index]
        around = resized(smoothed(resized(share[None], tuple(-(-n // 8) for n in share.shape))), share.shape)[
            0
        ]
        around = around * (1 - share) + F(1e-3) * (1 - share) + F(1e-9)
        return 1 if np.average(tone, weights=share + F(1e-9)) > np.average(tone, weights=around) else -1

    def suitability(self, index):
        """Return for each zoom, from 0 to 1, how well its views show a target."""
        across = math.log2(self.thickness[index]) - np.arange(self.top + 1)
        too_coarse, too_fine = np.maximum(1.3 - across, 0), np.maximum(across - 3.7, 0)
        too_coarse[0], too_fine[-1] = 0, 0
        return np.exp2(-1.5 * (too_coarse + too_fine))


def _thickness(mask, spacing):
    """Return about the width of a line, or the radius of a disc."""
    faces = sum(
        np.count_nonzero(np.not_equal(*neighbours_along(mask, axis))) / spacing[axis] for axis in range(3)
    )
    inside = np.count_nonzero(mask)
    return 2.5 * min(inside, 3 * (mask.size - inside) + 1) / (faces + 1) + 0.1


def dice(odds, scored, wanted):
    found = (odds > 0) * scored
    return float((2 * np.vdot(odds > 0, wanted) + 1) / (found.sum() + wanted.sum() + 1))


def _slope(odds, scored, wanted, usual):
    """Return the gradient of cross-entropy plus 1 - Dice. `usual` is the least area that counts fully."""
    chance, size = logistic(odds), wanted.sum()
    total, shared = np.vdot(chance, scored) + size + usual, np.vdot(chance, wanted) + usual / 2
    entropy = (chance * scored - wanted) * F(
        0.5 / (min(size, scored.sum() - size) + 0.03 * scored.sum() + usual)
    )
    return entropy + chance * (1 - chance) * (scored * F(2 * shared / total**2) - wanted * F(2 / total))


class Teacher:
    """Draws scenes, and looks at each at a few zooms."""

    def __init__(self, data, kinds):
        self.scenes = Scenes(data, kinds)

    def lesson(self, weights, rng):
        name, scene = self.scenes.draw(rng)
        known, censuses = Known(scene), {}
        gradient = {key: np.zeros_like(matrix) for key, matrix in weights.items()}
        scores = []
        for turn in range(_LOOKS[known.pyramid.ndim]):
            # The first look is at the main things, and the others may be at any zoom and of either sign.
            index = (
                int(rng.integers(len(scene.targets))) if turn and scene.targets and rng.random() < 0.4 else 0
            )
            odds = known.suitability(index) ** 2 + 0.15 * turn if scene.targets else np.ones(known.top + 1)
            level = int(rng.choice(len(odds), p=odds / odds.sum()))
            sign = known.signs[index] if scene.targets else 1
            sign *= -1 if turn and not index and rng.random() < 0.3 else 1
            census = censuses.setdefault(level, censuses.get(level) or Census(known.pyramid, level))
            view, trace = self._view(known, level, census, rng), {}
            look = Look.at(weights, known.pyramid, level, view, census.tones(sign), trace)
            slopes, score = _slopes(known, level, view, sign, look)
            backward(weights, trace, slopes, gradient)
            scores.append(score)
        return gradient, len(scores), (name, scores[0])

    def _view(self, known, level, census, rng):
        """Return the view that a survey would take, or now and then a tile of any size and place."""
        shape, cells = known.pyramid[level + 1].shape, VIEW[known.pyramid.ndim]
        if rng.random() < 0.55:
            return busiest(census, None, shape, cells)[0]
        sizes = view_sizes(shape, cells * between(rng, 0.5, 3 if known.pyramid.ndim == 2 else 1.5))
        starts = [int(rng.integers(n - size + 1)) for n, size in zip(shape, sizes, strict=True)]
        return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


def _slopes(known, level, view, sign, look):
    """Return the gradient of the loss with respect to a look's outputs, and the main target's best Dice."""
    scene, details, pyramid = known.scene, look.cues.details, known.pyramid
    truths = known.truths[level][(slice(None), *scaled(view, pyramid.steps(level), pyramid[level].shape))]
    truths = np.pad(
        truths, [(0, 0), *((0, m - n) for m, n in zip(details.shape[1:], truths.shape[1:], strict=True))]
    )
    scored, nothing = truths[0], np.zeros_like(truths[0])
    slopes, opinions, best = np.zeros_like(look.outputs), look.opinions, 0.0
    wished, weight = np.zeros(OPINIONS), np.zeros(OPINIONS)
    for kind in range(len(KINDS)):
        odds = look.odds(kind)
        rivals = [(t.kinds[kind] * (known.signs[k] == sign), -k) for k, t in enumerate(scene.targets)]
        suited, index = max(rivals, default=(0.5, 0))
        if suited:
            wanted = truths[1 - index] if scene.targets else nothing
            # A view that holds few of the things must not count as much as one that holds many.
            usual = (
                known.truths[level][1 - index].mean() * scored.size / 8
                if scene.targets
                else scored.size / 100
            )
            suitable = known.suitability(-index)[level] if scene.targets else 1
            slope = _slope(odds, scored, wanted, F(usual + 1)) * F(suited * (0.15 + 0.85 * suitable))
            fields = np.concatenate([slope[None], slope * details])
            slopes[kind * TERMS : (kind + 1) * TERMS] = resized_back(fields, look.outputs.shape[1:])
            wished[3 + kind], weight[3 + kind] = dice(odds, scored, wanted), suited / 2
            best = max(best, wished[3 + kind] * (index == 0 and suited >= 0.5))
        if scene.obvious:
            wished[kind], weight[kind] = dice(odds, scored, truths[1]) if scene.targets else 0, 1
            wished[kind] *= scene.targets[0].kinds[kind] * 0.2 + 0.8 if scene.targets else 0
    wished[6], weight[6] = not scene.targets, 1
    errors = logistic(opinions.astype(F)) - wished
    if scene.targets and known.signs[0] == sign:
        errors[7], weight[7] = (
            np.clip(opinions[7] - (math.log2(known.thickness[0]) - level - 2) / 2, -1, 1),
            0.3,
        )
    slopes[-OPINIONS:] = (_OPINION * weight * errors / slopes[0].size)[:, None, None, None]
    return slopes, best
