"""Gradient descent on several processes, with a result that does not depend on how many."""

import multiprocessing
import time
from collections import defaultdict, deque
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from regio.compute import available_workers, use_workers

from .datasets import Examples
from .episodes import play
from .gradients import Learner
from .optimiser import Soap

_BATCH = 3  # examples
_AHEAD = 3  # batches under way, each with the weights of the step at which it was handed out
_LONGEST = 4.0  # the norm to which one example's gradient is cut, lest hopeless ones outweigh the rest
_examples = None


class Phase(NamedTuple):
    """A run of steps: its seed, their number, the first and last learning rate, and `Examples.plain`."""

    seed: int
    steps: int
    rates: tuple[float, float]
    plain: bool = False


def _start(data, kinds, plain):
    global _examples
    _examples = Examples(data, kinds, plain)


def _batch(weights, phase, step):
    """Return the gradient over a batch, and the name and Dice of each of its prompts."""
    gradient, scores = dict.fromkeys(weights, 0), []
    for index in range(_BATCH):
        rng, learner = np.random.default_rng([phase.seed, step, index]), Learner(weights)
        with use_workers(1):
            scores.append(play(_examples.draw(rng), learner, rng))
        norm = np.sqrt(sum(np.vdot(matrix, matrix) for matrix in learner.gradient.values()))
        share = np.float32(1 / max(len(learner.scores) ** 0.5, norm / _LONGEST, 1))
        gradient = {name: gradient[name] + share * matrix for name, matrix in learner.gradient.items()}
    return gradient, scores


def descend(weights, data, kinds, phase, workers=None):
    """Return the weights after a phase on generated scenes, the common kinds and these scored ones."""
    states = {name: Soap(matrix.shape) for name, matrix in weights.items()}
    scores, began, pending = defaultdict(list), time.monotonic(), deque()
    workers, context = min(workers or available_workers(), _AHEAD), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, _start, (data, kinds, phase.plain)) as pool:
        for step in range(1 - _AHEAD, phase.steps):
            if step + _AHEAD <= phase.steps:
                pending.append(pool.submit(_batch, weights, phase, step + _AHEAD))
            if step < 0:
                continue
            gradient, played = pending.popleft().result()
            rate = np.interp(step, [0, phase.steps], phase.rates) * min((step + 1) / 60, 1)
            weights = {
                name: states[name].step(matrix, gradient[name], rate) for name, matrix in weights.items()
            }
            for name, dice in played:
                scores[name].append(dice)
            if (step + 1) % 500 == 0:
                means = (
                    f"{name} {np.mean(scores[name]):.3f}" for name in sorted(scores) if len(scores[name]) > 30
                )
                overall = np.mean(np.concatenate(list(scores.values())))
                print(
                    f"step {step + 1}, {time.monotonic() - began:.0f} s: Dice {overall:.4f};",
                    ", ".join(means),
                    flush=True,
                )
                scores.clear()
    return weights
