"""The size, place and brightness of each part."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..compute import to_host
from ..image import Array, Image
from ..io import atomic
from .grids import to_world, unpack_with_image, voxel_size
from .labeling import as_labels
from .text import spreadsheet_text

if TYPE_CHECKING:
    from ..result import Result

SLAB_VOXELS = 1 << 22
Row: TypeAlias = dict[str, str]


def measure(image: Image | Array, result: Result | Array) -> dict[str, NDArray[Any]]:
    """Measure each part of an object.

    Args:
        image: The image that was segmented.
        result: A result, a mask or a label image.

    Returns:
        Columns with a row per part, ready for `write_csv` or a data frame: ``label``, ``voxels``,
        ``area`` or ``volume``, ``centroid_x`` and so on, ``unit`` (of length), and ``mean`` or a
        mean per channel. Centroids are RAS if the image has an affine, else index times spacing.
    """
    image, values, geometry = unpack_with_image(image, result)
    array = to_host(image.array)
    channels = array[None] if image.channel_axis is None else np.moveaxis(array, image.channel_axis, 0)
    sums = _sums_by_label(as_labels(values), channels)
    labels = np.flatnonzero(sums[0])
    counts = sums[0, labels]
    means = sums[1:, labels] / counts

    size, power, unit = voxel_size(geometry)
    matrix, origin = to_world(geometry)
    centroids = matrix @ means[: values.ndim] + origin[:, None]
    names = ("red", "green", "blue") if image.rgb else range(len(channels))
    mean_names = ["mean"] if len(channels) == 1 else [f"mean_{name}" for name in names]
    return {
        "label": labels,
        "voxels": counts.astype(np.int64),
        "area" if power == 2 else "volume": counts * size,
        **{f"centroid_{axis}": column for axis, column in zip("xyz", centroids, strict=False)},
        "unit": np.full(len(labels), unit),
        **dict(zip(mean_names, means[values.ndim :], strict=True)),
    }


def write_csv(path: str | PathLike[str], *tables: Mapping[str, Sequence[Any] | NDArray[Any]]) -> None:
    """Write the rows of one or more tables of columns, leaving empty the cells that a table lacks."""
    with atomic(path) as partial:
        write_rows(partial, [row for table in tables for row in as_rows(table)], chain(*tables))


def as_rows(table: Mapping[str, Sequence[Any] | NDArray[Any]]) -> list[Row]:
    """Return a table of columns as the cells of a CSV file."""
    return [dict(zip(table, row, strict=True)) for row in zip(*map(_cells, table.values()), strict=True)]


def write_rows(path: Path, rows: Sequence[Row], names: Iterable[str]) -> None:
    """Write cells as they are, under these columns and any others that they have."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(chain(names, *rows))))
        writer.writeheader()
        writer.writerows(rows)


def _cells(column: Sequence[Any] | NDArray[Any]) -> Iterable[str]:
    for value in column.tolist() if isinstance(column, np.ndarray) else column:
        if isinstance(value, str):
            yield spreadsheet_text(value)
        else:
            yield f"{value:.9g}" if isinstance(value, float) else "" if value is None else str(value)


def _sums_by_label(labels: NDArray[Any], channels: NDArray[Any]) -> NDArray[np.float64]:
    """Return rows indexed by label: the count, the sum of each index, and the sum of each channel."""
    sums = np.zeros((1 + labels.ndim + len(channels), int(labels.max()) + 1))
    thickness = max(1, SLAB_VOXELS // labels[0].size)
    for start in range(0, len(labels), thickness):
        first, *others = np.nonzero(labels[start : start + thickness])
        where = (first + start, *others)
        owners = labels[where].astype(np.intp)
        for row, weights in zip(sums, [None, *where, *(channel[where] for channel in channels)], strict=True):
            row += np.bincount(owners, weights, minlength=len(row))
    return sums
