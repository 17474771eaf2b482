"""The objects in a mask: its connected parts, or those told apart where they touch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..core import components
from ..core.configuration import Count, Natural, validated
from ..errors import InputError
from ..image import Array, Geometry, Image
from .grids import channels_first, length_of, sides_of, unpack, unpack_with_image

if TYPE_CHECKING:
    from ..result import Result


def label_parts(
    result: Result | Array,
    *,
    split: bool = False,
    diameter: float | str | None = None,
    min_size: int | None = None,
    drop_border: bool = False,
    keep_largest: int | None = None,
    image: Image | Array | None = None,
    geometry: Geometry | None = None,
) -> Array:
    """Number the objects of a mask from 1.

    Args:
        result: A result or a mask.
        split: Separate touching objects, by their shape, size and brightness. Holes in an object are
            then part of it. Specks, under 0.3 of the typical diameter, are dropped, and so is debris:
            small things that in the image look like the background's texture.
        diameter: That of a typical object, for `split`, which it implies: voxels of the finest axis, or a
            length such as ``"8um"``. By default it is taken from the mask.
        min_size: Drop objects of fewer voxels, after splitting. It replaces the rules for specks and debris,
            and is by default that of a result.
        drop_border: Drop objects that touch the edge of the image.
        keep_largest: Keep only this many of the rest.
        image: What `split` takes brightness from; by default a result's own image.
        geometry: The grid of a bare mask; its spacing says what is round.

    Returns:
        An integer array with the mask's shape, 0 on the background.
    """
    image = getattr(result, "image", None) if image is None else image
    values, grid = unpack(result, geometry)
    if image is not None:
        image, _, own = unpack_with_image(image, result)
        grid = own if geometry is None else grid
    mask = values.astype(bool, copy=False)
    if (across := None if diameter is None else length_of("diameter", diameter, grid)) == 0:
        raise InputError("`diameter` must be over 0. Give that of a typical object.")
    if (split or across) and mask.any() and not mask.all() and mask.squeeze().ndim > 1:
        labels, least = _split(mask, grid, image, across)
        if min_size is None:
            min_size = getattr(result, "settings", {}).get("min_size") or None
    else:
        labels, least = components.label(mask), 0
        if not (min_size or drop_border or keep_largest is not None):
            return labels
    sizes = np.bincount(labels.ravel())
    sizes[0] = 0
    sizes[sizes < (least if min_size is None else validated("min_size", min_size, Natural))] = 0
    if drop_border:
        sizes[at_border(labels)] = 0
    if keep_largest is not None:
        sizes[np.argsort(-sizes, kind="stable")[validated("keep_largest", keep_largest, Count) :]] = 0
    return (np.cumsum(sizes > 0) * (sizes > 0)).astype(np.int32)[labels]


def at_border(labels: NDArray[Any]) -> NDArray[Any]:
    """Return the labels that touch the edge of the image."""
    return np.unique(np.concatenate([face.ravel() for face in components.faces(labels) or [labels]]))


def as_labels(values: NDArray[Any]) -> NDArray[Any]:
    """Return a label image as it is, or number the parts of a mask (which may be 0 and 255)."""
    is_mask = values.dtype == bool or np.array_equal(values != 0, values == values.max(initial=1))
    return components.label(values.astype(bool, copy=False)) if is_mask else values


def _split(
    mask: NDArray[Any], geometry: Geometry, image: Image | None, diameter: float | None
) -> tuple[Array, Array]:
    from ..splitting import split_objects

    tight = components.bounding_box(mask if mask.ndim == 3 else mask[None])[-mask.ndim :]
    # The margin holds some background, whose brightness is needed.
    box = tuple(
        slice(max(side.start - 8, 0), side.stop + 8) if length > 1 else 0
        for side, length in zip(tight, mask.shape, strict=True)
    )
    sides = sides_of(geometry)[np.array(mask.shape) > 1]
    channels = None if image is None else channels_first(image)[:, *box]
    labels = np.zeros(mask.shape, np.int32)
    radius = diameter and diameter / 2 / sides.min()
    labels[box], least = split_objects(mask[box], sides / sides.min(), channels, radius)
    return labels, least
