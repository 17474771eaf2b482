"""From a task's files to its result."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import io
from ..errors import InputError
from ..image import Array, Image
from ..io.header import SeveralFramesError
from ..io.prompts import read_field
from ..report import ARRAY_ARGUMENTS
from . import large
from .outputs import Products, check_options, check_output
from .regions import RegionProducts
from .series import FrameStack
from .tasks import Request, Task, describe, read_options
from .terminal import Progress, note

if TYPE_CHECKING:
    from ..result import Result


@contextmanager
def solved(
    task: Task, request: Request, progress: Progress, tables: Collection[str] = ()
) -> Iterator[Products | RegionProducts | FrameStack]:
    """Segment a task in memory, or in blocks if it does not fit. Its products last as long as the context.

    `tables` are those of a batch, for which the task is to give rows.
    """
    products: Products | RegionProducts | FrameStack | None = None
    try:
        if not large.is_asked_for(task, request):
            solve = _document if task.settings.outputs.get("ink") else _in_memory
            products = solve(task, request.machine, progress, tables)
    except io.TooLargeError:
        if find_spec("dask") is None:
            raise
    if products is not None:
        yield products
        return
    large.check_outputs(task, tables)
    image = read_image(task, lazy=True)
    with large.resumable(task, request):
        if task.settings.is_partition:
            yield _partitioned(task, image, request.machine, progress, lazy=True)
        else:
            yield large.LazyProducts(
                task, image, _segmented(task, image, request.machine, progress, lazy=True)
            )


def read_image(task: Task, lazy: bool = False) -> Image:
    """Read a task's image. The files of further channels share its axes, frame and voxel size."""
    options = read_options(task)
    shared = {name: value for name, value in options.items() if name not in ("series", "channel")}
    others = (io.read(path, **shared, lazy=lazy) for path in task.added_channels)
    return io.as_channels([io.read(task.source, **options, lazy=lazy), *others])


def _in_memory(
    task: Task, machine: Mapping[str, Any], progress: Progress, tables: Collection[str]
) -> Products | RegionProducts | FrameStack:
    try:
        image = read_image(task)
    except SeveralFramesError:
        return (_frame_by_frame if task.settings.is_partition else _time_series)(
            task, machine, progress, tables
        )
    if task.settings.is_partition:
        return _partitioned(task, image, machine, progress)
    return Products(task, image, _segmented(task, image, machine, progress))


def _time_series(
    task: Task, machine: Mapping[str, Any], progress: Progress, tables: Collection[str]
) -> FrameStack:
    from ..series.frames import segment_frames

    options = read_options(task)
    # Naming a frame could change what the other axes are taken for.
    frames = io.Frames(task.source, **options | {"axes": describe(task.source, options).axes})
    series = FrameStack(task, len(frames), tables)
    arguments = _arguments(task, frames[0], machine, lazy=False)
    progress.show("segmenting", 0)
    for index, result in enumerate(segment_frames(frames, **arguments)):
        assert result.image is not None
        series.add(Products(_reading(task, frame=index), result.image, result))
        progress.show(f"segmented frame {index}", 0.9 * (index + 1) / len(frames))
    return series


def _frame_by_frame(
    task: Task, machine: Mapping[str, Any], progress: Progress, tables: Collection[str]
) -> FrameStack:
    header = describe(task.source, read_options(task))
    series = FrameStack(task, header.frames, tables)
    for index in range(header.frames):
        own = _reading(
            task, frame=index, **({} if "channel_axis" in task.settings.read else {"axes": header.axes})
        )
        series.add(_partitioned(own, read_image(own), machine, progress))
    return series


def _document(
    task: Task, machine: Mapping[str, Any], progress: Progress, tables: Collection[str]
) -> Products | FrameStack:
    """Segment each page by itself, since paper and ink may change."""
    read = task.settings.read
    pages = io.list_pages(task.source)
    if "series" in read or "frame" in read:
        pages = [page for page in pages if page.series in (None, read.get("series", 0))]
    if "frame" in read or len(pages) < 2:
        image = io.read(task.source, **read_options(task))
        dpi = next((page.dpi for page in pages if page.frame == read.get("frame", 0)), None)
        return Products(task, image, _segmented(task, image, machine, progress), dpi)
    series = FrameStack(task, len(pages), tables)
    for page in pages:
        own = _reading(task, frame=page.frame, **({} if page.series is None else {"series": page.series}))
        image = io.read(task.source, **read_options(own))
        series.add(Products(own, image, _segmented(own, image, machine, progress), page.dpi))
    return series


def _reading(task: Task, **options: Any) -> Task:
    return replace(task, settings=replace(task.settings, read={**task.settings.read, **options}))


def _segmented(
    task: Task, image: Image, machine: Mapping[str, Any], progress: Progress, lazy: bool = False
) -> Result:
    arguments = _arguments(task, image, machine, lazy)

    from ..api import segment

    progress.show("segmenting", 0)
    return segment(image, **arguments, callback=lambda step: progress.show("segmenting", 0.9 * step.progress))


def _partitioned(
    task: Task, image: Image, machine: Mapping[str, Any], progress: Progress, lazy: bool = False
) -> RegionProducts:
    from ..api import partition

    arguments = _arguments(task, image, machine, lazy)
    progress.show("partitioning", 0)
    result = partition(
        image, **arguments, callback=lambda step: progress.show("partitioning", 0.9 * step.progress)
    )
    return RegionProducts(task, image, result)


def _arguments(task: Task, image: Image, machine: Mapping[str, Any], lazy: bool) -> dict[str, Any]:
    """Check a task against its image, and return the arguments of `segment` or `partition`."""
    check_options(task.settings, image.geometry)
    for kind, path in task.outputs.items():
        check_output(kind, path, task.settings, image.geometry)
    for remark in image.source.notes:
        note(f"Note: {task.title}: {remark}")
    files = {kind: path for kind, path in task.arrays.items() if kind in ARRAY_ARGUMENTS}
    arrays: dict[str, Any] = {}
    for kind in ("init", "seeds") if task.settings.is_partition else ():
        if kind in files:
            found = io.read_regions(files.pop(kind), image, lazy=lazy)
            arrays |= {kind: found.pop("seeds")} | {
                key: arrays.get(key, {}) | new for key, new in found.items()
            }
    if "names" in task.settings.outputs:
        arrays["names"] = task.settings.outputs["names"]
    arrays |= {kind: _read_array(kind, path, image, lazy) for kind, path in files.items()}
    if any(task.settings.points.values()):
        arrays["seeds"] = _with_points(arrays.get("seeds"), task.settings.points, image)
    return {**task.settings.segment, **arrays, **machine}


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
