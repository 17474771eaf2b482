"""The Potts solver against exhaustive search, alpha-expansion and a plain Chambolle-Pock."""

import itertools

import numpy as np
import pytest

from regio.solvers import FIXED, PrimalDual, potts
from regio.solvers.potts import PottsState

EXACT = PrimalDual(gap=1e-5, max_steps=4000)


def gradient(u, spacing):
    ends = [u.take([-1], axis) for axis in (1, 2, 3)]
    return np.stack([np.diff(u, axis=a + 1, append=ends[a]) / spacing[a] for a in range(3)])


def energy(u, cost, smoothness, spacing=(1, 1, 1), edges=1):
    return smoothness / 2 * (edges * np.linalg.norm(gradient(u, spacing), axis=0)).sum() + (cost * u).sum()


def indicators(labels, count):
    return np.equal.outer(np.arange(count), labels).astype(float)


def plain_relaxation(cost, smoothness, spacing, edges):
    """Chambolle and Pock's algorithm 1, which projects onto the simplex by sorting."""
    u = lead = np.full(cost.shape, 1 / len(cost))
    p, ranks = np.zeros((3, *cost.shape)), np.arange(1, len(cost) + 1).reshape(-1, 1, 1, 1)
    for _ in range(1500):
        p += 0.28 * gradient(lead, spacing)
        p /= np.maximum(np.linalg.norm(p, axis=0) / (smoothness / 2 * edges), 1)
        v = u + 0.28 * (sum(np.diff(p[a], axis=a + 1, prepend=0) / spacing[a] for a in range(3)) - cost)
        new = np.maximum(v - ((np.sort(v, axis=0)[::-1].cumsum(axis=0) - 1) / ranks).max(axis=0), 0)
        u, lead = new, 2 * new - u
    return u


@pytest.mark.parametrize(
    ("count", "shape", "spacing"),
    [(3, (1, 21, 37), (1, 1, 1)), (7, (1, 9, 11), (1, 1, 1)), (4, (5, 6, 7), (2, 1, 1))],
)
def test_the_relaxation_is_minimised_on_the_simplex(count, shape, spacing):
    rng = np.random.default_rng(count)
    cost, edges = rng.random((count, *shape), np.float32), rng.uniform(0.3, 1, shape).astype(np.float32)
    state = PottsState(EXACT, cost.argmin(axis=0), count, spacing, edges)
    outcome, u = state.solve(cost, 0.4), state.membership
    assert u.min() >= 0 and np.allclose(u.sum(axis=0), 1, atol=1e-4)
    least = energy(plain_relaxation(cost, 0.4, spacing, edges), cost, 0.4, spacing, edges)
    assert energy(u, cost, 0.4, spacing, edges) == pytest.approx(least, rel=2e-4)
    assert outcome.energy == pytest.approx(least, rel=2e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_chain_gets_the_labels_of_exhaustive_search(seed):
    cost = np.random.default_rng(seed).random((3, 1, 1, 8), np.float32)
    every = np.array([*itertools.product(range(3), repeat=8)])
    energies = cost[every, 0, 0, np.arange(8)].sum(axis=1) + 0.3 * (np.diff(every) != 0).sum(axis=1)
    labels, _ = potts(cost.copy(), 0.3, EXACT, (1, 1, 1), None)
    assert labels.ravel().tolist() == every[energies.argmin()].tolist()


def sectors(side, count):
    y, x = np.mgrid[:side, :side] - (side - 1) / 2
    return (np.arctan2(x, y) / (2 * np.pi) % 1 * count).astype(int)[None], np.hypot(y, x)


def test_three_regions_meet_at_equal_angles_where_nothing_is_known():
    truth, radius = sectors(64, 3)
    cost = ((1 - indicators(truth, 3)) * FIXED * (radius > 22)).astype(np.float32)
    labels, outcome = potts(cost, 1, EXACT, (1, 1, 1), None)
    assert (labels == truth)[:, radius > 22].all() and (labels == truth)[:, radius <= 22].mean() > 0.94
    assert outcome.energy <= energy(indicators(truth, 3), 0, 1)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_labels_are_as_good_as_alpha_expansions(count):
    fastmin = pytest.importorskip("maxflow.fastmin")
    truth, _ = sectors(48, count)
    cost = 1 - indicators(truth, count) + np.random.default_rng(0).normal(0, 0.6, (count, *truth.shape))
    expanded = fastmin.aexpansion_grid(np.moveaxis(cost[:, 0], 0, -1).copy(), 0.8 * (1 - np.eye(count)))[None]
    labels, _ = potts(cost.astype(np.float32), 0.8, PrimalDual(), (1, 1, 1), None)
    ours, theirs = (
        energy(indicators(each, count), cost - cost.min(axis=0), 0.8) for each in (labels, expanded)
    )
    assert ours <= 1.01 * theirs and (labels == truth).mean() > 0.98


def test_regions_that_cannot_win_change_nothing():
    cost = np.random.default_rng(0).random((3, 4, 20, 20), np.float32)
    for kept in (cost, cost[:2]):
        padded = np.insert(kept, [0, 1], 50, axis=0)
        labels, outcome = potts(kept.copy(), 0.2, EXACT, (1, 1, 1), None)
        more, same = potts(padded, 0.2, EXACT, (1, 1, 1), None)
        assert np.array_equal(np.array([1, 3, 4])[labels], more) and same == outcome
