"""What comes in: an array, and where its voxels lie."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeAlias

Array: TypeAlias = Any
"""A NumPy or CuPy array; a Dask array too, where the public functions say so."""

Box: TypeAlias = tuple[slice, ...]
"""A slice for each of the axes Z, Y and X."""


@dataclass(frozen=True, eq=False)
class Geometry:
    """The grid of an image without its channels, which is the grid of its mask.

    Attributes:
        shape: Voxels along each spatial axis.
        axes: One letter per spatial axis, such as ``"ZYX"``.
        spacing: Voxel size along each spatial axis, or None if unknown.
        units: The unit of `spacing` and `affine`, such as ``"mm"`` or ``"um"``, or None.
        affine: 4 x 4 map from array indices to RAS coordinates, or None. A plane's third index is 0.
        source: What the reader knows of the file, for writers that refer to it.
    """

    shape: tuple[int, ...]
    axes: str
    spacing: tuple[float, ...] | None = None
    units: str | None = None
    affine: Array | None = None
    source: Any = field(default=None, repr=False)


def geometry_of(grid: Any) -> Any:
    """Return the grid of an image or a result; a `Geometry`, or None, as it is."""
    return getattr(grid, "geometry", grid)


@dataclass(frozen=True, eq=False)
class Image:
    """An array with what its file says about it.

    Attributes:
        array: The values, in the file's physical units, with no alpha channel.
        axes: One letter per axis of `array`; ``C`` is the channel axis.
        channel_axis: The position of ``C``, or None for a grey image.
        spacing: Voxel size along each spatial axis, or None if unknown.
        units: The unit of `spacing` and `affine`, or None.
        affine: 4 x 4 map from spatial indices to RAS coordinates, or None.
        valid: False on transparent or padded voxels; None if there are none.
        rgb: Whether the three channels are red, green and blue. They then run from 0 to a usual
            white: 1 for floats, or the top of 8, 10, 12, 14 or 16 bits.
        source: What the reader knows of the file, for writers that refer to it.
    """

    array: Array = field(repr=False)
    axes: str
    channel_axis: int | None = None
    spacing: tuple[float, ...] | None = None
    units: str | None = None
    affine: Array | None = field(default=None, repr=False)
    valid: Array | None = field(default=None, repr=False)
    rgb: bool = False
    source: Any = field(default=None, repr=False)

    @property
    def geometry(self) -> Geometry:
        """The spatial grid."""
        shape = tuple(int(n) for axis, n in enumerate(self.array.shape) if axis != self.channel_axis)
        return Geometry(shape, self.axes.replace("C", ""), self.spacing, self.units, self.affine, self.source)
