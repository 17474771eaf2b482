"""Gaussian regions: Chan-Vese, Zhu-Yuille, Brox-Cremers, and Yang's adaptive window."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, Self

import numpy as np

from ..compute.blocks import whole_grid
from ..core.configuration import NonNegative, Share
from ..core.feature_image import FeatureImage
from ..core.filters import sharpened
from ..errors import InputError
from ..image import Array
from .base import Estimator, Model, alone
from .local_gaussian import LocalGaussian
from .moments import region_moments
from .parameters import Parameters, costs_from, everywhere, parameters_of
from .quadratics import competition_factors, error_factors, evaluate_patch, global_estimate, with_lean
from .windows import Adaptive, Order

SCALES = (4.0, 8.0, 16.0, 32.0, 64.0)


@dataclass(frozen=True)
class Gaussian(Model):
    """Each region is a mean, constant or smooth, under Gaussian noise.

    Attributes:
        window: None for one mean per region. For local means, the window's standard deviation in
            voxels of the finest axis, a length such as ``"2mm"``, ``"adaptive"`` or an `Adaptive`.
        order: The order of the local polynomial: 0, 1 or 2. Auto is 0 with no window and 1 with one.
        variance: ``"shared"`` by both regions, all channels and the whole image, or ``"separate"``
            for each region, channel and window.
        global_weight: The share of the global estimate that is mixed into the local one.
        min_contrast: If given, the object's local mean differs from the background's by at least this
            share of their typical difference, and in the same direction. This keeps a local model from
            splitting the noise or texture of an empty area.
        lean: Moves the tie between the regions from halfway toward the mean of the more uniform one,
            dividing the way between them as their standard deviations to this power. Separate
            variances act much as 1 does, which takes in a blurred object's whole halo.
        sharpen: Adds this much of the difference between Gaussian blurs of 1 and 2 voxels to the image,
            which gives thin lines back the contrast that the optics took.
        exact_gradient: Include how the local estimates move with the contour (Brox and Cremers 2009).
            Needs a fixed window, order 0 and separate variance.
    """

    order: Order = "auto"
    variance: Literal["shared", "separate"] = "shared"
    _: KW_ONLY
    global_weight: Share = 0.0
    min_contrast: NonNegative | None = None
    lean: Share = 0.0
    sharpen: NonNegative = 0.0
    exact_gradient: bool = False
    alias = "gaussian"

    def __post_init__(self) -> None:
        super().__post_init__()
        fixed = isinstance(self.window, float | str)
        if self.exact_gradient and not (fixed and self.order == 0 and self.variance == "separate"):
            raise InputError(
                "The exact gradient is that of Brox and Cremers' energy. "
                "Use it with a fixed window, order=0 and variance='separate'."
            )

    def resolved(self, features: FeatureImage) -> Self:
        order: Order = (0 if self.window is None else 1) if self.order == "auto" else self.order
        window = self.window.resolved(SCALES, order) if isinstance(self.window, Adaptive) else self.window
        return replace(self, window=window, order=order)

    def estimator(self, features: FeatureImage) -> Estimator:
        if self.window is None and self.order:  # one polynomial for the image is an infinite window
            return LocalGaussian(replace(self, window=1e9), features)
        return _GlobalGaussian(self) if self.window is None else LocalGaussian(self, features)

    def fit(self, features: FeatureImage, labels: Array, count: int) -> Parameters:
        if self.exact_gradient or self.lean or self.min_contrast is not None:
            raise InputError(
                "`exact_gradient`, `lean` and `min_contrast` weigh an object against its background. "
                "Leave them out of a partition's model."
            )
        estimator = self.estimator(features)
        encoded = estimator.encode(features)
        totals = np.stack([region_moments(encoded.values, one)[:, 0] for one in alone(labels, count)], 1)
        if isinstance(estimator, LocalGaussian):
            patch = estimator.region_errors(encoded, labels, totals)
        else:
            patch = everywhere(features, error_factors(*global_estimate(totals, self.variance == "shared")))
        return parameters_of(patch, totals[0, :, 0] > 0, features)

    def cost(self, features: FeatureImage, parameters: Parameters) -> Array:
        encoded = sharpened(features.rescaled(parameters["zeros"], parameters["units"]), self.sharpen)
        return costs_from(parameters, encoded, evaluate_patch)


@dataclass(frozen=True)
class _GlobalGaussian(Estimator):
    model: Gaussian

    def encode(self, features: FeatureImage) -> FeatureImage:
        return sharpened(features, self.model.sharpen)

    def totals(self, features: FeatureImage, labels: Array) -> Array:
        return region_moments(features.values, labels)

    def cost(self, features: FeatureImage, labels: Array, totals: Array, out: Array) -> None:
        mean, variance = global_estimate(totals, self.model.variance == "shared")
        factors = competition_factors(with_lean(mean, totals, self.model.lean), variance)
        evaluate_patch(everywhere(features, factors), features.values, whole_grid(features.shape), out)
