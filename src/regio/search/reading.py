"""The objects that an image shows with no prompt."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta

from .. import survey
from ..compute.blocks import pasted, whole_grid
from ..core.configuration import Count, NonNegative, Share
from ..core.feature_image import membership_of
from ..core.problem import Problem
from ..errors import InputError
from ..fusion import shipped_weights
from ..result import StopReason
from ..survey import KINDS, Candidate, Finding, Hint, Question
from .base import Method, Search
from .loop import Iteration
from .refinement import refined

SIGNS = {"bright": 1, "dark": -1}
_OPPOSITE = 0.05  # the contrast of the wrong sign that empties a mask, as a share of the range of tones
_Hints: TypeAlias = Annotated[
    tuple[Literal["foreground", "objects"], ...], Meta(description="a list of 'foreground' and 'objects'")
]
_Usual: TypeAlias = Annotated[
    tuple[Literal["bright", "dark"], Literal["thin", "small", "large"]],
    Meta(description="a pair such as ('dark', 'thin')"),
]


@dataclass(frozen=True)
class Reading(Search):
    """Rank readings of the image on views, map the best one's log-odds, and let the regions compete.

    Its sign is the settings' `foreground`, and its kind their `objects`. What is None here is chosen.

    Attributes:
        zoom: The voxels along the finest axis that are averaged into one point: 1, 2, 4 and so on.
        tone: ``"value"``, or ``"density"`` for regions that differ in their histogram and not in their mean.
        trust: From 0, where the competition hardly moves the boundary, to 1, where it decides.
        least_contrast: In the image's own values. If the objects have less, the image counts as empty.
        guessed: Which of ``"foreground"`` and ``"objects"`` regio chose. They add nothing to the confidence.
        usual: A `foreground` and a kind of `objects` that are taken if they are nearly the best.
    """

    zoom: Count | None = None
    tone: Annotated[Any, Literal["value", "density"] | None] = None
    trust: Share | None = None
    least_contrast: NonNegative | None = None
    guessed: Annotated[Any, _Hints] = ()
    usual: Annotated[Any, _Usual | None] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.zoom is not None and self.zoom.bit_count() != 1:
            raise InputError(f"`zoom` is {self.zoom!r}. Give a power of two.")

    @property
    def needs_features(self) -> bool:
        return False

    def finding(self, problem: Problem, settings: Method) -> Finding:
        """Return the survey of a problem, under the hints that the settings hold."""
        hint = Hint(
            SIGNS.get(settings.foreground),
            KINDS.index(settings.objects) if settings.objects in KINDS else None,
        )
        usual = self.usual and Hint(SIGNS[self.usual[0]], KINDS.index(self.usual[1]))
        told = Hint(
            *(
                None if name in self.guessed else value
                for name, value in zip(("foreground", "objects"), hint, strict=True)
            )
        )
        question = Question(hint, told, self.zoom and self.zoom.bit_length() - 1, self.tone, usual)
        is_plain = settings.features.is_plain
        image = (problem.image if is_plain else None) or problem.features
        return survey.find(
            shipped_weights(survey.__name__), image, settings.features.is_lab and is_plain, question
        )

    def emptiness(self, finding: Finding) -> float:
        """Return 0 if the objects that were asked for are there, or else how sure it is that none are."""
        found, (best, score) = finding.survey, finding.survey.best
        if found.is_empty:
            return found.nothing
        if found.question.told.sign and best.contrast < -_OPPOSITE * best.tones.span:
            return 1 - score
        least = self.least_contrast or 0
        return 1 - contrast_of(finding) / (2 * least) if contrast_of(finding) < least else 0

    def iterations(self, problem: Problem, settings: Method) -> Iterator[Iteration]:
        finding: Finding = problem.memo.get(self) or self.finding(problem, settings)
        grid = whole_grid(problem.shape)
        if sure := self.emptiness(finding):
            labels = problem.seeded_labels()
            yield Iteration(
                labels,
                membership_of(labels),
                StopReason.NOTHING,
                part=grid,
                confidence=sure,
                alternatives=_alternatives(finding, None),
            )
            return
        inner = problem if finding.part == grid else problem[finding.part]
        final = refined(inner, finding, self.trust or 0, settings)
        labels, membership = final.labels, final.membership
        if finding.part != grid:  # in the margins that were cut off, only seeds are object
            labels = problem.seeded_labels()
            membership = pasted(membership_of(labels), finding.part, final.membership)
            labels = pasted(labels, finding.part, final.labels)
        candidate, confidence = finding.survey.best
        yield replace(
            final,
            labels=labels,
            membership=membership,
            part=grid,
            confidence=confidence,
            alternatives=_alternatives(finding, candidate),
        )


def contrast_of(finding: Finding) -> float:
    """Return the step across the best reading's boundary, in the image's own values."""
    return abs(finding.survey.best[0].contrast) * finding.survey.pyramid.projection.unit


def arguments_for(candidate: Candidate) -> dict[str, str]:
    """Return the hints that name a reading."""
    return {"foreground": "bright" if candidate.tones.sign > 0 else "dark", "objects": KINDS[candidate.kind]}


def _alternatives(finding: Finding, chosen: Candidate | None) -> tuple[dict[str, str], ...]:
    others = finding.by_value.others(chosen if finding.survey is finding.by_value else None)
    return tuple(map(arguments_for, others[:3]))
