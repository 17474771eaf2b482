"""The papers' fields for a given mask: the competition, and each voxel's window."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from ..compute import namespace
from ..compute.arrays import device_of
from ..core.configuration import AUTO, Auto, validated
from ..core.feature_image import IGNORED, FeatureImage
from ..errors import InputError
from ..image import Array, Image
from ..models import Adaptive, Gaussian, Model
from ..models.base import compete
from ..models.local_gaussian import LocalGaussian
from ..result import Result
from ..terms import Features, natural_features
from .inputs import Layout, as_image, on_grid
from .placement import placed
from .settings import Settings


def _on_its_device(function: Callable[..., Array]) -> Callable[..., Array]:
    @wraps(function)
    def call(image: Array | Image, *arguments: Any, **options: Any) -> Array:
        with device_of(getattr(image, "array", image)):
            return function(image, *arguments, **options)

    return call


@_on_its_device
def competition(image: Array | Image, membership: Array | Result, model: Model, **options: Any) -> Array:
    """Return the field r = r1 - r2 for lambda = 1, never rescaled. Negative favours the object.

    Args:
        image: As for `segment`.
        membership: From 0 to 1, or a mask: what the model is fitted to.
        model: A `Gaussian` or a `Parzen`.
        **options: `roi`, `features`, `spacing` and `channel_axis`, as for `segment`. Outside the roi,
            r is NaN.
    """
    model = Settings.checked(model=model).model
    if not isinstance(model, Model):
        raise InputError("`competition` needs a model. Pass Gaussian(...) or Parzen(...).")
    checked, features, labels = labelled_features(image, membership, **options)
    estimator = model.resolved(features).estimator(features)
    out = compete(labels, estimator, estimator.encode(features))
    out[labels == IGNORED] = np.nan
    return out.reshape(checked.geometry.shape)


@_on_its_device
def select_scales(
    image: Array | Image, mask: Array | Result, window: Adaptive | None = None, **options: Any
) -> Array:
    """Return each voxel's window by LPA-ICI (Yang, section 3), estimated within the voxel's own region.

    Args:
        image: As for `segment`.
        mask: The regions.
        window: The scales, Gamma and order; by default those of ``Gaussian(window="adaptive")``.
        **options: `roi`, `features`, `spacing` and `channel_axis`, as for `segment`, or the fields of
            `Adaptive`.

    Returns:
        Standard deviations in voxels of the finest axis, with no maximum filter. NaN outside the roi.
    """
    fields = {
        name: options.pop(name) for name in ("scales", "gamma", "order", "min_scale") if name in options
    }
    if not isinstance(window, Adaptive | None):
        raise InputError(f"`window` is {window!r}. Pass Adaptive(...), or leave it out.")
    checked, features, labels = labelled_features(image, mask, **options)
    out = LocalGaussian(
        Gaussian(replace(window or Adaptive(), **fields)).resolved(features), features
    ).scales(features, labels)
    out[labels == IGNORED] = np.nan
    return out.reshape(checked.geometry.shape)


def labelled_features(
    image: Array | Image,
    membership: Array | Result,
    *,
    roi: Array | None = None,
    features: Any = AUTO,
    spacing: Any = None,
    channel_axis: Any = AUTO,
) -> tuple[Image, FeatureImage, Array]:
    """Return a checked image, its unclipped features, and a membership as the models take it."""
    if isinstance(membership, Result):
        roi, membership = membership.roi if roi is None else roi, membership.mask
    checked = as_image(image, channel_axis, spacing)
    xp, layout = namespace(checked.array), Layout(checked.geometry.shape)
    values, valid, _ = on_grid(checked, {"roi": roi}, xp)
    labels = layout.array(membership, "membership", xp)
    labels = (labels if labels.dtype.kind == "f" else labels > 0).astype(np.float32)
    present = labels if valid is None else labels[valid]
    if not (present.size and 0 <= present.min() < 1 and 0 < present.max() <= 1):
        raise InputError("The membership must lie from 0 to 1 and hold some of both regions, within the roi.")
    if (kind := validated("features", features, Auto | Features)) == AUTO:
        kind = natural_features(len(values), checked.rgb)
    kind.check(values, checked.rgb)
    return (
        checked,
        kind.of(placed(FeatureImage(values, valid), checked), robust=False),
        xp.ascontiguousarray(labels if valid is None else xp.where(valid, labels, np.float32(IGNORED))),
    )
