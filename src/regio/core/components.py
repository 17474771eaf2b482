"""Connected components of a mask, and the clean-up that works on them."""

from __future__ import annotations

from functools import singledispatch
from importlib import import_module
from typing import Any

import numpy as np

from ..compute import namespace, on_gpu, to_host
from ..compute.arrays import device_of
from ..compute.blocks import blockwise, cut, loaded, over_blocks, stored, whole_grid
from ..image import Array, Box
from .boxes import hull, moved


def _ndimage(array: Array) -> Any:
    return import_module("cupyx.scipy.ndimage" if on_gpu(array) else "scipy.ndimage")


@singledispatch
def label(mask: Array, corners: bool = True) -> Array:
    """Number a mask's components from 1, as int32. With `corners`, voxels need not share a face to join."""
    flat = mask.reshape([n for n in mask.shape if n > 1] or [1])
    with device_of(mask):
        return (
            _ndimage(mask).label(flat, np.ones((3,) * flat.ndim) if corners else None)[0].reshape(mask.shape)
        )


def faces(array: Array) -> list[Array]:
    """Return the first and last plane along each axis that is longer than 1."""
    whole = whole_grid(array.shape)
    return [
        cut(array, (*whole[:axis], end, *whole[axis + 1 :]))
        for axis, n in enumerate(array.shape)
        if n > 1
        for end in (slice(1), slice(-1, None))
    ]


def _voxels_of(labels: Array, count: int, under: Array | None = None) -> Array:
    """Return how many voxels each number has, or how many of them lie under a mask."""

    def sizes_in(_: Box, part: Array, mask: Array | None) -> Array:
        found = part.ravel() if mask is None else part[mask]
        return (
            to_host(namespace(part).bincount(found, minlength=count + 1))
            if found.size
            else np.zeros(count + 1, int)
        )

    return over_blocks(sizes_in, labels, under, combine=sum)


def _chosen(labels: Array, keep: Array) -> Array:
    return stored(blockwise(lambda part: namespace(part).asarray(keep)[part], labels))


def kept_components(mask: Array, anchors: Array | None, seeded: Array | None, min_size: int) -> Array:
    """Return the components that touch `anchors`, if given, and have `min_size` voxels or hold a seed."""
    labels = label(mask)
    count = max(int(loaded(labels.max())), 1)
    keep = _voxels_of(labels, count) >= min_size if min_size else np.ones(count + 1, bool)
    if anchors is not None:
        keep &= _voxels_of(labels, count, anchors) > 0
    if seeded is not None:
        keep |= _voxels_of(labels, count, seeded) > 0
    keep[0] = False
    return _chosen(labels, keep)


def filled(mask: Array) -> Array:
    """Return the mask with the background that it encloses."""
    labels = label(~mask, corners=False)
    enclosed = np.ones(max(int(loaded(labels.max())), 1) + 1, bool)
    for face in faces(labels):
        for found in over_blocks(lambda _, part: np.unique(to_host(part)), face):
            enclosed[found] = False
    enclosed[0] = True
    return _chosen(labels, enclosed)


def bounding_box(mask: Array) -> Box:
    """Return the least box that holds a mask, which must not be empty."""

    def bounds(box: Box, part: Array) -> Box | None:
        rows = part.any(axis=2)
        lines = rows.any(axis=1), rows.any(axis=0), part.any(axis=(0, 1))
        hits = [np.flatnonzero(to_host(line)).tolist() for line in lines]
        return moved(tuple(slice(hit[0], hit[-1] + 1) for hit in hits), box) if hits[0] else None

    return hull(filter(None, over_blocks(bounds, mask)))
