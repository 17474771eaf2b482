"""CPU threads for kernels that release the GIL.

Numba's own threading layers abort under fork or other threads, and stall when another process takes
a core. Here the caller works too, and takes whatever a late helper has not reached.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

_PIECES_PER_WORKER = 3
_workers: ContextVar[int | None] = ContextVar("workers", default=None)


def available_workers() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def use_workers(workers: int | None) -> Iterator[None]:
    """Run this thread's kernels on that many threads; None is all available."""
    token = _workers.set(workers)
    try:
        yield
    finally:
        _workers.reset(token)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="regio")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads


def share_out(
    work: Callable[[int, int], object], count: int, most_pieces: int, at_once: int = 1 << 30
) -> None:
    """Call ``work(first, last)`` on ranges that cover ``range(count)``, in parallel."""
    pieces = min(count, most_pieces)
    workers = min(_workers.get() or available_workers(), pieces, at_once) if pieces > 1 else 1
    if workers == 1:
        work(0, count)
        return
    pieces = min(pieces, workers * _PIECES_PER_WORKER)
    queue = iter(range(pieces))

    def drain() -> None:
        # Kernels launched from within `work` stay on their thread, so the pool never waits on itself.
        with use_workers(1):
            for piece in queue:
                work(piece * count // pieces, (piece + 1) * count // pieces)

    helpers = [_pool().submit(drain) for _ in range(workers - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
