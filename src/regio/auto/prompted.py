"""Settings for a box, for seeds, and for a correction of an earlier result.

A prompt points at a *shape*, one object of any appearance that its outline tells from the rest, unless
the image shows that it points at a *material* (`subjects`).
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..edges import Contrast
from ..features import natural_kind
from ..models import Gaussian, Parzen
from ..priors import Centred, Nearest, PromptPrior
from ..problem import OBJECT, Problem
from ..samples import draw
from ..search.corrections import Correction
from ..search.materials import Levels, Selection, without_prompts
from ..search.outline import Outline
from ..search.reduction import extent, whole_grid
from ..settings import AUTO, Settings
from ..smoothness import settled_at_once
from . import unprompted
from .subjects import is_level, tone_of_marks

# Bandwidths are in Lab units. A box gives a poor first sample, so it needs the stiffest boundary.
FROM_BOX = Outline(Parzen(None, 2.2, global_weight=0.08, codes=64), 0.33, 17_000, 0.4, 5, hard_rounds=4)
FROM_SEEDS = Outline(Parzen(None, 1.4, global_weight=0.2, codes=64), 0.27, 28_000, 0.12, 1, 2, memory=0.2)
FROM_STROKE = replace(FROM_SEEDS, window=0.4, cells=10_000, soft_rounds=0, hard_rounds=3)
SMOOTHNESS = 2.0  # at full size, where the sketch has settled all but the last voxels
BANDWIDTH = 0.1  # of the features' spread, where they have no natural unit
# One channel gives less evidence than colour: the boundary is less stiff, and edges around the box say more.
GREY, GREY_BOX = 0.6, Centred(barrier=1.0)
VOLUME = 8  # times the cells
TISSUE, TISSUE_SMOOTHNESS = Gaussian(lean=0.4), 0.03  # `Levels` has removed the noise
# A correction leaves these as they are. With another, the whole mask is found again.
_SHAPING = ("model", "smoothness", "edges", "prior", "features", "box", "intensity_range", "foreground")


def choose_features(problem: Problem, rgb: bool, settings: Settings) -> str:
    """Return the kind of features. The problem's samples are still the image's own values."""
    if rgb and settings.model == AUTO and problem.shape[0] == 1:
        return "lab+texture"
    return natural_kind(problem.samples.channels, rgb)


def is_correction(problem: Problem, settings: Settings) -> bool:
    """Return whether seeds are all that is new since an earlier result."""
    if settings.search != AUTO:
        return isinstance(settings.search, Correction)
    if problem.previous is None or problem.init is None or problem.seeds is None:
        return False
    now, before = settings.to_json(), problem.previous.settings
    return all(now.get(name) == before.get(name) for name in _SHAPING)


def resolve(problem: Problem, settings: Settings) -> Settings:
    """Choose the model, smoothness, edges, prior and search, where they are automatic."""
    colour = "lab" in settings.features
    if is_correction(problem, settings):
        search = _correction(problem, colour)
        return settings.filled(search=search, model=Gaussian(), smoothness=SMOOTHNESS, edges=None, prior=None)
    if settings.search != AUTO:
        shaped = isinstance(settings.search, Outline)
    elif problem.init is not None:
        shaped = isinstance(settings.prior, PromptPrior) or (colour and settings.model == AUTO)
    elif not colour and _says_nothing(problem):
        return _as_selection(problem, settings)
    elif tone := tone_of_marks(problem, colour):
        return _as_selection(problem, settings.filled(foreground=tone))
    elif settings.model == AUTO and is_level(problem, Levels()):
        return settings.filled(
            search=Levels(), model=TISSUE, smoothness=TISSUE_SMOOTHNESS, edges=None, prior=None
        )
    else:
        shaped = True
    return _as_shape(problem, settings) if shaped else unprompted.resolve(problem, settings)


def _says_nothing(problem: Problem) -> bool:
    return problem.seeds is None and problem.box == whole_grid(problem.shape)


def _scaled(outline: Outline, problem: Problem) -> Outline:
    """Return an outline, which is made for colour photographs, for this many channels and axes."""
    stiffness = outline.stiffness * (1 if problem.samples.channels > 1 else GREY)
    return replace(
        outline, stiffness=stiffness, cells=outline.cells * (VOLUME if problem.shape[0] > 1 else 1)
    )


def _bandwidth(problem: Problem) -> float | tuple[float, ...]:
    samples = problem.samples
    spread = draw(samples.values, samples.valid).std(axis=1, dtype=np.float64)
    widths = BANDWIDTH * np.maximum(spread, max(0.25 * spread.max(), 0.02)) * samples.units
    return tuple(map(float, widths)) if samples.channels > 1 else float(widths[0])


def _correction(problem: Problem, colour: bool, bandwidth: Any = "auto") -> Correction:
    """Return a correction. An automatic bandwidth follows the spread around each stroke."""
    model = FROM_STROKE.model if colour else replace(FROM_STROKE.model, bandwidth=bandwidth)
    return Correction(replace(_scaled(FROM_STROKE, problem), model=model))


def _as_selection(problem: Problem, settings: Settings) -> Settings:
    found, colour = unprompted.resolve(without_prompts(problem), settings), "lab" in settings.features
    correction = None if problem.seeds is None else _correction(problem, colour, _bandwidth(problem))
    return replace(found, search=Selection(found.search, correction))


def _as_shape(problem: Problem, settings: Settings) -> Settings:
    seeded = problem.box is None and problem.seeds is not None and bool((problem.seeds == OBJECT).any())
    search, colour = _scaled(FROM_SEEDS if seeded else FROM_BOX, problem), "lab" in settings.features
    if not colour:
        search = replace(search, model=replace(search.model, bandwidth=_bandwidth(problem)))
    alike = isinstance(settings.model, Parzen) and settings.model.loss == "log"
    if settings.model != AUTO and not (alike and (colour or problem.previous is not None)):
        # The caller wants that model's own answer, so the sketch only starts it.
        search = replace(search, band=None)
        return settings.filled(search=search, smoothness=settled_at_once(), edges=None, prior=None)
    if settings.smoothness != AUTO:
        search = replace(search, stiffness=search.stiffness * settings.smoothness / SMOOTHNESS)
    return settings.filled(
        search=search,
        model=search.local_model(extent(problem.box or whole_grid(problem.shape), problem.samples)),
        smoothness=SMOOTHNESS,
        edges=Contrast(),
        prior=Nearest() if seeded else Centred() if problem.samples.channels > 1 else GREY_BOX,
    )
