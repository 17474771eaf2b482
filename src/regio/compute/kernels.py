"""One Python function, compiled by Numba for the CPU and by CuPy for CUDA.

A kernel's work is a number of independent items, usually rows. Teams share the items, and the lanes
of a team share the elements of an item::

    @kernel
    def double(first, last, array):
        for row in range(first + team(), last, teams()):
            for x in range(lane(), array.shape[1], LANES):
                array[row, x] *= TWO

    double(len(array), array)

On the CPU a thread is one team of one lane, and LLVM vectorises the inner loop. On CUDA a team is a
warp. Lanes may write to one place only through `accumulate`. Kernels keep to what both compilers
take: no allocation, no tuples as arguments, no chained comparison, no reliance on `and` stopping early,
and float32 constants.
"""

from __future__ import annotations

import hashlib
import logging
import types
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core import event

from .arrays import on_gpu
from .threads import share_out

LANES = 1
# Waking a thread costs about as much as a simple kernel spends on this many elements.
_GRAIN = 120_000
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}


class Inline:
    """A function that kernels call. Plain Python can call it too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)


inline = Inline


@inline
def team() -> int:
    """Return this team's number."""
    return 0


@inline
def teams() -> int:
    """Return the number of teams."""
    return 1


@inline
def lane() -> int:
    """Return this lane's number within its team."""
    return 0


@inline
def accumulate(array: Any, index: Any, value: Any) -> None:
    """Add to an element that other lanes may be adding to."""
    array[index] += value


def rebind(
    function: Callable[..., Any], names: dict[str, Any], translate: Callable[[Inline], Any]
) -> Callable[..., Any]:
    """Copy a function, with `names` over its globals and each `Inline` it calls translated."""
    scope = {**function.__globals__, **names}
    for name in function.__code__.co_names:
        if isinstance(scope.get(name), Inline):
            scope[name] = translate(scope[name])
    return types.FunctionType(function.__code__, scope, function.__name__)


def _ingredients(function: Callable[..., Any], names: dict[str, Any]) -> tuple[Any, ...]:
    """Return all that a function's machine code depends on, with that of its callees."""
    code, scope = function.__code__, {**function.__globals__, **names}
    found: list[Any] = [code.co_code, code.co_consts, code.co_names]
    for value in map(scope.get, code.co_names):
        if isinstance(value, Inline):
            found.append(_ingredients(value.function, names))
        elif isinstance(value, int | float) or getattr(value, "shape", None) == ():
            found.append(value)
    return tuple(found)


_inlined: dict[tuple[Any, ...], Any] = {}


def _for_cpu(function: Callable[..., Any], names: dict[str, Any], allocates: bool) -> Any:
    # Without Numba's runtime, passing an array to a callee costs no atomic reference count.
    options = {**_OPTIONS, "_nrt": allocates}

    def translate(callee: Inline) -> Any:
        key = (callee, allocates, _ingredients(callee.function, names))
        if key not in _inlined:
            bound = rebind(callee.function, names, translate)
            _inlined[key] = numba.njit(bound, **options, **_INLINED)
        return _inlined[key]

    bound = rebind(function, names, translate)
    # Numba's disk cache goes by name and knows nothing of callees or constants.
    bound.__qualname__ += "_" + hashlib.sha256(repr(_ingredients(function, names)).encode()).hexdigest()[:12]
    compiled = numba.njit(bound, **options)
    with suppress(RuntimeError):  # there is nowhere to write a cache
        compiled.enable_caching()
    return compiled


class Kernel:
    """A function of ``(first, last, array, ...)`` that runs where `array` lives."""

    def __init__(self, function: Callable[..., Any], **names: Any) -> None:
        self.function, self.names = function, names
        self.given = cache(self._given)
        self._cpu = cache(lambda: _for_cpu(function, names, allocates=False))

    def _given(self, **names: Any) -> Kernel:
        """Return the variant in which these globals, constants or inline functions, are replaced."""
        return Kernel(self.function, **{**self.names, **names})

    def __call__(self, count: int, *args: Any, work: float | None = None) -> None:
        """Run `count` items. `work` is their cost in simple element operations; by default, the
        size of the first array."""
        if on_gpu(args[0]):
            from .cuda import launch

            launch(self, count, args)
        else:
            compiled = self._cpu()
            pieces = int(args[0].size if work is None else work) // _GRAIN
            share_out(lambda first, last: compiled(first, last, *args), count, pieces)


kernel = Kernel


def host_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile serial work for the CPU alone, on first use. It may allocate and return."""
    compiled = cache(lambda: _for_cpu(function, {}, allocates=True))
    return lambda *args: compiled()(*args)


class _CompileLog(event.Listener):
    """Tells the logger ``regio.compile`` of each kernel that the disk cache did not have."""

    def on_start(self, event: Any) -> None:
        function = event.data["dispatcher"].py_func
        if str(function.__module__).startswith("regio."):
            logging.getLogger("regio.compile").info("compiling %s", function.__name__)

    def on_end(self, event: Any) -> None:
        """Only the start is news."""


event.register("numba:compile", _CompileLog())
