"""Uneven light and bias fields: a smooth gain and a smooth offset for each channel."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

from ..compute import namespace
from ..image import Array
from ..samples import Box

DEGREE = 3
D2=D3=3
PLACES=100
GAIN=1.0
FALL=0.35
FIRST=0.15
_LEAST_GAIN = 0.3
_POWERS = [p for p in itertools.product(range(DEGREE + 1), repeat=3) if 0 < sum(p) <= DEGREE]


def _polynomials(indices: Array, n: int) -> Array:
    return legvander((2 * indices + 1) / n - 1, DEGREE)


def _powers(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [p for p in _POWERS if sum(p) <= (D3 if shape[0] > 1 else D2) and all(4 * power < n for power, n in zip(p, shape, strict=True))]


def spreads_of(shape: tuple[int, ...]) -> Array:
    """Return how large each coefficient usually is, in features whose range is 1."""
    return np.array([FIRST * FALL ** (sum(p) - 1) for p in _powers(shape)])


def basis_at(where: Array, shape: tuple[int, ...]) -> Array:
    """Return the Legendre polynomials of a grid, but for the constant, at (3, n) voxels: (terms, n)."""
    z, y, x = (_polynomials(np.arange(n), n).T.astype(np.float32)[:, at] for at, n in zip(where, shape, strict=True))
    return np.array([z[a] * y[b] * x[c] for a, b, c in _powers(shape)], np.float32).reshape(-1, where.shape[1])


@dataclass(frozen=True, eq=False)
class Shading:
    """``seen = true * (1 + gain) + offset``. Both are polynomials, with (2, C, terms) coefficients."""

    coefficients: Array

    penalty: float = 0.0

    @classmethod
    def fit(cls, basis: Array, spreads: Array, levels: Array, errors: Array, weights: Array, variance: float) -> Shading:
        """Explain (C, n) errors about true `levels`, by ridge regression. The gain is about their mean."""
        found, terms, penalty = np.zeros((2, len(levels), len(basis))), len(basis), 0.0
        weights = (weights / weights.sum()).astype(np.float32)
        precision = np.concatenate([spreads, GAIN * spreads]) ** -2 / PLACES
        for c, (level, error) in enumerate(zip(levels.astype(np.float32), errors, strict=True)):
            middle = level @ weights
            design = np.concatenate([basis, basis * (level - middle)])
            weighted = design * weights
            solved = np.linalg.solve(weighted @ design.T + np.diag(variance * precision), weighted @ error.astype(np.float32))
            found[:, c] = solved[:terms] - middle * solved[terms:], solved[terms:]
            penalty += precision @ solved**2 / 2
        return cls(found, penalty)

    def at(self, basis: Array) -> tuple[Array, Array]:
        """Return the offset and 1 + the gain, (C, n), at the voxels of a `basis_at`."""
        offset, gain = self.coefficients.astype(np.float32) @ basis
        return offset, np.maximum(1 + gain, _LEAST_GAIN)

    def removed(self, values: Array, box: Box, shape: tuple[int, ...]) -> Array:
        """Return the (C, Z, Y, X) values of a box of the grid, as they would be under even light."""
        if not self.coefficients.any():
            return values
        xp, cube = namespace(values), np.zeros((2, len(values), *[DEGREE + 1] * 3))
        cube[(..., *np.transpose(_powers(shape)))] = self.coefficients
        cube[1, :, 0, 0, 0] = 1
        z, y, x = (_polynomials(np.r_[s], n) for s, n in zip(box, shape, strict=True))
        rows = np.einsum("fcijk,zi,yj->fczyk", cube, z, y, optimize=True).reshape(-1, DEGREE + 1)
        offset, gain = (xp.asarray(rows, np.float32) @ xp.asarray(x.T, np.float32)).reshape(2, *values.shape)
        return (values - offset) / xp.maximum(gain, np.float32(_LEAST_GAIN))
