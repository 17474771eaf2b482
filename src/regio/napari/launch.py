"""A viewer that shows one file the right way up, with the widget docked."""

from __future__ import annotations

import os
import sys
from os import PathLike
from typing import Any

import numpy as np

from ..errors import InputError
from ..export.grids import xyz_axes
from ..image import Geometry
from .files import ORIGIN, read_layers


def open_viewer(path: str | PathLike[str], **options: Any) -> tuple[Any, Any]:
    """Return a new viewer with the image in it, and its widget."""
    layers = read_layers(path, **options)
    # Qt would abort the process, with advice about reinstalling.
    if sys.platform == "linux" and not any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise InputError("There is no display to open a window on. Use a desktop, or `regio segment`.")
    import napari

    viewer = napari.Viewer(title="regio")
    for data, look, _ in layers:
        viewer.add_image(data, **look)
    _, widget = viewer.window.add_plugin_dock_widget("regio")
    _orient(viewer, layers[0][1]["metadata"][ORIGIN].image.geometry)
    return viewer, widget


def _orient(viewer: Any, geometry: Geometry) -> None:
    """Slice along Z, whatever the array's order. Show a patient as radiologists do."""
    across, down, *_ = axes = xyz_axes(geometry)
    time = viewer.dims.ndim - len(axes)
    viewer.dims.order = [*range(time), *(time + axis for axis in axes[::-1])]
    if time:
        viewer.dims.set_current_step(0, 0)
    if geometry.affine is not None:
        forward = [max(np.asarray(geometry.affine)[:3, axis], key=abs) > 0 for axis in (down, across)]
        viewer.scene.camera.orientation2d = (
            "up" if forward[0] else "down",
            "left" if forward[1] else "right",
        )
    viewer.reset_view()
