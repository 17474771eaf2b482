"""Change a label map where strokes contradict it, one pair of regions at a time."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..compute import namespace
from ..compute.blocks import stored
from ..core.feature_image import as_channel
from ..core.problem import BACKGROUND, OBJECT, Problem
from ..fusion import seed_points
from ..image import Array
from ..search.base import Method
from ..search.corrections import corrected
from ..terms import Features


def corrected_map(
    problem: Problem, labels: Array, pins: Array, outer: int | None, features: Features
) -> Array:
    """Return a label map in which the error that each stroke lies in has the stroke's region.

    A stroke adds to its own region. One of the `outer` region, which is no object, takes from the others.
    """
    xp, seen = namespace(labels), seed_points(pins, as_channel(labels))
    wrong = seen.chosen(seen.values[0] != seen.labels)
    moved = np.where(wrong.labels == outer, wrong.values[0], wrong.labels)
    for region, painted in sorted({*zip(moved.tolist(), wrong.labels.tolist(), strict=True)}):
        mask = stored(labels == region)
        # Other strokes that contradict this region have their own turn.
        counted = (pins != 0) & ((pins == painted) | ((pins == region) == mask))
        sides = stored(xp.where(pins == region, np.uint8(OBJECT), np.uint8(BACKGROUND)) * counted)
        after = corrected(replace(problem, seeds=sides), mask, Method(features=features))[0]
        changed = after if painted == region else mask & ~after
        labels = stored(xp.where(changed, np.uint8(painted), labels))
    labels = xp.where(pins != 0, pins, labels)
    return labels if problem.features.valid is None else labels * problem.features.valid
