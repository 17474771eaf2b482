"""The levels of K phases: a Gaussian mixture with one variance, fitted to a histogram from many starts."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..compute import host_kernel, inline
from ..image import Array
from ..models.codebook import Codebook
from ..solvers.potts import least_of

_BINS = 96
_STARTS, _FIRST_STEPS, _LAST_STEPS = 6, 6, 25
_FEW = 12  # phases, up to which many starts are affordable
_MANY = 32  # phases, beyond which they settle only once all are there
_VALLEY = 0.8  # of a mode's height
_NOISE = 2.5  # standard deviations
_LEAST_SHARE = 0.003


class Mixture(NamedTuple):
    """The phases' (K, C) means and their shares, the variance about them, and the mean -log likelihood."""

    means: Array
    shares: Array
    variance: float
    misfit: float


def nearest(means: Array, points: Array, handicaps: Array | float = 0.0) -> Array:
    """Return which of (K, C) means has the least squared distance, plus its handicap, to (C, n) points."""
    costs = np.einsum("kc,cn->kn", -2 * means.astype(np.float32), points.astype(np.float32, copy=False))
    costs += ((means**2).sum(axis=1) + handicaps).astype(np.float32)[:, None]
    return least_of(costs, (1, 1, points.shape[1]))[0].ravel()


