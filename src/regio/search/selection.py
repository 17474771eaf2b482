"""All thin or small things that a box holds, or those that seeds lie on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..compute import namespace
from ..errors import InputError
from ..loop import Round
from ..polarity import is_reversed
from ..problem import Problem
from ..result import StopReason
from .base import Search
from .coarse_to_fine import CoarseToFine
from .corrections import corrected
from .reading import Reading

if TYPE_CHECKING:
    from ..settings import Settings


@dataclass(frozen=True)
class Selection(Search):
    """Segment as if there were no prompt, cut that to the box, and correct it where seeds contradict it.

    The same things lie outside the box and away from the seeds, so that is no sample of background.

    Attributes:
        search: The search without prompts.
    """

    search: Search = CoarseToFine()  # noqa: RUF009

    def __post_init__(self) -> None:
        if not isinstance(self.search, CoarseToFine | Reading):
            raise InputError("Selection takes a Reading(...) or a CoarseToFine(...).")

    @property
    def needs_features(self) -> bool:
        return self.search.needs_features

    def rounds(self, problem: Problem, settings: Settings) -> Iterator[Round]:
        bare, xp = without_prompts(problem), namespace(problem.samples.values)
        for round_ in self.search.rounds(bare, settings):
            found, membership = round_.side > 0, round_.membership
            if self.needs_features and is_reversed(
                bare, round_.side, settings.foreground, "lab" in settings.features
            ):
                found, membership = ~found, 1 - membership
            if round_.stop and problem.seeds is not None:
                start = found if problem.allowed is None else found & problem.allowed
                mask = corrected(problem, start, settings)[0]
            else:
                mask = problem.pinned(found)
            membership = xp.where(mask == found, membership, mask.astype(np.float32))
            stop = StopReason.CONVERGED if round_.stop == StopReason.NOTHING and mask.any() else round_.stop
            yield replace(
                round_, side=problem.samples.side(mask), membership=membership, stop=stop, alternatives=()
            )


def without_prompts(problem: Problem) -> Problem:
    """Return a problem without its box and seeds. It is made once, and keeps what is worked out from it."""
    return problem.memo.setdefault(without_prompts, replace(problem, seeds=None, allowed=None, box=None))
