"""Which earlier result, if any, a new one may start from.

Added strokes correct the last result. A result still shows the strokes that shaped it, so after an
erasure the start is the newest result that owes nothing to what was erased. Another box, image or
setting starts afresh.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..api import iterate
from ..core.problem import OBJECT
from ..image import Array
from ..result import Result

if TYPE_CHECKING:
    from .source import LayerImage

MOST_RESULTS = 20
MOST_VOXELS = 2**26  # in all the results that are kept, at six bytes each


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All that the user has asked for. Nothing in it changes afterwards.

    Attributes:
        source: The image.
        options: Arguments of `regio.segment`, from the advanced settings.
        box: The box, or None.
        seeds: All strokes, or None if there are none.
        roi: The mask to segment inside, or None.
        automatic: Whether the user began with no prompt, so that strokes correct that result.
    """

    source: LayerImage
    options: Mapping[str, Any]
    box: tuple[slice, ...] | None = None
    seeds: Array | None = None
    roi: Array | None = None
    automatic: bool = False

    def adds_to(self, earlier: Snapshot) -> bool:
        """Return whether this is the earlier snapshot with, at most, more strokes."""
        if (self.source, self.options, self.box) != (earlier.source, earlier.options, earlier.box):
            return False
        if earlier.seeds is None or self.seeds is None:
            return earlier.seeds is None
        return not np.logical_and(earlier.seeds, earlier.seeds != self.seeds).any()

    def usable_seeds(self) -> tuple[Array | None, int]:
        """Return the strokes without object paint that spilt over the box or roi, and how much did."""
        if self.seeds is None or (self.box is None and self.roi is None):
            return self.seeds, 0
        spilt = self.seeds == OBJECT
        inside = self.box or ...
        spilt[inside] &= False if self.roi is None else ~self.roi[inside]
        count = int(np.count_nonzero(spilt))
        return np.where(spilt, np.uint8(0), self.seeds) if count else self.seeds, count


@dataclass(frozen=True, eq=False)
class Answer:
    """A snapshot, its result, and what the user should be told about it."""

    snapshot: Snapshot
    result: Result
    warnings: tuple[str, ...]


History: TypeAlias = tuple[Answer, ...]
"""A solve from nothing, then corrections of it. The last is the one on screen."""


def solve(snapshot: Snapshot, history: History) -> Iterator[float | History]:
    """Yield the progress from 0 to 1, and then the history that ends in the answer to `snapshot`."""
    kept = history
    while kept and not snapshot.adds_to(kept[-1].snapshot):
        kept = kept[:-1]
    stages = [snapshot]
    if kept and np.array_equal(kept[-1].snapshot.seeds, snapshot.seeds):  # type: ignore[arg-type]
        stages = []
    elif not kept and snapshot.automatic and snapshot.seeds is not None and snapshot.box is None:
        # Alone, the strokes would pick out one part and drop the rest.
        stages = [replace(snapshot, seeds=None), snapshot]

    for done, stage in enumerate(stages):
        seeds, spilt = stage.usable_seeds()
        start = {"init": kept[-1].result} if kept else {"box": stage.box, "roi": stage.roi, **stage.options}
        for step in iterate(stage.source.image, seeds=seeds, **start):
            yield (done + step.progress) / len(stages)
        result = step.result()
        outside = "the box" if stage.roi is None else "the enclosing mask" + " or the box" * bool(stage.box)
        note = (f"Object strokes outside {outside} are ignored ({spilt:,} voxels).",) if spilt else ()
        kept = _trimmed((*kept, Answer(stage, result, result.warnings + note)))
    yield kept


def _trimmed(history: History) -> History:
    """Forget the oldest corrections, but never the solve that they began with."""
    room = min(max(MOST_VOXELS // history[0].result.mask.size, 2), MOST_RESULTS)
    return history if len(history) <= room else (history[0], *history[1 - room :])
