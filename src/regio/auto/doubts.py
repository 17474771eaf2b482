"""What the user should be told about a mask."""

from __future__ import annotations

from ..fusion import DOUBTFUL
from ..image import Array
from ..loop import Round
from ..models.filters import block_means
from ..problem import Problem
from ..result import StopReason
from ..samples import Box, cut, lattice
from .scores import along_contrast, likelihood_ratio, steps
from .trials import APART, VIEW, busiest

PROMINENT = 3.6  # a threshold through noise, however smooth, leaves a step of 1 to 3.5


def doubts(problem: Problem, final: Round, mask: Array) -> tuple[str, ...]:
    """Return a sentence for each reason not to trust a finished mask."""
    if final.stop == StopReason.FLAT:
        return ("The image is flat: all its voxels have the same value, so there is no object to find.",)
    found = []
    if not mask.any():
        found.append("The object came out empty. Give a box or seeds, or lower the smoothness.")
    elif final.stop == StopReason.ONE_REGION:
        found.append("The object took every voxel. Add background seeds, or lower the smoothness.")
    elif final.confidence is not None:
        if final.confidence < DOUBTFUL:
            found.append(
                "The object is hard to distinguish from what surrounds it. Check the mask, and correct it "
                "with strokes where it is wrong."
            )
    elif final.contest is not None and not _is_distinct(problem, final.side):  # a correction has none
        found.append(
            "The two regions are hard to distinguish: the image changes little more across their boundary "
            "than elsewhere. Check the mask, and correct it with seeds where it is wrong."
        )
    if final.stop == StopReason.MAX_NUM_ITER:
        found.append("The mask was still changing at the last iteration. Raise max_num_iter.")
    return tuple(found)


def _is_distinct(problem: Problem, side: Array) -> bool:
    """Return whether there is a step at the boundary: in the overview, in close-up, or in the densities."""
    if problem.samples.values[0].size < VIEW // 20:  # too few voxels to judge by
        return True

    def has_step(view: Problem, box: Box) -> bool:
        inside = block_means(side > 0, box)
        field, _, _ = along_contrast(view.samples, view.samples.side(inside > inside.mean()))
        return _is_prominent(field, inside, view.samples.valid)

    whole = lattice(problem.shape, VIEW, problem.samples.spacing)
    glimpse, seen = problem.samples[whole], cut(side, whole)  # this spares most images a pass over them
    if _is_prominent(along_contrast(glimpse, seen)[0], seen > 0, glimpse.valid):
        return True
    glimpse = problem.averaged(whole).samples  # which the survey has usually made already
    if _is_prominent(along_contrast(glimpse, glimpse.side(seen > 0))[0], seen > 0, glimpse.valid):
        return True
    whole = lattice(problem.shape, VIEW / 4, problem.samples.spacing)
    overview = problem.averaged(whole)
    if has_step(overview, whole):
        return True
    close = busiest(problem, overview, whole, 1)
    if has_step(problem[close], close):
        return True
    # Any threshold puts a step into r, so that counts only if the means could not have drawn the mask.
    whole = lattice(problem.shape, 4 * VIEW, problem.samples.spacing)
    samples, seen = problem.samples[whole], cut(side, whole)
    if not ((seen == 1).any() and (seen == 0).any()):
        return False
    pointed_at = problem.box is not None or problem.seeds is not None
    if not pointed_at and along_contrast(samples, seen)[2] > APART:
        return False
    return _is_prominent(likelihood_ratio(samples, seen), seen > 0, samples.valid)


def _is_prominent(field: Array, inside: Array, valid: Array | None) -> bool:
    return any(scale.prominence > PROMINENT for scale in steps(field, inside, valid))
