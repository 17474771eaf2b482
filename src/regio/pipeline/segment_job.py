"""One call, from checked arguments to its result."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..compute.blocks import (
    active_blocks,
    all_of,
    any_of,
    blockwise,
    count_voxels,
    cut,
    full,
    padded,
    pasted,
    readable,
    sizes,
    stored,
    value_range,
    whole_grid,
)
from ..core.boxes import moved, overlap, within
from ..core.components import bounding_box, filled, kept_components, label
from ..core.configuration import AUTO
from ..core.feature_image import FeatureImage, channel_of, holds_both, membership_of, with_mask_changed
from ..core.problem import OBJECT, Problem
from ..errors import InputError
from ..image import Array, Box, Image
from ..result import Result, Step, StopReason
from ..search.loop import Iteration
from ..search.polarity import brightness, is_reversed
from . import auto, trained
from .inputs import (
    Layout,
    checked_field,
    checked_init,
    checked_seeds,
    on_grid,
)
from .placement import OnGrid, cropped, placed
from .settings import GIVEN, Settings

BOX_MARGIN = 0.3  # of the box's side: the background that the models see around it


@dataclass(frozen=True, eq=False)
class SegmentJob(OnGrid):
    """A problem, and its place in the caller's image.

    Attributes:
        crop: The part of the image's (Z, Y, X) grid that the problem covers.
        problem: What there is to solve.
        settings: With the features chosen; the rest may still be automatic.
        roi: As the caller gave it, on the whole grid.
    """

    crop: Box
    problem: Problem
    settings: Settings
    roi: Array | None

    @classmethod
    def of(
        cls, image: Image, settings: Settings, arrays: dict[str, Any], previous: Result | None, xp: Any
    ) -> SegmentJob:
        """Check the arrays (seeds, init, roi, edges, prior) against the image and each other."""
        layout, (values, valid, given) = Layout(image.geometry.shape), on_grid(image, arrays, xp)
        seeds = checked_seeds(given["seeds"]) if "seeds" in given else None
        settings = replace(settings, box=None if settings.box is None else layout.box(settings.box))
        box = settings.box and layout.slices(settings.box)
        if valid is not None and not any_of(cut(valid, box) if box else valid):
            where = "The box holds no voxel" if any_of(valid) else "There is no voxel"
            raise InputError(
                f"{where} to segment: the roi is empty there, or all are NaN or transparent. Widen it."
            )

        crop = whole_grid(layout.grid) if valid is None else bounding_box(valid)
        if box:
            if not settings.is_trained:  # that judges the exposure by all of the image
                margins = tuple(math.ceil(BOX_MARGIN * n) for n in sizes(box))
                crop = overlap(crop, padded(box, margins, layout.grid)[0])
            box = within(overlap(box, crop), crop)
            if valid is not None and not any_of(cut(valid, crop)):
                raise InputError("The box lies outside the roi. Move one of them.")
        values, valid = cropped(values, crop), cut(valid, crop)
        valid = None if valid is None or all_of(valid) else valid
        allowed = _allowed(values, box, settings.intensity_range)
        if seeds is not None:
            seeds = _usable_seeds(seeds, crop, box, valid, allowed)

        problem = Problem(
            FeatureImage(values, valid),
            seeds,
            allowed,
            init=cut(checked_init(given["init"]), crop) if "init" in given else None,
            prior=checked_field(cut(given["prior"], crop), "prior", valid, -math.inf)
            if settings.prior == GIVEN
            else None,
            edges=checked_field(cut(given["edges"], crop), "edges", valid, 0)
            if settings.edges == GIVEN
            else None,
            box=box,
            previous=previous,
        )
        if settings.is_trained:
            settings = trained.settled(settings, problem.init, previous)
            problem = replace(problem, features=placed(problem.features, image))
            return cls(image, crop, problem, settings, given.get("roi"))
        problem = _checked_start(problem)
        settings = auto.plan(problem, image.rgb, settings)
        problem = replace(problem, features=placed(problem.features, image))
        settings.features.check(values, image.rgb)
        if settings.search == AUTO or settings.search.needs_features or not settings.features.is_plain:
            own = None if settings.features.replace_image else problem.features
            problem = replace(problem, features=settings.features.of(problem.features), image=own)
        return cls(image, crop, problem, settings, given.get("roi"))

    def steps(self) -> Iterator[Step]:
        """Resolve the settings, and run."""
        problem = self.problem
        if self.settings.is_trained:
            iteration, warnings = trained.object_iteration(problem, self.settings, self.image)
            found = (math.nan,), stored(iteration.labels > 0), iteration.membership, warnings
            build = partial(self._finished, problem, self.settings, iteration, *found)
            yield Step(1, 1.0, 0.0, math.nan, iteration.stop, build)
            return
        if _is_flat(problem.features):
            settings = auto.resolve_flat(problem, self.settings)
            labels = problem.seeded_labels()
            iterations = iter([Iteration(labels, membership_of(labels), StopReason.FLAT)])
        else:
            settings = auto.resolve(problem, self.settings)
            iterations = settings.search.iterations(problem, settings)
        energy: tuple[float, ...] = ()
        progress = 0.0
        for num_iter, iteration in enumerate(iterations, 1):
            energy += (iteration.energy,)
            # The share of changing voxels falls about geometrically.
            falling = math.log(max(iteration.changed, 1e-12)) / math.log(min(max(settings.tol, 1e-7), 0.5))
            progress = (
                1.0 if iteration.stop else max(progress, min(falling, 0.95), num_iter / settings.max_num_iter)
            )
            build = partial(
                self._result,
                settings,
                iteration if iteration.stop else replace(iteration, membership=None),
                energy,
            )
            yield Step(num_iter, progress, float(iteration.changed), iteration.energy, iteration.stop, build)

    def _result(self, settings: Settings, iteration: Iteration, energy: tuple[float, ...]) -> Result:
        problem, labels, lab = self.problem, iteration.labels, settings.features.is_lab
        problem = problem if iteration.part is None else problem[iteration.part]
        mask = blockwise(lambda part: part > 0, labels)
        membership = membership_of(labels) if iteration.membership is None else iteration.membership
        free = problem.pins is None and problem.prior is None and iteration.part is None
        whole = iteration.stop in (StopReason.ONE_REGION, StopReason.FLAT)
        if free and whole and problem.init is None:
            mask, membership = (full(labels.shape, 0, dtype, labels) for dtype in (bool, np.float32))
        elif free and not whole and is_reversed(problem, labels, settings.foreground, lab):
            mask, membership = labels == 0, 1 - membership
        settings = (
            replace(settings, smoothness=iteration.smoothness) if callable(settings.smoothness) else settings
        )
        if settings.foreground == AUTO and iteration.part is None:  # an empty image has no polarity
            lighter = brightness(problem, mask, lab)
            settings = replace(settings, foreground="dark" if lighter < 0 else "bright")
        return self._finished(problem, settings, iteration, energy, mask, membership)

    def _finished(
        self, problem: Problem, settings: Settings, iteration: Iteration, energy: tuple[float, ...],
        mask: Array, membership: Array, warnings: tuple[str, ...] | None = None,
    ) -> Result:  # fmt: skip
        crop = self.crop if iteration.part is None else moved(iteration.part, self.crop)
        cleaned = _cleaned(mask, problem, settings)
        if cleaned is not mask:
            membership = blockwise(with_mask_changed, membership, mask, cleaned)
        if problem.features.valid is not None:
            membership = blockwise(operator.mul, membership, problem.features.valid)
        geometry = self.image.geometry
        confidence = auto.confidence(problem, iteration) if iteration.stop else None
        if warnings is None:
            warnings = (
                () if confidence is None else auto.warnings_for(iteration, cleaned, confidence, settings)
            )
        return Result(
            mask=self._in_image(cleaned, crop),
            membership=self._in_image(membership, crop),
            geometry=geometry,
            stop_reason=iteration.stop,
            num_iter=len(energy),
            energy=energy,
            warnings=warnings,
            settings=settings.to_json(),
            roi=None if self.roi is None else self._handed_back(self.roi),
            confidence=confidence,
            alternatives=iteration.alternatives,
            image=self.image,
            _label=blocks.label_components if (blocks := active_blocks()) else label,
        )


def _allowed(values: Array, box: Box | None, limits: Any) -> Array | None:
    """Return where the box and the intensity range let the object be."""
    if box is None and limits is None:
        return None
    allowed = full(values.shape[1:], box is None, bool, values)
    if box is not None:
        allowed = pasted(allowed, box, full(sizes(box), True, bool, values))
    if limits is not None:
        if len(values) > 1:
            raise InputError(
                "An intensity range needs a grey image. Choose one channel, or leave the range out."
            )
        for limit, admits in zip(limits, (values[0].__ge__, values[0].__le__), strict=True):
            if limit is not None:
                allowed = allowed & admits(np.float64(limit))
    return readable(allowed)


def _usable_seeds(
    seeds: Array, crop: Box, box: Box | None, valid: Array | None, allowed: Array | None
) -> Array | None:
    """Return the seeds in the crop, without those that say nothing or stray from the intensity range."""
    if box is None and valid is None and allowed is None and seeds.shape == sizes(crop):
        return seeds
    wanted, seeds = count_voxels(seeds == OBJECT), cut(seeds, crop)
    seeds = seeds if valid is None else seeds * valid
    if lost := wanted - count_voxels((cut(seeds, box) if box else seeds) == OBJECT):
        raise InputError(
            f"{lost} of the {wanted} object seeds lie outside the box or the roi, or on NaN or transparent "
            "voxels. Move them, or widen what excludes them."
        )
    if allowed is not None:
        seeds = seeds * (allowed | (seeds != OBJECT))
        if 2 * (lost := wanted - count_voxels(seeds == OBJECT)) > wanted:
            raise InputError(
                f"{lost} of the {wanted} object seeds lie outside the intensity range. "
                "Move them, or widen it."
            )
    return stored(seeds) if any_of(seeds) else None


def _checked_start(problem: Problem) -> Problem:
    """Refuse a start that holds one region only. An earlier result that did is no start at all."""
    if problem.init is None:
        return problem
    if holds_both(problem.features.labels(problem.pinned(problem.init))):
        return problem
    if problem.previous is None and not _is_flat(problem.features):
        raise InputError("`init` is all object or all background. Give a start that holds both, or none.")
    return replace(problem, init=None)


def _is_flat(features: FeatureImage) -> bool:
    def is_constant(part: FeatureImage) -> bool:
        if part.valid is not None and not any_of(part.valid):
            return True
        ranges = (value_range(channel_of(part.values, c), part.valid) for c in range(part.channels))
        return all(low == high for low, high in ranges)

    y = features.shape[1] // 2  # one row settles it for nearly every image
    return is_constant(features[slice(None), slice(y, y + 1), slice(None)]) and is_constant(features)


def _cleaned(mask: Array, problem: Problem, settings: Settings) -> Array:
    """Apply `connected`, `min_size` and `fill_holes`, without going against a seed."""
    seeded = (
        None
        if problem.seeds is None or not (settings.connected or settings.min_size)
        else problem.seeds == OBJECT
    )
    anchors = None
    if settings.connected:
        anchors = seeded if seeded is not None and any_of(seeded) else problem.init
        if (
            problem.previous is not None
            and problem.init is not None
            and problem.previous.settings["connected"]
        ):
            anchors = anchors | problem.init  # those components were anchored by earlier seeds
    if anchors is not None or settings.min_size:
        mask = kept_components(mask, anchors, seeded, settings.min_size)
    if settings.fill_holes:
        mask = problem.features.labels(problem.pinned(filled(mask))) > 0
    return mask
