"""The boxes, strokes and clicks that a user might draw on an example."""

import math

import numpy as np

from regio.core.boxes import grown
from regio.core.components import bounding_box
from regio.core.problem import BACKGROUND, OBJECT
from regio.fusion.distances import straight_distance

from ..examples import between


def depth_in(region):
    """Return each voxel's distance from the outside of a region, or from the grid's edge."""
    out, box = np.zeros(region.shape, np.float32), bounding_box(region)
    margins = [(1, 1) if n > 1 else (0, 0) for n in region.shape]
    inner = tuple(slice(1, -1) if n > 1 else slice(None) for n in region.shape)
    out[box] = straight_distance(~np.pad(region[box], margins))[inner]
    return out


def box_around(wanted, rng):
    """Return a box with a margin of its own on each side: mostly snug, and at times loose."""
    most = rng.choice([0.08, 0.21, 0.45], p=[0.12, 0.8, 0.08])
    return tuple(
        slice(max(s.start - before, 0), min(s.stop + after, n))
        for s, n in zip(bounding_box(wanted), wanted.shape, strict=True)
        for before, after in [
            np.rint(rng.uniform(0.05 * most, most, 2) * (s.stop - s.start)).astype(int).tolist()
        ]
    )


def box_within(shape, rng):
    """Return a box over much or all of a grid."""
    cuts = rng.uniform(0, 0.25, (3, 2)) * (rng.random() < 0.7)
    return tuple(slice(int(a * n), n - int(b * n)) for (a, b), n in zip(cuts, shape, strict=True))


def wandering(room, length, rng, straightness):
    """Return a line through a (1, Y, X) region, which turns aside where it would leave."""
    line, places = np.zeros_like(room), np.flatnonzero(room)
    (_, height, width), plane = room.shape, room[0]
    y, x = divmod(int(rng.choice(places)), width)
    heading = rng.uniform(0, 2 * math.pi)
    for waver in rng.normal(0, 0.1 / straightness, max(int(length), 1)).tolist():
        line[0, round(y), round(x)] = True
        for aside in (0, 0.4, -0.4, 0.9, -0.9, 1.5, -1.5, 2.3, -2.3, 3.1):
            ahead = heading + waver + aside
            v, u = y + math.sin(ahead), x + math.cos(ahead)
            if 0 <= v <= height - 1 and 0 <= u <= width - 1 and plane[round(v), round(u)]:
                y, x, heading = v, u, ahead
                break
    return line


def strokes_in(region, count, length, rng, clearance):
    """Return strokes of a narrow brush in a (1, Y, X) region, clear of its edge where there is room."""
    if not (count and region.any()):
        return np.zeros_like(region)
    depth = depth_in(region)
    room = depth >= min(clearance, np.quantile(depth[region][::3], 0.5))
    lines = np.any(
        [wandering(room, length * between(rng, 0.7, 1.4), rng, between(rng, 0.7, 3)) for _ in range(count)], 0
    )
    if rng.random() < 0.75:
        for axis in (1, 2):
            lines = lines | np.roll(lines, 1, axis) | np.roll(lines, -1, axis)
    return lines & room


def _planes(wanted, rng):
    """Return the planes through a deep voxel of the object: in a volume all three, or fewer."""
    if len(wanted) == 1:
        return [(slice(None),)]
    depth = depth_in(wanted)
    centre = np.unravel_index(rng.choice(np.flatnonzero(depth >= 0.8 * depth.max())), depth.shape)
    axes = rng.permutation(3)[: rng.choice([1, 2, 3], p=[0.15, 0.1, 0.75])]
    return [(None, *[slice(None)] * axis, centre[axis]) for axis in axes]


def strokes(wanted, unwanted, rng):
    """Return seeds: strokes in the object, and others close around it, far from it, or none."""
    seeds, style = np.zeros(wanted.shape, np.uint8), rng.choice(["near", "far", "none"], p=[0.62, 0.24, 0.14])
    length = between(rng, 0.45, 1.3) if rng.random() < 0.75 else between(rng, 0.1, 2.5)
    for plane in _planes(wanted, rng):
        inside, outside = wanted[plane], unwanted[plane]
        size = math.sqrt(np.count_nonzero(inside))
        clearance = rng.uniform(2, 5) if rng.random() < 0.7 else size * rng.uniform(0.05, 0.25)
        seeds[plane][strokes_in(inside, rng.integers(1, 4), length * size, rng, clearance)] = OBJECT
        if style != "none":
            reach = 6 + size * (rng.uniform(0.25, 0.55) if style == "near" else between(rng, 0.6, 3))
            outside = outside & (straight_distance(inside) < reach)
            count = rng.choice([1, 2, 3, 4], p=[0.1, 0.2, 0.55, 0.15])
            seeds[plane][strokes_in(outside, count, 1.8 * length * size, rng, clearance)] = BACKGROUND
    return seeds


def click(region, rng, image):
    """Return a dot or a short stroke, at or near the deepest voxel of a region, and that depth."""
    depth, dot = depth_in(region), np.zeros_like(region)
    deep = np.flatnonzero(depth >= depth.max() * (1 if rng.random() < 0.6 else rng.uniform(0.4, 1)))
    at = np.unravel_index(rng.choice(deep), depth.shape)
    if rng.random() < 0.12:
        plane = (slice(at[0], at[0] + 1),)
        dot[plane] = wandering(depth[plane] >= 0.6 * depth[at], 4 * depth[at], rng, 2)
        return dot, float(depth.max())
    radius = min(float(depth[at]) - 1, rng.choice([0, 1.5, 3, 5], p=[0.2, 0.15, 0.55, 0.1]))
    near = grown(tuple(slice(i, i + 1) for i in at), [radius] * 3, image)
    dot[near] = sum((axis - i) ** 2 for axis, i in zip(np.ogrid[near], at, strict=True)) <= radius**2
    return dot, float(depth.max())


def clicks(wanted, unwanted, rng, image, several):
    """Return seeds: one click, or with the chance `several`, a few of each kind."""
    seeds = click(wanted, rng, image)[0] * np.uint8(OBJECT)
    if rng.random() < several:
        for label, region in ((OBJECT, wanted), (BACKGROUND, unwanted)):
            if region.any():
                depth = depth_in(region)
                dots = np.zeros_like(region)
                dots.ravel()[
                    rng.choice(np.flatnonzero(depth >= min(depth.max(), rng.uniform(1, 3))), rng.integers(6))
                ] = True
                seeds[region & (straight_distance(dots) <= rng.choice([0, 1, 1.8]))] = label
    return seeds
