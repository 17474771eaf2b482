"""From a job's files to its result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import io
from ..errors import InputError
from ..image import Array, Image
from ..io.prompts import read_field
from . import large
from .jobs import Job, Request, read_options
from .outputs import Products, check_output
from .terminal import Progress, note

if TYPE_CHECKING:
    from ..result import Result


@contextmanager
def solved(job: Job, request: Request, progress: Progress, in_table: bool = False) -> Iterator[Products]:
    """Segment a job in memory, or in blocks if it does not fit. Its products last as long as the context."""
    image = None
    try:
        image = None if large.is_asked_for(job, request) else io.read(job.source, **read_options(job))
    except io.TooLargeError:
        if find_spec("dask") is None:
            raise
    if image is not None:
        yield Products(job, image, _segmented(job, image, request.machine, progress, lazy=False))
        return
    large.check_outputs(job, in_table)
    image = io.read(job.source, **read_options(job), lazy=True)
    with large.resumable(job, request):
        yield large.LazyProducts(job, image, _segmented(job, image, request.machine, progress, lazy=True))


def _segmented(job: Job, image: Image, machine: Mapping[str, Any], progress: Progress, lazy: bool) -> Result:
    for kind, path in job.outputs.items():
        check_output(kind, path, image.geometry)
    for remark in image.source.notes:
        note(f"Note: {job.title}: {remark}")
    arrays = {kind: _read_array(kind, path, image, lazy) for kind, path in job.arrays.items()}
    if any(job.settings.points.values()):
        arrays["seeds"] = _with_points(arrays.get("seeds"), job.settings.points, image)

    from ..api import segment

    progress.show("segmenting", 0)
    arguments = {**job.settings.segment, **arrays, **machine}
    return segment(image, **arguments, callback=lambda step: progress.show("segmenting", 0.9 * step.progress))


def _read_array(kind: str, path: Path, image: Image, lazy: bool) -> Array:
    readers = {"seeds": io.read_seeds, "roi": io.read_mask, "init": io.read_membership}
    return readers.get(kind, read_field)(path, image, lazy=lazy)


def _with_points(seeds: Array | None, points: Mapping[str, list[list[int]]], image: Image) -> Array:
    shape, axes = image.geometry.shape, image.geometry.axes
    if seeds is None:  # as lazy as the image
        grey = image.array if image.channel_axis is None else np.take(image.array, 0, image.channel_axis)
        seeds = np.zeros_like(grey, np.uint8)
    for label, side in enumerate(("object", "background"), start=1):
        for point in points.get(side, ()):
            text = ",".join(map(str, point))
            if len(point) != len(shape) or not all(0 <= i < n for i, n in zip(point, shape, strict=True)):
                limits = ", ".join(f"{axis} from 0 to {n - 1}" for axis, n in zip(axes, shape, strict=True))
                raise InputError(f"The point {text} is not in the image. Give {limits}, in that order.")
            if side == "background" and point in points.get("object", ()):
                raise InputError(f"The point {text} is given as both object and background. Drop one.")
            seeds[tuple(point)] = label
    return seeds
