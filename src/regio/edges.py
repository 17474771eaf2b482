"""Recipes for the weight of the boundary at each voxel."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from .image import Array
from .recipes import Recipe
from .samples import Samples


@dataclass(frozen=True)
class Edges(Recipe, ABC):
    """A rule that makes the boundary cheap where the image has an edge."""

    @abstractmethod
    def weights(self, samples: Samples) -> Array:
        """Return (Z, Y, X) float32. A voxel's weight is for its faces toward the next voxels."""
