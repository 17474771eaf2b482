"""What the user should be told about a mask."""

from __future__ import annotations

from ..image import Array
from ..loop import Round
from ..problem import Problem
from ..result import StopReason


def doubts(problem: Problem, final: Round, mask: Array) -> tuple[str, ...]:
    """Return a sentence for each reason not to trust a finished mask."""
    if final.stop == StopReason.FLAT:
        return ("The image is flat: all its voxels have the same value, so there is no object to find.",)
    found = []
    if not mask.any():
        found.append("The object came out empty. Give a box or seeds, or lower the smoothness.")
    elif final.stop == StopReason.ONE_REGION:
        found.append("The object took every voxel. Add background seeds, or lower the smoothness.")
    if final.stop == StopReason.MAX_NUM_ITER:
        found.append("The mask was still changing at the last iteration. Raise max_num_iter.")
    return tuple(found)
