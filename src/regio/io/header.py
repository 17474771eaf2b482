"""What every format's reader returns: the facts of a file, and a way to fetch its pixels."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from ..errors import InputError
from ..image import Array

PathLike: TypeAlias = str | os.PathLike[str]
Key: TypeAlias = tuple[slice, ...]
Block: TypeAlias = tuple[Array, Array | None]
"""Values, and where they are valid. The second has the same axes, with one channel at most."""

NO_SLICE_DISTANCE = "The pixel size is known but not the distance between slices. Pass --spacing."
DEFLATE_RATIO = 1032
"""The most that zlib and gzip can compress."""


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
        dpi: A picture's dots per inch, across and down, or None.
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
    dpi: tuple[float, float] | None = None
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
        frame: The time point that was read.
    """

    path: Path
    format: str
    companions: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    detail: Any = field(default=None, repr=False)
    frame: int = 0


@dataclass(frozen=True)
class ReadOptions:
    """What a reader must know before it can state a header.

    Attributes:
        series: The position or name of one of several images.
        ndim: The number of spatial axes, for arrays that do not name theirs.
        has_channels: Whether the user speaks of channels, for the same arrays.
        has_frames: Whether the user speaks of frames, for the same arrays.
        axes: What the user says the axes are.
        role: What a file that is not the image itself is read as.
        indices: Whether to return a palette's indices, instead of its colours.
    """

    series: int | str | None = None
    ndim: int | None = None
    has_channels: bool = False
    has_frames: bool = False
    axes: str | None = None
    role: Literal["mask", "seeds", "field", "labels", "regions"] | None = None
    indices: bool = False

    @property
    def wants_frames(self) -> bool:
        """Whether planes that may be slices or frames are frames."""
        return self.ndim == 2 or (self.has_frames and self.ndim is None)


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
        palette: The colours that `fetch` gives for the stored indices, as rows of 8-bit RGB; or None.
    """

    header: Header
    fetch: Callable[[Key], Block]
    chunks: tuple[int, ...] | None = None
    masked: bool = False
    companions: tuple[Path, ...] = ()
    detail: Any = None
    palette: Array | None = None


class SeveralFramesError(InputError):
    """A file holds a time series, and no frame was chosen."""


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
    return InputError(f"{path.name!r} is damaged or truncated ({one_line(reason)}). Copy or export it again.")


def check_length(path: Path, promised: float, ratio: int = 1) -> None:
    """Refuse a file that is too short for the bytes that its header promises, even compressed by `ratio`."""
    if promised > ratio * (length := path.stat().st_size):
        raise damaged(
            path, f"its header promises {promised:,.0f} bytes of pixels, and it has {length:,} in all"
        )


def unsupported(path: Path, feature: str, remedy: str = "Export it in another form") -> InputError:
    """Return the error for a sound file that cannot be read."""
    return InputError(f"{path.name!r} {feature}, which regio cannot read. {remedy}.")


def one_line(reason: object) -> str:
    """Return a library's message as a short clause."""
    text = "".join(c if c.isprintable() else " " for c in str(reason))
    return " ".join(text.split())[:160].rstrip(".")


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
