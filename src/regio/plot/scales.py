"""The windows that a local model uses on either side of the contour (Yang, Fig. 1 and 3)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_erosion
from scipy.spatial import KDTree

from ..compute import to_host
from ..core.configuration import Natural, from_json, validated
from ..errors import InputError
from ..export.grids import unpack_with_image
from ..export.outlines import contours
from ..export.pictures import channels_last, display_range, to_colors
from ..image import Array, Image
from ..models import Adaptive, Gaussian
from ..pipeline.diagnostics import select_scales
from ..result import Result
from .canvas import panels
from .distributions import REGIONS, voxels_seen

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_OFFSET = 2  # pixels from the contour to where each region's window is read
# Unequal, so that both show where the regions choose the same size.
_LINE_WIDTHS = (2.4, 1.2)


def windows(
    image: Image | Array,
    result: Result | Array,
    window: Adaptive | None = None,
    *,
    num_points: int = 4,
    ax: Sequence[Axes] | Figure | None = None,
) -> Figure:
    """Draw the adaptive windows just inside and just outside the longest contour of a 2D object.

    The first panel has them as circles on the image, one standard deviation in radius. The second has
    their size all along the contour, clockwise from the top left. The sizes are those of
    `regio.select_scales`, before the maximum filter.

    Args:
        image: The image that was segmented.
        result: A result or a mask.
        window: The rule that chooses the sizes. By default the result's own, if its model is a `Gaussian`
            with an adaptive window, or else that of ``Gaussian(window="adaptive")``.
        num_points: How many evenly spaced pairs of circles to draw.
        ax: A pair of axes, or a figure to fill. By default, a new figure.

    Raises:
        InputError: If the image is not 2D, or the mask holds one region only.
    """
    from matplotlib.patches import Ellipse

    image, labels, geometry = unpack_with_image(image, result)
    if labels.ndim != 2:
        raise InputError("Windows are drawn along the contour of a 2D image. Pass one slice and its mask.")
    mask, num_points = labels != 0, validated("num_points", num_points, Natural)
    options: dict[str, Any] = {"spacing": geometry.spacing}
    if isinstance(result, Result):
        options |= {"roi": voxels_seen(result), "features": result.settings.get("features", "auto")}
        model = from_json(result.settings["model"])
        if window is None and isinstance(model, Gaussian) and isinstance(model.window, Adaptive):
            window = model.window
    scales = to_host(select_scales(image, mask, window, **options))
    contour = _longest_contour(mask)
    steps = np.divide(geometry.spacing or (1, 1), min(geometry.spacing or (1,)))
    position = np.cumsum(np.hypot(*(np.diff(contour, axis=0, prepend=contour[:1]) * steps).T))
    marks = np.searchsorted(position, (np.arange(num_points) + 0.5) * position[-1] / max(num_points, 1))

    picture, graph = panels(ax, 2, (10, 4.4))
    picture.imshow(to_colors(channels_last(image), display_range(image)), aspect=steps[0] / steps[1])
    picture.autoscale(False)
    picture.set_axis_off()
    picture.plot(*contour.T[::-1], color="gold", linewidth=1.2)
    inward = _inward_normals(contour)
    for (name, colour), region, sign, width in zip(
        REGIONS.items(), (mask, ~mask), (1, -1), _LINE_WIDTHS, strict=True
    ):
        pixels = _nearest(region & np.isfinite(scales), contour + sign * _OFFSET * inward)
        sizes = scales[tuple(pixels.T)]
        graph.plot(position, sizes, color=colour, linewidth=width, label=name)
        for (y, x), size in zip(pixels[marks], sizes[marks], strict=True):
            across, down = 2 * size / steps[::-1]
            picture.add_patch(Ellipse((x, y), across, down, fill=False, color=colour, linewidth=width))
    names = [f"P{number}" for number in range(1, num_points + 1)]
    for name, (y, x) in zip(names, contour[marks], strict=True):
        picture.plot(x, y, ".", color="white")
        picture.annotate(
            name, (x, y), (5, 5), textcoords="offset points", bbox={"color": "white", "alpha": 0.7, "pad": 1}
        )
    graph.secondary_xaxis("top").set_xticks(position[marks], names)
    graph.set_yscale("log", base=2)
    graph.yaxis.set_major_formatter("{x:g}")
    graph.margins(x=0, y=0.2)
    graph.set(xlabel="position along the contour (pixels)", ylabel="window σ (pixels)")  # noqa: RUF001
    graph.legend(frameon=False, loc="upper center", ncols=2, borderaxespad=0)
    return picture.get_figure(root=True)


def _longest_contour(mask: NDArray[np.bool_]) -> NDArray[Any]:
    """Return a closed outline as (row, column), clockwise on the screen from its top left."""
    points = max((contour.exterior for contour in contours(mask)), key=len)[:-1, ::-1] - 0.5
    y, x = points.T
    if x @ np.roll(y, -1) < y @ np.roll(x, -1):
        points = points[::-1]
    points = np.roll(points, -points.sum(axis=1).argmin(), axis=0)
    return np.concatenate([points, points[:1]])


def _inward_normals(contour: NDArray[Any]) -> NDArray[Any]:
    down, across = np.gradient(contour, axis=0).T
    return np.stack([across, -down], axis=1) / np.maximum(np.hypot(down, across), 1e-9)[:, None]


def _nearest(region: NDArray[np.bool_], points: NDArray[Any]) -> NDArray[Any]:
    """Return the region's pixel nearest to each point; a thin part may not hold the point itself."""
    rounded = np.clip(points.round().astype(int), 0, np.subtract(region.shape, 1))
    if (astray := ~region[tuple(rounded.T)]).any():
        rim = np.argwhere(region & ~binary_erosion(region))
        rounded[astray] = rim[KDTree(rim).query(points[astray])[1]]
    return rounded
