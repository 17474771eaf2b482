"""From a job's files to its result."""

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
from .jobs import Job, Request, describe, read_options
from .outputs import Products, check_options, check_output
from .regions import RegionProducts
from .series import Series
from .terminal import Progress, note

if TYPE_CHECKING:
    from ..result import Result


@contextmanager
def solved(
    job: Job, request: Request, progress: Progress, tables: Collection[str] = ()
) -> Iterator[Products | RegionProducts | Series]:
    """Segment a job in memory, or in blocks if it does not fit. Its products last as long as the context.

    `tables` are those of a batch, for which the job is to give rows.
    """
    products: Products | RegionProducts | Series | None = None
    try:
        if not large.is_asked_for(job, request):
            solve = _document if job.settings.outputs.get("ink") else _in_memory
            products = solve(job, request.machine, progress, tables)
    except io.TooLargeError:
        if find_spec("dask") is None:
            raise
    if products is not None:
        yield products
        return
    large.check_outputs(job, tables)
    image = _read_image(job, lazy=True)
    with large.resumable(job, request):
        if job.settings.is_partition:
            yield _partitioned(job, image, request.machine, progress, lazy=True)
        else:
            yield large.LazyProducts(job, image, _segmented(job, image, request.machine, progress, lazy=True))


def _read_image(job: Job, lazy: bool = False) -> Image:
    """Read a job's image. The files of further channels share its axes, frame and voxel size."""
    options = read_options(job)
    shared = {name: value for name, value in options.items() if name not in ("series", "channel")}
    others = (io.read(path, **shared, lazy=lazy) for path in job.added_channels)
    return io.as_channels([io.read(job.source, **options, lazy=lazy), *others])


def _in_memory(
    job: Job, machine: Mapping[str, Any], progress: Progress, tables: Collection[str]
) -> Products | RegionProducts | Series:
    try:
        image = _read_image(job)
    except SeveralFramesError:
        return (_frame_by_frame if job.settings.is_partition else _time_series)(
            job, machine, progress, tables
        )
    if job.settings.is_partition:
        return _partitioned(job, image, machine, progress)
    return Products(job, image, _segmented(job, image, machine, progress))


def _time_series(job: Job, machine: Mapping[str, Any], progress: Progress, tables: Collection[str]) -> Series:
    from ..frames import segment_frames

    options = read_options(job)
    # Naming a frame could change what the other axes are taken for.
    frames = io.Frames(job.source, **options | {"axes": describe(job.source, options).axes})
    series = Series(job, len(frames), tables)
    arguments = _arguments(job, frames[0], machine, lazy=False)
    progress.show("segmenting", 0)
    for index, result in enumerate(segment_frames(frames, **arguments)):
        assert result.image is not None
        series.add(Products(_reading(job, frame=index), result.image, result))
        progress.show(f"segmented frame {index}", 0.9 * (index + 1) / len(frames))
    return series


def _frame_by_frame(
    job: Job, machine: Mapping[str, Any], progress: Progress, tables: Collection[str]
) -> Series:
    header = describe(job.source, read_options(job))
    series = Series(job, header.frames, tables)
    for index in range(header.frames):
        own = _reading(
            job, frame=index, **({} if "channel_axis" in job.settings.read else {"axes": header.axes})
        )
        series.add(_partitioned(own, _read_image(own), machine, progress))
    return series


def _document(
    job: Job, machine: Mapping[str, Any], progress: Progress, tables: Collection[str]
) -> Products | Series:
    """Segment each page by itself, since paper and ink may change."""
    read = job.settings.read
    pages = io.list_pages(job.source)
    if "series" in read or "frame" in read:
        pages = [page for page in pages if page.series in (None, read.get("series", 0))]
    if "frame" in read or len(pages) < 2:
        image = io.read(job.source, **read_options(job))
        dpi = next((page.dpi for page in pages if page.frame == read.get("frame", 0)), None)
        return Products(job, image, _segmented(job, image, machine, progress), dpi)
    series = Series(job, len(pages), tables)
    for page in pages:
        own = _reading(job, frame=page.frame, **({} if page.series is None else {"series": page.series}))
        image = io.read(job.source, **read_options(own))
        series.add(Products(own, image, _segmented(own, image, machine, progress), page.dpi))
    return series


def _reading(job: Job, **options: Any) -> Job:
    return replace(job, settings=replace(job.settings, read={**job.settings.read, **options}))


def _segmented(
    job: Job, image: Image, machine: Mapping[str, Any], progress: Progress, lazy: bool = False
) -> Result:
    arguments = _arguments(job, image, machine, lazy)

    from ..api import segment

    progress.show("segmenting", 0)
    return segment(image, **arguments, callback=lambda step: progress.show("segmenting", 0.9 * step.progress))


def _partitioned(
    job: Job, image: Image, machine: Mapping[str, Any], progress: Progress, lazy: bool = False
) -> RegionProducts:
    from ..api import partition

    arguments = _arguments(job, image, machine, lazy)
    progress.show("partitioning", 0)
    result = partition(
        image, **arguments, callback=lambda step: progress.show("partitioning", 0.9 * step.progress)
    )
    return RegionProducts(job, image, result)


def _arguments(job: Job, image: Image, machine: Mapping[str, Any], lazy: bool) -> dict[str, Any]:
    """Check a job against its image, and return the arguments of `segment` or `partition`."""
    check_options(job.settings, image.geometry)
    for kind, path in job.outputs.items():
        check_output(kind, path, job.settings, image.geometry)
    for remark in image.source.notes:
        note(f"Note: {job.title}: {remark}")
    files = {kind: path for kind, path in job.arrays.items() if kind in ARRAY_ARGUMENTS}
    arrays: dict[str, Any] = {}
    for kind in ("init", "seeds") if job.settings.is_partition else ():
        if kind in files:
            found = io.read_regions(files.pop(kind), image, lazy=lazy)
            arrays |= {kind: found.pop("seeds")} | {
                key: arrays.get(key, {}) | new for key, new in found.items()
            }
    if "names" in job.settings.outputs:
        arrays["names"] = job.settings.outputs["names"]
    arrays |= {kind: _read_array(kind, path, image, lazy) for kind, path in files.items()}
    if any(job.settings.points.values()):
        arrays["seeds"] = _with_points(arrays.get("seeds"), job.settings.points, image)
    return {**job.settings.segment, **arrays, **machine}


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
