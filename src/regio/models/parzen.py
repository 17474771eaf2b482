"""Non-parametric regions: Parzen densities, global (Mory eq. 4-13) or local (eq. 16-20)."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from msgspec import Meta

from ..compute import namespace, on_gpu
from ..compute.blocks import blockwise, value_range
from ..core.boxes import within
from ..core.configuration import Auto, Finite, Positive, Share
from ..core.feature_image import FeatureImage, as_channel, channel_of
from ..core.filters import maximum_filter, mix
from ..core.sampling import sample_voxels
from ..errors import InputError
from ..image import Array, Box
from .base import Estimator, LocalEstimator, Model, alone
from .codebook import Codebook
from .grids import Grid, Patch, Subvolume, tiled
from .histograms import cell_histograms, centred, look_up, region_histograms, slice_tables
from .parameters import Parameters, costs_from, everywhere, in_cells, parameters_of
from .quantisers import Bins, Quantiser
from .windows import Adaptive, in_voxels, sigmas

SCALES = (8.0, 16.0, 32.0, 64.0)  # a density needs more voxels than a mean does
FLOOR = np.float32(1e-3)  # added before the logarithm, as a share of the kernel's peak
ABSENT = np.float32(1e-3)  # a region's share of the window, under which it has no estimate of its own
COMPONENTS = 4  # of a density, that the adaptive window compares
_Widths: TypeAlias = Annotated[tuple[Positive, ...], Meta(min_length=1, description="one for each channel")]
_Matrix: TypeAlias = Annotated[
    tuple[tuple[Finite, ...], ...], Meta(min_length=1, description="a covariance matrix")
]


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

    bandwidth: Annotated[Any, Auto | Positive | _Widths | _Matrix] = "auto"
    loss: Literal["log", "l2"] = "log"
    _: KW_ONLY
    global_weight: Share = 0.0
    codes: Annotated[int, Meta(ge=2, description="a whole number of at least 2")] = 128
    alias = "parzen"

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.bandwidth, tuple) and isinstance(self.bandwidth[0], tuple):
            _check_covariance(self.bandwidth)
        if isinstance(self.window, Adaptive) and self.window.order not in ("auto", 0):
            raise InputError(
                "Parzen densities are local averages, of order 0. Leave out the window's `order`."
            )

    def resolved(self, features: FeatureImage) -> Self:
        window = self.window.resolved(SCALES, 0) if isinstance(self.window, Adaptive) else self.window
        bandwidth = self.bandwidth
        if bandwidth == "auto":
            # Silverman's rule for a few thousand voxels, or the few hundred that a window holds.
            spread = sample_voxels(features.values, features.valid).std(axis=1, dtype=np.float64)
            spread = np.maximum(spread, max(0.25 * spread.max(), 0.02)) * (0.2 if window is None else 0.25)
            widths = tuple(map(float, spread * features.units))
            bandwidth = widths if features.channels > 1 else widths[0]
        return replace(self, window=window, bandwidth=bandwidth)

    def estimator(self, features: FeatureImage, rough: bool = False) -> ParzenEstimator:
        """Look at the image. A `rough` estimator has bins as wide as the kernel, and cells as the window."""
        return (ParzenEstimator if self.window is None else _LocalParzen)(self, features, rough)

    def fit(self, features: FeatureImage, labels: Array, count: int) -> Parameters:
        estimator = self.estimator(features)
        encoded = estimator.encode(features)
        totals = np.stack([estimator.totals(encoded, one)[0] for one in alone(labels, count)])
        patch = estimator.region_errors(encoded, labels, _normalised(totals))
        return parameters_of(patch, totals.any(axis=1), features) | estimator.quantiser.parameters

    def cost(self, features: FeatureImage, parameters: Parameters) -> Array:
        values = features.rescaled(parameters["zeros"], parameters["units"]).values
        quantiser = Codebook if "planes" in parameters else Bins
        return costs_from(
            parameters, replace(features, values=quantiser.codes(parameters, values)[None]), _look_up_in
        )

    def covariance(self, channels: int) -> Array:
        """Return the kernel's covariance matrix M (Mory eq. 13)."""
        given = np.asarray(self.bandwidth, float)
        if given.ndim and len(given) != channels:
            raise InputError(
                f"`bandwidth` is for {len(given)} channels, but the features have {channels}. "
                "Give one number, or one per channel."
            )
        return given if given.ndim == 2 else np.eye(channels) * given**2


def _look_up_in(patch: Patch, codes: Array, voxels: Box, out: Array) -> None:
    slice_tables(patch, codes[0], voxels, out)


def _check_covariance(rows: tuple[tuple[float, ...], ...]) -> None:
    symmetric = all(len(row) == len(rows) for row in rows) and np.allclose(rows, np.transpose(rows), atol=0)
    if not symmetric or np.linalg.eigvalsh(rows).min() <= 0:
        raise InputError("`bandwidth` is not a covariance matrix. Give a symmetric, positive definite one.")


