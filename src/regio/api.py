"""The public calls."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from .compute import namespace, use_workers
from .compute.arrays import device_of, load_cupy
from .compute.blocks import is_lazy, use_blocks
from .core.configuration import AUTO, Count, validated
from .errors import InputError
from .image import Array, Image
from .io.trained_model import TrainedModel
from .pipeline.inputs import as_image
from .pipeline.partition_job import PartitionJob
from .pipeline.segment_job import SegmentJob
from .pipeline.settings import PartitionSettings, Settings, is_array
from .pipeline.trained import PaintedImage, learnt_from
from .result import Partition, Result, Step


def segment(
    image: Array | Image,
    *,
    box: Any = None,
    seeds: Array | None = None,
    init: Array | Result | None = None,
    roi: Array | Result | None = None,
    foreground: str = "auto",
    objects: str = "auto",
    model: Any = "auto",
    solver: Any = None,
    smoothness: float | str = "auto",
    edges: Any = "auto",
    prior: Any = "auto",
    features: Any = "auto",
    search: Any = "auto",
    intensity_range: tuple[float | None, float | None] | None = None,
    connected: bool | str = "auto",
    fill_holes: bool | None = None,
    min_size: int | None = None,
    spacing: Any = None,
    channel_axis: int | str | None = "auto",
    device: str = "auto",
    workers: int | None = None,
    max_num_iter: int | None = None,
    tol: float | None = None,
    callback: Callable[[Step], object] | None = None,
) -> Result:
    """Separate an object from its background.

    Args:
        image: A 2D or 3D NumPy, CuPy or Dask array with any number of channels, or what `read` returns.
        box: A slice for each spatial axis. All outside is background.
        seeds: Labels: 0 unknown, 1 object, 2 background. They are honoured exactly, but for object seeds
            that stray from the intensity range, which are left out.
        init: A mask or membership to start from; the object is the region that grows from it. An
            earlier result also brings its box, roi and settings, where these arguments are left alone.
        roi: Voxels outside it, like NaN voxels, enter no statistic and are never object.
        foreground: ``"bright"`` or ``"dark"``, against the surroundings. With a prompt it is one more
            cue, which the prompt can outweigh.
        objects: A hint: ``"thin"``, ``"small"`` or ``"large"``. With one of the first two, a box means
            all such things in it, and seeds mean those that they lie on.
        model: ``"auto"``, a `Gaussian`, a `Parzen`, or what `fit` returns, whose region 1 is the object.
        solver: ``"primal-dual"`` (the default), ``"split"``, ``"level-set"``, or a `PrimalDual`,
            `Split` or `LevelSet`.
        smoothness: The weight of boundary area, in faces of the finest voxel side, against r / std(r).
        edges: None, or an array that weighs the boundary.
        prior: None, or an array added to r; negative favours the object.
        features: ``"raw"``, ``"standardised"``, ``"lab"``, ``"lab+texture"``, or a `regio.terms.Features`.
        search: Where the loop starts and on which grids it runs, as `Result.settings` records it.
        intensity_range: The lowest and highest value that the object may have, on a grey image.
        connected: Keep only the components that touch the object seeds, or else `init`. Auto does so when
            seeds are the only prompt. With False, seeds ask for all that is like what they lie on.
        fill_holes: Fill the background that the object encloses. Off by default.
        min_size: Drop components of fewer voxels. Off by default.
        spacing: The voxel's size along each spatial axis. Only the ratios affect the mask.
        channel_axis: An axis, or None for grey. Auto takes a uint8 array that ends in 3 or 4 for colour.
        device: ``"cpu"`` or ``"cuda"``. Auto is where the array lives.
        workers: CPU threads; by default, all that the process may use. The mask does not depend on it.
        max_num_iter: The most model updates; 100 by default.
        tol: Stop when no more than this share of the voxels changes region; 1e-4 by default.
        callback: Called with each `Step`.

    Raises:
        InputError: If an argument is wrong. The message says which, and what to do.
    """
    steps = iterate(
        image, box=box, seeds=seeds, init=init, roi=roi, foreground=foreground, objects=objects,
        model=model, solver=solver, smoothness=smoothness, edges=edges, prior=prior, features=features,
        search=search, intensity_range=intensity_range, connected=connected, fill_holes=fill_holes,
        min_size=min_size, spacing=spacing, channel_axis=channel_axis, device=device, workers=workers,
        max_num_iter=max_num_iter, tol=tol, callback=callback,
    )  # fmt: skip
    return next(step for step in steps if step.stop_reason).result()


def iterate(image: Array | Image, **arguments: Any) -> Iterator[Step]:
    """Yield each `Step` of `segment`, which takes the same arguments. To cancel, stop iterating."""
    defaults = dict(segment.__kwdefaults__ or {})
    if unknown := arguments.keys() - defaults:
        raise TypeError(f"iterate() got an unexpected keyword argument {min(unknown)!r}")
    given = _given(arguments, defaults)
    previous = given["init"] if isinstance(given.get("init"), Result) else None
    if previous is not None:
        given = {**previous.settings, "search": AUTO, "roi": previous.roi, **given, "init": previous.mask}
    return _started(image, given, previous, Settings)


def partition(
    image: Array | Image | Sequence[Array | Image],
    count: int | None = None,
    *,
    seeds: Array | None = None,
    init: Array | Partition | None = None,
    roi: Array | Result | None = None,
    names: Sequence[str] | Mapping[int, str] | None = None,
    colours: Sequence[Any] | Mapping[int, Any] | None = None,
    model: Any = "auto",
    solver: Any = None,
    smoothness: float | str = "auto",
    edges: Any = "auto",
    features: Any = "auto",
    connected: bool | str = "auto",
    min_size: int | None = None,
    spacing: Any = None,
    channel_axis: int | str | None = "auto",
    device: str = "auto",
    workers: int | None = None,
    max_num_iter: int | None = None,
    tol: float | None = None,
    callback: Callable[[Step], object] | None = None,
) -> Partition:
    """Divide an image into any number of regions, up to 255.

    Args:
        image: As for `segment`; or a list of what `read` returns, which are the channels of one image.
        count: The number of phases to find with no seeds. They are numbered from the darkest, from 1.
        seeds: 0 for unknown, and a positive value for each region, which it keeps. They are honoured
            exactly. What lies far from all goes to the region whose strokes surround the others.
        init: An earlier result, or a label map. Seeds that contradict it correct it. With a model, it
            is where the loop starts. A result also brings its roi, names and settings.
        roi: Voxels outside it, like NaN voxels, enter no statistic and have the region 0.
        names: A name for each region in order, or for some by their values.
        colours: Likewise, each as ``"#rrggbb"`` or three numbers from 0 to 255.
        model: A `Gaussian` or a `Parzen`, which then runs to convergence from what ``"auto"`` finds.
            Or what `fit` returns, which brings its regions; seeds then only fix the voxels that they cover.
        solver: A `PrimalDual`, to set its accuracy.
        smoothness: The cost of a face of boundary, in nats. With seeds and no model it scales the usual
            cost, as for `segment`, and 2 is the default.
        edges: None, or an array that weighs the boundary.
        features: As for `segment`.
        connected: With seeds, keep only the components that they lie in, which is the default. With
            False, seeds ask for all that is like what they lie on.
        min_size: Give components of fewer voxels to the regions round them.
        spacing: As for `segment`, and so are `channel_axis`, `device` and `workers`.
        max_num_iter: With a model, the most updates; 100 by default.
        tol: With a model, stop when no more than this share of the voxels changes; 1e-4 by default.
        callback: Called with each `Step`.

    Raises:
        InputError: If an argument is wrong. The message says which, and what to do.
    """
    arguments = dict(  # noqa: C408
        count=count, seeds=seeds, init=init, roi=roi, model=model, solver=solver, smoothness=smoothness,
        edges=edges, features=features, connected=connected, min_size=min_size, spacing=spacing,
        channel_axis=channel_axis, device=device, workers=workers, max_num_iter=max_num_iter, tol=tol,
        callback=callback,
    )  # fmt: skip
    given = _given(arguments, {"count": None, **(partition.__kwdefaults__ or {})})
    if isinstance(image, list | tuple) and image and all(isinstance(each, Image) for each in image):
        from .io import as_channels

        image = as_channels(image)
    previous = given["init"] if isinstance(given.get("init"), Partition) else None
    if previous is not None:
        given = {**previous.settings, "roi": previous.roi, **given, "init": previous.regions}
    steps = _started(image, given, previous, PartitionSettings, names, colours)
    return next(step for step in steps if step.stop_reason).result()


def fit(
    image: Array | Image | Sequence[Array | Image],
    seeds: Array | Sequence[Array | None],
    *,
    roi: Array | Result | Sequence[Array | Result | None] | None = None,
    names: Sequence[str] | Mapping[int, str] | None = None,
    colours: Sequence[Any] | Mapping[int, Any] | None = None,
    spacing: Any = None,
    channel_axis: int | str | None = "auto",
    workers: int | None = None,
) -> TrainedModel:
    """Learn what painted regions look like, to find all of their kind here and in other images.

    While an earlier model of the same images is alive, their features are reused.

    Args:
        image: As for `segment`, or a list of such images, which have the same channels.
        seeds: 0 for unknown, and a positive value for each region; 1 is the object of `segment`. With a
            list of images, a list. An image need not show every region, and None stands for no strokes.
        roi: Voxels outside it enter no statistic. One for all images, or a list.
        names: A name for each region in order, or for some by their values. The model keeps them.
        colours: Likewise, as for `partition`.
        spacing: The voxel's size along each spatial axis, for all images or as a list for each.
        channel_axis: As for `segment`.
        workers: CPU threads. The model does not depend on it.

    Raises:
        InputError: If an argument is wrong. The message says which, and what to do.
    """
    workers = validated("workers", workers, Count | None)
    images: Any = image if _is_list(image) else [image]

    if not images:
        raise InputError("There is no image to learn from. Give at least one, with its strokes.")

    def each(name: str, value: Any, is_list: bool) -> list[Any]:
        if is_list and len(value) != len(images):
            raise InputError(
                f"There are {len(images)} images and {len(value)} of `{name}`. Give one for each."
            )
        return [*value] if is_list else [value] * len(images)

    strokes = each("seeds", seeds if _is_list(seeds) else [seeds], True)
    spacings = each(
        "spacing", spacing, isinstance(spacing, list | tuple) and not all(map(np.isscalar, spacing))
    )
    lessons: list[tuple[Callable[..., Any], PaintedImage]] = []
    for one, painted, within, sides in zip(
        images, strokes, each("roi", roi, _is_list(roi)), spacings, strict=True
    ):
        try:
            checked, blocks = as_image(one, channel_axis, sides), None
            arrays = {"seeds": painted, "roi": within.mask if isinstance(within, Result) else within}
            if is_lazy(checked.array):
                from .chunked import workspace_for

                blocks = workspace_for(checked, Settings(), arrays, None, AUTO, workers)
            run = partial(_guarded, workers, checked.array, blocks)
            lessons.append((run, run(PaintedImage.of, checked, arrays)))
        except InputError as error:
            raise InputError(f"Image {len(lessons) + 1}: " * (len(images) > 1) + str(error)) from error
    fields, examples = learnt_from(lessons, names, colours)
    model = TrainedModel(**fields)
    weakref.finalize(model, examples.clear)  # which keeps them until then
    return model


def _is_list(value: Any) -> bool:
    """Return whether this is a list of arrays, and not one array that is written as nested lists."""
    return isinstance(value, list | tuple) and not any(
        isinstance(item, list | tuple) or (np.isscalar(item) and not isinstance(item, str)) for item in value
    )


def _given(arguments: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that the caller did not leave alone."""
    return {
        name: value
        for name, value in arguments.items()
        if not (isinstance(value, str | None) and value == defaults[name])
    }


