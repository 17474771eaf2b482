"""Non-parametric regions: Parzen densities, global (Mory eq. 4-13) or local (eq. 16-20)."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from ..compute import namespace, on_gpu, pointwise, to_host
from ..errors import InputError
from ..image import Array
from ..recipes import number, one_of, whole
from ..samples import Box, Samples, draw
from .alphabets import Alphabet, Lattice
from .base import Estimator, LocalEstimator, Model, alone
from .codebook import Codebook
from .filters import maximum_filter, mix
from .grids import Grid, Part, Patch, tiled, within
from .histograms import cell_histograms, centred, look_up, region_histograms, slice_tables
from .parameters import Parameters, everywhere, in_cells
from .windows import Adaptive, checked_window, in_voxels, sigmas

SCALES = (8.0, 16.0, 32.0, 64.0)  # a density needs more voxels than a mean does
FLOOR = np.float32(1e-3)  # of the kernel's peak, under the logarithm
ABSENT = np.float32(1e-3)  # a region's share of the window, under which it has no estimate of its own
COMPONENTS = 4  # of a density, that the adaptive window compares


@dataclass(frozen=True)
class Parzen(Model):
    """Each region is a density of any shape, estimated with a Gaussian kernel.

    Attributes:
        window: None for one density per region. For local densities, the window's standard deviation
            in voxels of the finest axis, a length such as ``"2mm"``, ``"adaptive"`` or an `Adaptive`.
        bandwidth: The kernel's standard deviation, one per channel, or its covariance matrix (Mory
            eq. 13), in the features' units: the image's own when it is grey.
        loss: ``"l2"`` is Mory's error (eq. 4). ``"log"`` is the log-likelihood of the same densities.
        global_weight: The share of the global density that is mixed into the local one.
        codes: How many k-means centres stand for the features, where bins would be too many: with
            several channels and a window, or more than three channels.
    """

    bandwidth: Any = "auto"
    loss: Literal["log", "l2"] = "log"
    _: KW_ONLY
    global_weight: float = 0.0
    codes: int = 128

    def __post_init__(self) -> None:
        self._set(
            window=checked_window(self.window),
            bandwidth=_checked_bandwidth(self.bandwidth),
            loss=one_of("loss", self.loss, "log", "l2"),
            global_weight=number("global_weight", self.global_weight, 0, 1),
            codes=whole("codes", self.codes, 2),
        )
        if isinstance(self.window, Adaptive) and self.window.order not in ("auto", 0):
            raise InputError(
                "Parzen densities are local averages, of order 0. Leave out the window's `order`."
            )

    def resolved(self, samples: Samples) -> Self:
        window = self.window.resolved(SCALES, 0) if isinstance(self.window, Adaptive) else self.window
        bandwidth = self.bandwidth
        if bandwidth == "auto":
            # Silverman's rule for a few thousand voxels, or the few hundred that a window holds.
            spread = draw(samples.values, samples.valid).std(axis=1, dtype=np.float64)
            spread = np.maximum(spread, max(0.25 * spread.max(), 0.02)) * (0.2 if window is None else 0.25)
            widths = tuple(map(float, spread * samples.units))
            bandwidth = widths if samples.channels > 1 else widths[0]
        return replace(self, window=window, bandwidth=bandwidth)

    def estimator(self, samples: Samples, rough: bool = False) -> ParzenEstimator:
        """Look at the image. A `rough` estimator has bins as wide as the kernel, and cells as the window."""
        return (ParzenEstimator if self.window is None else _LocalParzen)(self, samples, rough)

    def fit(self, samples: Samples, labels: Array, count: int) -> Parameters:
        estimator = self.estimator(samples)
        encoded = estimator.encode(samples)
        totals = np.stack([estimator.totals(encoded, side)[0] for side in alone(labels, count)])
        patch = estimator.region_errors(encoded, labels, _normalised(totals))
        return Parameters(patch, estimator.encode, _paint, totals.any(axis=1))

    def covariance(self, channels: int) -> Array:
        """Return the kernel's covariance matrix M (Mory eq. 13)."""
        given = np.asarray(self.bandwidth, float)
        if given.ndim and len(given) != channels:
            raise InputError(
                f"`bandwidth` is for {len(given)} channels, but the features have {channels}. "
                "Give one number, or one per channel."
            )
        return given if given.ndim == 2 else np.eye(channels) * given**2


