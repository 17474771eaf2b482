"""The object that a box, strokes or clicks point at."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .. import fusion
from ..boxes import hull, moved, sides, whole_grid
from ..compute import namespace
from ..fusion import Finding, Points, Scene
from ..loop import Round, alternate
from ..problem import OBJECT, Problem
from ..recipes import one_of, to_json
from .base import Search, with_edges
from .boundary import settle, surroundings, unsettled

if TYPE_CHECKING:
    from ..settings import Settings

_THINNEST = 64  # in voxels of the finest axis


@dataclass(frozen=True)
class Fusion(Search):
    """Fuse the cues of the image and the prompts on previews, then settle the boundary at full size.

    Attributes:
        everywhere: Find all that is like the seeded object, and not only what the seeds lie in.
        foreground: ``"bright"`` or ``"dark"``, as one more cue; or None.
        refit: Take what is found as a start only, from which the settings' model runs to convergence.
    """

    everywhere: bool = False
    foreground: str | None = None
    refit: bool = False

    def __post_init__(self) -> None:
        self._set(
            everywhere=one_of("everywhere", self.everywhere, True, False),
            foreground=one_of("foreground", self.foreground, None, "bright", "dark"),
            refit=one_of("refit", self.refit, True, False),
        )

    @property
    def needs_features(self) -> bool:
        return self.refit

    def findings(self, problem: Problem, settings: Settings) -> list[Finding]:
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

    def rounds(self, problem: Problem, settings: Settings) -> Iterator[Round]:
        findings = self.findings(problem, settings)
        parts = [(finding.estimate, surroundings(problem, finding)) for finding in findings]
        if not self.refit:
            yield _joined(problem, [settle(problem, *part, settings.model, settings) for part in parts])
            return
        start = namespace(problem.samples.values).zeros(problem.shape, bool)
        for estimate, part in parts:
            start[part] = start[part] | (unsettled(problem, estimate, part)[1] > 0)
        yield from alternate(
            with_edges(problem, settings),
            settings.model.estimator(problem.samples),
            settings.solver,
            start,
            smoothness=settings.smoothness,
            tol=settings.tol,
            max_num_iter=settings.max_num_iter,
        )


def scene_of(problem: Problem, settings: Settings) -> Scene:
    """Return a problem as previews take it."""
    image = problem.image or problem.samples
    if problem.seeds is None:
        seeds = Points(np.zeros((3, 0), np.intp), np.zeros(0, np.uint8), np.zeros((image.channels, 0)))
    else:
        seeds = fusion.seed_points(problem.seeds, image.values)
    # In a slab of a few slices every cell would lie at a face, so previews take it for thicker.
    lengths = sorted(sides(whole_grid(image.shape), image))
    least = min(_THINNEST, lengths[1] / 2) if lengths[0] else 0
    spacing = tuple(max(side, least / n) for side, n in zip(image.spacing, image.shape, strict=True))
    return Scene(
        replace(image, spacing=spacing), "lab" in settings.features, seeds, problem.box, problem.allowed
    )


def found_in(scene: Scene) -> list[Finding]:
    """Return what the shipped weights find in a scene."""
    return fusion.find_at_any_size(scene, partial(fusion.look, fusion.shipped_weights()))


def _joined(problem: Problem, rounds: list[Round]) -> Round:
    """Return the rounds on some parts of the grid as one, on a part that holds them all."""
    if len(rounds) == 1:
        return rounds[0]
    whole, xp = hull(round_.part for round_ in rounds if round_.part), namespace(problem.samples.values)
    membership = xp.zeros(tuple(s.stop - s.start for s in whole), np.float32)
    for round_ in rounds:
        part = moved(round_.part or whole, whole, -1)
        membership[part] = np.maximum(membership[part], round_.membership * (round_.side >= 0))
    least = min(rounds, key=lambda round_: round_.confidence or 0)
    side, energy = problem.samples[whole].side(membership > 0.5), sum(round_.energy for round_ in rounds)
    return replace(least, side=side, membership=membership, energy=energy, part=whole)
