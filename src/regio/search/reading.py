"""The objects that an image shows with no prompt."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from .. import survey
from ..boxes import whole_grid
from ..compute import namespace
from ..errors import InputError
from ..fusion import shipped_weights
from ..loop import Round
from ..problem import Problem
from ..recipes import number, one_of, whole
from ..result import StopReason
from ..survey import KINDS, Candidate, Finding, Hint, Question
from .base import Search
from .refinement import refined

if TYPE_CHECKING:
    from ..settings import Settings

SIGNS = {"bright": 1, "dark": -1}
_OPPOSITE = 0.05  # of the range of tones: a contrast the wrong way that is more than chance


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

    zoom: int | None = None
    tone: str | None = None
    trust: float | None = None
    least_contrast: float | None = None
    guessed: tuple[str, ...] = ()
    usual: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        if self.zoom is not None and whole("zoom", self.zoom, 1).bit_count() != 1:
            raise InputError(f"`zoom` is {self.zoom!r}. Give a power of two.")
        one_of("guessed", self.guessed, (), ("foreground",), ("objects",), ("foreground", "objects"))
        one_of("usual", self.usual, None, *((sign, kind) for sign in SIGNS for kind in KINDS))
        self._set(
            zoom=self.zoom and int(self.zoom),
            tone=one_of("tone", self.tone, None, "value", "density"),
            trust=None if self.trust is None else number("trust", self.trust, 0, 1),
            least_contrast=self.least_contrast and number("least_contrast", self.least_contrast),
        )

    @property
    def needs_features(self) -> bool:
        return False

    def finding(self, problem: Problem, settings: Settings) -> Finding:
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
        textured = "texture" in settings.features
        image = problem.samples if textured else problem.image or problem.samples
        return survey.find(shipped_weights(survey.__name__), image, settings.features == "lab", question)

    def emptiness(self, finding: Finding) -> float:
        """Return 0 if the objects that were asked for are there, or else how sure it is that none are."""
        found, (best, score) = finding.survey, finding.survey.best
        if found.is_empty:
            return found.nothing
        if found.question.told.sign and best.contrast < -_OPPOSITE * best.tones.span:
            return 1 - score
        least = self.least_contrast or 0
        return 1 - contrast_of(finding) / (2 * least) if contrast_of(finding) < least else 0

    def rounds(self, problem: Problem, settings: Settings) -> Iterator[Round]:
        finding: Finding = problem.memo.get(self) or self.finding(problem, settings)
        xp, grid = namespace(problem.samples.values), whole_grid(problem.shape)
        if sure := self.emptiness(finding):
            side = problem.samples.side(problem.pinned(xp.zeros(problem.shape, bool)))
            final = Round(
                side, (side > 0).astype(np.float32), 0.0, 0.0, 0.0, None, StopReason.NOTHING, grid, sure
            )
            yield replace(final, alternatives=_alternatives(finding, None))
            return
        inner = problem if finding.part == grid else problem[finding.part]
        final = refined(inner, finding, self.trust or 0, settings)
        side, membership = final.side, final.membership
        if finding.part != grid:  # only a seed can make a margin object
            side = problem.samples.side(problem.pinned(xp.zeros(problem.shape, bool)))
            membership = (side > 0).astype(np.float32)
            side[finding.part], membership[finding.part] = final.side, final.membership
        candidate, confidence = finding.survey.best
        yield replace(
            final,
            side=side,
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
