"""The phases of the fit for splitting. Each learns from the trees that the one before it builds."""

from functools import cache

import numpy as np

from regio.fusion.estimate import logistic
from regio.splitting.tree import chosen_objects

from ..optimiser import Soap
from .lessons import Recorder, graph_of
from .scenes import SETS, generated, labelled, varied

PACKAGE = "splitting"
# A set, or every third image of both.
FOLDS = (*((name,) for name in SETS), (0,), (1,), (2,))
LAYERS = {"border": (84, 20, 1), "region": (33, 28, 2)}  # inputs with the bias, hidden units and outputs

_GENERATED = {2: 700, 3: 90}  # scenes, by their number of axes
_VARIANTS = 16  # of each real image
_SHARES = {2: 1.0, 3: 0.4, **dict.fromkeys(SETS, 1.0)}
_STEPS, _BATCH, _RATE, _DECAY, _NOISE = 3000, 512, 0.02, 1e-4, 0.03


def common(data):
    """Return the weights that every fit starts from. They have seen generated scenes alone."""
    weights = _first_weights(np.random.default_rng(0))
    for every in (6, 2):
        weights = _fitted(weights, _generated_graphs()[::every])
    return weights


def finished(weights, data, without):
    """Return the weights to store, fitted without the sets or thirds of a fold."""
    real = [
        (name, graph) for name, index, graph in _real_graphs(data) if not {name, index % 3} & set(without)
    ]
    weights = _fitted(weights, _generated_graphs() + real)
    return {name: matrix.astype(np.float16) for name, matrix in weights.items()}


@cache
def _generated_graphs():
    draws = [
        (ndim, np.random.default_rng([ndim, seed])) for ndim, n in _GENERATED.items() for seed in range(n)
    ]
    examples = ((ndim, rng, generated(rng, ndim)) for ndim, rng in draws)
    return [(ndim, graph_of(rng, each)) for ndim, rng, each in examples if np.ptp(each.mask.view(np.uint8))]


@cache
def _real_graphs(data):
    found = []
    for name in SETS:
        for index, (image, truth) in enumerate(labelled(data, name)):
            rng = np.random.default_rng([9, index])
            examples = filter(None, [varied(rng, image, truth) for _ in range(_VARIANTS)])
            found += [(name, index, graph_of(rng, example)) for example in examples]
    return found


def _first_weights(rng):
    weights = {}
    for name, (inputs, hidden, outputs) in LAYERS.items():
        weights[f"{name}.hidden"] = rng.normal(0, 0.5 / np.sqrt(inputs), (hidden, inputs)).astype(np.float32)
        weights[f"{name}.out"] = rng.normal(0, 0.05, (outputs, hidden + 1)).astype(np.float32)
    return weights


def _fitted(weights, graphs):
    """Return new weights, for the questions that these give rise to."""
    recorders = [Recorder(weights, sizes) for _, (*_, sizes) in graphs]
    for recorder, (_, (graph, typical, _)) in zip(recorders, graphs, strict=True):
        chosen_objects(graph, typical, recorder)
    rng, kinds = np.random.default_rng(1), np.array([[*_SHARES].index(kind) for kind, _ in graphs])
    weights = _first_weights(rng)
    for name in LAYERS:
        scenes = [map(np.concatenate, zip(*recorder.kept[name], strict=True)) for recorder in recorders]
        inputs, targets, shares = zip(*scenes, strict=True)
        # A scene counts by the root of its questions, and a kind by its share.
        roots = np.sqrt([each.sum(dtype=float) + 1e-9 for each in shares])
        factors = np.array([*_SHARES.values()])[kinds] / np.bincount(kinds, roots)[kinds] / roots
        shares = np.concatenate([each * factor for each, factor in zip(shares, factors, strict=True)])
        batches = rng.choice(len(shares), (_STEPS, _BATCH), p=shares / shares.sum())
        keys = f"{name}.hidden", f"{name}.out"
        found = _descended(
            rng, *map(weights.get, keys), np.concatenate(inputs), np.concatenate(targets), batches
        )
        weights.update(zip(keys, found, strict=True))
    return weights


def _descended(rng, first, last, inputs, targets, batches):
    """Lower the cross-entropy of a network's two matrices."""
    optimisers, ones = (Soap(first.shape), Soap(last.shape)), np.ones((_BATCH, 1), np.float32)
    for step, batch in enumerate(batches):
        rows = inputs[batch] + _NOISE * rng.standard_normal((_BATCH, inputs.shape[1]), np.float32)
        hidden = np.hstack([np.maximum(rows @ first.T, 0), ones])
        errors = (logistic(hidden @ last.T) - targets[batch]) / _BATCH
        gradients = ((errors @ last) * (hidden > 0))[:, :-1].T @ rows, errors.T @ hidden
        rate = _RATE * min((step + 1) / 30, 1 - step / len(batches))
        first, last = (
            optimiser.step(matrix, gradient + _DECAY * matrix, rate)
            for optimiser, matrix, gradient in zip(optimisers, (first, last), gradients, strict=True)
        )
    return first, last
