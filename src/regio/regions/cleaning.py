"""Connected components that are too small, or that no stroke lies in, go to the regions round them."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..compute import namespace
from ..compute.blocks import any_of, cut, full, padded, part_of, pasted, readable, stored
from ..core.components import bounding_box, kept_components
from ..core.feature_image import FeatureImage
from ..image import Array, Box
from ..solvers import PrimalDual
from .labelling import Costs, Terms, label_map

_ROUNDS = 3  # what a component is given to may be too small in its turn


def cleaned(
    labels: Array,
    features: FeatureImage,
    regions: list[int],
    pins: Array | None,
    anchored: Iterable[int],
    min_size: int,
) -> Array:
    """Return a label map whose components have `min_size` voxels, and hold a pin if they are `anchored`."""
    anchored, labels = set(anchored), readable(labels)
    for _ in range(_ROUNDS):
        strays = None
        for region in regions if min_size else sorted(anchored):
            if not any_of(mask := labels == region):
                continue
            box = bounding_box(mask)
            mask, seeded = cut(mask, box), None if pins is None else cut(pins, box) == region
            lost = mask & ~kept_components(mask, seeded if region in anchored else None, seeded, min_size)
            if any_of(lost):
                strays = full(labels.shape, False, bool, labels) if strays is None else strays
                strays = pasted(strays, box, cut(strays, box) | lost)
        if strays is None:
            break
        labels = _handed_over(labels, stored(strays), features, regions)
    return labels


def _handed_over(labels: Array, strays: Array, features: FeatureImage, regions: list[int]) -> Array:
    """Return the map of least boundary in which the strays, and they alone, have changed region."""
    xp, part = namespace(labels), padded(bounding_box(strays), (1, 1, 1), labels.shape)[0]
    before, strays = cut(labels, part), cut(strays, part)

    def terms(box: Box) -> Terms:
        own = part_of(before, box)
        return Terms(namespace(own).stack([(own == region) * np.float32(10) for region in regions]))

    after = label_map(
        Costs(lambda _: regions, terms), features[part], 1, PrimalDual().rough(), before * ~strays
    )
    return stored(pasted(labels.copy(), part, xp.where(strays, after, before)))
