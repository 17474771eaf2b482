"""The two densities that compete for each voxel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from ..compute import to_host
from ..core.configuration import from_json
from ..core.feature_image import FeatureImage
from ..errors import InputError
from ..export.grids import unpack_with_image
from ..image import Array, Image
from ..models import Adaptive, Parzen
from ..models.parzen import ABSENT
from ..models.windows import in_voxels
from ..pipeline.diagnostics import labelled_features, select_scales
from ..pipeline.inputs import Layout
from ..pipeline.segment_job import BOX_MARGIN

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..result import Result

REGIONS = {"object": "#009e60", "background": "#d6299e"}
_LAB_NAMES = {"lab": ["L*", "a*", "b*"], "lab+texture": ["L* / 2", "a*", "b*", "texture"]}
_BINS_PER_BANDWIDTH = 8
_MAX_BINS = 2**16
_REACH = 4  # standard deviations, beyond which a Gaussian is zero


def densities(
    image: Image | Array,
    result: Result,
    at: Sequence[float] | None = None,
    ax: Axes | Figure | None = None,
) -> Figure:
    """Draw the Parzen densities of the object and the background, in the features' own units.

    With several channels these are the marginal densities. The kernel is that of the result's model,
    or the default one if that model is Gaussian.

    Args:
        image: The image that was segmented.
        result: Its result. With a box, only the box and the margin that the model saw count.
        at: Array indices of a point, for the densities in the model's window around it. A model with
            no window has the same densities everywhere.
        ax: Axes to draw every channel on, or a figure to fill with one panel a channel. By default,
            a new figure.

    Raises:
        InputError: If the result holds one region only, or `at` is not in the image.
    """
    image, mask, _ = unpack_with_image(image, result)
    if "features" not in result.settings:
        raise InputError("A model from regio.fit has no densities to draw. Draw an overlay instead.")
    model, kind = from_json(result.settings["model"]), result.settings["features"]
    options = {"roi": voxels_seen(result), "features": kind, "spacing": result.settings.get("spacing")}
    if not 0 < np.count_nonzero(mask) < mask.size:
        raise InputError("The result holds one region only, so there are no two densities to draw.")
    _, features, labels = labelled_features(image, mask, **options)
    weights, title = [to_host(labels == 1), to_host(labels == 0)], "Global densities"
    point = None if at is None else _checked_point(at, mask.shape)
    if point is not None and model.window is not None:
        size = model.window
        if isinstance(size, Adaptive):
            size = float(select_scales(image, mask, size, **options)[point])
            if math.isnan(size):
                raise InputError(f"The model has no window at {point}. Choose a point nearer the object.")
        sigma = in_voxels(size, features.millimetres)
        window = _window(features, Layout(mask.shape).pick(point, 0), sigma)
        weights = _localised(weights, window, model.global_weight)
        title = f"Densities at {point}, window {sigma:.3g}"

    kernel = (model if isinstance(model, Parzen) else Parzen()).resolved(features)
    bandwidths = np.sqrt(np.diag(kernel.covariance(features.channels)))
    names = _channel_names(kind, features.channels)
    panels = _panels(ax, len(names))
    shared = len(set(panels)) < len(panels)
    styles = cycle(("-", "--", ":", "-.") if shared else "-")
    for channel, (panel, name, style) in enumerate(zip(panels, names, styles, strict=False)):
        values = (
            to_host(features.values[channel]) * np.float64(features.units[channel]) + features.zeros[channel]
        )
        levels, curves = _estimate(values, weights, bandwidths[channel])
        for (region, colour), curve in zip(REGIONS.items(), curves, strict=True):
            panel.plot(levels, curve, style, color=colour, label=f"{region}, {name}" if shared else region)
            panel.fill_between(levels, curve, color=colour, alpha=0.15, linewidth=0)
        panel.set(xlabel=", ".join(names) if shared else name)
    first = panels[0]
    if len(set(panels)) == 1:
        first.set(title=title, ylabel="density")
        first.legend(frameon=False)
    else:
        first.figure.suptitle(title)
        first.figure.legend(handles=list(first.lines), loc="outside lower center", ncols=2, frameon=False)
    return first.get_figure(root=True)


def voxels_seen(result: Result) -> NDArray[np.bool_] | None:
    """Return the voxels that entered the model's statistics, or None for all."""
    roi = None if result.roi is None else to_host(result.roi)
    if (box := result.settings.get("box")) is None:
        return roi
    margins = [math.ceil(BOX_MARGIN * (stop - start)) for start, stop in box]
    seen = np.zeros(result.geometry.shape, bool)
    seen[tuple(slice(max(a - m, 0), b + m) for (a, b), m in zip(box, margins, strict=True))] = True
    return seen if roi is None else seen & roi


def _checked_point(at: Sequence[float], shape: tuple[int, ...]) -> tuple[int, ...]:
    if np.shape(at) != (len(shape),) or not all(-0.5 <= i < n - 0.5 for i, n in zip(at, shape, strict=True)):
        raise InputError(f"`at` is {at!r}. Give an index for each axis, within the shape {shape}.")
    return tuple(round(index) for index in at)


def _window(features: FeatureImage, centre: tuple[int, ...], sigma: float) -> Array:
    z, y, x = (
        np.exp(-0.5 * ((np.arange(n) - middle) * step / sigma) ** 2)
        for n, middle, step in zip(features.shape, centre, features.spacing, strict=True)
    )
    return z[:, None, None] * y[:, None] * x


def _localised(regions: list[Array], window: Array, global_weight: float) -> list[Array]:
    """Weigh voxels as a local model does: a region that the window misses takes its global density."""
    local = [region * window for region in regions]
    totals = [max(float(weight.sum()), 1e-300) for weight in local]
    shares = [(1 - global_weight) * min(total / (float(ABSENT) * sum(totals)), 1) for total in totals]
    return [
        weight * (share / total) + region * ((1 - share) / np.count_nonzero(region))
        for region, weight, total, share in zip(regions, local, totals, shares, strict=True)
    ]


def _estimate(values: Array, weights: list[Array], bandwidth: float) -> tuple[Array, list[Array]]:
    """Return levels, and at each the density of the values under each weighting (Mory eq. 11)."""
    counted = (weights[0] > 0) | (weights[1] > 0)
    values = values[counted]
    low, high = values.min() - _REACH * bandwidth, values.max() + _REACH * bandwidth
    step = max(bandwidth / _BINS_PER_BANDWIDTH, (high - low) / _MAX_BINS)
    levels = low + step * np.arange(math.ceil((high - low) / step) + 1)
    bins = np.rint((values - low) / step).astype(np.intp)
    counts = [np.bincount(bins, weight[counted], len(levels)) for weight in weights]
    return levels, [
        gaussian_filter1d(count / (count.sum() * step), bandwidth / step, mode="constant") for count in counts
    ]


def _channel_names(kind: str, count: int) -> list[str]:
    if kind in _LAB_NAMES:
        return _LAB_NAMES[kind]
    names = ["intensity"] if count == 1 else [f"channel {channel}" for channel in range(count)]
    return [f"{name} (standardised)" for name in names] if kind == "standardised" else names


def _panels(place: Any, count: int) -> list[Any]:
    """Return the axes for each channel."""
    columns = math.ceil(count / 3)
    rows = math.ceil(count / columns)
    if place is None:
        from matplotlib import pyplot

        place = pyplot.figure(figsize=(3 + 3 * columns, 1.5 + 1.5 * rows), layout="constrained")
    if not hasattr(place, "add_subplot"):
        return [place] * count
    return [place.add_subplot(rows, columns, channel + 1) for channel in range(count)]
