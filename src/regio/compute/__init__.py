"""Kernels with one source for CPU threads and CUDA, and array code with one for memory and blocks."""

from .arrays import namespace, on_gpu, to_device, to_host
from .blocks import (
    all_of,
    any_of,
    blockwise,
    by_boxes,
    count_voxels,
    cut,
    full,
    is_lazy,
    loaded,
    on_demand,
    over_blocks,
    part_of,
    pasted,
    readable,
    stored,
    value_range,
)
from .kernels import host_kernel, kernel
from .language import LANES, accumulate, inline, lane, team, teams
from .threads import available_workers, share_out, use_workers

__all__ = [
    "LANES",
    "accumulate",
    "all_of",
    "any_of",
    "available_workers",
    "blockwise",
    "by_boxes",
    "count_voxels",
    "cut",
    "full",
    "host_kernel",
    "inline",
    "is_lazy",
    "kernel",
    "lane",
    "loaded",
    "namespace",
    "on_demand",
    "on_gpu",
    "over_blocks",
    "part_of",
    "pasted",
    "readable",
    "share_out",
    "stored",
    "team",
    "teams",
    "to_device",
    "to_host",
    "use_workers",
    "value_range",
]
