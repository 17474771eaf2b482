"""Tasks whose image does not fit in memory: read lazily, solved in blocks, and resumed if interrupted."""

from __future__ import annotations

import math
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..image import Array
from ..io.suffixes import names_zarr
from ..report import save_report
from .manifest import record_path
from .outputs import Products
from .parsing import flag
from .tasks import Request, Task, describe, read_options
from .terminal import said_once

_IN_ZARR = ("mask", "membership", "labels")


def is_asked_for(task: Task, request: Request) -> bool:
    """Return whether ``--scheduler`` or ``--max-memory`` rules out a run in memory."""
    if request.scheduler is None and request.max_memory is None:
        return False
    if find_spec("dask") is None:
        raise InputError("--max-memory and --scheduler need Dask. Install regio[dask].")
    from ..chunked.budget import bytes_in, held_memory, peak_bytes

    if request.max_memory is None:
        return True
    free = bytes_in(request.max_memory) - held_memory()
    options = read_options(task)
    header = describe(task.source, options)
    voxels = math.prod(map(header.length, header.spatial_axes))
    channels = (1 if "channel" in options else header.channels) + len(task.added_channels)
    return request.scheduler is not None or voxels * peak_bytes(channels) > free


def check_outputs(task: Task, tables: Collection[str]) -> None:
    """Refuse what cannot be made block by block, such as rows for a batch's table."""
    cause = f"{task.title!r} is too large for memory, or is to run on a cluster"
    if options := ["split"] * task.settings.split + list(task.settings.clean_up):
        raise InputError(f"{cause}, and {flag(options[0])} needs all of it at once. Drop that option.")
    for kind, path in (dict.fromkeys(tables, Path()) | dict(task.outputs)).items():
        if kind in _IN_ZARR and not names_zarr(path):
            raise InputError(f"{cause}, so its {kind} is written in chunks. End that name in .zarr.")
        if kind not in (*_IN_ZARR, "report", *["csv"] * task.settings.is_partition):
            raise InputError(f"{cause}, and {flag(kind)} needs all of it at once. Drop that option.")


@contextmanager
def resumable(task: Task, request: Request) -> Iterator[None]:
    """Set Dask up for a task, with a workspace beside its mask that stays until the task is done."""
    import dask

    from ..chunked.budget import Budget

    root = record_path(task.outputs["mask"]).absolute().with_suffix(".work")
    options: dict[str, Any] = {
        "regio.max-memory": request.max_memory,
        "regio.checkpoint": str(root),
        "regio.discard-other-work": True,
    }
    with ExitStack() as stack:
        if request.scheduler is not None:
            options["scheduler"] = stack.enter_context(closing(_client(request.scheduler)))
        stack.enter_context(dask.config.set(options))
        # Writing the outputs is Dask's own work, and keeps to the limit too.
        stack.enter_context(dask.config.set(num_workers=Budget.of(1, request.machine.get("workers")).blocks))
        stack.enter_context(
            said_once("regio.checkpoint", f"Note: {task.title}: going on from where an earlier run stopped.")
        )
        try:
            yield
        except InputError as error:
            if not isinstance(error.__cause__, OSError):  # a full disk can be put right, and the run resumed
                _remove(root)
            raise
    _remove(root)


def _remove(root: Path) -> None:
    shutil.rmtree(root, ignore_errors=True)
    with suppress(OSError):
        root.parent.rmdir()


def _client(address: str) -> Any:
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask's distributed package. Install regio[dask].")
    from distributed import Client

    try:
        # As the default, a client that failed to connect would stall all later work in this process.
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Give the address that `dask scheduler` printed."
        ) from error


class LazyProducts(Products):
    """A result in Dask arrays. Its components are numbered only to be written, and never measured."""

    @cached_property
    def labels(self) -> Array:
        return self.result.labels

    @property
    def has_parts(self) -> bool:
        return "labels" in self.task.outputs

    def write(self, kind: str, path: Path) -> None:
        if kind == "report":
            save_report(path, self.result, self.task.settings, None)
        else:
            super().write(kind, path)
