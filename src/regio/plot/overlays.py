"""The outline of an object, drawn on its image."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from ..export.formats import check_export
from ..export.grids import unpack_with_image, xyz_axes
from ..export.pictures import channels_last, display_range, save_picture, to_colors
from ..image import Array, Geometry, Image
from ..regions.numbering import renumbered
from .display import Display, limits_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..result import Result

OUTLINE = (255, 214, 0)
TINT, REGION_TINT = 0.15, 0.3
# Smaller images are enlarged by a whole factor, so that the outline does not hide the pixels.
MIN_SIDE = 512
PLANE_SIDE = 640
CAPTION_HEIGHT = 28
GAP = 8


class _View(NamedTuple):
    """One plane: the array axes that run down and across it, and whether each is reversed."""

    down: tuple[int, bool]
    across: tuple[int, bool]
    name: str = ""


def overlay(image: Image | Array, result: Result | Array, *, display: Display = None) -> Figure:
    """Show an object on its image, in a Matplotlib figure.

    A volume is shown as the three planes that hold most of the object, to one scale.

    Args:
        image: The image that was segmented.
        result: A result, a mask or a label image.
        display: The values of black and white, or a CT window: ``"soft-tissue"``, ``"lung"``, ``"bone"``,
            ``"brain"`` or ``"liver"``. By default they are taken from the image.
    """
    from matplotlib import pyplot

    panels = _panels(image, result, 2048, display)
    widths = [colors.shape[1] for colors, _ in panels]
    height = max(len(colors) for colors, _ in panels)
    inches = (7 if len(panels) == 1 else 12) / max(sum(widths), height)
    figure, axes = pyplot.subplots(
        ncols=len(panels),
        width_ratios=widths,
        figsize=(sum(widths) * inches + 0.2, height * inches + 0.5),
        layout="constrained",
        squeeze=False,
    )
    for ax, (colors, caption) in zip(axes[0], panels, strict=True):
        ax.imshow(colors)
        ax.set_title(caption)
        ax.set_axis_off()
    return figure


def render_overlay(
    image: Image | Array, result: Result | Array, *, max_side: int = 2048, display: Display = None
) -> NDArray[np.uint8]:
    """Return the picture that `overlay` shows as RGB, each plane at most `max_side` pixels long."""
    panels = _panels(image, result, max_side, display)
    if len(panels) == 1:
        return panels[0][0]
    return side_by_side(panels)


def side_by_side(panels: Sequence[tuple[NDArray[np.uint8], str]]) -> NDArray[np.uint8]:
    """Return pictures in a row, each under its caption."""
    from PIL import ImageDraw

    height = max(len(colors) for colors, _ in panels)
    sheet = PIL.Image.new("RGB", (sum(c.shape[1] + GAP for c, _ in panels) - GAP, CAPTION_HEIGHT + height))
    left = 0
    for colors, caption in panels:
        sheet.paste(PIL.Image.fromarray(colors), (left, CAPTION_HEIGHT + (height - len(colors)) // 2))
        ImageDraw.Draw(sheet).text((left + 4, 4), caption, fill="white", font_size=16)
        left += colors.shape[1] + GAP
    return np.array(sheet)


def write_overlay(
    path: str | PathLike[str], image: Image | Array, result: Result | Array, *, display: Display = None
) -> None:
    """Write `render_overlay` as PNG, JPEG, TIFF or WebP, by the suffix of `path`."""
    check_export("overlay", path)
    save_picture(path, render_overlay(image, result, display=display))


def _panels(
    image: Image | Array, result: Result | Array, max_side: int, display: Display
) -> list[tuple[NDArray[np.uint8], str]]:
    """Return each plane with the object drawn on it, and its caption."""
    image, labels, geometry = unpack_with_image(image, result)
    palette, tint = np.array([OUTLINE], np.uint8), TINT
    if legend := getattr(
        result, "legend", None
    ):  # The background is left clear, so that the others stand out.
        palette, tint = np.array([region.colour for region in legend.values()], np.uint8), REGION_TINT
        numbers = [
            0 if value == getattr(result, "background", None) else k for k, value in enumerate(legend, 1)
        ]
        labels = renumbered(labels, [*legend], numbers)
    array, limits = channels_last(image), display_range(image)
    if display is not None:
        limits[0], limits[1] = limits_of(display)
    views = _views(geometry)
    shown = sorted({axis for view in views for axis, _ in view[:2]})
    spacing = np.array(geometry.spacing or (1.0,) * labels.ndim)
    extent = np.array(labels.shape) * spacing / spacing[shown].min()
    longest = extent[shown].max()
    wanted = PLANE_SIDE if len(views) > 1 else longest * np.ceil(MIN_SIDE / longest)
    pixels = np.maximum(extent * min(wanted, max_side) / longest, 1).round().astype(int).tolist()

    panels = []
    for (down, flip_down), (across, flip_across), name in views:
        index: list[Any] = [slice(None)] * labels.ndim
        caption = ""
        for normal in set(range(labels.ndim)) - {down, across}:
            held = np.count_nonzero(labels, axis=(down, across))
            if legend:  # Each region counts alike, however small.
                planes = [np.count_nonzero(labels == k, axis=(down, across)) for k in numbers if k]
                held = sum(np.sqrt(counts / max(counts.max(), 1)) for counts in planes)
            fullest = np.flatnonzero(held == held.max())
            index[normal] = fullest[len(fullest) // 2]
            caption = f"{geometry.axes[normal]} = {index[normal]}{name}" if len(views) > 1 else ""
        for axis, flip in (down, flip_down), (across, flip_across):
            # Huge images are thinned to about twice the size shown before any arithmetic.
            index[axis] = slice(
                None, None, max(1, labels.shape[axis] // (2 * pixels[axis])) * (-1 if flip else 1)
            )
        plane, parts = array[tuple(index)], labels[tuple(index)]
        if down > across:
            plane, parts = plane.swapaxes(0, 1), parts.T
        drawn = _draw(to_colors(plane, limits), parts, pixels[down], pixels[across], palette, tint)
        panels.append((drawn, caption))
    return panels


def _views(geometry: Geometry) -> list[_View]:
    """Choose the planes: as a radiologist sees them where the orientation is known, else as stored."""
    axes = xyz_axes(geometry)
    if len(axes) == 3 and 1 in geometry.shape:
        axes.remove(next(axis for axis in axes[::-1] if geometry.shape[axis] == 1))
    if len(axes) == 2:
        return [_View((axes[1], False), (axes[0], False))]
    if geometry.affine is None:
        x, y, z = ((axis, False) for axis in axes)
        return [_View(y, x), _View(z, x), _View(z, y)]
    from nibabel.orientations import io_orientation

    # Each anatomical axis is shown decreasing: right, anterior and superior come first.
    toward = {
        int(world): (axis, sign > 0) for axis, (world, sign) in enumerate(io_orientation(geometry.affine))
    }
    return [
        _View(toward[1], toward[0], ", axial (R to L)"),
        _View(toward[2], toward[0], ", coronal (R to L)"),
        _View(toward[2], toward[1], ", sagittal (A to P)"),
    ]


def _draw(
    colors: NDArray[np.uint8],
    labels: NDArray[Any],
    height: int,
    width: int,
    palette: NDArray[np.uint8],
    tint: float,
) -> NDArray[np.uint8]:
    """Resize a plane, tint its object and outline each part. Labels past the palette take its last colour."""
    shrinks = width < labels.shape[1] or height < labels.shape[0]
    resampling = PIL.Image.Resampling.BOX if shrinks else PIL.Image.Resampling.NEAREST
    picture = np.array(PIL.Image.fromarray(colors).resize((width, height), resampling))
    rows = ((np.arange(height) + 0.5) * labels.shape[0] / height).astype(int)
    columns = ((np.arange(width) + 0.5) * labels.shape[1] / width).astype(int)
    labels = labels[rows][:, columns]

    inside = labels != 0
    paint = palette.take(labels.astype(np.intp) - 1, axis=0, mode="clip")
    picture[inside] = picture[inside] * np.float32(1 - tint) + np.float32(tint) * paint[inside]
    around = np.pad(labels, 1, mode="edge")
    edge = (labels != around[:-2, 1:-1]) | (labels != around[2:, 1:-1])
    edge |= (labels != around[1:-1, :-2]) | (labels != around[1:-1, 2:])
    # A large picture is viewed reduced, so its outline takes both sides of the boundary.
    edge = edge if max(height, width) > 2 * MIN_SIDE and len(palette) == 1 else edge & inside
    picture[edge] = paint[edge]
    return picture
