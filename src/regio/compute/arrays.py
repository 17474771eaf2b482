"""Which device an array lives on, and moving it."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from typing import Any

import numpy as np

from ..errors import InputError
from ..image import Array


def on_gpu(array: Array) -> bool:
    """Return whether this is a CuPy array, without importing CuPy."""
    return type(array) is not np.ndarray and isinstance(
        array, getattr(sys.modules.get("cupy"), "ndarray", ())
    )


def namespace(array: Array) -> Any:
    """Return the module that works on this array: CuPy, or NumPy, which hands Dask's to Dask."""
    return sys.modules["cupy"] if on_gpu(array) else np


def device_of(array: Array) -> Any:
    """Return a context in which new arrays and kernels go to an array's own GPU, if it is on one."""
    return array.device if on_gpu(array) else nullcontext()


def to_host(array: Array) -> Array:
    """Return the array as NumPy's."""
    return array.get() if on_gpu(array) else np.asarray(array)


def to_device(array: Array, xp: Any) -> Array:
    """Return the array as `xp`'s, copying only if it lives elsewhere."""
    return to_host(array) if xp is np else xp.asarray(array)


def load_cupy() -> Any:
    """Return CuPy, once it is known to see a device."""
    try:
        import cupy
    except ImportError as error:
        raise InputError(
            "CUDA needs CuPy, which is not installed. Install regio[gpu], or use the device 'cpu'."
        ) from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise InputError(
            f"CuPy finds no CUDA device ({error}). Install an NVIDIA driver, or use the device 'cpu'."
        ) from error
    return cupy


# glibc hands freed memory back to the system until it has once freed a large block (see M_MMAP_THRESHOLD in
# mallopt(3)). Faulting those pages in again took most of a local model's time. This block is never touched.
np.empty(30_000_000, np.uint8)
