"""Settings from the image alone, or from a mask to start from."""

from __future__ import annotations

from dataclasses import replace

from ..loop import alternate, last
from ..models import Gaussian
from ..problem import Problem
from ..samples import lattice
from ..search import STAGE_TOL, CoarseToFine, first_guess
from ..settings import AUTO, Settings
from ..solvers import PrimalDual
from ..starts import Threshold
from .smoothness import balanced


def resolve(problem: Problem, settings: Settings) -> Settings:
    """Choose the model, smoothness, edges, prior and search, where they are automatic."""
    settings = settings.filled(
        model=Gaussian(), edges=None, prior=None, search=CoarseToFine(Threshold(blur=1))
    )
    if settings.smoothness == AUTO:
        small = problem[lattice(problem.shape, 20_000, problem.samples.spacing)]
        estimator = settings.model.resolved(small.samples).estimator(small.samples)
        start = first_guess(small, Threshold(blur=1), settings)
        rounds = alternate(
            small, estimator, PrimalDual(), *start, smoothness=balanced, tol=STAGE_TOL, max_num_iter=30
        )
        settings = replace(settings, smoothness=last(rounds).smoothness)
    return settings
