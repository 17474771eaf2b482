"""Telling touching objects apart: cut too often, join the pieces in a tree, and choose its best nodes."""

from __future__ import annotations

import numpy as np

from ..core import components
from ..fusion import shipped_weights
from ..image import Array
from .basins import PLACE, PRODUCTS, VOXELS, greatest
from .networks import Raters
from .oversegmentation import oversegmented
from .tree import chosen_objects

__all__ = ["split_objects"]


def split_objects(
    mask: Array, spacing: Array, channels: Array | None, radius: float | None
) -> tuple[Array, Array]:
    """Return a mask's objects, and for each label the voxels under which it is a speck or debris.

    Args:
        mask: Neither empty nor full, with two or three axes and none of length 1.
        spacing: The voxel's sides, of which the least is 1.
        channels: The image, channels first; or None to go by shape alone.
        radius: That of a typical object, or None to take it from the mask.
    """
    pieces, basins, typical = oversegmented(mask, spacing, channels, radius)
    owners, least = chosen_objects(basins, typical, Raters(shipped_weights(__name__)))
    voxels, *moments = (
        np.bincount(owners, basins.sums[row])[1:] for row in (VOXELS, *range(PLACE, PRODUCTS))
    )
    order = np.r_[0, 1 + np.lexsort(np.rint(moments / voxels)[::-1])]  # by their centres, row after row
    owners, least = order.argsort()[owners], least[order]
    labels, is_thin = owners.astype(np.int32)[pieces], greatest(owners, basins.peaks, len(least)) <= 1
    is_thin[0] = False
    if is_thin.sum() > 1:  # A line has no width that could narrow, so all of it is one object.
        lines = components.label(on_lines := is_thin[labels])[on_lines]
        labels[on_lines] = greatest(lines, labels[on_lines], lines.max() + 1)[lines]
    return labels, least
