"""What the user should be told about a partition."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..compute.blocks import count_voxels
from ..fusion import DOUBTFUL
from ..image import Array
from ..result import StopReason
from .phases import Phases

_NAMED = 8  # regions in one sentence


def warnings_for(
    labels: Array,
    values: list[int],
    phases: Phases | None,
    confidences: Mapping[int, float],
    stop: StopReason,
) -> Iterator[str]:
    """Yield a sentence for each reason not to trust a label map from 1, whose regions have these values."""

    def listed(regions: list[int]) -> str:
        words = [str(values[k - 1]) for k in regions]
        *others, last = (
            words if len(words) <= _NAMED else [*words[: _NAMED - 1], f"{len(words) - _NAMED + 1} more"]
        )
        return f"Regions {', '.join(others)} and {last}" if others else f"Region {last}"

    # Regions that strokes made hold those at least.
    sizes = [] if confidences else [count_voxels(labels == k + 1) for k in range(len(values))]
    if empty := [k for k, size in enumerate(sizes, 1) if not size]:
        yield f"{listed(empty)} came out empty. Ask for fewer regions, or lower the smoothness."
    elif phases and (unsure := phases.unsure(sizes)):
        yield f"{listed(unsure)} may be only noise or the rim of another. The image may hold fewer phases."
    elif phases and phases.has_more:
        yield (
            "The image may hold one phase more, which is about as likely as one that was found. "
            "Check the result, or ask for one more region."
        )
    if doubtful := [k for k, confidence in confidences.items() if confidence < DOUBTFUL]:
        yield (
            f"{listed(doubtful)} may be wrong, being hard to distinguish from what is near. "
            "Check the result, and correct it with strokes."
        )
    if stop == StopReason.MAX_NUM_ITER:
        yield "The regions were still changing at the last iteration. Raise max_num_iter."
