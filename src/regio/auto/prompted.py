"""Settings for a box, for seeds, and for a correction of an earlier result."""

from __future__ import annotations

from dataclasses import replace

from ..features import natural_kind
from ..models import Parzen
from ..problem import Problem
from ..settings import AUTO, Settings
from . import unprompted


def choose_features(problem: Problem, rgb: bool, settings: Settings) -> str:
    """Return the kind of features. The problem's samples are still the image's own values."""
    return natural_kind(problem.samples.channels, rgb)


def resolve(problem: Problem, settings: Settings) -> Settings:
    """Choose the model, smoothness, edges, prior and search, where they are automatic."""
    return unprompted.resolve(
        problem, replace(settings, model=Parzen()) if settings.model == AUTO else settings
    )
