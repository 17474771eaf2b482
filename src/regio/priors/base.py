"""What every prior offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ..image import Array
from ..problem import Problem
from ..recipes import Recipe


@dataclass(frozen=True)
class Prior(Recipe, ABC):
    """A rule that says, before any model, where the object is likely."""

    @abstractmethod
    def field(self, problem: Problem) -> Array:
        """Return (Z, Y, X) float32, to be added to r. Negative favours the object."""
