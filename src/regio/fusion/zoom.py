"""Where to look. A click says nothing of the object's size, so the view follows what each look finds."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from ..compute.blocks import any_of, count_voxels, cut, whole_grid
from ..core.boxes import grown, hull, meets, overlap, sides
from ..core.components import bounding_box, kept_components, label
from ..core.problem import OBJECT
from ..image import Array, Box
from .estimate import DOUBTFUL, Estimate
from .preview import Preview
from .scene import Scene

Look: TypeAlias = Callable[[Preview, Estimate | None], Estimate]

# Margins are shares of the side of what they surround.
_BOX_MARGIN, _SEED_MARGIN, _OBJECT_MARGIN, _ERROR_MARGIN, _WIDENING = 0.12, 0.3, 0.18, 0.5, 0.6
_LEAST_SIDE = {2: 40, 3: 24}  # of a view, in voxels of the finest axis, by the number of axes
_MOST_LOOKS, _MOST_REPEATS, _MOST_OBJECTS = 7, 4, 48
_CLOSER = 0.5
_POSSIBLE = -1.0  # the log-odds down to which a voxel is kept in view
_WHOLE = 0.35  # an error of this share of the mask says that the whole is in doubt


@dataclass(frozen=True)
class Effort:
    """The sizes of previews.

    Attributes:
        rough: The cells of a look that finds the object.
        fine: The cells of the last look.
        reach: The least side of the first view around a click, in voxels of the finest axis.
        looks: The least number of looks, with the last.
        sure: The expected Dice under which a rough look is repeated.
        closer: A view that would shrink below this share of its side needs another rough look.
    """

    rough: int
    fine: int
    reach: int
    looks: int = 2
    sure: float = 0.0
    closer: float = _CLOSER

    @classmethod
    def of(cls, scene: Scene) -> Effort:
        """Return the usual effort for a picture or a volume."""
        sizes = (22**3, 33**3, 96) if scene.image.shape[0] > 1 else (60**2, 104**2, 768)
        return cls(*sizes, sure=DOUBTFUL)


class Detection(NamedTuple):
    """The last look at an object, or at an error.

    Attributes:
        estimate: What it says.
        part: The box of what was found, or of what changes.
        whole: Whether all that the estimate changes counts, or only what touches the stroke.
    """

    estimate: Estimate
    part: Box
    whole: bool


def find_at_any_size(scene: Scene, look: Look) -> list[Detection]:
    """Return what `find` does. If that is doubtful, the first view may have lain wholly within the object."""

    def confidence(detections: list[Detection]) -> float:
        return min(detection.estimate.confidence for detection in detections)

    effort = Effort.of(scene)
    best = find(scene, look, effort)
    while confidence(best) < DOUBTFUL and scene.stroke is None:
        wider = replace(effort, reach=3 * effort.reach, closer=0)
        if _first_view(scene, wider) == _first_view(scene, effort):
            break
        best, effort = max(best, find(scene.with_dots(), look, wider), key=confidence), wider
    return best


def find(scene: Scene, look: Look, effort: Effort) -> list[Detection]:
    """Return what the prompts point at. Small objects that lie far apart are looked at one by one."""
    detection = _follow(scene, look, effort, _first_view(scene, effort), None)
    if scene.stroke is not None or _has_one_view(scene) or not (groups := _apart(detection.estimate)):
        return [detection]
    seeds, detections = scene.seeds, []
    for group in groups:
        own = replace(scene, seeds=seeds.chosen(seeds.lie_in(group) | (seeds.labels != OBJECT)))
        detections.append(
            _follow(own, look, effort, _with_margin(scene, group, _SEED_MARGIN), detection.estimate)
        )
    return detections


def _has_one_view(scene: Scene) -> bool:
    """Return whether the prompts say where to look: in the box, or everywhere."""
    return scene.box is not None or scene.everywhere or not (scene.seeds.labels == OBJECT).any()


def _follow(scene: Scene, look: Look, effort: Effort, view: Box, estimate: Estimate | None) -> Detection:
    """Look until the view fits what is found, and then once more, finely."""
    fixed = scene.stroke is None and _has_one_view(scene)
    size = 0 if scene.mask is None else count_voxels(scene.mask)
    fine = widened = False
    for number in range(1, _MOST_LOOKS + 1):
        estimate = look(Preview.of(scene, view, effort.fine if fine else effort.rough), estimate)
        found, whole = (_object(estimate), True) if scene.stroke is None else _error(estimate, size)
        detection = Detection(
            estimate, _voxels(estimate, bounding_box(found)) if found.any() else view, whole
        )
        wider = None if fixed else _widened(scene, estimate, found)
        after = view if fixed else wider or _around(scene, detection.part, view)
        closer = not widened and max(sides(after, scene.image)) < effort.closer * max(
            sides(view, scene.image)
        )
        if fine and wider is None and not closer:
            break
        # Once widened, a view is never narrowed, so it cannot oscillate.
        widened |= wider is not None and number > 1
        ready = number + 1 >= effort.looks and (estimate.confidence >= effort.sure or number >= _MOST_REPEATS)
        view, fine = after, (wider is None and not closer and ready) or number == _MOST_LOOKS - 1
    return detection


def _limits(scene: Scene) -> Box:
    """Return the widest view."""
    return whole_grid(scene.image.shape) if scene.box is None else _with_margin(scene, scene.box, _BOX_MARGIN)


def _with_margin(scene: Scene, box: Box, share: float, least: float = 0) -> Box:
    """Return a box with a margin, and sides of at least `least`. A long, thin box gains more across."""
    lengths = sides(box, scene.image)
    axes = max(sum(n > 1 for n in scene.image.shape), 2)
    mean, least = sum(lengths) / axes, max(least, _LEAST_SIDE[axes])
    return grown(
        box, [max(share * (length + mean) / 2, (least - length) / 2) for length in lengths], scene.image
    )


def _first_view(scene: Scene, effort: Effort) -> Box:
    limits, seeds = _limits(scene), scene.seeds
    reach = max(effort.reach, max(sides(limits, scene.image)) / 3)
    if scene.stroke is not None:
        near = _with_margin(scene, scene.stroke.bounds, 1, 2 * reach)
        if scene.mask is not None and any_of(cut(scene.mask, near)):
            both = hull([bounding_box(scene.mask), scene.stroke.bounds])
            near = overlap(near, _with_margin(scene, both, _SEED_MARGIN))
        return overlap(near, limits)
    if _has_one_view(scene):
        return limits
    if scene.mask is not None:
        return _with_margin(scene, hull([seeds.bounds, bounding_box(scene.mask)]), _SEED_MARGIN)
    if (seeds.labels == OBJECT).all():
        return _with_margin(scene, seeds.bounds, 1, reach)
    return _with_margin(scene, seeds.bounds, _SEED_MARGIN)


def _inside(estimate: Estimate, odds: float = 0) -> Array:
    preview = estimate.preview
    return ((estimate.odds > odds) & (preview.pins == 0) & preview.valid) | (preview.pins == OBJECT)


def _object(estimate: Estimate) -> Array:
    """Return the cells that may hold some of the object. Where seeds are all there is, it touches them."""
    preview = estimate.preview
    found = preview.means(_inside(estimate, _POSSIBLE)) > 0
    if _has_one_view(preview.scene):
        return found
    return kept_components(found, preview.means(preview.seeds == OBJECT) > 0, None, 0)


def _error(estimate: Estimate, size: int) -> tuple[Array, bool]:
    """Return the cells that a stroke changes in a mask of `size` voxels, and whether all is in doubt."""
    preview, stroke = estimate.preview, estimate.preview.scene.stroke
    assert stroke is not None and preview.mask is not None
    changed = _inside(estimate) != preview.mask
    share = preview.means(changed & (preview.mask != (stroke.labels[0] == OBJECT)))
    drawn = preview.means(preview.marked(stroke)) > 0
    # Any two masks differ along their boundary. Such slivers must not carry the change round the object.
    found = kept_components((share > 0.5) | drawn, drawn, None, 0)
    if float(share[found].sum()) * math.prod(preview.zooms) > _WHOLE * size:
        return found | (preview.means(changed) > 0.5), True
    return found, False


def _voxels(estimate: Estimate, cells: Box) -> Box:
    """Return the voxels of a box of cells."""
    return tuple(
        slice(v.start + c.start * (v.stop - v.start) // m, v.start - (-c.stop * (v.stop - v.start) // m))
        for v, c, m in zip(estimate.view, cells, estimate.preview.cells, strict=True)
    )


def _widened(scene: Scene, estimate: Estimate, found: Array) -> Box | None:
    """Return a wider view if what was found runs out of this one."""
    view, limits = estimate.view, _limits(scene)
    far = _with_margin(scene, view, _WIDENING)
    ends = [
        (
            f.start if found.take(0, axis).any() else v.start,
            f.stop if found.take(-1, axis).any() else v.stop,
        )
        for axis, (v, f) in enumerate(zip(view, overlap(far, hull([limits, view])), strict=True))
    ]
    wider = tuple(slice(*pair) for pair in ends)
    if wider == view:
        return None
    return hull([wider, _around(scene, _voxels(estimate, bounding_box(found)), view)])


def _around(scene: Scene, part: Box, view: Box) -> Box:
    """Return the view of something that was found. A look cannot tell of much less than its own view."""
    margin = _OBJECT_MARGIN if scene.stroke is None else _ERROR_MARGIN
    return overlap(_with_margin(scene, part, margin, max(sides(view, scene.image)) / 5), _limits(scene))


def _apart(estimate: Estimate) -> list[Box]:
    """Return the box of each group of objects, if there are several and one could be seen much closer."""
    from scipy.ndimage import find_objects

    scene, boxes = estimate.preview.scene, find_objects(label(_object(estimate)))
    if not 1 < len(boxes) <= _MOST_OBJECTS:
        return []
    groups: list[Box] = []
    for box in (_voxels(estimate, cells) for cells in boxes):
        while near := [other for other in groups if meets(_with_margin(scene, box, _OBJECT_MARGIN), other)]:
            groups, box = [other for other in groups if other not in near], hull([box, *near])
        groups.append(box)
    closest = min(max(sides(_with_margin(scene, box, _SEED_MARGIN), scene.image)) for box in groups)
    return groups if len(groups) > 1 and closest < _CLOSER * max(sides(estimate.view, scene.image)) else []
