"""Put outputs in place whole or not at all, and never over an input."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from ..image import Geometry
from .formats import is_zarr
from .header import PathLike, Source


def check_target(path: PathLike, geometry: Geometry | None = None) -> None:
    """Refuse a place where an output of any format must not, or cannot, go.

    Args:
        path: The output.
        geometry: The grid of the input, which knows the files that it came from.

    Raises:
        InputError: If `path` is the input, lies in it or holds it; is a folder but no Zarr; or lies in a
            folder that cannot be written.
    """
    target = Path(os.path.realpath(path))
    if geometry is not None and isinstance(geometry.source, Source):
        for source in (geometry.source.path, *geometry.source.companions):
            if _lies_in(target, source) or _lies_in(source, target):
                raise InputError(
                    f"Writing {target.name!r} would change the input {source.name!r}. "
                    "Choose an output outside the input."
                )
    if os.path.isdir(target):  # noqa: PTH112, unlike Path.is_dir it never raises
        if not (target.suffix.lower() == ".zarr" and (is_zarr(target) or not any(target.iterdir()))):
            raise InputError(f"{target.name!r} is a folder and would be lost. Choose another output name.")
    elif os.path.lexists(target) and not target.is_file():
        raise InputError(f"{target.name!r} is not an ordinary file. Choose another output name.")
    folder = next(parent for parent in target.parents if os.path.lexists(parent))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(f"{str(folder)!r} is not a folder that can be written. Choose another output.")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, and move the file or folder made there to `path` if all goes well.

    The temporary path has the same name, so libraries see the same suffix. It lies in a hidden folder
    beside `path`, which only a killed process leaves behind. Missing folders above `path` are made.

    Raises:
        InputError: If `check_target` refuses `path`, or the system refuses to write, as on a full disk.
    """
    check_target(path)
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".regio-", suffix=".partial", dir=target.parent) as folder:
            draft = Path(folder, Path(path).name)
            yield draft
            if draft.is_dir():
                _swap_in(draft, target)
            else:
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())  # Network disks report that they are full only now.
                draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {target.name!r}: {error.strerror or error}. "
            "Check the free space and permissions, or choose another output."
        ) from error


def _swap_in(draft: Path, target: Path) -> None:
    """Rename a folder over another, which no portable call does in one step."""
    old = draft.with_name(draft.name + ".old")
    try:
        if target.exists():
            target.rename(old)
        draft.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)


def _lies_in(path: Path, other: Path) -> bool:
    """Compare files rather than names, for links and for disks that ignore case."""
    exists = os.path.exists
    return exists(other) and any(exists(p) and p.samefile(other) for p in (path, *path.parents))
