"""Passes over blocks on Dask, and the folder that holds what they make.

Whatever the driving process learns about the image passes through `Workspace.remember`, which numbers
and saves it. The same call, started again on its folder, takes the same steps, finds their answers,
and so reaches the block at which it stopped without reading a voxel.
"""

from __future__ import annotations

import itertools
import math
import pickle
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.base import compute as compute_all
from dask.delayed import delayed

from ..compute import to_host, use_workers
from ..compute.blocks import Rule, is_lazy, part_of, readable, rule_of, use_blocks, whole_grid
from ..core.components import label
from ..errors import InputError
from ..image import Array, Box
from ..io.locks import claimed
from ..pipeline.inputs import Layout
from . import checkpoint
from .arrays import OnDisk, block_shape, blocks_of, following
from .budget import Budget, active_client

T = TypeVar("T")
_BATCH = 20_000  # tasks in one graph, so that neither the graph nor the scheduler grows with the image
# Whole chunks of the pyramids that are written from them, by the number of axes.
_RESULT_CHUNKS = {1: (1, 1, 2**21), 2: (1, 2048, 2048), 3: (128, 128, 256)}


class Workspace:
    """A folder that all workers share, and the passes that fill it.

    Attributes:
        folder: Where it lies, once it is opened.
        budget: The size and number of the blocks.
    """

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._num_paths = 0
        self._parent: Workspace | None = None  # whose folder holds this one
        self._unused: list[Path] = []

    def open(self, call: Any) -> None:
        """Go on with the same call under ``regio.checkpoint``, or begin in a folder that goes with `self`."""
        if (kept := dask.config.get("regio.checkpoint", None)) is None:
            parent = dask.config.get("temporary-directory", None)
            if parent is not None:
                Path(parent).mkdir(parents=True, exist_ok=True)
            self.folder = Path(tempfile.mkdtemp(prefix="regio-", dir=parent)).absolute()
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        else:
            self.folder = checkpoint.folder_for(Path(kept).absolute(), call, self.budget)
            claim = ExitStack()
            claim.enter_context(claimed([self.folder]))
            weakref.finalize(self, claim.close)
            checkpoint.enter(self.folder)
            self.folder.mkdir(exist_ok=True)
        # Blocks must be the same as before, but their number may suit the machine as it is now.
        self.budget = self.budget._replace(voxels=self.remember(lambda: self.budget.voxels))
        if (client := active_client()) and not all(client.run(Path.is_dir, self.folder).values()):
            raise InputError(
                f"The workers cannot see the folder {str(self.folder)!r}. Put the output, or Dask's "
                "`temporary-directory`, on a disk that all of them share."
            )

    def aside(self) -> Workspace:
        """Return a workspace for what a rerun may not ask for, and which must not count among its steps."""
        other = Workspace(self.budget)
        other.folder, other._parent = Path(tempfile.mkdtemp(prefix="aside-", dir=self.folder)), self
        return other

    def _new_path(self) -> Path:
        self._num_paths += 1
        return self.folder / str(self._num_paths)

    def remember(self, compute: Callable[[], T]) -> T:
        """Return an answer that an earlier run saved at this step, or else compute and save it."""
        return _saved(self._new_path(), compute)

    def is_large(self, shape: tuple[int, ...]) -> bool:
        """Return whether an array of this shape is more than a block."""
        return math.prod(shape[-3:]) > self.budget.voxels

    def on_demand(self, shape: tuple[int, ...], dtype: Any, rule: Rule, weight: float) -> Array:
        """Return a Dask array that follows a rule, or a NumPy array if it is small."""
        block = block_shape(shape, self.budget.voxels / weight)
        if block == shape[-3:]:
            return self.remember(lambda: _alone(rule, whole_grid(block), None))
        array = following(rule, shape, dtype, block, self.budget.threads)
        return array if self.is_large(shape) else self.loaded(array)

    def loaded(self, array: Array) -> Array:
        """Compute a small Dask array."""
        return self.remember(lambda: array.compute(**self._options()))

    def stored(self, array: Array) -> Array:
        """Compute a Dask array, and return one that reads it from disk, or a NumPy array if it is small."""
        if not self.is_large(array.shape):
            return to_host(self.loaded(array))
        if isinstance(rule_of(array), OnDisk):
            return array
        # In pieces that follow its own chunks, so that none is computed twice.
        array = array.rechunk((*array.shape[:-3], *array.chunksize[-3:]))
        target = self.on_disk(array.shape, array.dtype.newbyteorder("="), block=array.chunksize[-3:])

        def save(box: Box, chunk: Array) -> None:
            target.write(box, to_host(chunk))

        self.run(save, array.shape, list, [target], array)
        return self.reading(target)

    def copied(self, array: Array) -> Array:
        """Return a caller's array as a stored one, so that its source is decoded or computed only once."""
        if not is_lazy(array):
            if not self.is_large(array.shape):
                return to_host(array)
            array = da.from_array(to_host(array), "auto", name=False)
        most = self.budget.voxels * math.prod(array.shape[:-3]) * array.dtype.itemsize
        return self.stored(
            array.rechunk((*array.shape[:-3], "auto", "auto", "auto"), block_size_limit=2 * most)
        )

    def as_result(self, array: Array, shape: tuple[int, ...]) -> Array:
        """Return an array on the grid as a Dask array, of a shape that differs in axes of length 1."""
        chunks = _RESULT_CHUNKS[max(sum(n > 1 for n in shape), 1)]
        return following(partial(part_of, readable(array)), array.shape, array.dtype, chunks, 1).reshape(
            shape
        )

    @staticmethod
    def label_components(mask: Array) -> Array:
        """Return the numbered components of a result's mask, from a workspace of their own."""
        kept, work = dask.config.get("regio.checkpoint", None), Workspace(Budget.of(1, None))
        with dask.config.set({"regio.checkpoint": kept and f"{kept}/labels"}):
            work.open(mask)
        with use_blocks(work):
            return work.as_result(label(Layout(mask.shape).array(mask, "mask", np)), mask.shape)

    def on_disk(
        self,
        shape: tuple[int, ...],
        dtype: Any,
        halo: tuple[int, ...] = (0, 0, 0),
        block: tuple[int, ...] = (),
    ) -> OnDisk:
        """Return an array for a pass to write. Once nothing refers to it, the next pass removes its files."""
        block = block or block_shape(shape, self.budget.voxels, halo)
        array = OnDisk(self._new_path(), shape, dtype, block, self)
        weakref.finalize(array, self._unused.append, array.path)
        return array

    def reading(self, array: OnDisk) -> Array:
        """Return what a pass has written as a Dask array."""
        return self.on_demand(array.shape, array.dtype, array, 1)

    def run(
        self, task: Callable[..., Any], shape: tuple[int, ...], combine: Callable[[Iterator[Any]], T],
        outputs: Sequence[OnDisk] = (), source: Array = None,
    ) -> T:  # fmt: skip
        """Call a task on each block, and return what `combine` makes of its answers, in the blocks' order.

        Args:
            task: Takes a box. It may run twice, or on another machine.
            shape: The grid.
            combine: Takes the answers.
            outputs: What the task writes. Their blocks are those of the pass.
            source: A Dask array in the same blocks, whose chunk the task takes too.
        """
        block = outputs[0].block if outputs else block_shape(shape, self.budget.voxels)
        answers = self._new_path()

        def compute() -> T:
            while self._unused:
                shutil.rmtree(self._unused.pop(), ignore_errors=True)
            answers.mkdir(exist_ok=True)
            for output in outputs:
                output.create()
            shared = delayed(partial(_answer, task, self.budget.threads), uuid.uuid4().hex, traverse=False)
            chunks = None if source is None else source.to_delayed().ravel()
            boxes = list(blocks_of(shape, block))
            files = [answers / str(number) for number in range(len(boxes))]
            left = [number for number, file in enumerate(files) if not file.exists()]
            tasks = (shared(files[n], boxes[n], *([] if chunks is None else [chunks[n]])) for n in left)
            while batch := list(itertools.islice(tasks, _BATCH)):
                compute_all(*batch, **self._options())
            return combine(pickle.loads(file.read_bytes()) for file in files)

        combined = self.remember(compute)
        self._unused.append(answers)
        return combined

    def _options(self) -> dict[str, Any]:
        return {} if active_client() else {"num_workers": self.budget.blocks}


def _alone(task: Callable[..., T], box: Box, threads: int | None, *chunk: Array) -> T:
    """Run a task on one block. What it reads is no step of the call's."""
    with use_blocks(None), use_workers(threads) if threads else nullcontext():
        return task(box, *chunk)


def _answer(task: Callable[..., Any], threads: int, file: Path, box: Box, *chunk: Array) -> None:
    _saved(file, lambda: _alone(task, box, threads, *chunk))


def _saved(path: Path, compute: Callable[[], T]) -> T:
    if path.exists():
        return pickle.loads(path.read_bytes())
    answer = compute()
    draft = path.with_name(f"{path.name}-{uuid.uuid4().hex}")  # renamed once it is whole
    draft.write_bytes(pickle.dumps(answer))
    draft.replace(path)
    return answer
