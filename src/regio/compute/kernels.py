"""Compiling and running a kernel, on the CPU or on CUDA. `language` shows how to write one."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core import event

from .arrays import on_gpu
from .language import Inline, rebind
from .threads import share_out

# Waking a thread costs about as much as a simple kernel spends on this many elements.
_GRAIN = 120_000
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}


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
