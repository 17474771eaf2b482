"""Features that are scaled to the object, so that 20 HU between organs count beside 1,000 to air."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..compute import namespace
from ..image import Array

MOST_FEATURES = 3
_DRAWN = (np.arange(800) * (5**0.5 - 1) / 2) % 1  # golden-ratio steps, which no row length aliases
_LIGHTNESS = 0.5  # against a and b, as shading changes it within one surface
_RANGE_SHARE = 0.04  # of the view's range: the least spread that an object is given
_FAR = np.float32(4)


def drawn(mask: Array) -> Array:
    """Return the flat indices of a fixed number of a mask's voxels, or of any voxels if it is empty."""
    indices = np.flatnonzero(mask) if mask.any() else np.arange(mask.size)
    return indices[(_DRAWN * len(indices)).astype(np.intp)]


def quantiles(rows: Array, shares: Array) -> Array:
    """Return each row's values at these shares of its order, as (shares, rows)."""
    return np.sort(rows)[:, np.rint(np.multiply(shares, rows.shape[1] - 1)).astype(np.intp)].T


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map from colours to features: ``asinh(matrix @ (colours - centre))``.

    It is linear across the object's own spread, and logarithmic beyond. The first feature, the *tone*,
    runs from the surroundings toward the object, so neither units nor inversion change the features.

    Attributes:
        centre: The object's median colour.
        matrix: (features, channels).
        unit: What a step of 1 in the features is, near the object, in the colours' own units.
        noise: The difference between neighbouring voxels, in features.
        brighter: Whether the tone rises with brightness.
    """

    centre: Array
    matrix: Array
    unit: float
    noise: float
    brighter: bool

    @classmethod
    def fit(cls, colours: Array, inside: Array, valid: Array, lab: bool) -> Scaling:
        """Fit to (C, Z, Y, X) colours, of which `inside` marks a sample of the object."""
        flat, around = colours.reshape(len(colours), -1), drawn(valid & ~inside)
        own, rest = flat[:, drawn(inside & valid)].astype(np.float64), flat[:, around].astype(np.float64)
        centre = quantiles(own, [0.5])[0]
        own, rest = own - centre[:, None], rest - centre[:, None]
        both = np.hstack([own, rest])
        low, high = quantiles(both, [0.01, 0.99])
        spans = np.where(high > low, high - low, np.ptp(both, axis=1))
        gains = np.array([_LIGHTNESS, 1, 1]) if lab else 1 / np.where(spans > 0, spans, np.inf)
        own, rest, both = (rows * gains[:, None] for rows in (own, rest, both))

        contrast = own.mean(axis=1) - rest.mean(axis=1)
        scatter = np.einsum("in,jn->ij", both, both) / both.shape[1] + 4 * np.outer(contrast, contrast)
        axes = np.linalg.eigh(scatter)[1].T[::-1][:MOST_FEATURES]
        axes *= np.where(axes @ contrast < 0, -1, 1)[:, None]

        strides = (colours.shape[2] * colours.shape[3], colours.shape[3], 1)
        ahead = [(around + s) % flat.shape[1] for s, n in zip(strides, valid.shape, strict=True) if n > 1]
        steps = np.stack([(flat[:, at] - centre[:, None]) * gains[:, None] - rest for at in ahead])
        noise = float(quantiles(np.linalg.norm(steps, axis=1), [0.5]).mean())
        spread = 1.5 * float(quantiles(np.linalg.norm(own, axis=0)[None], [0.5])[0, 0])
        unit = 2 * float(np.linalg.norm([spread, noise, _RANGE_SHARE * np.linalg.norm(spans * gains)])) or 1.0
        brighter = bool((axes[0, 0] if lab else axes[0].sum()) > 0)
        own_unit = unit if lab or len(gains) > 1 else unit * (float(spans[0]) or 1.0)
        return cls(centre, axes * gains / unit, own_unit, noise / unit, brighter)

    def features(self, colours: Array, count: int = MOST_FEATURES) -> Array:
        """Return the first `count` features of (C, Z, Y, X) colours, as float32."""
        xp, exact = namespace(colours), np.promote_types(colours.dtype, np.float32).type
        scale = abs(self.matrix).max(axis=0)
        centred = [
            ((channel - exact(centre)) * exact(gain)).astype(np.float32, copy=False)
            for channel, centre, gain in zip(colours, self.centre, scale, strict=True)
        ]
        mixing = (self.matrix[:count] / np.where(scale > 0, scale, 1)).astype(np.float32)
        out = xp.empty((len(mixing), *colours.shape[1:]), np.float32)
        for feature, row in zip(out, mixing, strict=True):
            xp.multiply(centred[0], row[0], out=feature)
            for channel, factor in zip(centred[1:], row[1:], strict=True):
                feature += channel * factor
        return xp.clip(xp.arcsinh(out, out=out), -_FAR, _FAR, out=out)
