"""Operations that are written once for an array in memory, and for a Dask array that does not fit there.

In memory the whole array is the one block. Arithmetic needs nothing from here. What does is whatever reads
a voxel's neighbours, or brings an answer to the caller: `regio.chunked` keeps those within a memory limit,
and saves them so that an interrupted run can resume. The last three axes of an array are its grid.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from ..image import Array, Box
from .arrays import namespace

Rule: TypeAlias = Callable[[Box], Array]
"""Returns an array's values in a box of its grid, along all other axes."""


_active: ContextVar[Any] = ContextVar("blocks", default=None)


@contextmanager
def use_blocks(blocks: Any) -> Iterator[None]:
    """Compute this thread's Dask arrays in a `regio.chunked` workspace. A task on one block uses None."""
    token = _active.set(blocks)
    try:
        yield
    finally:
        _active.reset(token)


def active_blocks() -> Any:
    """Return the workspace in use, or None."""
    return _active.get()


def is_lazy(array: Array) -> bool:
    """Return whether this is a Dask array."""
    return hasattr(array, "__dask_graph__")


def rule_of(array: Array) -> Rule | None:
    """Return the rule that `dask.array.from_array` was given, unless Dask has done more to the array."""
    source = array.dask.layers.get(f"original-{array.name}", {})
    return next((getattr(value, "rule", None) for value in source.values()), None)


def whole_grid(shape: tuple[int, ...]) -> Box:
    """Return the box of all voxels."""
    return tuple(slice(0, n) for n in shape)


def sizes(box: Box) -> tuple[int, ...]:
    """Return the shape of a box."""
    return tuple(len(range(s.start, s.stop, s.step or 1)) for s in box)


def padded(box: Box, halo: tuple[int, ...], shape: tuple[int, ...]) -> tuple[Box, Box]:
    """Return a box with a halo, within a grid, and the place of the box in that."""
    axes = zip(box, halo, shape, strict=True)
    outer = tuple(slice(max(s.start - h, 0), min(s.stop + h, n)) for s, h, n in axes)
    inner = (slice(s.start - o.start, s.stop - o.start, s.step) for s, o in zip(box, outer, strict=True))
    return outer, tuple(inner)


def part_of(array: Array | None, box: Box) -> Array:
    """Return a box of an array, contiguous and in memory, or None for None."""
    if array is None:
        return None
    if not is_lazy(array):
        return array[(..., *box)].astype(array.dtype, order="C", copy=False)
    if _active.get():
        return loaded(cut(array, box))
    rule = rule_of(array)
    return np.ascontiguousarray(rule(box) if rule else array[(..., *box)].compute(scheduler="sync"))


def cut(array: Array | None, box: Box) -> Array:
    """Return a box or a lattice of an array: in memory, unless it is more than a block."""
    if not is_lazy(array):
        return part_of(array, box)
    assert array is not None
    taken = [range(n)[s] for n, s in zip(array.shape[-3:], box, strict=True)]
    shape = (*array.shape[:-3], *map(len, taken))
    if shape == array.shape:
        return array
    if not (all(shape) and (rule_of(array) or active_blocks().is_large(shape))):
        return np.ascontiguousarray(loaded(array[(..., *box)]))
    source = readable(array)

    def rule(part: Box) -> Array:
        wanted = (indices[s] for indices, s in zip(taken, part, strict=True))
        return part_of(source, tuple(slice(r[0], r[-1] + 1, r.step) for r in wanted))

    return on_demand(shape, array.dtype, rule, math.prod(r.step for r in taken))


def loaded(array: Array) -> Array:
    """Return an array in memory. The caller knows it to be small, whatever the image's size."""
    return active_blocks().loaded(array) if is_lazy(array) else array


def stored(array: Array) -> Array:
    """Return an array that costs nothing more to read again, as one in memory does."""
    return active_blocks().stored(array) if is_lazy(array) else array


def readable(array: Array) -> Array:
    """Return an array of which any box is cheap to read. Dask would compute each chunk that it touches."""
    return stored(array) if is_lazy(array) and not rule_of(array) else array


