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

import types
from collections.abc import Callable
from typing import Any

LANES = 1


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
