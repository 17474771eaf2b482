"""The perimeter, surface and axes of each label, in physical space."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.units import ball_radius

Floats = NDArray[np.floating[Any]]


def boundary_sizes(labels: NDArray[Any], metric: Floats) -> Floats:
    """Return each label's perimeter or surface, by Crofton's formula over 4 or 13 directions.

    Args:
        labels: Numbered from 1, as is the result.
        metric: The inner products of the steps along the axes.
    """
    ndim = labels.ndim
    steps = [step for step in product((-1, 0, 1), repeat=ndim) if step > (0,) * ndim]
    vectors = steps @ np.linalg.cholesky(metric)
    lengths = np.linalg.norm(vectors, axis=1)
    cuts = {-1: slice(None, -1), 0: slice(None), 1: slice(1, None)}
    inside, crossings = labels != 0, np.zeros(int(labels.max()) + 1)
    for step, weight in zip(steps, _weights(vectors / lengths[:, None]) / lengths, strict=True):
        here, there = tuple(cuts[-s] for s in step), tuple(cuts[s] for s in step)
        goes_on = np.zeros(labels.shape, bool)
        np.equal(labels[here], labels[there], out=goes_on[here])
        crossings += weight * np.bincount(labels[inside > goes_on], minlength=len(crossings))
    # A line that leaves an object has entered it too.
    return 2 * np.sqrt(np.linalg.det(metric)) * crossings


def _weights(directions: Floats) -> Floats:
    """Return the weight of lines along each direction with which a flat piece measures 1, however it lies."""
    from scipy.optimize import nnls

    index = np.arange(2000) + 0.5
    turn, height = np.pi * (1 + 5**0.5) * index, index / len(index)  # Fibonacci's even spiral
    normals = np.c_[np.cos(turn), np.sin(turn), height / np.sqrt(1 - height**2)][:, : directions.shape[1]]
    crossings = abs(normals @ directions.T) / np.linalg.norm(normals, axis=1, keepdims=True)
    weights = nnls(crossings, np.ones(len(normals)))[0]
    return weights / (crossings @ weights).mean()


def axis_lengths(covariances: Floats, metric: Floats) -> Floats:
    """Return the full axes of the ellipsoids with these covariances of voxel indices, longest first."""
    ndim, root = len(metric), np.linalg.cholesky(metric)
    # A voxel is a box, with a variance of its own.
    variances = np.linalg.eigvalsh(root.T @ (covariances + np.eye(ndim) / 12) @ root)
    return 2 * np.sqrt((ndim + 2) * variances[:, ::-1].T)


def roundness(sizes: Floats, boundaries: Floats, ndim: int) -> Floats:
    """Return circularity, 4 pi A / P^2, or sphericity. The grid can put those of a few voxels over 1."""
    ratio = ndim * sizes / ball_radius(sizes, ndim) / boundaries
    return np.minimum(ratio**2 if ndim == 2 else ratio, 1)
