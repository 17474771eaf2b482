"""The command that makes the weights."""

from functools import partial
from importlib.resources import files

import numpy as np
import pytest

from benchmarks.measuring import SHARED
from fitting.descent import Phase, descend
from fitting.gradients import backward, first_weights
from fitting.optimiser import Soap
from fitting.prompted import scenes
from fitting.prompted.datasets import COMMON, SCORED, Examples
from fitting.prompted.episodes import play
from fitting.prompted.lessons import LAYOUT, Learner, Teacher, loss_slope
from fitting.prompted.recipe import FOLDS
from regio.fusion import network, shipped_weights
from regio.fusion.cues import CUES, FACTS


@pytest.fixture
def data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs ../shared/data")
    return SHARED / "data"


def test_the_shipped_weights_are_small_and_fit_the_network():
    assert (
        sum(
            len((files(f"regio.{part}") / "weights.npz").read_bytes())
            for part in ("fusion", "survey", "splitting")
        )
        < 200_000
    )
    shapes = {name: matrix.shape for name, matrix in first_weights(np.random.default_rng(0), LAYOUT).items()}
    assert {name: matrix.shape for name, matrix in shipped_weights().items()} == shapes


@pytest.mark.parametrize("shape", [(1, 19, 22), (9, 10, 12)])
def test_the_gradient_of_each_matrix_matches_finite_differences(shape):
    rng = np.random.default_rng(0)
    weights, trace = first_weights(rng, LAYOUT), {}
    cues, facts, slopes = (
        rng.standard_normal(size, np.float32) for size in ((CUES, *shape), FACTS, (4, *shape))
    )
    network.fuse(weights, cues, facts, trace)
    gradient = {name: np.zeros_like(matrix) for name, matrix in weights.items()}
    backward(weights, trace, slopes, gradient)
    for name, matrix in gradient.items():
        step = matrix * (2e-3 / np.linalg.norm(matrix))
        ahead, behind = (
            network.fuse(weights | {name: weights[name] + s}, cues, facts) for s in (step, -step)
        )
        change = np.sum((ahead - behind) * slopes, dtype=float) / 2
        assert change == pytest.approx(np.sum(matrix * step), rel=0.02), name


def test_the_slope_of_the_loss_matches_finite_differences():
    rng = np.random.default_rng(0)
    odds, step, free = rng.normal(size=50), rng.normal(0, 1e-4, 50), 1.0 * (rng.random(50) < 0.8)
    wanted = free * (rng.random(50) < 0.3)

    def loss(odds):
        chance, size = 1 / (1 + np.exp(-odds)), wanted.sum() + 3
        entropy = -(wanted @ np.log(chance) + (free - wanted) @ np.log(1 - chance))
        dice = (2 * (chance @ wanted + 3) + 1) / (chance @ free + 3 + size + 1)
        return 0.7 * entropy / (size + 0.15 * free.sum() + 1) + 1 - dice

    change = (loss(odds + step) - loss(odds - step)) / 2
    assert loss_slope(odds, wanted, free, 3) @ step == pytest.approx(change, rel=1e-4)


def test_steps_on_one_generated_scene_learn_it():
    example = scenes.generated(np.random.default_rng(3), False, [])
    weights, scores = first_weights(np.random.default_rng(0), LAYOUT), []
    states = {name: Soap(matrix.shape) for name, matrix in weights.items()}
    for _ in range(40):
        learner = Learner(weights)
        scores.append(play(example, learner, np.random.default_rng(2))[1])
        weights = {name: states[name].step(w, learner.gradient[name], 0.002) for name, w in weights.items()}
    assert 1 - scores[-1] < (1 - scores[0]) / 3


def test_each_scored_kind_is_left_out_once_and_then_wholly(data):
    assert sorted(kind for fold in FOLDS for kind in fold) == sorted(SCORED)
    prompted = {path.parent.name for path in data.glob("*/jobs.txt") if "box" in path.read_text().split()}
    assert prompted == {name for kind in SCORED.values() for name in kind.sets}
    assert not prompted & {name for kind in COMMON.values() for name in kind.sets}
    assert set(Examples(data, ["busi"]).names) == {*COMMON, "busi", "generated"}


def test_a_fit_repeats_exactly_on_any_number_of_processes(data):
    start, phase = dict(shipped_weights()), Phase(5, 6, (0.002, 0))
    one, two = (descend(start, partial(Teacher, data, ["busi"]), phase, workers) for workers in (1, 2))
    for name, matrix in one.items():
        assert matrix.tobytes() == two[name].tobytes() != start[name].tobytes()
