"""What every format's reader returns: the facts of a file, and a way to fetch its pixels."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..errors import InputError
from ..image import Array

PathLike: TypeAlias = str | os.PathLike[str]
Key: TypeAlias = tuple[slice, ...]
Block: TypeAlias = tuple[Array, Array | None]
"""Values, and where they are valid. The second has the same axes, with one channel at most."""

NO_SLICE_DISTANCE = "The pixel size is known but not the distance between slices. Pass --spacing."


@dataclass(frozen=True, eq=False, kw_only=True)
class Header:
    """What a file says of itself.

    Attributes:
        format: A name such as ``"OME-TIFF"``.
        shape: Length of each axis, alpha aside.
        axes: One letter per axis: ``X``, ``Y``, ``Z``, ``C`` for channels and ``T`` for frames.
        dtype: The type of the values that `read` returns.
        spacing: Voxel size along each spatial axis, or None if unknown.
        units: The unit of `spacing` and `affine`, or None.
        affine: 4 x 4 map from spatial indices to RAS coordinates, or None.
        rgb: Whether the channels are red, green and blue.
        series: A line on each image of a file that holds several; the other facts are then those of
            the chosen image, or else the first.
        problem: Why `read` needs an option other than `series` and `frame`, or None.
        notes: What a user should know about how the file is understood.
    """

    format: str
    shape: tuple[int, ...]
    axes: str
    dtype: np.dtype[Any]
    spacing: tuple[float, ...] | None = None
    units: str | None = None
    affine: Array | None = field(default=None, repr=False)
    rgb: bool = False
    series: tuple[str, ...] = ()
    problem: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def frames(self) -> int:
        """The number of time points."""
        return self.length("T")

    @property
    def channels(self) -> int:
        """The number of channels."""
        return self.length("C")

    @property
    def spatial_axes(self) -> str:
        """The axes without frames and channels."""
        return "".join(axis for axis in self.axes if axis in "XYZ")

    @property
    def orientation(self) -> str | None:
        """The side of the body toward which each spatial index grows, such as ``"LPS"``."""
        if self.affine is None:
            return None
        directions = self.affine[:3, : len(self.spatial_axes)].T
        nearest = np.abs(directions).argmax(axis=1)
        return "".join(("RAS" if d[i] > 0 else "LPI")[i] for d, i in zip(directions, nearest, strict=True))

    def length(self, axis: str) -> int:
        """Return the length of an axis, which is 1 if the file lacks it."""
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1


@dataclass(frozen=True, eq=False)
class Source:
    """Where an image came from.

    Attributes:
        path: The file or folder that was read, as an absolute path.
        format: As in `Header`.
        companions: Other files or folders that belong to the image, such as a detached header.
        notes: As in `Header`.
        detail: What the writer of the same format needs to refer to the file.
    """

    path: Path
    format: str
    companions: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    detail: Any = field(default=None, repr=False)


@dataclass(frozen=True)
class Request:
    """What a reader must know before it can state a header.

    Attributes:
        series: The position or name of one of several images.
        ndim: The number of spatial axes, for arrays that do not name theirs.
        has_channels: Whether the user speaks of channels, for the same arrays.
        indices: Whether to return a palette's indices where they are labels, instead of its colours.
    """

    series: int | str | None = None
    ndim: int | None = None
    has_channels: bool = False
    indices: bool = False


@dataclass(frozen=True, eq=False)
class Stored:
    """An image whose pixels are still on disk.

    Attributes:
        header: Its facts.
        fetch: Returns a block, given a slice for each of the header's axes. It can be pickled.
        chunks: The smallest block that `fetch` reads, or None if it reads everything.
        masked: Whether blocks come with validity. Needed only with `chunks`.
        companions: As in `Source`.
        detail: As in `Source`.
    """

    header: Header
    fetch: Callable[[Key], Block]
    chunks: tuple[int, ...] | None = None
    masked: bool = False
    companions: tuple[Path, ...] = ()
    detail: Any = None


def choose_series(wanted: int | str | None, names: Sequence[Sequence[str]]) -> int:
    """Return the position of a series, given that position or one of its names."""
    if wanted is None:
        return 0
    text = str(wanted)
    if text.isdecimal() and int(text) < len(names):
        return int(text)
    matches = [index for index, aliases in enumerate(names) if text in aliases]
    if len(matches) != 1:
        raise InputError(
            f"{text!r} does not name one series. Pass --series with a number from 0 to {len(names) - 1}; "
            "`regio info` lists them."
        )
    return matches[0]


def damaged(path: Path, reason: object) -> InputError:
    """Return the error for a file that breaks its format's rules."""
    detail = "".join(c if c.isprintable() else " " for c in str(reason))
    detail = " ".join(detail.split())[:160].rstrip(".")
    return InputError(f"{path.name!r} is damaged or truncated ({detail}). Copy or export it again.")


def crop(block: Block, axes: str, key: Key) -> Block:
    """Return part of a block."""
    values, valid = block
    if valid is not None:
        valid = valid[whole_channels(axes, key)]
    return values[key], valid


def whole_channels(axes: str, key: Key) -> Key:
    """Return `key`, widened to every channel."""
    return tuple(slice(None) if axis == "C" else part for axis, part in zip(axes, key, strict=True))


def only_channels(axes: str, key: Key) -> Key:
    """Return the part of `key` that `whole_channels` leaves out."""
    return tuple(part if axis == "C" else slice(None) for axis, part in zip(axes, key, strict=True))
