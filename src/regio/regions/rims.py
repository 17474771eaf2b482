"""Partial volume: a blurred edge between two phases passes through the levels of those between them."""

from __future__ import annotations

import numpy as np

from ..compute import LANES, kernel, lane, namespace, team, teams
from ..image import Array

ZERO, HALF = np.float32(0), np.float32(0.5)
_DOUBT = np.float32(3)  # nats by which a rim loses to the better of its two sides


@kernel
def _rule_out(
    first: int, last: int, cost: Array, values: Array, nearest: Array, valid: Array,
    squares: Array, steepest: Array, per: Array, reach: int,
) -> None:  # fmt: skip
    depth, height, width = nearest.shape[0], nearest.shape[1], nearest.shape[2]
    for row in range(first + team(), last, teams()):
        z, y = row // height, row % height
        z0, z1, y0, y1 = max(z - 1, 0), min(z + 1, depth - 1), max(y - 1, 0), min(y + 1, height - 1)
        for x in range(lane(), width, LANES):
            x0, x1, own = max(x - 1, 0), min(x + 1, width - 1), nearest[z, y, x]
            if steepest[own] < ZERO:
                continue
            slope, most, gz, gy, gx = ZERO, ZERO, ZERO, ZERO, ZERO
            for c in range(values.shape[0]):
                dz = (values[c, z1, y, x] - values[c, z0, y, x]) * per[0]
                dy = (values[c, z, y1, x] - values[c, z, y0, x]) * per[1]
                dx = (values[c, z, y, x1] - values[c, z, y, x0]) * per[2]
                size = dz * dz + dy * dy + dx * dx
                slope += size
                if size > most:
                    most, gz, gy, gx = size, dz, dy, dx
            if slope <= steepest[own]:
                continue
            unit = np.float32(1) / np.sqrt(most)
            one, other = own, own
            for step in range(-reach, reach + 1):
                far = np.float32(step) * unit
                k = min(max(np.int64(np.float32(z) + far * gz + HALF), 0), depth - 1)
                j = min(max(np.int64(np.float32(y) + far * gy + HALF), 0), height - 1)
                i = min(max(np.int64(np.float32(x) + far * gx + HALF), 0), width - 1)
                there = nearest[k, j, i] if valid[k, j, i] else own
                if step < 0:
                    one = there if squares[own, there] > squares[own, one] else one
                else:
                    other = there if squares[own, there] > squares[own, other] else other
            if slope > squares[one, other] * per[3]:
                side = min(cost[one, z, y, x], cost[other, z, y, x]) + _DOUBT
                for between in range(cost.shape[0]):
                    if squares[one, between] + squares[between, other] < squares[one, other] * np.float32(0.999):
                        cost[between, z, y, x] = max(cost[between, z, y, x], side)


def rule_out_rims(
    cost: Array, values: Array, nearest: Array, valid: Array | None, means: Array, slope: float, reach: int,
) -> None:  # fmt: skip
    """Raise the cost of the middle phases where the image runs straight from one phase to another.

    Args:
        cost: (K, Z, Y, X), which is changed.
        values: The smoothed features.
        nearest: The phase that each voxel's value is nearest to, from 0.
        valid: Where they count.
        means: (K, C).
        slope: The share of their contrast by which the value must change from one voxel to the next.
        reach: How many voxels to look up and down the gradient.
    """
    xp, squares = namespace(cost), ((means[:, None] - means) ** 2).sum(axis=2)
    # The least squared gradient at which each phase may be a rim; negative if it lies between no others.
    spans = [squares[row[:, None] + row < 0.999 * squares] for row in squares]
    steepest = [span.min() * slope**2 if span.size else -1 for span in spans]
    if max(steepest) > 0:
        valid = xp.ones(nearest.shape, bool) if valid is None else valid
        tables = (xp.asarray(each, np.float32) for each in (squares, steepest, [0.5, 0.5, 0.5, slope**2]))
        _rule_out(nearest.shape[0] * nearest.shape[1], cost, values, nearest, valid, *tables, reach)
