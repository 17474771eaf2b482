"""The bank of features: six scales on a pyramid, of which a tile at a time is in memory.

Each scale starts from the one before, on as coarse a grid as it can bear. A grid keeps only what the next
starts from: the smoothed components, their local extremes, and the energies that make texture.

Saved models depend on every number here. To change one, raise `classifier.VERSION` and keep the old bank.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from ..compute import share_out, to_host
from ..compute.blocks import active_blocks, by_boxes, padded, part_of, readable, sizes, use_blocks, whole_grid
from ..core.boxes import within
from ..core.feature_image import FeatureImage
from ..image import Array, Box
from ..terms.multiscale import Derivatives, Dilated, Smoothed, dilated
from .shading import surface

SCALES = 6  # scale s has a sigma of 2**s
_TEXTURED = 3  # the finest scales, whose energies are pooled two and three scales up
_MOST_SHAPED = 4  # channels, beyond which only their mean has derivatives
_RIM = 2  # voxels
_TILE = {2: 160_000, 3: 600_000}  # voxels, by the number of axes; with many channels, fewer
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 2, 0, -1 / 2], [-1 / 3, 2 / 3, -1 / 3]], np.float32)
LEVEL, DETAIL, SHAPE = range(3)


class Columns(NamedTuple):
    """For each feature, what fitting needs to know of it.

    Attributes:
        kind: LEVEL moves with the image's offset, DETAIL is linear and does not, and SHAPE is the rest.
        component: The mixture of channels that it is of. The first is their mean.
        scale: The size of what it responds to.
        reach: The size of the surroundings that it sees.
        made_at: The scale on whose grid it lies.
    """

    kind: Array
    component: Array
    scale: Array
    reach: Array
    made_at: Array


class _Group(NamedTuple):
    fields: Array
    kind: int
    scale: int
    reach: int
    each: int = 1  # fields for each component


class PyramidLevel(NamedTuple):
    """A level of the pyramid, whose cells are `steps` voxels long."""

    scales: list[int]
    steps: tuple[int, ...]
    spacing: tuple[float, ...]
    shape: tuple[int, ...]

    @property
    def cells(self) -> int:
        """Their number."""
        return math.prod(self.shape)

    def halo(self) -> tuple[int, ...]:
        """Return how far the last of its features reaches."""
        smooth = extreme = farthest = np.zeros(3, int)
        for scale in self.scales:
            smoothing, pooling, dilation, closing, _ = (each.halo(self.spacing) for each in _filters(scale))
            smooth = smooth + smoothing
            extreme = extreme + dilation if scale > 0 else smooth
            farthest = np.maximum(
                np.maximum(smooth + 1, extreme + closing), (farthest + pooling) * (scale > 1)
            )
        return tuple(farthest.tolist())


class _Filters(NamedTuple):
    """Those of one scale. The first three go on from the scale before."""

    smoothing: Smoothed
    pooling: Smoothed
    dilation: Dilated
    closing: Dilated
    derivatives: Derivatives


@cache
def _filters(scale: int) -> _Filters:
    sigma = 2.0**scale
    smoothing = Smoothed(0.87 * sigma if scale else sigma)
    return _Filters(
        smoothing, Smoothed(sigma / 2), Dilated(max(sigma / 2, 2)), Dilated(sigma), Derivatives(sigma)
    )


@dataclass(frozen=True)
class Bank:
    """The features of images that have these axes and channels."""

    ndim: int
    channels: int
    rgb: bool

    @property
    def mixture(self) -> Array:
        """The components: grey and two opponent colours, or the mean and each channel."""
        if self.rgb or self.channels == 1:
            return _OPPONENTS if self.rgb else np.ones((1, 1), np.float32)
        return np.vstack([np.full(self.channels, 1 / self.channels), np.eye(self.channels)]).astype(
            np.float32
        )

    def grids(self, shape: tuple[int, ...], spacing: tuple[float, ...]) -> list[PyramidLevel]:
        """Return the levels. An image finer than the first scale is smoothed and halved until it is not."""
        first = min(math.floor(math.log2(min(spacing[-self.ndim :]) / 0.301)), 0)

        def steps_at(scale: int) -> tuple[int, ...]:
            steps = [2 ** max(math.floor(math.log2(0.6 * 2.0**scale / side)), 0) for side in spacing]
            return (1,) * (3 - self.ndim) + tuple(steps[-self.ndim :])

        return [
            PyramidLevel(
                list(scales),
                steps,
                tuple(side * step for side, step in zip(spacing, steps, strict=True)),
                tuple(-(-n // step) for n, step in zip(shape, steps, strict=True)),
            )
            for steps, scales in groupby(range(first, SCALES), steps_at)
        ]

    def filtered(
        self, image: FeatureImage, scales: list[int], emit: bool, carry: bool
    ) -> tuple[list[_Group], list[Array]]:
        """Return the features of some scales if `emit`, and what the next scale starts from if `carry`."""
        count, size = len(self.mixture), 3 * self.ndim - 1
        smooth, extremes, rest = np.split(image.values, [count, count + 2])
        energies = dict(zip(_pooled_after(scales[0] - 1), rest.reshape(-1, size, *image.shape), strict=True))
        shaped = count if emit and not self.rgb and self.channels <= _MOST_SHAPED else 1
        groups = []

        def on(values: Array) -> FeatureImage:
            return replace(image, values=values)

        for scale in scales:
            (smoothing, pooling, dilation, closing, derivatives), before = _filters(scale), smooth
            smooth = smoothing.channels(on(smooth))
            if scale < 0:
                continue
            signed = np.concatenate([smooth[:1], -smooth[:1]])
            extremes = dilation.channels(on(extremes)) if scale else signed
            if scale > 1:
                energies = {s: pooling.channels(on(fields)) for s, fields in energies.items()}
            if emit or scale < _TEXTURED:
                shapes = derivatives.channels(on(smooth[:shaped]))
            if emit:
                groups += [_Group(smooth, LEVEL, scale, scale), _Group(before - smooth, DETAIL, scale, scale)]
                groups.append(_Group(shapes, SHAPE, scale, scale, 4))
                if scale:
                    closed = closing.channels(on(-extremes))
                    groups += [
                        _Group(f, SHAPE, scale, scale, 2) for f in (extremes - signed, closed + signed)
                    ]
                textured = (s for s in energies if scale - s > 1)
                groups += [_Group(self._texture(energies[s]), SHAPE, s, scale - 1, 4) for s in textured]
            if scale < _TEXTURED and (carry or scale + 2 <= scales[-1]):
                tensor = derivatives.orientations(on(smooth[:1]), self.ndim)
                energies[scale] = np.concatenate(
                    [np.maximum(shapes[1:2], 0), np.maximum(-shapes[3:4], 0), tensor]
                )
            energies = {s: fields for s, fields in energies.items() if s in _pooled_after(scale)}
        return groups, [smooth, extremes, *energies.values()] * carry

    def _texture(self, pooled: Array) -> Array:
        """Return the strengths of dark and bright ridges, and the structure tensor's size and anisotropy."""
        diagonal, rest = pooled[2 : 2 + self.ndim], pooled[2 + self.ndim :]
        trace = diagonal.sum(axis=0)
        deviator = ((diagonal - trace / self.ndim) ** 2).sum(axis=0) + 2 * (rest**2).sum(axis=0)
        return np.stack([pooled[0], pooled[1], trace, np.sqrt(deviator)])


