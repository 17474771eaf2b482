"""Time series: one reading for all frames, or a prompt on the first that follows its object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from . import parts
from .api import segment
from .compute import to_host
from .errors import InputError
from .export.cleaning import with_mask
from .export.distances import distance_to_background
from .export.grids import channels_first, sides_of
from .image import Array, Image
from .inputs import as_image
from .problem import OBJECT
from .result import Result
from .settings import is_array

LEAST_LIKENESS = 0.4
"""The correlation with an object's last appearance under which it is not there."""

LEAST_CONTRAST = 0.2
"""Likewise, the share of its last contrast."""

CORE = 0.6
"""The share of an object's depth beyond which it seeds the next frame."""

LOST = "The object was not found in this frame, so the mask is empty."

_PROMPTS = ("box", "seeds", "init")


def segment_frames(frames: Sequence[Image | Array], **arguments: Any) -> Iterator[Result]:
    """Segment a time series, and yield the result of each frame.

    With no prompt, the first, middle and last frame are tried, and the surest one's settings serve all. A
    `box`, `seeds` or `init` is drawn on the first frame, and follows its object, which may move by about its
    own size between frames. A box with ``objects="thin"`` or ``"small"`` stays where it is.

    Args:
        frames: Images on one grid: `regio.io.Frames`, a list, or an array whose first axis is time.
        **arguments: As for `segment`. A `roi` holds for every frame.
    """
    if not len(frames):
        raise InputError("The time series has no frames. Pass at least one.")
    prompts = {name for name in _PROMPTS if arguments.get(name) is not None}
    is_field = prompts == {"box"} and arguments.get("objects") in ("thin", "small")
    return _followed(frames, arguments) if prompts and not is_field else _read_alike(frames, arguments)


def _read_alike(frames: Sequence[Image | Array], arguments: dict[str, Any]) -> Iterator[Result]:
    # The first frame may be too early to hold anything.
    indices = dict.fromkeys((len(frames) // 2, 0, len(frames) - 1))
    trials = (segment(frames[index], **arguments) for index in indices)
    surest = max(trials, key=lambda result: (bool(result.mask.any()), result.confidence or 0))
    arrays = {name: arguments[name] for name in ("edges", "prior") if is_array(arguments.get(name))}
    arguments = arguments | surest.settings | arrays
    for frame in frames:
        yield segment(frame, **arguments)


def _followed(frames: Sequence[Image | Array], arguments: dict[str, Any]) -> Iterator[Result]:
    yield (last := segment(frames[0], **arguments))
    others = {
        name: value for name, value in arguments.items() if name not in (*_PROMPTS, "search", "spacing")
    }
    for index in range(1, len(frames)):
        image = as_image(frames[index], arguments.get("channel_axis", "auto"), arguments.get("spacing"))
        seeds, box = _prompts_after(last, image)
        if seeds.any():
            yield (last := segment(image, box=box, seeds=seeds, **others))
        else:
            empty = with_mask(last, np.zeros(seeds.shape, bool))
            yield replace(empty, image=image, warnings=(LOST,), confidence=None)


def _prompts_after(last: Result, image: Image) -> tuple[NDArray[np.uint8], tuple[slice, ...] | None]:
    """Return seeds in the core of each part of the last mask, where it has moved to, and a box round all."""
    assert last.image is not None
    if image.geometry.shape != last.geometry.shape:
        raise InputError(
            f"The frames have the shapes {last.geometry.shape} and {image.geometry.shape}. Use one grid."
        )
    before, now = (np.nan_to_num(channels_first(one).mean(axis=0)) for one in (last.image, image))
    labels, seeds, corners = parts.label(to_host(last.mask)), np.zeros(now.shape, np.uint8), []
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