def _paint(patch: Patch, codes: Array, voxels: Box, out: Array) -> None:
    slice_tables(patch, codes[0], voxels, out)


def _checked_bandwidth(bandwidth: Any) -> Any:
    if isinstance(bandwidth, str):
        return one_of("bandwidth", bandwidth, "auto")
    given = np.asarray(bandwidth, object)
    if given.ndim < 2:
        widths = tuple(number("bandwidth", width, above=True) for width in given.ravel())
        return widths if given.ndim else widths[0]
    matrix: Array = np.array([number("bandwidth", entry, -math.inf) for entry in given.ravel()]).reshape(
        given.shape
    )
    symmetric = matrix.shape == (len(matrix),) * 2 and np.allclose(matrix, matrix.T, atol=0)
    if not symmetric or np.linalg.eigvalsh(matrix).min() <= 0:
        raise InputError("`bandwidth` is not a covariance matrix. Give a symmetric, positive definite one.")
    return tuple(map(tuple, matrix.tolist()))


class ParzenEstimator(Estimator):
    """One density per region (Mory eq. 11), as a histogram of codes."""

    def __init__(self, model: Parzen, samples: Samples, rough: bool) -> None:
        self.model, self.rough, channels = model, rough, samples.channels
        covariance = model.covariance(channels)
        self.whiten = np.linalg.inv(np.linalg.cholesky(covariance)) * samples.units
        # The L2 loss needs only K * K (eq. 8), which has twice the variance; this is its peak.
        self.variance = 2.0 if model.loss == "l2" else 1.0
        self.peak = np.float32(np.linalg.det(4 * math.pi * covariance) ** -0.5 if model.loss == "l2" else 1)
        self.alphabet: Alphabet
        if channels == 1 or (channels <= 3 and model.window is None):
            low, high = (to_host(end(axis=(1, 2, 3))) for end in (samples.values.min, samples.values.max))
            step, most = (0.125, 2**17) if model.window is None else (1.2 if rough else 0.7, 256)
            self.alphabet = Lattice(low, high, self.whiten, step, most)
        else:
            self.alphabet = Codebook(
                draw(samples.values, samples.valid, (20 if rough else 32) * model.codes),
                self.whiten,
                model.codes,
            )

    def encode(self, samples: Samples) -> Samples:
        return replace(samples, values=pointwise(self.alphabet.encode, samples.values)[None])

    def totals(self, samples: Samples, side: Array) -> Array:
        return region_histograms(samples.values[0], side, self.alphabet.size)

    def cost(self, samples: Samples, side: Array, totals: Array, out: Array) -> None:
        histograms = _normalised(totals)
        table = self._table(histograms, self.alphabet.smooth(histograms, self.variance))
        look_up(table, samples.values[0], out)

    def overall(self, samples: Samples, side: Array) -> Array:
        """Return the competition of the global densities, whatever the model's window."""
        out = namespace(side).empty(side.shape, np.float32)
        ParzenEstimator.cost(self, samples, side, self.totals(samples, side), out)
        return out

    def region_errors(self, samples: Samples, labels: Array, overall: Array) -> Patch:
        """Return `_errors` on cells, given the global histograms of any number of regions."""
        errors = self._errors(overall, self.alphabet.smooth(overall, self.variance))
        return everywhere(samples, errors[..., None, None, None])

    def _errors(self, histograms: Array, smooth: Array) -> Array:
        """Return each region's own error for each code: -log p, or Mory eq. 4 over the peak of K * K."""
        if self.model.loss == "log":
            return -namespace(smooth).log(smooth + FLOOR)
        return (histograms * smooth).sum(axis=1, keepdims=True) - 2 * smooth

    def _table(self, histograms: Array, smooth: Array) -> Array:
        """Return r for each code, from the histograms, (2, size, ...), and their blur, which is spent."""
        if self.model.loss == "log":
            smooth += FLOOR
            ratio = smooth[1] / smooth[0]
            return namespace(smooth).log(ratio, out=ratio)
        energy = (histograms * smooth).sum(axis=1)
        return (2 * (smooth[1] - smooth[0]) + (energy[0] - energy[1])) * self.peak  # eq. 8


