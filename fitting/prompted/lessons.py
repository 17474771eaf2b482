"""The loss of one look at a prompted image, and how the weights should change to look better."""

import numpy as np

from regio.core.feature_image import IGNORED, FeatureImage
from regio.core.problem import OBJECT
from regio.core.sampling import gathered
from regio.fusion.cues import CUES, FACTS, read_cues
from regio.fusion.estimate import COMPETITION_LIMIT, Estimate, boundary_model, logistic
from regio.fusion.grids import at_positions
from regio.fusion.network import fuse
from regio.models.base import compete

from ..gradients import Layout, backward, interpolation, spread_back
from .datasets import Examples
from .episodes import play

F = np.float32
LAYOUT = Layout(CUES, FACTS, 4, (20, 32, 40, 40, 40), (1, 2, 2, 2, 2), (2, 2, 2, 1, 1))
_CONFIDENCE = 0.15  # the weight of its loss


def loss_slope(odds, wanted, free, pinned):
    """Return the gradient of cross-entropy plus 1 - Dice with respect to the log-odds of the free voxels."""
    chance = logistic(odds) * free
    size = wanted.sum() + pinned
    total, shared = chance.sum() + pinned + size + 1, np.vdot(chance, wanted) + pinned + 0.5
    # Cross-entropy counts per voxel of the object, so that a small one in a wide view is not given up.
    entropy = (chance - wanted) * F(0.7 / (size + 0.15 * free.sum() + 1))
    return entropy + chance * (1 - chance) * (F(2 * shared / total**2) - wanted * F(2 / total))


class Learner:
    """Looks as regio does, and adds up how the weights should change to look better."""

    def __init__(self, weights):
        self.weights, self.truth, self.scores = weights, None, []
        self.gradient = {name: np.zeros_like(matrix) for name, matrix in weights.items()}
        self.settles_from = np.inf
        """The cells from which a look is taken to be the last, after which the boundary is settled."""

    def __call__(self, preview, earlier):
        cues, trace = read_cues(preview, None if earlier is None else earlier.belief(preview)), {}
        outputs = fuse(self.weights, cues.fields, cues.facts, trace)
        estimate = Estimate.of(preview, cues, outputs)

        truth, positions = gathered(self.truth, preview.indices), preview.positions
        free = ((truth >= 0) & preview.valid & (preview.pins == 0)).astype(F)
        wanted, pinned = (truth == 1) * free, np.count_nonzero(preview.pins == OBJECT)
        odds, slope = estimate.odds, loss_slope(estimate.odds, wanted, free, pinned)
        fields = [slope, slope * cues.features[0]]
        if outputs[0].size >= self.settles_from:
            cost = _competition(preview, cues.features, odds)
            odds = odds - at_positions(outputs[2:3], positions)[0] * cost
            later = loss_slope(odds, wanted, free, pinned)
            slope = F(0.4) * slope + later
            fields = [slope, slope * cues.features[0], -later * cost]
        found = (odds > 0) * free
        dice = (2 * (np.vdot(found, wanted) + pinned) + 1) / (found.sum() + wanted.sum() + 2 * pinned + 1)
        self.scores.append(float(dice))

        slopes = np.zeros_like(outputs)
        matrices = [interpolation(*axis) for axis in zip(positions, preview.cells, strict=True)]
        slopes[: len(fields)] = spread_back(np.stack(fields), matrices)
        slopes[1] -= slopes[0] * cues.fields[0]
        slopes[3] = _CONFIDENCE * (estimate.confidence - dice) / outputs[3].size
        backward(self.weights, trace, slopes, self.gradient)
        return estimate


def _competition(preview, values, odds):
    """Return r on the preview's lattice, as it will be at full size."""
    per_cell = np.divide(odds.shape, preview.cells)
    features = FeatureImage(values, spacing=tuple(per_cell.max() / per_cell), units=(1.0,) * len(values))
    estimator = boundary_model(preview.side * per_cell.max()).estimator(features, rough=True)
    inside = np.where(preview.pins != 0, preview.pins == OBJECT, odds > 0)
    labels = np.where(preview.valid, inside.view(np.int8), np.int8(IGNORED))
    return compete(labels, estimator, estimator.encode(features)).clip(-COMPETITION_LIMIT, COMPETITION_LIMIT)


class Teacher:
    """Draws examples, and plays a prompt on each."""

    def __init__(self, data, kinds, plain=False):
        self.examples = Examples(data, kinds, plain)

    def lesson(self, weights, rng):
        learner = Learner(weights)
        score = play(self.examples.draw(rng), learner, rng)
        return learner.gradient, len(learner.scores), score
