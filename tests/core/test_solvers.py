import itertools

import numpy as np
import pytest
from synthetic import ball, dice

from regio import LevelSet, PrimalDual, Split
from regio.compute import to_host, use_workers
from regio.solvers import FIXED, stencil

SHAPES = [(1, 1, 9), (1, 45, 70), (1, 18, 32), (7, 40, 37), (3, 2, 5)]


def grad(u, spacing):
    return np.stack([np.diff(u, axis=a, append=u.take([-1], a)) / spacing[a] for a in range(3)])


def div(p, spacing):
    return sum(np.diff(p[a], axis=a, prepend=0) / spacing[a] for a in range(3))


def energy(u, cost, weight, spacing=(1, 1, 1)):
    return np.sum(weight * np.linalg.norm(grad(u, spacing), axis=0) + cost * u)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", [PrimalDual, Split])
@pytest.mark.parametrize("weighted", [False, True])
def test_steps_are_those_of_whole_sweeps(xp, shape, kind, weighted):
    rng = np.random.default_rng(0)
    cost, mask = rng.normal(size=shape).astype(np.float32), rng.random(shape) < 0.5
    edges = rng.uniform(0.2, 2, shape).astype(np.float32) if weighted else None
    spacing, smoothness, solver = (2.5, 1.5, 1.0), 0.8, kind(gap=1e-12, max_steps=stencil.STEPS)
    state = solver.start(xp.asarray(mask), spacing, xp.asarray(edges) if weighted else None)
    outcome = state.solve(xp.asarray(cost), smoothness)

    norm = 2 * np.sqrt(sum(side**-2 for side, n in zip(spacing, shape, strict=True) if n > 1))
    tau, weight = solver.primal_rate(norm) / smoothness, smoothness * (edges if weighted else 1)
    u = lead = mask.astype(float)
    p = np.zeros((3, *shape))
    for _ in range(stencil.STEPS):
        step = grad(lead, spacing) / (tau * norm**2)
        if kind is Split:
            p = (p + step) / (1 + np.linalg.norm(step, axis=0) / weight)
        else:
            p = (p + step) / np.maximum(1, np.linalg.norm(p + step, axis=0) / weight)
        u, old = np.clip(u + tau * (div(p, spacing) - cost), 0, 1), u
        lead = u + tau * div(p, spacing) if kind is Split else 2 * u - old
    np.testing.assert_allclose(to_host(state.membership), u, atol=2e-4)
    if kind is PrimalDual:
        assert outcome.energy == pytest.approx(energy(u, cost, weight, spacing), rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_line_reaches_the_exact_minimum(xp, seed):
    cost = np.random.default_rng(seed).normal(size=(1, 1, 12)).astype(np.float32)
    masks = [np.reshape(bits, cost.shape) for bits in itertools.product((0.0, 1.0), repeat=12)]
    best = min(masks, key=lambda mask: energy(mask, cost, 0.6))
    state = PrimalDual(gap=1e-6, max_steps=5000).start(xp.zeros(cost.shape, bool), (1, 1, 1), None)
    assert state.solve(xp.asarray(cost), 0.6).settled
    np.testing.assert_array_equal(to_host(state.membership) > 0.5, best)


def test_settled_tiles_sleep_and_wake_when_their_cost_changes():
    truth = ball((256, 256))[None]
    cost = np.where(truth, -1, 1).astype(np.float32)
    state = PrimalDual().start(truth, (1, 1, 1), None)
    state.solve(cost, 1.0)
    before = state.sweeps
    cost[0, 5:25, 200:250] = -1
    assert state.solve(cost, 1.0).settled
    assert state.sweeps - before < 4
    assert (state.membership[0, 8:22, 203:247] > 0.5).all()


def test_threads_change_nothing():
    cost = np.random.default_rng(2).normal(size=(1, 500, 400)).astype(np.float32)
    found = []
    for workers in (1, 3):
        with use_workers(workers):
            state = PrimalDual().start(cost < 0, (1, 1, 1), None)
            state.solve(cost, 0.5)
        found.append(state.membership)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("solver", [PrimalDual(gap=1e-4, max_steps=4000), Split(), LevelSet(rounds=400)])
@pytest.mark.parametrize(("radius", "survives"), [(4, False), (14, True)])
def test_a_disc_survives_only_if_its_area_pays_for_its_boundary(solver, radius, survives):
    # A pull of 0.2 against a smoothness of 1 breaks even at a radius of 10, and at 5 for a moving front.
    disc = ball((48, 48), 0.5, radius / 47)[None]
    state = solver.start(disc, (1, 1, 1), None)
    cost = np.where(disc, -0.2, 1).astype(np.float32)
    for _ in range(3):
        state.solve(cost, 1.0)
    assert (state.membership > 0.5).any() == survives


@pytest.mark.parametrize("solver", [PrimalDual(), Split(), LevelSet()])
def test_pinned_voxels_hold_and_stay_out_of_the_energy(solver):
    cost = np.ones((1, 20, 20), np.float32)
    cost[0, :, :10] = -1
    cost[0, 5, 15], cost[0, 5, 4] = -FIXED, FIXED
    state = solver.start(cost < 0, (1, 1, 1), None)
    assert abs(state.solve(cost, 1.5).energy) < 400
    assert state.membership[0, 5, 15] > 0.5 > state.membership[0, 5, 4]


def test_the_level_set_moves_its_boundary_but_makes_no_new_part():
    near, far = ball((60, 90), (0.5, 0.25), 0.18)[None], ball((60, 90), (0.5, 0.75), 0.18)[None]
    state = LevelSet().start(ball((60, 90), (0.5, 0.25), 0.06)[None], (1, 1, 1), None)
    state.solve(np.where(near | far, -1, 1).astype(np.float32), 0.5)
    assert dice(state.membership > 0.5, near) > 0.98
