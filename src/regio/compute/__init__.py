"""Compiling and running kernels, on CPU threads or CUDA, from one source."""

from .arrays import namespace, on_gpu, to_device, to_host
from .kernels import LANES, accumulate, host_kernel, inline, kernel, lane, team, teams
from .streaming import by_boxes, loaded, part_of, pointwise, stored, streamable
from .threads import available_workers, share_out, use_workers

__all__ = [
    "LANES",
    "accumulate",
    "available_workers",
    "by_boxes",
    "host_kernel",
    "inline",
    "kernel",
    "lane",
    "loaded",
    "namespace",
    "on_gpu",
    "part_of",
    "pointwise",
    "share_out",
    "stored",
    "streamable",
    "team",
    "teams",
    "to_device",
    "to_host",
    "use_workers",
]
