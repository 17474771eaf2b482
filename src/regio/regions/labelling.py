"""From K costs to a label map, block by block, so that memory does not grow with voxels x regions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..compute import namespace, on_gpu, share_out
from ..compute.blocks import active_blocks, by_boxes, part_of, readable, sizes
from ..core.boxes import grown, within
from ..core.feature_image import FeatureImage
from ..image import Array, Box
from ..search.loop import free_at_the_roi
from ..solvers import FIXED, PrimalDual, potts

HALO = 8  # voxels of the finest axis: as far as a block's filters and its boundaries feel the rest
_ENTRIES, _ENTRIES_ON_GPU = 2**23, 2**26  # voxels x regions in a block, at about 30 bytes each
_ENTRIES_IN_CHUNKS = 2**21


class Terms(NamedTuple):
    """The energy in a box.

    Attributes:
        cost: (k, Z, Y, X) float32, in nats, for the regions that `Costs.regions` names. It is spent.
        edges: The weight of the boundary, or None for 1.
    """

    cost: Array
    edges: Array | None = None


class Costs(NamedTuple):
    """K cost fields, which are only ever made in parts.

    Attributes:
        regions: Returns the numbers, from 1 to 255, of those that may lie in a box.
        terms: Returns their energy in a box.
    """

    regions: Callable[[Box], list[int]]
    terms: Callable[[Box], Terms]

    @classmethod
    def of_all(cls, count: int, terms: Callable[[Box], Terms]) -> Costs:
        """Return the costs of regions that may each lie anywhere."""
        return cls(lambda _: list(range(1, count + 1)), terms)

    def weighted(self, edges: Array | None) -> Costs:
        """Return the costs with these weights on the boundary too."""
        edges = readable(edges)

        def terms(box: Box) -> Terms:
            cost, own = self.terms(box)
            return Terms(cost, part_of(edges, box) if own is None else own * part_of(edges, box))

        return self if edges is None else self._replace(terms=terms)


def label_map(
    costs: Costs,
    features: FeatureImage,
    smoothness: float,
    solver: PrimalDual,
    pins: Array | None = None,
    most: int = _ENTRIES_ON_GPU,
) -> Array:
    """Return the uint8 label map of least Potts energy, which is 0 where the features are not valid.

    Args:
        costs: The regions' costs.
        features: Their grid, in memory, on a GPU or in chunks.
        smoothness: The cost of a face of boundary.
        solver: Says when to stop.
        pins: A region's number where a voxel must have it, and 0 elsewhere.
        most: A further limit on a block's voxels x regions.
    """
    chunked = active_blocks() is not None
    xp, pins = namespace(features.values), readable(pins)
    most = min(most, _ENTRIES_IN_CHUNKS if chunked else _ENTRIES if xp is np else _ENTRIES_ON_GPU)

    def solve(block: Box) -> Array:
        box = grown(block, [HALO] * 3, features)
        regions, valid = costs.regions(box), part_of(features.valid, box)
        if len(regions) == 1 or (valid is not None and not valid.any()):
            labels = xp.full(sizes(box), regions[0], np.uint8)
        else:
            cost, edges = costs.terms(box)
            if pins is not None and (pinned := part_of(pins, box)).any():
                at = xp.nonzero(pinned)
                cost[(slice(None), *at)] = (xp.asarray(regions)[:, None] != pinned[at]) * FIXED
            if valid is not None:
                cost *= valid
            labels = potts(cost, smoothness, solver, features.spacing, free_at_the_roi(edges, valid))[0]
            labels = (
                labels + np.uint8(1) if regions[-1] == len(regions) else xp.asarray(regions, np.uint8)[labels]
            )
        return (labels if valid is None else labels * valid)[within(block, box)]

    def make(whole: Box) -> Array:
        out = xp.empty(sizes(whole), np.uint8)
        blocks = list(_blocks(whole, costs, features, most))

        def fill(first: int, last: int) -> None:
            for block in blocks[first:last]:
                out[within(block, whole)] = solve(block)

        share_out(fill, len(blocks), len(blocks), at_once=1 if chunked or on_gpu(out) else 8)
        return out

    return by_boxes(features.shape, np.uint8, make)


def _blocks(box: Box, costs: Costs, features: FeatureImage, most: int) -> Iterator[Box]:
    """Halve a box until each part is small enough for the regions that may lie in it."""
    padded = grown(box, [HALO] * 3, features)
    count = len(costs.regions(padded))
    lengths = [(s.stop - s.start - 1) * side for s, side in zip(box, features.spacing, strict=True)]
    if count == 1 or count * math.prod(sizes(padded)) <= most or max(lengths) < 2 * HALO:
        yield box
        return
    axis = int(np.argmax(lengths))
    middle = (box[axis].start + box[axis].stop) // 2
    for half in (slice(box[axis].start, middle), slice(middle, box[axis].stop)):
        yield from _blocks((*box[:axis], half, *box[axis + 1 :]), costs, features, most)
