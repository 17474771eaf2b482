"""What goes out: the result, and the steps on the way to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from .image import Array, Geometry, Image


class StopReason(StrEnum):
    """Why the loop ended."""

    CONVERGED = "converged"
    """No more than `tol` of the voxels changed region."""
    STALLED = "stalled"
    """A few voxels, under ten times `tol`, kept swapping region. The mask is as good as it will get."""
    MAX_NUM_ITER = "max_num_iter"
    """The cap on model updates was reached first."""
    ONE_REGION = "one_region"
    """One region took every voxel."""
    NOTHING = "nothing"
    """The image shows only noise, haze or uneven light, or less contrast than the settings ask for."""
    FLAT = "flat"
    """All voxels have the same value."""


@dataclass(frozen=True, eq=False)
class Result:
    """A segmentation. Its arrays have the image's spatial shape and live where the image does.

    Attributes:
        mask: True on the object.
        membership: From 0 to 1, and over 0.5 on the mask. It is nearly binary, and not a probability.
        geometry: The image's grid.
        stop_reason: Why the loop ended; None for a step before the last.
        num_iter: The number of model updates at full size.
        energy: After each update, the boundary term plus the object's sum of r, in units of std(r).
        warnings: What the user should know about this mask, as sentences.
        settings: Every choice, resolved, in JSON's types. ``segment(image, **settings)`` with the
            same arrays repeats the run.
        roi: The roi that was given, which a run started from this result keeps.
        confidence: The Dice that regio expects of this mask, from 0 to 1. None before the last step.
        alternatives: With no prompt, up to three other readings of the image, best first. Each is the
            arguments of `segment` that give it.
        image: What was segmented; not a copy.
    """

    mask: Array = field(repr=False)
    membership: Array = field(repr=False)
    geometry: Geometry
    stop_reason: StopReason | None
    num_iter: int
    energy: tuple[float, ...] = field(repr=False)
    warnings: tuple[str, ...]
    settings: dict[str, Any] = field(repr=False)
    roi: Array | None = field(default=None, repr=False)
    confidence: float | None = None
    alternatives: tuple[dict[str, str], ...] = ()
    image: Image | None = field(default=None, repr=False)
    _label: Callable[[Array], Array] = field(kw_only=True, repr=False)

    @property
    def converged(self) -> bool:
        """Whether more updates would leave the mask as it is."""
        return self.stop_reason not in (None, StopReason.MAX_NUM_ITER)

    @cached_property
    def labels(self) -> Array:
        """The object's connected components, numbered from 1."""
        return self._label(self.mask)


@dataclass(frozen=True, eq=False)
class Partition:
    """Any number of regions. Its arrays have the image's spatial shape and live where the image does.

    Attributes:
        regions: Each voxel's region, as unsigned integers. It is 0 only outside the roi, and on NaN or
            transparent voxels.
        legend: The name and the colour of each region, by its value.
        geometry: The image's grid.
        stop_reason: Why the loop ended; None for a step before the last.
        num_iter: The number of model updates at full size.
        warnings: What the user should know about these regions, as sentences.
        settings: The choices, in JSON's types. ``partition(image, **settings)`` with the same arrays
            repeats the run.
        roi: The roi that was given, which a run started from this result keeps.
        background: With seeds, the region whose strokes surround the others.
        confidence: With seeds and no model, the mean Dice that regio expects of those others.
        image: What was partitioned; not a copy.
    """

    regions: Array = field(repr=False)
    legend: Legend = field(repr=False)
    geometry: Geometry
    stop_reason: StopReason | None
    num_iter: int
    warnings: tuple[str, ...]
    settings: dict[str, Any] = field(repr=False)
    roi: Array | None = field(default=None, repr=False)
    background: int | None = None
    confidence: float | None = None
    image: Image | None = field(default=None, repr=False)

    @property
    def converged(self) -> bool:
        """Whether more updates would leave the regions as they are."""
        return self.stop_reason not in (None, StopReason.MAX_NUM_ITER)


def array_of(result: Result | Partition) -> Array:
    """Return what a result is written and shown as: its mask, or its regions."""
    return result.regions if isinstance(result, Partition) else result.mask


@dataclass(frozen=True, eq=False)
class Step:
    """The state after one model update. Later steps do not change it.

    Attributes:
        num_iter: Its number, from 1.
        progress: An estimate of the share of the work that is done, which never falls.
        changed: The share of voxels that changed region.
        energy: As in `Result`; NaN for a partition.
        stop_reason: None, until the last step.
    """

    num_iter: int
    progress: float
    changed: float
    energy: float
    stop_reason: StopReason | None
    _build: Callable[[], Any] = field(repr=False)

    def result(self) -> Any:
        """Return the `Result`, or the `Partition`, as it stood at this step. The first call builds it."""
        return self._build()

    @property
    def mask(self) -> Array:
        """The mask of `result`."""
        return self.result().mask

    @property
    def membership(self) -> Array:
        """The membership of `result`; before the last step, only 0 or 1."""
        return self.result().membership


class Region(NamedTuple):
    """What a region is called, and its red, green and blue from 0 to 255."""

    name: str
    colour: tuple[int, ...]


Legend: TypeAlias = dict[int, Region]
