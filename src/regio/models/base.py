"""What every model offers the loop."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..compute import inline
from ..image import Array
from ..recipes import Recipe
from ..samples import Samples
from .windows import Window

ZERO, ONE = np.float32(0), np.float32(1)


@inline
def shares(side: Any) -> Any:
    """Return a voxel's weight in the object and in the background. An ignored voxel has neither."""
    u = np.float32(side)
    return max(u, ZERO), (ONE - u) if u >= ZERO else ZERO


class Estimator(ABC):
    """A model that has seen an image, and learnt what does not depend on the membership."""

    def encode(self, samples: Samples) -> Samples:
        """Return the samples in the form that the other methods take."""
        return samples

    @abstractmethod
    def totals(self, samples: Samples, side: Array) -> Array:
        """Return the global statistics, float64 on the host. Those of blocks add up to the whole's."""

    @abstractmethod
    def cost(self, samples: Samples, side: Array, totals: Array, out: Array) -> None:
        """Write the competition r = r1 - r2, which is negative where the object fits better."""


@dataclass(frozen=True)
class Model(Recipe, ABC):
    """The settings of a region model."""

    window: Window = None

    @abstractmethod
    def resolved(self, samples: Samples) -> Self:
        """Return the model with a value for each ``"auto"``."""

    @abstractmethod
    def estimator(self, samples: Samples) -> Estimator:
        """Look at the image. The model must be resolved."""
