"""The watershed by steepest ascent, which needs no queue."""

from __future__ import annotations

import numpy as np

from ..compute import host_kernel
from ..image import Array


def watershed(height: Array, zones: Array, spacing: Array) -> Array:
    """Number from 1 the basins whose voxels climb to one peak without leaving their zone.

    Both arrays are (Z, Y, X). Voxels of zone 0 get no number.
    """
    steps = np.argwhere(np.ones([3 if n > 1 else 1 for n in height.shape])) - (np.array(height.shape) > 1)
    steps = steps[steps.any(axis=1)]
    strides = steps @ [height.shape[1] * height.shape[2], height.shape[2], 1]
    slopes = (1 / np.linalg.norm(steps * spacing, axis=1)).astype(np.float32)
    return _climb(height.ravel(), zones.ravel(), *height.shape, steps, strides, slopes).reshape(height.shape)


@host_kernel
def _climb(
    height: Array, zones: Array, nz: int, ny: int, nx: int, steps: Array, strides: Array, slopes: Array
) -> Array:
    basins, count = np.zeros(len(height), np.int32), 0  # at first, minus one less than the step uphill
    for row in range(nz * ny):
        z, y = row // ny, row % ny
        at_edge = (nz > 1 and (z == 0 or z == nz - 1)) or y == 0 or y == ny - 1
        for x in range(nx):
            at = row * nx + x
            if not zones[at]:
                continue
            steepest, way, is_near = np.float32(0), -1, at_edge or x == 0 or x == nx - 1
            for k in range(len(steps)):
                if is_near and not (
                    0 <= z + steps[k, 0] < nz and 0 <= y + steps[k, 1] < ny and 0 <= x + steps[k, 2] < nx
                ):
                    continue
                there = np.uint64(at + strides[k])
                rise = (height[there] - height[at]) * slopes[k]
                # A plateau drains to its last voxel.
                if (rise > steepest or (rise == steepest and strides[k] > 0)) and zones[there] == zones[at]:
                    steepest, way = rise, k
            count += way < 0
            basins[at] = count if way < 0 else -1 - way
    for first in range(len(basins)):
        at = first
        while basins[at] < 0:
            at += strides[-1 - basins[at]]
        basin, at = basins[at], first
        while basins[at] < 0:
            way, basins[at] = -1 - basins[at], basin
            at += strides[way]
    return basins
