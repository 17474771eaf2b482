"""What the whole image is like at one zoom, so that a view of any part is judged on the same scale."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.sampling import gathered
from ..fusion.grids import cell_means
from ..image import Array
from .pyramid import Pyramid, scattered

SHARES = np.array([0.001, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 0.999])
_CELLS, _SORTED = 40_000, 5_000
_RUN = 4  # cells along each axis. Detail is a cell's difference to the mean of such a block.
_TINY = 1e-6


class OtsuSplit(NamedTuple):
    """Otsu's (1979) threshold, the gap between the means, the share above, and the variance explained."""

    level: float
    gap: float
    share: float
    explained: float


def otsu(ordered: Array) -> OtsuSplit:
    """Split values that are in rising order."""
    n = len(ordered)
    if n < 2 or ordered[-1] - ordered[0] < _TINY:
        return OtsuSplit(float(ordered[-1]) if n else 0.0, _TINY, 0.0, 0.0)
    mean, count = ordered.mean(dtype=np.float64), np.arange(1, n)
    below = np.cumsum(ordered[:-1] - mean)
    between = below * below / (count * (n - count))
    best = int(between.argmax())
    low, high = mean + below[best] / (best + 1), mean - below[best] / (n - best - 1)
    return OtsuSplit(
        (low + high) / 2, high - low, 1 - (best + 1) / n, between[best] / ordered.var(dtype=np.float64)
    )


@dataclass(frozen=True, eq=False)
class Tones:
    """How the cells' tone is spread, with the sign under which the objects would be bright.

    Attributes:
        sign: -1 if the tone is inverted.
        quantiles: The tone at each of the SHARES.
        span: From the median to the farther end.
        splits: Of all cells, and of those above that threshold.
        detail: The size of strong differences between a cell and those around it.
        hues: (2, 2). How the two colour features go with a high tone, and with high detail.
        facts: Numbers that sum all this up.
    """

    sign: int
    quantiles: Array
    span: float
    splits: tuple[OtsuSplit, OtsuSplit]
    detail: float
    hues: Array
    facts: Array


class Census:
    """A sample of the cells at one zoom. A cell is a point of the next level.

    Attributes:
        activity: (Z, Y, X), how much detail there is, on an even grid over the image.
    """

    def __init__(self, pyramid: Pyramid, level: int) -> None:
        cells = pyramid[level + 1]
        indices = scattered(cells.shape, _CELLS, (_RUN,) * 3)
        fields = gathered(cells.fields, indices)
        grid = tuple(len(at) // min(_RUN, len(at)) for at in indices)
        (means, filled), features = (
            pyramid.unweighted(cell_means(fields, grid)),
            pyramid.unweighted(fields)[0],
        )
        # The rim of a roi often takes in some of what lies beyond it.
        inner = np.ones(grid, bool) if filled is None else filled >= 0.95 * filled.max()
        for axis, at in enumerate(indices):
            means, inner = means.repeat(min(_RUN, len(at)), axis + 1), inner.repeat(min(_RUN, len(at)), axis)
        inner &= filled is None or fields[len(features)] >= fields[len(features)].max() / 2
        details = (features - means) * inner
        self.activity = cell_means(np.square(details[0]), grid)

        usable = np.flatnonzero(inner if inner.any() else ~inner)
        usable = usable[:: -(-len(usable) // _SORTED) | 1]
        self._features, self._details = (
            each.reshape(len(each), -1)[:, usable] for each in (features, details)
        )
        self._tones, self._steps = np.sort(self._features[0]), np.sort(self._details[0])
        self._roughness = float(np.median(fields[-1].ravel()[usable]))
        # Few strong details, as in a sparse field, may be missed by the quantiles.
        self._peak = math.sqrt(float(self.activity.max()))
        self._facts = [
            pyramid.ndim - 2,
            len(features) > 1,
            level > 0,
            min(math.log2(max(cells.shape)) / 3 - 2, 0.6),
        ]

    def tones(self, sign: int) -> Tones:
        """Return the statistics for bright objects, or with a sign of -1, for dark ones."""
        ordered, steps = (sign * each[::sign] for each in (self._tones, self._steps))
        places = (len(ordered) - 1) * SHARES
        places = np.where(SHARES < 0.5, np.floor(places), np.ceil(places)).astype(np.intp)
        quantiles, step = ordered[places].astype(np.float64), steps[places].astype(np.float64)
        above, below = quantiles[-1] - quantiles[4], quantiles[4] - quantiles[0]
        span = max(above, below, self._peak / 2, 1e-3)
        detail = max((step[-2] - step[1]) / 2, self._peak / 8, span / 100)
        split = otsu(ordered)
        upper = otsu(ordered[np.searchsorted(ordered, split.level) :])
        hues = np.zeros((2, 2), np.float32)
        if len(self._features) > 1:
            hues[0] = _hue(sign * self._features, quantiles[-3])
            hues[1] = _hue(sign * self._details, (step[-3] + step[-2]) / 2)
        facts = [
            *self._facts,
            (above - below) / span,
            (quantiles[-3] + quantiles[2] - 2 * quantiles[4]) / (quantiles[-3] - quantiles[2] + 1e-3 * span),
            2 * split.share - 1,
            4 * split.explained - 3,
            4 * upper.explained - 3,
            (step[-1] + step[0]) / (step[-1] - step[0] + detail / 10) * 2,
            (step[-2] + step[1]) / detail,
            (step[-4] - step[3]) / detail * 2 - 1,
            math.log(self._peak / detail + 0.1) / 2,
            math.log(detail / span) / 2 + 1,
            math.log(self._roughness / detail + 0.01) / 2 + 1,
            math.log(span) / 2,
        ]
        return Tones(sign, quantiles, span, (split, upper), detail, hues, np.array(facts, np.float32))


def _hue(features: Array, level: float) -> Array:
    """Return Fisher's direction in the colour features, from most cells to those above a level of tone.

    It is scaled to stand beside the tone: where colour tells as much as that, it spreads as widely.
    """
    high = features[0] >= level
    spread = features.var(axis=1, dtype=np.float64) + _TINY**2
    apart = features[:, high].mean(axis=1) - features.mean(axis=1)
    direction = apart[1:] / (spread[1:] + 0.01 * spread[0]) * math.sqrt(spread[0])
    return direction / math.sqrt(1 + float(direction @ (apart[1:] / math.sqrt(spread[0]))))
