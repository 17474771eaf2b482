"""From an image to its best reading, and the other fair ones."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..fusion import DOUBTFUL
from ..fusion.network import Weights
from ..image import Array
from ..samples import Box, Samples
from . import clutter
from .candidates import SIGNS, Candidate, proposals
from .density import by_density
from .pyramid import Projection, Pyramid
from .ranking import Hint, ranked
from .views import KINDS

_SURE = 0.965  # an expected Dice that ends the survey
_NOTHING = 0.6  # the chance of an empty image from which it is taken for one
_FINER = 0.002  # the Dice that a zoom must gain to be worth four or eight times the work
_USUAL = 0.25  # what a batch's usual reading is allowed to trail by
_HIDDEN = 0.25  # the most that local means may explain of an object that they cannot see
_SAME = 0.85  # the Dice between two masks that are one reading


class Question(NamedTuple):
    """What the caller has settled.

    Attributes:
        hint: The sign and the kind of object.
        told: As much of the hint as came from a person. Only that makes a reading surer.
        level: Of the pyramid.
        tone: ``"value"`` or ``"density"``.
        usual: A reading that wins if it is close to the best.
    """

    hint: Hint = Hint()
    told: Hint = Hint()
    level: int | None = None
    tone: str | None = None
    usual: Hint | None = None


@dataclass(frozen=True, eq=False)
class Survey:
    """The candidates for one tone, ranked. Arrays are (zooms, signs, kinds), from the coarsest zoom.

    Attributes:
        pyramid: Of the image less its clutter.
        candidates: For each zoom, as `proposals` yields them.
        unhinted: The Dice that is expected of each with no hint.
        scores: The same with the caller's hint.
        nothing: The chance that the image holds no object.
        question: What was asked.
    """

    pyramid: Pyramid
    candidates: list[list[Candidate]]
    unhinted: Array
    scores: Array
    nothing: float
    question: Question

    @classmethod
    def of(cls, weights: Weights, image: Samples, rgb: bool, question: Question) -> Survey:
        """Look at ever finer zooms, until one reading is beyond doubt."""
        pyramid, candidates = Pyramid(image, Projection.fit(image, rgb).least(image)), []
        for found in proposals(weights, pyramid):
            candidates.append(found)
            level = found[0].level
            measures = np.reshape(
                [[c.measures for c in zoom] for zoom in candidates],
                (-1, len(SIGNS), len(KINDS), found[0].measures.size),
            )
            (unhinted, scores), nothing = ranked(weights, measures, [Hint(), question.told], level == 0)
            reached = question.level is None or level <= question.level
            if reached and (unhinted * question.hint.allowed).max() > _SURE:
                break
        return cls(pyramid, candidates, unhinted, scores, nothing, question)

    @property
    def is_empty(self) -> bool:
        """Whether the best reading is that nothing is there."""
        return self.nothing > _NOTHING

    def of_sign(self, sign: int) -> Survey:
        """Return the survey with only the readings of one sign left to choose from."""
        return replace(self, question=self.question._replace(hint=self.question.hint._replace(sign=sign)))

    def ranking(self, scores: Array, hint: Hint) -> list[tuple[Candidate, float]]:
        """Return each reading that a hint admits at its best zoom, with its score; the best first."""
        levels = np.array([zoom[0].level for zoom in self.candidates])[:, None, None]
        worth = scores + _FINER * levels
        if self.question.usual is not None:
            worth = worth + _USUAL * self.question.usual.allowed
        if self.question.level is not None:
            worth = worth - 10 * abs(levels - self.question.level)
        # What is darker than its surroundings is not bright, whatever else it has to show.
        contrasts = np.reshape([[c.contrast for c in zoom] for zoom in self.candidates], scores.shape)
        worth = (worth - 2 * (contrasts < 0) * (hint.sign is not None)).reshape(len(scores), -1)
        zooms = worth.argmax(axis=0)
        order = [n for n in np.argsort(-worth.max(axis=0), kind="stable") if hint.allowed.flat[n]]
        return [(self.candidates[zooms[n]][n], float(scores[zooms[n]].flat[n])) for n in order]

    @cached_property
    def best(self) -> tuple[Candidate, float]:
        """The reading that answers the question, and the Dice that is expected of it."""
        return self.ranking(self.scores, self.question.hint)[0]

    def others(self, chosen: Candidate | None) -> list[Candidate]:
        """Return the readings whose masks differ from that one and from each other, the best first."""
        kept = [] if chosen is None else [chosen]
        for candidate, _ in replace(self, question=Question()).ranking(self.unhinted, Hint()):
            rivals = (other for other in kept if other.tones.sign == candidate.tones.sign)
            if candidate.contrast > 0 and all(candidate.alike[other.kind] < _SAME for other in rivals):
                kept.append(candidate)
        return kept[chosen is not None :]


class Finding(NamedTuple):
    """What was found in an image.

    Attributes:
        part: The box within its margins.
        field: The valid voxels of that box, less the corners of a round field; None for all.
        marks: What else was set aside there.
        tone: ``"value"`` or ``"density"``.
        survey: Of that tone.
        by_value: Of the values themselves.
    """

    part: Box
    field: Array | None
    marks: list[clutter.Mark]
    tone: str
    survey: Survey
    by_value: Survey


def find(weights: Weights, image: Samples, rgb: bool, question: Question) -> Finding:
    """Set aside the clutter in an image's own values, and survey what is left."""
    part, glance = clutter.without_margins(image)
    marks, inner = clutter.marks(glance), clutter.despeckled(clutter.within_field(glance))
    asked = question if question.tone != "density" else Question()
    survey = Survey.of(weights, clutter.set_aside(inner, marks), rgb, asked)
    bars = [mark for mark in marks if mark.is_bar]
    if len(bars) < len(marks) and (
        survey.is_empty or survey.unhinted.max() < 0.4
    ):  # the specks are all there is
        survey, marks = Survey.of(weights, clutter.set_aside(inner, bars), rgb, asked), bars

    by_value = Finding(part, inner.valid, marks, "value", survey, survey)
    (best, score), wanted = survey.best, question.tone == "density"
    settled = (
        question.tone == "value" or question.hint.sign or (score > _SURE and KINDS[best.kind] == "large")
    )
    if (settled and not wanted) or not (
        mapped := by_density(survey.pyramid.image, survey.pyramid.projection, wanted)
    ):
        return by_value
    other = Survey.of(
        weights,
        mapped.image,
        False,
        Question(*(hint._replace(sign=None) for hint in question[:2]), question.level),
    )
    # If the means cannot see a large object at all, what the values show is only its grain.
    hidden = mapped.by_means < _HIDDEN and KINDS[other.best[0].kind] == "large"
    if wanted or (not other.is_empty and other.best[1] > max(DOUBTFUL, 0 if hidden else score)):
        return by_value._replace(tone="density", survey=other)
    return by_value
