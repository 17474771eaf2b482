"""Which of two regions is the object, when no box or seed says."""

from __future__ import annotations

import numpy as np

from .compute import loaded, namespace, to_host
from .image import Array
from .models.moments import Nearby, nearby_moments
from .parts import faces
from .problem import Problem
from .samples import IGNORED, cut, lattice, mean_within

_VOXELS = 20_000
_CELLS = 12  # along each axis, within which brightness is compared


def brightness(problem: Problem, mask: Array, lab: bool) -> float:
    """Return by how much the object is brighter than the background beside it."""
    box = lattice(problem.shape, _VOXELS)
    samples = problem.samples[box]
    values, side = samples.values[:1] if lab else samples.values, samples.side(cut(mask, box))
    cell = tuple(min(max(n // _CELLS, 4), n) for n in side.shape)
    return float(Nearby(nearby_moments(values.astype(np.float32), side, cell)).contrast.sum())


def border_share(side: Array) -> float:
    """Return the object's share of the voxels on the border of the image, or of its valid part.

    That border is what can be seen from outside: the rim of a hole, such as saturated voxels, is none.
    """
    xp, rims = namespace(side), faces(side)
    if side.min() == IGNORED:
        xp, rims, seen = np, [], to_host(loaded(cut(side, lattice(side.shape, 10 * _VOXELS))))
        for axis in (axis for axis, n in enumerate(seen.shape) if n > 1):
            for lines in (seen, np.flip(seen, axis)):
                rims.append(np.take_along_axis(lines, (lines != IGNORED).argmax(axis, keepdims=True), axis))
    inside, valid = (sum(int(xp.count_nonzero(rim >= least)) for rim in rims) for least in (1, 0))
    return inside / max(valid, 1)


def is_reversed(problem: Problem, side: Array, foreground: str, lab: bool) -> bool:
    """Return whether the object is the region that `side` calls background."""
    if problem.init is not None:  # local models can swap the regions on their way
        return mean_within(problem.init, side == 1) < mean_within(problem.init, side == 0)
    if foreground != "auto":
        return (brightness(problem, side > 0, lab) < 0) == (foreground == "bright")
    for preference in (problem.allowed, None if problem.prior is None else -problem.prior):
        if preference is not None and (side == 1).any() and (side == 0).any():
            inside, outside = (mean_within(preference, side == label) for label in (1, 0))
            if abs(inside - outside) > 0.25 * (float(preference.max()) - float(preference.min())):
                return inside < outside
    share = border_share(side)
    return bool((side == 1).sum() > (side == 0).sum()) if share == 0.5 else share > 0.5
