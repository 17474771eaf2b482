"""OME-Zarr 0.1 to 0.5 and plain Zarr in; multiscale OME-Zarr 0.4 out, the version that most viewers read.

To write in blocks, call `create_pyramid`, fill each level, then call `finish_pyramid`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike

from ..core.units import LONG_NAMES, MILLIMETRES, unit_named
from ..errors import InputError
from ..image import Array, Geometry
from .axes import are_image_axes, open_bare
from .header import NO_SLICE_DISTANCE, Block, Header, Key, ReadOptions, Stored, choose_series
from .space import arranged, calibration, reordered, spacing_of

_COARSEST_SIDE = 256
_MAX_LEVELS = 10  # napari sorts levels by name, which would put "10" before "2".
_CHUNK_SIDES = {2: 1024, 3: 128}
_COMPRESSOR: Any = {"id": "blosc", "cname": "zstd", "clevel": 3, "shuffle": 1}


@dataclass(frozen=True)
class _Pixels:
    path: Path

    def __call__(self, key: Key) -> Block:
        return self.samples(key), None

    def samples(self, key: Key) -> Array:
        return zarr.open_array(self.path, mode="r")[key]


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the metadata of a Zarr array or group; of a pyramid, the finest level."""
    root = zarr.open(path, mode="r")
    if _own_attributes(root).get("unfinished"):
        raise InputError(f"{path.name!r} is incomplete. Run the command that was writing it again.")
    images = sorted(_images_in(root), key=lambda node: (len(node.path), node.path))
    if not images:
        raise InputError(f"{path.name!r} is a Zarr group with no image in it. Give the path of an array.")
    node = images[choose_series(options.series, [[image.path] for image in images])]
    array = _finest(node)
    pixels = _Pixels(path / array.path)
    if node is not array:
        stored = Stored(_ome_header(path, node, array), pixels, array.chunks)
    elif are_image_axes(axes := _dimension_names(array), array.ndim):
        header = Header(format="Zarr", shape=array.shape, axes=axes, dtype=array.dtype.newbyteorder("="))
        stored = Stored(header, pixels, array.chunks)
    else:
        stored = open_bare(path, "Zarr", array, pixels.samples, array.chunks, options)
    if len(images) > 1:
        lines = (f"{image.path!r}, {' x '.join(map(str, _finest(image).shape))}" for image in images)
        stored = replace(stored, header=replace(stored.header, series=tuple(lines)))
    return stored


def _multiscale(node: Any) -> Any:
    attributes = node.attrs.get("ome", node.attrs)
    return next(iter(attributes.get("multiscales", [])), None)


def _own_attributes(node: Any) -> Any:
    return node.attrs.get("regio", {})


def _images_in(node: Any) -> Iterator[Any]:
    """Yield the pyramids and the loose arrays, in plates and other collections too."""
    if isinstance(node, zarr.Array):
        if node.ndim >= 2:
            yield node
    elif _multiscale(node):
        yield node
    else:
        for _, child in node.members():
            yield from _images_in(child)


def _finest(node: Any) -> Any:
    return node if isinstance(node, zarr.Array) else node[_multiscale(node)["datasets"][0]["path"]]


def _dimension_names(array: Any) -> str:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", [])
    return "".join({"channel": "C", "time": "T"}.get(name, str(name).upper()) for name in names)


