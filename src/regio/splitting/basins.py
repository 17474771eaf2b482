"""The graph of a watershed's basins, with sums that add up when basins are joined."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compute import host_kernel, inline
from ..core.units import ball_radius
from ..image import Array

# The rows of `Basins.sums`. Light is the brightness, and detail what a blur takes from it. Cut is the area
# that lies on the image's edge.
VOXELS, LIGHT, LIGHT_SQUARED, DETAIL_SQUARED, DEPTH, DEEP_LIGHT, FILLED, CUT = range(8)
PLACE, PRODUCTS, OUTLINE, CONTACT, SUM_ROWS = 8, 11, 17, 24, 31
# The sums over faces, by area: the rows of `Basins.borders`, and those from OUTLINE and from CONTACT.
AREA, FACE_LIGHT, FACE_DETAIL, FACE_DEPTH, SLOPE, SLOPE_SQUARED, BROAD_SLOPE, FACE_ROWS = range(8)


@dataclass(frozen=True)
class Basins:
    """Basins, numbered from 1, and the borders between them.

    Attributes:
        spacing: The sides of a voxel along the axes that are longer than 1.
        sums: (rows, basins). The outline faces the background, and the contact other basins.
        peaks: Each basin's greatest depth.
        pairs: (2, borders).
        borders: (rows, borders).
        saddles: Each border's greatest depth.
    """

    spacing: Array
    sums: Array
    peaks: Array
    pairs: Array
    borders: Array
    saddles: Array

    @classmethod
    def of(
        cls, labels: Array, spacing: Array, mask: Array, depth: Array, light: Array, broad: Array
    ) -> Basins:
        """Measure (Z, Y, X) labels. `broad` is `light` blurred, and `mask` lacks what was filled."""
        count, room = int(labels.max()) + 1, 1
        fields = [field.ravel() for field in (labels, mask, depth, light, broad)]
        while (found := _measure(*fields, np.array(labels.shape), spacing, count, 8 * count * room))[0] < 0:
            room *= 4
        used, sums, peaks, pairs, borders, saddles = found
        pairs, borders, sums = pairs[:used].T.copy(), borders[:used].T.copy(), sums.T.copy()
        sums[CONTACT:] = _added(pairs[0], borders, count) + _added(pairs[1], borders, count)
        return cls(spacing[np.array(labels.shape) > 1], sums, peaks, pairs, borders, saddles[:used])

    def unions(self, borders: Array) -> tuple[Array, Array]:
        """Return the sums and the peak of the two basins at each of some borders, taken together."""
        one, other = self.pairs[:, borders]
        sums = self.sums.take(one, axis=1) + self.sums.take(other, axis=1)
        sums[CONTACT:SUM_ROWS] -= 2 * self.borders.take(borders, axis=1)
        return sums, np.maximum(self.peaks[one], self.peaks[other])

    def joined(self, borders: Array) -> tuple[Basins, Array]:
        """Add the union at each of some borders, which share no basin, as a basin that replaces its halves.

        Also return the borders that stay as they were. They come first in the new graph.
        """
        (sums, peaks), count = self.unions(borders), len(self.peaks)
        owners, total = np.arange(count), count + len(borders)
        owners[self.pairs[:, borders]] = np.arange(count, total)
        one, other = owners[self.pairs]
        low, high = np.minimum(one, other), np.maximum(one, other)
        kept, moved = np.flatnonzero(high < count), np.flatnonzero((high >= count) & (low < high))
        keys, merged = np.unique(low[moved] * total + high[moved], return_inverse=True)
        return Basins(
            self.spacing,
            np.hstack([self.sums, sums]),
            np.r_[self.peaks, peaks],
            np.hstack([self.pairs[:, kept], np.divmod(keys, total)]),
            np.hstack([self.borders[:, kept], _added(merged, self.borders[:, moved], len(keys))]),
            np.r_[self.saddles[kept], greatest(merged, self.saddles[moved], len(keys))],
        ), kept

    def radii(self, sums: Array) -> Array:
        """Return the radius of a ball of each region's size."""
        return ball_radius(np.maximum(sums[VOXELS], 1) * self.spacing.prod(), len(self.spacing))

    def ellipsoids(self, sums: Array) -> tuple[Array, Array]:
        """Return the logs of each region's ellipsoid of inertia over its size, and of its elongation."""
        ndim, voxels = len(self.spacing), np.maximum(sums[VOXELS], 1)
        centre, products = sums[PLACE:PRODUCTS] / voxels, sums[PRODUCTS:OUTLINE] / voxels
        zz, yy, xx = products[:3] - centre**2 + np.r_[[0] * (3 - ndim), self.spacing**2 / 12][:, None]
        zy, yx, xz = products[3:] - centre * centre[[1, 2, 0]]
        volume = yy * xx - yx**2
        if ndim == 3:
            volume = zz * volume + 2 * zy * yx * xz - yy * xz**2 - xx * zy**2
        log_variance = np.log(np.maximum(volume, 1e-9)) / ndim
        misfit = ndim * ((log_variance + np.log(ndim + 2)) / 2 - np.log(self.radii(sums)))
        return misfit, np.log((zz + yy + xx) / ndim) - log_variance


