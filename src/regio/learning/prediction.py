"""A classifier on one image: the regions' costs, and how far they can be trusted."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..compute import namespace
from ..core.feature_image import FeatureImage
from ..image import Array, Box
from .bank import FeaturePyramid, columns_of, inside_of, normalised
from .classifier import Classifier
from .examples import drawn
from .exposure import Exposure
from .network import squashed

UNLIKE, _HALVING = 0.8, 0.9  # the `novelty` that gets a warning, and the one that halves the confidence
_MOST_COST = 4.0  # in nats, so that the boundary term can overrule a speck
_JUDGED, _FEWEST = 1500, 12  # voxels that stand for the image, and for a region in it
_TEMPERATURE = 1.7  # the network is too sure of itself by this much


def novelty_of(rows: Array, regions: Array, profiles: Array) -> float:
    """Return how far even the most familiar region is from its profile, in standard deviations."""
    sizes = np.bincount(regions)
    shifts = (
        (rows.compress(regions == k, axis=1).mean(axis=1) - profiles[k, 0]) / profiles[k, 1]
        for k in np.flatnonzero(sizes >= min(_FEWEST, sizes.max()))
    )
    return min(float(np.sqrt(np.mean(shift**2))) for shift in shifts)


class Prediction:
    """The costs are made tile by tile, and the features of a few voxels are kept on the way.

    Args:
        model: One for this image's axes and channels.
        image: Its own values, with a spacing in the model's `resolution`.
    """

    def __init__(self, model: Classifier, image: FeatureImage) -> None:
        self.model, self._xp = model, namespace(image.values)
        exposure, shading = Exposure.of(image)
        zero, unit, self._is_blank = exposure.scaling(model.learnt.exposure, model.rgb, len(model.regions))
        self._pyramid = FeaturePyramid.of(
            model.bank, image, normalised(model.bank, image, zero, unit, shading)
        )
        self._points = drawn(self._pyramid, image.valid, _JUDGED)
        self._rows = np.full((self._points.shape[1], len(columns_of(model.bank).kind)), np.nan, np.float32)

    def cost(self, box: Box) -> Array:
        """Return (K, Z, Y, X) costs, which are 0 for the likeliest region."""
        return self._xp.asarray(self._pyramid.by_tiles(self._tile_cost, len(self.model.regions), 1, box))

    def _tile_cost(self, tile: Box) -> Array:
        pyramid = self._pyramid
        features = pyramid.features(tile)
        if (inside := inside_of(self._points, tile)).any():
            self._rows[inside] = pyramid.interpolated(features, self._points[:, inside], nearest=True).T
        logits = self.model.learnt.network.dense(features, [*map(pyramid.ratios, range(len(features) - 1))])
        return np.minimum(logits.max(axis=0) - logits, np.float32(_MOST_COST), out=logits)

    @cached_property
    def _sample(self) -> tuple[Array, Array]:
        """The features and the logits of the few voxels."""
        if (missing := np.isnan(self._rows[:, 0])).any():  # a checkpoint or another process had their tiles
            self._rows[missing] = self._pyramid.at(self._points[:, missing], nearest=True).T
        return self._rows.T, self.model.learnt.network.logits(self._rows.T)

    @cached_property
    def novelty(self) -> float:
        """How unlike the painted images this one is."""
        (rows, logits), learnt = self._sample, self.model.learnt
        regions = logits.argmax(axis=0)
        if self._is_blank and np.bincount(regions).max() > 0.99 * len(
            regions
        ):  # an empty field is no stranger
            return 0.0
        return novelty_of(squashed(rows, learnt.network.gains), regions, learnt.profiles)

    def confidence(self, wanted: list[int]) -> float:
        """Return the mean Dice that is expected of some regions, from 0; or else of the commonest."""
        logits = self._sample[1]
        odds = np.exp((logits - logits.max(axis=0)) / _TEMPERATURE)
        chances, taken = odds / odds.sum(axis=0), logits.argmax(axis=0) == np.arange(len(logits))[:, None]
        dice = 2 * (chances * taken).sum(axis=1) / np.maximum(chances.sum(axis=1) + taken.sum(axis=1), 1e-9)
        seen = [k for k in wanted if taken[k].any()] or [taken.sum(axis=1).argmax()]
        return round(float(dice[seen].mean()) / (1 + (self.novelty / _HALVING) ** 8), 3)
