"""Keep two runs from writing to the same place."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import InputError
from .fingerprints import digest
from .nesting import outermost


@contextmanager
def claimed(paths: Iterable[Path]) -> Iterator[None]:
    """Hold some outputs for this process. The system lets go of them if it is killed.

    Raises:
        InputError: If another process holds one.
    """
    with ExitStack() as stack:
        for path in sorted(set(map(outermost, paths))):
            stack.enter_context(_locked(path))
        yield


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    # Beside the output, where other machines see it too; by digest, as the name may be as long as any can be.
    file = path.with_name(f".regio-{digest(path.name)[:16]}.lock")
    missing = [folder for folder in path.parents if not os.path.lexists(folder)]
    lock = FileLock(file, blocking=False, thread_local=False, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {path.name!r}. Wait until it ends, or choose another place."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):
            if lock.lock_counter == 1:
                file.unlink()  # While it is held, so that nobody locks a file that is about to go.
        lock.release()
        with suppress(OSError):
            for folder in missing:
                folder.rmdir()
