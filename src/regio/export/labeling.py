"""The parts of an object, with touching round ones told apart."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .. import parts
from ..image import Array, Geometry
from .grids import unpack

if TYPE_CHECKING:
    from ..result import Result

# A neck separates two parts if it is narrower than the smaller one by this share, and by a voxel.
NECK_DEPTH = 0.1


def label_parts(result: Result | Array, *, split: bool = False, geometry: Geometry | None = None) -> Array:
    """Number the parts of an object from 1.

    Args:
        result: A result or a mask.
        split: Cut parts at their necks, by a watershed of the distance to the background.
            That separates touching round objects and leaves elongated ones whole.
        geometry: The grid of a bare mask; its spacing says what is round.

    Returns:
        An integer array with the mask's shape, 0 on the background.
    """
    values, geometry = unpack(result, geometry)
    mask = values.astype(bool, copy=False)
    labels = parts.label(mask)
    if not split or not mask.any() or mask.all():
        return labels
    spacing = np.array(geometry.spacing or (1.0,) * mask.ndim)
    finest = spacing[np.array(mask.shape) > 1].min()
    tight = parts.bounding_box(mask if mask.ndim == 3 else mask[None])[-mask.ndim :]
    box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in tight)
    pieces = np.zeros(mask.shape, np.int32)
    pieces[box] = _split(labels[box], spacing / finest)
    return pieces


def as_labels(values: NDArray[Any]) -> NDArray[Any]:
    """Return a label image as it is, or number the parts of a mask (which may be 0 and 255)."""
    is_mask = values.dtype == bool or np.array_equal(values != 0, values == values.max(initial=1))
    return parts.label(values.astype(bool, copy=False)) if is_mask else values


def _split(labels: NDArray[Any], spacing: NDArray[Any]) -> NDArray[np.int32]:
    """Flood from every peak of the distance, then join the basins that no real neck divides."""
    from skimage.segmentation import watershed

    mask = labels > 0
    depth = _distance_to_background(mask, spacing)
    faces = ndimage.generate_binary_structure(mask.ndim, 1)
    peaks = mask & (depth == ndimage.maximum_filter(depth, footprint=faces))
    markers, num_peaks = ndimage.label(peaks)
    heights = np.zeros(num_peaks + 1)
    heights[markers[peaks]] = depth[peaks]
    basins = watershed(-depth, markers, mask=mask)
    owners = _join_shallow(heights.tolist(), *_saddles(basins, labels, depth))
    return np.unique(owners, return_inverse=True)[1].astype(np.int32)[basins]


def _distance_to_background(mask: NDArray[Any], spacing: NDArray[Any]) -> NDArray[np.float32]:
    # Asking SciPy for the distances themselves takes four times the memory.
    nearest = ndimage.distance_transform_edt(mask, spacing, return_distances=False, return_indices=True)
    squares = np.zeros(mask.shape, np.float32)
    indices: Any = np.indices(mask.shape, np.int32, sparse=True)
    for offset, index, side in zip(nearest, indices, spacing, strict=True):
        offset -= index
        squares += np.square(offset.astype(np.float32) * np.float32(side))
    return np.sqrt(squares, out=squares)


def _saddles(
    basins: NDArray[Any], labels: NDArray[Any], depth: NDArray[Any]
) -> tuple[list[int], list[int], list[float]]:
    """Return each pair of touching basins of one part and the depth where they meet, deepest first."""
    count = int(basins.max()) + 1
    cuts = {-1: slice(None, -1), 0: slice(None), 1: slice(1, None)}
    pairs, depths = [], []
    for step in product((-1, 0, 1), repeat=basins.ndim):
        if step > (0,) * basins.ndim:
            here, there = tuple(cuts[-s] for s in step), tuple(cuts[s] for s in step)
            differ = (basins[here] != basins[there]) & (labels[here] == labels[there])
            meet = np.unravel_index(np.flatnonzero(differ), differ.shape)
            pairs.append(basins[here][meet].astype(np.int64) * count + basins[there][meet])
            depths.append(np.minimum(depth[here][meet], depth[there][meet]))
    pair, level = np.concatenate(pairs), np.concatenate(depths)
    order = np.argsort(-level, kind="stable")
    order = order[np.sort(np.unique(pair[order], return_index=True)[1])]
    return (pair[order] // count).tolist(), (pair[order] % count).tolist(), level[order].tolist()


def _join_shallow(
    heights: list[float], first: list[int], second: list[int], levels: list[float]
) -> list[int]:
    """Return for each basin the one whose peak it belongs to."""
    parent = list(range(len(heights)))

    def owner(basin: int) -> int:
        while parent[basin] != basin:
            parent[basin] = basin = parent[parent[basin]]
        return basin

    for one, other, level in zip(first, second, levels, strict=True):
        lower, higher = sorted((owner(one), owner(other)), key=heights.__getitem__)
        if heights[lower] - level <= max(1.0, NECK_DEPTH * heights[lower]):
            parent[lower] = higher
    return [owner(basin) for basin in range(len(parent))]
