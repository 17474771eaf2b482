"""Removing the staircase from the boundary of a mask, in 2D and 3D."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# A vertex slides at most this far from its voxel face, so it never reaches a voxel centre.
MAX_SLIDE = 0.45


def face_directions(vertices: NDArray[Any], mask: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Centre marching squares' or cubes' vertices on their voxel faces.

    Returns:
        The vertices, and the unit step from object to background through each one's face.
        It is zero for the few vertices that marching cubes adds inside a cell.
    """
    low = np.floor(vertices)
    between = vertices != low
    on_face = between.sum(axis=1, keepdims=True) == 1
    outward = np.where(mask[tuple(low.astype(np.intp).T)], np.float32(1), np.float32(-1))
    return low + np.float32(0.5) * between, (between & on_face) * outward[:, None]


def smooth_boundary(
    vertices: NDArray[Any],
    outward: NDArray[Any],
    links: tuple[NDArray[Any], NDArray[Any]],
    shape: tuple[int, ...],
    rounds: int,
) -> NDArray[Any]:
    """Slide each vertex between its two voxel centres until the boundary is smooth.

    Every voxel centre stays on its side, so thin parts survive and nothing intersects.

    Args:
        vertices: Centres of the voxel faces between object and background, as array indices.
        outward: The unit step from object to background at each.
        links: Two arrays of vertex numbers that list the neighbours, in both directions.
        shape: The image's shape. The boundary stays flat where the image's border cuts the object.
        rounds: How often neighbours are averaged.
    """
    count = len(vertices)
    neighbours = sparse.csr_array((np.ones(len(links[0]), np.float32), links), shape=(count, count))
    step = sparse.diags_array(0.7 / neighbours.sum(axis=1)) @ neighbours
    step = (step + 0.3 * sparse.eye_array(count, dtype=np.float32)).tocsr()

    def average(values: NDArray[Any]) -> NDArray[Any]:
        for _ in range(rounds):
            values = step @ values
        return values

    normals = average(outward)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    rise = np.einsum("ij,ij->i", average(vertices) - vertices, normals)
    # Averaging shrinks whatever is curved; that is the part of the rise that neighbours share.
    rise -= average(rise)
    slide = rise / np.maximum(np.einsum("ij,ij->i", outward, normals), 0.3)
    slide[((vertices < 0) | (vertices > np.array(shape) - 1)).any(axis=1)] = 0
    return vertices + outward * np.clip(slide, -MAX_SLIDE, MAX_SLIDE)[:, None]
