"""What the readers of instruments' own formats share: their axes, as regio's."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..image import Array
from .header import NO_SLICE_DISTANCE, Block, Header, Key, Stored, choose_series, unsupported
from .space import calibration


@dataclass(frozen=True)
class Stack:
    """One series of a file.

    Attributes:
        name: What the file calls it.
        sizes: The length of ``Y``, ``X``, and any of ``T``, ``Z``, ``C`` and ``S``, the colours of a pixel.
        dtype: The type of its values.
        microns: The voxel's side along those axes that have one.
        planes: Returns the (Y, X) or (Y, X, S) planes at a list of indices (T, Z, C). It can be pickled.
    """

    name: str
    sizes: Mapping[str, int]
    dtype: np.dtype[Any]
    microns: Mapping[str, float]
    planes: Callable[[Sequence[tuple[int, ...]]], Sequence[Array]]

    def length(self, axis: str) -> int:
        """Return the length of an axis, which is 1 if the series lacks it."""
        return self.sizes.get(axis, 1)


@dataclass(frozen=True)
class _Pixels:
    """Fetches blocks with the axes TZCYX or TCYX. Each colour of each channel is a channel."""

    stack: Stack

    def __call__(self, key: Key) -> Block:
        stack, colours = self.stack, self.stack.length("S")
        time, depth, channel, *within = key if len(key) == 5 else (key[0], slice(1), *key[1:])
        wanted = np.arange(stack.length("C") * colours)[channel]
        spans = range(stack.length("T"))[time], range(stack.length("Z"))[depth], np.unique(wanted // colours)
        planes = stack.planes([(t, z, int(c)) for t, z, c in product(*spans)])
        values = np.array([np.moveaxis(np.atleast_3d(plane)[tuple(within)], -1, 0) for plane in planes])
        values = values.reshape(len(spans[0]), len(spans[1]), -1, *values.shape[-2:])
        values = values[:, :, wanted - spans[2][0] * colours]
        return values if len(key) == 5 else values[:, 0], None


def open_stacks(path: Path, name: str, stacks: Sequence[Stack], series: int | str | None) -> Stored:
    """Return one of a file's series. `name` is that of its format."""
    if not stacks:
        raise unsupported(path, "holds no image, only other data")
    stack = stacks[choose_series(series, [[stack.name] for stack in stacks])]
    spatial = "ZYX" if stack.length("Z") > 1 else "YX"
    axes = f"T{spatial[:-2]}CYX"
    spacing, units = calibration([stack.microns.get(axis) for axis in spatial], ["um"] * len(spatial))
    notes: tuple[str, ...] = ()
    if spacing is None and stack.microns.get("X"):
        units, notes = "um", (NO_SLICE_DISTANCE,)
    if stack.length("C") > 1 and stack.length("S") > 1:
        notes += (f"Each of its {stack.length('C')} channels is in colour, and is read as red, green, blue.",)
    header = Header(
        format=name,
        shape=tuple(math.prod(map(stack.length, "CS" if axis == "C" else axis)) for axis in axes),
        axes=axes,
        dtype=stack.dtype,
        spacing=spacing,
        units=units,
        rgb=(stack.length("C"), stack.length("S")) == (1, 3),
        series=tuple(map(_summary, stacks)) if len(stacks) > 1 else (),
        notes=notes,
    )
    return Stored(header, _Pixels(stack), tuple(header.length(axis) if axis in "YX" else 1 for axis in axes))


def other_axes(sizes: Mapping[str, int], known: str = "TZCYXS") -> list[dict[str, int]]:
    """Return each combination of indices along the axes that make a series, such as stage positions."""
    others = [axis for axis, length in sizes.items() if axis not in known and length > 1]
    return [dict(zip(others, at, strict=True)) for at in np.ndindex(*(sizes[axis] for axis in others))]


def series_name(name: str, fixed: Mapping[str, int]) -> str:
    """Return a name such as ``well P=3``."""
    return " ".join([name, *(f"{axis}={index}" for axis, index in fixed.items())]).strip()


def _summary(stack: Stack) -> str:
    size = " x ".join(f"{length} {axis}" for axis, length in stack.sizes.items() if length > 1)
    return f"{stack.name!r}, {size}" if stack.name else size
