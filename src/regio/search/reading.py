"""The objects that an image shows with no prompt."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .. import survey
from ..boxes import whole_grid
from ..compute import LANES, kernel, lane, namespace, part_of, pointwise, stored, team, teams, to_host
from ..errors import InputError
from ..fusion import shipped_weights
from ..image import Array
from ..loop import Round, alternate, last
from ..models.base import Fitted, compete
from ..problem import Problem
from ..recipes import number, one_of, whole
from ..result import StopReason
from ..samples import Samples
from ..survey import KINDS, Candidate, Finding, Hint, Question
from .base import Search, with_edges
from .boundary import interpolated

if TYPE_CHECKING:
    from ..settings import Settings

SIGNS = {"bright": 1, "dark": -1}
NATS = 4.0
"""The usual spread of the cost, against which the smoothness is weighed."""
_SURE = np.float32(8)  # nats; more would only slow the solver where it has to cross them
_ALLOWANCE = 0.9  # nats for each unit of doubt. Dice gains from each voxel whose chance is over half of it.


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

    def is_empty(self, finding: Finding) -> bool:
        """Return whether nothing is there, or nothing of the contrast that counts."""
        return finding.survey.is_empty or (
            bool(self.least_contrast) and contrast_of(finding) < (self.least_contrast or 0)
        )

    def rounds(self, problem: Problem, settings: Settings) -> Iterator[Round]:
        finding: Finding = problem.memo.get(self) or self.finding(problem, settings)
        xp, grid = namespace(problem.samples.values), whole_grid(problem.shape)
        if self.is_empty(finding):
            side = problem.samples.side(problem.pinned(xp.zeros(problem.shape, bool)))
            sure = (
                finding.survey.nothing
                if finding.survey.is_empty
                else 1 - contrast_of(finding) / (2 * (self.least_contrast or 1))
            )
            final = Round(
                side, (side > 0).astype(np.float32), 0.0, 0.0, 0.0, None, StopReason.NOTHING, grid, sure
            )
            yield replace(final, alternatives=_alternatives(finding, None))
            return
        final = _settled(
            problem if finding.part == grid else problem[finding.part], finding, self.trust or 0, settings
        )
        side, membership = final.side, final.membership
        if finding.part != grid:
            side, membership = (
                problem.samples.side(xp.zeros(problem.shape, bool)),
                xp.zeros(problem.shape, np.float32),
            )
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


def full_size_odds(finding: Finding, candidate: Candidate) -> Array:
    """Return a reading's log-odds on the voxels within the image's margins."""
    pyramid = finding.survey.pyramid
    (shape, block, _), image = pyramid[candidate.level], pyramid.image
    if candidate.view == whole_grid(pyramid[candidate.level + 1].shape):
        odds = candidate.look.odds(candidate.kind)[whole_grid(shape)]
    else:
        odds = survey.dense_odds(
            shipped_weights(survey.__name__), pyramid, candidate.level, candidate.tones, (candidate.kind,)
        )[0]
    positions = [
        ((np.arange(n) + 0.5) / k - 0.5).clip(0, m - 1)
        for n, k, m in zip(image.shape, block, shape, strict=True)
    ]
    return interpolated(odds, positions, image.values)


def tone_of(finding: Finding) -> Samples:
    """Return the feature on which the regions compete: the tone, also where its density was read."""
    image, projection = finding.by_value.pyramid.image, finding.by_value.pyramid.projection
    first = replace(projection, matrix=projection.matrix[:1])
    arrays = (image.values,) if image.valid is None else (image.values, image.valid)
    return replace(image, values=stored(pointwise(partial(_tone, first), *arrays)), units=(projection.unit,))


def _tone(projection: survey.Projection, values: Array, valid: Array | None = None) -> Array:
    return projection.features(values, valid)[:1]


def _settled(problem: Problem, finding: Finding, trust: float, settings: Settings) -> Round:
    """Minimise Mory eq. 9, with the model fitted once to the best reading, whose log-odds are the prior."""
    (candidate, confidence), samples = finding.survey.best, tone_of(finding)
    odds = full_size_odds(finding, candidate)
    side = samples.side(problem.pinned(odds > 0))
    if side.max() > 0 and (side == 0).any():
        estimator = settings.model.resolved(samples).estimator(samples)
        competition = compete(estimator, estimator.encode(samples), side)
    else:
        competition = namespace(odds).zeros(odds.shape, np.float32)
    allowance = _ALLOWANCE * (1 - confidence) * (1 - trust)
    cost = stored(pointwise(partial(_cost, trust, allowance), odds, competition))
    for mark in finding.marks:  # a glint or a label on the object is no hole in it
        near, on_object = part_of(cost, mark.box), mark.lies_on(to_host(part_of(side, mark.box)))
        cost[mark.box] = namespace(near).where(
            namespace(near).asarray(mark.covered), -_SURE if on_object else _SURE, near
        )
    del odds, competition, side
    rounds = alternate(
        with_edges(replace(problem, samples=replace(samples, valid=finding.field)), settings),
        Fitted(cost),
        settings.solver,
        cost < 0 if problem.init is None else problem.init,
        smoothness=lambda contest: NATS * settings.smoothness / contest.scale,
        tol=1,  # the cost stays as it is, so only the solver has to settle
        max_num_iter=settings.max_num_iter,
    )
    final = last(rounds)
    membership = final.membership if finding.field is None else final.membership * finding.field
    stop = final.stop if final.stop == StopReason.MAX_NUM_ITER else StopReason.CONVERGED
    return replace(final, membership=membership, stop=stop, contest=None)


@kernel
def _weigh(first: int, last: int, out: Array, odds: Array, competition: Array, terms: Array) -> None:
    share, limit, linear, cubic, allowance = terms[0], terms[1], terms[2], terms[3], terms[4]
    for row in range(first + team(), last, teams()):
        for x in range(lane(), out.shape[1], LANES):
            prior = odds[row, x] * (linear + cubic * odds[row, x] * odds[row, x]) + allowance
            out[row, x] = min(
                max(min(max(share * competition[row, x], -limit), limit) - prior, -_SURE), _SURE
            )


def _cost(trust: float, allowance: float, odds: Array, competition: Array) -> Array:
    """Return r less the log-odds. The more r is trusted, the less they count, unless beyond doubt."""
    xp = namespace(odds)
    terms = xp.asarray(
        [0.2 + 0.8 * trust, 0.7 + 5.3 * trust, 1 - 0.8 * trust, 0.012 * trust, allowance], np.float32
    )
    rows = [xp.ascontiguousarray(field).reshape(-1, field.shape[-1]) for field in (odds, competition)]
    out = xp.empty(rows[0].shape, np.float32)
    _weigh(len(out), out, *rows, terms)
    return out.reshape(odds.shape)
