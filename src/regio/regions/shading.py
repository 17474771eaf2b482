"""Uneven light and bias fields: a smooth gain and a smooth offset for each channel."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

from ..compute import namespace
from ..core.filters import combine
from ..image import Array, Box

_DEGREE = 3
# The prior. A tilt is usually this share of the image's range, and each higher degree so much less.
_TILT, _FALL = 0.15, 0.35
_PLACES = 100  # independent ones: the errors of real phases are patchy, so voxels count for far less
_LEAST_GAIN = np.float32(0.3)


def _polynomials(n: int) -> Array:
    return legvander((2 * np.arange(n) + 1) / n - 1, _DEGREE).astype(np.float32)


def _powers(shape: tuple[int, ...]) -> Array:
    """Return the degrees of each term along the axes. A short axis has fewer."""
    every = itertools.product(*(range(min(_DEGREE + 1, (n + 3) // 4)) for n in shape))
    return np.array([p for p in every if 0 < sum(p) <= _DEGREE], np.intp).reshape(-1, 3)


def basis_at(where: Array, shape: tuple[int, ...]) -> Array:
    """Return the Legendre polynomials of a grid, but for the constant, at (3, n) voxels: (terms, n)."""
    axes = zip(where, shape, _powers(shape).T, strict=True)
    z, y, x = (_polynomials(n).T.take(at, axis=1)[degrees] for at, n, degrees in axes)
    return z * y * x


@dataclass(frozen=True, eq=False)
class Shading:
    """``seen = true * (1 + gain) + offset``, where both are polynomials over a grid.

    Attributes:
        shape: The grid.
        coefficients: (2, C, terms), of the offset and the gain.
        penalty: How unlikely they are, in nats for each voxel.
    """

    shape: tuple[int, ...]
    coefficients: Array
    penalty: float = 0.0

    @classmethod
    def none(cls, shape: tuple[int, ...], channels: int) -> Shading:
        """Return even light."""
        return cls(shape, np.zeros((2, channels, len(_powers(shape)))))

    @classmethod
    def fit(
        cls,
        shape: tuple[int, ...],
        basis: Array,
        levels: Array,
        errors: Array,
        weights: Array,
        variance: float,
    ) -> Shading:
        """Explain (C, n) errors about true `levels` by ridge regression, given the variance that is left."""
        found, terms, penalty = np.zeros((2, len(levels), len(basis))), len(basis), 0.0
        weights = (weights / weights.sum()).astype(np.float32)
        precision = np.tile(_TILT * _FALL ** (_powers(shape).sum(axis=1) - 1), 2) ** -2 / _PLACES
        roots = np.sqrt(weights)
        weighted = basis * roots
        for c, (level, error) in enumerate(zip(levels.astype(np.float32), errors, strict=True)):
            middle = level @ weights  # the gain's prior is about this level, since 0 means nothing
            design = np.concatenate([weighted, weighted * (level - middle)])
            normal = design @ design.T + np.diag(variance * precision)
            solved = np.linalg.solve(normal, design @ (roots * error).astype(np.float32))
            found[:, c] = solved[:terms] - middle * solved[terms:], solved[terms:]
            penalty += precision @ solved**2 / 2
        return cls(shape, found, penalty)

    def at(self, basis: Array) -> tuple[Array, Array]:
        """Return the offset and 1 + the gain, (C, n), at the voxels of a `basis_at`."""
        offset, gain = self.coefficients.astype(np.float32) @ basis
        return offset, np.maximum(1 + gain, _LEAST_GAIN)

    def removed(self, box: Box, *fields: Array) -> list[Array]:
        """Return (C, Z, Y, X) fields of a box of the grid as they would be under even light."""
        if not self.coefficients.any():
            return list(fields)
        xp, cube = namespace(fields[0]), np.zeros((2, len(fields[0]), *[_DEGREE + 1] * 3), np.float32)
        cube[(..., *_powers(self.shape).T)] = self.coefficients
        cube[1, :, 0, 0, 0] = 1
        z, y, x = (_polynomials(n)[s] for s, n in zip(box, self.shape, strict=True))
        rows = np.einsum("fcijk,zi,yj->fczyk", cube, z, y, optimize=True).reshape(-1, _DEGREE + 1)
        both = combine(xp.asarray(x.T.copy()), 0, np.tile(np.arange(_DEGREE + 1), (len(rows), 1)), rows)
        offset, gain = both.reshape(2, *fields[0].shape)
        xp.maximum(gain, _LEAST_GAIN, out=gain)
        return [(field - offset) / gain for field in fields]
