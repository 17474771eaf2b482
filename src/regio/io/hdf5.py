"""HDF5, through h5py. Each dataset that can be an image is a series."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py

from ..errors import InputError
from ..image import Array
from .axes import are_image_axes, open_bare
from .header import Block, Header, Key, ReadOptions, Stored, choose_series


@dataclass(frozen=True)
class _Pixels:
    path: Path
    name: str

    def __call__(self, key: Key) -> Block:
        return self.samples(key), None

    def samples(self, key: Key) -> Array:
        with h5py.File(self.path) as file:
            return file[self.name][key]


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the header of an HDF5 file."""
    with h5py.File(path) as file:
        nodes: list[Any] = []
        file.visititems(lambda _, node: nodes.append(node))
        images = [
            n for n in nodes if isinstance(n, h5py.Dataset) and 2 <= n.ndim <= 5 and n.dtype.kind in "biuf"
        ]
        if not images:
            raise InputError(f"{path.name!r} is an HDF5 file with no image in it. Save a 2D or 3D dataset.")
        image = images[choose_series(options.series, [[node.name, node.name[1:]] for node in images])]
        pixels, chunks = _Pixels(path, image.name), image.chunks or (1,) * image.ndim
        if are_image_axes(axes := _named_axes(image), image.ndim):
            header = Header(format="HDF5", shape=image.shape, axes=axes, dtype=image.dtype.newbyteorder("="))
            stored = Stored(header, pixels, chunks)
        else:
            stored = open_bare(path, "HDF5", image, pixels.samples, chunks, options)
        header = stored.header
        # The convention of Fiji's HDF5 plugin, in the order Z, Y, X.
        sides = dict(zip("XYZ", map(float, image.attrs.get("element_size_um", [])[::-1]), strict=False))
        if all(sides.get(axis, 0) > 0 for axis in header.spatial_axes):
            header = replace(header, spacing=tuple(sides[axis] for axis in header.spatial_axes), units="um")
        lines = tuple(f"{node.name[1:]!r}, {' x '.join(map(str, node.shape))}" for node in images)
        return replace(stored, header=replace(header, series=lines if len(images) > 1 else ()))


def _named_axes(image: Any) -> str:
    """Return the axes as ilastik tags them, or as HDF5 itself labels them."""
    if "axistags" in image.attrs:
        return "".join(axis["key"] for axis in json.loads(image.attrs["axistags"])["axes"]).upper()
    return "".join(dimension.label for dimension in image.dims).upper()
