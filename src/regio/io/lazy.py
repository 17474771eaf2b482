"""Stored images as Dask arrays, and Dask arrays into stores."""

from __future__ import annotations

import math
import uuid
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks

from ..image import Array
from .fingerprints import stamp
from .header import Block
from .stored_frame import StoredFrame

CHUNK_BYTES = 8 * 2**20
_OPENED: WeakValueDictionary[str, _OnDisk] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class _OnDisk:
    """As much of an array as Dask needs: the values of a selection, or else their validity."""

    selection: StoredFrame
    axes: str
    dtype: np.dtype[Any]
    is_validity: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(self.selection.stored.header.length, self.axes))

    @property
    def ndim(self) -> int:
        return len(self.axes)

    def __getitem__(self, key: tuple[slice | int, ...]) -> Array:
        # Readers are given plain forward slices; steps and dropped axes are applied afterwards.
        key = (*key, *[slice(None)] * (self.ndim - len(key)))
        spans = {}
        rest: list[slice | int] = []
        for axis, part, length in zip(self.axes, key, self.shape, strict=True):
            indices = range(length)[part] if isinstance(part, slice) else [range(length)[part]]
            ends = (indices[0], indices[-1]) if indices else (0, 0)
            spans[axis] = slice(min(ends), max(ends) + 1)
            if isinstance(part, slice):
                rest.append(slice(None, None, part.step) if indices else slice(0))
            else:
                rest.append(0)
        values, valid = self.selection.fetch(tuple(spans.get(a, slice(None)) for a in self.selection.axes))
        block: Array = valid if self.is_validity else values
        return block[tuple(rest)]

    def as_dask(self, chunks: dict[str, tuple[int, ...]]) -> Array:
        name = f"read-{uuid.uuid4().hex}"
        _OPENED[name] = self
        return da.from_array(
            self,
            chunks=tuple(chunks[axis] for axis in self.axes),
            name=name,
            fancy=False,
            meta=np.empty((0,) * self.ndim, self.dtype),
        )


def file_identity(array: Array) -> Any:
    """Return what tells an array straight from `read` from any other, without reading it; else None."""
    if (opened := _OPENED.get(array.name)) is None:
        return None
    selection = opened.selection
    files = [stamp(path) for path in (selection.path, *selection.stored.companions)]
    return [files, selection.options, selection.fixed, opened.axes, opened.is_validity, array.chunks]


def fill_pyramid(array: Array, stores: list[Any], steps: list[tuple[int, ...]]) -> None:
    """Write a Dask array to the first Zarr array, and sample each later one from the one before."""
    # Every stored chunk must have one writer.
    axes = zip(array.chunksize, stores[0].chunks, strict=True)
    array = array.rechunk(tuple(max(own // stored, 1) * stored for own, stored in axes))
    da.store(array, stores[0], lock=False)
    for index, store in enumerate(stores[1:]):
        ratios = np.floor_divide(steps[index + 1], steps[index]).tolist()
        chunks = tuple(side * ratio for side, ratio in zip(store.chunks, ratios, strict=True))
        finer = da.from_array(stores[index], chunks, name=f"level-{uuid.uuid4().hex}")
        da.store(finer[tuple(slice(None, None, ratio) for ratio in ratios)], store, lock=False)


def dask_arrays(selection: StoredFrame) -> Block:
    """Return the values and their validity, in chunks made of the file's own."""
    stored, header = selection.stored, selection.stored.header
    if stored.chunks is None:
        values, valid = selection.load()
        return da.from_array(values, name=False), None if valid is None else da.from_array(valid, name=False)
    native = dict(zip(header.axes, stored.chunks, strict=True))
    smallest = tuple(min(native[axis], header.length(axis)) for axis in selection.axes)
    sizes = normalize_chunks(
        tuple(-1 if axis == "C" else "auto" for axis in selection.axes),
        selection.shape,
        limit=max(CHUNK_BYTES, math.prod(smallest) * header.dtype.itemsize),
        dtype=header.dtype,
        previous_chunks=smallest,
    )
    chunks = dict(zip(selection.axes, sizes, strict=True))
    values = _OnDisk(selection, selection.axes, header.dtype).as_dask(chunks)
    if not stored.masked:
        return values, None
    return values, _OnDisk(selection, header.spatial_axes, np.dtype(bool), is_validity=True).as_dask(chunks)
