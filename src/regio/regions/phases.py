"""K phases with no seeds: their levels and the shading from a sample of voxels, then each voxel's costs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..compute import namespace, part_of, to_host
from ..image import Array
from ..models.filters import blurred
from ..samples import Box, Samples, lattice, noise_levels
from ..solvers.potts import least_of
from .labelling import Terms
from .mixture import Mixture, fit_mixture, modes, completed
from .rims import rule_out_rims
from .shading import Shading, basis_at, spreads_of

_POINTS = 16_000
_BLUR = 1.0
_LEAST = 0.004**2  # the least variance, in features whose range is about 1
FLAT=1.0
ROUNDS=3
WORTH=0.02
RIM=0.8
REACH=0.6
MIX=0.0
NATS=2
CORR=1.0
GRAD=True
DIRECT=False
A=0
LL=3
Q=0.97
RAW=0.7
NEAR=4
HYB=0
GV=0.01
LF=1e4
ORACLE=None


class _Sample(NamedTuple):
    """Some valid voxels, (..., n), on the host."""

    where: Array
    raw: Array
    values: Array
    slopes: Array  # (3, C, n) central differences


def _sample(samples: Samples, smooth: Array) -> _Sample:
    valid, shape = samples.valid, samples.shape
    share = 1 if valid is None else int(namespace(valid).count_nonzero(valid)) / valid.size
    box = lattice(shape, _POINTS / share)
    indices = [np.arange(n)[s] for n, s in zip(shape, box, strict=True)]
    keep = np.ones([*map(len, indices)], bool) if valid is None else gathered(valid, indices)
    values = gathered(smooth, indices)[:, keep]
    slopes = np.zeros((3, *values.shape), np.float32)
    for axis, n in enumerate(shape):
        for sign in (-1, 1) if n > 1 else ():
            beside = [(at + sign * (a == axis)).clip(0, shape[a] - 1) for a, at in enumerate(indices)]
            found = gathered(smooth, beside)[:, keep]
            slopes[axis] += sign / 2 * (found if valid is None else np.where(gathered(valid, beside)[keep], found, values))
    where = np.stack([at[i] for at, i in zip(indices, np.nonzero(keep), strict=True)])
    return _Sample(where, gathered(samples.values, indices)[:, keep], values, slopes)

from ..fusion.scene import gathered

@dataclass(frozen=True, eq=False)
class Phases:
    samples: Samples
    smooth: Array
    shading: Shading
    means: Array
    variance: float
    slope: float
    smoothness: float
    info: dict

    @classmethod
    def of(cls, samples: Samples, count: int) -> Phases:
        smooth = blurred(samples.values, samples, _BLUR)
        s = _sample(samples, smooth)
        steep = (s.slopes**2).sum(axis=(0, 1))
        weights = 1 / (1 + steep / (FLAT * np.median(steep) + 1e-6)) ** 2
        weights = weights.astype(float)
        basis = basis_at(s.where, samples.shape)
        spreads = spreads_of(samples.shape)
        none = Shading(np.zeros((2, samples.channels, len(basis))))

        def fitted(shading, start=None):
            offset, gain = shading.at(basis)
            even = (s.values - offset) / gain
            m = fit_mixture(even, weights, count, _LEAST, start)
            return m._replace(misfit=m.misfit + shading.penalty + np.log(gain).sum(axis=0) @ weights / weights.sum()), shading, even

        def refined(m, shading, even):
            mm = m._replace(means=completed(even, modes(even, weights, m), count)) if HYB else m
            levels = mm.means.T[:, mm.nearest(even)]
            near = 1 / (1 + ((even - levels) ** 2).mean(axis=0) / (NEAR * m.variance))
            return fitted(Shading.fit(basis, spreads, levels, s.values - levels, weights * near, m.variance), m)

        plain = fitted(none)
        starts = [plain]
        if DIRECT:
            starts.append(fitted(Shading.fit(basis, s.values, s.values - s.values.mean(axis=1, keepdims=True), weights, False)))
        if GRAD:
            a, b = [], []
            for axis in range(3):
                if samples.shape[axis] > 1:
                    order = np.lexsort((s.where[axis], *np.delete(s.where, axis, 0)))
                    ok = (np.diff(np.delete(s.where, axis, 0)[:, order]) == 0).all(axis=0)
                    a.append(order[:-1][ok]); b.append(order[1:][ok])
            a, b = np.concatenate(a), np.concatenate(b)
            db, dv, lv = basis[:, b] - basis[:, a], s.values[:, b] - s.values[:, a], (s.values[:, a] + s.values[:, b]) / 2
            e = (dv**2).sum(axis=0)
            w = np.minimum(weights[a], weights[b])
            w = w * np.exp(-e / (8 * np.quantile(e, 0.4) + 1e-6))
            starts.append(fitted(Shading.fit(db, spreads, lv, dv, w, GV * float(e @ w / w.sum()) + 1e-9)))
        starts = [refined(*refined(*each)) for each in starts]
        best = min(starts, key=lambda each: each[0].misfit)
        which = [each is best for each in starts].index(True)
        for _ in range(ROUNDS):
            best = refined(*best)
        again = fitted(best[1])
        if again[0].misfit < best[0].misfit - 1e-3:
            best = refined(*refined(*again))
        gainv = plain[0].misfit - best[0].misfit
        if gainv < WORTH:
            best = plain
        m, shading, even = best
        fixed = modes(even, weights, m)
        offset, gain = shading.at(basis)
        means = completed(even, fixed, count, 1 / (1 + steep / (LF * np.median(steep) + 1e-6)) ** 2)
        sharp = even + RAW * ((s.raw - offset) / gain - even)
        for _ in range(LL):
            k = m._replace(means=means).nearest(sharp)
            for j in range(len(fixed), count):
                if (k == j).any(): means[j] = sharp[:, k == j].mean(axis=1)
        means = means[np.argsort(means[:, 0])]
        m = m._replace(means=means)
        offset, gain = shading.at(basis)
        k = m.nearest(even)
        errors = ((s.raw - offset) / gain * (1-MIX) + MIX*even - means.T[:, k]) ** 2
        e = errors.mean(axis=0); variance = float(np.minimum(e, np.quantile(e, Q)).mean()) + _LEAST
        # the slope of edges
        d = ((even[None] - means[:, :, None]) ** 2).sum(axis=1)
        sq = ((means[:, None] - means) ** 2).sum(axis=2)
        rise = np.sqrt((s.slopes**2 / gain**2).sum(axis=(0, 1)))
        top = np.argsort(rise)[-max(len(rise) // 50, 1):]
        # contrast across the steepest voxels
        dirs = s.slopes[:, :, top]
        dirs = dirs[:, (dirs**2).sum(axis=0).argmax(axis=0), np.arange(len(top))]
        dirs = dirs / (np.linalg.norm(dirs, axis=0) + 1e-20)
        ends = [smooth[(slice(None), *(np.rint(s.where[:, top] + t * dirs).astype(int).clip(0, np.array(samples.shape)[:, None] - 1)))] for t in (-4, 4)]
        ends = [m.nearest((e - offset[:, top]) / gain[:, top]) for e in ends]
        con = np.sqrt(sq[ends[0], ends[1]])
        slope = float(np.median((rise[top] / np.maximum(con, 1e-9))[con > 0])) if (con > 0).any() else 0.3
        slope = min(max(slope, 0.1), 0.36)
        ratio = m.variance / variance
        axes = sum(n > 1 for n in samples.shape)
        white = 0.29**axes
        fine = float((((s.raw - s.values) / gain) ** 2).mean(axis=0) @ weights / weights.sum()) / 0.8 + _LEAST
        corr = variance / fine
        variance = fine ** A * variance ** (1 - A)
        return cls(samples, smooth, shading, means, variance, slope, NATS / (axes - 1)**CORR, dict(modes=len(fixed),which=which, gain=round(gainv,3), slope=round(slope,2), corr=round(corr,2), means=(means[:,0]*samples.units[0]+samples.zeros[0]).round(1)))

    def terms(self, box: Box) -> Terms:
        raw, smooth = (self.shading.removed(part_of(each, box), box, self.samples.shape) for each in (self.samples.values, self.smooth))
        if MIX: raw = raw * np.float32(1-MIX) + np.float32(MIX) * smooth
        cost = self._errors(raw)
        if RIM:
            nearest = least_of(self._errors(smooth), cost.shape[1:])[0]
            rule_out_rims(cost, smooth, nearest, part_of(self.samples.valid, box), self.means, RIM * self.slope, round(REACH / self.slope))
        return Terms(cost)

    def _errors(self, values: Array) -> Array:
        xp = namespace(values)
        factors = xp.asarray(-self.means / self.variance, np.float32)
        out = xp.empty((len(factors), *values.shape[1:]), np.float32)
        for field, row, mean in zip(out, factors, self.means, strict=True):
            xp.multiply(values[0], row[0], out=field)
            field += np.float32(mean @ mean / (2 * self.variance))
            for channel, factor in zip(values[1:], row[1:], strict=True):
                field += channel * factor
        return out
