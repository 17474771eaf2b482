"""What every search offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..edges import Edges
from ..loop import Round
from ..priors import Prior
from ..problem import Problem
from ..recipes import Recipe

if TYPE_CHECKING:
    from ..settings import Settings


@dataclass(frozen=True)
class Search(Recipe, ABC):
    """A way to run the loop on a problem."""

    @abstractmethod
    def rounds(self, problem: Problem, settings: Settings) -> Iterator[Round]:
        """Yield the rounds on the problem's own grid. The settings are resolved."""


def with_terms(problem: Problem, settings: Settings) -> Problem:
    """Return the problem with the arrays that its recipes for edges and a prior make."""
    if isinstance(settings.edges, Edges):
        problem = replace(problem, edges=settings.edges.weights(problem.samples))
    if isinstance(settings.prior, Prior):
        problem = replace(problem, prior=settings.prior.field(problem))
    return problem
