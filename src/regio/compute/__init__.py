"""Kernels with one source for CPU threads and CUDA, and array code with one for memory and blocks."""

from .arrays import namespace, on_gpu, to_device, to_host
from .kernels import host_kernel, kernel
from .language import LANES, accumulate, inline, lane, team, teams
from .threads import available_workers, share_out, use_workers

__all__ = [
    "LANES",
    "accumulate",
    "available_workers",
    "host_kernel",
    "inline",
    "kernel",
    "lane",
    "namespace",
    "on_gpu",
    "share_out",
    "team",
    "teams",
    "to_device",
    "to_host",
    "use_workers",
]
