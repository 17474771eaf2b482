"""One call, from checked arguments to its result."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from . import auto
from .boxes import moved, overlap, whole_grid
from .compute import namespace, streamable, to_device
from .errors import InputError
from .features import build_features, check_colour
from .image import Array, Image
from .inputs import (
    Layout,
    channels_first,
    checked_field,
    checked_init,
    checked_roi,
    checked_seeds,
    valid_voxels,
)
from .loop import Round
from .parts import bounding_box, filled, kept_parts
from .polarity import brightness, is_reversed
from .problem import OBJECT, Problem
from .result import Result, Step, StopReason
from .samples import Box, Samples, cut
from .settings import AUTO, GIVEN, Settings
from .units import MILLIMETRES

BOX_MARGIN = 0.3  # of the box's side: the background that the models see around it


@dataclass(frozen=True, eq=False)
class OnGrid:
    """The way back from the (Z, Y, X) grid to the caller's image.

    Attributes:
        image: As the caller gave it.
        xp: The namespace of the arrays on that grid.
    """

    image: Image
    xp: Any

    def _in_image(self, array: Array, crop: Box) -> Array:
        """Return an array of a part of the image on the image's grid, and on the image's device."""
        layout = Layout(self.image.geometry.shape)
        if array.shape != layout.grid:
            part, array = array, self.xp.zeros(layout.grid, array.dtype)
            array[crop] = part
        return self._handed_back(array)

    def _handed_back(self, array: Array) -> Array:
        return to_device(array, namespace(self.image.array)).reshape(self.image.geometry.shape)


@dataclass(frozen=True, eq=False)
class Job(OnGrid):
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
    ) -> Job:
        """Check the arrays (seeds, init, roi, edges, prior) against the image and each other."""
        layout, values = Layout(image.geometry.shape), channels_first(image, xp)
        given = {name: layout.array(array, name, xp) for name, array in arrays.items() if array is not None}
        roi = checked_roi(given["roi"]) if "roi" in given else None
        valid = valid_voxels(image, values, roi)
        seeds = checked_seeds(given["seeds"]) if "seeds" in given else None
        settings = replace(settings, box=None if settings.box is None else layout.box(settings.box))
        box = settings.box and layout.slices(settings.box)
        if valid is not None and not valid[box or ...].any():
            where = "The box holds no voxel" if valid.any() else "There is no voxel"
            raise InputError(
                f"{where} to segment: the roi is empty there, or all are NaN or transparent. Widen it."
            )

        crop = whole_grid(layout.grid) if valid is None else bounding_box(valid)
        if box:
            margins = [math.ceil(BOX_MARGIN * (b.stop - b.start)) for b in box]
            crop = overlap(
                crop, tuple(slice(b.start - m, b.stop + m) for b, m in zip(box, margins, strict=True))
            )
            box = moved(overlap(box, crop), crop, -1)
            if valid is not None and not valid[crop].any():
                raise InputError("The box lies outside the roi. Move one of them.")
        values, valid = values[(..., *crop)], cut(valid, crop)
        valid = None if valid is None or valid.all() else valid
        allowed = _allowed(values, box, settings.intensity_range)
        if seeds is not None:
            seeds = _usable_seeds(seeds, crop, box, valid, allowed)

        problem = Problem(
            Samples(values, valid),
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
        problem = _checked_start(problem)
        settings = auto.plan(problem, image.rgb, settings)
        problem = replace(problem, samples=placed(problem.samples, image))
        if "lab" in settings.features:
            check_colour(values, settings.features, image.rgb)
        if settings.search == AUTO or settings.search.needs_features or "texture" in settings.features:
            features = placed(build_features(values, valid, settings.features, image.rgb), image)
            problem = replace(problem, samples=features, image=problem.samples)
        return cls(image, xp, crop, problem, settings, roi)

    def steps(self) -> Iterator[Step]:
        """Resolve the settings, and run."""
        problem = self.problem
        if _is_flat(problem.samples):
            settings = auto.resolve_flat(problem, self.settings)
            side = problem.samples.side(
                problem.pinned(namespace(problem.samples.values).zeros(problem.shape, bool))
            )
            rounds = iter([Round(side, (side > 0).astype(np.float32), 0.0, 0.0, 0.0, None, StopReason.FLAT)])
        else:
            settings = auto.resolve(problem, self.settings)
            rounds = settings.search.rounds(problem, settings)
        energy: tuple[float, ...] = ()
        progress = 0.0
        for num_iter, round_ in enumerate(rounds, 1):
            energy += (round_.energy,)
            # The share of changing voxels falls about geometrically.
            falling = math.log(max(round_.changed, 1e-12)) / math.log(min(max(settings.tol, 1e-7), 0.5))
            progress = (
                1.0 if round_.stop else max(progress, min(falling, 0.95), num_iter / settings.max_num_iter)
            )
            build = partial(
                self._result, settings, round_ if round_.stop else replace(round_, membership=None), energy
            )
            yield Step(num_iter, progress, float(round_.changed), round_.energy, round_.stop, cache(build))

    def _result(self, settings: Settings, round_: Round, energy: tuple[float, ...]) -> Result:
        problem, side, lab = self.problem, round_.side, "lab" in settings.features
        crop = self.crop if round_.part is None else moved(round_.part, self.crop)
        problem = problem if round_.part is None else problem[round_.part]
        xp, mask = namespace(side), side > 0
        membership = mask.astype(np.float32) if round_.membership is None else round_.membership
        free = problem.pins is None and problem.prior is None and round_.part is None
        whole = round_.stop in (StopReason.ONE_REGION, StopReason.FLAT)
        if free and whole and problem.init is None:
            mask, membership = xp.zeros_like(mask), xp.zeros_like(membership)
        elif free and not whole and is_reversed(problem, side, settings.foreground, lab):
            mask, membership = side == 0, 1 - membership
        settings = (
            replace(settings, smoothness=round_.smoothness) if callable(settings.smoothness) else settings
        )
        if settings.foreground == AUTO and round_.part is None:  # an empty image has no polarity
            lighter = brightness(problem, mask, lab)
            settings = replace(settings, foreground="dark" if lighter < 0 else "bright")

        cleaned = _cleaned(mask, problem, settings)
        if cleaned is not mask:
            membership = xp.where(cleaned == mask, membership, cleaned.astype(np.float32))
        if problem.samples.valid is not None:
            membership = membership * problem.samples.valid
        geometry = self.image.geometry
        confidence = auto.confidence(problem, round_) if round_.stop else None
        return Result(
            mask=self._in_image(cleaned, crop),
            membership=self._in_image(membership, crop),
            geometry=geometry,
            stop_reason=round_.stop,
            num_iter=len(energy),
            energy=energy,
            warnings=() if confidence is None else auto.doubts(round_, cleaned, confidence, settings),
            settings=settings.to_json(),
            roi=None if self.roi is None else self._handed_back(self.roi),
            confidence=confidence,
            alternatives=round_.alternatives,
            image=self.image,
        )


def placed(samples: Samples, image: Image) -> Samples:
    """Return features with the image's spacing, relative to its finest axis."""
    if image.spacing is None:
        return samples
    sides = Layout(image.geometry.shape).pick(image.spacing, None)
    finest = min((side for side in sides if side is not None), default=1.0)
    unit = MILLIMETRES.get(image.units or "")
    # Rounded, so that the same ratios in other units give the same cells.
    ratios = tuple(1.0 if side is None else round(side / finest, 6) for side in sides)
    return replace(samples, spacing=ratios, millimetres=unit and finest * unit)


