"""Which way of choosing applies to a problem."""

from __future__ import annotations

from dataclasses import replace

from ..features import natural_kind
from ..models import Gaussian
from ..problem import Problem
from ..search import CoarseToFine, Fusion
from ..settings import AUTO, Settings
from . import prompted, unprompted


def plan(problem: Problem, rgb: bool, settings: Settings) -> Settings:
    """Choose what says which features are needed. The problem's samples are still the image's own values."""
    settings = settings.filled(features=natural_kind(problem.samples.channels, rgb))
    return prompted.choose_search(problem, settings) if _pointed_at(problem) else settings


def resolve(problem: Problem, settings: Settings) -> Settings:
    """Return the settings with a value for each ``"auto"``, but for `foreground`, which the mask decides."""
    if settings.connected == AUTO:
        alone = problem.seeds is not None and problem.box is None and problem.init is None
        settings = replace(settings, connected=alone and problem.previous is None)
    by_prompts = _pointed_at(problem) or isinstance(settings.search, Fusion)
    settings = (prompted if by_prompts else unprompted).resolve(problem, settings)
    return replace(settings, model=settings.model.resolved(problem.samples))


def resolve_flat(problem: Problem, settings: Settings) -> Settings:
    """Return settings for an image on which no choice matters."""
    return settings.filled(
        model=Gaussian(order=0),
        smoothness=1.0,
        edges=None,
        prior=None,
        search=CoarseToFine(),
        connected=False,
    )


def _pointed_at(problem: Problem) -> bool:
    return problem.box is not None or problem.seeds is not None
