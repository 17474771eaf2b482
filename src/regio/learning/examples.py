"""What fitting takes from a painted image: the features of its strokes, and of voxels drawn at random."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from weakref import WeakValueDictionary

import numpy as np

from ..compute import to_host
from ..compute.blocks import is_lazy, over_blocks, padded, part_of, readable, sizes, whole_grid
from ..core.feature_image import FeatureImage
from ..image import Array, Box
from ..terms.multiscale import Smoothed
from .bank import Bank, FeaturePyramid, Reader, normalised

LAG = 4.0  # between the two voxels of a pair
_DRAWN, _PAINTED = 4096, 4096  # voxels from an image: at random, and of each region's strokes
_TILES = 12  # that voxels are drawn from
_BLUR, _NOISE = Smoothed(0.7), 0.12  # the noise is in normalised units
# An image's examples last as long as a model that was fitted on them.
_known: WeakValueDictionary[bytes, Examples] = WeakValueDictionary()


def drawn(pyramid: FeaturePyramid, valid: Array | None, count: int) -> Array:
    """Return about `count` valid voxels of a few tiles, as (3, n). They come in pairs, LAG apart."""
    rng, grid, valid = np.random.default_rng(0), pyramid.grids[0], readable(valid)
    tiles = [*pyramid.tiles(whole_grid(grid.shape))]
    masks = (
        (
            tiles[i],
            np.broadcast_to(True, sizes(tiles[i])) if valid is None else to_host(part_of(valid, tiles[i])),
        )
        for i in rng.permutation(len(tiles))
    )
    chosen = [*islice(((tile, mask, n) for tile, mask in masks if (n := np.count_nonzero(mask))), _TILES)]
    total, found = sum(n for *_, n in chosen), []
    for tile, mask, n in chosen:
        picks = rng.integers(n, size=math.ceil(count / 2 * n / total))
        first = np.array(
            np.unravel_index(picks if valid is None else np.flatnonzero(mask)[picks], mask.shape)
        )
        heading = rng.normal(size=first.shape) * (np.array(mask.shape) > 1)[:, None]
        heading *= LAG / np.maximum(np.linalg.norm(heading, axis=0), 1e-9) / np.array(grid.spacing)[:, None]
        second = (first + heading.round().astype(int)).clip(0, np.array(mask.shape)[:, None] - 1)
        second = np.where(mask[tuple(second)], second, first)
        found.append(np.stack([first, second], axis=2) + np.array([s.start for s in tile])[:, None, None])
    return np.concatenate(found, axis=1).reshape(3, -1)


def thickness(regions: Array) -> float:
    """Return that of the thinnest region, from the regions of `drawn` voxels.

    As with Buffon's needle, the thinner it is, the more of its pairs cross its boundary.
    """
    pairs, sizes = regions.reshape(-1, 2), np.bincount(regions)
    crossings = np.bincount(pairs[pairs[:, 0] != pairs[:, 1]].ravel(), minlength=len(sizes))
    return float(np.min(2 / math.pi * LAG * (sizes + 1) / (crossings + 1)))


def painted(seeds: Array) -> tuple[Array, Array]:
    """Return the flat indices and the values of a bounded share of the seeds.

    The share is chosen by a hash of the index, so more strokes leave most of it as it was.
    """

    def thinned(index: Array, values: Array) -> tuple[Array, Array]:
        order = np.lexsort((index.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15), values))
        index, values = index[order], values[order]
        kept = np.arange(len(values)) - np.searchsorted(values, values) < _PAINTED
        return index[kept], values[kept]

    def joined(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        return thinned(*map(np.concatenate, zip(*parts, strict=True)))

    def in_block(box: Box, part: Array) -> tuple[Array, Array]:
        flat, found = to_host(part).ravel(), []
        for start in range(0, flat.size, 2**20):  # the indices of a whole truth would be large
            index = np.flatnonzero(flat[start : start + 2**20]) + start
            at = [i + s.start for i, s in zip(np.unravel_index(index, part.shape), box, strict=True)]
            found.append(thinned(np.ravel_multi_index(at, seeds.shape), flat[index]))
        return joined(found)

    return joined(over_blocks(in_block, seeds))


@dataclass(eq=False)
class Examples:
    """Features in two views, (2, F, n): of the image as it is, and degraded.

    Attributes:
        starts: Those of each view's `FeaturePyramid`.
        unlabelled: The features of the `drawn` voxels.
        seen: The rising flat indices of the voxels that were painted last time, and their features.
    """

    starts: list[list[Array]]
    unlabelled: Array
    seen: tuple[Array, Array]

    @classmethod
    def of(
        cls, bank: Bank, image: FeatureImage, scaling: tuple[Array, ...], index: Array
    ) -> tuple[Examples, Array]:
        """Return an image's examples, and the features at some flat indices. Only what is new is computed."""
        read = normalised(bank, image, *scaling)
        views: list[Reader] = [read, partial(_degraded, read, bank.rgb, image)]
        key = _fingerprint(bank, image, scaling)
        if self := _known.get(key):
            grids = bank.grids(image.shape, image.spacing)
            pyramids = [FeaturePyramid(bank, grids, *pair) for pair in zip(views, self.starts, strict=True)]
            (old, rows), points = self.seen, np.empty((3, 0), int)
        else:
            pyramids = [FeaturePyramid.of(bank, image, view) for view in views]
            old, rows, points = index[:0], None, drawn(pyramids[0], image.valid, _DRAWN)
        new = np.setdiff1d(index, old)
        wanted = np.hstack([points, np.unravel_index(new, image.shape)])
        unlabelled, more = np.split(np.array([p.at(wanted) for p in pyramids]), [points.shape[1]], axis=2)
        both, rows = np.r_[old, new], more if rows is None else np.concatenate([rows, more], axis=2)
        order = np.argsort(both)
        rows = rows[..., order[np.searchsorted(both, index, sorter=order)]]
        self = self or cls([p.starts for p in pyramids], unlabelled, (index, rows))
        self.seen = index, rows
        if key:
            _known[key] = self
        return self, rows


