"""A shaded view of a volume's object, drawn with no graphics card."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..export.meshes import Mesh, mesh
from ..image import Array
from .canvas import panels

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..result import Result

COLORS = ("#e8b4a0", "#c8322d", "#3d7fc4", "#e0b030")
_LIGHT = np.array([-0.4, 0.5, 0.77])  # right, up and toward the viewer
_AMBIENT, _DIFFUSE, _GLOSS, _FAR = 0.3, 0.75, 0.2, 0.55


def surface(
    *objects: Result | Mesh | Array,
    colors: Sequence[Any] = COLORS,
    opacities: Sequence[float] | None = None,
    azimuth: float = 0.0,
    elevation: float = 10.0,
    ax: Axes | Figure | None = None,
) -> Figure:
    """Draw the surfaces of objects in a volume, to scale and lit from the upper left.

    Args:
        *objects: Results, masks or what `regio.export.mesh` returns, all in the same coordinates.
        colors: A Matplotlib colour for each; they repeat if there are too few.
        opacities: From 0 to 1 for each, to show one inside another. All are opaque by default.
        azimuth: Degrees that the viewer has gone round the z axis. At 0 it looks down the y axis, which
            is at a patient's front.
        elevation: Degrees that the viewer is above the horizontal.
        ax: Plain 2D axes, or a figure. By default, a new figure.

    Raises:
        InputError: If an object is not a volume, all are empty, or the opacities do not match them.
    """
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import to_rgba

    opacities = [1.0] * len(objects) if opacities is None else opacities
    if len(opacities) != len(objects) or not all(0 <= opacity <= 1 for opacity in opacities):
        raise InputError(f"`opacities` is {opacities!r}. Give a number from 0 to 1 for each object.")
    view, triangles, paints = _view(azimuth, elevation), [], []
    for index, (item, opacity) in enumerate(zip(objects, opacities, strict=True)):
        vertices, faces = item if isinstance(item, Mesh) else mesh(item)
        corners, normals = _facing(vertices @ view.T, faces)
        triangles.append(corners)
        paints.append(_lit(normals, np.array(to_rgba(colors[index % len(colors)], opacity))))
    if not sum(map(len, triangles)):
        raise InputError("There is no surface to draw. Pass at least one object that is not empty.")

    corners, paint = np.concatenate(triangles), np.concatenate(paints)
    depth = corners[..., 2].mean(axis=1)
    paint[:, :3] *= np.interp(depth, (depth.min(), depth.max()), (_FAR, 1))[:, None]
    order = depth.argsort()  # near triangles are painted over far ones
    outlines: Any = corners[order, :, :2]
    (panel,) = panels(ax, 1, (6, 6))
    # Opaque triangles show seams if they are antialiased, and clear ones if they are not.
    soft = paint[order, 3] < 1
    panel.add_collection(
        PolyCollection(outlines, facecolors=paint[order], linewidths=0, antialiaseds=soft, rasterized=True)
    )
    panel.margins(0.02)
    panel.autoscale_view()
    panel.set_aspect("equal")
    panel.set_axis_off()
    return panel.get_figure(root=True)


def _view(azimuth: float, elevation: float) -> NDArray[Any]:
    """Return the world's directions that point right, up and toward the viewer, as rows."""
    turn, tilt = np.radians([azimuth, elevation])
    right = np.array([-np.cos(turn), -np.sin(turn), 0])
    toward = np.array([-np.sin(turn) * np.cos(tilt), np.cos(turn) * np.cos(tilt), np.sin(tilt)])
    return np.stack([right, np.cross(toward, right), toward])


def _facing(vertices: NDArray[Any], faces: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the corners of the triangles that face the viewer, and their normals, smoothed."""
    corners = vertices[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    at_vertices = np.zeros_like(vertices)
    np.add.at(at_vertices, faces, normals[:, None])
    front = normals[:, 2] > 0
    smooth = at_vertices[faces[front]].sum(axis=1)
    return corners[front], smooth / np.maximum(np.linalg.norm(smooth, axis=1, keepdims=True), 1e-30)


def _lit(normals: NDArray[Any], rgba: NDArray[Any]) -> NDArray[Any]:
    """Return each triangle's colour, by Blinn and Phong's model."""
    halfway = _LIGHT + np.array([0, 0, 1])
    diffuse = _AMBIENT + _DIFFUSE * (normals @ _LIGHT).clip(0)
    gloss = _GLOSS * (normals @ halfway / np.linalg.norm(halfway)).clip(0) ** 30
    rgb = (diffuse[:, None] * rgba[:3] + gloss[:, None]).clip(0, 1)
    return np.column_stack([rgb, np.full(len(rgb), rgba[3])])
