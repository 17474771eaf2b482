"""Settings from the image alone: its best reading, and how the regions then compete."""

from __future__ import annotations

from dataclasses import replace

from ...compute.blocks import cut
from ...core.configuration import AUTO
from ...core.feature_image import holds_both
from ...core.problem import Problem
from ...core.sampling import mean_within
from ...models import Gaussian, Parzen
from ...search import Reading
from ...search.reading import SIGNS, arguments_for, contrast_of
from ...search.refinement import NATS, full_size_odds, tone_of
from ...search.smoothness import SOLID_NATS
from ...survey import Finding, plainness
from ..settings import Settings

_COUNTS = 0.25  # saved settings give an empty mask under this share of the image's contrast
_WINDOW, _LEAST_WINDOW = 4.0, 24.0  # in points of the zoom, and in voxels
_LEAST_NATS = 0.25  # for a face of boundary, where the log-odds are smooth already


def resolve(problem: Problem, settings: Settings) -> Settings:
    """Survey the image, and return the settings that name its best reading."""
    search: Reading = settings.search
    finding = search.finding(problem, settings)
    if problem.init is not None and settings.foreground == AUTO and finding.tone == "value":
        finding = _under_init(problem, finding)
    candidate, by_value = finding.survey.best[0], finding.tone == "value"
    if search.emptiness(finding):  # an empty image says nothing of the zoom or the contrast of others
        search = replace(search, trust=search.trust or 0.0, usual=None)
    else:
        hints, trust, least = arguments_for(candidate), search.trust, search.least_contrast
        if trust is None:
            trust = round(plainness(finding.survey.pyramid, candidate), 1) if by_value else 1.0
        if least is None:
            least = float(f"{_COUNTS * contrast_of(finding):.2g}")
        guessed = tuple(name for name in hints if name in search.guessed or getattr(settings, name) == AUTO)
        search = Reading(2**candidate.level, finding.tone, trust, least, guessed)
        settings = settings.filled(**hints) if by_value else settings.filled(objects=hints["objects"])
    problem.memo[search] = finding
    local = Gaussian(max(_WINDOW * 2**candidate.level, _LEAST_WINDOW), order=1 if search.trust else 0)
    return replace(settings, search=search).filled(
        model=local if by_value else Parzen().resolved(tone_of(finding)),
        smoothness=round((_LEAST_NATS + (SOLID_NATS - _LEAST_NATS) * (search.trust or 0)) / NATS, 3),
        edges=None,
        prior=None,
    )


def _under_init(problem: Problem, finding: Finding) -> Finding:
    """Return the finding with the sign whose objects the caller's mask lies on."""
    init, options = cut(problem.init, finding.part), []
    for sign in SIGNS.values():
        option = finding._replace(survey=finding.survey.of_sign(sign))
        mask = full_size_odds(option, option.survey.best[0]) > 0
        overlap = mean_within(mask, init) - mean_within(mask, ~init) if holds_both(init) else 0
        options.append(((overlap > 0.05, option.survey.best[1]), option))
    return max(options, key=lambda pair: pair[0])[1]
