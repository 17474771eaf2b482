"""The nearest voxel of the background, in physical space."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage


def nearest_background(mask: NDArray[Any], spacing: NDArray[Any]) -> NDArray[np.int32]:
    """Return the indices of the nearest voxel that is False, axis first. There must be one."""
    # Asking SciPy for the distances themselves takes four times the memory.
    return ndimage.distance_transform_edt(mask, spacing, return_distances=False, return_indices=True)


def distance_to(nearest: NDArray[np.int32], spacing: NDArray[Any]) -> NDArray[np.float32]:
    """Return how far each voxel is from the one whose indices it holds."""
    squares = np.zeros(nearest.shape[1:], np.float32)
    indices: Any = np.indices(squares.shape, np.int32, sparse=True)
    for there, here, side in zip(nearest, indices, spacing, strict=True):
        squares += np.square((there - here).astype(np.float32) * np.float32(side))
    return np.sqrt(squares, out=squares)
