"""What is known of a region and of a border, as numbers near 1 that have no unit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..image import Array
from . import basins as rows
from .basins import Basins

SIZE = 0
"""The row of `region_cues` that holds the log of the radius over the typical one."""
SHARED = 5
"""How many of its first rows describe the typical object too."""


class Typical(NamedTuple):
    """The image's usual object.

    Attributes:
        radius: In voxels of the finest axis.
        is_given: Whether the caller said so.
        is_seen: Whether there is an image beside the mask.
        looks: The spread of the sizes, and the mean of the other `SHARED` cues. They are 0 until known.
    """

    radius: float
    is_given: bool
    is_seen: bool
    looks: tuple[float, ...] = (0.0,) * SHARED

    @property
    def reach(self) -> float:
        """The length over which a slope of brightness counts."""
        return max(0.15 * self.radius, 1.5)

    def facts(self, ndim: int) -> list[float]:
        """Return the cues that all regions and borders share."""
        return [ndim - 2, self.is_seen, self.is_given, 3 / (self.radius + 1)]


def region_cues(graph: Basins, sums: Array, peaks: Array, typical: Typical) -> Array:
    """Return (cues, regions): size and shape, brightness and texture, the outline, and the contact."""
    ndim, (misfit, elongation) = len(graph.spacing), graph.ellipsoids(sums)
    radius, sums = graph.radii(sums).astype(np.float32), sums.astype(np.float32)
    means = sums[: rows.PLACE] / np.maximum(sums[rows.VOXELS], 1)
    outline, contact = sums[rows.OUTLINE : rows.CONTACT], sums[rows.CONTACT : rows.SUM_ROWS]
    is_free, touches = outline[rows.AREA] > 0.1, contact[rows.AREA] > 0.1
    surface = np.maximum(outline[rows.AREA] + contact[rows.AREA] + sums[rows.CUT], 1)
    free, shared = (faces / np.maximum(faces[rows.AREA], 0.1) for faces in (outline, contact))
    light, texture = means[rows.LIGHT], np.sqrt(means[rows.DETAIL_SQUARED])
    level = np.maximum(light, 0) + 0.2
    steep = typical.reach / level
    return _stacked(
        np.log(radius / typical.radius).clip(-2.5, 1.5),
        np.log(misfit.clip(0, 1) + 0.005) + 3,
        2 * np.sqrt(elongation.clip(0, 2)),
        3 * free[rows.SLOPE] * steep,
        6 * texture / level,
        3 / (radius + 1),
        3 * np.log(surface / (8 * radius if ndim == 2 else 6 * np.pi * radius**2)) / (ndim - 1),
        3 * contact[rows.AREA] / surface,
        4 * sums[rows.CUT] / surface,
        2 * np.log((peaks + 0.5) / radius),
        2 * np.log(ndim * means[rows.DEPTH] / radius + 0.1),
        2 * np.sqrt(means[rows.FILLED]),
        2 * np.log(level),
        4 * _spread(means[rows.LIGHT_SQUARED], light) / level,
        10 * (sums[rows.DEEP_LIGHT] / np.maximum(sums[rows.DEPTH], 1) - light) / level,
        3 * (light - free[rows.FACE_LIGHT]) * is_free / level,
        10 * free[rows.FACE_DETAIL] / level,
        4 * _spread(free[rows.SLOPE_SQUARED], free[rows.SLOPE]) * steep,
        4 * free[rows.BROAD_SLOPE] * steep,
        4 * (light - shared[rows.FACE_LIGHT]) * touches / level,
        shared[rows.FACE_DETAIL] / (texture + 0.02),
        2 * shared[rows.FACE_DEPTH] / (peaks + 0.5),
        5 * shared[rows.SLOPE] * steep,
    )


def border_cues(graph: Basins, borders: Array, regions: Array, typical: Typical) -> Array:
    """Return (cues, borders): the union's, each side's from `regions`, and the neck, seam and step."""
    ndim, pairs = len(graph.spacing), graph.pairs[:, borders]
    pairs = np.where(np.greater(*graph.sums[rows.VOXELS, pairs]), pairs[::-1], pairs)  # the smaller first
    area, sums = graph.borders[rows.AREA, borders], graph.sums[: rows.PLACE].take(pairs, axis=1)
    faces, lights = graph.borders.take(borders, axis=1) / area, sums[rows.LIGHT] / sums[rows.VOXELS]
    radius, peak = graph.radii(sums[:, 0]), graph.peaks[pairs].min(axis=0)
    texture = np.sqrt(sums[rows.DETAIL_SQUARED].sum(axis=0) / sums[rows.VOXELS].sum(axis=0)) + 0.02
    level = np.maximum(lights.mean(axis=0), 0) + 0.2
    own = _stacked(
        4 * (peak - graph.saddles[borders]) / (peak + 1),
        np.log(area / (2 * radius if ndim == 2 else np.pi * radius**2)) / (ndim - 1),
        2 * faces[rows.FACE_DEPTH] / (peak + 0.5),
        5 * (lights.min(axis=0) - faces[rows.FACE_LIGHT]) / level,
        4 * abs(lights[0] - lights[1]) / level,
        1.5 * faces[rows.FACE_DETAIL] / texture,
        15 * faces[rows.FACE_DETAIL] / level,
        5 * faces[rows.SLOPE] * typical.reach / level,
        0.5 * np.sqrt(faces[rows.SLOPE_SQUARED]) * typical.reach / texture,
        6 * faces[rows.BROAD_SLOPE] * typical.reach / level,
    )
    union = region_cues(graph, *graph.unions(borders), typical)
    return np.vstack([union, *(regions.take(side, axis=1) for side in pairs), own])


def _spread(mean_square: Array, mean: Array) -> Array:
    return np.sqrt(np.maximum(mean_square - mean**2, 0))


def _stacked(*cues: Array) -> Array:
    return np.array(cues, np.float32).clip(-5, 5)
