"""Pieces of a mask that each lie within one object: it is cut wherever it narrows or the image fades."""

from __future__ import annotations

import math

import numpy as np

from ..core import components
from ..core.distances import distance_to_background
from ..core.feature_image import FeatureImage
from ..core.filters import blurred
from ..core.sampling import lattice
from ..image import Array, Box
from .basins import Basins
from .cues import Typical
from .watershed import watershed

# Each blur in typical radii, and its least in voxels.
_OF_DEPTH, _FINE, _BROAD = (0.075, 1.1), (0.06, 0.7), (0.13, 1.3)
_HOLE = 0.15  # the greatest misfit. A disc's is 0 and a triangle's 0.19.
_MURKY = 0.3  # the background's median deviation, in the objects' contrast
_SAMPLE = 50_000


def oversegmented(
    mask: Array, spacing: Array, channels: Array | None, radius: float | None
) -> tuple[Array, Basins, Typical]:
    """Return the pieces, their graph, and a first idea of an object. See `split_objects`."""
    shape, grid = mask.shape, (1, *mask.shape)[-3:]
    mask, spacing = np.ascontiguousarray(mask).reshape(grid), np.r_[1.0, spacing][-3:]
    solid = _without_holes(mask, spacing)
    depth, extent = distance_to_background(solid, spacing), float(max(spacing * grid))
    np.minimum(depth, extent, out=depth)  # The holes may have been all the background.
    guess = float(min(radius or _radius(depth[solid], len(shape)), extent))

    def blur(field: Array, share: float, least: float) -> Array:
        on_grid = FeatureImage(field[None], spacing=tuple(spacing))
        return blurred(on_grid.values, on_grid, max(share * guess, least))[0]

    height = blur(depth, *_OF_DEPTH)
    pieces = watershed(height, solid.astype(np.int32), spacing)
    rarer = min(np.count_nonzero(mask), np.count_nonzero(~mask))
    sample = lattice(grid, _SAMPLE * mask.size / (rarer + _SAMPLE))
    light = None if channels is None else _brightness(channels.reshape(-1, *grid), mask, sample)
    fine = None if light is None else blur(light, *_FINE)
    # An image that hardly shows the mask, such as another stain, would only mislead.
    is_seen = fine is not None and bool(np.median(abs(fine[sample][~mask[sample]])) < _MURKY)
    if is_seen:
        broad = blur(light, *_BROAD)
        # Some of the depth keeps a bright rim from making pieces of its own.
        pieces = watershed(broad * np.sqrt(np.sqrt(height, out=height), out=height), pieces, spacing)
    else:
        fine = broad = np.zeros(grid, np.float32)
    basins = Basins.of(pieces, spacing, mask, depth, fine, broad)
    return pieces.reshape(shape), basins, Typical(guess, bool(radius), is_seen)


def _radius(depths: Array, ndim: int) -> float:
    """Return most of the radius of a ball with the same mean log depth: clumps are deeper than objects."""
    return 0.75 * math.exp(np.log(depths - 0.4).mean() + sum(1 / n for n in range(1, ndim + 1)))


def _without_holes(mask: Array, spacing: Array) -> Array:
    """Fill the enclosed background, but for the gaps between objects, which have concave sides."""
    enclosed = components.filled(mask) & ~mask
    if not enclosed.any():
        return mask
    holes, nothing = components.label(enclosed, corners=False), np.zeros(mask.shape, np.float32)
    found = Basins.of(holes, spacing, mask, nothing, nothing, nothing)
    is_hole = found.ellipsoids(found.sums)[0] < _HOLE
    is_hole[0] = False
    return mask | is_hole[holes]


def _brightness(channels: Array, mask: Array, box: Box) -> Array | None:
    """Return one channel on which the background is 0 and the object 1, or None if they look the same."""
    levels = np.zeros((len(channels), 2))
    for channel, level in zip(channels, levels, strict=True):
        values = channel[box].astype(float)
        sides = [values[side & np.isfinite(values)] for side in (~mask[box], mask[box])]
        level[:] = [*map(np.median, sides)] if all(map(len, sides)) else 0
    steps, brightness = levels[:, 1] - levels[:, 0], np.zeros(mask.shape, np.float32)
    if not steps.any():
        return None
    for channel, outside, weight in zip(channels, levels[:, 0], steps / (steps @ steps), strict=True):
        share = np.subtract(channel, outside, out=np.empty_like(brightness), casting="unsafe")
        np.multiply(share, np.float32(weight), out=share, where=(finite := np.isfinite(share)))
        np.add(brightness, share, out=brightness, where=finite)
    return brightness.clip(-1, 8, out=brightness)
