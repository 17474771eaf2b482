"""The object that a box, strokes or clicks point at."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from .. import fusion
from ..compute import namespace
from ..compute.blocks import cut, full, pasted, sizes, whole_grid
from ..core.boxes import hull, sides, within
from ..core.configuration import to_json
from ..core.problem import OBJECT, Problem
from ..fusion import Detection, Points, Scene
from .base import Method, Search, run_model, with_edges
from .boundary import settle, surroundings, unsettled
from .loop import Iteration

_THINNEST = 64  # the least thickness that previews assume of a volume, in voxels of the finest axis


@dataclass(frozen=True)
class Fusion(Search):
    """Fuse the cues of the image and the prompts on previews, then settle the boundary at full size.

    Attributes:
        everywhere: Find all that is like the seeded object, and not only what the seeds lie in.
        foreground: ``"bright"`` or ``"dark"``, as one more cue; or None.
        refit: Take what is found as a start only, from which the settings' model runs to convergence.
    """

    everywhere: bool = False
    foreground: Literal["bright", "dark"] | None = None
    refit: bool = False

    @property
    def needs_features(self) -> bool:
        return self.refit

    def detections(self, problem: Problem, settings: Method) -> list[Detection]:
        """Return the estimate of each object. It is made once for a problem."""
        if self not in problem.memo:
            polarity = {None: 0, "bright": 1, "dark": -1}[self.foreground]
            scene = replace(scene_of(problem, settings), everywhere=self.everywhere, polarity=polarity)
            # An earlier result for the same box is trusted. Any other mask is only a first guess.
            rough = problem.previous is None or problem.previous.settings.get("box") != to_json(settings.box)
            scene = replace(scene, start=problem.init) if rough else replace(scene, mask=problem.init)
            if scene.box is None and not (scene.seeds.labels == OBJECT).any():
                scene = replace(scene, box=whole_grid(problem.shape))  # nothing else says where it is
            problem.memo[self] = found_in(scene)
        return problem.memo[self]

    def iterations(self, problem: Problem, settings: Method) -> Iterator[Iteration]:
        detections = self.detections(problem, settings)
        parts = [(detection.estimate, surroundings(problem, detection)) for detection in detections]
        if not self.refit:
            yield _joined(problem, [settle(problem, *part, settings.model, settings) for part in parts])
            return
        start = full(problem.shape, False, bool, problem.features.values)
        for estimate, part in parts:
            start = pasted(start, part, cut(start, part) | (unsettled(problem, estimate, part)[1] > 0))
        yield from run_model(with_edges(problem, settings), start, settings)


def scene_of(problem: Problem, settings: Method) -> Scene:
    """Return a problem as previews take it."""
    image = problem.image or problem.features
    if problem.seeds is None:
        seeds = Points(np.zeros((3, 0), np.intp), np.zeros(0, np.uint8), np.zeros((image.channels, 0)))
    else:
        seeds = fusion.seed_points(problem.seeds, image.values)
    # In a slab of a few slices every cell would lie at a face, so previews take it for thicker.
    lengths = sorted(sides(whole_grid(image.shape), image))
    least = min(_THINNEST, lengths[1] / 2) if lengths[0] else 0
    spacing = tuple(max(side, least / n) for side, n in zip(image.spacing, image.shape, strict=True))
    return Scene(
        replace(image, spacing=spacing), settings.features.is_lab, seeds, problem.box, problem.allowed
    )


def found_in(scene: Scene) -> list[Detection]:
    """Return what the shipped weights find in a scene."""
    return fusion.find_at_any_size(scene, partial(fusion.look, fusion.shipped_weights()))


def _joined(problem: Problem, iterations: list[Iteration]) -> Iteration:
    """Return the iterations on some parts of the grid as one, on a part that holds them all."""
    if len(iterations) == 1:
        return iterations[0]
    whole, xp = (
        hull(iteration.part for iteration in iterations if iteration.part),
        namespace(problem.features.values),
    )
    membership = full(sizes(whole), 0, np.float32, problem.features.values)
    for iteration in iterations:
        part = within(iteration.part or whole, whole)
        own = iteration.membership * (iteration.labels >= 0)
        membership = pasted(membership, part, xp.maximum(cut(membership, part), own))
    least = min(iterations, key=lambda iteration: iteration.confidence or 0)
    labels, energy = (
        problem.features[whole].labels(membership > 0.5),
        sum(iteration.energy for iteration in iterations),
    )
    return replace(least, labels=labels, membership=membership, energy=energy, part=whole)