def _pooled_after(scale: int) -> range:
    """Return the scales whose energies are still needed."""
    return range(max(scale - 2, 0), min(scale + 1, _TEXTURED))


@cache
def columns_of(bank: Bank) -> Columns:
    """Return what each of a bank's features is."""
    voxel = FeatureImage(np.zeros((len(bank.mixture), 1, 1, 1), np.float32))
    groups, _ = bank.filtered(voxel, [*range(SCALES)], emit=True, carry=False)
    rows = [
        (g.kind, i // g.each, g.scale, g.reach, g.reach + (g.reach > g.scale))
        for g in groups
        for i in range(len(g.fields))
    ]
    return Columns(*np.array(rows).T)


Reader = Callable[[Box], FeatureImage]
"""Returns a box of an image's components, in host memory."""


def normalised(bank: Bank, image: FeatureImage, zero: Array, unit: Array, shading: Array) -> Reader:
    """Return the reader of an image whose channels have these zeros, units and weights of shading."""
    values, valid = readable(image.values), readable(image.valid)

    def read(box: Box) -> FeatureImage:
        part, usable = to_host(part_of(values, box)), None
        exact = np.result_type(part.dtype, np.float32)
        part = part - zero.astype(exact).reshape(-1, 1, 1, 1)
        for channel, weights in zip(part, shading, strict=True):
            if weights.any():
                channel -= surface(weights, np.ogrid[box], image.shape)
        part *= (1 / unit).astype(exact).reshape(-1, 1, 1, 1)
        if valid is not None:
            outer, inner = padded(box, (2 * _RIM,) * 3, image.shape)
            usable = to_host(part_of(valid, outer))
            part, usable = np.where(usable[inner], part, 0), _without_rim(usable, image.spacing)[inner]
        part = part.clip(-1e3, 1e3, out=part).astype(np.float32, copy=False)
        return FeatureImage(
            part if len(part) == 1 else np.einsum("kc,czyx->kzyx", bank.mixture, part), usable
        )

    return read


def _without_rim(valid: Array, spacing: tuple[float, ...]) -> Array:
    """Leave out the edge of a field of view, which fades and would pass for a ridge. Slivers stay."""
    grown = partial(dilated, reaches=[min(int(_RIM / side), _RIM) for side in spacing])
    return valid & ((inner := ~grown(~valid)) | ~grown(inner))


@dataclass(frozen=True, eq=False)
class FeaturePyramid:
    """The features of one image.

    Attributes:
        read: The image.
        starts: What each grid after the first starts from. The last field is the share of valid voxels.
        kept: The features of the levels that are a tile or two, which were at hand on the way.
    """

    bank: Bank
    grids: list[PyramidLevel]
    read: Reader
    starts: list[Array]
    kept: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, bank: Bank, image: FeatureImage, read: Reader) -> FeaturePyramid:
        """Go through an image once, from the finest grid to the coarsest."""
        self = cls(bank, bank.grids(image.shape, image.spacing), read, [])
        is_small = self.grids[0].cells <= 2 * _TILE[2]
        for level, grid in enumerate(self.grids[1:]):
            last = self.grids[level].scales[-1]
            count = len(bank.mixture) + 2 * (last >= 0) + (3 * bank.ndim - 1) * len(_pooled_after(last)) + 1
            rule = partial(self.by_tiles, partial(self._next_start, level), count, self.shrink(level))
            if (is_small or self.grids[level].cells <= _TILE[2]) and active_blocks() is None:
                size = np.count_nonzero(np.isin(columns_of(bank).made_at, self.grids[level].scales))
                self.kept[level] = np.empty((size, *self.grids[level].shape), np.float32)
            self.starts.append(by_boxes((count, *grid.shape), np.float32, rule, self.shrink(level)))
        return self

    def ratios(self, level: int) -> list[int]:
        """Return by how much each axis shrinks from a level to the next: 1 or 2."""
        return [b // a for a, b in zip(self.grids[level].steps, self.grids[level + 1].steps, strict=True)]

    def shrink(self, level: int) -> int:
        """Return by how much the number of cells does."""
        return math.prod(self.ratios(level))

    def tiles(self, box: Box, weight: int = 1) -> Iterator[Box]:
        """Halve a box until its parts are tiles. Each of its cells stands for `weight` that are read."""
        most = min(max(self.grids[0].cells // 12, _TILE[2]), _TILE[self.bank.ndim])
        lengths, most = sizes(box), most // math.ceil(len(self.bank.mixture) / 3)
        if math.prod(lengths) * weight <= most or max(lengths) < 16:
            yield box
            return
        axis = int(np.argmax(np.divide(lengths, (1, 1, 1.5))))  # long rows are faster
        middle = box[axis].start + lengths[axis] // 2
        for half in (slice(box[axis].start, middle), slice(middle, box[axis].stop)):
            yield from self.tiles((*box[:axis], half, *box[axis + 1 :]), weight)

    def by_tiles(self, make: Callable[[Box], Array], count: int, weight: int, box: Box) -> Array:
        """Return `count` fields in a box, which are made for each tile in parallel."""
        out, tiles = np.empty((count, *sizes(box)), np.float32), [*self.tiles(box, weight)]

        def fill(first: int, last: int) -> None:
            for tile in tiles[first:last]:
                out[:, *within(tile, box)] = make(tile)

        share_out(fill, len(tiles), len(tiles), at_once=max(len(tiles) // 6, 2))  # a tile is 150 B a voxel
        return out

    def _filtered(
        self, level: int, box: Box, emit: bool, carry: bool
    ) -> tuple[Array, list[Array], Array | None]:
        """Return what `Bank.filtered` does, in a box, and where that is valid."""
        grid = self.grids[level]
        outer, inner = padded(box, grid.halo(), grid.shape)
        if level:
            start = part_of(self.starts[level - 1], outer)
            values, valid = start[:-1], start[-1] > 0
        else:
            values, valid = (image := self.read(outer)).values, image.valid
        valid = None if valid is None or valid.all() else valid
        groups, carried = self.bank.filtered(
            FeatureImage(values, valid, grid.spacing), grid.scales, emit, carry
        )
        features = np.concatenate(
            [fields[(..., *inner)] for fields in (values[:0], *(g.fields for g in groups))]
        )
        return (
            features,
            [fields[(..., *inner)] for fields in carried],
            None if valid is None else valid[inner],
        )

    def _next_start(self, level: int, box: Box) -> Array:
        ratios, shape = self.ratios(level), self.grids[level].shape
        fine = tuple(
            slice(s.start * r, min(s.stop * r, n)) for s, r, n in zip(box, ratios, shape, strict=True)
        )
        features, carried, valid = self._filtered(level, fine, emit=level in self.kept, carry=True)
        if level in self.kept:
            self.kept[level][:, *fine] = features
        if valid is None:
            return np.concatenate(
                [*(_halved(f, ratios) for f in carried), np.ones((1, *sizes(box)), np.float32)]
            )
        share = _halved(valid[None].astype(np.float32), ratios)
        inverse = 1 / np.maximum(share, np.float32(1e-3))
        return np.concatenate([*(_halved(f * valid, ratios) * inverse for f in carried), share])

    def features(self, tile: Box) -> list[tuple[Box, Array]]:
        """Return for each level the cells that a tile lies among, and their (F, Z, Y, X) features."""
        found, box = [], tile
        for level, grid in enumerate(self.grids):
            if level:
                axes = zip(box, self.ratios(level - 1), grid.shape, strict=True)
                box = tuple(
                    s if r == 1 else slice(max(s.start - 1, 0) // 2, min(s.stop // 2 + 1, n))
                    for s, r, n in axes
                )
            fields = part_of(self.kept.get(level), box)
            found.append(
                (box, self._filtered(level, box, emit=True, carry=False)[0] if fields is None else fields)
            )
        return found

    def interpolated(self, features: list[tuple[Box, Array]], points: Array, nearest: bool) -> Array:
        """Return the (F, n) features of a tile at (3, n) voxels in it."""
        found = []
        for grid, (box, fields) in zip(self.grids, features, strict=True):
            corners = []
            for at, step, part, n in zip(points, grid.steps, box, sizes(box), strict=True):
                place = ((at + 0.5) / step - 0.5 - part.start).clip(0, n - 1)
                low, share = place.astype(int), (place % 1).astype(np.float32)
                both = [(low, 1 - share), (np.minimum(low + 1, n - 1), share)]
                corners.append(
                    both if step > 1 and not nearest else [(place.round().astype(int), np.float32(1))]
                )
            flat, out = fields.reshape(-1, math.prod(sizes(box))), np.float32(0)
            for (z, a), (y, b), (x, c) in product(*corners):
                out = out + flat.take(np.ravel_multi_index((z, y, x), sizes(box)), axis=1) * (a * b * c)
            found.append(out)
        return np.concatenate(found)

    def at(self, points: Array, nearest: bool = False) -> Array:
        """Return the (F, n) features at (3, n) voxels. Only the surroundings of those are filtered."""
        out = np.empty((len(columns_of(self.bank).kind), points.shape[1]), np.float32)
        with use_blocks(None):  # a resumed run reads other tiles, so these must not count among its steps
            for tile in self.tiles(whole_grid(self.grids[0].shape)):
                if (inside := inside_of(points, tile)).any():
                    near = points[:, inside]
                    box = tuple(slice(int(axis.min()), int(axis.max()) + 1) for axis in near)
                    out[:, inside] = self.interpolated(self.features(box), near, nearest)
        return out


def inside_of(points: Array, box: Box) -> Array:
    """Return which of (3, n) voxels lie in a box."""
    return np.all([(s.start <= at) & (at < s.stop) for at, s in zip(points, box, strict=True)], axis=0)


def _halved(fields: Array, ratios: list[int]) -> Array:
    for axis, ratio in enumerate(ratios, 1):
        if ratio > 1:
            if fields.shape[axis] % 2:
                fields = np.concatenate([fields, fields.take([-1], axis)], axis)
            even, odd = ((slice(None),) * axis + (slice(first, None, 2),) for first in (0, 1))
            fields = fields[even] + fields[odd]
    fields *= np.float32(1 / math.prod(ratios))
    return fields
