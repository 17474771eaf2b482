"""One call on a Dask array."""

from __future__ import annotations

from typing import Any

from ..errors import InputError
from ..image import Image
from ..pipeline.inputs import as_array
from ..pipeline.settings import Settings
from . import components, passes  # noqa: F401, they register their versions for Dask arrays
from .budget import Budget
from .workspace import Workspace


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
