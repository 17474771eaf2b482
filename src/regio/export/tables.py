"""The size, place, brightness and shape of each object, and their totals."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, product
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..compute import to_host
from ..image import Array, Geometry, Image
from ..io import atomic
from . import shapes
from .grids import channels_first, measured_axes, to_world, unpack, unpack_with_image, voxel_size
from .labeling import as_labels, at_border
from .text import spreadsheet_text

if TYPE_CHECKING:
    from ..result import Result

SLAB_VOXELS = 1 << 22
Columns: TypeAlias = dict[str, NDArray[Any]]
Row: TypeAlias = dict[str, str]


def measure(image: Image | Array, result: Result | Array) -> Columns:
    """Measure each object, in every channel.

    Args:
        image: The image that was segmented, or any other on its grid.
        result: A result, a mask or a label image.

    Returns:
        Columns with a row per object, ready for `write_csv` or a data frame: ``label``, ``voxels``, ``area``
        or ``volume``, ``centroid_x`` and so on, ``unit`` (of length); ``mean``, ``sum``, ``max`` and ``std``,
        or these for each channel; ``perimeter`` or ``surface``, ``major_axis`` and so on, ``roundness`` and
        ``at_border``. Centroids are RAS if the image has an affine, else index times spacing.
    """
    image, values, geometry = unpack_with_image(image, result)
    names, labels = _consecutive(as_labels(values))
    size, power, unit = voxel_size(geometry)
    matrix, origin = to_world(geometry)
    counts, centres, covariances = _moments(labels, len(names))
    centroids = matrix @ centres.T + origin[:, None]

    axes = measured_axes(geometry)
    metric = matrix[:, axes].T @ matrix[:, axes]
    boundaries = shapes.boundary_sizes(labels.reshape([labels.shape[axis] for axis in axes]), metric)[1:]
    lengths = shapes.axis_lengths(covariances[:, axes][:, :, axes], metric)
    axis_names = ("major_axis", "minor_axis") if power == 2 else ("major_axis", "middle_axis", "minor_axis")
    channels = channels_first(image)
    statistics = [_intensities(labels, len(names), channel) for channel in channels]
    endings = [""] if len(channels) == 1 else [f"_{name}" for name in channel_names(image)]
    return {
        "label": names,
        "voxels": counts,
        "area" if power == 2 else "volume": counts * size,
        **{f"centroid_{axis}": column for axis, column in zip("xyz", centroids, strict=False)},
        "unit": np.full(len(names), unit),
        **{
            name + ending: columns[name]
            for name in statistics[0]
            for ending, columns in zip(endings, statistics, strict=True)
        },
        "perimeter" if power == 2 else "surface": boundaries,
        **dict(zip(axis_names, lengths, strict=True)),
        "roundness": shapes.roundness(counts * size, boundaries, power),
        "at_border": np.isin(np.arange(1, len(names) + 1), at_border(labels)),
    }


def summarise(
    result: Result | Array, labels: Array | None = None, *, geometry: Geometry | None = None
) -> Columns:
    """Return one row on a whole image, even if it holds no object.

    Args:
        result: A result, a mask or a label image.
        labels: The objects of a result, if they are not just its connected parts.
        geometry: The grid of a bare array.

    Returns:
        The columns ``count``, ``voxels``, ``area`` or ``volume``, ``unit``, ``fraction`` (of the image, or
        of a result's roi), and a result's ``foreground``, ``objects``, ``confidence``, ``alternatives``
        and ``warnings``.
    """
    values, geometry = unpack(result, geometry)
    objects = as_labels(values if labels is None else unpack(labels, geometry)[0])
    size, power, unit = voxel_size(geometry)
    voxels, roi = np.count_nonzero(objects), getattr(result, "roi", None)
    row = {
        "count": len(np.unique(objects[objects != 0])),
        "voxels": voxels,
        "area" if power == 2 else "volume": voxels * size,
        "unit": unit,
        "fraction": voxels / (objects.size if roi is None else np.count_nonzero(to_host(roi))),
    }
    if hasattr(result, "warnings"):
        row |= reading_of(result) | {"warnings": " ".join(result.warnings)}
    return {name: np.array([value]) for name, value in row.items()}


def reading_of(result: Result) -> dict[str, Any]:
    """Return the cells that say how an image was read, how surely, and how else it could be."""
    return {
        "foreground": result.settings.get("foreground"),
        "objects": result.settings.get("objects"),
        "confidence": result.confidence,
        "alternatives": "; ".join(" ".join(hints.values()) for hints in result.alternatives),
    }


def channel_names(image: Image) -> Sequence[str | int]:
    """Return what each channel's columns end in."""
    return ("red", "green", "blue") if image.rgb else range(len(channels_first(image)))


def with_origin(table: Mapping[str, Any], file: str, frame: int | None) -> dict[str, Any]:
    """Return a table with first columns that say which input its rows are from."""
    origin = {"file": file} if frame is None else {"file": file, "frame": frame}
    length = len(next(iter(table.values())))
    return {**{name: [value] * length for name, value in origin.items()}, **table}


def joined(tables: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Return the rows of several tables as one, in Python's own types, with None where one lacks a column."""
    blanks = [[None] * len(next(iter(table.values()))) for table in tables]
    return {
        name: [
            cell
            for table, blank in zip(tables, blanks, strict=True)
            for cell in np.asarray(table.get(name, blank)).tolist()
        ]
        for name in dict.fromkeys(chain(*tables))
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


def _consecutive(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Return the labels in use, and the image with these numbered from 1."""
    inside = labels != 0
    present, numbered = labels[inside], np.zeros(labels.shape, np.int32)
    names = np.unique(present)
    numbered[inside] = np.searchsorted(names, present) + 1
    return names.astype(np.promote_types(names.dtype, np.uint8)), numbered


def _slabs(labels: NDArray[Any]) -> Iterator[tuple[NDArray[np.intp], tuple[NDArray[np.intp], ...]]]:
    """Yield the labelled voxels a slab at a time, to bound the memory: their rows, and their indices."""
    thickness = max(1, SLAB_VOXELS // labels[0].size)
    for start in range(0, len(labels), thickness):
        first, *others = np.nonzero(labels[start : start + thickness])
        where = (first + start, *others)
        yield labels[where].astype(np.intp) - 1, where


def _moments(labels: NDArray[Any], count: int) -> tuple[NDArray[np.int64], NDArray[Any], NDArray[Any]]:
    """Return each label's voxels, and the mean and covariance of their indices."""
    ndim = labels.ndim
    sums = np.zeros((1 + ndim + ndim**2, count))
    for rows, where in _slabs(labels):
        products = (one * other for one, other in product(where, repeat=2))
        for total, weights in zip(sums, chain([None], where, products), strict=True):
            total += np.bincount(rows, weights, count)
    centres, seconds = np.split((sums[1:] / sums[0]).T, [ndim], axis=1)
    covariances = seconds.reshape(count, ndim, ndim) - centres[:, :, None] * centres[:, None]
    return sums[0].astype(np.int64), centres, covariances


def _intensities(labels: NDArray[Any], count: int, channel: NDArray[Any]) -> Columns:
    """Return the statistics of each label's finite values; NaN if it has none."""
    sums, greatest = np.zeros((3, count)), np.full(count, np.nan)
    for rows, where in _slabs(labels):
        values = channel[where].astype(np.float64)
        finite = np.isfinite(values)
        rows, values = rows[finite], values[finite]
        sums += [np.bincount(rows, weights, count) for weights in (None, values, values**2)]
        np.fmax.at(greatest, rows, values)
    mean, square = sums[1:] / np.where(sums[0], sums[0], np.nan)
    return {"mean": mean, "sum": sums[1], "max": greatest, "std": np.sqrt((square - mean**2).clip(0))}
