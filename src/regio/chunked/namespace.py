"""What stands in for NumPy where the core meets a `Field`, and the ways to and from Dask's arrays."""

from __future__ import annotations

import math
import uuid
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

from ..compute import to_host
from ..image import Array
from ..inputs import is_lazy
from ..samples import Box
from .arrays import Field, elementwise
from .store import Store
from .tiling import Block, Tiling, indices
from .workspace import Workspace, piece

# Whole chunks of the pyramids that are written from them.
_RESULT_CHUNKS = {1: (2**21,), 2: (2048, 2048), 3: (128, 128, 256)}


class Namespace:
    """Arrays larger than a block are fields, and the rest are NumPy's."""

    def __init__(self, work: Workspace) -> None:
        self.work = work

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np, name)

    def _is_large(self, shape: Sequence[int]) -> bool:
        return math.prod(shape[-3:]) > self.work.budget.voxels

    def asarray(self, array: Any, dtype: Any = None) -> Array:
        """Copy a large array into the workspace, so that its source is decoded or computed only once."""
        if not isinstance(array, Field) and self._is_large(np.shape(array)):
            array = _copied(self.work, array if is_lazy(array) else da.from_array(to_host(array), name=False))
        if isinstance(array, Field):
            return array if dtype is None else array.astype(dtype)
        return np.asarray(to_host(array.compute() if is_lazy(array) else array), dtype)

    def full(self, shape: tuple[int, ...], value: Any, dtype: Any = None) -> Array:
        if self._is_large(shape):
            return Field.of(self.work, np.array(value, dtype), tuple(shape))
        return np.full(shape, value, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: Any = float) -> Array:
        return self.full(shape, 0, dtype)

    def ones(self, shape: tuple[int, ...], dtype: Any = float) -> Array:
        return self.full(shape, 1, dtype)

    def zeros_like(self, array: Array, dtype: Any = None) -> Array:
        return self.zeros(array.shape, dtype or array.dtype)

    def where(self, *operands: Any) -> Array:
        return elementwise(np.where, *operands) if _any_field(operands) else np.where(*operands)

    def clip(self, array: Array, low: Any, high: Any, out: Array = None) -> Array:
        return np.minimum(np.maximum(array, low), high, out=out)

    def copyto(self, target: Array, source: Array, where: Array) -> None:
        target[...] = self.where(where, source, target)

    def count_nonzero(self, array: Array) -> int:
        return int((array if array.dtype == bool else array != 0).sum())

    def flatnonzero(self, array: Array) -> Array:
        if not isinstance(array, Field):
            return np.flatnonzero(array)

        def find(block: Block) -> Array:
            points = np.argwhere(array.read(block.box)) + block.origin
            return np.ravel_multi_index(tuple(points.T), array.shape)

        return self.work.run(find, self.work.tiling(array.shape), lambda found: np.sort(np.hstack([*found])))

    def stack(self, arrays: Sequence[Array]) -> Array:
        if not _any_field(arrays):
            return np.stack(arrays)
        fetches = [Field.of(self.work, array).fetch for array in arrays]

        def fetch(key: Box) -> Array:
            return np.stack([fetches[index](key[1:]) for index in indices(key[0])])

        dtype = np.result_type(*(array.dtype for array in arrays))
        return Field(self.work, (len(arrays), *arrays[0].shape), dtype, fetch)


def _any_field(operands: Sequence[Any]) -> bool:
    return any(isinstance(operand, Field) for operand in operands)


def _copied(work: Workspace, array: Array) -> Field:
    """Save a Dask array in pieces that follow its own chunks, so that none is read twice."""
    front = array.ndim - 3
    most = 2 * work.budget.voxels * math.prod(array.shape[:front]) * array.dtype.itemsize
    array = array.rechunk((*[-1] * front, "auto", "auto", "auto"), block_size_limit=most)
    tiling = Tiling.at([np.cumsum([0, *lengths]).tolist() for lengths in array.chunks[front:]])
    store = Store(work, tiling, array.dtype.newbyteorder("="), array.shape[:front])

    def copy() -> None:
        chunks = array.to_delayed().reshape(tiling.counts)
        shared = delayed(store, uuid.uuid4().hex, traverse=False)
        left = (block.place for block in tiling if not piece(store.folder, block.place).exists())
        work.compute(delayed(_save)(shared, place, chunks[place]) for place in left)

    work.remember(copy)
    return Field.on(work, store)


def _save(store: Store, place: tuple[int, ...], chunk: Array) -> None:
    store.write(place, to_host(chunk))


class _Reader:
    """As much of an array as Dask needs. It keeps the field's files for as long as a graph holds it."""

    def __init__(self, field: Field) -> None:
        self.field, self.shape, self.dtype, self.ndim = field, field.shape, field.dtype, field.ndim

    def __getitem__(self, key: tuple[slice | int, ...]) -> Array:
        key = (*key, *[slice(None)] * (self.ndim - len(key)))
        taken = [range(n)[part] for part, n in zip(key, self.shape, strict=True)]
        spans = [range(part, part + 1) if isinstance(part, int) else part for part in taken]
        shape = [len(part) for part in taken if isinstance(part, range)]
        if 0 in shape:
            return np.empty(shape, self.dtype)
        values = self.field.read(
            tuple(slice(min(r[0], r[-1]), max(r[0], r[-1]) + 1, abs(r.step)) for r in spans)
        )
        return np.flip(values, tuple(axis for axis, span in enumerate(spans) if span.step < 0)).reshape(shape)


def as_dask(work: Workspace, array: Array, shape: tuple[int, ...]) -> Array:
    """Return a field or an array on the grid as a Dask array, of a shape that differs in axes of length 1."""
    field = Field.of(work, array)
    sides = _RESULT_CHUNKS[max(sum(n > 1 for n in field.shape), 1)]
    meta = np.empty((0, 0, 0), field.dtype)
    chunks = (*[1] * (3 - len(sides)), *sides)
    lazy = da.from_array(_Reader(field), chunks, f"regio-{uuid.uuid4().hex}", fancy=False, meta=meta)
    return lazy.reshape(shape)
