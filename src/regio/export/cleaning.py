"""Clean-up of a finished mask: margins, a choice of objects, and holes."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..compute import to_host
from ..core import components
from ..core.distances import distance_to_background
from ..image import Array, Geometry
from .distances import distance_to, nearest_background
from .grids import length_of, sides_of, unpack, xyz_axes
from .labeling import label_parts

if TYPE_CHECKING:
    from ..result import Result

_ROUNDING = 1 + 1e-5  # A margin of exactly so many voxels takes the last of them.


def clean_up(
    result: Result | Array,
    *,
    shrink: float | str = 0,
    grow: float | str = 0,
    fill_slices: bool = False,
    geometry: Geometry | None = None,
    **choices: Any,
) -> Array:
    """Shrink a mask, number and choose its objects, grow them, and fill them; in that order.

    Shrinking breaks thin bridges, so ``shrink="4mm", keep_largest=1, grow="4mm"`` frees an organ from what
    it leaked into.

    Args:
        result: A result or a mask.
        shrink: A margin to take off: voxels of the finest axis, or a length such as ``"2mm"``. The edge of
            the image is no boundary.
        grow: A margin to add, likewise. Objects stop where they meet, and at a result's roi.
        fill_slices: Fill what the mask encloses within each slice: the axial ones, if the orientation
            is known.
        geometry: The grid of a bare mask.
        **choices: Arguments of `label_parts`, such as `split`, `keep_largest` and `drop_border`.

    Returns:
        The objects, numbered from 1. ``labels > 0`` is the mask.
    """
    values, geometry = unpack(result, geometry)
    inward, outward = length_of("shrink", shrink, geometry), length_of("grow", grow, geometry)
    mask, sides = values.astype(bool, copy=False), sides_of(geometry)
    if inward and not mask.all():
        mask = distance_to_background(mask, sides) > inward * _ROUNDING
        result = with_mask(result, mask) if hasattr(result, "geometry") else mask
    labels = label_parts(result, geometry=geometry, **choices)
    if outward and labels.any():
        nearest = nearest_background(labels == 0, sides)
        labels = labels[tuple(nearest)] * (distance_to(nearest, sides) <= outward * _ROUNDING)
    if fill_slices:
        for plane in labels[None] if labels.ndim == 2 else np.moveaxis(labels, _slice_axis(geometry), 0):
            if (holes := components.filled(plane > 0) & (plane == 0)).any():
                plane[holes] = _enclosing(plane, holes)
    if (roi := getattr(result, "roi", None)) is not None:
        labels *= to_host(roi).astype(bool)
    return labels


def with_mask(result: Result, mask: NDArray[np.bool_]) -> Result:
    """Return a result with another mask, and a membership that agrees with it."""
    membership = to_host(result.membership)
    return replace(result, mask=mask, membership=np.where(mask == (membership > 0.5), membership, mask))


def _enclosing(plane: NDArray[Any], holes: NDArray[np.bool_]) -> NDArray[Any]:
    """Return the label nearest to each voxel of the holes."""
    return plane[tuple(nearest_background(plane == 0, np.ones(2))[:, holes])]


def _slice_axis(geometry: Geometry) -> int:
    if 1 in geometry.shape:
        return geometry.shape.index(1)
    if geometry.affine is None:
        return xyz_axes(geometry)[2]
    return int(np.argmax(abs(geometry.affine[2, :3]) / sides_of(geometry)))
