"""How far the papers' model, two levels under white noise, holds along a mask's boundary."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ..compute import part_of, to_host
from ..fusion.grids import at_positions, smoothed
from ..image import Array
from ..samples import Samples, bends
from .candidates import Candidate
from .pyramid import Pyramid, scaled
from .views import view_sizes

_CLOSE_UP, _PATCH = {2: 96**2, 3: 30**3}, {2: 8, 3: 5}  # voxels; and along each axis of a patch
# The share of the model's residual that white noise must explain to earn any trust, and all.
_UNLIKE, _LIKE = 0.45, 0.75


def plainness(pyramid: Pyramid, candidate: Candidate) -> float:
    """Return from 0 to 1 how much the competition r deserves to be taken for the likelihood that it claims.

    Texture, uneven objects and correlated noise all leave more than white noise unexplained.
    """
    shape, block, _ = pyramid[candidate.level]
    seen = scaled(candidate.view, pyramid.steps(candidate.level), shape)
    odds = candidate.look.odds(candidate.kind)[tuple(slice(s.stop - s.start) for s in seen)]
    inside = (odds > 0).reshape(-1, odds.shape[-1])
    crossings = np.flatnonzero(inside != np.roll(inside, 1, axis=0))
    if not len(crossings):
        return 0.0
    middle = np.unravel_index(crossings[len(crossings) // 2], odds.shape)
    sizes, box, positions = view_sizes(pyramid.image.shape, _CLOSE_UP[pyramid.ndim]), [], []
    for at, s, k, size in zip(middle, scaled(seen, block, pyramid.image.shape), block, sizes, strict=True):
        start = min(max(s.start + int(at) * k - size // 2, s.start), max(s.stop - size, s.start))
        box.append(slice(start, min(start + size, s.stop)))
        positions.append(((np.r_[box[-1]] - s.start + 0.5) / k - 0.5).clip(0, (s.stop - s.start - 1) // k))
    tone, valid = to_host(pyramid.read(0, tuple(box)))[0], part_of(pyramid.image.valid, tuple(box))
    valid = np.ones(tone.shape, bool) if valid is None else to_host(valid)
    noise = float(np.median(bends(Samples(tone[None], valid), 4_000))) / 0.6745

    inside, patches = at_positions(odds[None], positions)[0] > 0, partial(_patches, side=_PATCH[pyramid.ndim])
    counts = patches(inside).sum(axis=1)
    mixed = patches(valid).all(axis=1) & (np.minimum(counts, patches(inside).shape[1] - counts) >= 4)
    if not mixed.any():
        return 0.0
    covers = [inside[None].astype(np.float32)]
    for _ in range(3):
        covers.append(smoothed(covers[-1]))
    covers.append(covers[2] * (1 - covers[2]))  # a mask that is a little too wide or narrow
    ramps = [np.arange(n).reshape(-1, *[1] * (2 - axis)) + 0 * tone for axis, n in enumerate(tone.shape)]
    terms = np.stack([patches(field)[mixed] for field in (*ramps, *(cover[0] for cover in covers))], axis=1)
    residual, step = _residual(patches(tone)[mixed].astype(np.float64), terms.astype(np.float64))
    floor = (0.03 * step) ** 2 + 1e-12
    whiteness = (noise**2 + floor) / (residual + floor)
    return float(np.clip((whiteness - _UNLIKE) / (_LIKE - _UNLIKE), 0, 1))


def _residual(tones: Array, terms: Array) -> tuple[float, float]:
    """Return what two levels on a slope leave unexplained in (patches, voxels) tones, and their step.

    The (patches, terms, voxels) terms are three ramps, the mask, and blurred forms of that.
    """
    tones, terms = (rows - rows.mean(axis=-1, keepdims=True) for rows in (tones, terms))
    gram = np.einsum("pin,pjn->pij", terms, terms) + 1e-3 * np.eye(terms.shape[1])
    weights = np.linalg.solve(gram, np.einsum("pin,pn->pi", terms, tones)[..., None])
    blurred = np.square(tones - (weights * terms).sum(axis=1)).mean() / (1 - terms.shape[1] / tones.shape[1])
    # A sharp edge may lie a voxel off the mask's, which is no fault of the model's.
    inside = terms[:, 3] > 0
    for _ in range(3):
        high, low = (
            (tones * w).sum(axis=1, keepdims=True) / np.maximum(w.sum(axis=1, keepdims=True), 1)
            for w in (inside, ~inside)
        )
        inside = abs(tones - high) < abs(tones - low)
    sharp, step = np.square(tones - np.where(inside, high, low)).mean(), float(np.mean(abs(high - low)))
    # Two levels would also fit noise, or anything else that is faint, better than they should.
    return float(min(sharp, blurred) if step**2 > 36 * sharp else blurred), step


def _patches(field: Array, side: int) -> Array:
    """Return a field's whole blocks as rows."""
    sides = [min(side, n) for n in field.shape]
    split = [count for n, k in zip(field.shape, sides, strict=True) for count in (n // k, k)]
    whole = field[tuple(slice(n - n % k) for n, k in zip(field.shape, sides, strict=True))]
    return whole.reshape(split).transpose(0, 2, 4, 1, 3, 5).reshape(-1, math.prod(sides))
