"""One call on a Dask array."""

from __future__ import annotations

from dataclasses import dataclass

import dask

from ..errors import InputError
from ..image import Array, Image
from ..inputs import Layout
from ..job import Job
from ..parts import label
from ..settings import Settings
from ..solvers import LevelSet
from . import parts, stencils, turns  # noqa: F401, they register the streamed versions
from .budget import Budget
from .namespace import Namespace, as_dask
from .workspace import Workspace


@dataclass(frozen=True, eq=False)
class ChunkedJob(Job):
    """A job whose result holds Dask arrays, which read the workspace."""

    def _handed_back(self, array: Array) -> Array:
        return as_dask(self.xp.work, array, self.image.geometry.shape)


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
    with dask.config.set({"regio.checkpoint": checkpoint and f"{checkpoint}/labels"}):
        xp = Namespace(Workspace(Budget.of(1, None)))
    return as_dask(xp.work, label(Layout(mask.shape).array(mask, "mask", xp)), mask.shape)