def on_demand(shape: tuple[int, ...], dtype: Any, rule: Rule, weight: float = 1) -> Array:
    """Return the array that a rule gives. If that is in chunks, the rule runs whenever a part is read.

    Args:
        shape: As NumPy's.
        dtype: As NumPy's.
        rule: It reads `readable` arrays by `part_of`. Its box may have steps, unless the result is `stored`.
        weight: How many voxels it reads for each that it returns.
    """
    blocks = _active.get()
    return blocks.on_demand(shape, dtype, rule, weight) if blocks else rule(whole_grid(shape[-3:]))


def by_boxes(shape: tuple[int, ...], dtype: Any, rule: Rule, weight: float = 1) -> Array:
    """Return the array that a rule gives, computed once."""
    return stored(on_demand(shape, dtype, rule, weight))


def blockwise(function: Callable[..., Array], *arrays: Array, halo: tuple[int, ...] = (0, 0, 0)) -> Array:
    """Apply a function that looks no farther than `halo` from a voxel. Arrays but the first may be None."""
    if not is_lazy(arrays[0]):
        return function(*arrays)
    sources, grid = [*map(readable, arrays)], arrays[0].shape[-3:]
    corner = [min(n, 2) for n in grid]
    with use_blocks(None):
        probe = function(*(a if a is None else np.ones((*a.shape[:-3], *corner), a.dtype) for a in arrays))

    def rule(box: Box) -> Array:
        outer, inner = padded(box, halo, grid) if any(halo) else (box, ())
        return function(*(part_of(source, outer) for source in sources))[(..., *inner)]

    return (by_boxes if any(halo) else on_demand)((*probe.shape[:-3], *grid), probe.dtype, rule)


def over_blocks(
    function: Callable[..., Any], *arrays: Array, halo: tuple[int, ...] = (0, 0, 0), combine: Any = list
) -> Any:
    """Return what `combine` makes of ``function(box, *parts)`` for each block. The parts have the halo."""
    grid = arrays[0].shape[-3:]
    if not is_lazy(arrays[0]):
        return combine([function(whole_grid(grid), *arrays)])
    sources = [*map(readable, arrays)] if any(halo) else arrays

    def task(box: Box) -> Any:
        return function(box, *(part_of(source, padded(box, halo, grid)[0]) for source in sources))

    return active_blocks().run(task, grid, combine)


def full(shape: tuple[int, ...], value: Any, dtype: Any, like: Array) -> Array:
    """Return an array of one value, on the device of `like`."""
    xp, blocks = namespace(like), _active.get()
    if blocks and blocks.is_large(shape):
        return on_demand(shape, dtype, lambda box: np.full(sizes(box), value, dtype))
    return xp.full(shape, value, dtype) if value else xp.zeros(shape, dtype)


def pasted(array: Array, box: Box, values: Array) -> Array:
    """Return an array with other values in a box. In memory it is changed in place."""
    if not is_lazy(array):
        array[box] = values
        return array
    before, inside = readable(array), readable(values)

    def rule(wanted: Box) -> Array:
        out, target, source = part_of(before, wanted), [], []
        for part, held in zip(wanted, box, strict=True):
            indices = np.r_[part] - held.start
            first, last = np.searchsorted(indices, [0, held.stop - held.start])
            if first == last:
                return out
            target.append(slice(first, last))
            source.append(slice(indices[first], indices[last - 1] + 1, part.step))
        out = out.copy()
        out[tuple(target)] = part_of(inside, tuple(source))
        return out

    return on_demand(array.shape, array.dtype, rule)


def count_voxels(mask: Array) -> int:
    """Return how many voxels are not 0."""
    return over_blocks(lambda _, part: int(namespace(part).count_nonzero(part)), mask, combine=sum)


def any_of(mask: Array) -> bool:
    """Return whether some voxel is not 0."""
    return bool(loaded(mask.any()))


def all_of(mask: Array) -> bool:
    """Return whether no voxel is 0."""
    return bool(loaded(mask.all()))


def value_range(array: Array, valid: Array | None = None) -> tuple[float, float]:
    """Return the least and the greatest value of the valid voxels."""

    def ends(_: Box, part: Array, usable: Array | None) -> list[float]:
        part = part if usable is None else part[..., usable]
        return [float(part.min()), float(part.max())] if part.size else []

    found = np.concatenate(over_blocks(ends, array, valid))
    return float(found.min()), float(found.max())