def _degraded(read: Reader, rgb: bool, whole: FeatureImage, box: Box) -> FeatureImage:
    """Return a box out of focus, with noise that depends only on a voxel's place, so that tiles agree."""
    outer, inner = padded(box, _BLUR.halo(whole.spacing), whole.shape)
    image = replace(read(outer), spacing=whole.spacing)
    image = replace(image, values=_BLUR.channels(image)).part(inner)
    z, y, x = (axis.astype(np.uint32) for axis in np.ogrid[box])
    bits = (z * np.uint32(0x9E3779B1) + y * np.uint32(0x85EBCA77)) + x * np.uint32(0xC2B2AE3D)
    for channel in image.values[: 1 if rgb else None]:  # cameras smooth the noise of colours away
        for shift, factor in ((15, 0x2C1B3C6D), (13, 0x297A2D39)):
            bits = (bits ^ (bits >> np.uint32(shift))) * np.uint32(factor)
        channel += bits.view(np.int32).astype(np.float32) * np.float32(_NOISE * 3**0.5 / 2**31)
    return image


def _fingerprint(bank: Bank, image: FeatureImage, scaling: tuple[Array, ...]) -> bytes:
    """Return what identifies an image's features; nothing for one in chunks, which is not read twice."""
    if is_lazy(image.values):
        return b""
    digest = hashlib.sha1(
        repr((bank, image.shape, image.spacing, image.values.dtype)).encode(), usedforsecurity=False
    )
    for array in (*scaling, *image.values, *([] if image.valid is None else [image.valid])):
        digest.update(np.ascontiguousarray(to_host(array)).data)
    return digest.digest()