def _started(
    image: Any, given: dict[str, Any], previous: Any, kind: type[Settings], *more: Any
) -> Iterator[Step]:
    """Check the arguments, and begin the job that takes this kind of settings."""
    callback, workers = given.pop("callback", None), given.pop("workers", None)
    if callback is not None and not callable(callback):
        raise InputError(f"`callback` is {callback!r}. Give a function that takes a step.")
    workers = validated("workers", workers, Count | None)

    checked = as_image(image, given.pop("channel_axis", AUTO), given.get("spacing"))
    device = validated("device", given.pop("device", AUTO), Literal["auto", "cpu", "cuda"])
    arrays = {name: given.pop(name, None) for name in ("seeds", "init", "roi")}
    if isinstance(arrays["roi"], Result):
        arrays["roi"] = arrays["roi"].mask
    arrays |= {name: given[name] for name in ("edges", "prior") if is_array(given.get(name))}
    settings = kind.checked(**given)
    if settings.spacing is not None:
        settings = replace(settings, spacing=checked.spacing)
    blocks = None
    if is_lazy(checked.array):
        from .chunked import workspace_for

        blocks = workspace_for(checked, settings, arrays, previous, device, workers)
    begin, xp = SegmentJob.of if kind is Settings else PartitionJob.of, _namespace_for(checked.array, device)
    guarded = partial(_guarded, workers, checked.array)
    job = guarded(blocks, begin, checked, settings, arrays, previous, xp, *more)
    return _watched(job.steps(), guarded, blocks, callback)


