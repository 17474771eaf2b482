"""How well a mask accounts for an image, in terms that do not depend on the model that made it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.feature_image import FeatureImage
from ...core.filters import block_means, neighbours_along
from ...core.sampling import zoomed
from ...image import Array
from ...models import Parzen
from ...models.base import compete
from ...models.moments import mean_and_variance, region_moments

_FEWEST = 400  # voxels, under which any smooth image looks like a step


class Steps(NamedTuple):
    """How a field's differences between neighbours follow a mask's, at one scale.

    Attributes:
        explained: The share of their squares that the mask's account for.
        prominence: The step across the boundary, against the differences that are left.
    """

    explained: float
    prominence: float


def steps(field: Array, inside: Array, valid: Array | None) -> Iterator[Steps]:
    """Compare a field with a mask or membership, at scales that double."""
    valid = np.ones(field.shape, bool) if valid is None else valid
    sums = np.stack([field * valid, inside * valid, valid]).astype(np.float32)
    while True:
        means, usable = sums[:2] / np.maximum(sums[2], np.float32(1e-6)), sums[2] > 0.5
        pairs = [
            np.subtract(*neighbours_along(means, axis)) * np.logical_and(*neighbours_along(usable, axis))
            for axis in range(3)
        ]
        a, b = np.concatenate([pair.reshape(2, -1) for pair in pairs], axis=1)
        both, of_field, of_mask, peaks = (float(x.sum()) + 1e-30 for x in (a * b, a * a, b * b, (b * b) ** 2))
        fitted = both * both / of_mask if of_mask > 1e-12 else 0.0
        left = max(of_field - fitted, 1e-30) / max(len(a) * float(usable.mean()), 1)
        yield Steps(fitted / of_field, math.sqrt(fitted * peaks / of_mask**2 / left))
        halved = zoomed(usable.shape, 2)
        if usable[halved].size < _FEWEST or usable[halved].size == usable.size:
            return
        sums = block_means(sums, halved)


def step_likeness(field: Array, labels: Array) -> float:
    """Return the share of a field's differences that the mask's explain, at the best scale.

    Plain variance would reward a mask that cuts a ramp or a stain in two. Differences whiten such a
    background, so this is the likelihood's verdict under smooth, correlated noise. A thresholded
    random field scores up to about 0.6, and an object with a real edge up to 1.
    """
    return max(scale.explained for scale in steps(field, labels > 0, labels >= 0))


def along_contrast(features: FeatureImage, labels: Array) -> tuple[Array, float, float]:
    """Return the features along the line between the regions' means, its length, and that in deviations."""
    moments = region_moments(features.values, labels)
    mean, variance = mean_and_variance(moments)
    step = mean[0] - mean[1]
    field = sum(channel * np.float32(part) for channel, part in zip(features.values, step, strict=True))
    separation = math.sqrt(np.sum(step**2 / (np.average(variance, 0, moments[0]) + 1e-12)))
    return field, float(np.linalg.norm(step)), separation


def likelihood_ratio(features: FeatureImage, labels: Array) -> Array:
    """Return r under global Parzen densities, whose mean differs between any regions that differ at all."""
    estimator = Parzen().resolved(features).estimator(features)
    return compete(labels, estimator, estimator.encode(features))


def solidity(labels: Array, width: int) -> float:
    """Return the share of a mask's variance that blocks of this width keep: near 1 if its parts are wider."""
    inside, valid = block_means(np.stack([labels > 0, labels >= 0]), zoomed(labels.shape, width))
    share = float(inside.sum()) / max(float(valid.sum()), 1e-30)
    kept = float((inside * inside / np.maximum(valid, np.float32(1e-6))).sum()) / max(
        float(valid.sum()), 1e-30
    )
    return (kept - share * share) / max(share - share * share, 1e-30)
