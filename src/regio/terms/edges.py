"""Rules for the weight of the boundary at each voxel."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..compute import LANES, kernel, lane, namespace, team, teams
from ..compute.blocks import blockwise
from ..core.configuration import Configuration, Positive, Share
from ..core.feature_image import FeatureImage
from ..core.sampling import mean_within
from ..image import Array


@dataclass(frozen=True)
class Edges(Configuration, ABC):
    """A rule that makes the boundary cheap where the image has an edge."""

    @abstractmethod
    def weights(self, features: FeatureImage) -> Array:
        """Return (Z, Y, X) float32. A voxel's weight is for its faces toward the next voxels."""


@dataclass(frozen=True)
class Contrast(Edges):
    """Weigh the boundary by 1 / (1 + d^2 / (knee mean(d^2))), for the features' gradient d.

    Attributes:
        knee: The squared gradient, over its mean, at which the weight halves.
        floor: The weight on the strongest edge.
    """

    knee: Positive = 0.5
    floor: Share = 0.02

    def weights(self, features: FeatureImage) -> Array:
        steps = squared_gradient(features)
        mean = mean_within(steps, features.valid)
        knee = np.float32(max(self.knee * mean, 1e-12))
        return blockwise(
            lambda part: knee * np.float32(1 - self.floor) / (part + knee) + np.float32(self.floor), steps
        )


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


def squared_gradient(features: FeatureImage) -> Array:
    """Return the squared forward differences per unit length, summed over axes and channels."""
    per = [min(features.spacing) / side for side in features.spacing]

    def differences(values: Array, valid: Array | None) -> Array:
        xp, shape = namespace(values), values.shape[1:]
        out, valid = xp.zeros(shape, np.float32), xp.ones(shape, bool) if valid is None else valid
        _add_steps(shape[0] * shape[1], out, values, valid, xp.asarray(per, np.float32), work=values.size)
        return out

    return blockwise(differences, features.values, features.valid, halo=(1, 1, 1))
