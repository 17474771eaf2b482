"""What the user should be told about a mask."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...compute import to_host
from ...compute.blocks import any_of, cut
from ...core.filters import block_means
from ...core.problem import Problem
from ...core.sampling import lattice
from ...fusion import DOUBTFUL
from ...image import Array, Box
from ...result import StopReason
from ...search.loop import Iteration
from ..settings import Settings
from .scores import along_contrast, likelihood_ratio, steps
from .trials import APART, VIEW, busiest

# The step at a boundary that counts as real. Thresholded noise, however smooth, gives 1 to 3.5.
PROMINENT = 3.6


def warnings_for(final: Iteration, mask: Array, confidence: float, settings: Settings) -> tuple[str, ...]:
    """Return a sentence for each reason not to trust a finished mask."""
    if final.stop == StopReason.FLAT:
        return ("The image is flat: all its voxels have the same value, so there is no object to find.",)
    found = []
    if final.stop == StopReason.NOTHING:
        least = getattr(getattr(settings.search, "search", settings.search), "least_contrast", None)
        why = (
            f"nothing has the contrast of {least:g} that the settings ask for"
            if least
            else "no such objects stand out from noise, haze or uneven light"
        )
        found.append(f"The mask is empty: {why}. If an object is there, give a box or seeds.")
    elif not any_of(mask):
        found.append("The object came out empty. Give a box or seeds, or lower the smoothness.")
    elif final.stop == StopReason.ONE_REGION:
        found.append("The object took every voxel. Add background seeds, or lower the smoothness.")
    elif confidence < DOUBTFUL:
        found.append(
            f"The object is hard to distinguish from what surrounds it (confidence {confidence:.2f}). "
            "Check the mask, and correct it with strokes where it is wrong."
        )
    if final.stop == StopReason.MAX_NUM_ITER:
        found.append("The mask was still changing at the last iteration. Raise max_num_iter.")
    return tuple(found)


def confidence(problem: Problem, final: Iteration) -> float:
    """Return the Dice that is expected of a finished mask.

    No weights were fitted to a model of the caller's. Its mask is judged by the step at its boundary.
    """
    if final.confidence is not None:
        return round(float(final.confidence), 3)
    if final.stop in (StopReason.FLAT, StopReason.ONE_REGION):
        return float(final.stop == StopReason.FLAT)
    if final.data_term is None or math.prod(problem.shape) < VIEW // 20:  # too little to judge by
        return DOUBTFUL
    best = 0.0
    for prominence in _prominences(problem, final.labels):
        if (best := max(best, prominence)) > PROMINENT:
            break
    odds = DOUBTFUL / (1 - DOUBTFUL) * (best / PROMINENT) ** 2
    return round(odds / (1 + odds), 3)


def _prominences(problem: Problem, labels: Array) -> Iterator[float]:
    """Yield the size of the step at the boundary: in the overview, in close-up, and in the densities."""

    def step_in(view: Problem, box: Box) -> float:
        inside = to_host(block_means(labels > 0, box))
        field, _, _ = along_contrast(view.features, view.features.labels(inside > inside.mean()))
        return _prominence(field, inside, view.features.valid)

    whole = lattice(problem.shape, VIEW, problem.features.spacing)
    glimpse, seen = (
        problem.features[whole].on_host(),
        to_host(cut(labels, whole)),
    )  # this spares most images a pass over them
    yield _prominence(along_contrast(glimpse, seen)[0], seen > 0, glimpse.valid)
    glimpse = problem.averaged(whole).features.on_host()  # which the trials have usually made already
    yield _prominence(along_contrast(glimpse, glimpse.labels(seen > 0))[0], seen > 0, glimpse.valid)
    whole = lattice(problem.shape, VIEW / 4, problem.features.spacing)
    overview = problem.averaged(whole).on_host()
    yield step_in(overview, whole)
    close = busiest(problem, overview, whole, 1)
    yield step_in(problem[close].on_host(), close)
    # Any threshold puts a step into r, so that counts only if the means could not have drawn the mask.
    whole = lattice(problem.shape, 4 * VIEW, problem.features.spacing)
    features, seen = problem.features[whole].on_host(), to_host(cut(labels, whole))
    pointed_at = problem.box is not None or problem.seeds is not None
    if (seen == 1).any() and (seen == 0).any() and (pointed_at or along_contrast(features, seen)[2] <= APART):
        yield _prominence(likelihood_ratio(features, seen), seen > 0, features.valid)


def _prominence(field: Array, inside: Array, valid: Array | None) -> float:
    return max(scale.prominence for scale in steps(field, inside, valid))