class ParzenEstimator(Estimator):
    """One density per region (Mory eq. 11), as a histogram of codes."""

    def __init__(self, model: Parzen, features: FeatureImage, rough: bool) -> None:
        self.model, self.rough, channels = model, rough, features.channels
        covariance = model.covariance(channels)
        self.whiten = np.linalg.inv(np.linalg.cholesky(covariance)) * features.units
        # The L2 loss needs only K * K (eq. 8), which has twice the variance; this is its peak.
        self.variance = 2.0 if model.loss == "l2" else 1.0
        self.peak = np.float32(np.linalg.det(4 * math.pi * covariance) ** -0.5 if model.loss == "l2" else 1)
        self.quantiser: Quantiser
        if channels == 1 or (channels <= 3 and model.window is None):
            low, high = np.array(
                [value_range(channel_of(features.values, c)) for c in range(channels)], np.float32
            ).T
            step, most = (0.125, 2**17) if model.window is None else (1.2 if rough else 0.7, 256)
            self.quantiser = Bins(low, high, self.whiten, step, most)
        else:
            self.quantiser = Codebook(
                sample_voxels(features.values, features.valid, (20 if rough else 32) * model.codes),
                self.whiten,
                model.codes,
            )

    def encode(self, features: FeatureImage) -> FeatureImage:
        return replace(features, values=as_channel(blockwise(self.quantiser.encode, features.values)))

    def totals(self, features: FeatureImage, labels: Array) -> Array:
        return region_histograms(features.values[0], labels, self.quantiser.size)

    def cost(self, features: FeatureImage, labels: Array, totals: Array, out: Array) -> None:
        histograms = _normalised(totals)
        table = self._table(histograms, self.quantiser.smooth(histograms, self.variance))
        look_up(table, features.values[0], out)

    def overall(self, features: FeatureImage, labels: Array) -> Array:
        """Return the competition of the global densities, whatever the model's window."""
        out = namespace(labels).empty(labels.shape, np.float32)
        ParzenEstimator.cost(self, features, labels, self.totals(features, labels), out)
        return out

    def region_errors(self, features: FeatureImage, labels: Array, overall: Array) -> Patch:
        """Return `_errors` on cells, given the global histograms of any number of regions."""
        errors = self._errors(overall, self.quantiser.smooth(overall, self.variance))
        return everywhere(features, errors[..., None, None, None])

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

    def __init__(self, model: Parzen, features: FeatureImage, rough: bool) -> None:
        super().__init__(model, features, rough)
        self.sigmas = sigmas(model.window, features.millimetres)
        self.adaptive = model.window if isinstance(model.window, Adaptive) else None
        # Mory's own model has to match eq. 17, for which it matters where in its cell a voxel lies.
        # A volume's cells hold enough voxels to average that out.
        self.centred = model.loss == "l2" and not self.adaptive and features.shape[0] == 1
        self.matrix = self.quantiser.matrix(self.variance)
        if self.adaptive:
            self.least = in_voxels(self.adaptive.min_scale or 0, features.millimetres)
            # The smoothest functions of the features: their averages outline a density.
            self.components = np.linalg.eigh(self.quantiser.matrix(2.0))[1][:, -COMPONENTS:].T

    def grids(self, features: FeatureImage) -> list[Grid]:
        if self.centred:  # centred sums lack the cell's blur, and remove a variance of 1/12
            return [Grid.of(features, self.sigmas[0]).widened(1 / 8 + 1 / 12)]
        if self.rough:
            return [Grid.of(features, sigma, 0.9, 3) for sigma in self.sigmas]
        # Histograms of a few voxels each cost far more than they tell, so narrow windows get coarser cells.
        # Mory's model keeps the coarsest that stay about 2% from eq. 17; a volume's hold more voxels.
        least = 1 if self.model.loss == "log" else 1.6 if features.shape[0] == 1 else 1.3
        return [Grid.of(features, sigma, min(max(sigma / 5, least), 1.6)) for sigma in self.sigmas]

    def cell_sums(
        self, features: FeatureImage, labels: Array, grid: Grid, box: Box, origin: tuple[int, ...] = (0, 0, 0)
    ) -> Array:
        offsets = 2 if self.centred and max(grid.cell) > 1 else 0
        return cell_histograms(features.values[0], labels, self.quantiser.size, grid, box, origin, offsets)

    def cost_in(self, part: Subvolume, features: FeatureImage, totals: Array, out: Array) -> None:
        xp, codes = namespace(out), features.values[0]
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

    def region_errors(self, features: FeatureImage, labels: Array, overall: Array) -> Patch:
        self.centred, xp = False, namespace(labels)  # centring is for two regions
        part = self.whole_by_regions(features, labels, len(overall), axis=0)
        fallback = xp.asarray(overall, np.float32)[..., None, None, None]

        def errors(patches: list[Patch]) -> Array:
            grid, box, counts, _ = patches[0]
            histograms = self._completed(self._best(patches) if self.adaptive else counts, fallback)
            table = self._errors(histograms, mix(histograms, 1, self.matrix))
            return table if self.adaptive else self._outer(table, grid, box, box)

        patch, use = in_cells(part, overall.shape, xp, errors)
        self._tiled(part, use, False)
        return patch

    def _tiled(self, part: Subvolume, use: Callable[[Box, list[Patch]], None], threads: bool) -> None:
        def estimate(grid: Grid, keep: Box) -> Patch:
            """Return the windowed histograms; for one window, as far out as the outer one looks."""
            keep = keep if self.adaptive else grid.grown(keep)
            box = grid.grown(keep)
            sums = part.sums(grid, box)
            return Patch(grid, keep, grid.blur(centred(sums) if self.centred else sums, box, keep))

        floats = (10 if self.centred or self.adaptive else 6) * self.quantiser.size
        tiled(part, floats, 1 if self.adaptive else 2, estimate, use, threads)

    def _outer(self, table: Array, grid: Grid, box: Box, keep: Box) -> Array:
        """Return a table under the outer window of eq. 17."""
        outer = grid.widened(-1 / 12 - 1 / 6) if self.centred else grid
        ones = namespace(table).ones(table.shape[-3:], np.float32)
        return outer.blur(table, box, keep) / outer.blur(ones, box, keep)

    def _completed(self, counts: Array, overall: Array) -> Array:
        """Turn windowed counts into histograms that sum to 1; an absent region takes its global one."""
        xp = namespace(counts)
        if self.centred:  # centring can leave a count under 0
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
        probes = np.concatenate([np.ones((1, self.quantiser.size)), self.components, self.components**2])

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