def _watched(
    steps: Iterator[Step], guarded: Callable[..., Any], blocks: Any, callback: Any
) -> Iterator[Step]:
    def result_of(step: Step) -> Any:
        return guarded(blocks if step.stop_reason else blocks and blocks.aside(), step.result)

    while step := guarded(blocks, next, steps, None):
        step = replace(step, _build=cache(partial(result_of, step)))
        if step.stop_reason:
            step.result()
        if callback is not None:
            callback(step)
        yield step


def _guarded(
    workers: int | None, image: Array, blocks: Any, work: Callable[..., Any], *arguments: Any
) -> Any:
    """Do some work on the caller's threads, blocks and GPU, and say what to do if the GPU is too small."""
    cupy = sys.modules.get("cupy")
    full: Any = cupy.cuda.memory.OutOfMemoryError if cupy else ()
    try:
        with use_workers(workers), use_blocks(blocks), device_of(image):
            return work(*arguments)
    except full as error:
        raise InputError(
            f"The image does not fit in the GPU's memory ({error}). Use the chunked path: pass a Dask "
            "array, or run `regio segment IN -o OUT.zarr --max-memory SIZE`."
        ) from error


def _namespace_for(array: Array, device: str) -> Any:
    return namespace(array) if device == AUTO else np if device == "cpu" else load_cupy()
