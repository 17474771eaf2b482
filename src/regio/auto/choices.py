"""Which way of choosing applies to a problem."""

from __future__ import annotations

from dataclasses import replace

from ..features import natural_kind
from ..models import Gaussian
from ..problem import Problem
from ..search import CoarseToFine
from ..settings import AUTO, Settings
from . import prompted, unprompted


def choose_features(problem: Problem, rgb: bool, settings: Settings) -> str:
    """Return the kind of features. The problem's samples are still the image's own values."""
    if settings.features != AUTO:
        return settings.features
    if _pointed_at(problem):
        return prompted.choose_features(problem, rgb, settings)
    return natural_kind(problem.samples.channels, rgb)


def resolve(problem: Problem, settings: Settings) -> Settings:
    """Return the settings with a value for each ``"auto"``, but for `foreground`, which the mask decides."""
    if settings.connected == AUTO:
        alone = problem.seeds is not None and problem.box is None and problem.init is None
        settings = replace(settings, connected=alone and problem.previous is None)
    settings = (prompted if _pointed_at(problem) else unprompted).resolve(problem, settings)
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
