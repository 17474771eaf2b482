"""Change an earlier mask where strokes contradict it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..compute.blocks import cut, full, pasted, whole_grid
from ..core.boxes import extent
from ..core.components import kept_components, label
from ..core.feature_image import as_channel, membership_of
from ..core.problem import OBJECT, Problem
from ..errors import InputError
from ..fusion import Points, Scene, seed_points
from ..image import Array
from ..result import StopReason
from ..solvers import PrimalDual
from .base import Method, Search
from .boundary import EDGES, SMOOTHNESS, own_model, settle, surroundings
from .loop import Iteration
from .prompted import found_in, scene_of

_APART = 0.06  # of the image's side: seeds with a wider gap between them are strokes of their own
_MOST_STROKES = 24  # after so many, the rest of each kind are taken together


@dataclass(frozen=True)
class Correction(Search):
    """Move the error that each stroke lies in to the stroke's side.

    An object stroke only adds, a background stroke only removes, and what changes touches the stroke.
    But an error of over a third of the mask puts the whole in doubt, and then all of it may change.
    In a box, the object is then found afresh.
    """

    @property
    def needs_features(self) -> bool:
        return False

    def iterations(self, problem: Problem, settings: Method) -> Iterator[Iteration]:
        if problem.init is None:
            raise InputError(
                "These settings correct an earlier result. Pass it as `init`, or leave out `search`."
            )
        mask, confidence = corrected(problem, problem.init, settings)
        labels = problem.features.labels(mask)
        yield Iteration(labels, membership_of(labels), StopReason.CONVERGED, confidence=confidence)


def corrected(problem: Problem, earlier: Array, settings: Method) -> tuple[Array, float | None]:
    """Return a mask after each stroke that still contradicts it, and the confidence in that."""
    confidence = None if problem.previous is None else problem.previous.confidence
    mask, scene = earlier.copy(), scene_of(problem, settings)
    # The earlier result's weights may be for another model, on another scale.
    settings = replace(settings, smoothness=SMOOTHNESS, edges=EDGES, solver=PrimalDual())
    for number in range(_MOST_STROKES + 2):
        if problem.seeds is None or (stroke := _next_stroke(scene, problem.seeds, mask, number)) is None:
            break
        (detection,) = found_in(replace(scene, mask=mask, stroke=stroke))
        if detection.whole and problem.box is not None and settings.objects not in ("thin", "small"):
            # The box still says what is wanted, and a mask that is so far off would only mislead.
            (detection,), mask = found_in(scene), full(mask.shape, False, bool, mask)
        part, model = surroundings(problem, detection), own_model(detection.estimate)
        before, after = cut(mask, part), settle(problem, detection.estimate, part, model, settings).labels > 0
        if not detection.whole:
            adds, seeds = stroke.labels[0] == OBJECT, cut(problem.seeds, part)
            changed = after & ~before if adds else before & ~after
            after = before ^ kept_components(changed, changed & (seeds != 0), None, 0)
        mask = pasted(mask, part, after)
        # A local change leaves the mask no worse than it was.
        confidence = max(detection.estimate.confidence, 0 if detection.whole else confidence or 0)
    return problem.pinned(mask), confidence


def _next_stroke(scene: Scene, seeds: Array, mask: Array, number: int) -> Points | None:
    """Return the largest group of like seeds that the mask contradicts, or None."""
    bounds = scene.seeds.bounds
    seen = seed_points(cut(seeds, bounds), as_channel(cut(mask, bounds)))
    wrong = scene.seeds.chosen(seen.values[0] != (seen.labels == OBJECT))
    if not len(wrong.labels):
        return None
    wrong = wrong.chosen(wrong.labels == np.bincount(wrong.labels).argmax())
    if number >= _MOST_STROKES:
        return wrong
    gap = max(_APART * extent(whole_grid(scene.image.shape), scene.image), 2)
    blocks = (wrong.where * np.array(scene.image.spacing)[:, None] / gap).astype(np.intp)
    occupied = np.zeros(blocks.max(axis=1) + 1, bool)
    occupied[tuple(blocks)] = True
    groups = label(occupied)[tuple(blocks)]
    return wrong.chosen(groups == np.bincount(groups).argmax())
