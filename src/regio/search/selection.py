"""All thin or small things that a box holds, or those that seeds lie on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..compute.blocks import any_of
from ..core.feature_image import with_mask_changed
from ..core.problem import Problem
from ..result import StopReason
from .base import Method, Search
from .coarse_to_fine import CoarseToFine
from .corrections import corrected
from .loop import Iteration
from .polarity import is_reversed
from .reading import Reading


@dataclass(frozen=True)
class Selection(Search):
    """Segment as if there were no prompt, cut that to the box, and correct it where seeds contradict it.

    The same things lie outside the box and away from the seeds, so that is no sample of background.

    Attributes:
        search: The search without prompts.
    """

    search: CoarseToFine | Reading = CoarseToFine()  # noqa: RUF009

    @property
    def needs_features(self) -> bool:
        return self.search.needs_features

    def iterations(self, problem: Problem, settings: Method) -> Iterator[Iteration]:
        bare = without_prompts(problem)
        for iteration in self.search.iterations(bare, settings):
            found, membership = iteration.labels > 0, iteration.membership
            if self.needs_features and is_reversed(
                bare, iteration.labels, settings.foreground, settings.features.is_lab
            ):
                found, membership = ~found, 1 - membership
            if iteration.stop and problem.seeds is not None:
                start = found if problem.allowed is None else found & problem.allowed
                mask = corrected(problem, start, settings)[0]
            else:
                mask = problem.pinned(found)
            membership = with_mask_changed(membership, found, mask)
            stop = (
                StopReason.CONVERGED
                if iteration.stop == StopReason.NOTHING and any_of(mask)
                else iteration.stop
            )
            yield replace(
                iteration,
                labels=problem.features.labels(mask),
                membership=membership,
                stop=stop,
                alternatives=(),
            )


def without_prompts(problem: Problem) -> Problem:
    """Return a problem without its box and seeds. It is made once, and keeps what is worked out from it."""
    return problem.memo.setdefault(without_prompts, replace(problem, seeds=None, allowed=None, box=None))
