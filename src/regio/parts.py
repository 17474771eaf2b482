"""Connected parts of a mask, and the clean-up that works on them."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np

from .compute import namespace, on_gpu, streamable
from .image import Array


def _ndimage(array: Array) -> Any:
    return import_module("cupyx.scipy.ndimage" if on_gpu(array) else "scipy.ndimage")


@streamable
def label(mask: Array, corners: bool = True) -> Array:
    """Number a mask's parts from 1, as int32. With `corners`, voxels need not share a face to join."""
    flat = mask.reshape([n for n in mask.shape if n > 1] or [1])
    return _ndimage(mask).label(flat, np.ones((3,) * flat.ndim) if corners else None)[0].reshape(mask.shape)


def faces(array: Array) -> list[Array]:
    """Return the first and last plane along each axis that is longer than 1."""
    return [
        array[(slice(None),) * axis + (end,)]
        for axis, n in enumerate(array.shape)
        if n > 1
        for end in (slice(1), slice(-1, None))
    ]


@streamable
def kept_parts(mask: Array, anchors: Array | None, seeded: Array | None, min_size: int) -> Array:
    """Return the parts that touch `anchors`, if given, and have `min_size` voxels or hold a seed."""
    xp, labels = namespace(mask), label(mask)
    keep = xp.bincount(labels.ravel()) >= min_size if min_size else xp.ones(int(labels.max()) + 1, bool)
    if anchors is not None:
        touched = xp.zeros_like(keep)
        touched[labels[anchors]] = True
        keep &= touched
    if seeded is not None:
        keep[labels[seeded]] = True
    keep[0] = False
    return keep[labels]


@streamable
def filled(mask: Array) -> Array:
    """Return the mask with the background that it encloses."""
    xp, labels = namespace(mask), label(~mask, corners=False)
    enclosed = xp.ones(int(labels.max()) + 1, bool)
    for face in faces(labels):
        enclosed[face] = False
    enclosed[0] = True
    return enclosed[labels]


@streamable
def bounding_box(mask: Array) -> tuple[slice, ...]:
    """Return the least box that holds a mask, which must not be empty."""
    xp = namespace(mask)
    rows = mask.any(axis=2)
    hits = (xp.flatnonzero(line) for line in (rows.any(axis=1), rows.any(axis=0), mask.any(axis=(0, 1))))
    return tuple(slice(int(hit[0]), int(hit[-1]) + 1) for hit in hits)
