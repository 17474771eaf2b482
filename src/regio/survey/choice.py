"""From an image to its best reading, and the other fair ones."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.feature_image import FeatureImage
from ..core.sampling import sample_voxels
from ..fusion import DOUBTFUL
from ..fusion.network import Weights
from ..image import Array, Box
from . import clutter
from .candidates import SIGNS, Candidate, proposals
from .density import by_density
from .pyramid import Projection, Pyramid
from .ranking import Hint, ranked
from .views import KINDS

_SURE = 0.965  # an expected Dice that ends the survey
_FINER = 0.002  # the Dice that a zoom must gain to be worth four or eight times the work
# A batch's usual reading needs this chance of being meant on its own, and may trail by this much Dice.
_MEANT, _TRAILING = 0.1, 0.2
_SOLID = 0.8  # the solidity of objects that a zoom resolves
_UNRESOLVED = 0.6  # Dice, for each unit of solidity that is missing
_UNLIKELY = 0.6  # how much more its doubt counts against a reading that is unlikely beforehand
_HIDDEN = 0.25  # local means count as blind to an object if they explain less than this share of it
_CLOSE = 0.03  # in expected Dice
_LEFT = 0.4  # the expected Dice under which what is left beside specks is no reading
# A threshold stands in under this expected Dice, if it explains this much variance, with this on each side.
_LOST, _TWO_LEVELS, _LEAST_SHARE = 0.4, 0.88, 0.1
_BY_THRESHOLD = 0.65  # the confidence that it gets, which is in doubt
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
        weights: Those that made and ranked them.
        pyramid: Of the image less its clutter.
        candidates: For each zoom, as `proposals` yields them.
        unhinted: The Dice that is expected of each with no hint.
        scores: The same with the caller's hint.
        as_usual: The same with the usual reading as a hint.
        nothing: The chance that the image holds no object.
        question: What was asked.
    """

    weights: Weights
    pyramid: Pyramid
    candidates: list[list[Candidate]]
    unhinted: Array
    scores: Array
    as_usual: Array
    nothing: float
    question: Question

    @classmethod
    def of(cls, weights: Weights, image: FeatureImage, rgb: bool, question: Question) -> Survey:
        """Look at ever finer zooms, until one reading is beyond doubt."""
        pyramid, candidates = Pyramid(image, Projection.fit(image, rgb).least(image)), []
        for found in proposals(weights, pyramid):
            candidates.append(found)
            level = found[0].level
            measures = np.reshape(
                [[c.measures for c in zoom] for zoom in candidates],
                (-1, len(SIGNS), len(KINDS), found[0].measures.size),
            )
            (unhinted, scores, as_usual), nothing = ranked(
                weights, measures, [Hint(), question.told, question.usual or Hint()], level == 0
            )
            reached = question.level is None or level <= question.level
            if reached and (unhinted * question.hint.allowed).max() > _SURE:
                break
        return cls(weights, pyramid, candidates, unhinted, scores, as_usual, nothing, question)

    @property
    def is_empty(self) -> bool:
        """Whether nothing is the best reading. An empty mask's expected Dice is the chance of that."""
        return bool(self.nothing > self.unhinted.max())

    @cached_property
    def is_backlit(self) -> bool:
        """Whether it is a colour image with a light ground, on which things are far more often dark.

        The weights cannot know this, as they see no absolute level.
        """
        image = self.pyramid.image
        if image.channels != 3 or len(self.pyramid.projection.matrix) != 3:
            return False
        middle, top = np.quantile(sample_voxels(image.values, image.valid, 2_000).mean(axis=0), [0.5, 0.99])
        return bool(middle > top / 2 > 0)

    def or_threshold(self) -> Survey:
        """Return a threshold's survey, if the weights make nothing of an image that plainly has two levels.

        They take a lone edge across the whole image for a margin.
        """
        overview, told = self.candidates[0], self.question.told
        split = overview[0].tones.splits[0]
        is_plain = split.explained > _TWO_LEVELS and _LEAST_SHARE < split.share < 1 - _LEAST_SHARE
        if (
            not is_plain
            or told.kind not in (None, KINDS.index("large"))
            or not (self.is_empty or self.best[1] < _LOST)
        ):
            return self
        scores = np.full((1, len(SIGNS), len(KINDS)), _BY_THRESHOLD)
        scores[:, int(split.share < 0.5)] -= 0.1  # the object is rather the smaller side
        scores[..., :-1] -= 0.3 * (self.question.hint.kind is None)
        candidates, question = (
            [[each.at_threshold() for each in overview]],
            self.question._replace(level=None, usual=None),
        )
        return Survey(self.weights, self.pyramid, candidates, scores, scores, scores, 0.0, question)

    def of_sign(self, sign: int) -> Survey:
        """Return the survey with only the readings of one sign left to choose from."""
        return replace(self, question=self.question._replace(hint=self.question.hint._replace(sign=sign)))

    def ranking(self, scores: Array, hint: Hint) -> list[tuple[Candidate, float]]:
        """Return each reading that a hint admits at its best zoom, with its score; the best first."""
        levels = np.array([zoom[0].level for zoom in self.candidates])[:, None, None]
        solidities = np.reshape([[c.solidity for c in zoom] for zoom in self.candidates], scores.shape)
        # Lines that a zoom does not resolve come out too wide, and no competition narrows them.
        worth = scores + _FINER * levels - _UNRESOLVED * (levels > 0) * np.maximum(_SOLID - solidities, 0)
        if hint.kind is None:
            # A doubtful large object is more often a stain or a glow than the weights have been shown.
            is_large = (np.array(KINDS) == "large") | (
                (solidities > _SOLID) & (levels >= max(levels.max() - 1, 1))
            )
            worth = worth - _UNLIKELY * (1 - scores) * is_large
        if hint.sign is None and self.is_backlit:
            worth = worth - _UNLIKELY * (1 - scores) * (np.array(SIGNS) > 0)[:, None]
        if (usual := self.question.usual) is not None:
            # The batch's usual reading wins if it is plausible here, and its expected Dice is near the best.
            good, meant = (each[:, usual.allowed].max() for each in (self.as_usual, scores))
            worth = worth + usual.allowed * (
                meant > _MEANT * good and good > (scores * hint.allowed).max() - _TRAILING
            )
        if self.question.level is not None:
            worth = worth - 10 * abs(levels - self.question.level)
        # A reading that is darker than its surroundings cannot answer `foreground="bright"`, nor the reverse.
        contrasts = np.reshape([[c.contrast for c in zoom] for zoom in self.candidates], scores.shape)
        worth = (worth - 2 * (contrasts < 0) * (self.question.told.sign is not None)).reshape(len(scores), -1)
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


