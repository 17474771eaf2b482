"""How large an image the memory that is free now can take."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import psutil

from ..errors import InputError

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


class TooLargeError(InputError):
    """The image does not fit in memory, though it may be segmented in chunks."""


def available_memory() -> int:
    """Return the bytes that this process may still take, within a container's or a job's limit."""
    return max(0, min([int(psutil.virtual_memory().available), *_cgroup_headroom()]))


def working_bytes(channels: int) -> int:
    """Return what segmenting takes per voxel, beyond the input."""
    return 40 + 8 * channels


def max_voxels(bytes_per_voxel: int = 1) -> int:
    """Return the size of the largest grey image that can be segmented in memory now."""
    return available_memory() // (bytes_per_voxel + working_bytes(1))


def check_fits(path: Path, shape: tuple[int, ...], bytes_per_voxel: int) -> None:
    """Raise `TooLargeError` unless memory holds so many bytes for each voxel of `shape`."""
    needed, available = math.prod(shape) * bytes_per_voxel, available_memory()
    if needed > available:
        raise TooLargeError(
            f"{path.name!r} is too large for memory: {' x '.join(map(str, shape))} voxels need "
            f"{needed / 1e9:,.1f} GB and {available / 1e9:,.1f} GB is free. Work in chunks, from Zarr, TIFF, "
            "npy or a folder of slices: install regio[dask] and run `regio segment IN -o OUT.zarr`, or call "
            "read(path, lazy=True)."
        )


def _cgroup_headroom() -> Iterator[int]:
    """Yield what is left under the limit of this process's control group and of each one above it."""
    if not _MEMBERSHIP.exists():
        return
    for line in _MEMBERSHIP.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers:
            root, files = _CGROUPS, ("memory.max", "memory.current", "inactive_file")
        elif "memory" in controllers.split(","):
            root = _CGROUPS / "memory"
            files = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
        else:
            continue
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            yield from _headroom(root / folder, *files)


def _headroom(folder: Path, limit_file: str, usage_file: str, cache_key: str) -> Iterator[int]:
    if not (folder / limit_file).exists() or (limit := (folder / limit_file).read_text().strip()) == "max":
        return
    # Usage counts cached files, which the kernel gives up on demand.
    stat = folder / "memory.stat"
    counters = dict(line.split() for line in stat.read_text().splitlines()) if stat.exists() else {}
    yield int(limit) - int((folder / usage_file).read_text()) + int(counters.get(cache_key, 0))
