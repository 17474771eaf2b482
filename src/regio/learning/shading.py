"""Uneven light, as a quadratic surface under each channel.

A surface also fits a body in the middle of a scan. But to take that away smears the histogram's peaks,
and to take shading away sharpens them. So the entropy decides.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from ..image import Array

_LEAST_GAIN = 0.3  # nats
_BINS, _MOST, _FEWEST = 64, 4000, 500  # the last two are voxels


def _terms(indices: Sequence[Array], shape: tuple[int, ...]) -> list[Array]:
    axes = [((2 * at + 1) / n - 1).astype(np.float32) for at, n in zip(indices, shape, strict=True) if n > 1]
    return [a * b for a, b in combinations_with_replacement([np.ones(1, np.float32), *axes], 2)]


def surface(weights: Array, indices: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """Return one channel's shading at some voxels of a grid. The three indices broadcast."""
    terms = zip(weights.astype(np.float32), _terms(indices, shape), strict=True)
    return sum((weight * term for weight, term in sorted(terms, key=lambda pair: pair[1].size)))


def fitted_shading(values: Array, indices: Array, shape: tuple[int, ...]) -> Array:
    """Return the weights for each of (C, n) values at (3, n) voxels: zeros, unless it is shaded."""
    rng = np.random.default_rng(0)
    some = rng.integers(values.shape[1], size=_MOST)
    terms = np.array(np.broadcast_arrays(*_terms(indices[:, some], shape), some)[:-1], np.float64)
    found, dither = np.zeros((len(values), len(terms))), rng.normal(size=_MOST)
    for row, out in zip(values[:, some] if values.shape[1] >= _FEWEST else (), found, strict=False):
        low, middle, high = np.sort(row)[[_MOST // 100, _MOST // 2, -_MOST // 100]]
        if low == high:
            continue
        row, trust = ((row - middle) * _BINS / (high - low)).clip(-2 * _BINS, 2 * _BINS), np.ones(_MOST)
        for _ in range(3):  # so that it follows the commonest region
            weighted = terms * trust
            normal = np.einsum("in,jn->ij", weighted, terms) + 1e-3 * np.eye(len(terms))
            weights = np.linalg.solve(normal, np.einsum("in,n->i", weighted, row))
            rest = row - np.einsum("i,in->n", weights, terms)
            errors = abs(rest - np.sort(rest)[_MOST // 2])
            trust = 1 / (1 + (errors / (1.5 * np.sort(errors)[_MOST // 2] + 1e-6)) ** 2)
        if _entropy(row + dither) - _entropy(rest + dither) > _LEAST_GAIN:
            weights[0] -= np.mean(row - rest)
            out[:] = weights * (high - low) / _BINS
    return found


def _entropy(values: Array) -> float:
    shares = np.bincount((values - values.min()).clip(max=16 * _BINS).astype(int)) / len(values)
    return float(-(shares * np.log(np.maximum(shares, 1e-9))).sum())
