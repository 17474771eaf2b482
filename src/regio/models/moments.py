"""Each region's count, sum and sum of squares: over the image, or in each cell of a grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..compute import LANES, accumulate, kernel, lane, namespace, team, teams, to_host
from ..image import Array, Box
from .base import ZERO, shares


@kernel
def _sum_rows(first: int, last: int, values: Array, labels: Array, out: Array) -> None:
    for item in range(first + team(), last, teams()):
        channel, row = item // labels.shape[0], item % labels.shape[0]
        n1, s1, q1, n2, s2, q2 = ZERO, ZERO, ZERO, ZERO, ZERO, ZERO
        for x in range(lane(), labels.shape[1], LANES):
            inside, outside = shares(labels[row, x])
            value = values[channel, row, x]
            n1, s1, q1 = n1 + inside, s1 + inside * value, q1 + inside * value * value
            n2, s2, q2 = n2 + outside, s2 + outside * value, q2 + outside * value * value
        accumulate(out, (0, 0, item), np.float64(n1))
        accumulate(out, (1, 0, item), np.float64(s1))
        accumulate(out, (2, 0, item), np.float64(q1))
        accumulate(out, (0, 1, item), np.float64(n2))
        accumulate(out, (1, 1, item), np.float64(s2))
        accumulate(out, (2, 1, item), np.float64(q2))


def region_moments(values: Array, labels: Array) -> Array:
    """Return (count, sum, sum of squares) x (object, background) x channel, float64 on the host."""
    rows = labels.reshape(-1, labels.shape[-1])
    out = namespace(labels).zeros((3, 2, len(values) * len(rows)))
    _sum_rows(out.shape[2], values.reshape(len(values), *rows.shape), rows, out, work=values.size / 2)
    return to_host(out.reshape(3, 2, len(values), -1).sum(axis=3))


def mean_and_variance(moments: Array) -> tuple[Array, Array]:
    """Return both from (count, sum, sum of squares); zero where the count is."""
    count = np.maximum(moments[0], 1e-30)
    mean = moments[1] / count
    return mean, np.maximum(moments[2] / count - mean * mean, 0)


@kernel
def _sum_cells(
    first: int, last: int, values: Array, labels: Array, cell: Array, start: Array, out: Array
) -> None:
    channels, depth, height = values.shape[0], out.shape[2], out.shape[3]
    for item in range(first + team(), last, teams()):
        c, cz, cy = item // (depth * height), item // height % depth, item % height
        z0, y0 = start[0] + cz * cell[0], start[1] + cy * cell[1]
        z1, y1 = min(z0 + cell[0], labels.shape[0]), min(y0 + cell[1], labels.shape[1])
        for cx in range(lane(), out.shape[4], LANES):
            x0 = start[2] + cx * cell[2]
            x1 = min(x0 + cell[2], labels.shape[2])
            n1, s1, q1, n2, s2, q2 = ZERO, ZERO, ZERO, ZERO, ZERO, ZERO
            for z in range(max(z0, 0), z1):
                for y in range(max(y0, 0), y1):
                    for x in range(max(x0, 0), x1):
                        inside, outside = shares(labels[np.uint64(z), np.uint64(y), np.uint64(x)])
                        value = values[np.uint64(c), np.uint64(z), np.uint64(y), np.uint64(x)]
                        n1, s1, q1 = n1 + inside, s1 + inside * value, q1 + inside * value * value
                        n2, s2, q2 = n2 + outside, s2 + outside * value, q2 + outside * value * value
            if c == 0:
                out[0, 0, cz, cy, cx], out[0, 1, cz, cy, cx] = n1, n2
            out[1 + c, 0, cz, cy, cx], out[1 + c, 1, cz, cy, cx] = s1, s2
            out[1 + channels + c, 0, cz, cy, cx], out[1 + channels + c, 1, cz, cy, cx] = q1, q2


def cell_moments(
    values: Array, labels: Array, cell: tuple[int, ...], box: Box, origin: tuple[int, ...] = (0, 0, 0)
) -> Array:
    """Return (count, C sums, C sums of squares) x (object, background) x the cells of a box.

    The arrays begin at the voxel `origin`, counted from the corner of the first cell.
    """
    xp = namespace(labels)
    out = xp.empty((1 + 2 * len(values), 2, *(s.stop - s.start for s in box)), np.float32)
    sizes, start = xp.asarray(cell, np.int64), xp.asarray(first_voxel(box, cell, origin), np.int64)
    items = len(values) * out.shape[2] * out.shape[3]
    _sum_cells(items, values, labels, sizes, start, out, work=out.size / 2 * np.prod(cell))
    return out


def first_voxel(box: Box, cell: tuple[int, ...], origin: tuple[int, ...]) -> list[int]:
    """Return where a box of cells begins, counted from the voxel `origin`."""
    return [s.start * c - o for s, c, o in zip(box, cell, origin, strict=True)]


def contrast_moments(values: Array, labels: Array, cell: tuple[int, ...]) -> Array:
    """Return the sums for `LocalContrast`, which compare the regions within cells, where shading cancels."""
    box = tuple(slice(0, -(-n // c)) for n, c in zip(labels.shape, cell, strict=True))
    return compared_in_cells(cell_moments(values, labels, cell, box))


def compared_in_cells(sums: Array) -> Array:
    """Return `contrast_moments` from `cell_moments`. Those of several sets of cells add up."""
    xp, channels = namespace(sums), len(sums) // 2
    sums = sums.reshape(1 + 2 * channels, 2, -1)
    count, total = sums[0], sums[1 : 1 + channels]
    mean = total / xp.maximum(count, np.float32(1e-20))
    weight = count[0] * count[1] / xp.maximum(count[0] + count[1], np.float32(1e-20))

    def over_cells(array: Array) -> Array:
        return to_host(array.sum(axis=-1, dtype=np.float64)).T

    out, whole, weighted = np.empty((7, 2, channels)), over_cells(sums), weight * mean
    out[0], out[1], out[2] = whole[:, :1], whole[:, 1 : 1 + channels], whole[:, 1 + channels :]
    out[3], out[4] = over_cells(weighted), over_cells(weighted * mean)
    out[5, 0], out[5, 1] = over_cells(weight), over_cells(weighted[:, 0] * mean[:, 1])
    out[6, 0] = whole[:, 0].sum() - over_cells(xp.minimum(count, 1)).sum()
    out[6, 1] = (out[2] - over_cells(mean * total)).sum(axis=0)
    return out


@dataclass(frozen=True)
class LocalContrast:
    """What `contrast_moments` says. Its first three rows are `region_moments`."""

    sums: Array

    @property
    def means(self) -> Array:
        """Both regions' means, (2, C), over the cells that hold both, if any does."""
        return self.sums[3] / self.sums[5, 0] if self.sums[5, 0, 0] > 0 else mean_and_variance(self.sums)[0]

    @property
    def contrast(self) -> Array:
        """The object's mean less that of the background beside it."""
        return self.means[0] - self.means[1]

    @property
    def variance(self) -> float:
        """The variance about each region's mean in each cell."""
        return max(float(self.sums[6, 1].mean() / max(self.sums[6, 0, 0], 1)), 0.0)

    def gain(self, region: int) -> Array:
        """Return by how much the contrast grows with a region's level, as it does under uneven light."""
        weight, means = max(self.sums[5, 0, 0], 1e-30), self.means
        spread = self.sums[4, region] / weight - means[region] ** 2
        together = self.sums[5, 1] / weight - means[0] * means[1]
        # Levels that vary by less than a seventh of the contrast are no evidence of shading.
        slope = (together - spread) / (spread + 0.02 * (self.contrast @ self.contrast) + 1e-30)
        return slope if region else -slope
