"""The napari plugin: paint, see, correct. Importing this package loads neither napari nor Qt."""

from __future__ import annotations

from os import PathLike


def view(path: str | PathLike[str]) -> None:
    """Open an image in napari with the widget docked, and return when the window closes.

    Raises:
        InputError: If the file cannot be read, or there is no display to open a window on.
    """
    from .launch import open_viewer

    open_viewer(path)
    import napari

    napari.run()
