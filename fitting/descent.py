"""Gradient descent on several processes, with a result that does not depend on how many."""

import multiprocessing
import time
from collections import defaultdict, deque
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from regio.compute import available_workers, use_workers

from .optimiser import Soap

_BATCH = 3  # examples
_AHEAD = 3  # batches under way, each with the weights of the step at which it was handed out
_LONGEST = 4.0  # the norm to which one example's gradient is cut, lest hopeless ones outweigh the rest
_teacher = None


class Phase(NamedTuple):
    """A run of steps: its seed, their number, and the first and last learning rate."""

    seed: int
    steps: int
    rates: tuple[float, float]


def _start(make_teacher):
    global _teacher
    _teacher = make_teacher()


def _ask(method, *arguments):
    with use_workers(1):
        return getattr(_teacher, method)(*arguments)


def teachers(make_teacher, workers=None):
    """Return a pool of processes, each of which has a teacher."""
    workers, context = min(workers or available_workers(), _AHEAD), multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(workers, context, _start, (make_teacher,))


def ask_each(pool, method, arguments):
    """Return what the teachers answer, in the order of the arguments."""
    return list(pool.map(partial(_ask, method), arguments, chunksize=20))


def _batch(weights, phase, step):
    """Return the gradient over a batch, and the name and Dice of each of its examples."""
    total, scores = dict.fromkeys(weights, 0), []
    for index in range(_BATCH):
        gradient, looks, score = _ask("lesson", weights, np.random.default_rng([phase.seed, step, index]))
        norm = np.sqrt(sum(np.vdot(matrix, matrix) for matrix in gradient.values()))
        share = np.float32(1 / max(looks**0.5, norm / _LONGEST, 1))
        total = {name: total[name] + share * matrix for name, matrix in gradient.items()}
        scores.append(score)
    return total, scores


def descend(weights, make_teacher, phase, workers=None):
    """Return the weights after a phase.

    A teacher's ``lesson(weights, rng)`` returns a gradient, the looks that it sums, and a name and a Dice.
    """
    states = {name: Soap(matrix.shape) for name, matrix in weights.items()}
    scores, began, pending = defaultdict(list), time.monotonic(), deque()
    with teachers(make_teacher, workers) as pool:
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
