"""The outlines of an object's parts, as GeoJSON and SVG."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any
from xml.sax.saxutils import escape

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import measure

from ..image import Array, Geometry
from ..io import atomic
from ..result import Legend
from .formats import check_export
from .grids import unpack, xyz_axes
from .labeling import as_labels
from .smoothing import face_directions, smooth_boundary
from .text import printable

if TYPE_CHECKING:
    from ..result import Result


@dataclass(frozen=True, eq=False)
class Contour:
    """One polygon, in pixels: x runs right and y down from the image's top left corner.

    The centre of the first pixel is thus (0.5, 0.5), as in QuPath and SVG.

    Attributes:
        label: The part that it outlines.
        plane: The slice of a volume that it lies in; 0 in an image.
        exterior: Rows of (x, y); the last repeats the first.
        holes: The same for each hole, running the other way round.
    """

    label: int
    plane: int
    exterior: NDArray[Any]
    holes: tuple[NDArray[Any], ...]


def contours(result: Result | Array, *, geometry: Geometry | None = None) -> list[Contour]:
    """Return smooth outlines that enclose exactly the pixel centres of each part.

    Args:
        result: A result, a mask or a label image. A volume is outlined slice by slice.
        geometry: The grid of a bare array, which says which axis is x.
    """
    values, geometry = unpack(result, geometry)
    planes = _as_planes(as_labels(values), geometry)
    return [contour for index, plane in enumerate(planes) for contour in _outline_plane(plane, index)]


def write_contours(
    path: str | PathLike[str], result: Result | Array, *, geometry: Geometry | None = None, title: str = ""
) -> None:
    """Write the `contours` as GeoJSON or SVG, by the suffix of `path`; `title` names an SVG drawing.

    Those of a partition have the names and colours of their regions.
    """
    legend = getattr(result, "legend", {})
    values, geometry = unpack(result, geometry)
    suffix = check_export("contours", path, values.shape)
    found = contours(values, geometry=geometry)
    if suffix == ".svg":
        lines = _svg(found, _as_planes(values, geometry).shape[1:], title, legend)
    else:
        lines = _geojson(found, getattr(geometry.source, "frame", 0), legend)
    with atomic(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(lines)


def _as_planes(values: NDArray[Any], geometry: Geometry) -> NDArray[Any]:
    """Return a view with the axes (plane, y, x)."""
    planes = values.transpose(xyz_axes(geometry)[::-1])
    if planes.ndim == 2:
        return planes[None]
    return np.moveaxis(planes, planes.shape.index(1), 0) if 1 in planes.shape else planes


def _outline_plane(labels: NDArray[Any], plane: int) -> Iterator[Contour]:
    # Traced one connected piece at a time, touching parts get an outline each and holes an owner.
    pieces = measure.label(labels, connectivity=2)
    owners: list[tuple[int, int]] = []
    rings, directions = [], []
    for number, box in enumerate(ndimage.find_objects(pieces), start=1):
        inside = pieces[box] == number
        mask = np.pad(inside, 1)
        # The scan meets the exterior first.
        traced = measure.find_contours(mask, 0.5, fully_connected="high")
        owners.append((int(labels[box].flat[inside.argmax()]), len(traced)))
        for ring in traced:
            vertices, outward = face_directions(ring[:-1], mask)
            rings.append(vertices + np.array([box[0].start - 1, box[1].start - 1]))
            directions.append(outward)
    if not rings:
        return
    smooth = iter(_smooth_rings(rings, directions, labels.shape))
    for label, num_rings in owners:
        yield Contour(label, plane, next(smooth), tuple(next(smooth) for _ in range(num_rings - 1)))


def _smooth_rings(
    rings: list[NDArray[Any]], directions: list[NDArray[Any]], shape: tuple[int, ...]
) -> list[NDArray[Any]]:
    """Smooth all rings in one pass, and return them closed, as (x, y) from the image's corner."""
    lengths = np.array([len(ring) for ring in rings])
    ends = np.cumsum(lengths)
    this = np.arange(ends[-1])
    following = this + 1
    following[ends - 1] -= lengths
    links = np.concatenate([this, following]), np.concatenate([following, this])
    vertices = smooth_boundary(np.concatenate(rings), np.concatenate(directions), links, shape, rounds=10)
    points = (vertices[:, ::-1] + 0.5).round(2)
    return [np.concatenate([ring, ring[:1]]) for ring in np.split(points, ends[:-1])]


def _geojson(found: list[Contour], frame: int, legend: Legend) -> Iterator[str]:
    yield '{"type":"FeatureCollection","features":['
    for number, contour in enumerate(found):
        polygon: dict[str, Any] = {
            "type": "Polygon",
            "coordinates": [ring.tolist() for ring in (contour.exterior, *contour.holes)],
        }
        if contour.plane or frame:
            polygon["plane"] = {"c": -1, "z": contour.plane, "t": frame}
        properties: dict[str, Any] = {
            "objectType": "annotation",
            "name": f"Part {contour.label}",
            "measurements": {"Label": contour.label},
        }
        if region := legend.get(contour.label):
            properties |= {
                "name": region.name,
                "classification": {"name": region.name, "color": region.colour},
            }
        feature = {"type": "Feature", "geometry": polygon, "properties": properties}
        yield (",\n" if number else "\n") + json.dumps(feature, separators=(",", ":"))
    yield "\n]}\n"


def _svg(found: list[Contour], shape: tuple[int, ...], title: str, legend: Legend) -> Iterator[str]:
    height, width = shape
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
    yield f' viewBox="0 0 {width} {height}" fill-rule="evenodd">\n'
    if title:
        yield f"<title>{escape(printable(title))}</title>\n"
    for contour in found:
        rings = (ring[:-1].ravel().tolist() for ring in (contour.exterior, *contour.holes))
        steps = "".join(f"M{' '.join(map(str, ring))}Z" for ring in rings)
        if region := legend.get(contour.label):
            name, colour = escape(printable(region.name)), bytes(region.colour).hex()
            yield f'<path class="region-{contour.label}" fill="#{colour}" d="{steps}">'
            yield f"<title>{name}</title></path>\n"
        else:
            yield f'<path class="part-{contour.label}" d="{steps}"/>\n'
    yield "</svg>\n"
