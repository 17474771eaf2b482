"""The phases of the fit for images with no prompt."""

from functools import partial

import numpy as np

from ..descent import Phase, descend
from ..gradients import first_weights
from .datasets import SCORED
from .lessons import LAYOUT, Teacher
from .ranker import Examiner, fitted_ranker, outcomes

PACKAGE = "survey"
# Each fold leaves out kinds that are unlike each other, so that each keeps its nearest relatives.
FOLDS = (
    ("chase", "dibco", "stained", "imaginal_discs", "sandstone"),
    ("cracks", "isbi_membranes", "nuclei", "superalloy", "weave"),
)


def common(data):
    """Return the weights that every fit starts from. They have seen no scored kind."""
    weights = first_weights(np.random.default_rng(0), LAYOUT)
    return descend(weights, partial(Teacher, data, []), Phase(0, 5_000, (0.006, 0.005)))


def finished(weights, data, without):
    """Return the weights to store, fitted without some kinds: first for the masks, then for their ranks."""
    kinds = [kind for kind in SCORED if kind not in without]
    steps, scenes = (5_000, 3_000) if without else (32_000, 10_000)
    return with_ranker(
        descend(weights, partial(Teacher, data, kinds), Phase(1, steps, (0.005, 0))), data, kinds, scenes
    )


def with_ranker(weights, data, kinds, scenes):
    weights = {name: shortened(matrix).astype(np.float32) for name, matrix in weights.items()}
    ranker = fitted_ranker(outcomes(partial(Examiner, data, kinds, weights), scenes))
    return {name: shortened(matrix) for name, matrix in (weights | ranker).items()}


def shortened(matrix):
    """Return float16 with 7 bits of mantissa, which the file then packs a tenth smaller."""
    return ((matrix.astype(np.float16).view(np.uint16) + 4) & 0xFFF8).view(np.float16)
