"""Where the objects of one frame lie in the next, by template matching."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..compute import to_host
from ..core.components import label as label_components
from ..core.distances import distance_to_background
from ..core.problem import OBJECT
from ..errors import InputError
from ..export.grids import channels_first, sides_of
from ..image import Image
from ..result import Result

LEAST_LIKENESS = 0.4  # the correlation with an object's last appearance under which it is not there
LEAST_CONTRAST = 0.2  # likewise, the share of its last contrast
CORE = 0.6  # the share of an object's depth beyond which it seeds the next frame


def prompts_after(last: Result, image: Image) -> tuple[NDArray[np.uint8], tuple[slice, ...] | None]:
    """Return seeds in the core of each component of the last mask, where it now lies, and a box round all."""
    assert last.image is not None
    if image.geometry.shape != last.geometry.shape:
        raise InputError(
            f"The frames have the shapes {last.geometry.shape} and {image.geometry.shape}. Use one grid."
        )
    before, now = (np.nan_to_num(channels_first(one).mean(axis=0)) for one in (last.image, image))
    labels, seeds, corners = label_components(to_host(last.mask)), np.zeros(now.shape, np.uint8), []
    for label, tight in enumerate(ndimage.find_objects(labels), start=1):
        box = _widened(tight, 0.25, now.shape)
        if (shift := _shift(before, now, box)) is None:
            continue
        padding = [(int(side > 1),) * 2 for side in now.shape]
        depth = distance_to_background(np.pad(labels[box] == label, padding), sides_of(last.geometry))
        core = np.argwhere(depth >= CORE * depth.max()) - np.array(padding)[:, 0]
        ends = np.array([[side.start, side.stop] for side in box]).T + shift
        core += ends[0]
        seeds[tuple(core[((core >= 0) & (core < now.shape)).all(axis=1)].T)] = OBJECT
        corners.append(ends.clip(0, now.shape))
    if last.roi is not None:
        seeds *= to_host(last.roi).astype(bool)
    if not corners:
        return seeds, None
    return seeds, tuple(
        map(slice, np.min(corners, axis=(0, 1)).tolist(), np.max(corners, axis=(0, 1)).tolist())
    )


def _widened(box: Sequence[slice], share: float, shape: tuple[int, ...]) -> tuple[slice, ...]:
    margins = [round(share * (side.stop - side.start)) + 2 for side in box]
    return tuple(
        slice(max(side.start - margin, 0), min(side.stop + margin, length))
        for side, margin, length in zip(box, margins, shape, strict=True)
    )


def _shift(before: NDArray[Any], now: NDArray[Any], box: tuple[slice, ...]) -> NDArray[np.intp] | None:
    """Return how far the content of a box has moved, or None if nothing near it is like it."""
    from skimage.feature import match_template

    reach, sizes = _widened(box, 0.7, now.shape), np.array(before[box].shape)
    template, scene = (
        ndimage.gaussian_filter(part.astype(np.float64), 1) for part in (before[box], now[reach])
    )
    likeness = match_template(scene, template, pad_input=True, mode="edge")
    origin = [side.start - around.start for side, around in zip(box, reach, strict=True)] + sizes // 2
    shifts = np.moveaxis(np.indices(likeness.shape), 0, -1) - origin
    # Of two things that look alike, it is the nearer.
    best = np.unravel_index(
        (likeness - 0.3 * np.square(shifts / sizes).sum(axis=-1)).argmax(), likeness.shape
    )
    starts = origin - sizes // 2 + shifts[best]
    found = scene[tuple(map(slice, starts.clip(0), starts + sizes))]
    is_there = (
        likeness[best] >= LEAST_LIKENESS and likeness[best] * found.std() >= LEAST_CONTRAST * template.std()
    )
    return shifts[best] if is_there else None
