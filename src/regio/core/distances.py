"""The exact Euclidean distance transform of a mask in host memory."""

from __future__ import annotations

import numpy as np

from ..compute import host_kernel
from ..image import Array

_FAR = 1e12  # a squared distance beyond any image


def distance_to_background(mask: Array, spacing: Array) -> Array:
    """Return each voxel's Euclidean distance to the nearest one that is False. With none, it is huge."""
    squares = np.multiply(mask, np.float32(_FAR), order="C")
    for axis, side in enumerate(spacing):
        before, length = int(np.prod(mask.shape[:axis])), mask.shape[axis]
        if length > 1:
            _lower_envelope(squares.reshape(before, length, -1), float(side) ** 2)
    return np.sqrt(squares, out=squares)


@host_kernel
def _lower_envelope(squares: Array, step: float) -> None:
    """Along the middle axis, take the least ``squares[j] + step (i - j)^2``, as Felzenszwalb does."""
    length = squares.shape[1]
    sites, heights, starts = np.empty(length, np.int64), np.empty(length), np.empty(length)
    for a in range(squares.shape[0]):
        for b in range(squares.shape[2]):
            line, first = squares[a, :, b], 0
            while first < length:
                last = first
                while last < length and line[last] > 0:
                    last += 1
                count = 0  # nothing beyond the background at either end of a run can be nearer
                for i in range(max(first - 1, 0), min(last + 1, length) if last > first else 0):
                    height, start = line[i] / step + i * i, 0.0
                    while count:
                        start = (height - heights[count - 1]) / (2 * (i - sites[count - 1]))
                        if start > starts[count - 1]:
                            break
                        count -= 1
                    sites[count], heights[count], starts[count] = i, height, start if count else 0.0
                    count += 1
                for i in range(last - 1, first - 1, -1):
                    while starts[count - 1] > i:
                        count -= 1
                    line[i] = step * (heights[count - 1] + i * (i - 2 * sites[count - 1]))
                first = last + 1
