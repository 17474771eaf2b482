"""Partial volume: a blurred edge between two phases passes through the levels of those between them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..compute import LANES, inline, kernel, lane, namespace, team, teams
from ..image import Array

ZERO, HALF, FOUR = np.float32(0), np.float32(0.5), np.float32(4)
_DOUBT = np.float32(3)  # nats by which a rim loses to the better of its two sides
_BETWEEN = np.float32(0.999)  # b is between a and c if |ab|^2 + |bc|^2 is under this share of |ac|^2
_FOOT = 0.5  # of an edge's greatest slope: where it is flatter than that, nothing is a rim


@inline
def _farthest(
    owners: Array, valid: Array, squares: Array, z: int, y: int, x: int, gz: float, gy: float, gx: float,
    reach: int,
) -> Any:  # fmt: skip
    """Return the phase most unlike a voxel's own, within so many steps of a unit vector."""
    own = owners[z, y, x]
    found = own
    for step in range(1, reach + 1):
        k = min(max(np.int64(np.float32(z) + np.float32(step) * gz + HALF), 0), owners.shape[0] - 1)
        j = min(max(np.int64(np.float32(y) + np.float32(step) * gy + HALF), 0), owners.shape[1] - 1)
        i = min(max(np.int64(np.float32(x) + np.float32(step) * gx + HALF), 0), owners.shape[2] - 1)
        there = owners[k, j, i] if valid[k, j, i] else own
        found = there if squares[own, there] > squares[own, found] else found
    return found


@kernel
def _rule_out(
    first: int, last: int, cost: Array, values: Array, owners: Array, valid: Array,
    means: Array, squares: Array, least: Array, limits: Array, reach: int,
) -> None:  # fmt: skip
    depth, height, width = owners.shape[0], owners.shape[1], owners.shape[2]
    for row in range(first + team(), last, teams()):
        z, y = row // height, row % height
        z0, z1, y0, y1 = max(z - 1, 0), min(z + 1, depth - 1), max(y - 1, 0), min(y + 1, height - 1)
        for x in range(lane(), width, LANES):
            x0, x1, own = max(x - 1, 0), min(x + 1, width - 1), owners[z, y, x]
            if least[own] < ZERO or not valid[z, y, x]:
                continue
            slope, most, gz, gy, gx = ZERO, ZERO, ZERO, ZERO, ZERO
            for c in range(values.shape[0]):
                dz = (values[c, z1, y, x] - values[c, z0, y, x]) * HALF
                dy = (values[c, z, y1, x] - values[c, z, y0, x]) * HALF
                dx = (values[c, z, y, x1] - values[c, z, y, x0]) * HALF
                size = dz * dz + dy * dy + dx * dx
                slope += size
                if size > most:
                    most, gz, gy, gx = size, dz, dy, dx
            if slope <= least[own]:
                continue
            most = np.sqrt(most)
            gz, gy, gx = gz / most, gy / most, gx / most
            one = _farthest(owners, valid, squares, z, y, x, gz, gy, gx, reach)
            other = _farthest(owners, valid, squares, z, y, x, -gz, -gy, -gx, reach)
            contrast, arch = squares[one, other], ZERO
            if squares[one, own] + squares[own, other] >= contrast * _BETWEEN:
                continue
            # A share t of the way up, an edge has about 4 t (1 - t) of its greatest slope.
            for c in range(values.shape[0]):
                arch += (values[c, z, y, x] - means[one, c]) * (means[other, c] - values[c, z, y, x])
            arch = max(FOUR * arch / contrast, limits[1])
            if slope > contrast * limits[0] * arch * arch:
                side = min(cost[one, z, y, x], cost[other, z, y, x]) + _DOUBT
                for middle in range(cost.shape[0]):
                    if squares[one, middle] + squares[middle, other] < contrast * _BETWEEN:
                        cost[middle, z, y, x] = max(cost[middle, z, y, x], side)


def rule_out_rims(
    cost: Array, values: Array, owners: Array, valid: Array | None, means: Array, slope: float, reach: int
) -> None:
    """Raise the cost of the middle phases where the image runs straight from one phase to another.

    A true layer between them, even a thin one, flattens that slope.

    Args:
        cost: (K, Z, Y, X), which is changed.
        values: The smoothed features.
        owners: The phase that each voxel's value is nearest to, from 0.
        valid: Where they count.
        means: (K, C).
        slope: The share of their contrast by which the middle of an edge must rise in one voxel.
        reach: How many voxels to look up and down the gradient.
    """
    xp, squares = namespace(cost), ((means[:, None] - means) ** 2).sum(axis=2)
    # The least squared gradient at which each phase may be a rim; negative if it lies between no others.
    spans = [squares[row[:, None] + row < _BETWEEN * squares] for row in squares]
    least = [span.min() * (_FOOT * slope) ** 2 if span.size else -1 for span in spans]
    if max(least) > 0:
        valid = xp.ones(owners.shape, bool) if valid is None else valid
        tables = (xp.asarray(each, np.float32) for each in (means, squares, least, [slope**2, _FOOT]))
        _rule_out(owners.shape[0] * owners.shape[1], cost, values, owners, valid, *tables, reach)