def _normalised(totals: Array) -> Array:
    return totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-30)


class _LocalParzen(LocalEstimator, ParzenEstimator):
    """A density per region at each place (Mory eq. 19), on a grid of cells by codes."""

    def __init__(self, model: Parzen, samples: Samples, rough: bool) -> None:
        super().__init__(model, samples, rough)
        self.sigmas = sigmas(model.window, samples.millimetres)
        self.adaptive = model.window if isinstance(model.window, Adaptive) else None
        # Mory's own model has to match eq. 17, for which it matters where in its cell a voxel lies.
        # A volume's cells hold enough voxels to average that out.
        self.centred = model.loss == "l2" and not self.adaptive and samples.shape[0] == 1
        self.matrix = self.alphabet.matrix(self.variance)
        if self.adaptive:
            self.least = in_voxels(self.adaptive.min_scale or 0, samples.millimetres)
            # The smoothest functions of the features: their averages outline a density.
            self.components = np.linalg.eigh(self.alphabet.matrix(2.0))[1][:, -COMPONENTS:].T

    def grids(self, samples: Samples) -> list[Grid]:
        if self.centred:  # such sums do not blur, but sharpen by a twelfth
            return [Grid.of(samples, self.sigmas[0]).widened(1 / 8 + 1 / 12)]
        if self.rough:
            return [Grid.of(samples, sigma, 0.9, 3) for sigma in self.sigmas]
        # Histograms of a few voxels each cost far more than they tell, so narrow windows get coarser cells.
        least = 1.6 if self.model.loss == "l2" else 1
        return [Grid.of(samples, sigma, min(max(sigma / 5, least), 1.6)) for sigma in self.sigmas]

    def cell_sums(
        self, samples: Samples, side: Array, grid: Grid, box: Box, origin: tuple[int, ...] = (0, 0, 0)
    ) -> Array:
        leans = 2 if self.centred and max(grid.cell) > 1 else 0
        return cell_histograms(samples.values[0], side, self.alphabet.size, grid, box, origin, leans)

    def cost_in(self, part: Part, samples: Samples, totals: Array, out: Array) -> None:
        xp, codes = namespace(out), samples.values[0]
        overall = xp.asarray(_normalised(totals), np.float32)[..., None, None, None]

        def use(voxels: Box, patches: list[Patch]) -> None:
            grid, box, counts, _ = patches[0]
            histograms = self._completed(self._best(patches) if self.adaptive else counts, overall)
            table = self._table(histograms, mix(histograms, 1, self.matrix))
            if not self.adaptive:
                keep = grid.cover(voxels)
                table, box = self._outer(table, grid, box, keep), keep
            slice_tables(Patch(grid, box, table, part.origin), codes, within(voxels, part.voxels), out)

        self._tiled(part, use, not on_gpu(out))

    def region_errors(self, samples: Samples, labels: Array, overall: Array) -> Patch:
        self.centred, xp = False, namespace(labels)  # `centred` sums come in pairs
        part = self.whole_by_regions(samples, labels, len(overall), axis=0)
        fallback = xp.asarray(overall, np.float32)[..., None, None, None]

        def errors(patches: list[Patch]) -> Array:
            grid, box, counts, _ = patches[0]
            histograms = self._completed(self._best(patches) if self.adaptive else counts, fallback)
            table = self._errors(histograms, mix(histograms, 1, self.matrix))
            return table if self.adaptive else self._outer(table, grid, box, box)

        patch, use = in_cells(part, overall.shape, xp, errors)
        self._tiled(part, use, False)
        return patch

    def _tiled(self, part: Part, use: Callable[[Box, list[Patch]], None], threads: bool) -> None:
        def estimate(grid: Grid, keep: Box) -> Patch:
            """Return the windowed histograms; for one window, as far out as the outer one looks."""
            keep = keep if self.adaptive else grid.grown(keep)
            box = grid.grown(keep)
            sums = part.sums(grid, box)
            return Patch(grid, keep, grid.blur(centred(sums) if self.centred else sums, box, keep))

        floats = (10 if self.centred or self.adaptive else 6) * self.alphabet.size
        tiled(part, floats, 1 if self.adaptive else 2, estimate, use, threads)

    def _outer(self, table: Array, grid: Grid, box: Box, keep: Box) -> Array:
        """Return a table under the outer window of eq. 17."""
        outer = grid.widened(-1 / 12 - 1 / 6) if self.centred else grid
        ones = namespace(table).ones(table.shape[-3:], np.float32)
        return outer.blur(table, box, keep) / outer.blur(ones, box, keep)

    def _completed(self, counts: Array, overall: Array) -> Array:
        """Turn windowed counts into histograms that sum to 1; an absent region takes its global one."""
        xp = namespace(counts)
        if self.centred:  # far from a region, moving its weight can overshoot
            xp.maximum(counts, 0, out=counts)
        total = xp.maximum(counts.sum(axis=1, keepdims=True), np.float32(1e-20))
        own = xp.minimum(total / (ABSENT * total.sum(axis=0)), 1) * (total > 1e-12)
        own *= np.float32(1 - self.model.global_weight)
        counts *= own / total
        for region in range(len(counts)):
            counts[region] += overall[region] * (1 - own[region])
        return counts

    def _best(self, patches: list[Patch]) -> Array:
        """Return each region's counts in its widest window that agrees with every narrower one.

        From the widest down, the estimate so far is kept wherever the confidence intervals of its
        COMPONENTS meet those of the next narrower window. Each test runs on that window's own grid.
        """
        assert self.adaptive is not None
        xp, rank = namespace(patches[0].fields), len(self.components)
        probes = np.concatenate([np.ones((1, self.alphabet.size)), self.components, self.components**2])

        def outline(counts: Array) -> tuple[Array, Array, Array]:
            sums = mix(counts, 1, probes)
            total = xp.maximum(sums[:, :1], np.float32(1e-12))
            mean = sums[:, 1 : 1 + rank] / total
            return total, mean, xp.maximum(sums[:, 1 + rank :] / total - mean * mean, 0)

        best = patches[-1]
        for patch, sigma in zip(patches[-2::-1], self.sigmas[-2::-1], strict=True):
            wide = xp.maximum(best.at(patch.grid.centres(patch.box)), 0)
            if sigma >= self.least:
                (total, mean, variance), (wide_total, wide_mean, wide_variance) = (
                    outline(patch.fields),
                    outline(wide),
                )
                spread = xp.sqrt(xp.maximum(variance, wide_variance) * np.float32(patch.grid.peakedness))
                allowed = spread * (np.float32(self.adaptive.gamma) * (total**-0.5 + wide_total**-0.5))
                agrees = (abs(mean - wide_mean) <= allowed).all(axis=1, keepdims=True)
                xp.copyto(
                    wide,
                    patch.fields,
                    where=~(maximum_filter(agrees) if self.adaptive.max_filter else agrees),
                )
            best = patch._replace(fields=wide)
        return best.fields
