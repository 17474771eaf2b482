"""Recipes for the weight of the boundary at each voxel."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .compute import LANES, kernel, lane, namespace, streamable, team, teams
from .image import Array
from .recipes import Recipe, number
from .samples import Samples, mean_within


@dataclass(frozen=True)
class Edges(Recipe, ABC):
    """A rule that makes the boundary cheap where the image has an edge."""

    @abstractmethod
    def weights(self, samples: Samples) -> Array:
        """Return (Z, Y, X) float32. A voxel's weight is for its faces toward the next voxels."""


@dataclass(frozen=True)
class Contrast(Edges):
    """Weigh the boundary by 1 / (1 + d^2 / (knee mean(d^2))), for the features' gradient d.

    Attributes:
        knee: The squared gradient, over its mean, at which the weight halves.
        floor: The weight on the strongest edge.
    """

    knee: float = 0.5
    floor: float = 0.02

    def __post_init__(self) -> None:
        self._set(knee=number("knee", self.knee, above=True), floor=number("floor", self.floor, 0, 1))

    def weights(self, samples: Samples) -> Array:
        steps = squared_gradient(samples)
        mean = mean_within(steps, samples.valid)
        knee = np.float32(max(self.knee * mean, 1e-12))
        steps += knee
        namespace(steps).divide(knee * np.float32(1 - self.floor), steps, out=steps)
        steps += np.float32(self.floor)
        return steps


@kernel
def _add_steps(first: int, last: int, out: Array, values: Array, valid: Array, per: Array) -> None:
    depth, height, width = out.shape[0], out.shape[1], out.shape[2]
    for row in range(first + team(), last, teams()):
        z, y = row // height, row % height
        below, after = min(z + 1, depth - 1), min(y + 1, height - 1)
        for c in range(values.shape[0]):
            for x in range(lane(), width, LANES):
                here, right = values[c, z, y, x], np.uint64(min(x + 1, width - 1))
                dz = (values[c, below, y, x] - here) * per[0] * np.float32(valid[below, y, x])
                dy = (values[c, z, after, x] - here) * per[1] * np.float32(valid[z, after, x])
                dx = (values[c, z, y, right] - here) * per[2] * np.float32(valid[z, y, right])
                out[z, y, x] += dz * dz + dy * dy + dx * dx


@streamable
def squared_gradient(samples: Samples) -> Array:
    """Return the squared forward differences per unit length, summed over axes and channels."""
    xp = namespace(samples.values)
    out = xp.zeros(samples.shape, np.float32)
    valid = xp.ones(samples.shape, bool) if samples.valid is None else samples.valid
    per = xp.asarray([min(samples.spacing) / side for side in samples.spacing], np.float32)
    _add_steps(out.shape[0] * out.shape[1], out, samples.values, valid, per, work=samples.values.size)
    return out
