"""Priors from a box and from seeds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..compute import namespace
from ..image import Array
from ..parts import faces
from ..problem import BACKGROUND, OBJECT, Problem
from ..recipes import number
from ..samples import IGNORED
from .base import PromptPrior, Reading
from .distances import barrier_distance, geodesic_distances, straight_distance

_OPEN = 0.85  # how far out a side of the box counts, if it is the image's edge too: the object may touch that
_RIM_POWER = 8
_CENTRE, _HEIGHT = np.float32(1), np.float32(0.35)  # how the first sample favours the middle, and barriers
_SLACK, _TOLL = 0.4, 0.12  # of a geodesic path, in mean steps
_BARRIER, _GEODESIC, _STRAIGHT = 0.55, 0.25, 0.2  # the distances' shares of a lean
_SURE_INSIDE, _SURE_OUTSIDE = 0.45, 0.35  # the lean at which a voxel joins the first sample


@dataclass(frozen=True)
class Centred(PromptPrior):
    """The object lies toward the middle of the box, behind an edge as seen from outside.

    Attributes:
        rim: The nats against the object at the box's side. They fall off fast toward the middle.
        barrier: The nats for the object behind the highest barrier, and against it behind none.
        seeds: The weight of `Nearest`, which is added if there are object seeds too.
    """

    rim: float = 1.7
    barrier: float = 0.07
    seeds: float = 1.0

    def __post_init__(self) -> None:
        self._set(**{name: number(name, getattr(self, name)) for name in ("rim", "barrier", "seeds")})

    def read(self, problem: Problem) -> Reading:
        xp = namespace(problem.samples.values)
        box = problem.box or tuple(slice(0, n) for n in problem.shape)
        offsets = [xp.asarray(o) for o in np.ix_(*map(_offsets, box, problem.shape))]
        inside = xp.zeros(problem.shape, bool)
        inside[box] = True
        inside = problem.pinned(~_frame(problem) if inside.all() else inside)
        height = barrier_distance(~inside, problem.samples)
        height = xp.minimum(height / np.float32(2 * float(height[box].mean(dtype=np.float64)) + 1e-12), 1)
        field = np.float32(self.rim) * reduce(xp.maximum, [offset**_RIM_POWER for offset in offsets])
        field = field + np.float32(self.barrier) * (1 - 2 * height)
        sample = (
            xp.exp(-_CENTRE * sum(o * o for o in offsets)) * (height + np.float32(0.01)) ** _HEIGHT * inside
        )
        if problem.seeds is not None and (seeded := problem.seeds == OBJECT).any():
            field += Nearest(self.seeds).field(problem)
            sample[seeded] = 1
        return Reading(field, sample)


def _offsets(side: slice, n: int) -> Array:
    """Return the distance from the middle of a box along one axis: 1 at its sides and beyond."""
    offset = (np.arange(n) - (side.start + side.stop - 1) / 2) / max((side.stop - side.start) / 2, 0.5)
    offset *= np.where(offset < 0, _OPEN if side.start == 0 else 1, _OPEN if side.stop >= n else 1)
    return np.minimum(abs(offset), 1).astype(np.float32)


@dataclass(frozen=True)
class Nearest(PromptPrior):
    """A voxel belongs with the seeds that it reaches across the least contrast.

    With no background seeds, the image's border stands in for them.

    Attributes:
        weight: The nats at the seeds themselves. Halfway between the two kinds there are none.
    """

    weight: float = 2.5

    def __post_init__(self) -> None:
        self._set(weight=number("weight", self.weight))

    def read(self, problem: Problem) -> Reading:
        if problem.seeds is None or not (inside := problem.seeds == OBJECT).any():
            return Centred().read(problem)
        xp, samples = namespace(inside), problem.samples
        border, outside = _frame(problem) & ~inside, problem.pins == BACKGROUND
        if not xp.any(outside):
            outside = border if border.any() else ~inside
        lean = _GEODESIC * _lean(*geodesic_distances([inside, outside], samples, _SLACK, _TOLL))
        lean += _BARRIER * _lean(*(barrier_distance(seeds, samples) for seeds in (inside, outside)))
        lean += _STRAIGHT * _lean(
            *(straight_distance(seeds, samples) for seeds in (inside, outside | border))
        )
        sample = xp.full(problem.shape, IGNORED, np.float32)
        sample[(lean < -_SURE_INSIDE) | inside] = 1
        sample[(lean > _SURE_OUTSIDE) | outside] = 0
        return Reading(np.float32(self.weight) * lean, sample)


def _lean(near: Array, far: Array) -> Array:
    """Return from -1, at no distance from the object, to 1, at none from the background."""
    return (near - far) / (near + far + np.float32(1e-6))


def _frame(problem: Problem) -> Array:
    """Return the outermost voxels of the grid."""
    border = namespace(problem.samples.values).zeros(problem.shape, bool)
    for face in faces(border):
        face[...] = True
    return border
