"""Kernels on CUDA: a team is a warp, and `cupyx.jit` translates the source."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import cupy
import numpy as np
from cupyx import jit

from . import language
from .language import Inline

WARP = 32
TEAMS_PER_BLOCK = 8

# CuPy reads the source, and remarks on regio's decorators and on its own novelty.
warnings.filterwarnings("ignore", "Decorator (kernel|inline) may not supported", RuntimeWarning, "cupyx")
warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental", FutureWarning, "cupyx")


def _team() -> Any:
    return np.int64(jit.blockIdx.x) * TEAMS_PER_BLOCK + np.int64(jit.threadIdx.y)


def _teams() -> Any:
    return np.int64(jit.gridDim.x) * TEAMS_PER_BLOCK


def _lane() -> Any:
    return np.int64(jit.threadIdx.x)


def _min(a: Any, b: Any) -> Any:
    least = a + b  # declares the type that holds both
    least = b
    if a < b:
        least = a
    return least


def _max(a: Any, b: Any) -> Any:
    most = a + b
    most = b
    if a > b:
        most = a
    return most


# CUDA's own min and max refuse integers of two types, such as an index and a length.
_EXTREMES = {"min": jit.rawkernel(device=True)(_min), "max": jit.rawkernel(device=True)(_max)}
_BUILT_IN = {
    language.team: jit.rawkernel(device=True)(_team),
    language.teams: jit.rawkernel(device=True)(_teams),
    language.lane: jit.rawkernel(device=True)(_lane),
    language.accumulate: jit.atomic_add,
}


@cache
def translate(kernel: Any) -> Any:
    """Return the kernel as a `cupyx.jit` kernel."""
    names = {**kernel.names, "np": cupy, "abs": cupy.abs, "LANES": WARP, **_EXTREMES}

    @cache
    def callee(function: Inline) -> Any:
        if function in _BUILT_IN:
            return _BUILT_IN[function]
        return jit.rawkernel(device=True)(language.rebind(function.function, names, callee))

    return jit.rawkernel()(language.rebind(kernel.function, names, callee))


def typed(count: int, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return a kernel's whole argument list. Python's integers are 64 bits wide, as in Numba."""
    return tuple(np.int64(arg) if type(arg) is int else arg for arg in (0, int(count), *args))


def launch(kernel: Any, count: int, args: tuple[Any, ...]) -> None:
    """Start one team per item, on the current stream."""
    if count:
        blocks = -(-int(count) // TEAMS_PER_BLOCK)
        translate(kernel)((blocks, 1, 1), (WARP, TEAMS_PER_BLOCK, 1), typed(count, args))


def replayable(launches: Callable[[], None]) -> Callable[[], None]:
    """Return a function that repeats these launches, on the same arrays, as one CUDA graph.

    The first call runs them plainly, since kernels must not compile during a capture.
    """

    @cache
    def graph() -> Any:
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            launches()
            return stream.end_capture()

    compiled = False

    def replay() -> None:
        nonlocal compiled
        if compiled:
            graph().launch(cupy.cuda.get_current_stream())
        else:
            launches()
            compiled = True

    return replay
