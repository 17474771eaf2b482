"""What every search offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from ..core.configuration import AUTO, Auto, Configuration, Count, NonNegative, Share
from ..core.problem import Problem
from ..models import Model
from ..solvers import PrimalDual, Solver
from ..terms import Features
from ..terms.edges import Edges
from .loop import Iteration


@dataclass(frozen=True)
class Method:
    """The settings that a search runs with: those arguments of `regio.segment` that make the energy."""

    model: Annotated[Any, Auto | Model] = AUTO
    solver: Solver = field(default_factory=PrimalDual)
    smoothness: Annotated[Any, Auto | NonNegative] = AUTO
    edges: Annotated[Any, Auto | None | Edges] = AUTO
    features: Annotated[Any, Auto | Features] = AUTO
    foreground: Annotated[Any, Literal["auto", "bright", "dark"]] = AUTO
    objects: Annotated[Any, Literal["auto", "thin", "small", "large"]] = AUTO
    box: Any = None
    max_num_iter: Count = 100
    tol: Share = 1e-4


@dataclass(frozen=True)
class Search(Configuration, ABC):
    """A way to run the loop on a problem."""

    @property
    def needs_features(self) -> bool:
        """Whether it takes features of the whole problem, rather than the image's own values."""
        return True

    @abstractmethod
    def iterations(self, problem: Problem, settings: Method) -> Iterator[Iteration]:
        """Yield the iterations on the problem's own grid. The settings are resolved."""


def with_edges(problem: Problem, settings: Method) -> Problem:
    """Return the problem with the weights that the rule for edges gives."""
    if isinstance(settings.edges, Edges):
        return replace(problem, edges=settings.edges.weights(problem.features))
    return problem