def find(weights: Weights, image: FeatureImage, rgb: bool, question: Question) -> Finding:
    """Set aside the clutter in an image's own values, and survey what is left."""
    part, glance = clutter.without_margins(image)
    marks, inner = clutter.marks(glance), clutter.despeckled(clutter.within_field(glance))
    asked = question if question.tone != "density" else Question()
    survey = Survey.of(weights, clutter.set_aside(inner, marks), rgb, asked)
    bars = [mark for mark in marks if mark.is_bar]
    is_all = survey.is_empty or survey.unhinted.max() < _LEFT  # whether the specks are all there is
    if is_all and len(bars) < len(marks):
        survey, marks = Survey.of(weights, clutter.set_aside(inner, bars), rgb, asked), bars
    survey = survey.or_threshold()
    return _or_by_density(Finding(part, inner.valid, marks, "value", survey, survey), question)


def _or_by_density(by_value: Finding, question: Question) -> Finding:
    """Return the finding by density, if that is asked for or shows a large object better."""
    survey, wanted = by_value.survey, question.tone == "density"
    best, score = survey.best
    is_clear = KINDS[best.kind] == "large" and abs(best.contrast) > 0.3 * best.tones.span and score > _SURE
    is_signed = question.hint.sign is not None
    if not wanted and (
        question.tone or is_clear or (is_signed and question.told.kind != KINDS.index("large"))
    ):
        return by_value
    if not (mapped := by_density(survey.pyramid.image, survey.pyramid.projection, wanted)):
        return by_value
    # If the means cannot see a large object at all, what the values show is only its grain.
    is_hidden = mapped.by_means < _HIDDEN
    kinds = question.hint.kind, question.told.kind
    hint, told = (Hint(None, KINDS.index("large") if is_hidden and kind is None else kind) for kind in kinds)
    other = Survey.of(survey.weights, mapped.image, False, Question(hint, told, question.level))
    least = 1 if is_signed else max(DOUBTFUL, score - _CLOSE)
    least = (DOUBTFUL if survey.is_empty else 0.5) if is_hidden else least
    if wanted or (KINDS[other.best[0].kind] == "large" and other.best[1] > max(least, other.nothing)):
        return by_value._replace(tone="density", survey=other)
    return by_value
