"""An array that is a rule for reading any part of it.

Unlike a Dask array it has no chunks, so a task can read a block with its halo, or a sparse lattice,
through any chain of arithmetic, and pays for those voxels alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from numbers import Integral
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..compute.streaming import Streamed
from ..image import Array
from ..samples import Box
from .store import Store
from .tiling import Block, meeting, sizes
from .workspace import Workspace


class Field(NDArrayOperatorsMixin, Streamed):
    """Indexing, arithmetic and assignment make new rules; a reduction is a pass over the blocks.

    The last three axes are the grid. A part that is no larger than a block comes out as NumPy's, and
    what the core does with it then is what it does in memory. A part is a copy, never a view.

    Args:
        work: Where its passes run.
        shape: As NumPy's.
        dtype: As NumPy's.
        fetch: Returns the values at a slice for each axis, each with a start and a stop.
    """

    def __init__(self, work: Workspace, shape: tuple[int, ...], dtype: Any, fetch: Callable[[Box], Array]):
        self.work, self.shape, self.dtype, self.fetch = work, tuple(shape), np.dtype(dtype), fetch
        self.ndim, self.size = len(shape), math.prod(shape)
        self._range: Array | None = None

    @classmethod
    def on(cls, work: Workspace, store: Store) -> Field:
        """Return what a store holds."""
        return cls(work, store.shape, store.dtype, store.read)

    @classmethod
    def of(cls, work: Workspace, array: Array, shape: tuple[int, ...] | None = None) -> Field:
        """Return a field as it is now, or an array or a number as a field, perhaps repeated to a shape."""
        if not isinstance(array, Field):
            held = np.asarray(array)
            array = cls(work, held.shape, held.dtype, lambda key: held[key].copy())
        own, fetch = array.shape, array.fetch
        if shape is None or shape == own:
            return cls(work, own, array.dtype, fetch)
        return cls(
            work, shape, array.dtype, lambda key: np.array(np.broadcast_to(fetch(_fit(key, own)), sizes(key)))
        )

    @property
    def namespace(self) -> Any:
        from .namespace import Namespace

        return Namespace(self.work)

    def read(self, box: Box = ()) -> Array:
        """Return a box of the last axes as a new NumPy array. This is how a task reads."""
        return np.ascontiguousarray(self.fetch((*_whole(self.shape[: self.ndim - len(box)]), *box)))

    def settled(self) -> Array:
        """Return the field as a NumPy array if it is no larger than a block, or else itself."""
        if math.prod(self.shape[-3:]) > self.work.budget.voxels:
            return self
        return self.work.remember(self.read) if self.size else np.empty(self.shape, self.dtype)

    def over_blocks(self, task: Callable[[Array], Any], gather: Callable[[Iterator[Any]], Any]) -> Any:
        """Return what `gather` makes of a task's answer for each block's values."""
        tiling = self.work.tiling(self.shape)
        return self.work.run(lambda block: task(self.read(block.box)), tiling, gather)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        raise TypeError("A streamed array has no truth value.")

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise TypeError(
            "A streamed array does not fit in memory. Mark the function that needs it streamable."
        )

    def __getitem__(self, key: Any) -> Array:
        key = key if isinstance(key, tuple) else (key,)
        if key and isinstance(key[-1], Field):
            return self._where(key[-1])
        key, fetch = _spelt_out(key, self.shape), self.fetch
        kept = [part for part in key if not isinstance(part, int)]

        def fetch_part(wanted: Box) -> Array:
            asked, source = iter(wanted), []
            for part in key:
                taken = range(part, part + 1) if isinstance(part, int) else (part or range(1))[next(asked)]
                if part is not None:
                    source.append(slice(taken[0], taken[-1] + 1, taken.step))
            return fetch(tuple(source)).reshape(sizes(wanted))

        shape = tuple(1 if part is None else len(part) for part in kept)
        return Field(self.work, shape, self.dtype, fetch_part).settled()

    def _where(self, mask: Field) -> Array:
        """Return the values under a mask, block by block. They must be few."""

        def pick(block: Block) -> Array:
            return self.read(block.box)[..., mask.read(block.box)]

        return self.work.run(pick, self.work.tiling(mask.shape), lambda found: np.concatenate([*found], -1))

    def __setitem__(self, key: Any, value: Array) -> None:
        if isinstance(key, Field):
            self._become(elementwise(np.where, key, value, self))
            return
        box = [
            slice(r.start, r.stop) for r in _spelt_out(key if isinstance(key, tuple) else (key,), self.shape)
        ]
        before, inside = self.fetch, Field.of(self.work, value, sizes(tuple(box))).fetch

        def fetch(wanted: Box) -> Array:
            out, hits = before(wanted), [meeting(*pair) for pair in zip(wanted, box, strict=True)]
            if all(hits):
                target, source = zip(*filter(None, hits), strict=True)
                out[target] = inside(source)
            return out

        self.fetch, self._range = fetch, None

    def _become(self, other: Field) -> Field:
        self.fetch, self._range = other.astype(self.dtype).fetch, None
        return self

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
        if method != "__call__" or (out and not isinstance(out[0], Field)):
            return NotImplemented
        result = elementwise(partial(ufunc, **options), *inputs)
        return out[0]._become(result) if out else result

    def astype(self, dtype: Any) -> Field:
        fetch = self.fetch
        return Field(self.work, self.shape, dtype, lambda key: fetch(key).astype(dtype, copy=False))

    def copy(self) -> Field:
        return Field.of(self.work, self)

    def any(self) -> bool:
        return bool(self.min() or self.max())

    def all(self) -> bool:
        return bool((self if self.dtype == bool else self != 0).min())

    def min(self, axis: tuple[int, ...] | None = None) -> Array:
        return self._extremes(axis)[0].min(axis=None if axis is None else ())

    def max(self, axis: tuple[int, ...] | None = None) -> Array:
        return self._extremes(axis)[1].max(axis=None if axis is None else ())

    def _extremes(self, axis: tuple[int, ...] | None) -> Array:
        """Return the least and the greatest value over the grid, which one pass finds together."""
        grid = tuple(range(self.ndim))[-3:]
        if axis not in (None, grid):
            raise TypeError("A streamed array is reduced over its whole grid.")

        def widest(found: Iterator[Array]) -> Array:
            ranges = np.array([*found])
            return np.stack([ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)])

        if self._range is None:
            self._range = self.over_blocks(lambda values: (values.min(grid), values.max(grid)), widest)
        return self._range

    def sum(self, dtype: Any = None) -> Any:
        return self.over_blocks(np.count_nonzero if self.dtype == bool else partial(np.sum, dtype=dtype), sum)

    def mean(self, dtype: Any = np.float64) -> Any:
        return self.sum(dtype) / self.size


def elementwise(function: Callable[..., Array], *operands: Any) -> Field:
    """Return the field that a function makes of fields, arrays and numbers that broadcast together."""
    work = next(operand.work for operand in operands if isinstance(operand, Field))
    terms = [Field.of(work, term) if getattr(term, "ndim", 0) else term for term in operands]

    def apply(values_of: Callable[[Field], Array]) -> Array:
        return function(*(values_of(term) if isinstance(term, Field) else term for term in terms))

    shape = np.broadcast_shapes(*(term.shape for term in terms if isinstance(term, Field)))
    dtype = apply(lambda term: np.ones(1, term.dtype)).dtype
    return Field(work, shape, dtype, lambda key: apply(lambda term: term.fetch(_fit(key, term.shape))))


def from_boxes(work: Workspace, shape: tuple[int, ...], dtype: Any, make: Callable[[Box], Array]) -> Field:
    """Return the field whose values in any box of the grid, along all other axes, `make` computes."""
    return Field(work, shape, dtype, lambda key: make(key[-3:])[key[:-3]])


def saved(
    work: Workspace,
    shape: tuple[int, ...],
    dtype: Any,
    make: Callable[[Box], Array],
    halo: tuple[int, ...] = (0, 0, 0),
) -> Field:
    """Compute a field once, in a pass, from what `make` returns for each block with its halo."""
    store = Store(work, work.tiling(shape, halo), dtype, shape[:-3])

    def save(block: Block) -> None:
        padded = block.padded(halo, shape)
        inner = (slice(s.start - p.start, s.stop - p.start) for s, p in zip(block.box, padded, strict=True))
        store.write(block.place, make(padded)[(..., *inner)])

    work.run(save, store.tiling, nothing)
    return Field.on(work, store)


def nothing(answers: Iterator[Any]) -> None:
    """Gather a pass that only writes."""


def added(answers: Iterator[Array]) -> Array:
    """Gather a pass by adding up its answers."""
    return reduce(np.add, answers)


def _whole(shape: tuple[int, ...]) -> Box:
    return tuple(slice(0, n) for n in shape)


def _fit(key: Box, shape: tuple[int, ...]) -> Box:
    """Return the part of an operand that broadcasts to a part of the result."""
    pairs = zip(key[len(key) - len(shape) :], shape, strict=True)
    return tuple(slice(0, 1) if n == 1 else part for part, n in pairs)


def _spelt_out(key: tuple[Any, ...], shape: tuple[int, ...]) -> list[Any]:
    """Return an index as a range or an integer for each axis, and None for each new one."""
    key = key if any(part is ... for part in key) else (*key, ...)
    at = next(i for i, part in enumerate(key) if part is ...)
    missing = len(shape) + 1 - sum(part is not None for part in key)
    lengths, key = iter(shape), (*key[:at], *[slice(None)] * missing, *key[at + 1 :])
    if not all(isinstance(part, slice | Integral | None) for part in key):
        raise TypeError("A streamed array takes slices, integers, or a streamed mask.")
    return [None if part is None else range(next(lengths))[part] for part in key]
