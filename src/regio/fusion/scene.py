"""An image with its prompts, as far as previews need them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..compute import namespace, to_host
from ..compute.blocks import is_lazy, over_blocks, part_of, readable
from ..core.boxes import grown
from ..core.feature_image import FeatureImage
from ..core.problem import OBJECT
from ..core.sampling import gathered
from ..image import Array, Box
from ..terms.colour import to_lab, white_level

_DOT, _MOST_CLICKS = 4.0, 20  # a radius, in voxels of the finest axis


class Points(NamedTuple):
    """Some voxels, in host memory.

    Attributes:
        where: (3, n) indices.
        labels: OBJECT or BACKGROUND.
        values: (C, n), the image's own.
    """

    where: Array
    labels: Array
    values: Array

    def chosen(self, keep: Array) -> Points:
        """Return those that a mask or some indices pick."""
        return Points(self.where[:, keep], self.labels[keep], self.values[:, keep])

    def lie_in(self, box: Box) -> Array:
        """Return which of them lie in a box."""
        z, y, x = ((at >= s.start) & (at < s.stop) for at, s in zip(self.where, box, strict=True))
        return z & y & x

    def within(self, box: Box) -> Points:
        """Return those in a box."""
        return self.chosen(self.lie_in(box))

    @property
    def bounds(self) -> Box:
        """The least box that holds them."""
        return tuple(slice(int(at.min()), int(at.max()) + 1) for at in self.where)


def seed_points(seeds: Array, values: Array) -> Points:
    """Return the voxels of (Z, Y, X) seeds that are not 0, with their (C, Z, Y, X) values."""
    values = readable(values)

    def points_in(box: Box, part: Array) -> Points:
        xp = namespace(part)
        where = xp.unravel_index(xp.flatnonzero(part != 0), part.shape)
        near = (
            values if not is_lazy(values) else part_of(values, box if len(where[0]) else (slice(0, 1),) * 3)
        )
        origin = np.array([[s.start] for s in box])
        return Points(
            to_host(xp.stack(where)) + origin, to_host(part[where]), to_host(near[(slice(None), *where)])
        )

    found = over_blocks(points_in, seeds)
    points = Points(*(np.concatenate(arrays, axis=-1) for arrays in zip(*found, strict=True)))
    return points.chosen(np.lexsort(points.where[::-1])) if len(found) > 1 else points


@dataclass(frozen=True, eq=False)
class Scene:
    """Arrays are (Z, Y, X), and may be on a GPU or in chunks.

    Attributes:
        image: The image's own values.
        rgb: Whether they are red, green and blue.
        seeds: All seeds.
        box: The box, if one was given.
        allowed: False where the box or the intensity range rules the object out.
        everywhere: Whether all that is like the seeded object is wanted too.
        polarity: 1 if the object is said to be bright, -1 if dark.
        start: A mask that the first densities are fitted to, and which counts for no more.
        mask: An earlier result.
        stroke: Seeds of one kind that contradict it.
    """

    image: FeatureImage
    rgb: bool
    seeds: Points
    box: Box | None = None
    allowed: Array | None = None
    everywhere: bool = False
    polarity: int = 0
    start: Array | None = None
    mask: Array | None = None
    stroke: Points | None = None

    def with_dots(self) -> Scene:
        """Return the scene with a dot for each of a few object seeds, as one noisy voxel tells little."""
        clicks, found = self.seeds.chosen(self.seeds.labels == OBJECT), [self.seeds]
        for at in clicks.where.T.tolist() if len(clicks.labels) <= _MOST_CLICKS else ():
            indices = [np.r_[s] for s in grown(tuple(slice(i, i + 1) for i in at), [_DOT] * 3, self.image)]
            where = np.stack(np.meshgrid(*indices, indexing="ij")).reshape(3, -1)
            keep = np.linalg.norm((where.T - at) * self.image.spacing, axis=1) <= _DOT
            for limit in (self.image.valid, self.allowed):
                keep &= True if limit is None else gathered(limit, indices).ravel()
            values = gathered(self.image.values, indices).reshape(self.image.channels, -1)
            found.append(Points(where, np.full(len(keep), OBJECT, np.uint8), values).chosen(keep))
        return replace(self, seeds=Points(*(np.concatenate(each, -1) for each in zip(*found, strict=True))))

    @cached_property
    def white(self) -> float:
        """The value of white, if the image is RGB."""
        return white_level(self.image.values, self.image.valid) if self.rgb else 1.0


def colours(rgb: bool, white: float, values: Array) -> Array:
    """Return (C, Z, Y, X) values as CIELAB if they are RGB, and else as they are."""
    return to_lab(values, white) if rgb else values
