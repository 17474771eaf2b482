"""Put outputs in place whole or not at all, and never over an input."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..errors import InputError
from ..image import Geometry
from .formats import is_zarr
from .header import PathLike, Source
from .nesting import keep_guests, list_labels
from .suffixes import LABELS, names_zarr


def check_apart(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse outputs that would overwrite each other, or that are, hold or lie in an input."""
    protected = {_lineage(path)[0]: path for path in inputs if os.path.exists(path)}  # noqa: PTH110
    holders = {identity: path for path in protected.values() for identity in _lineage(path)}
    places: dict[Path, Path] = {}
    for output in outputs:
        lineage = _lineage(output)
        clashes = [protected[identity] for identity in lineage if identity in protected]
        if os.path.exists(output) and lineage[0] in holders:  # noqa: PTH110
            clashes.append(holders[lineage[0]])
        if clashes:
            raise InputError(
                f"Writing {str(output)!r} would change the input {clashes[0].name!r}. "
                "Choose an output outside the input."
            )
        # Many disks ignore case.
        if (place := Path(os.path.realpath(output).casefold())) in places:
            raise InputError(f"Two outputs would be written to {str(output)!r}. Give each its own name.")
        places[place] = output
    for place, output in places.items():
        for host in (folder for folder in place.parents if folder in places):
            if not names_zarr(host) or place.relative_to(host).parts[0].isdecimal():
                raise InputError(
                    f"{str(output)!r} would lie in the data of the output {str(places[host])!r}. "
                    "Choose another place."
                )


def _lineage(path: Path) -> list[tuple[int, int]]:
    """Identify a file and the folders above it, as far as they exist, whatever links lead to them."""
    real = Path(os.path.realpath(path))
    stats = (place.stat() for place in (real, *real.parents) if os.path.exists(place))  # noqa: PTH110
    return [(stat.st_dev, stat.st_ino) for stat in stats]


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
        check_apart([Path(path)], [geometry.source.path, *geometry.source.companions])
    if os.path.isdir(target):  # noqa: PTH112, unlike Path.is_dir it never raises
        if not (names_zarr(target) and (is_zarr(target) or not any(target.iterdir()))):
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
    A Zarr that is replaced keeps the label images and other files that were put in it.

    Raises:
        InputError: If `check_target` refuses `path`, or the system refuses to write, as on a full disk.
    """
    check_target(path)
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".regio-", suffix=".partial", dir=target.parent) as folder:
            name = Path(path).name
            draft = Path(folder, f"{name}.zarr" if names_zarr(path) and not Path(name).suffix else name)
            yield draft
            if draft.is_dir():
                if target.is_dir():
                    keep_guests(target, draft)
                list_labels(draft)
                _swap_in(draft, target)
                if target.parent.name == LABELS:
                    list_labels(target.parent.parent)
            else:
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())  # Network disks report that they are full only now.
                draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {target.name!r}: {error.strerror or error}. "
            "Check the free space and permissions, or choose another output."
        ) from error


@contextmanager
def staged(outputs: Mapping[str, Path]) -> Iterator[dict[str, Path]]:
    """Yield a draft for each output, and move them into place once all are written, the first one last.

    The drafts are to be written in their order: one that lies in another output follows it, in its draft.
    """
    places = {kind: Path(os.path.realpath(path)) for kind, path in outputs.items()}
    hosts = {kind: [other for other in places if places[other] in places[kind].parents] for kind in places}
    drafts: dict[str, Path] = {}
    with ExitStack() as stack:
        for kind in sorted(outputs, key=lambda kind: len(hosts[kind])):
            if hosts[kind]:
                host = hosts[kind][0]
                drafts[kind] = drafts[host] / places[kind].relative_to(places[host])
            else:
                drafts[kind] = stack.enter_context(atomic(outputs[kind]))
        yield drafts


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
