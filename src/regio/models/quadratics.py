"""A Gaussian error as a quadratic in the features, whose factors may vary from cell to cell."""

from __future__ import annotations

import numpy as np

from ..compute import LANES, kernel, lane, namespace, team, teams
from ..core.filters import interpolate, neighbours
from ..image import Array, Box
from .base import ONE
from .grids import Patch, coordinates
from .moments import mean_and_variance

LEAST_VARIANCE = 1e-6


def _floored(variance: Array) -> Array:
    """Keep a flat region or channel, (..., C), from outweighing all else."""
    return np.maximum(variance, 1e-2 * variance.max(axis=-1, keepdims=True) + LEAST_VARIANCE)


def competition_factors(mean: Array, variance: Array) -> Array:
    """Return e1 - e2, e = (I - mean)^2 / (2 variance) + log(variance) / 2, as a quadratic in I.

    Both arguments are (C, 2, ...). The result holds the constant, C linear and C square factors. A
    variance of (C, 1, ...) is shared, and the squares cancel.
    """
    xp = namespace(mean)
    pull = mean / variance
    constant, linear = (pull[:, 0] * mean[:, 0] - pull[:, 1] * mean[:, 1]) / 2, pull[:, 1] - pull[:, 0]
    if variance.shape[1] == 1:
        return xp.concatenate([constant.sum(axis=0)[None], linear])
    constant += xp.log(variance[:, 0] / variance[:, 1]) / 2
    return xp.concatenate([constant.sum(axis=0)[None], linear, 0.5 / variance[:, 0] - 0.5 / variance[:, 1]])


def error_factors(mean: Array, variance: Array) -> Array:
    """Return each region's own e as a quadratic in I: (K, 1 + 2 C, ...), from (C, K, ...)."""
    xp = namespace(mean)
    variance = xp.broadcast_to(variance, mean.shape)
    constant = (mean * mean / variance + xp.log(variance)).sum(axis=0) / 2
    return xp.concatenate([constant[None], -mean / variance, 0.5 / variance]).swapaxes(0, 1)


@kernel
def _evaluate(
    first: int, last: int, out: Array, values: Array, factors: Array, start: Array,
    low_z: Array, share_z: Array, low_y: Array, share_y: Array,
) -> None:  # fmt: skip
    """Evaluate `competition_factors` on a box of voxels, interpolating them along z and y."""
    channels, x0 = values.shape[0], start[2]
    for item in range(first + team(), last, teams()):
        i, j = item // low_y.shape[0], item % low_y.shape[0]
        z, y, za, ya = start[0] + i, start[1] + j, low_z[i], low_y[j]
        zb, yb = min(za + 1, factors.shape[1] - 1), min(ya + 1, factors.shape[2] - 1)
        tz, ty = share_z[i], share_y[j]
        for k in range(factors.shape[0]):
            c = max(k - 1, 0) % channels
            for x in range(lane(), factors.shape[3], LANES):
                near = factors[k, za, ya, x] * (ONE - ty) + factors[k, za, yb, x] * ty
                far = factors[k, zb, ya, x] * (ONE - ty) + factors[k, zb, yb, x] * ty
                term, at = near + tz * (far - near), np.uint64(x0 + x)
                if k == 0:
                    out[z, y, at] = term
                else:
                    value = values[c, z, y, at]
                    out[z, y, at] += term * (value if k <= channels else value * value)


def evaluate_patch(patch: Patch, values: Array, voxels: Box, out: Array) -> None:
    """Write a patch of `competition_factors`, evaluated at each voxel of a box."""
    xp = namespace(out)
    along_z, along_y, along_x = patch.positions(coordinates(voxels))
    factors = xp.ascontiguousarray(interpolate(patch.fields, 3, along_x))
    tables = (*neighbours(along_z, factors.shape[1]), *neighbours(along_y, factors.shape[2]))
    start, rows = xp.asarray([s.start for s in voxels], np.int64), len(along_z) * len(along_y)
    _evaluate(rows, out, values, factors, start, *map(xp.asarray, tables), work=rows * len(along_x))


def global_estimate(totals: Array, shared: bool) -> tuple[Array, Array]:
    """Return the means and variances in the shape that `competition_factors` takes."""
    mean, variance = mean_and_variance(totals)
    if shared:
        variance = np.full((1, mean.shape[1]), np.average(variance, weights=totals[0]))
    return mean.T[..., None, None, None], _floored(variance).T[..., None, None, None]


def with_lean(mean: Array, totals: Array, lean: float) -> Array:
    """Shift both means so that they tie where `Gaussian.lean` says."""
    if not lean:
        return mean
    variance = mean_and_variance(totals)[1].sum(axis=1) + LEAST_VARIANCE
    weight = np.maximum(variance, 1e-2 * variance.max()) ** (lean / 2)
    return mean + np.float32(weight[1] / weight.sum() - 0.5) * (mean[:, :1] - mean[:, 1:])
