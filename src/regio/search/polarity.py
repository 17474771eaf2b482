"""Which of two regions is the object, when no box or seed says."""

from __future__ import annotations

import numpy as np

from ..compute import to_host
from ..compute.blocks import count_voxels, cut, loaded, part_of, value_range
from ..core.components import faces
from ..core.feature_image import IGNORED, holds_both
from ..core.problem import Problem
from ..core.sampling import lattice, mean_within
from ..image import Array
from ..models.moments import LocalContrast, contrast_moments

_VOXELS = 20_000
_CELLS = 12  # along each axis, within which brightness is compared


def brightness(problem: Problem, mask: Array, lab: bool) -> float:
    """Return by how much the object is brighter than the background beside it."""
    box = lattice(problem.shape, _VOXELS)
    features = problem.features[box].on_host()
    values, labels = features.values[:1] if lab else features.values, features.labels(to_host(cut(mask, box)))
    cell = tuple(min(max(n // _CELLS, 4), n) for n in labels.shape)
    return float(LocalContrast(contrast_moments(values.astype(np.float32), labels, cell)).contrast.sum())


def border_share(labels: Array) -> float:
    """Return the object's share of the voxels on the border of the image, or of its valid part.

    That border is what can be seen from outside: the rim of a hole, such as saturated voxels, is none.
    """
    rims = faces(labels)
    if loaded(labels.min()) == IGNORED:
        rims, seen = [], to_host(part_of(labels, lattice(labels.shape, 10 * _VOXELS)))
        for axis in (axis for axis, n in enumerate(seen.shape) if n > 1):
            for lines in (seen, np.flip(seen, axis)):
                rims.append(np.take_along_axis(lines, (lines != IGNORED).argmax(axis, keepdims=True), axis))
    inside, valid = (sum(count_voxels(rim >= least) for rim in rims) for least in (1, 0))
    return inside / max(valid, 1)


def is_reversed(problem: Problem, labels: Array, foreground: str, lab: bool) -> bool:
    """Return whether the object is the region that `labels` calls background."""
    if problem.init is not None:  # local models can swap the regions on their way
        return mean_within(problem.init, labels == 1) < mean_within(problem.init, labels == 0)
    if foreground != "auto":
        return (brightness(problem, labels > 0, lab) < 0) == (foreground == "bright")
    for preference in (problem.allowed, None if problem.prior is None else -problem.prior):
        if preference is not None and holds_both(labels):
            inside, outside = (mean_within(preference, labels == label) for label in (1, 0))
            if abs(inside - outside) > 0.25 * np.ptp(value_range(preference)):
                return inside < outside
    share = border_share(labels)
    return count_voxels(labels == 1) > count_voxels(labels == 0) if share == 0.5 else share > 0.5
