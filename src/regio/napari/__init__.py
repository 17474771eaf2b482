"""The napari plugin: paint, see, correct. Importing this package loads neither napari nor Qt."""

from __future__ import annotations

from os import PathLike
from typing import Any


def view(path: str | PathLike[str], **options: Any) -> None:
    """Open an image in napari with the widget docked, and return when the window closes.

    `options` are those of `regio.read`.

    Raises:
        InputError: If the file cannot be read, or there is no display to open a window on.
    """
    from .launch import open_viewer

    open_viewer(path, **options)
    import napari

    napari.run()