def _allowed(values: Array, box: Box | None, limits: Any) -> Array | None:
    """Return where the box and the intensity range let the object be."""
    if box is None and limits is None:
        return None
    allowed = namespace(values).zeros(values.shape[1:], bool)
    allowed[box or ...] = True
    if limits is not None:
        if len(values) > 1:
            raise InputError(
                "An intensity range needs a grey image. Choose one channel, or leave the range out."
            )
        for limit, within in zip(limits, (values[0].__ge__, values[0].__le__), strict=True):
            if limit is not None:
                allowed &= within(np.float64(limit))
    return allowed


def _usable_seeds(
    seeds: Array, crop: Box, box: Box | None, valid: Array | None, allowed: Array | None
) -> Array | None:
    """Return the seeds in the crop, without those that say nothing or stray from the intensity range."""
    if box is None and valid is None and allowed is None and seeds.shape == seeds[crop].shape:
        return seeds
    xp = namespace(seeds)
    wanted, seeds = int(xp.count_nonzero(seeds == OBJECT)), cut(seeds, crop)
    seeds = seeds if valid is None else seeds * valid
    if lost := wanted - int(xp.count_nonzero(seeds[box or ...] == OBJECT)):
        raise InputError(
            f"{lost} of the {wanted} object seeds lie outside the box or the roi, or on NaN or transparent "
            "voxels. Move them, or widen what excludes them."
        )
    if allowed is not None:
        seeds = seeds * (allowed | (seeds != OBJECT))
        if 2 * (lost := wanted - int(xp.count_nonzero(seeds == OBJECT))) > wanted:
            raise InputError(
                f"{lost} of the {wanted} object seeds lie outside the intensity range. "
                "Move them, or widen it."
            )
    return seeds if seeds.any() else None


def _checked_start(problem: Problem) -> Problem:
    """Refuse a start that holds one region only. An earlier result that did is no start at all."""
    if problem.init is None:
        return problem
    side = problem.samples.side(problem.pinned(problem.init))
    if (side == 1).any() and (side == 0).any():
        return problem
    if problem.previous is None and not _is_flat(problem.samples):
        raise InputError("`init` is all object or all background. Give a start that holds both, or none.")
    return replace(problem, init=None)


def _is_flat(samples: Samples) -> bool:
    y = samples.shape[1] // 2  # one row settles it for nearly every image
    return is_constant(samples[slice(None), slice(y, y + 1), slice(None)]) and is_constant(samples)


@streamable
def is_constant(samples: Samples) -> bool:
    """Return whether all valid voxels have the same values."""
    values = samples.values
    present = values.reshape(len(values), -1) if samples.valid is None else values[:, samples.valid]
    return bool((present == present[:, :1]).all())


def _cleaned(mask: Array, problem: Problem, settings: Settings) -> Array:
    """Apply `connected`, `min_size` and `fill_holes`, without going against a seed."""
    seeded = (
        None
        if problem.seeds is None or not (settings.connected or settings.min_size)
        else problem.seeds == OBJECT
    )
    anchors = None
    if settings.connected:
        anchors = seeded if seeded is not None and seeded.any() else problem.init
        if (
            problem.previous is not None
            and problem.init is not None
            and problem.previous.settings["connected"]
        ):
            anchors = anchors | problem.init  # those parts were anchored by earlier seeds
    if anchors is not None or settings.min_size:
        mask = kept_parts(mask, anchors, seeded, settings.min_size)
    if settings.fill_holes:
        mask = problem.samples.side(problem.pinned(filled(mask))) > 0
    return mask
