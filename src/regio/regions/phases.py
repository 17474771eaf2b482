"""K phases with no seeds: their levels and the shading from a sample of voxels, then each voxel's costs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..compute import namespace
from ..compute.blocks import part_of, stored
from ..core.feature_image import FeatureImage
from ..core.filters import blurred
from ..core.sampling import sample_voxels
from ..errors import InputError
from ..image import Array, Box
from ..solvers.potts import least_of
from .labelling import Terms
from .mixture import Mixture, completed, fit_mixture, modes, nearest, recentred
from .rims import rule_out_rims
from .shading import Shading, basis_at
from .voxels import Voxels

_POINTS, _MOST_POINTS = 16_000, 4_000_000
_BLUR = 1.0  # voxels
_SMOOTHED = np.float32(0.2)  # the share of the blurred image in what competes
_LEAST_VARIANCE = 0.003**2  # in features whose range is about 1
_WORTH = 0.02  # nats for each voxel, which shading must explain to be believed
_CLEARLY = 0.05  # likewise, by which the start from steps must win: it can take anatomy for shading
_NATS = 4.0  # a face of boundary in a picture. A voxel has half as many again, and a thin sheet few voxels.
_RIM = 0.9  # of the slope of a plain edge
_CLOSE = 0.8  # of what the last level explained
_KEPT = 0.4  # of the voxels nearest to a level: a phase that keeps fewer is mostly rim or noise
_APART = 3.0  # standard deviations, under which two levels may well be one phase


class _Fit(NamedTuple):
    """A shading, the sample's values without it, and their mixture, with the misfit of all that."""

    shading: Shading
    even: Array
    mixture: Mixture
    misfit: float


@dataclass(frozen=True, eq=False)
class Phases:
    """Regions that are each one level under a common shading, numbered from the darkest.

    Attributes:
        features: The features.
        smooth: The same, a little blurred.
        shading: What is taken out of both.
        means: (K, C).
        variance: That of the voxels about their phase's mean, with texture and partial volume.
        slope: The share of its contrast by which a plain edge rises in one voxel.
        indistinct: The pairs of regions, from 1, whose levels lie within each other's spread.
        has_more: Whether a level that was left out is about as likely as one that was taken.
        shares: Those of the voxels that lie nearest to each level.
    """

    features: FeatureImage
    smooth: Array
    shading: Shading
    means: Array
    variance: float
    slope: float
    indistinct: list[tuple[int, int]]
    has_more: bool = False
    shares: tuple[float, ...] = ()

    @classmethod
    def of(cls, features: FeatureImage, count: int, lab: bool) -> Phases:
        """Find the levels. Peaks in the density of flat voxels come first, however rare they are.

        A textured or thin phase has no peak. So the rest go where they explain most of the rough voxels.
        """
        features = _at_usual_scale(features)
        voxels, distinct = _sampled(features, blurred(features.values, features, _BLUR), count)
        if len(distinct) == count:  # it is a label map already
            even_light = Shading.none(features.shape, features.channels)
            return cls(features, features.values, even_light, _ordered(distinct, lab), 1e-7, math.inf, [])
        basis = basis_at(voxels.where, features.shape)
        shading, even, mixture, _ = _likeliest(voxels, basis, count)
        offset, gain = shading.at(basis)
        sharp = (1 - _SMOOTHED) * (voxels.raw - offset) / gain + _SMOOTHED * even
        peaks = modes(even, voxels.weights, mixture)
        means, runner_up = completed(even, voxels.roughness, peaks, count, mixture.variance)
        means = _unblurred(means, len(peaks), even, sharp, voxels.weights, mixture.variance)
        means = _ordered(means, lab)

        owners = nearest(means, sharp)
        shares = tuple(np.bincount(owners, minlength=count) / len(owners))
        errors = ((sharp - means.T[:, owners]) ** 2).mean(axis=0)
        variance = float(np.minimum(errors, np.quantile(errors, 0.97)).mean()) + _LEAST_VARIANCE
        close = ((means[:, None] - means) ** 2).sum(axis=2) < _APART**2 * mixture.variance
        indistinct = [(one + 1, other + 1) for one, other in np.argwhere(np.triu(close, 1)).tolist()]
        return cls(
            features,
            voxels.smooth,
            shading,
            means,
            variance,
            voxels.edge_slope,
            indistinct,
            runner_up > _CLOSE,
            shares,
        )

    @property
    def smoothness(self) -> float:
        """The usual cost of a face of boundary."""
        return _NATS / max(sum(n > 1 for n in self.features.shape) - 1, 1)

    def unsure(self, sizes: list[int]) -> list[int]:
        """Return the regions that are indistinct, or whose final sizes are far under their `shares`."""
        kept = zip(sizes, self.shares, strict=False)
        eroded = {k for k, (size, share) in enumerate(kept, 1) if size < _KEPT * share * sum(sizes)}
        return sorted(eroded.union(*self.indistinct))

    def terms(self, box: Box) -> Terms:
        """Return each phase's Gaussian error in a box, with false rims ruled out."""
        raw, smooth = self.shading.removed(box, part_of(self.features.values, box), part_of(self.smooth, box))
        cost = self._errors(raw + _SMOOTHED * (smooth - raw))
        if len(self.means) > 2 and self.slope < 1:
            owners, valid = (
                least_of(self._errors(smooth), cost.shape[1:])[0],
                part_of(self.features.valid, box),
            )
            reach = math.ceil(0.55 / self.slope)
            rule_out_rims(cost, smooth, owners, valid, self.means, _RIM * self.slope, reach)
        return Terms(cost)

    def _errors(self, values: Array) -> Array:
        """Return ``|values - mean|^2 / (2 variance)``, less what all phases share."""
        xp = namespace(values)
        out = xp.empty((len(self.means), *values.shape[1:]), np.float32)
        for field, mean in zip(out, self.means, strict=True):
            factors = (-mean / self.variance).astype(np.float32)
            xp.multiply(values[0], factors[0], out=field)
            field += np.float32(mean @ mean / (2 * self.variance))
            for channel, factor in zip(values[1:], factors[1:], strict=True):
                field += channel * factor
        return out


