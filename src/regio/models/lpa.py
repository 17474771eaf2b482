"""Local polynomial approximation, and the choice of its scale (Yang, section 3)."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..compute import namespace
from ..core.boxes import within
from ..core.filters import correlate
from ..image import Array, Box
from .grids import Grid

_RIDGE = np.float32(1e-3)  # keeps a slope in bounds where the region is a line or a point
_TINY = np.float32(1e-12)

Powers = tuple[int, ...]


class Fit(NamedTuple):
    """A weighted least-squares fit about each cell, for both regions.

    Attributes:
        count: The window's sum over the region, (2, Z, Y, X).
        support: The count that would give a plain mean the same certainty as `mean` has. It is
            smaller where the polynomial has to reach out of the region. ICI takes the window's
            peakedness over this for the variance of `mean`. That is exact within a region for orders 0 and
            1. For order 2, or at a straight boundary, the deviation comes out up to 16% too small.
        mean: The polynomial at the cell (Yang eq. 3), (C, 2, Z, Y, X).
        explained: The weighted sum of the polynomial's squares, (C, 2, Z, Y, X).
    """

    count: Array
    support: Array
    mean: Array
    explained: Array


def window_moments(array: Array, grid: Grid, box: Box, keep: Box, degree: int) -> dict[Powers, Array]:
    """Return W * array with W times each monomial of the offset, up to a total degree."""
    moments: dict[Powers, Array] = {(): array}
    for axis, part in reversed(list(enumerate(within(keep, box)))):
        if grid.cells[axis] == 1:
            moments = {(0, *powers): field for powers, field in moments.items()}
            continue
        moments = {
            (power, *powers): correlate(field, array.ndim - 3 + axis, grid.taps(axis, power), part)
            for powers, field in moments.items()
            for power in range(degree - sum(powers) + 1)
        }
    return moments


def fit_polynomial(counts: dict[Powers, Array], sums: dict[Powers, Array], order: int) -> Fit:
    """Solve the normal equations in every cell at once, from the `window_moments` of H and of H I.

    Only the constant term is wanted, so it is eliminated last and nothing is substituted back.
    """
    terms = sorted((powers for powers in sums if sum(powers) <= order), key=sum, reverse=True)
    count = counts[0, 0, 0]
    pairs = itertools.combinations_with_replacement(range(len(terms)), 2)
    normal = {(i, j): counts[tuple(a + b for a, b in zip(terms[i], terms[j], strict=True))] for i, j in pairs}
    right = [sums[term] for term in terms]
    ridge, explained, last = _RIDGE * count + _TINY, 0, len(terms) - 1
    xp = namespace(count)
    for k in range(last):
        pivot = 1 / (xp.maximum(normal[k, k], 0) + ridge)
        explained = explained + right[k] * right[k] * pivot
        for i in range(k + 1, last + 1):
            factor = normal[k, i] * pivot
            right[i] = right[i] - factor * right[k]
            for j in range(i, last + 1):
                normal[i, j] = normal[i, j] - factor * normal[k, j]
    support = xp.maximum(normal[last, last], np.float32(1e-5) * count + _TINY)
    mean = right[last] / support
    return Fit(count, support, mean, explained + mean * right[last])


def intersect(intervals: Iterable[tuple[Array, Array]]) -> Array:
    """Apply the ICI rule to (estimate, half-width) pairs, (C, ...), from the smallest scale.

    Returns:
        The index of the largest scale whose interval meets all earlier ones, in every channel.
    """
    pairs = iter(intervals)
    estimate, width = next(pairs)
    xp = namespace(estimate)
    low, high = estimate - width, estimate + width
    chosen = xp.zeros(estimate.shape[1:], np.uint8)
    for estimate, width in pairs:
        xp.maximum(low, estimate - width, out=low)
        xp.minimum(high, estimate + width, out=high)
        chosen += (low <= high).all(axis=0)  # once empty, the intersection stays so
    return chosen
