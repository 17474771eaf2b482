"""How the core stays one piece of code for arrays that do not fit in memory.

Such an array does elementwise arithmetic and reductions by itself. A function that needs more, such as
a voxel's neighbours, is marked `streamable`, and `regio.chunked` says how to apply it block by block.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from ..image import Array

P = ParamSpec("P")
T = TypeVar("T")
_VERSIONS: dict[Callable[..., Any], Callable[..., Any]] = {}


class Streamed:
    """An array that is only ever read in parts.

    Attributes:
        namespace: What stands in for NumPy to make and combine such arrays.
    """

    namespace: Any


def streamable(function: Callable[P, T]) -> Callable[P, T]:
    """Call the function's `streamed_version` instead, if a positional argument is `Streamed`.

    Samples count as their values.
    """

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        for argument in arguments:
            if isinstance(getattr(argument, "values", argument), Streamed):
                return _VERSIONS[call](*arguments, **options)
        return function(*arguments, **options)

    return call


def streamed_version(of: Callable[..., Any]) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Register how a `streamable` function works on `Streamed` arrays."""

    def register(version: Callable[P, T]) -> Callable[P, T]:
        _VERSIONS[of] = version
        return version

    return register


@streamable
def pointwise(function: Callable[..., Array], *arrays: Array) -> Array:
    """Apply a function in which no voxel depends on another. The last three axes are the grid."""
    return function(*arrays)


@streamable
def part_of(array: Array | None, box: tuple[slice, ...]) -> Array:
    """Return a box of an array's last axes in memory, or None for None. This is how `by_boxes` reads."""
    return None if array is None else array[(..., *box)].astype(array.dtype, order="C", copy=False)


@streamable
def by_boxes(
    source: Array, shape: tuple[int, ...], dtype: Any, make: Callable[[tuple[slice, ...]], Array]
) -> Array:
    """Return an array of this shape, of which `make` computes any box of the grid from a `source`."""
    return make(tuple(slice(0, n) for n in shape[-3:]))


@streamable
def loaded(array: Array) -> Array:
    """Return an array in memory. The caller knows it to be small, whatever the image's size."""
    return array


@streamable
def stored(array: Array) -> Array:
    """Return an array that costs nothing more to read again, as one in memory does."""
    return array
