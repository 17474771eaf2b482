"""3D Slicer's .seg.nrrd: segments that may be cropped, and that lie in several layers if they overlap."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..result import Legend
from .header import Block, Key, ReadOptions, Stored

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


def with_segments_joined(stored: Stored, fields: dict[str, Any], options: ReadOptions) -> Stored:
    """Return a segmentation that serves as seeds or as a mask as one label map."""
    header = stored.header
    if options.role not in ("mask", "seeds", "regions") or len(header.axes) > len(header.spatial_axes) + 1:
        return stored
    layer_axis = next((i for i, axis in enumerate(header.axes) if axis not in "XYZ"), None)
    segments = _segments(
        fields, 1 if layer_axis is None else header.shape[layer_axis], options.role == "regions"
    )
    if not segments:
        return replace(stored, header=replace(header, format=FORMAT))
    axes = header.spatial_axes
    return replace(
        stored,
        header=replace(
            header, format=FORMAT, axes=axes, shape=tuple(map(header.length, axes)), dtype=np.dtype(np.uint16)
        ),
        fetch=_Pixels(stored.fetch, layer_axis, segments, options.role != "mask"),
    )


def _segments(fields: dict[str, Any], num_layers: int, as_regions: bool) -> tuple[_Segment, ...]:
    """Label a segment called background 2 and the others 1; or else by their values, or else in order.

    As regions, they have the `_region_values`.
    """
    listed = _listed(fields)
    if not listed:
        return (
            tuple(_Segment(layer, None, layer + 1) for layer in range(num_layers)) if num_layers > 1 else ()
        )
    values = [int(fields[key]) if (key := f"{name}_LabelValue") in fields else None for name in listed]
    if num_layers == 1 and len(listed) > 1:
        values = [value or number for number, value in enumerate(values, start=1)]
    layers = [int(fields.get(f"{name}_Layer", i if num_layers > 1 else 0)) for i, name in enumerate(listed)]
    behind = [fields.get(f"{name}_Name", "").strip().lower() in ("background", "bg") for name in listed]
    if as_regions:
        labels = _region_values(fields)
    elif any(behind):
        labels = [1 + is_behind for is_behind in behind]
    elif values == [2, 1]:
        labels = [2, 1]
    else:
        labels = list(range(1, len(listed) + 1))
    return tuple(map(_Segment, layers, values, labels))


def _listed(fields: dict[str, Any]) -> list[str]:
    prefixes = {name.partition("_")[0] for name in fields}
    return list(itertools.takewhile(prefixes.__contains__, map("Segment{}".format, itertools.count())))


def _region_values(fields: dict[str, Any]) -> list[int]:
    """Return each segment's own value, or its place if layers repeat a value."""
    values = [int(fields.get(f"{name}_LabelValue", 0)) for name in _listed(fields)]
    return values if all(values) and len(set(values)) == len(values) else [*range(1, len(values) + 1)]


def segment_legend(path: Path) -> tuple[dict[int, str], dict[int, tuple[int, ...]]]:
    """Return the names and the colours of a NRRD file's segments, by their values as regions."""
    with path.open("rb") as file:
        lines = [
            line.decode(errors="replace").rstrip("\r\n") for line in itertools.takewhile(bytes.strip, file)
        ]
    fields = dict(line.split(":=", 1) for line in lines if ":=" in line)
    names, colours = {}, {}
    for prefix, value in zip(_listed(fields), _region_values(fields), strict=True):
        if name := fields.get(f"{prefix}_Name", "").strip():
            names[value] = name.replace("\\\\", "\\")
        if len(parts := re.findall(r"[\d.]+(?:e-?\d+)?", fields.get(f"{prefix}_Color", ""))) == 3:
            colours[value] = tuple(round(255 * min(float(part), 1)) for part in parts)
    return names, colours


def segment_fields(legend: Legend, shape: tuple[int, ...]) -> list[str]:
    """Return the lines of a NRRD header that make a label map one layer of segments."""
    lines = [
        "Segmentation_MasterRepresentation:=Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset:=0 0 0",
    ]
    for index, (value, (name, colour)) in enumerate(legend.items()):
        fields = {
            "ID": f"Segment_{value}",
            "Name": " ".join(name.split()).replace("\\", "\\\\"),
            "NameAutoGenerated": 0,
            "Color": " ".join(f"{part / 255:.6g}" for part in colour),
            "ColorAutoGenerated": 0,
            "Layer": 0,
            "LabelValue": value,
            "Extent": " ".join(f"0 {n - 1}" for n in shape),
        }
        lines += [f"Segment{index}_{key}:={text}" for key, text in fields.items()]
    return lines
