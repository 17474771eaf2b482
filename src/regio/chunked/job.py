"""One call on a Dask array."""

from __future__ import annotations

from typing import Any

import dask

from ..errors import InputError
from ..image import Array, Image
from ..inputs import Layout, as_array
from ..job import Job, OnGrid
from ..parts import label
from ..regions.job import PartitionJob
from ..settings import Settings
from ..solvers import LevelSet
from . import parts, stencils, turns  # noqa: F401, they register the streamed versions
from .budget import Budget
from .namespace import Namespace, as_dask
from .workspace import Workspace


class _Chunked(OnGrid):
    """A job whose result holds Dask arrays, which read the workspace."""

    @classmethod
    def of(
        cls, image: Image, settings: Any, arrays: dict[str, Any], previous: Any, xp: Any, *more: Any
    ) -> Any:
        """Open the workspace of this very call, and go on as in memory."""
        facts = [image.channel_axis, image.spacing, image.units, image.rgb]
        earlier = previous and [dict(previous.settings), getattr(previous, "membership", None)]
        given = {name: as_array(array, name) for name, array in arrays.items() if array is not None}
        xp.work.open([image.array, image.valid, facts, settings, given, earlier])
        return super().of(image, settings, arrays, previous, xp, *more)  # type: ignore[misc]

    def _handed_back(self, array: Array) -> Array:
        return as_dask(self.xp.work, array, self.image.geometry.shape)


class ChunkedJob(_Chunked, Job):
    """One call of `segment`."""


class ChunkedPartitionJob(_Chunked, PartitionJob):
    """One call of `partition`."""


def namespace_for(image: Image, settings: Settings, device: str, workers: int | None) -> Namespace:
    """Refuse what cannot be done in blocks, and return the namespace of a new workspace."""
    if isinstance(settings.solver, LevelSet):
        raise InputError(
            "The level-set solver needs the whole image in memory. Use the solver 'primal-dual' or 'split'."
        )
    if device == "cuda":
        raise InputError("An image in chunks is segmented on the CPU. Leave out the device 'cuda'.")
    channels = 1 if image.channel_axis is None else image.array.shape[image.channel_axis]
    return Namespace(Workspace(Budget.of(channels, workers)))


def lazy_labels(mask: Array) -> Array:
    """Return the numbered parts of a Dask mask, as a Dask array."""
    checkpoint = dask.config.get("regio.checkpoint", None)
    xp = Namespace(Workspace(Budget.of(1, None)))
    with dask.config.set({"regio.checkpoint": checkpoint and f"{checkpoint}/labels"}):
        xp.work.open(mask)
    return as_dask(xp.work, label(Layout(mask.shape).array(mask, "mask", xp)), mask.shape)
