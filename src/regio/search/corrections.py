"""Change an earlier mask where a stroke contradicts it, and nowhere else."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..compute import loaded, namespace, to_host
from ..edges import Contrast
from ..errors import InputError
from ..features import build_features
from ..image import Array
from ..loop import Round, last
from ..parts import bounding_box, kept_parts, label
from ..priors import Nearest
from ..priors.distances import straight_distance
from ..problem import BACKGROUND, OBJECT, Problem
from ..recipes import number
from ..result import StopReason
from ..samples import Box, cut
from .base import Search
from .outline import Outline
from .reduction import extent, grown, moved, whole_grid

if TYPE_CHECKING:
    from ..settings import Settings

_PRIOR, _EDGES, _SMOOTHNESS = Nearest(2.0), Contrast(), 2.0
_LEAST_REACH = 12  # voxels


class _Stroke(NamedTuple):
    """Seeds of one kind that are corrected together: where they lie, and how far their effect may."""

    kind: int
    box: Box
    reach: float


@dataclass(frozen=True)
class Correction(Search):
    """Move the error that each stroke lies in to the stroke's side.

    The error is outlined as an object of its own, which the stroke seeds. So an object stroke only
    adds, a background stroke only removes, and what changes touches the stroke. The problem's samples
    are the image's own values: features are computed around the strokes alone.

    Attributes:
        outline: How the error is found. Its scene is the stroke's surroundings.
        reach: How far from a stroke the mask may change, as a share of the image's side, or the box's.
            The stroke's own length is added, up to as much again.
    """

    outline: Outline = Outline()  # noqa: RUF009
    reach: float = 0.2

    def __post_init__(self) -> None:
        if not isinstance(self.outline, Outline):
            raise InputError(f"A correction's outline is {self.outline!r}. Use Outline(...).")
        self._set(reach=number("reach", self.reach))

    def rounds(self, problem: Problem, settings: Settings) -> Iterator[Round]:
        if problem.init is None:
            raise InputError(
                "These settings correct an earlier result. Pass it as `init`, or leave out `search`."
            )
        mask, final = self.applied(problem, settings, raw=True)
        side = problem.samples.side(mask)
        # The error's own contest says nothing of how well the object stands out.
        yield replace(
            final,
            side=side,
            membership=(side > 0).astype(np.float32),
            changed=0.0,
            smoothness=settings.smoothness,
            contest=None,
            stop=StopReason.CONVERGED,
        )

    def applied(self, problem: Problem, settings: Settings, raw: bool) -> tuple[Array, Round]:
        """Return `init` corrected, and the last round. The samples are features already, unless `raw`."""
        mask = problem.pinned(problem.init).copy()
        final = Round(mask, mask, 0.0, 0.0, 0.0, None, StopReason.CONVERGED)
        for stroke in self._strokes(problem):
            view = grown(stroke.box, stroke.reach, problem.samples)
            near, kind = problem[view], settings.features
            if raw:
                samples = build_features(near.samples.values, near.samples.valid, kind, rgb="lab" in kind)
                near = replace(near, samples=replace(samples, spacing=near.samples.spacing))
            mask[view], final = self._corrected(near, mask[view], stroke, settings)
        return mask, final

    def _strokes(self, problem: Problem) -> list[_Stroke]:
        """Return the seeds that contradict the mask, in groups that lie within reach of each other."""
        if problem.seeds is None or problem.init is None or not problem.seeds.any():
            return []
        samples, seeded = problem.samples, bounding_box(problem.seeds != 0)
        least = max(self.reach * extent(problem.box or whole_grid(problem.shape), samples), _LEAST_REACH)
        seeds, mask = problem.seeds[seeded], problem.init[seeded]
        strokes = []
        for kind in (OBJECT, BACKGROUND):
            wrong = (seeds == kind) & (mask != (kind == OBJECT))
            if not wrong.any():
                continue
            points = np.stack(np.unravel_index(to_host(namespace(wrong).flatnonzero(wrong)), wrong.shape))
            blocks = (points * np.array(samples.spacing)[:, None] / (least / 2)).astype(np.intp)
            occupied = np.zeros(blocks.max(axis=1) + 1, bool)
            occupied[tuple(blocks)] = True
            groups = label(occupied)[tuple(blocks)]
            for group in np.unique(groups):
                box = tuple(slice(int(p.min()), int(p.max()) + 1) for p in points[:, groups == group])
                length = max(
                    (s.stop - s.start - 1) * side for s, side in zip(box, samples.spacing, strict=True)
                )
                strokes.append(_Stroke(kind, moved(box, seeded), least + min(length, least)))
        return strokes

    def _corrected(
        self, near: Problem, mask: Array, stroke: _Stroke, settings: Settings
    ) -> tuple[Array, Round]:
        """Return the mask on a stroke's surroundings, and the last round there."""
        xp, adds = namespace(mask), stroke.kind == OBJECT
        drawn = (near.seeds == stroke.kind) & (near.init != adds)
        kept = mask if adds else ~mask
        against = near.seeds == (BACKGROUND if adds else OBJECT)
        seeds = drawn * np.uint8(OBJECT) + against * np.uint8(BACKGROUND)
        near = Problem(near.samples, seeds, near.allowed if adds else None)

        view = whole_grid(near.shape)
        size = extent(view, near.samples)
        model = self.outline.local_model(size).resolved(near.samples)
        own = replace(
            settings, model=model, edges=_EDGES, prior=None, smoothness=_SMOOTHNESS, connected=False
        )
        reduced = self.outline.reduce(near, view, size, own)
        small = reduced.averaged
        settled = loaded(cut(kept, tuple(slice(c // 2, None, c) for c in reduced.cell)))
        far = straight_distance(small.seeds == OBJECT, small.samples) > 0.9 * stroke.reach
        seeds = xp.where(far & ~settled, np.uint8(BACKGROUND), small.seeds)
        reading = _PRIOR.read(replace(small, seeds=seeds))
        # What is on the stroke's side already stays there, and says nothing of how the error looks.
        settled = settled & (seeds == 0)
        seeds[settled] = OBJECT
        reduced = replace(reduced, sampled=replace(reduced.sampled, seeds=seeds))
        sketch = self.outline.sketch(reduced, reading, size, own, unseen=settled)

        near = replace(near, seeds=xp.where(kept, np.uint8(OBJECT), near.seeds))
        final = last(self.outline.finish(near, reduced, sketch, own))
        gained = ((final.side > 0) & ~kept) | drawn
        return mask ^ (kept_parts(gained, drawn, None, 0) & ~kept), final
