"""Dask arrays that follow a rule, and the Zarr arrays that hold what a pass has made."""

from __future__ import annotations

import itertools
import math
import uuid
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr
from zarr.storage import LocalStore

from ..compute import use_workers
from ..compute.blocks import Rule, use_blocks
from ..image import Array, Box

_LONG_ROWS = 1.5  # kernels and files both run along the last axis


def block_shape(shape: tuple[int, ...], voxels: float, halo: tuple[int, ...] = (0, 0, 0)) -> tuple[int, ...]:
    """Return nearly cubic blocks that divide a grid evenly, and have at most so many voxels with a halo."""
    counts = np.ones(3, int)
    while True:
        sides = -(-np.array(shape[-3:]) // counts)
        outer = np.minimum(sides + np.multiply(halo, np.minimum(counts - 1, 2)), shape[-3:])
        if math.prod(outer.tolist()) <= voxels or sides.max() == 1:
            return tuple(sides.tolist())
        counts[((sides > 1) * outer / [1, 1, _LONG_ROWS]).argmax()] += 1


def blocks_of(shape: tuple[int, ...], block: tuple[int, ...]) -> Iterator[Box]:
    """Yield the boxes of a grid's blocks, in the order of their voxels."""
    axes = zip(shape[-3:], block, strict=True)
    return itertools.product(
        *([slice(at, min(at + side, n)) for at in range(0, n, side)] for n, side in axes)
    )


def following(rule: Rule, shape: tuple[int, ...], dtype: Any, block: tuple[int, ...], threads: int) -> Array:
    """Return the Dask array of a rule."""
    source, meta = _Source(rule, shape, dtype, threads), np.empty((0,) * len(shape), dtype)
    return da.from_array(source, (*shape[:-3], *block), f"regio-{uuid.uuid4().hex}", fancy=False, meta=meta)


class _Source:
    """A rule, as much like an array as `dask.array.from_array` needs."""

    def __init__(self, rule: Rule, shape: tuple[int, ...], dtype: Any, threads: int) -> None:
        self.rule, self.threads = rule, threads
        self.shape, self.dtype, self.ndim = shape, np.dtype(dtype), len(shape)

    def __getitem__(self, key: tuple[slice | int, ...]) -> Array:
        key = (*key, *[slice(None)] * (self.ndim - len(key)))
        taken = [range(n)[part] for part, n in zip(key, self.shape, strict=True)]
        shape = [len(part) for part in taken if isinstance(part, range)]
        if 0 in shape:
            return np.empty(shape, self.dtype)
        spans = [range(part, part + 1) if isinstance(part, int) else part for part in taken[-3:]]
        with use_blocks(None), use_workers(self.threads):
            values = self.rule(
                tuple(slice(min(r[0], r[-1]), max(r[0], r[-1]) + 1, abs(r.step)) for r in spans)
            )
        backwards = tuple(axis - 3 for axis, span in enumerate(spans) if span.step < 0)
        return np.flip(values, backwards)[key[:-3]].reshape(shape)


class _MappedStore(LocalStore):
    """Maps a chunk's file instead of reading it, so that a halo or a lattice costs only its own voxels."""

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        if key.startswith("c.") and (path := self.root / key).exists():
            return prototype.buffer.from_array_like(np.asarray(np.memmap(path, "B", "r")))
        return await super().get(key, prototype, byte_range)


class OnDisk:
    """An uncompressed Zarr array. It is opened when first used, as a resumed run passes over most.

    Args:
        path: Its folder.
        shape: As NumPy's.
        dtype: As NumPy's.
        block: What each task writes, along the last three axes.
        owner: What must live as long as the folder is read.
    """

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: Any, block: tuple[int, ...], owner: object):
        self.path, self.shape, self.dtype, self.block, self.owner = path, shape, np.dtype(dtype), block, owner

    def create(self) -> None:
        """Make the array, unless an interrupted pass has."""
        if not (self.path / "zarr.json").exists():
            chunks, flat = (*self.shape[:-3], *self.block), {"name": "default", "separator": "."}
            options: dict[str, Any] = {"compressors": None, "chunk_key_encoding": flat}
            zarr.create_array(self.path, shape=self.shape, dtype=self.dtype, chunks=chunks, **options)

    @cached_property
    def _array(self) -> Any:
        array = zarr.open_array(_MappedStore(self.path), mode="r+", zarr_format=3)
        # `write` leaves out empty chunks itself, since Zarr's test for them is slow.
        return array.with_config({"write_empty_chunks": True})

    def __call__(self, box: Box) -> Array:
        return self._array[(..., *box)]

    def write(self, box: Box, values: Array) -> None:
        """Save one block. One that holds only zeros needs no file."""
        if values[..., -1, :].any() or values.any():
            self._array[(..., *box)] = values