def _ome_header(path: Path, group: Any, array: Any) -> Header:
    multiscale = _multiscale(group)
    listed = multiscale.get("axes", "tczyx"[-array.ndim :])
    entries = [{"name": axis} if isinstance(axis, str) else axis for axis in listed]
    axes = "".join({"time": "T", "channel": "C"}.get(e.get("type", ""), e["name"].upper()) for e in entries)
    if not are_image_axes(axes, array.ndim):
        names = [entry["name"] for entry in entries]
        raise InputError(f"{path.name!r} has the axes {names}. Name them from t, c, z, y and x.")
    scale, shift = np.ones(array.ndim), np.zeros(array.ndim)
    for holder in (multiscale["datasets"][0], multiscale):  # The pyramid's own apply after the level's.
        for step in holder.get("coordinateTransformations") or []:
            factor = step.get("scale", 1)
            scale, shift = scale * factor, shift * factor + step.get("translation", 0)

    spatial = [i for i, axis in enumerate(axes) if axis in "XYZ"]
    names = [entries[i].get("unit") for i in spatial]
    # Converters give a flat image a Z axis with no unit.
    names = [names[-1] if array.shape[i] == 1 else name for i, name in zip(spatial, names, strict=True)]
    spacing, units = calibration(scale[spatial].tolist(), names)
    own = _own_attributes(group)
    sides = np.abs(scale[spatial]) if spacing is None else np.array(spacing)
    affine = _placement("".join(axes[i] for i in spatial), sides, scale[spatial], shift[spatial], own)
    notes: tuple[str, ...] = ()
    if units is None and unit_named(names[-1]):
        units, notes = unit_named(names[-1]), (NO_SLICE_DISTANCE,)
        spacing = None if affine is None else spacing
    return Header(
        format="OME-Zarr",
        shape=array.shape,
        axes=axes,
        dtype=array.dtype.newbyteorder("="),
        spacing=spacing,
        units=units,
        affine=affine,
        rgb=bool(own.get("rgb")),
        notes=notes,
    )


def _placement(axes: str, sides: Array, scale: Array, shift: Array, own: Any) -> Array | None:
    """Return the affine, in the unit of `sides`: our own, while it agrees with the standard's scale."""
    rows = ["XYZ".index(axis) for axis in axes]
    origin = shift * sides / np.abs(scale)
    if "affine_ras" in own:
        affine = np.array(own["affine_ras"], float)
        if np.allclose(spacing_of(affine, len(axes)), sides, rtol=1e-3, atol=0):
            affine[rows, 3] = origin  # Another program may have moved the image.
            return affine
    if not shift.any():
        return None
    affine = np.diag([0.0, 0.0, float(len(axes) == 2), 1.0])
    affine[rows, range(len(axes))], affine[rows, 3] = np.sign(scale) * sides, origin
    return affine


@dataclass(frozen=True)
class ZarrLevel:
    """One level of a pyramid, in ZYX order. It holds ``full[level.sampling]``, so labels never mix.

    Attributes:
        name: The name of its array in the group.
        steps: Full-size voxels per voxel along each axis; powers of two.
        shape: Its own shape.
    """

    name: str
    steps: tuple[int, ...]
    shape: tuple[int, ...]

    @property
    def sampling(self) -> tuple[slice, ...]:
        """The index that takes this level from the full-size array."""
        return tuple(slice(None, None, step) for step in self.steps)


def _sides(geometry: Geometry) -> Array:
    ndim = len(geometry.shape)
    return np.array(
        geometry.spacing or spacing_of(np.eye(4) if geometry.affine is None else geometry.affine, ndim)
    )


def plan_pyramid(geometry: Geometry) -> list[ZarrLevel]:
    """Return the levels, finest first. Each halves the finest axes, so voxels tend toward cubes."""
    geometry = reordered(geometry, "ZYX")
    sides = _sides(geometry)
    steps = np.ones(len(sides), int)
    levels: list[ZarrLevel] = []
    while True:
        shape = tuple(math.ceil(n / step) for n, step in zip(geometry.shape, steps, strict=True))
        levels.append(ZarrLevel(str(len(levels)), tuple(steps.tolist()), shape))
        if max(shape) <= _COARSEST_SIDE or len(levels) == _MAX_LEVELS:
            return levels
        sizes = np.where(np.array(shape) > 1, sides * steps, np.inf)
        steps = np.where(sizes < 2 * sizes.min(), 2 * steps, steps)