def _at_usual_scale(features: FeatureImage) -> FeatureImage:
    """Return features in which most voxels span about 1, though a rare phase, such as metal, lies far off."""
    low, high = np.quantile(sample_voxels(features.values, features.valid), [0.005, 0.995], axis=1)
    span = float((high - low).max())
    return (
        replace(features, values=stored(features.values / np.float32(span)))
        if 1e-6 < span < 0.5
        else features
    )


def _unblurred(means: Array, peaks: int, even: Array, sharp: Array, weights: Array, variance: float) -> Array:
    """Return the levels in the `sharp` values, since the blur took contrast from thin phases.

    The first are peaks, and count only the flat voxels near them. The noise of a larger phase would
    otherwise draw a rare one toward it.
    """
    owners, means = nearest(means, even), means.copy()
    near = np.exp(((even - means.T[:, owners]) ** 2).sum(axis=0) / (-8 * variance))
    weights = weights * near * (owners == nearest(means, sharp))
    for k in range(peaks):
        if (own := weights * (owners == k)).any():
            means[k] = sharp @ own / own.sum()
    return recentred(means, peaks, sharp, np.ones(len(owners)), 8, with_shares=True)


def _ordered(means: Array, lab: bool) -> Array:
    return means[np.argsort(means[:, 0] if lab else means.sum(axis=1), kind="stable")].astype(float)


def _sampled(features: FeatureImage, smooth: Array, count: int) -> tuple[Voxels, Array]:
    """Return a sample that has a value for each region, and its distinct values, (n, C)."""
    for size in (_POINTS, _MOST_POINTS):
        voxels = Voxels.of(features, smooth, size)
        ordered = voxels.raw[:, np.lexsort(voxels.raw)] if features.channels > 1 else np.sort(voxels.raw)
        distinct = ordered.T[np.r_[True, np.diff(ordered).any(axis=0)]]
        if (values := len(distinct)) >= count:
            return voxels, distinct
    raise InputError(
        f"The image has only {values} distinct value{'s' * (values > 1)}, too few for {count} regions. "
        + ("Ask for fewer." if values > 1 else "Check the image and the roi.")
    )


def _likeliest(voxels: Voxels, basis: Array, count: int) -> _Fit:
    """Fit the mixture and the shading in turn, from even light and from `_shading_of_steps`."""
    shape, values, weights = voxels.features.shape, voxels.values, voxels.weights

    def fitted(shading: Shading, start: Mixture | None = None) -> _Fit:
        offset, gain = shading.at(basis)
        even = (values - offset) / gain
        mixture = fit_mixture(even, weights, count, _LEAST_VARIANCE, start)
        stretch = float(np.log(gain).sum(axis=0) @ weights / weights.sum())  # the change of variables
        return _Fit(shading, even, mixture, mixture.misfit + stretch + shading.penalty)

    def refined(fit: _Fit, steps: int) -> _Fit:
        for _ in range(steps):
            means, _, variance, _ = fit.mixture
            levels = means.T.astype(np.float32).take(nearest(means, fit.even), axis=1)
            typical = weights / (1 + ((fit.even - levels) ** 2).mean(axis=0) / (4 * variance))
            fit = fitted(Shading.fit(shape, basis, levels, values - levels, typical, variance), fit.mixture)
        return fit

    plain = fitted(Shading.none(shape, len(values)))
    if not len(basis) or values.shape[1] < 20 * len(basis):
        return plain
    gentle, bold = refined(plain, 2), refined(fitted(_shading_of_steps(voxels, basis)), 2)
    best = refined(bold if bold.misfit < gentle.misfit - _CLEARLY else gentle, 3)
    if (afresh := fitted(best.shading)).misfit < best.misfit - 1e-3:
        best = refined(afresh, 2)
    return best if best.misfit < plain.misfit - _WORTH else plain


def _shading_of_steps(voxels: Voxels, basis: Array) -> Shading:
    """Return the shading that explains the small steps between neighbours. This needs no levels."""
    one, other = (pairs[:: 1 + len(pairs) // _POINTS] for pairs in voxels.neighbours())
    if not len(one):
        return Shading.none(voxels.features.shape, len(voxels.values))
    before, after = voxels.values[:, one], voxels.values[:, other]
    squares = ((after - before) ** 2).sum(axis=0)
    weights = np.minimum(voxels.weights[one], voxels.weights[other])
    weights *= np.exp(-squares / (8 * np.quantile(squares, 0.4) + 1e-6))
    # The noise of successive steps cancels, so they tell far more than as many independent ones would.
    variance = 0.01 * float(squares @ weights / weights.sum()) + 1e-9
    slopes = basis.take(other, axis=1) - basis.take(one, axis=1)
    return Shading.fit(voxels.features.shape, slopes, (before + after) / 2, after - before, weights, variance)
