"""Regions that touch tend to go on touching, as a wall does round a chamber, or cytoplasm round a nucleus.

The network was fitted on one object against the rest. To it a neighbour is so much background, and it gives
up on a shell a little way from the strokes.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..core.boxes import meets
from ..core.feature_image import FeatureImage
from ..fusion import Detection, Estimate, Points, colours
from ..fusion.cues import BANDWIDTH
from ..fusion.distances import straight_distance
from ..image import Array
from ..models import Parzen

_PULL = 8.0  # nats, at the neighbour's boundary
_REACH = 0.12  # of the side of the two regions together
_CONTACT = 0.1  # of a region's rim


def drawn_together(
    detection: Detection, region: int, detections: dict[int, list[Detection]], seeds: Points
) -> Detection:
    """Return a finding whose log-odds are raised along the surer regions that it touches.

    That holds as far as the cells look like its own strokes, more than like any others.
    """
    estimate, preview = detection.estimate, detection.estimate.preview
    surer = [
        other.estimate
        for k, found in detections.items()
        for other in found
        if k != region
        and other.estimate.confidence > estimate.confidence
        and meets(other.part, estimate.view)
    ]
    if not surer:
        return detection
    own, pull = preview.means(estimate.odds > 0) > 0.5, np.zeros(preview.cells, np.float32)
    for other in surer:
        theirs = preview.means(other.belief(preview)) > 0.5
        mine = own & ~theirs
        if not (theirs.any() and mine.any()):
            continue
        gaps = straight_distance(mine)
        if theirs[(gaps > 0) & (gaps < 2.1)].mean() > _CONTACT:
            side = np.count_nonzero(mine | theirs) ** (1 / sum(n > 1 for n in preview.cells))
            np.maximum(pull, np.exp(straight_distance(theirs) / (-_REACH * side)) * ~theirs, out=pull)
    if not pull.any():
        return detection
    fields = estimate.fields.copy()
    fields[0] += _PULL * pull * _likeness(estimate, region, seeds)
    return detection._replace(estimate=replace(estimate, fields=fields), part=estimate.view)


def _likeness(estimate: Estimate, region: int, seeds: Points) -> Array:
    """Return for each cell the root of its density under the region's strokes, over the highest under any."""
    preview, scaling = estimate.preview, estimate.scaling
    seeds = seeds.within(estimate.view)
    present, labels = np.unique(seeds.labels, return_inverse=True)
    if region not in present:
        return np.zeros(preview.cells, np.float32)
    painted = scaling.features(colours(preview.scene.rgb, preview.scene.white, seeds.values[:, None, None]))
    model = Parzen(bandwidth=BANDWIDTH * 1.5)
    fitted = model.fit(
        FeatureImage(painted, units=(1.0,) * len(painted)), labels[None, None] + 1, len(present)
    )
    errors = model.cost(FeatureImage(preview.means(scaling.features(preview.colours))), fitted)
    return np.exp((errors.min(axis=0) - errors[present.tolist().index(region)]) / 2)
