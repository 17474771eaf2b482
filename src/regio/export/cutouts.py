"""The object on a transparent background, with a matted edge."""

from __future__ import annotations

from itertools import product
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..compute import to_host
from ..image import Array, Image
from .formats import check_export, check_shape
from .grids import unpack_with_image
from .pictures import channels_last, display_range, save_picture, to_colors

if TYPE_CHECKING:
    from ..result import Result

TILE = 192


def cutout(
    image: Image | Array, result: Result | Array, *, edge_width: int | None = None
) -> NDArray[np.uint8]:
    """Return the object of a 2D image as 8-bit RGBA.

    A pixel near the boundary is taken as a mixture of the object's and the background's colours
    nearby. Its opacity is the object's share, and the background's share is taken out of its colour,
    so that no fringe shows on a new background.

    Args:
        image: The image that was segmented. If it is not 8-bit grey or RGB, its contrast is stretched.
        result: A result or a mask.
        edge_width: How many pixels on either side of the boundary may be mixed; by default 3, or a
            thousandth of the longer side.
    """
    image, values, _ = unpack_with_image(image, result)
    check_shape("cutout", values.shape)
    shape = values.shape if values.ndim == 2 else tuple(np.delete(values.shape, values.shape.index(1)))
    mask = values.reshape(shape) != 0
    plane = channels_last(image).reshape(*shape, -1)
    as_stored = plane.dtype == np.uint8 and plane.shape[2] == 1
    colors = to_colors(plane, np.array([[0.0], [255.0]]) if as_stored else display_range(image))
    valid = np.ones(shape, bool) if image.valid is None else to_host(image.valid).reshape(shape)

    width = edge_width or max(3, round(max(shape) / 1000))
    halo = 4 * width
    rgba = np.dstack([colors, mask * np.uint8(255)])
    for corner in product(*(range(0, side, TILE) for side in shape)):
        tile = tuple(slice(start, start + TILE) for start in corner)
        around = tuple(slice(max(start - halo, 0), start + TILE + halo) for start in corner)
        within = tuple(slice(min(start, halo), min(start, halo) + TILE) for start in corner)
        if mask[around].any() and not mask[around].all():
            rgba[tile] = _matte(colors[around], mask[around], valid[around], width)[within]
    # What was cut away should not travel on, hidden, in the file.
    rgba *= rgba[..., 3:] > 0
    return rgba


def write_cutout(path: str | PathLike[str], image: Image | Array, result: Result | Array) -> None:
    """Write the `cutout` as PNG, TIFF or WebP, by the suffix of `path`."""
    check_export("cutout", path)
    save_picture(path, cutout(image, result))


def _matte(
    colors: NDArray[np.uint8], mask: NDArray[Any], valid: NDArray[Any], width: int
) -> NDArray[np.uint8]:
    """Solve ``color = alpha * front + (1 - alpha) * back`` within `width` of the boundary."""
    pure_front = ndimage.minimum_filter(mask, 2 * width + 1)
    pure_back = ~ndimage.maximum_filter(mask, 2 * width + 1)
    edge = ~pure_front & ~pure_back & valid
    front, front_variance = _nearby_color(colors, mask, pure_front, edge, width)
    back, back_variance = _nearby_color(colors, ~mask & valid, pure_back & valid, edge, width)

    # Least squares along the line between the two colours. Where they are too alike or too
    # uneven to tell the mixture, the softened mask decides.
    seen, contrast = colors[edge].astype(np.float32), front - back
    softened = ndimage.gaussian_filter(mask.astype(np.float32), width / 4)[edge]
    strength = np.square(contrast).sum(axis=1) + 1
    off_line = np.square(np.cross(seen - back, contrast)).sum(axis=1) / strength
    doubt = 4 * (front_variance + back_variance + off_line) + 16
    alpha = (((seen - back) * contrast).sum(axis=1) + doubt * softened) / (strength + doubt)
    # A share that a region's own unevenness could explain would leave specks along the edge.
    clear, solid = (np.clip(np.sqrt(v / strength), 0.03, 0.2) for v in (back_variance, front_variance))
    alpha = np.clip((alpha - clear) / (1 - clear - solid), 0, 1)[:, None]

    # What the mixture leaves unexplained is detail, of the object as far as the object is there.
    unexplained = seen - alpha * front - (1 - alpha) * back
    unmixed = front + unexplained * alpha / (alpha**2 + (1 - alpha) ** 2)
    rgba = np.dstack([colors, mask * np.uint8(255)])
    rgba[edge] = np.hstack([unmixed, 255 * alpha]).clip(0, 255).round()
    return rgba


def _nearby_color(
    colors: NDArray[np.uint8], region: NDArray[Any], pure: NDArray[Any], where: NDArray[Any], width: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a region's local mean colour and variance; its mixed pixels count only where it is thin."""
    weight = pure + np.float32(1e-3) * region
    red, green, blue = np.moveaxis(colors, 2, 0).astype(np.float32)
    moments = np.stack([np.ones_like(red), red, green, blue, red**2 + green**2 + blue**2]) * weight
    # Two box filters make a tent that reaches the pure pixels across the whole edge.
    for _ in range(2):
        ndimage.uniform_filter(moments, 3 * width | 1, output=moments, axes=(1, 2))
    total, *sums, squares = moments[:, where]
    total = np.maximum(total, 1e-9)
    mean = np.stack(sums, axis=1) / total[:, None]
    return mean, np.maximum(squares / total - np.square(mean).sum(axis=1), 0)
