"""One call on a Dask array."""

from __future__ import annotations

from functools import partial
from typing import Any

import dask
import numpy as np

from ..compute import part_of, readable
from ..compute.blocks import use_blocks
from ..core.components import label
from ..errors import InputError
from ..image import Array, Image
from ..pipeline.inputs import Layout, as_array
from ..pipeline.partition_job import PartitionJob
from ..pipeline.placement import OnGrid
from ..pipeline.segment_job import SegmentJob
from ..pipeline.settings import Settings
from . import components, passes  # noqa: F401, they register their versions for Dask arrays
from .arrays import following
from .budget import Budget
from .workspace import Workspace

# Whole chunks of the pyramids that are written from them, by the number of axes.
_RESULT_CHUNKS = {1: (1, 1, 2**21), 2: (1, 2048, 2048), 3: (128, 128, 256)}


def workspace_for(
    image: Image, settings: Settings, arrays: dict[str, Any], previous: Any, device: str, workers: int | None
) -> Workspace:
    """Refuse what cannot be done in blocks, and open the workspace of this very call."""
    if settings.solver.needs_whole_image:
        name = settings.solver.alias or type(settings.solver).__name__
        raise InputError(
            f"The {name} solver needs the whole image in memory. Use the solver 'primal-dual' or 'split'."
        )
    if device == "cuda":
        raise InputError("An image in chunks is segmented on the CPU. Leave out the device 'cuda'.")
    channels = 1 if image.channel_axis is None else image.array.shape[image.channel_axis]
    facts = [image.channel_axis, image.spacing, image.units, image.rgb]
    earlier = previous and [dict(previous.settings), getattr(previous, "membership", None)]
    given = {name: as_array(array, name) for name, array in arrays.items() if array is not None}
    work = Workspace(Budget.of(channels, workers))
    work.open([image.array, image.valid, facts, settings, given, earlier])
    return work


def _as_result(array: Array, shape: tuple[int, ...]) -> Array:
    """Return an array on the grid as a Dask array, of a shape that differs in axes of length 1."""
    source, chunks = readable(array), _RESULT_CHUNKS[max(sum(n > 1 for n in shape), 1)]
    return following(partial(part_of, source), array.shape, array.dtype, chunks, 1).reshape(shape)


def _lazy_labels(mask: Array) -> Array:
    checkpoint, work = dask.config.get("regio.checkpoint", None), Workspace(Budget.of(1, None))
    with dask.config.set({"regio.checkpoint": checkpoint and f"{checkpoint}/labels"}):
        work.open(mask)
    with use_blocks(work):
        return _as_result(label(Layout(mask.shape).array(mask, "mask", np)), mask.shape)


class _Chunked(OnGrid):
    """A job whose result holds Dask arrays, which read the workspace."""

    label_components = staticmethod(_lazy_labels)

    def _handed_back(self, array: Array) -> Array:
        return _as_result(array, self.image.geometry.shape)


class ChunkedSegmentJob(_Chunked, SegmentJob):
    """One call of `segment`."""


class ChunkedPartitionJob(_Chunked, PartitionJob):
    """One call of `partition`."""
