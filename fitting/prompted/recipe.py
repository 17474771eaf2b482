"""The phases of the fit for prompts."""

from functools import partial

import numpy as np

from ..descent import Phase, descend
from ..gradients import first_weights
from .datasets import SCORED
from .lessons import LAYOUT, Teacher

PACKAGE = "fusion"
# Each fold leaves out kinds that are unlike each other, so that each keeps its nearest relatives.
FOLDS = (("photographs", "totalseg"), ("busi", "brats", "white_cells"), ("hc18", "acdc", "hippocampus"))


def common(data):
    """Return the weights that every fit starts from. They have seen no scored kind."""
    weights = first_weights(np.random.default_rng(0), LAYOUT)
    return descend(weights, partial(Teacher, data, []), Phase(0, 4_000, (0.005, 0.004)))


def finished(weights, data, without):
    """Return the weights to store, fitted without some kinds."""
    kinds = [kind for kind in SCORED if kind not in without]
    steps = 5_000 if without else 13_000  # three whole fits more would take over an hour
    weights = descend(weights, partial(Teacher, data, kinds), Phase(1, steps, (0.004, 0)))
    if not without:
        before = {name: matrix.astype(np.float16).astype(np.float32) for name, matrix in weights.items()}
        after = descend(before, partial(Teacher, data, kinds, plain=True), Phase(2, 4_000, (0.0012, 0)))
        # Alone, the first stops short in a lung, and the second may run from a lesion into the wall.
        weights = {name: (before[name] + after[name].astype(np.float16)) / 2 for name in before}
    return {name: matrix.astype(np.float16) for name, matrix in weights.items()}
