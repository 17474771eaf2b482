"""How large blocks may be, and how many may be at work, within a limit on memory."""

from __future__ import annotations

from functools import cache
from typing import Annotated, Any, NamedTuple

import dask
import psutil
from dask.base import get_scheduler
from dask.utils import parse_bytes
from msgspec import Meta

from ..compute import available_workers
from ..core.configuration import validated
from ..errors import InputError
from ..io.limits import available_memory, working_bytes

_RESERVE = 220_000_000  # bytes that the compiler and the libraries take once the work has begun
_HEADROOM = 1.5  # for the input, the outputs and what the allocator holds back
_MOST_VOXELS = 2**23  # beyond this, halos cost little and fewer cores can share the work
_FAIR_VOXELS = 2**21  # under this, fewer and larger blocks are quicker than one for each thread
_LEAST_VOXELS = 2**19
SMALLEST_BLOCK = 2**17  # the views that automatic choices look at must fit in one


class Budget(NamedTuple):
    """The most voxels in a block with its halo, the blocks at work at once, and the threads of each."""

    voxels: int
    blocks: int
    threads: int

    @classmethod
    def of(cls, channels: int, workers: int | None) -> Budget:
        """Divide what Dask's settings allow: ``regio.max-memory``, or a cluster's smallest worker."""
        per_voxel = peak_bytes(channels)
        cores, client = workers or available_workers(), active_client()
        used, limit = held_memory(), dask.config.get("regio.max-memory", None)
        free = available_memory() // 2 if limit is None else bytes_in(limit) - used
        if limit is not None and free < per_voxel * _LEAST_VOXELS:
            least = used + per_voxel * _LEAST_VOXELS
            raise InputError(
                f"A memory limit of {bytes_in(limit) / 1e6:,.0f} MB is too low: this process alone "
                f"takes {used / 1e6:,.0f} MB. Allow at least {least / 1e6 + 20:,.0f} MB."
            )
        voxels = free // per_voxel
        blocks = 1 if client else min(max(voxels // _FAIR_VOXELS, 1), cores)
        voxels = min(voxels // blocks, _MOST_VOXELS)
        if client:
            voxels = min([voxels, *(size // per_voxel for size in _bytes_per_thread(client))])
        voxels = max(voxels, _LEAST_VOXELS)
        if (chosen := dask.config.get("regio.block-voxels", None)) is not None:
            voxels = validated(
                "regio.block-voxels",
                chosen,
                Annotated[int, Meta(ge=SMALLEST_BLOCK, description="2^17 or more")],
            )
        return cls(voxels, blocks, 1 if client else cores // blocks)


def peak_bytes(channels: int) -> int:
    """Return the bytes to allow for each voxel at work, where a limit must hold."""
    return int(_HEADROOM * working_bytes(channels))


def held_memory() -> int:
    """Return what this process takes besides the work itself, once it has loaded all that it will."""
    now = psutil.Process().memory_info().rss
    return int(max(now, min(now, _held_at_first()) + _RESERVE))


@cache
def _held_at_first() -> int:
    return int(psutil.Process().memory_info().rss)


def bytes_in(size: str | float) -> int:
    """Return a size such as ``"2GB"`` in bytes. A GB is 10^9 of them, and a GiB 2^30."""
    try:
        if any(map(str.isdigit, str(size))) and (count := int(parse_bytes(size))) > 0:
            return count
    except (ValueError, OverflowError):
        pass
    raise InputError(f"The memory limit {size!r} is not understood. Give a size such as 2GB or 800MB.")


def active_client() -> Any:
    """Return the `distributed` client that Dask would compute on, or None."""
    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "scheduler_info") else None


def _bytes_per_thread(client: Any) -> list[int]:
    # A worker pauses at 80% of its limit, and holds the same libraries as this process.
    return [
        int(0.75 * worker["memory_limit"] - 2 * _RESERVE) // worker["nthreads"]
        for worker in client.scheduler_info(n_workers=-1)["workers"].values()
        if worker["memory_limit"]
    ]
