"""The convex solvers against another algorithm, ADMM on sparse matrices, run until its own gap has closed."""

from functools import cache, reduce

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import factorized
from synthetic import ball

from regio import PrimalDual, Split

SMOOTHNESS = 0.45
GRIDS = {
    "plane": ((1, 26, 70), (1.0, 1.0, 1.0)),
    "uneven plane": ((1, 26, 70), (1.0, 1.0, 2.3)),
    "volume": ((9, 11, 36), (1.0, 1.0, 1.0)),
    "uneven volume": ((9, 11, 36), (3.0, 1.4, 1.0)),
}


def gradient_matrix(shape, spacing):
    """Forward differences per unit length, with none across the far faces."""
    rows = []
    for axis, (n, side) in enumerate(zip(shape, spacing, strict=True)):
        step = sparse.diags_array(np.arange(n) < n - 1, dtype=float) @ (
            sparse.eye_array(n, k=1) - sparse.eye_array(n)
        )
        factors = [step / side if other == axis else sparse.eye_array(m) for other, m in enumerate(shape)]
        rows.append(reduce(sparse.kron, factors))
    return sparse.vstack(rows).tocsr()


def lengths(vectors):
    return np.linalg.norm(vectors.reshape(3, -1), axis=0)


@cache
def minimiser(grid, weighted, coupling):
    """Minimise ``sum(weight |grad w|) + |w - v|^2 / (2 coupling) + <cost, v>`` for v from 0 to 1.

    That is Mory eq. 21, and with no coupling eq. 9. Returns the problem, v and a lower bound of the energy.
    """
    (shape, spacing), rng = GRIDS[grid], np.random.default_rng(1)
    cost = (0.5 - ball(shape[shape[0] == 1 :], radius=0.35) + rng.normal(0, 0.7, shape)).astype(np.float32)
    edges = rng.uniform(0.1, 2, shape).astype(np.float32) if weighted else None
    c, weight = cost.ravel().astype(float), SMOOTHNESS * (edges.ravel() if weighted else 1)
    matrix, rho = gradient_matrix(shape, spacing), 3.0
    solve = factorized((matrix.T @ matrix + sparse.eye_array(c.size)).tocsc())
    z, p, y, q = np.zeros(3 * c.size), np.zeros(3 * c.size), np.zeros(c.size), np.zeros(c.size)
    for _ in range(40_000):
        w = solve(matrix.T @ (z - p) + y - q)
        slopes, near = matrix @ w + p, w + q
        p = slopes * np.tile(np.minimum(1, weight / rho / (lengths(slopes) + 1e-300)), 3)
        v = np.clip(near - c * (coupling + 1 / rho), 0, 1)
        z, y = slopes - p, near + (v - near) / (1 + rho * coupling)
        q, flow = near - y, rho * matrix.T @ p
        upper = np.sum(weight * lengths(matrix @ y)) + c @ v + (y - v) @ (y - v) / (2 * coupling or 1)
        lower = np.minimum(c + flow, 0).sum() - coupling * flow @ flow / 2
        if upper - lower < 5e-7 * c.size:
            return cost, edges, v.reshape(shape), lower
    pytest.fail("the reference did not converge")


def solved(solver, grid, cost, edges):
    state = solver.start(np.zeros(cost.shape, bool), GRIDS[grid][1], edges)
    outcome = state.solve(cost, SMOOTHNESS)
    assert outcome.settled
    return state.membership, outcome.energy


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("gap", [PrimalDual().gap, 1e-5])
def test_the_primal_dual_energy_is_within_its_gap_of_the_minimum(grid, weighted, gap):
    cost, edges, _, least = minimiser(grid, weighted, 0)
    u, reported = solved(PrimalDual(gap=gap, max_steps=50_000), grid, cost, edges)
    weight = SMOOTHNESS * (edges.ravel() if weighted else 1)
    energy = np.sum(weight * lengths(gradient_matrix(*GRIDS[grid]) @ u.ravel())) + np.sum(
        cost * u, dtype=float
    )
    assert 0 <= energy - least <= (gap * SMOOTHNESS + 5e-7) * cost.size
    assert reported == pytest.approx(energy, rel=1e-3)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("theta", [0, 0.1])
def test_the_mask_is_the_minimisers(grid, weighted, theta):
    cost, edges, expected, _ = minimiser(grid, weighted, theta / SMOOTHNESS)
    limits = {"gap": 1e-6, "max_steps": 50_000}
    found, _ = solved(Split(theta=theta, **limits) if theta else PrimalDual(**limits), grid, cost, edges)
    decided = abs(expected - 0.5) > 0.05
    assert 0.1 < np.mean(expected > 0.5) < 0.6 and decided.mean() > 0.98
    np.testing.assert_array_equal(found[decided] > 0.5, expected[decided] > 0.5)
    assert abs(found - expected).mean() < 1e-3
