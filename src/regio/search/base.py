"""What every search offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..edges import Edges
from ..loop import Round
from ..problem import Problem
from ..recipes import Recipe

if TYPE_CHECKING:
    from ..settings import Settings


@dataclass(frozen=True)
class Search(Recipe, ABC):
    """A way to run the loop on a problem."""

    @property
    def needs_features(self) -> bool:
        """Whether it takes features of the whole problem, rather than the image's own values."""
        return True

    @abstractmethod
    def rounds(self, problem: Problem, settings: Settings) -> Iterator[Round]:
        """Yield the rounds on the problem's own grid. The settings are resolved."""


def with_edges(problem: Problem, settings: Settings) -> Problem:
    """Return the problem with the weights that its recipe for edges makes."""
    if isinstance(settings.edges, Edges):
        return replace(problem, edges=settings.edges.weights(problem.samples))
    return problem
