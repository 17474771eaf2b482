"""The frames of a file, read one at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..image import Image
from .header import PathLike
from .reading import describe, read


class Frames(Sequence[Image]):
    """A time series, of which `read` loads each frame when it is asked for.

    Args:
        path: A file or folder. Planes that it does not name are taken for frames.
        **options: Other arguments of `read`.
    """

    def __init__(self, path: PathLike, **options: Any) -> None:
        self._path, self._options = path, options
        known = {name: value for name, value in options.items() if name not in ("units", "lazy")}
        self._indices = range(describe(path, frame=0, **known).frames)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[frame] for frame in self._indices[index]]
        return read(self._path, frame=self._indices[index], **self._options)
