"""Axes that a file does not name, or names wrongly."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..image import Array
from .header import NO_SLICE_DISTANCE, Block, Header, Key, ReadOptions, Stored

_MOST_COLOURS = 4


def are_image_axes(axes: str, ndim: int) -> bool:
    """Return whether these letters can name the axes of an image."""
    return len(axes) == len(set(axes)) == ndim and set("YX") <= set(axes) <= set("TCZYX")


def checked_axes(axes: object) -> str:
    """Return the user's axes in capitals."""
    if not (isinstance(axes, str) and are_image_axes(axes.upper(), len(axes))):
        raise InputError(
            f"{axes!r} does not name an image's axes. Pass --axes with Y and X, and any of Z (slices), "
            "T (frames) and C (channels), each once."
        )
    return axes.upper()


def shown_axes(header: Header) -> list[int]:
    """Return the positions of the axes that a user sees: all but a single frame or channel."""
    return [i for i, axis in enumerate(header.axes) if axis in "XYZ" or header.shape[i] > 1]


def taken_for_slices(count: int, noun: str) -> str:
    """Return the note on planes that nothing but a guess makes a volume."""
    return (
        f"Its {count} {noun} are taken as the slices of one volume. For separate images pass --frame all; "
        "--axes says what they are."
    )


def _miscounted(path: Path, axes: str, shape: tuple[int, ...]) -> InputError:
    return InputError(
        f"{path.name!r} has {len(shape)} axes ({' x '.join(map(str, shape))}), and {axes!r} names "
        f"{len(axes)}. Pass --axes with a letter for each."
    )


@dataclass(frozen=True)
class _BarePixels:
    samples: Callable[[Key], Array]
    has_alpha: bool

    def __call__(self, key: Key) -> Block:
        if not self.has_alpha:
            return self.samples(key), None
        samples = self.samples((*key[:-1], slice(None)))
        return samples[..., :3][..., key[-1]], samples[..., 3:] > 0


def open_bare(
    path: Path,
    name: str,
    array: Any,
    samples: Callable[[Key], Array],
    chunks: tuple[int, ...],
    options: ReadOptions,
) -> Stored:
    """Return an array that names no axes, as `segment` would take it. `name` is that of its format."""
    shape, dtype = tuple(array.shape), array.dtype.newbyteorder("=")
    if not 2 <= len(shape) <= 5:
        raise InputError(f"{path.name!r} has the shape {shape}, not that of an image. Save a 2D or 3D array.")
    axes, problem = (options.axes, None) if options.axes else _guessed(path, shape, dtype, options)
    if len(axes) != len(shape):
        raise _miscounted(path, axes, shape)
    has_alpha = dtype == np.uint8 and axes[-1] == "C" and shape[-1] == 4
    if has_alpha:
        shape = (*shape[:-1], 3)
    may_be_rgb = dtype == np.uint8 and (axes[-1] == "C" or options.axes is not None)
    rgb = may_be_rgb and "C" in axes and shape[axes.index("C")] == 3
    is_doubtful = axes == "ZYX" and 1 < shape[0] <= _MOST_COLOURS and options.ndim is None
    notes = (taken_for_slices(shape[0], "planes"),) if is_doubtful else ()
    header = Header(format=name, shape=shape, axes=axes, dtype=dtype, rgb=rgb, problem=problem, notes=notes)
    return Stored(header, _BarePixels(samples, has_alpha), chunks, has_alpha)


def _guessed(
    path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], options: ReadOptions
) -> tuple[str, str | None]:
    """Return the likeliest axes, and a message if they are too uncertain to use."""
    if len(shape) == 2:
        return "YX", None
    is_short = shape[-1] <= _MOST_COLOURS
    if len(shape) == 5:
        return "TZYXC" if is_short or shape[-1] < shape[1] else "TCZYX", None
    plane = "TYX" if options.wants_frames else "ZYX"
    if len(shape) == 3 and options.ndim == 3:
        return "ZYX", None
    without = "TZYX" if len(shape) == 4 else plane if options.has_frames else "ZYX"
    last, first = (f"{plane}C", f"C{plane}") if len(shape) == 4 else ("YXC", "CYX")
    doubt = f"{path.name!r} does not say which of its axes {shape} holds channels, if any."
    if options.has_channels:
        if is_short or shape[-1] == min(shape):
            return last, None
        if shape[0] <= _MOST_COLOURS:
            return first, None
        return without, f"{doubt} Pass --axes, such as {first} or {last}."
    if len(shape) == 4:
        return last if is_short else without, None
    if options.ndim == 2 and not options.has_frames and 1 not in shape:
        return last if shape[-1] <= shape[0] else first, None
    if dtype == np.uint8 and shape[-1] in (3, 4) and options.ndim is None:
        return last, None
    if is_short and 1 not in shape:
        return (
            without,
            f"{doubt} Pass --axes YXC for channels or ZYX for a volume, or pick one with --channel N.",
        )
    return without, None


@dataclass(frozen=True)
class _Renamed:
    """Fetches blocks with only the axes that are `kept`, among which `channel_axis` counts."""

    fetch: Callable[[Key], Block]
    ndim: int
    kept: tuple[int, ...]
    channel_axis: int | None

    def __call__(self, key: Key) -> Block:
        parts = dict(zip(self.kept, key, strict=True))
        values, valid = self.fetch(tuple(parts.get(i, slice(None)) for i in range(self.ndim)))
        drop = tuple(slice(None) if i in parts else 0 for i in range(self.ndim))
        if valid is not None:
            valid = np.broadcast_to(valid, values.shape)[drop]
            valid = valid.copy() if self.channel_axis is None else valid.all(self.channel_axis, keepdims=True)
        return values[drop], valid


def renamed(path: Path, stored: Stored, axes: str) -> Stored:
    """Return an image under the user's names for its axes. Each keeps its voxel size, if it has one."""
    header = stored.header
    kept = shown_axes(header)
    old, shape = "".join(header.axes[i] for i in kept), tuple(header.shape[i] for i in kept)
    if axes in (header.axes, old):
        return stored
    if len(axes) != len(old):
        raise _miscounted(path, axes, shape)
    columns = [header.spatial_axes.find(was) for was, now in zip(old, axes, strict=True) if now in "XYZ"]
    spacing, affine, notes = None, None, header.notes
    if -1 in columns:
        notes += (NO_SLICE_DISTANCE,) * (header.spacing is not None)
    else:
        spacing = header.spacing and tuple(header.spacing[i] for i in columns)
        if header.affine is not None:
            affine = header.affine[:, [*columns, *(i for i in range(4) if i not in columns)]]
    same_planes = all(was == now for was, now in zip(old, axes, strict=True) if {was, now} & set("XYZ"))
    rgb = header.rgb and old.find("C") == axes.find("C")
    return replace(
        stored,
        header=replace(header, shape=shape, axes=axes, spacing=spacing, affine=affine, rgb=rgb, notes=notes),
        fetch=_Renamed(stored.fetch, len(header.axes), tuple(kept), axes.index("C") if "C" in axes else None),
        chunks=stored.chunks and tuple(stored.chunks[i] for i in kept),
        detail=stored.detail if same_planes and ("T" in old or "T" not in axes) else None,
    )
