"""How far the papers' model, two levels under white noise, holds along a mask's boundary."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ..compute import to_host
from ..core.feature_image import FeatureImage
from ..core.sampling import second_differences
from ..fusion.grids import at_positions, smoothed
from ..image import Array, Box
from .candidates import Candidate
from .pyramid import Pyramid, scaled
from .views import view_sizes

_CLOSE_UP, _PATCH = {2: 96**2, 3: 30**3}, {2: 8, 3: 5}  # voxels; and along each axis of a patch
# Trust rises from 0 to 1 as white noise explains these shares of the model's residual.
_UNLIKE, _LIKE = 0.45, 0.75
_SLIGHT = 0.03  # of the step between the regions


def plainness(pyramid: Pyramid, candidate: Candidate) -> float:
    """Return from 0 to 1 how much the competition r deserves to be taken for the likelihood that it claims.

    Texture, uneven objects and correlated noise all leave more than white noise unexplained: at the
    boundary in close-up, or within the objects at their own zoom.
    """
    level = candidate.level
    seen = scaled(candidate.view, pyramid.steps(level), pyramid[level].shape)
    odds = candidate.look.odds(candidate.kind)[tuple(slice(s.stop - s.start) for s in seen)]
    inside = odds > 0
    crossings = np.flatnonzero(abs(smoothed(inside[None])[0] - 0.5) < 0.4)
    if not len(crossings):
        return 0.0
    # At a coarse zoom, a close-up round any other point could miss the boundary.
    crossings = crossings[len(crossings) // 3 : len(crossings) - len(crossings) // 3]
    middle = np.unravel_index(crossings[abs(odds.ravel()[crossings]).argmin()], odds.shape)
    sizes, block, box, positions = (
        view_sizes(pyramid.image.shape, _CLOSE_UP[pyramid.ndim]),
        pyramid[level].block,
        [],
        [],
    )
    for at, s, k, size in zip(middle, scaled(seen, block, pyramid.image.shape), block, sizes, strict=True):
        start = min(max(s.start + int(at) * k + (k - size) // 2, s.start), max(s.stop - size, s.start))
        box.append(slice(start, min(start + size, s.stop)))
        positions.append(((np.r_[box[-1]] - s.start + 0.5) / k - 0.5).clip(0, (s.stop - s.start - 1) // k))
    whiteness = _at_boundary(_Patches(pyramid, 0, tuple(box)), at_positions(odds[None], positions) > 0)
    if level and whiteness > _UNLIKE:
        whiteness = min(whiteness, _within(_Patches(pyramid, level, seen), inside, abs(candidate.contrast)))
    return float(np.clip((whiteness - _UNLIKE) / (_LIKE - _UNLIKE), 0, 1))


class _Patches:
    """The tone in a box of one level, as (patches, points), and its white noise."""

    def __init__(self, pyramid: Pyramid, level: int, box: Box) -> None:
        (tone, *_), valid = pyramid.unweighted(to_host(pyramid.read(level, box)))
        valid = np.ones(tone.shape, bool) if valid is None else valid > 0.99
        self.of = partial(_patches, side=_PATCH[pyramid.ndim])
        self.tones, self.valid = self.of(tone).astype(np.float64), self.of(valid).all(axis=1)
        self.noise = float(np.median(second_differences(FeatureImage(tone[None], valid), 4_000))) / 0.6745
        self._ramps = [np.broadcast_to(line, tone.shape) for line in np.ix_(*map(np.arange, tone.shape))]

    def residual(self, chosen: Array, fields: Array) -> float:
        """Return the variance that a slope and some (n, Z, Y, X) fields leave in the chosen patches."""
        terms = np.stack([self.of(field)[chosen] for field in (*self._ramps, *fields)], axis=1)
        tones, terms = (rows - rows.mean(axis=-1, keepdims=True) for rows in (self.tones[chosen], terms))
        gram = np.einsum("pin,pjn->pij", terms, terms) + 1e-3 * np.eye(terms.shape[1])
        weights = np.linalg.solve(gram, np.einsum("pin,pn->pi", terms, tones)[..., None])
        left = np.square(tones - (weights * terms).sum(axis=1)).mean()
        return float(left / max(1 - terms.shape[1] / tones.shape[1], 0.1))

    def whiteness(self, residual: float, step: float) -> float:
        """Return the share of a residual that is white noise, or too small beside the step to matter."""
        floor = (_SLIGHT * step) ** 2 + 1e-12
        return (self.noise**2 + floor) / (residual + floor)


def _within(patches: _Patches, inside: Array, step: float) -> float:
    deep = patches.valid & (patches.of(smoothed(smoothed(inside[None]))[0]).min(axis=1) > 0.99)
    return patches.whiteness(patches.residual(deep, ()), step) if deep.any() else 1.0


def _at_boundary(patches: _Patches, mask: Array) -> float:
    inside = patches.of(mask[0])
    mixed = patches.valid & (np.minimum(inside.sum(axis=1), (~inside).sum(axis=1)) >= 4)
    if not mixed.any():
        return 0.0
    covers = [mask.astype(np.float32)]
    for _ in range(3):
        covers.append(smoothed(covers[-1]))
    # The last term fits a mask that is a little too wide or narrow.
    blurred = patches.residual(mixed, np.concatenate([*covers, covers[2] * (1 - covers[2])]))

    # A sharp edge may lie a voxel off the mask's, which is no fault of the model's.
    tones, inside = patches.tones[mixed], inside[mixed]
    for _ in range(3):
        high, low = ((tones * w).sum(axis=1) / np.maximum(w.sum(axis=1), 1) for w in (inside, ~inside))
        inside = abs(tones.T - high).T < abs(tones.T - low).T
    sharp, step = np.square(tones.T - np.where(inside.T, high, low)).mean(), float(np.mean(abs(high - low)))
    # Two levels would also fit noise, or anything else that is faint, better than they should.
    return patches.whiteness(min(sharp, blurred) if step**2 > 36 * sharp else blurred, step)


def _patches(field: Array, side: int) -> Array:
    """Return a field's whole blocks as rows."""
    sides = [min(side, n) for n in field.shape]
    split = [count for n, k in zip(field.shape, sides, strict=True) for count in (n // k, k)]
    whole = field[tuple(slice(n - n % k) for n, k in zip(field.shape, sides, strict=True))]
    return whole.reshape(split).transpose(0, 2, 4, 1, 3, 5).reshape(-1, math.prod(sides))
