"""Boxes on a grid: a slice for each of Z, Y and X, with a start and a stop."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ..compute.blocks import padded
from ..image import Box
from .feature_image import FeatureImage


def sides(box: Box, features: FeatureImage) -> list[float]:
    """Return a box's lengths, in voxels of the finest axis; 0 along an axis that the grid lacks."""
    axes = zip(box, features.spacing, features.shape, strict=True)
    return [(s.stop - s.start) * side * (n > 1) for s, side, n in axes]


def extent(box: Box, features: FeatureImage) -> float:
    """Return the side of the square or cube that is as large as a box."""
    lengths = [length for length in sides(box, features) if length] or [1.0]
    return float(math.prod(lengths) ** (1 / len(lengths)))


def grown(box: Box, margins: Iterable[float], features: FeatureImage) -> Box:
    """Return a box with a margin of some length along each axis, within the grid."""
    halo = (math.ceil(margin / side) for margin, side in zip(margins, features.spacing, strict=True))
    return padded(box, tuple(halo), features.shape)[0]


def moved(box: Box, origin: Box) -> Box:
    """Return a box that is `within` another as a box of the grid that holds both."""
    return tuple(slice(b.start + o.start, b.stop + o.start) for b, o in zip(box, origin, strict=True))


def overlap(a: Box, b: Box) -> Box:
    """Return what two boxes share."""
    return tuple(slice(max(p.start, q.start), min(p.stop, q.stop)) for p, q in zip(a, b, strict=True))


def meets(a: Box, b: Box) -> bool:
    """Return whether two boxes share a voxel."""
    return all(s.start < s.stop for s in overlap(a, b))


def hull(boxes: Iterable[Box]) -> Box:
    """Return the least box that holds them all."""
    return tuple(
        slice(min(s.start for s in axis), max(s.stop for s in axis)) for axis in zip(*boxes, strict=True)
    )


def within(inner: Box, outer: Box) -> Box:
    """Return a box relative to one that holds it."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))
