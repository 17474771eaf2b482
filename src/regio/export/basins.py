"""The graph of a watershed's basins, and the rule by which neighbours become one object."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The log odds that two basins are one object, for each of `Basins.cues`. `benchmarks/objects.py --fit`
# prints them.
WEIGHTS: dict[str, tuple[float, ...]] = {
    "shape": (0.98, -5.71, -0.87, -12.34, 12.53, -0.27, -5.9, -1.44),
    "brightness": (1.67, -5.47, -1.08, -11.84, 11.65, -0.68, -5.56, -0.96, -0.58, -0.75, -6.56),
    "seams": (-0.93, -1.58, 0.58, -5.74, 8.52, 0.28, -5.07, 3.99, -0.16, 4.72, -4.56),
}

Floats = NDArray[np.float64]


def ball_radius(size: Any, ndim: int) -> Any:
    """Return the radius of the disc or ball that has this area or volume."""
    return (size / (np.pi if ndim == 2 else 4 * np.pi / 3)) ** (1 / ndim)


@dataclass(frozen=True)
class Basins:
    """Basins, numbered from 1, and the borders between them. All of it adds up when basins are joined.

    Attributes:
        spacing: The voxel's sides.
        rule: A key of `WEIGHTS`: whether there is an image, and whether its seams count as background.
        sums: For each basin its voxels, and the sums of depth, depth x brightness, position, position's
            outer product, and depth x brightness squared.
        peaks: Each basin's greatest depth.
        pairs: The two basins at each border.
        borders: The same first three sums for each border, by area.
        saddles: Each border's greatest depth.
    """

    spacing: Floats
    rule: str
    sums: Floats
    peaks: Floats
    pairs: NDArray[np.intp]
    borders: Floats
    saddles: Floats

    @classmethod
    def of(
        cls, pieces: NDArray[Any], spacing: Floats, depth: NDArray[Any], brightness: NDArray[Any] | None
    ) -> Basins:
        """Measure the basins of a label image."""
        lit = depth if brightness is None else depth * brightness
        where = np.nonzero(pieces)
        owners, count = pieces[where], int(pieces.max()) + 1
        position = [index * side for index, side in zip(where, spacing, strict=True)]
        sums = [np.bincount(owners, column, count) for column in (None, depth[where], lit[where], *position)]
        sums += [np.bincount(owners, one * other, count) for one, other in product(position, repeat=2)]
        sums.append(np.bincount(owners, lit[where] ** 2 / np.maximum(depth[where], 1), count))
        pairs, borders, saddles = [], [], []
        for axis, side in enumerate(spacing):
            ids, deep, bright = (np.moveaxis(array, axis, 0) for array in (pieces, depth, lit))
            meet = np.nonzero((ids[1:] != ids[:-1]) & (ids[1:] > 0) & (ids[:-1] > 0))
            pairs.append(np.c_[ids[1:][meet], ids[:-1][meet]])
            level, light = ((array[1:][meet] + array[:-1][meet]) / 2 for array in (deep, bright))
            borders.append(np.c_[np.ones(len(level)), level, light] * (spacing.prod() / side))
            saddles.append(level)
        peaks = _greatest(owners, depth[where], count)
        edges = (np.concatenate(column) for column in (pairs, borders, saddles))
        return cls(
            spacing, "shape" if brightness is None else "brightness", np.transpose(sums), peaks, *edges
        ).merged(np.arange(count))

    def merged(self, owners: NDArray[np.intp]) -> Basins:
        """Return the graph in which each basin has been added to its owner."""
        count = len(owners)
        pairs = np.sort(owners[self.pairs], axis=1)
        apart = pairs[:, 0] != pairs[:, 1]
        keys, border = np.unique(pairs[apart] @ [count, 1], return_inverse=True)
        return replace(
            self,
            sums=_added(owners, self.sums, count),
            peaks=_greatest(owners, self.peaks, count),
            pairs=np.c_[keys // count, keys % count],
            borders=_added(border, self.borders[apart], len(keys)),
            saddles=_greatest(border, self.saddles[apart], len(keys)),
        )

    def radii(self, sums: Floats) -> Floats:
        """Return the radius of a ball of each region's size."""
        return ball_radius(sums[:, 0] * self.spacing.prod(), len(self.spacing))

    def misfit(self, sums: Floats) -> Floats:
        """Return the log of each region's ellipsoid of inertia over its own size: 0 for an ellipsoid."""
        ndim, means = len(self.spacing), sums / np.maximum(sums[:, :1], 1)
        centre, second = means[:, 3 : 3 + ndim], means[:, 3 + ndim : -1].reshape(-1, ndim, ndim)
        covariance = second - centre[:, :, None] * centre[:, None] + np.diag(self.spacing**2 / 12)
        radii = np.sqrt(ndim + 2) * np.linalg.det(covariance) ** (0.5 / ndim)
        return ndim * np.log(radii / self.radii(np.maximum(sums[:, :1], 1)))

    def cues(self, radius: float) -> Floats:
        """Return a row for each border of what says whether it divides two objects. None has a unit."""
        ndim = len(self.spacing)
        one, other = (self.sums[side] for side in self.pairs.T)
        both = one + other
        smaller = np.minimum(self.radii(one), self.radii(other))
        lower = self.peaks[self.pairs].min(axis=1)
        apart = (self.misfit(one) * one[:, 0] + self.misfit(other) * other[:, 0]) / both[:, 0]
        section = 2 * smaller if ndim == 2 else np.pi * smaller**2
        cues = [
            np.ones(len(both)),
            (lower - self.saddles) / (lower + 1),  # the neck
            np.log(self.borders[:, 0] / section) / (ndim - 1),  # the contact
            np.sqrt(self.misfit(both).clip(0, 0.5)),
            np.sqrt(apart.clip(0, 0.5)),
            np.log(smaller / radius).clip(None, 0),
            np.log(self.radii(both) / radius).clip(-0.5, 0.5),
            1 / (lower + 1),  # the grid's share in all this
        ]
        if self.rule != "shape":
            dim, bright = np.sort([sums[:, 2] / sums[:, 1] for sums in (one, other)], axis=0).clip(0.1, None)
            seam = self.borders[:, 2] / self.borders[:, 1]
            spread = sum(sums[:, -1] - sums[:, 2] ** 2 / sums[:, 1] for sums in (one, other)) / both[:, 1]
            texture = np.sqrt(spread.clip(0)) + 0.05 * dim
            cues += [((dim - seam) / texture).clip(-1, 4), texture / bright, 1 - dim / bright]
        return np.transpose(cues)

    def joined(
        self, radius: float, odds: Callable[[Basins], Floats] | None = None
    ) -> tuple[NDArray[np.intp], Basins]:
        """Join the likeliest neighbours until none are likely. Return each basin's owner, and the graph.

        Args:
            radius: That of a typical object.
            odds: What judges a graph's borders in place of the fitted rule, in order to fit it.
        """
        graph, owners = self, np.arange(len(self.sums))
        while True:
            scores = graph.cues(radius) @ WEIGHTS[self.rule] if odds is None else odds(graph)
            ranks = scores.argsort().argsort()
            best = _greatest(graph.pairs.ravel(), ranks.repeat(2), len(owners))
            mutual = (scores > 0) & (best[graph.pairs] == ranks[:, None]).all(axis=1)
            if not mutual.any():
                return owners, graph
            step = np.arange(len(owners))
            step[graph.pairs[mutual, 1]] = graph.pairs[mutual, 0]
            graph, owners = graph.merged(step), step[owners]

    def typical_radius(self) -> float:
        """Return the radius of the objects that joining gives, when it expects objects of that radius."""
        radius = weighted_median(self.peaks, self.sums[:, 0])
        for _ in range(2):
            radii = self.radii(self.joined(radius)[1].sums)
            radius = weighted_median(radii, radii**2)
        return radius


def weighted_median(values: NDArray[Any], weights: NDArray[Any]) -> float:
    """Return the value that has half the weight on either side."""
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _added(owners: NDArray[Any], rows: Floats, count: int) -> Floats:
    return np.transpose([np.bincount(owners, column, count) for column in rows.T])


def _greatest(owners: NDArray[Any], values: NDArray[Any], count: int) -> Floats:
    greatest = np.zeros(count)
    np.maximum.at(greatest, owners, values.astype(np.float64))
    return greatest
