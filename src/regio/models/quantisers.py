"""Features as codes, so that a region is a histogram and its Parzen density a blur of that.

A quantiser works on whitened features, in which the kernel K (Mory eq. 13) is a unit Gaussian.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from ..compute import LANES, kernel, lane, namespace, team, teams
from ..core.filters import correlate
from ..image import Array

CHANNELS = 1  # each variant of the kernel replaces this
HALF = np.float32(0.5)


class Quantiser(ABC):
    """A finite set of points in feature space."""

    size: int

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Array]:
        """What `codes` needs."""

    @staticmethod
    @abstractmethod
    def codes(parameters: Mapping[str, Array], values: Array) -> Array:
        """Return each voxel's code as float32. A fraction shares it between that code and the next."""

    def encode(self, values: Array) -> Array:
        """Return the `codes` of (C, Z, Y, X) features."""
        return self.codes(self.parameters, values)

    @abstractmethod
    def points(self) -> Array:
        """Return the codes' whitened features, (size, C)."""

    def matrix(self, variance: float) -> Array:
        """Return a Gaussian between each pair of codes, with a peak of 1: K for 1, and K * K for 2."""
        points = self.points()
        return np.exp(((points[:, None] - points) ** 2).sum(axis=2) / (-2 * variance))

    def smooth(self, histograms: Array, variance: float) -> Array:
        """Apply `matrix` to histograms, (n, size), on the host."""
        return np.einsum("ij,kj->ki", self.matrix(variance), histograms)


@kernel
def _bin(first: int, last: int, out: Array, values: Array, to_bins: Array, bins: Array) -> None:
    for row in range(first + team(), last, teams()):
        for x in range(lane(), out.shape[1], LANES):
            code = np.float32(0)
            for axis in range(CHANNELS):
                position = to_bins[axis, CHANNELS]
                for c in range(CHANNELS):
                    position += to_bins[axis, c] * values[c, row, x]
                position = min(max(position, np.float32(0)), bins[axis] - np.float32(1))
                if CHANNELS > 1:
                    position = np.floor(position + HALF)
                code = code * bins[axis] + position
            out[row, x] = code


class Bins(Quantiser):
    """Evenly spaced bins. One channel is interpolated between bins; more go to the nearest."""

    def __init__(self, low: Array, high: Array, whiten: Array, step: float, most: int) -> None:
        """Cover the box from `low` to `high` with bins `step` bandwidths apart, or wider if over `most`."""
        self.low = np.minimum(whiten * low, whiten * high).sum(axis=1)
        span = np.abs(whiten) @ (high - low)
        while math.prod(np.ceil(span / step) + 1) > most:
            step *= 1.05
        self.bins, self.step, self.whiten = np.ceil(span / step).astype(int) + 1, step, whiten
        self.size = int(self.bins.prod())

    @property
    def parameters(self) -> dict[str, Array]:
        return {"to_bins": np.column_stack([self.whiten, -self.low]) / self.step, "bins": self.bins}

    @staticmethod
    def codes(parameters: Mapping[str, Array], values: Array) -> Array:
        xp = namespace(values)
        rows = values.reshape(len(values), -1, values.shape[-1])
        out = xp.empty(rows.shape[1:], np.float32)
        to_bins, bins = (xp.asarray(parameters[name], np.float32) for name in ("to_bins", "bins"))
        _bin.given(CHANNELS=len(values))(len(out), out, rows, to_bins, bins)
        return out.reshape(values.shape[1:])

    def points(self) -> Array:
        return self.low + self.step * np.indices(tuple(self.bins)).reshape(len(self.bins), -1).T

    def _profile(self, distance: Array, variance: float) -> Array:
        # Binning and interpolation add variance of their own, so the kernel's is reduced by as much.
        rest = max(variance - self.step**2 / (3 if len(self.bins) == 1 else 6), variance / 4)
        return np.exp(distance**2 * self.step**2 / (-2 * rest)) * math.sqrt(variance / rest)

    def matrix(self, variance: float) -> Array:
        index = np.indices(tuple(self.bins)).reshape(len(self.bins), -1)
        return self._profile(index[:, :, None] - index[:, None, :], variance).prod(axis=0)

    def smooth(self, histograms: Array, variance: float) -> Array:
        reach = math.ceil(5 * math.sqrt(variance) / self.step)
        array = histograms.astype(np.float32).reshape(-1, *self.bins)
        for axis in range(1, array.ndim):
            array = correlate(array, axis, self._profile(np.arange(-reach, reach + 1), variance))
        return array.reshape(histograms.shape)