def greatest(owners: Array, values: Array, count: int) -> Array:
    """Return the greatest of each owner's values, or 0."""
    found = np.zeros(count, values.dtype)
    np.maximum.at(found, owners, values)
    return found


def _added(owners: Array, rows: Array, count: int) -> Array:
    return np.array([np.bincount(owners, row, count) for row in rows], float)


@inline
def _add_face(
    sums: Array, row: int, at: int, area: float, depth: float, light: float, detail: float, slope: float,
    broad_slope: float,
) -> None:  # fmt: skip
    sums[row, at + AREA] += area
    sums[row, at + FACE_LIGHT] += area * light
    sums[row, at + FACE_DETAIL] += area * detail
    sums[row, at + FACE_DEPTH] += area * depth
    sums[row, at + SLOPE] += area * slope
    sums[row, at + SLOPE_SQUARED] += area * slope * slope
    sums[row, at + BROAD_SLOPE] += area * broad_slope


@host_kernel
def _measure(
    labels: Array, mask: Array, depth: Array, light: Array, broad: Array, shape: Array, spacing: Array,
    count: int, room: int,
) -> Any:  # fmt: skip
    """Return the number of borders, or -1 if there is no room for them, and the fields of `Basins`."""
    sums, peaks, used = np.zeros((count, SUM_ROWS)), np.zeros(count), 0
    pairs, borders, saddles = np.zeros((room, 2), np.int64), np.zeros((room, FACE_ROWS)), np.zeros(room)
    heads, following = np.full(count, -1), np.zeros(room, np.int64)  # each basin's list of borders
    strides, volume = (shape[1] * shape[2], shape[2], 1), spacing[0] * spacing[1] * spacing[2]
    for row in range(shape[0] * shape[1]):
        z, y = row // shape[1], row % shape[1]
        for x in range(shape[2]):
            at = row * shape[2] + x
            own = labels[at]
            if not own:
                continue
            value, index, place = light[at], (z, y, x), (z * spacing[0], y * spacing[1], x * spacing[2])
            peaks[own] = max(peaks[own], depth[at])
            sums[own, VOXELS] += 1
            sums[own, LIGHT] += value
            sums[own, LIGHT_SQUARED] += value * value
            sums[own, DETAIL_SQUARED] += (value - broad[at]) ** 2
            sums[own, DEPTH] += depth[at]
            sums[own, DEEP_LIGHT] += depth[at] * value
            sums[own, FILLED] += not mask[at]
            for axis in range(3):
                sums[own, PLACE + axis] += place[axis]
                sums[own, PRODUCTS + axis] += place[axis] ** 2
                sums[own, PRODUCTS + 3 + axis] += place[axis] * place[(axis + 1) % 3]
                for step in (-1, 1):
                    if not 0 <= index[axis] + step < shape[axis]:
                        sums[own, CUT] += (shape[axis] > 1) * volume / spacing[axis]
                        continue
                    there = at + step * strides[axis]
                    other = labels[there]
                    if other >= own:
                        continue
                    side, deep, mean = (
                        spacing[axis],
                        (depth[at] + depth[there]) / 2,
                        (value + light[there]) / 2,
                    )
                    area, detail = volume / side, mean - (broad[at] + broad[there]) / 2
                    slope, broad_slope = (value - light[there]) / side, (broad[at] - broad[there]) / side
                    if not other:
                        _add_face(sums, own, OUTLINE, area, deep, mean, detail, slope, broad_slope)
                        continue
                    border = heads[own]
                    while border >= 0 and pairs[border, 0] != other:
                        border = following[border]
                    if border < 0:
                        if used == room:
                            return -1, sums, peaks, pairs, borders, saddles
                        following[used] = heads[own]
                        border = heads[own] = used
                        pairs[used, 0], pairs[used, 1] = other, own
                        used += 1
                    saddles[border] = max(saddles[border], deep)
                    _add_face(borders, border, 0, area, deep, mean, detail, abs(slope), abs(broad_slope))
    return used, sums, peaks, pairs, borders, saddles