def histogram(points: Array, weights: Array, count: int) -> tuple[Array, Array, float]:
    """Return the (n, C) centres and the shares of bins, or of a codebook, and the variance within them."""
    size = max(_BINS, 4 * count)
    if len(points) == 1:
        # The features' usual range is 1. Bins widen far beyond that, lest one rare phase take them all.
        places = points[0] if np.ptp(points) < 2 else np.arcsinh(2 * points[0])
        codes = ((places - places.min()) * (size / (np.ptp(places) or 1))).astype(np.intp)
    else:
        book = Codebook(points[:, :: max(points.shape[1] // (32 * size), 1)], np.eye(len(points)), size)
        codes = book.encode(np.ascontiguousarray(points[:, None], np.float32)).ravel().astype(np.intp)
    mass = np.bincount(codes, weights)
    centres = np.stack([np.bincount(codes, weights * row) for row in points]) / np.maximum(mass, 1e-300)
    within = float(((points - centres[:, codes]) ** 2 @ weights).mean() / mass.sum())
    return np.ascontiguousarray(centres.T[mass > 0]), mass[mass > 0] / mass.sum(), within


@inline
def _squared_distance(a: Array, b: Array) -> float:
    total = 0.0
    for c in range(len(a)):
        total += (a[c] - b[c]) ** 2
    return total


@host_kernel
def _maximise(
    points: Array, mass: Array, means: Array, shares: Array, variance: float, within: float, steps: int
) -> tuple[float, float]:
    """Take steps of expectation-maximisation on `means` and `shares`. Return the variance and the misfit."""
    count, channels = means.shape
    squares, odds, misfit = np.empty(count), np.empty(count), 0.0
    for _ in range(steps):
        sums, totals, spread, misfit = np.zeros((count, channels)), np.zeros(count), 0.0, 0.0
        for i in range(len(points)):
            least, total = 1e300, 0.0
            for k in range(count):
                squares[k] = _squared_distance(points[i], means[k])
                least = min(least, squares[k])
            for k in range(count):
                excess = (squares[k] - least) / (2 * variance)
                odds[k] = shares[k] * math.exp(-excess) if excess < 20 else 0.0
                total += odds[k]
            misfit += mass[i] * ((least + channels * within) / (2 * variance) - math.log(total))
            for k in range(count):
                weight = mass[i] * odds[k] / total
                totals[k] += weight
                spread += weight * squares[k]
                for c in range(channels):
                    sums[k, c] += weight * points[i, c]
        misfit += channels * math.log(variance) / 2
        variance = spread / channels + within
        for k in range(count):
            shares[k] = max(totals[k], 1e-9)
            for c in range(channels):
                means[k, c] = sums[k, c] / totals[k] if totals[k] > 1e-12 else means[k, c]
    return variance, misfit


def fit_mixture(
    points: Array, weights: Array, count: int, least: float, start: Mixture | None = None
) -> Mixture:
    """Return the likeliest mixture for weighted (C, n) points, with a variance of at least `least`.

    Least squares, as in k-means or Otsu's method, would rather halve a large phase than find a rare one.
    The likelihood gains nothing from that. Phases are added one by one where points fit worst, and then
    each is tried elsewhere.
    """
    centres, mass, within = histogram(points, weights, count)

    def settled(means: Array, shares: Array, variance: float, steps: int) -> Mixture:
        means, shares = means.copy(), shares / shares.sum()
        steps = steps if count <= _MANY or len(means) == count else 1
        return Mixture(
            means, shares, *_maximise(centres, mass, means, shares, variance, within + least, steps)
        )

    def with_another(means: Array, shares: Array) -> Mixture:
        squares, tried = ((centres[:, None] - means) ** 2).sum(axis=2).min(axis=1), []
        left = squares.copy()
        for _ in range(_STARTS if count <= _FEW else 1):
            at = centres[(np.sqrt(mass) * left).argmax()]
            away = ((centres - at) ** 2).sum(axis=1)
            left = np.minimum(left, away)
            variance = mass @ np.minimum(squares, away) / len(points) + within + least
            share = mass[away < squares].sum() + 1e-6
            tried.append(settled(np.vstack([means, at]), np.append(shares, share), variance, _FIRST_STEPS))
        return settled(*min(tried, key=lambda each: each.misfit)[:3], _LAST_STEPS)

    if start is not None:
        return settled(*start[:3], _LAST_STEPS)
    best = settled((mass @ centres)[None], np.ones(1), 1.0, 2)
    while len(best.means) < count:
        best = with_another(best.means, best.shares)
    for k in range(count if count <= _FEW else 0):
        other = with_another(np.delete(best.means, k, axis=0), np.delete(best.shares, k))
        best = other if other.misfit < best.misfit - 1e-4 else best
    return best


def modes(points: Array, weights: Array, mixture: Mixture) -> Array:
    """Return those of a mixture's means that a valley in the density parts from every denser one."""
    centres, mass, within = histogram(points, weights, len(mixture.means))
    width = max(mixture.variance / 4, 4 * within)

    def kernels(at: Array, variance: float) -> Array:
        squares = (at**2).sum(axis=-1)[..., None] - 2 * at @ centres.T + (centres**2).sum(axis=1)
        return mass * np.exp(-squares / (2 * variance)) + 1e-300

    means = mixture.means
    for _ in range(3):  # mean shift
        near = kernels(means, max(mixture.variance, width))
        means = near @ centres / near.sum(axis=1, keepdims=True)
    heights, kept = kernels(means, width).sum(axis=1), np.zeros(0, np.intp)
    for k in np.argsort(-heights):
        ways = means[k] + np.linspace(0, 1, 12)[:, None, None] * (means[kept] - means[k])
        if (kernels(ways, width).sum(axis=2).min(axis=0) < _VALLEY * heights[k]).all():
            kept = np.append(kept, k)
    return means[kept]


def completed(
    points: Array, weights: Array, peaks: Array, count: int, variance: float
) -> tuple[Array, float]:
    """Return `count` levels: the peaks, and those that then explain most of the weighted points.

    A point that lies within the noise of a level is explained. Another counts by the root of its excess, so
    that many points outweigh a few far ones, such as the rim of a very bright phase.

    Also return how much one more level would explain, over what the last of those did.
    """
    if len(peaks) == count:
        return peaks, 0.0
    centres, mass, _ = histogram(points, weights, count)

    def losses(levels: Array) -> Array:
        distances = np.sqrt(((levels[:, None] - centres) ** 2).sum(axis=2))
        return np.sqrt(np.maximum(distances - _NOISE * math.sqrt(variance), 0) + 1e-6 * distances)

    offers, means, last = losses(centres), peaks, 0.0
    while True:
        gains = np.maximum(losses(means).min(axis=0) - offers, 0) @ mass
        if len(means) == count:
            return means, float(gains.max() / (last + 1e-30))
        last = gains.max()
        means = recentred(np.vstack([means, centres[gains.argmax()]]), len(peaks), centres.T, mass, 8)


def recentred(
    means: Array, fixed: int, points: Array, weights: Array, steps: int, with_shares: bool = False
) -> Array:
    """Take Lloyd's steps on all but the first `fixed` means.

    These tend to equal shares, so a small phase takes in the flank of a large one. `with_shares`, the free
    means divide their points by Bayes' rule instead.
    """
    means = means.copy()
    for _ in range(steps if fixed < len(means) else 0):
        owners = nearest(means, points)
        if with_shares and len(means) - fixed > 1:
            variance = np.average(((points - means.T[:, owners]) ** 2).mean(axis=0), weights=weights)
            shares = np.bincount(owners, weights, len(means))[fixed:] / weights.sum() + _LEAST_SHARE
            likeliest = fixed + nearest(means[fixed:], points, -2 * variance * np.log(shares))
            owners = np.where(owners < fixed, owners, likeliest)
        mass, *sums = (np.bincount(owners, weights * row, len(means)) for row in (1, *points))
        free = (np.arange(len(means)) >= fixed) & (mass > 0)
        means[free] = np.transpose(sums)[free] / mass[free, None]
    return means
