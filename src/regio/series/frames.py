"""Time series: one reading for all frames, or a prompt on the first that follows its object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..api import segment
from ..errors import InputError
from ..export.cleaning import with_mask
from ..image import Array, Image
from ..pipeline.inputs import as_image
from ..pipeline.settings import is_array
from ..result import Result
from .tracking import prompts_after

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
        seeds, box = prompts_after(last, image)
        if seeds.any():
            yield (last := segment(image, box=box, seeds=seeds, **others))
        else:
            empty = with_mask(last, np.zeros(seeds.shape, bool))
            yield replace(empty, image=image, warnings=(LOST,), confidence=None)
