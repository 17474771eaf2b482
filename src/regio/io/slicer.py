"""3D Slicer's .seg.nrrd: segments that may be cropped, and that lie in several layers if they overlap."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .header import Block, Key, Request, Stored

FORMAT = "Slicer segmentation"


class _Segment(NamedTuple):
    layer: int
    value: int | None  # Files from before version 4.11 give each segment a whole layer.
    label: int


@dataclass(frozen=True)
class _Pixels:
    """Joins the layers into one label map. With `contested`, segments that disagree cancel out."""

    fetch: Callable[[Key], Block]
    layer_axis: int | None
    segments: tuple[_Segment, ...]
    contested: bool

    def __call__(self, key: Key) -> Block:
        if self.layer_axis is None:
            layers = self.fetch(key)[0][None]
        else:
            stored = self.fetch((*key[: self.layer_axis], slice(None), *key[self.layer_axis :]))[0]
            layers = np.moveaxis(stored, self.layer_axis, 0)
        labels, clashes = np.zeros(layers.shape[1:], np.uint16), np.zeros(layers.shape[1:], bool)
        for layer, value, label in self.segments:
            inside = layers[layer] != 0 if value is None else layers[layer] == value
            clashes |= inside & (labels != 0) & (labels != label)
            labels[inside] = label
        labels[clashes & self.contested] = 0
        return labels, None


def is_segmentation(path: Path, fields: dict[str, Any]) -> bool:
    """Return whether a NRRD file holds segments."""
    return "Segment0_ID" in fields or "Segment0_Name" in fields or path.stem.lower().endswith(".seg")


def with_segments_joined(stored: Stored, fields: dict[str, Any], request: Request) -> Stored:
    """Return a segmentation that serves as seeds or as a mask as one label map."""
    header = stored.header
    if request.role not in ("mask", "seeds") or len(header.axes) > len(header.spatial_axes) + 1:
        return stored
    layer_axis = next((i for i, axis in enumerate(header.axes) if axis not in "XYZ"), None)
    segments = _segments(fields, 1 if layer_axis is None else header.shape[layer_axis])
    if not segments:
        return replace(stored, header=replace(header, format=FORMAT))
    axes = header.spatial_axes
    return replace(
        stored,
        header=replace(
            header, format=FORMAT, axes=axes, shape=tuple(map(header.length, axes)), dtype=np.dtype(np.uint16)
        ),
        fetch=_Pixels(stored.fetch, layer_axis, segments, request.role == "seeds"),
    )


def _segments(fields: dict[str, Any], num_layers: int) -> tuple[_Segment, ...]:
    """Label a segment called background 2 and the others 1; or else by their values, or else in order."""
    prefixes = {name.partition("_")[0] for name in fields}
    listed = list(itertools.takewhile(prefixes.__contains__, map("Segment{}".format, itertools.count())))
    if not listed:
        return (
            tuple(_Segment(layer, None, layer + 1) for layer in range(num_layers)) if num_layers > 1 else ()
        )
    values = [int(fields[key]) if (key := f"{name}_LabelValue") in fields else None for name in listed]
    if num_layers == 1 and len(listed) > 1:
        values = [value or number for number, value in enumerate(values, start=1)]
    layers = [int(fields.get(f"{name}_Layer", i if num_layers > 1 else 0)) for i, name in enumerate(listed)]
    behind = [fields.get(f"{name}_Name", "").strip().lower() in ("background", "bg") for name in listed]
    if any(behind):
        labels = [1 + is_behind for is_behind in behind]
    elif values == [2, 1]:
        labels = [2, 1]
    else:
        labels = list(range(1, len(listed) + 1))
    return tuple(map(_Segment, layers, values, labels))
