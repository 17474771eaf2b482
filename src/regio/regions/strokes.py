"""The regions that strokes lie in: the fused log-odds of each against the rest, made to compete."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..compute import namespace, share_out
from ..compute.blocks import active_blocks, blockwise, part_of, sizes, stored
from ..core.boxes import hull, meets, moved, overlap, within
from ..core.problem import BACKGROUND, OBJECT, Problem
from ..fusion import Detection, Points, Scene
from ..image import Array, Box
from ..search.boundary import SMOOTHNESS, SURE, fused_cost, own_model, stiffness, surroundings
from ..search.prompted import found_in
from ..terms.edges import Edges
from .adjacency import drawn_together
from .labelling import Costs, Terms

_STEPS = np.float32(20)  # to a nat. A claim is kept in bytes, as twenty organs may each fill a scan.
_DIRECTIONS = np.array([d for d in itertools.product((-1, 0, 1), repeat=3) if any(d)])


def outermost(seeds: Points, spacing: tuple[float, ...]) -> int:
    """Return the region whose strokes surround the others: they reach farthest in the most directions."""
    regions = np.unique(seeds.labels)
    heights = _DIRECTIONS @ (seeds.where * np.array(spacing)[:, None])
    reach = np.stack([heights[:, seeds.labels == region].max(axis=1) for region in regions])
    wins = (reach == reach.max(axis=0)).sum(axis=1)
    return int(regions[np.lexsort((reach.sum(axis=1), wins))[-1]])


class _Claim(NamedTuple):
    """A region's cost against the outer one in a part of the grid, and the weight of its boundary."""

    region: int
    part: Box
    cost: Array
    edges: Array | None
    nats: float


@dataclass(frozen=True, eq=False)
class Claims:
    """What each region claims. The outer one has what no other does.

    Attributes:
        outer: That region.
        claims: One for each thing that was found. A region may have several.
        confidences: The Dice that the network expects of each other region.
    """

    outer: int
    claims: list[_Claim]
    confidences: dict[int, float]

    @classmethod
    def of(cls, problem: Problem, scene: Scene, edges: Any) -> Claims:
        """Look at each region of a scene whose seeds hold the regions' numbers."""
        seeds = scene.seeds
        outer = outermost(seeds, scene.image.spacing)
        detections: dict[int, list[Detection]] = {k: [] for k in np.setdiff1d(seeds.labels, outer).tolist()}

        def find(first: int, last: int) -> None:
            for region in [*detections][first:last]:
                sides = np.where(seeds.labels == region, np.uint8(OBJECT), np.uint8(BACKGROUND))
                detections[region] = found_in(replace(scene, seeds=seeds._replace(labels=sides)))

        # Passes over chunks must come in a fixed order, and a GPU has one stream.
        share_out(
            find,
            len(detections),
            len(detections) if isinstance(scene.image.values, np.ndarray) and not active_blocks() else 1,
        )
        confidences = {k: min(each.estimate.confidence for each in found) for k, found in detections.items()}
        claims = [
            _claim(problem, region, drawn_together(detection, region, detections, seeds), edges)
            for region, found in detections.items()
            for detection in found
        ]
        return cls(outer, claims, confidences)

    def part(self, seeds: Points) -> Box:
        """Return the box beyond which all is the outer region."""
        return hull([seeds.chosen(seeds.labels != self.outer).bounds, *(claim.part for claim in self.claims)])

    def costs(self, part: Box, seeds: Points, xp: Any) -> Costs:
        """Return the costs on a part of the grid, for a smoothness of SMOOTHNESS."""
        stiffest = np.float32(max(claim.nats for claim in self.claims) / SMOOTHNESS)

        def regions(box: Box) -> list[int]:
            box = moved(box, part)
            claimed = (claim.region for claim in self.claims if meets(claim.part, box))
            return sorted({self.outer, *claimed, *np.unique(seeds.labels[seeds.lie_in(box)]).tolist()})

        def terms(box: Box) -> Terms:
            present, box = regions(box), moved(box, part)
            shape = sizes(box)
            cost, edges = xp.full((len(present), *shape), 100 * SURE), xp.full(shape, stiffest)
            cost[present.index(self.outer)] = 0
            for claim in self.claims:
                if meets(claim.part, box):
                    shared = overlap(claim.part, box)
                    source, target = within(shared, claim.part), within(shared, box)
                    own, weights = cost[(present.index(claim.region), *target)], edges[target]
                    xp.minimum(own, part_of(claim.cost, source) * (1 / _STEPS), out=own)
                    share = 255 if claim.edges is None else part_of(claim.edges, source)
                    xp.minimum(weights, share * np.float32(claim.nats / SMOOTHNESS / 255), out=weights)
            return Terms(cost, edges)

        return Costs(regions, terms)


def _claim(problem: Problem, region: int, detection: Detection, edges: Any) -> _Claim:
    estimate, part = detection.estimate, surroundings(problem, detection)
    near, cost = fused_cost(problem, estimate, part, own_model(estimate))
    weights = edges.weights(near.features) if isinstance(edges, Edges) else None
    return _Claim(
        region,
        part,
        stored(blockwise(partial(_rounded, _STEPS, np.int8), cost)),
        None if weights is None else stored(blockwise(partial(_rounded, np.float32(255), np.uint8), weights)),
        stiffness(estimate, near.features),
    )


def _rounded(factor: np.float32, dtype: Any, field: Array) -> Array:
    return namespace(field).rint(field * factor).astype(dtype)
