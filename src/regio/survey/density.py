"""A tone for regions that differ in the density of their values, and hardly in their mean."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..compute import namespace
from ..compute.blocks import blockwise, stored
from ..core.feature_image import FeatureImage
from ..core.sampling import gathered
from ..fusion.grids import cell_means
from ..image import Array
from .pyramid import Projection, scattered

WAVES = 5  # cosines of the rank that outline a local histogram
_POINTS, _RUN = 60_000, {2: 20, 3: 7}
_BINS, _STANDS_OUT = 2048, 2.0


def rank_levels(sample: Array) -> Array:
    """Return the values that part a sample into 64 equal shares."""
    return np.quantile(sample, np.linspace(0, 1, 65)[1:-1]).astype(np.float32)


def rank_waves(levels: Array, field: Array, mix: Array | None = None) -> Array:
    """Return cosines of each voxel's rank, or one mixture of them.

    For any histogram they are uncorrelated and equally noisy.
    """
    xp, table = namespace(field), np.cos(np.outer(np.arange(1, WAVES + 1), np.arange(1, 128)) * np.pi / 128)
    ranks = xp.searchsorted(xp.asarray(levels), field, "left")
    ranks += xp.searchsorted(xp.asarray(levels), field, "right")
    return xp.asarray(table if mix is None else np.einsum("k,kn->n", mix, table)[None], np.float32).take(
        ranks, 1
    )


class Mapped(NamedTuple):
    """An image of one function of the tone, and the share of its local means that the tone's own explain."""

    image: FeatureImage
    by_means: float


def by_density(image: FeatureImage, projection: Projection, wanted: bool = False) -> Mapped | None:
    """Return the function of the tone whose local mean varies most, if it stands out or is `wanted`."""
    run = _RUN[3 if min(image.shape) > 1 else 2]
    indices = scattered(image.shape, _POINTS, (run,) * 3)
    valid = None if image.valid is None else gathered(image.valid, indices)
    tone = projection.features(gathered(image.values, indices), valid)[0]
    valid, grid = (
        np.ones(tone.shape, bool) if valid is None else valid,
        tuple(max(n // run, 1) for n in tone.shape),
    )
    if (whole := cell_means(valid, grid) > 0.99).sum() < 16:
        return None
    levels = rank_levels(tone[valid][::13])
    # The tone has a range of about 1 around 0, so a table is quicker than ranking each voxel.
    table = rank_waves(levels, np.linspace(-1, 1, _BINS, dtype=np.float32))
    waves = table.take(
        ((tone.clip(-1, 1) + 1) * np.float32((_BINS - 1) / 2) + np.float32(0.5)).astype(np.intp), 1
    )
    means = cell_means(np.concatenate([waves, tone[None]]), grid)[:, whole].astype(np.float64)
    means -= means.mean(axis=1, keepdims=True)
    scatter = np.einsum("in,jn->ij", means, means)
    sizes, axes = np.linalg.eigh(scatter[:WAVES, :WAVES])
    mix = axes[:, -1] * np.sign(axes[np.abs(axes[:, -1]).argmax(), -1])
    # The share of each one's variance that the means of blocks keep.
    by_tone = scatter[-1, -1] / (tone[valid][::7].var() + 1e-30)
    by_waves = sizes[-1] / (np.einsum("k,kn->n", mix, waves[:, valid][:, ::7]).var() + 1e-30)
    if not (wanted or (by_waves > _STANDS_OUT * by_tone and sizes[-1] > _STANDS_OUT * sizes[-2])):
        return None
    values = stored(blockwise(partial(_mixed, projection, levels, mix), image.values))
    return Mapped(
        replace(image, values=values),
        (mix @ scatter[:WAVES, -1]) ** 2 / (sizes[-1] * scatter[-1, -1] + 1e-30),
    )


def _mixed(projection: Projection, levels: Array, mix: Array, values: Array) -> Array:
    return rank_waves(levels, projection.features(values, None)[0], mix)
