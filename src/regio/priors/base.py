"""What every prior offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from ..image import Array
from ..problem import Problem
from ..recipes import Recipe


@dataclass(frozen=True)
class Prior(Recipe, ABC):
    """A rule that says, before any model, where the object is likely."""

    @abstractmethod
    def field(self, problem: Problem) -> Array:
        """Return (Z, Y, X) float32, to be added to r. Negative favours the object."""


class Reading(NamedTuple):
    """What the prompts say of each voxel, as (Z, Y, X) float32.

    Attributes:
        field: The prior, in nats.
        sample: What a model is first fitted to: a membership, or IGNORED where the prompts cannot tell.
    """

    field: Array
    sample: Array


@dataclass(frozen=True)
class PromptPrior(Prior, ABC):
    """A prior that is made from the prompts, and so can also say where to start."""

    @abstractmethod
    def read(self, problem: Problem) -> Reading:
        """Return the prior and the first sample, which share their work."""

    def field(self, problem: Problem) -> Array:
        return self.read(problem).field
