"""The tree in which basins are joined, likeliest first, and the choice of its nodes that are objects."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..image import Array
from .basins import CUT, VOXELS, Basins, greatest
from .cues import SHARED, SIZE, Typical, border_cues, region_cues
from .networks import Raters

SPECK = 0.3
"""An object whose radius is under this share of the typical one is a speck."""

_HOPELESS = 0.03  # the chance under which a border is not crossed, once the union is of the typical size
_OF_BORDERS = 0.3  # the weight of a node's borders in its chance of being an object
_STAKE = 0.4  # the chance at which one more object adds to TP / (TP + FP + FN) what it risks
_LUMP = 0.3  # of that, for each further object's worth of voxels in a wrong one
_DEBRIS, _DROPPING = 0.5, 0.1  # the chance of background over which a small node is debris, and its stake
_LEEWAY = 0.6  # in the log of the radius, about one that was given


class MergeTree(NamedTuple):
    """Nodes are numbered in the order in which they were made, after the basins.

    Attributes:
        graph: Has the sums of all nodes.
        children: (2, nodes) for each round of joining.
        chances: That each node's inner border lies within an object. A basin has 1.
    """

    graph: Basins
    children: list[Array]
    chances: Array

    @classmethod
    def of(cls, graph: Basins, typical: Typical, raters: Raters) -> MergeTree:
        """In each round, join the neighbours that are each other's likeliest."""
        regions, facts = (
            region_cues(graph, graph.sums, graph.peaks, typical),
            typical.facts(len(graph.spacing)),
        )
        children: list[Array] = []
        chances = [np.ones(len(graph.peaks))]
        rated, fresh = np.zeros(0), np.arange(len(graph.saddles))
        while True:
            cues = border_cues(graph, fresh, regions, typical)
            found = raters.borders(graph, fresh, cues, facts)
            rated = np.r_[rated, np.where((found < _HOPELESS) & (cues[SIZE] > 0), -1, found)]
            if not len(live := np.flatnonzero(rated >= 0)):
                return cls(graph, children, np.concatenate(chances))
            live = live[rated[live].argsort(kind="stable")]
            pairs, ranks, count = graph.pairs[:, live], np.arange(len(live)), len(graph.peaks)
            chosen = live[(greatest(pairs.ravel(), np.tile(ranks, 2), count)[pairs] == ranks).all(axis=0)]
            children.append(graph.pairs[:, chosen])
            chances.append(rated[chosen])
            graph, kept = graph.joined(chosen)
            regions = np.hstack(
                [regions, region_cues(graph, graph.sums[:, count:], graph.peaks[count:], typical)]
            )
            rated, fresh = rated[kept], np.arange(len(kept), len(graph.saddles))

    def persistence(self) -> Array:
        """Return the chance that a node's halves belong together, and that it and its sibling do not."""
        ends = np.zeros(len(self.chances))
        for nodes, pairs in self._rounds():
            ends[pairs] = self.chances[nodes]
        return self.chances * (1 - ends)

    def best_cut(self, worth: Array) -> Array:
        """Return each basin's node, such that the nodes' total worth is greatest."""
        best, owners = worth.copy(), np.arange(len(worth))
        for nodes, pairs in self._rounds():
            best[nodes] = np.maximum(worth[nodes], best[pairs].sum(axis=0))
        owners[best > worth] = 0
        for nodes, pairs in reversed(self._rounds()):
            owners[pairs] = np.where(owners[nodes], owners[nodes], owners[pairs])
        return owners[: len(worth) - sum(pairs.shape[1] for pairs in self.children)]

    def _rounds(self) -> list[tuple[slice, Array]]:
        """Return the nodes that each round made, and their children."""
        sizes = [pairs.shape[1] for pairs in self.children]
        ends = len(self.chances) - sum(sizes) + np.cumsum([0, *sizes])
        return list(zip(map(slice, ends[:-1], ends[1:]), self.children, strict=True))


def chosen_objects(basins: Basins, typical: Typical, raters: Raters) -> tuple[Array, Array]:
    """Return each basin's object, and the voxels under which each object is a speck or debris.

    The nodes are rated twice. The first choice shows what an object of this image looks like.
    """
    tree = MergeTree.of(basins, typical, raters)
    graph, persistence, ndim = tree.graph, tree.persistence(), len(basins.spacing)
    radii = graph.radii(graph.sums)
    for _ in range(2):
        cues = region_cues(graph, graph.sums, graph.peaks, typical)
        whole, background = raters.regions(graph, cues, [*typical.facts(ndim), *typical.looks])
        chance = whole + _OF_BORDERS * (persistence - whole)
        if typical.is_given:
            chance *= np.exp(-((cues[SIZE] / _LEEWAY) ** 4))
        surplus = (radii / typical.radius) ** ndim - 1
        worth = chance - _STAKE * (1 + _LUMP * (1 - chance) * surplus.clip(0))
        is_debris = (background > _DEBRIS) & (surplus < 0) & typical.is_seen
        owners = tree.best_cut(np.where(is_debris, np.maximum(worth, -_DROPPING), worth))
        nodes, owners = np.unique(owners, return_inverse=True)
        objects = nodes[1:]
        typical = _typical_of(cues[:SHARED, objects], radii[objects], chance[objects], typical)
    least = graph.sums[VOXELS, nodes] * (SPECK * typical.radius / radii[nodes]) ** ndim
    least[graph.sums[CUT, nodes] > 0] /= 4  # Most of such an object may lie outside.
    return owners, least if is_debris[objects].all() else np.where(is_debris[nodes], np.inf, least)


def _typical_of(cues: Array, radii: Array, chances: Array, before: Typical) -> Typical:
    """Return the mean of some objects, in which the large and the likely count most."""
    weights = radii**2 * (chances + 0.02)
    size, *looks = np.average(np.vstack([np.log(radii), cues[1:]]), axis=1, weights=weights)
    spread = np.sqrt(np.average((np.log(radii) - size) ** 2, weights=weights))
    radius = before.radius if before.is_given else float(np.exp(size))
    return before._replace(radius=radius, looks=(3 * spread, *looks))
