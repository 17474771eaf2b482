"""How much of the image's contrast lies between each voxel and a set of others.

A path's cost depends on the path so far, so these scans are serial. They run on the host, on a reduced
copy. Each pass reads only neighbours that it has finished, so the order of the axes does not matter.
"""

from __future__ import annotations

import numpy as np

from ..compute import host_kernel, namespace, to_host
from ..image import Array
from ..samples import Samples

_PASSES = 4  # a path may turn back this often, less one
UNREACHED = np.float32(1e9)


@host_kernel
def _scan_barriers(distance: Array, low: Array, high: Array, values: Array, strides: Array) -> None:
    """Scan flat arrays whose border is padded with UNREACHED bounds (Zhang et al. 2015)."""
    reach = strides.max()
    for scan in range(_PASSES):
        sign = 1 - 2 * (scan % 2)
        for step in range(reach, len(values) - reach):
            i = np.uint64(step if sign > 0 else len(values) - 1 - step)
            value = values[i]
            if value == UNREACHED:
                continue
            best, least, most = distance[i], low[i], high[i]
            for stride in strides:
                behind = np.uint64(np.int64(i) - sign * stride)
                a, b = min(low[behind], value), max(high[behind], value)
                better = b - a < best
                best, least, most = min(b - a, best), a if better else least, b if better else most
            distance[i], low[i], high[i] = best, least, most


def barrier_distance(sources: Array, samples: Samples) -> Array:
    """Return the least range of values on any path from `sources`, summed over the channels.

    Unlike a sum of steps, a range does not grow with the length of a path through texture or noise.
    """
    margins = [(1, 1) if n > 1 else (0, 0) for n in sources.shape]
    inner = tuple(slice(m, m + n) for (m, _), n in zip(margins, sources.shape, strict=True))
    seeded = np.pad(to_host(sources), margins)
    strides = np.array([s for s, n in zip(seeded.strides, sources.shape, strict=True) if n > 1], np.int64)
    total, padded = np.zeros(seeded.shape, np.float32), np.full(seeded.shape, UNREACHED)
    for channel in to_host(samples.values):
        padded[inner] = channel
        low, high = np.where(seeded, padded, -UNREACHED), np.where(seeded, padded, UNREACHED)
        distance = high - low
        _scan_barriers(distance.ravel(), low.ravel(), high.ravel(), padded.ravel(), strides)
        total += distance
    return namespace(sources).asarray(total[inner])


@host_kernel
def _scan_paths(distance: Array, costs: Array, strides: Array) -> None:
    """Scan a flat, padded array. ``costs[k, i]`` is for the step from i to ``i + strides[k]``."""
    reach = strides.max()
    for _ in range(_PASSES // 2 + 1):
        for i in range(reach, len(distance) - reach):
            best = distance[i]
            for k in range(len(strides)):
                behind = np.uint64(i - strides[k])
                best = min(best, distance[behind] + costs[k, behind])
            distance[i] = best
        for i in range(len(distance) - reach - 1, reach - 1, -1):
            best = distance[i]
            for k in range(len(strides)):
                best = min(best, distance[np.uint64(i + strides[k])] + costs[k, i])
            distance[i] = best


def geodesic_distances(sources: list[Array], samples: Samples, slack: float, toll: float) -> list[Array]:
    """Return the least sum of the features' steps on a path from each set of sources, in mean steps.

    Args:
        sources: Masks.
        samples: The features.
        slack: How much of each step is forgiven as noise.
        toll: What a step along the finest axis costs, whatever the features do.
    """
    values, shape = to_host(samples.values), samples.shape
    axes = [axis for axis, n in enumerate(shape) if n > 1]
    inner = tuple(slice(1, -1) if n > 1 else slice(None) for n in shape)
    costs = np.full((len(axes), *(n + 2 * (n > 1) for n in shape)), UNREACHED)
    strides = np.array([costs.strides[1 + axis] // costs.itemsize for axis in axes], np.int64)
    steps = [np.sqrt(np.square(np.diff(values, axis=1 + axis)).sum(axis=0)) for axis in axes]
    mean = np.float32(max(np.mean([step.mean(dtype=np.float64) for step in steps]), 1e-12))
    finest = min(samples.spacing[axis] for axis in axes)
    for cost, axis, step in zip(costs, axes, steps, strict=True):
        paid = np.maximum(step / mean - np.float32(slack), 0)
        cost[inner][(slice(None),) * axis + (slice(-1),)] = paid + toll * samples.spacing[axis] / finest
    found = []
    for mask in sources:
        distance = np.full(costs.shape[1:], UNREACHED)
        distance[inner][to_host(mask)] = 0
        _scan_paths(distance.ravel(), costs.reshape(len(costs), -1), strides)
        found.append(namespace(mask).asarray(distance[inner]))
    return found


def straight_distance(sources: Array, samples: Samples) -> Array:
    """Return the Euclidean distance from `sources`, in voxels of the finest axis."""
    from scipy.ndimage import distance_transform_edt

    axes = [axis for axis, n in enumerate(sources.shape) if n > 1]
    distance = distance_transform_edt(~to_host(sources).squeeze(), [samples.spacing[axis] for axis in axes])
    return namespace(sources).asarray(distance.reshape(sources.shape), np.float32)
