"""How well a mask accounts for an image, in terms that do not depend on the model that made it."""

from __future__ import annotations

import math

import numpy as np

from ..compute import namespace, to_host
from ..image import Array
from ..models.filters import block_means
from ..samples import neighbours_along, zoomed

_FEWEST = 400  # voxels, under which any smooth image looks like a step


def step_likeness(field: Array, side: Array) -> float:
    """Return the share of a field's differences that the mask's explain, at the best scale.

    Plain variance would reward a mask that cuts a ramp or a stain in two. Differences whiten such a
    background, so this is the likelihood's verdict under smooth, correlated noise. A thresholded
    random field scores up to about 0.6, and an object with a real edge up to 1.
    """
    xp, valid = namespace(field), side >= 0
    sums, best = xp.stack([field * valid, side > 0, valid]).astype(np.float32), 0.0
    while True:
        means, usable = sums[:2] / xp.maximum(sums[2], np.float32(1e-6)), sums[2] > 0.5
        products = np.zeros(3)
        for axis in (a for a in range(3) if usable.shape[a] > 1):
            a, b = xp.subtract(*neighbours_along(means, axis)) * xp.logical_and(
                *neighbours_along(usable, axis)
            )
            products += float((a * b).sum()), float((a * a).sum()), float((b * b).sum())
        both, of_field, of_mask = map(float, products)
        best = max(best, both * both / max(of_field * of_mask, 1e-30))
        halved = zoomed(usable.shape, 2)
        if usable[halved].size < _FEWEST or usable[halved].size == usable.size:
            return best
        sums = block_means(sums, halved)


def solidity(side: Array, width: int) -> float:
    """Return the share of a mask's variance that blocks of this width keep: near 1 if its parts are wider."""
    xp = namespace(side)
    inside, valid = block_means(xp.stack([side > 0, side >= 0]), zoomed(side.shape, width))
    share = float(inside.sum()) / max(float(valid.sum()), 1e-30)
    kept = float((inside * inside / xp.maximum(valid, np.float32(1e-6))).sum()) / max(
        float(valid.sum()), 1e-30
    )
    return (kept - share * share) / max(share - share * share, 1e-30)


def off_centre(side: Array) -> float:
    """Return how far the smaller region's centre lies from the image's, in widths of the image."""
    xp = namespace(side)
    region = side == int(xp.count_nonzero(side == 1) < xp.count_nonzero(side == 0))
    profiles = (to_host(region.sum(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return math.hypot(*(np.average(np.arange(len(p)) + 0.5, weights=p) / len(p) - 0.5 for p in profiles))