def create_pyramid(
    path: Path,
    geometry: Geometry,
    dtype: DTypeLike,
    chunks: tuple[int, ...] | None = None,
    channels: tuple[int, ...] = (),
) -> list[Any]:
    """Create the empty arrays of `plan_pyramid`, in a group that `read` refuses until it is finished.

    Args:
        path: The new group. Call `check_writable` first: what is there is removed.
        geometry: The grid. The arrays are in ZYX order, whatever its own.
        dtype: Their type; uint8 for a mask.
        chunks: Their chunk shape, in ZYX order.
        channels: ``(n,)`` to put a channel axis first.
    """
    group = zarr.open_group(path, mode="w", zarr_format=2, attributes={"regio": {"unfinished": True}})
    chunks = chunks or (_CHUNK_SIDES[len(geometry.shape)],) * len(geometry.shape)
    return [
        group.create_array(
            level.name,
            shape=channels + level.shape,
            chunks=(1,) * len(channels) + tuple(map(min, chunks, level.shape)),
            dtype=np.dtype(dtype),
            fill_value=0,
            compressors=_COMPRESSOR,
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        for level in plan_pyramid(geometry)
    ]


def finish_pyramid(path: Path, geometry: Geometry, kind: str = "mask", frames: bool = False) -> None:
    """Give a filled pyramid its metadata, which makes it an OME-Zarr image."""
    group: Any = zarr.open_group(path, mode="r+")
    first = {"name": "t", "type": "time"} if frames else {"name": "c", "type": "channel"}
    group.attrs.put(pyramid_metadata(geometry, kind, [first] * (group["0"].ndim - len(geometry.shape))))


def pyramid_metadata(geometry: Geometry, kind: str, leading: list[dict[str, str]]) -> dict[str, Any]:
    """Return the attributes of the group that holds the levels of `plan_pyramid`, after `leading` axes."""
    geometry = reordered(geometry, "ZYX")
    sides = _sides(geometry)
    unit = (
        {"unit": LONG_NAMES[str(geometry.units)]}
        if geometry.spacing and geometry.units in MILLIMETRES
        else {}
    )
    axes = leading + [{"name": axis.lower(), "type": "space", **unit} for axis in geometry.axes]
    own: dict[str, Any] = {"rgb": True} if kind == "rgb" else {}
    translation = []
    if geometry.affine is not None:
        own["affine_ras"] = geometry.affine.tolist()  # OME-Zarr 0.4 cannot turn or flip an image.
        origin = [float(geometry.affine["XYZ".index(axis), 3]) for axis in geometry.axes]
        translation = [{"type": "translation", "translation": [0.0] * len(leading) + origin}]
    datasets = []
    for level in plan_pyramid(geometry):
        scale = {"type": "scale", "scale": [1.0] * len(leading) + (sides * level.steps).tolist()}
        datasets.append({"path": level.name, "coordinateTransformations": [scale, *translation]})
    multiscale = {"version": "0.4", "name": kind, "type": "nearest", "axes": axes, "datasets": datasets}
    attributes: dict[str, Any] = {"multiscales": [multiscale], "regio": own}
    if kind in ("mask", "labels"):
        attributes["image-label"] = {"version": "0.4"}
    return attributes


def write_image(path: Path, array: Array, geometry: Geometry, kind: str, frames: bool = False) -> None:
    """Write a multiscale OME-Zarr image; masks and labels as a label image."""
    array, geometry = arranged(array, geometry, "ZYX")
    channels = array.shape[len(geometry.shape) :]
    if channels:
        array = np.moveaxis(array, -1, 0)
    if array.dtype == bool:
        array = array.view(np.uint8)
    stores = create_pyramid(path, geometry, array.dtype, channels=channels)
    if not hasattr(array, "__dask_graph__"):
        for level, store in zip(plan_pyramid(geometry), stores, strict=True):
            store[...] = array[(..., *level.sampling)]
    else:
        from .lazy import fill_pyramid

        fill_pyramid(array, stores, [(1,) * len(channels) + level.steps for level in plan_pyramid(geometry)])
    finish_pyramid(path, geometry, kind, frames)
