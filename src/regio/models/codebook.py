"""A quantiser for several channels: the centres that k-means finds."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..compute import LANES, host_kernel, kernel, lane, namespace, team, teams
from ..image import Array
from .quantisers import Quantiser

CHANNELS = 1  # each variant of the kernel replaces this
_ROUNDS = 3


@kernel
def _nearest(first: int, last: int, codes: Array, best: Array, values: Array, planes: Array) -> None:
    """Find the least of the linear functions `planes`, which order the codes by distance."""
    for row in range(first + team(), last, teams()):
        for code in range(planes.shape[0]):
            for x in range(lane(), codes.shape[1], LANES):
                score = planes[code, CHANNELS]
                for c in range(CHANNELS):
                    score += planes[code, c] * values[c, row, x]
                codes[row, x] = np.float32(code) if score < best[row, x] else codes[row, x]
                best[row, x] = min(score, best[row, x])


@host_kernel
def _spread(points: Array, draws: Array) -> Array:
    """Pick starting centres from (C, n) points by k-means++, given uniform random numbers."""
    distance = np.full(points.shape[1], np.float32(1e30))
    picks = np.zeros(len(draws), np.int64)
    for k in range(1, len(draws)):
        total = 0.0
        for i in range(points.shape[1]):
            new = np.float32(0)
            for c in range(points.shape[0]):
                new += (points[c, i] - points[c, picks[k - 1]]) ** 2
            distance[i] = min(distance[i], new)
            total += distance[i]
        if total == 0:
            return picks[:k]
        left = total * draws[k]
        while picks[k] < points.shape[1] - 1 and left >= distance[picks[k]]:
            left -= distance[picks[k]]
            picks[k] += 1
    return picks


class Codebook(Quantiser):
    """At most `size` centres, fitted to a sample of the features, (C, n) on the host."""

    def __init__(self, sample: Array, whiten: Array, size: int) -> None:
        self.whiten = whiten
        # So that voxel order has no effect.
        sample = np.ascontiguousarray(sample[:, np.lexsort(sample)], np.float32)
        white = np.einsum("ij,jn->in", whiten, sample).astype(np.float32)
        self.centres = white[:, _spread(white, np.random.default_rng(0).random(size))].T
        for _ in range(_ROUNDS):
            codes = self.encode(sample[:, None]).ravel().astype(np.intp)
            count = np.bincount(codes)
            self.centres = (
                np.stack([np.bincount(codes, row)[count > 0] for row in white], 1) / count[count > 0, None]
            )
        self.size = len(self.centres)

    @property
    def parameters(self) -> dict[str, Array]:
        return {"planes": np.column_stack([-2 * self.centres @ self.whiten, (self.centres**2).sum(axis=1)])}

    @staticmethod
    def codes(parameters: Mapping[str, Array], values: Array) -> Array:
        xp = namespace(values)
        rows = values.reshape(len(values), -1, values.shape[-1])
        codes, best = xp.zeros(rows.shape[1:], np.float32), xp.full(rows.shape[1:], 1e30, np.float32)
        planes, nearest = parameters["planes"], _nearest.given(CHANNELS=len(values))
        nearest(
            len(codes), codes, best, rows, xp.asarray(planes, np.float32), work=codes.size * len(planes) / 2
        )
        return codes.reshape(values.shape[1:])

    def points(self) -> Array:
        return self.centres
