"""What is in an image but not of it: margins, the corners of a round field, burnt-in marks, hot pixels."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..compute import namespace
from ..compute.blocks import blockwise, by_boxes, full, part_of, pasted, value_range, whole_grid
from ..core.boxes import moved
from ..core.feature_image import FeatureImage
from ..core.sampling import gathered
from ..image import Array, Box
from .pyramid import scattered

_POINTS, _PATCHES = 60_000, 3_000
_MOST_READ = 4_000_000  # voxels round a mark
_EVEN = 0.02  # of the picture's range: what compression may leave in an even margin
_WIDEST = 0.2  # of the image's side, for a margin
_MOST_MARKS, _LARGEST_MARK = 3, 0.015  # more of them, or more of the image, would be the objects themselves


class Glance:
    """A lattice of the image's voxels that takes in its faces, as the brightest of their channels."""

    def __init__(self, image: FeatureImage) -> None:
        self.image = image
        counts = [len(at) for at in scattered(image.shape, _POINTS, (1, 1, 1))]
        self.indices = [
            np.linspace(0, n - 1, m).round().astype(np.intp) for n, m in zip(image.shape, counts, strict=True)
        ]
        self.values = self.at(self.indices)
        middle = self.values[tuple(slice(n // 5, n - n // 5, 1 + n // 50) for n in self.values.shape)]
        middle = np.sort(middle[~np.isnan(middle)]) if not np.isnan(middle).all() else np.zeros(1)
        low, self.median, high = middle[[len(middle) // 100, len(middle) // 2, -1 - len(middle) // 100]]
        self.tolerance = _EVEN * (high - low)
        # In a drawing, an even background and hard edges are what the picture is made of.
        self.drawn = np.mean(middle == self.median) > 0.5 and len(np.unique(middle)) < 4

    def at(self, indices: list[Array]) -> Array:
        """Return the voxels at some indices along each axis; NaN where they are not valid."""
        values = gathered(self.image.values, indices).max(axis=0).astype(np.float64)
        return (
            values
            if self.image.valid is None
            else np.where(gathered(self.image.valid, indices), values, np.nan)
        )


def _within_margins(glance: Glance) -> Box:
    """Return the image less each even strip, such as a frame or a caption, that ends in a straight edge."""
    box = list(whole_grid(glance.image.shape))
    for axis, way in itertools.product(range(3), (1, -1)):
        n, lines = glance.image.shape[axis], np.moveaxis(glance.values, axis, 0)[::way]
        if glance.drawn or n < 16:
            continue
        level = np.partition(lines[0], lines[0].size // 2, axis=None)[lines[0].size // 2]
        if np.mean(abs(lines[0] - level) <= glance.tolerance) < 0.7:
            continue
        across = [at[:: 1 + len(at) // 64] for at in glance.indices]
        across[axis] = np.sort(np.arange(n)[::way][: math.ceil(_WIDEST * n) + 4])
        near = np.moveaxis(glance.at(across), axis, 0)[::way]
        even, rest = (np.mean(abs(each - level) <= glance.tolerance, axis=(1, 2)) for each in (near, lines))
        width = int(np.argmax(even < 0.5))
        if (
            width
            and even[width : width + 3].min() < 0.3
            and np.median(even[width:]) < 0.3
            and np.median(rest) < 0.3
        ):
            width += int(np.argmax(even[width:] < 0.3))
            box[axis] = slice(width, box[axis].stop) if way > 0 else slice(box[axis].start, n - width)
    return tuple(box)


def without_margins(image: FeatureImage) -> tuple[Box, Glance]:
    """Return the box within a frame and the margin that it may hold in turn, and a glance at that."""
    part, glance = whole_grid(image.shape), Glance(image)
    for _ in range(2):
        if (inner := _within_margins(glance)) == whole_grid(glance.image.shape):
            break
        if np.isnan((closer := Glance(glance.image[inner])).values).all():
            break
        part, glance = moved(inner, part), closer
    return part, glance


def within_field(glance: Glance) -> FeatureImage:
    """Return the image within the circle of a lens or a scanner, if the corners beyond it are even."""
    image, corners = glance.image, glance.values[np.ix_(*[[0, -1]] * 3)]
    if glance.drawn or not np.ptp(corners) <= 2 * glance.tolerance:
        return image
    filled = abs(glance.values - corners.mean()) > 2 * glance.tolerance
    for axis in range(3) if min(image.shape) > 1 else [int(np.argmin(image.shape))]:
        plane, others = filled.mean(axis=axis) > 0.5, [other for other in range(3) if other != axis]
        ends = filled.take([0, -1], axis).mean()
        if min(plane.shape) < 16 or not 0.35 < plane.mean() < 0.985 or ends < 0.8 * plane.mean():
            continue
        lines = [glance.indices[other] * image.spacing[other] for other in others]
        centre, radius, misfit = _circle(plane, lines)
        half = min(line[-1] for line in lines) / 2
        if misfit < 0.012 * radius + lines[0][1] / 2 and 0.88 * half < radius < 4 * half:
            place = np.insert(centre, axis, np.nan), (0.985 * radius - lines[0][1]) ** 2
            valid = by_boxes(image.shape, bool, partial(_inside, image, *place))
            return replace(image, valid=valid)
    return image


def _circle(plane: Array, lines: list[Array]) -> tuple[Array, float, float]:
    """Fit a circle to the outline of a region, where that is not the plane's own; and return its misfit."""
    points = []
    for turned, way in itertools.product((1, -1), repeat=2):
        rows, (along, across) = (plane if turned > 0 else plane.T)[:, ::way], lines[::turned]
        first = rows.argmax(axis=1)
        points.append(np.stack([along, across[::way][first]][::turned], axis=1)[first > 0])
    outline = np.concatenate(points)
    if len(outline) < 20:
        return np.zeros(2), 0.0, math.inf
    terms = np.column_stack([2 * outline, np.ones(len(outline))])
    centre = np.linalg.lstsq(terms, np.square(outline).sum(axis=1), rcond=None)[0][:2]
    radii = np.linalg.norm(outline - centre, axis=1)
    return centre, float(np.median(radii)), float(np.quantile(abs(radii - np.median(radii)), 0.8))


def _inside(image: FeatureImage, centre: Array, squared_radius: float, box: Box) -> Array:
    xp, valid = namespace(image.values), part_of(image.valid, box)
    offsets = (
        np.nan_to_num(np.r_[s] * side - at) for s, side, at in zip(box, image.spacing, centre, strict=True)
    )
    z, y, x = (xp.asarray(np.square(line), np.float32) for line in np.ix_(*offsets))
    return (z + y + x < squared_radius) & (True if valid is None else valid)


class Mark(NamedTuple):
    """Something burnt into the image: its box, the voxels that it covers there, and whether it has a bar."""

    box: Box
    covered: Array
    is_bar: bool

    def lies_on(self, labels: Array) -> bool:
        """Return whether the voxels around it are nearly all object, given the label map in its box."""
        from scipy import ndimage

        ring = ndimage.maximum_filter(self.covered, 3) & ~self.covered
        return bool(ring.any() and np.mean(labels[ring] > 0) > 0.75)


def marks(glance: Glance) -> list[Mark]:
    """Return the few things that have the image's most extreme value throughout, and an edge with no blur."""
    image, found = glance.image, []
    if glance.drawn or np.isnan(glance.values).all():
        return []
    for extreme in np.nanmax(glance.values), np.nanmin(glance.values):
        same = glance.values == extreme
        if (
            not 2 <= np.count_nonzero(same) < 0.1 * same.size
            or abs(extreme - glance.median) < 5 * glance.tolerance
        ):
            continue
        from scipy import ndimage  # it takes longer to load than most images do to read

        groups = ndimage.label(ndimage.maximum_filter(same, [1 + 2 * (n // 50) for n in same.shape]))[0]
        sizes, boxes = np.bincount(groups[same])[1:], ndimage.find_objects(groups)
        hard = []
        for index in np.argsort(-sizes, kind="stable")[: 3 * _MOST_MARKS]:
            if 2 <= sizes[index] < _LARGEST_MARK * same.size:
                ends = zip(glance.indices, boxes[index], strict=True)
                box = tuple(
                    slice(int(at[max(s.start - 1, 0)]), int(at[min(s.stop, len(at) - 1)]) + 1)
                    for at, s in ends
                )
                if math.prod(s.stop - s.start for s in box) < min(0.2 * math.prod(image.shape), _MOST_READ):
                    hard += _mark(glance, box, extreme)
        found += hard if len(hard) <= _MOST_MARKS else [mark for mark in hard if mark.is_bar][:1]
    return found


def _mark(glance: Glance, box: Box, extreme: float) -> list[Mark]:
    """Return the mark in a box, unless its surroundings rise toward it as they do round a saturated thing."""
    from scipy import ndimage

    values = glance.at([np.r_[s] for s in box])
    same = values == extreme
    covered = ndimage.maximum_filter(same, 3)
    rim, beyond = (values[ring & ~np.isnan(values)] for ring in (covered & ~same, ~covered))
    if np.count_nonzero(same) < 9 or not rim.size or not beyond.size:
        return []
    ground = np.median(beyond)
    if (
        abs(np.median(rim) - ground) > 0.3 * abs(extreme - ground)
        or abs(extreme - ground) < 5 * glance.tolerance
    ):
        return []
    parts = ndimage.label(same)[0]
    largest = ndimage.find_objects(parts)[np.bincount(parts.ravel())[1:].argmax()]
    thin, long = sorted(s.stop - s.start for s in largest)[:: 2 if min(same.shape) > 1 else 1][-2:]
    middle = [abs((s.start + s.stop) / n - 1) for s, n in zip(box, glance.image.shape, strict=True)]
    return [Mark(box, covered, same[largest].mean() > 0.9 and long >= 5 * thin and max(middle) > 0.6)]


def set_aside(image: FeatureImage, found: list[Mark]) -> FeatureImage:
    """Return the image with these marks as not valid."""
    if not found:
        return image
    valid = full(image.shape, True, bool, image.values) if image.valid is None else image.valid.copy()
    for box, covered, _ in found:
        near = part_of(valid, box)
        valid = pasted(valid, box, near & namespace(near).asarray(~covered))
    return replace(image, valid=valid)


def despeckled(image: FeatureImage) -> FeatureImage:
    """Return the image with its hot and dead pixels replaced by the median of their neighbours."""
    indices = scattered(image.shape, _PATCHES * 3 ** sum(n > 2 for n in image.shape), (3, 3, 3))
    if sum(len(at) > 2 for at in indices) < 2:
        return image
    runs = [min(3, len(at)) for at in indices]
    patches = gathered(image.values, indices).astype(np.float64)
    if image.valid is not None:
        patches = np.where(gathered(image.valid, indices), patches, np.nan)
    split = [n for at, run in zip(indices, runs, strict=True) for n in (len(at) // run, run)]
    patches = (
        patches.reshape(-1, *split)
        .transpose(0, 2, 4, 6, 1, 3, 5)
        .reshape(image.channels, math.prod(runs), -1)
    )
    middle = int(np.ravel_multi_index([run // 2 for run in runs], runs))
    limits = [_limits(np.delete(each, middle, 0), each[middle]) for each in patches]
    lows, highs, _ = zip(*limits, strict=True)
    least, most = value_range(image.values)
    if max(lows) < least and most < min(highs):
        return image
    values = blockwise(partial(_despeckled, limits), image.values, halo=(1, 1, 1))
    return replace(image, values=values)


def _lone(around: Array, values: Array, jump: float) -> Array:
    """Return which values stand far beyond all but one of their sorted neighbours, as no line does."""
    with np.errstate(invalid="ignore"):  # beside infinite values, nothing is lone
        beyond = namespace(values).maximum(values - around[-2], around[1] - values)
        return beyond > 4 * (around[-2] - around[1]) + jump


def _limits(around: Array, values: Array) -> tuple[float, float, float]:
    """Return the levels beyond which a voxel is suspect, and the least jump of a hot pixel."""
    ordered = np.sort(values[~np.isnan(values)])
    if not ordered.size or (span := ordered[-1 - len(ordered) // 50] - ordered[len(ordered) // 50]) == 0:
        return -math.inf, math.inf, 0.0
    median = ordered[len(ordered) // 2]
    # A few photons are no fault of the camera's, so a jump must be of several levels.
    jump = max(span / 2, 4 * np.diff(np.unique(ordered)).min())
    far = abs(values - median) > jump
    lone = values[far][_lone(np.sort(around[:, far], axis=0), values[far], jump)]
    return (
        max([median - 3 * span, *lone[lone < median]]),
        min([median + 3 * span, *lone[lone > median]]),
        jump,
    )


def _despeckled(limits: list[tuple[float, float, float]], part: Array) -> Array:
    xp, out, sizes = namespace(part), part.copy(), part.shape[1:]
    steps = np.array(
        [step for step in itertools.product(*([-1, 0, 1] if n > 1 else [0] for n in sizes)) if any(step)]
    )
    for source, target, (low, high, jump) in zip(part, out, limits, strict=True):
        where = xp.unravel_index(xp.flatnonzero((source <= low) | (source >= high)), sizes)
        # Beyond a face lies its mirror image.
        near = [
            n - 1 - abs(n - 1 - abs(at + xp.asarray(step[:, None])))
            for at, step, n in zip(where, steps.T, sizes, strict=True)
        ]
        around = xp.sort(source[tuple(near)], axis=0)
        lone = _lone(around.astype(np.float64), source[where].astype(np.float64), jump)
        target[tuple(at[lone] for at in where)] = around[len(steps) // 2][lone]
    return out
