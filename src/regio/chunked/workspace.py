"""Passes over blocks on Dask, and the folder that holds what they make.

Whatever the driving process learns about the image passes through `Workspace.remember`, which numbers
and saves it. The same call, started again on its folder, takes the same steps, finds their answers,
and so reaches the block at which it stopped without reading a voxel.
"""

from __future__ import annotations

import itertools
import pickle
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import dask
from dask.base import compute as compute_all
from dask.delayed import delayed

from ..compute import use_workers
from ..errors import InputError
from ..io.locks import claimed
from . import checkpoint
from .budget import Budget, active_client
from .tiling import Block, Tiling

T = TypeVar("T")
_BATCH = 20_000  # tasks in one graph, so that neither the graph nor the scheduler grows with the image


class Workspace:
    """A folder that all workers share, and the passes that fill it.

    Attributes:
        folder: Where it lies, once it is opened.
        budget: The size and number of the blocks.
        num_passes: How many passes over blocks have run.
    """

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._num_paths = self.num_passes = 0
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

    def new_path(self, owner: object = None) -> Path:
        """Return the next name in the folder. What lies there is removed some time after its `owner`."""
        self._num_paths += 1
        path = self.folder / str(self._num_paths)
        if owner is not None:
            weakref.finalize(owner, self.discard, path)
        return path

    def discard(self, path: Path) -> None:
        """Remove a folder before the next pass. Until then an interrupted run may still need it."""
        self._unused.append(path)

    def remember(self, compute: Callable[[], T]) -> T:
        """Return an answer that an earlier run saved at this step, or else compute and save it."""
        return _saved(self.new_path(), compute)

    def tiling(
        self,
        shape: tuple[int, ...],
        halo: tuple[int, ...] = (0, 0, 0),
        grain: tuple[int, ...] = (1, 1, 1),
        weight: float = 1,
    ) -> Tiling:
        """Return blocks for the last three axes, for work that takes `weight` times the usual memory."""
        return Tiling.of(shape[-3:], self.budget.voxels / weight, halo[-len(shape) :], grain[-len(shape) :])

    def run(self, task: Callable[[Block], Any], tiling: Tiling, gather: Callable[[Iterator[Any]], T]) -> T:
        """Call a task on each block, and return what `gather` makes of its answers, in the blocks' order.

        A task may run twice, or on another machine. It reads streamed arrays only by their `read`.
        """
        answers = self.new_path()

        def compute() -> T:
            answers.mkdir(exist_ok=True)
            shared = delayed(_Pass(task, answers, self.budget.threads), uuid.uuid4().hex, traverse=False)
            left = (block.place for block in tiling if not piece(answers, block.place).exists())
            tiles = delayed(tiling, uuid.uuid4().hex, traverse=False)
            self.compute(delayed(_run_block)(shared, tiles, place) for place in left)
            return gather(pickle.loads(piece(answers, block.place).read_bytes()) for block in tiling)

        gathered = self.remember(compute)
        self.discard(answers)
        return gathered

    def compute(self, tasks: Iterator[Any]) -> None:
        """Run the delayed tasks of one pass on Dask's scheduler."""
        while self._unused:
            shutil.rmtree(self._unused.pop(), ignore_errors=True)
        self.num_passes += 1
        options = {} if active_client() else {"num_workers": self.budget.blocks}
        while batch := list(itertools.islice(tasks, _BATCH)):
            compute_all(*batch, **options)


class _Pass:
    def __init__(self, task: Callable[[Block], Any], answers: Path, threads: int) -> None:
        self.task, self.answers, self.threads = task, answers, threads


def _run_block(work: _Pass, tiling: Tiling, place: tuple[int, ...]) -> None:
    with use_workers(work.threads):
        _saved(piece(work.answers, place), lambda: work.task(tiling.block(place)))


def piece(folder: Path, place: tuple[int, ...]) -> Path:
    """Return the file of one block."""
    return folder / ".".join(map(str, place))


def _saved(path: Path, compute: Callable[[], T]) -> T:
    if path.exists():
        return pickle.loads(path.read_bytes())
    answer = compute()
    with whole_or_absent(path) as draft:
        draft.write_bytes(pickle.dumps(answer))
    return answer


@contextmanager
def whole_or_absent(path: Path) -> Iterator[Path]:
    """Yield a draft that becomes the file, so that a killed or a second writer does no harm."""
    draft = path.with_name(f"{path.name}-{uuid.uuid4().hex}")
    yield draft
    draft.replace(path)
