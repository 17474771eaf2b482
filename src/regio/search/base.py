"""What every search offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from ..core.configuration import AUTO, Auto, Configuration, Count, NonNegative, Share
from ..core.problem import Problem
from ..image import Array
from ..models import Model
from ..models.base import FixedCost
from ..result import StopReason
from ..solvers import PrimalDual, Solver
from ..terms import Features
from ..terms.edges import Edges
from .loop import Iteration, StopRule, alternate, last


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


def run_model(problem: Problem, start: Array, settings: Method) -> Iterator[Iteration]:
    """Run the loop with the settings' own model."""
    estimator, limits = (
        settings.model.estimator(problem.features),
        StopRule(settings.tol, settings.max_num_iter),
    )
    return alternate(problem, estimator, settings.solver, start, settings.smoothness, limits)


def solve_for(problem: Problem, cost: Array, start: Array, nats: float, settings: Method) -> Iteration:
    """Minimise Mory eq. 9 for a cost that stays as it is, where a face of boundary costs so many nats."""
    rule = StopRule(1, settings.max_num_iter)  # only the solver has to converge
    final = last(
        alternate(
            with_edges(problem, settings),
            FixedCost(cost),
            settings.solver,
            start,
            lambda term: nats / term.scale,
            rule,
        )
    )
    stop = final.stop if final.stop == StopReason.MAX_NUM_ITER else StopReason.CONVERGED
    return replace(final, stop=stop, data_term=None)
