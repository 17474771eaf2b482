"""Telling touching objects apart: a watershed cuts too often, and its basins are joined again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..core import components
from .basins import Basins, ball_radius, weighted_median
from .distances import distance_to_background

SMOOTHING = 0.15
"""Of depth and brightness, in typical radii."""

SEAM = 0.8
"""A valley is a seam if it has under this share of the brightness of its banks."""
_SEAM_REACH = 3  # voxels from its middle to a bank

SPECK = 0.3
"""An object whose radius is under this share of the typical one is a speck."""

OBJECT_COST = 0.03
"""The misfit, over a typical object's size, that one more object must save."""

SIZE_COST = 0.1
"""The misfit that an object e times the typical radius counts as."""


def split_objects(
    mask: NDArray[np.bool_], spacing: NDArray[Any], channels: NDArray[Any] | None, radius: float | None
) -> tuple[NDArray[Any], float]:
    """Return a mask's objects, with gaps in their numbers, and the voxels under which one is a speck.

    Brightness shows seams that the outline hides, but texture makes false ones. So each clump is cut with
    it, without it and not at all, and keeps the objects that are most like ellipsoids of the typical size.

    Args:
        mask: Neither empty nor full, with no axis of length 1.
        spacing: The voxel's sides, of which the least is 1.
        channels: The image, channels first; or None to go by shape alone.
        radius: That of a typical object, or None to take it from the mask.
    """
    cuts = list(watershed_basins(mask, spacing, channels, radius))
    if radius is None:
        guesses = [(basins, basins.typical_radius()) for _, basins in cuts]
        radius = min(guesses, key=lambda guess: _costs(guess[0].joined(guess[1])[1], guess[1]).sum())[1]
    clumps = components.label(cuts[0][0] > 0)
    labels, least = np.zeros(mask.shape, np.int32), np.full(clumps.max() + 1, np.inf)
    for pieces, basins in cuts:
        homes = np.zeros(len(basins.sums), np.intp)
        homes[pieces] = clumps
        whole = np.unique(homes, return_index=True)[1][homes]
        for owners, objects in (basins.joined(radius), (whole, basins.merged(whole))):
            costs = np.bincount(homes, _costs(objects, radius))
            numbers = np.where((costs < least)[homes] & (homes > 0), owners + labels.max(), 0)
            np.copyto(labels, cut := numbers.astype(np.int32)[pieces], where=cut > 0)
            least = np.minimum(least, costs)
    return labels, _voxels_in(SPECK * radius, spacing)


def _voxels_in(radius: float, spacing: NDArray[Any]) -> float:
    return (radius / ball_radius(spacing.prod(), len(spacing))) ** len(spacing)


def _costs(objects: Basins, radius: float) -> NDArray[np.float64]:
    typical = _voxels_in(radius, objects.spacing)
    sizes, excess = objects.sums[:, 0], np.log(np.maximum(objects.radii(objects.sums) / radius, 1))
    return sizes * (objects.misfit(objects.sums) + SIZE_COST * excess**2) + OBJECT_COST * typical * (
        sizes > 0
    )


def watershed_basins(
    mask: NDArray[np.bool_], spacing: NDArray[Any], channels: NDArray[Any] | None, radius: float | None
) -> Iterator[tuple[NDArray[np.int32], Basins]]:
    """Cut a mask without its holes where it narrows; and again where it has a dark seam or fades."""
    solid = mask | _holes(mask, spacing)
    depth = distance_to_background(solid, spacing)
    # A line has no width that could narrow, so all of it is one peak.
    lines = solid & ~components.kept_components(solid, depth > 1, None, 0)
    sigma = _smoothing(depth, radius) / spacing
    brightness = None if channels is None else _brightness(channels, mask)
    if brightness is not None:
        brightness[solid & ~mask] = 1
    seen = None if brightness is None else ndimage.gaussian_filter(brightness, sigma / 2)
    # Smoothed as much as brightness, depth would lose the peak of a small object beside a large one.
    pieces = _flooded(ndimage.gaussian_filter(depth, np.maximum(sigma / 2, 1 / spacing)), solid, lines)
    yield pieces, Basins.of(pieces, spacing, depth, seen)
    if brightness is None:
        return
    if (cores := solid & ~_seams(brightness, solid, spacing)).any():
        # Under the seams a trace of the old depth still leads to a peak.
        depth = np.maximum(distance_to_background(cores, spacing), depth / (2 * depth.max()))
        sigma = _smoothing(depth, radius) / spacing
    shape, light = (ndimage.gaussian_filter(field, sigma) for field in (depth, brightness))
    pieces = _flooded(shape * light.clip(0.1, None), solid, lines)
    basins = Basins.of(pieces, spacing, depth, ndimage.gaussian_filter(brightness, sigma / 2))
    yield pieces, replace(basins, rule="seams")


def _flooded(height: NDArray[Any], solid: NDArray[np.bool_], lines: NDArray[np.bool_]) -> NDArray[np.int32]:
    from skimage.segmentation import watershed

    height *= solid
    peaks = lines | (solid & (height == ndimage.maximum_filter(height, 3)))
    return watershed(-height, components.label(peaks), mask=solid, connectivity=solid.ndim)


def _seams(brightness: NDArray[Any], solid: NDArray[np.bool_], spacing: NDArray[Any]) -> NDArray[np.bool_]:
    """Return the narrow valleys of brightness that reach the outline, unlike the spots of a texture."""
    fine = ndimage.gaussian_filter(brightness, 0.8 / spacing)
    banks = ndimage.grey_closing(fine, (2 * np.ceil(_SEAM_REACH / spacing) + 1).astype(int))
    return components.kept_components(~solid | (fine < SEAM * banks), ~solid, None, 0)


def _holes(mask: NDArray[np.bool_], spacing: NDArray[Any]) -> NDArray[np.bool_]:
    """Return the enclosed background, but for the gaps between objects, which have concave sides."""
    holes = components.label(components.filled(mask) & ~mask, corners=False)
    found = Basins.of(holes, spacing, np.zeros(mask.shape, np.float32), None)
    # A disc's misfit is 0 and a triangle's 0.19.
    is_hole = found.misfit(found.sums) < 0.15
    is_hole[0] = False
    return is_hole[holes]


def _smoothing(depth: NDArray[np.float32], radius: float | None) -> float:
    """Return a sigma in voxels, from the radius or else from the peaks of depth."""
    if radius is None:
        heights = depth[(depth > 0) & (depth == ndimage.maximum_filter(depth, 3))]
        radius = weighted_median(heights, heights**2)
    return max(SMOOTHING * radius, 0.8)


def _brightness(channels: NDArray[Any], mask: NDArray[np.bool_]) -> NDArray[np.float32] | None:
    """Return one channel on which the background is 0 and the object 1, or None if they look the same."""
    brightness, contrast = np.zeros(mask.shape, np.float32), 0.0
    for channel in channels:
        finite = np.isfinite(channel)
        if (finite & mask).any() and (finite & ~mask).any():
            inside, outside = (float(np.median(channel[finite & side])) for side in (mask, ~mask))
            brightness += np.where(finite, channel.astype(np.float32) - outside, 0) * (inside - outside)
            contrast += (inside - outside) ** 2
    return (brightness / contrast).clip(-1, 8) if contrast else None
