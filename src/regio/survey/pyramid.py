"""An image's features at zooms that double, and which features those are."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..compute import LANES, kernel, lane, namespace, on_gpu, share_out, team, teams
from ..compute.blocks import by_boxes, part_of, value_range
from ..core.feature_image import FeatureImage
from ..core.sampling import gathered, sample_voxels
from ..image import Array, Box

LUMINANCE = np.array([0.3, 0.59, 0.11])
_DRAWN = 4096  # pairs of voxels
_SLAB = 1 << 18  # voxels whose features are held at once, so that they stay in the cache
_FAR = np.float32(1e4)  # no sum of such values overflows
ZERO, EIGHTH = np.float32(0), np.float32(0.125)
MASKED = ROUGH = False  # each variant of a kernel replaces these


@dataclass(frozen=True, eq=False)
class Projection:
    """The map from an image's values to one or three features: ``matrix @ (values - centre)``.

    The first feature, the *tone*, is the mixture of channels that varies most between nearby places, such as
    a stain's density. It rises with brightness. The other two are what colour is left.

    Attributes:
        centre: The median of each channel.
        matrix: (features, channels).
        unit: What a step of 1 in the tone is, in the image's own values.
    """

    centre: Array
    matrix: Array
    unit: float

    @classmethod
    def fit(cls, image: FeatureImage, rgb: bool) -> Projection:
        """Fit to the valid voxels of an image's own values."""
        sample = np.sort(sample_voxels(image.values, image.valid, _DRAWN).astype(np.float64))
        tail = sample.shape[1] // 200
        centre, spans = np.median(sample, axis=1), sample[:, -1 - tail] - sample[:, tail]
        if not spans.any():
            spans = np.array(
                [_farthest(*pair, image.valid) for pair in zip(image.values, centre, strict=True)]
            )
        unit = float(spans.max()) or 1.0
        # Three channels of like range may be a picture in floats or in 16 bits.
        rgb = rgb or (image.channels == 3 and unit < 20 * spans.min())
        gains = np.full(len(spans), 1 / unit) if rgb else 1 / np.where(spans > 0, spans, np.inf)
        if image.channels == 1:
            return cls(centre, gains[None], unit)
        light = LUMINANCE / np.linalg.norm(LUMINANCE) if rgb else np.ones(len(gains)) / len(gains) ** 0.5
        scatter = _shared_scatter(image, centre, gains)
        scatter += np.outer(light, light) * (0.25 * abs(np.trace(scatter)) + 1e-12)
        axes = np.linalg.eigh(scatter)[1].T[::-1][:3]
        axes *= np.where(axes @ light < 0, -1, 1)[:, None]
        return cls(centre, np.pad(axes * gains, ((0, 3 - len(axes)), (0, 0))), unit)

    def least(self, image: FeatureImage) -> Projection:
        """Return the tone alone if the other features only repeat it, as in grey that is stored as RGB."""
        if len(self.matrix) == 1:
            return self
        sample = np.einsum(
            "kc,cn->kn", self.matrix, sample_voxels(image.values, image.valid, _DRAWN) - self.centre[:, None]
        )
        sizes = np.linalg.eigvalsh(np.einsum("in,jn->ij", sample, sample))
        if not sizes[1] < 1e-9 * sizes[2]:
            return self
        low, high = np.sort(sample[0])[[sample.shape[1] // 200, -1 - sample.shape[1] // 200]]
        return replace(self, matrix=self.matrix[:1] / ((high - low) or 1))

    def features(self, values: Array, valid: Array | None) -> Array:
        """Return (C, Z, Y, X) values as features. With `valid` they are 0 outside it, and it comes last."""
        xp, masked = namespace(values), valid is not None
        if values.dtype.kind == "b" or values.dtype.char in "eg":
            values = values.astype(np.float64 if values.dtype.char == "g" else np.float32)
        values = xp.ascontiguousarray(values)
        out = xp.empty((len(self.matrix) + masked, *values.shape[1:]), np.float32)
        rows = [array.reshape(len(array), -1, array.shape[-1]) for array in (out, values)]
        usable = xp.ascontiguousarray(valid).reshape(rows[0].shape[1:]) if masked else rows[0][0]
        terms = xp.asarray(self.matrix), xp.asarray(self.centre)
        _project.given(MASKED=masked)(rows[0].shape[1], *rows, usable, *terms)
        return out


def _farthest(channel: Array, centre: float, valid: Array | None) -> float:
    low, high = value_range(channel, valid)
    return max(high - centre, centre - low)


def _shared_scatter(image: FeatureImage, centre: Array, gains: Array) -> Array:
    """Return the covariance of differences between places, as far as two neighbours share it: no noise."""
    indices = scattered(image.shape, 2 * _DRAWN, (1, 1, 2))
    values = (gathered(image.values, indices).T - centre).T * gains[:, None, None, None]
    if image.valid is not None:
        values = np.where(gathered(image.valid, indices), values, np.nan)
    pairs = values[..., ::2], values[..., min(1, values.shape[-1] - 1) :: 2]
    scatter = np.zeros((image.channels,) * 2)
    for axis in (1, 2, 3):
        a, b = (np.nan_to_num(np.diff(each, axis=axis)).reshape(image.channels, -1) for each in pairs)
        if sizes := np.sort(size := (a * a + b * b).sum(axis=0))[len(size) * 9 // 10 :][:1].sum():
            a = a * sizes / np.maximum(size, sizes)  # so that a few strong edges do not decide
        scatter += np.einsum("in,jn->ij", a, b)
    return scatter + scatter.T


def scattered(shape: tuple[int, ...], count: float, runs: tuple[int, ...]) -> list[Array]:
    """Return indices along each axis for about `count` voxels, in evenly spread runs of neighbours."""
    runs = tuple(min(run, n) for run, n in zip(runs, shape, strict=True))
    indices: list[Array] = [np.zeros(0)] * 3
    left, order = count / math.prod(runs), sorted(range(3), key=lambda axis: shape[axis] // runs[axis])
    for rank, axis in enumerate(order):
        n, run = shape[axis], runs[axis]
        share = (left / math.prod(shape[later] // runs[later] for later in order[rank:])) ** (1 / (3 - rank))
        number = min(max(round(share * (n // run)), 1), n // run)
        starts = ((np.arange(number) + 0.5) * n / number - run / 2 + 0.5).astype(np.intp).clip(0, n - run)
        indices[axis], left = (starts[:, None] + np.arange(run)).ravel(), left / number
    return indices


@kernel
def _project(
    first: int, last: int, out: Array, values: Array, valid: Array, matrix: Array, centre: Array
) -> None:
    for row in range(first + team(), last, teams()):
        for k in range(matrix.shape[0]):
            for x in range(lane(), out.shape[2], LANES):
                out[k, row, x] = ZERO
            for c in range(matrix.shape[1]):
                middle, gain = centre[c], matrix[k, c]
                for x in range(lane(), out.shape[2], LANES):
                    term = np.float32((np.float64(values[c, row, x]) - middle) * gain)
                    if MASKED:
                        term = term if valid[row, x] else ZERO
                    out[k, row, x] += min(max(term, -_FAR), _FAR)
        if MASKED:
            for x in range(lane(), out.shape[2], LANES):
                out[matrix.shape[0], row, x] = np.float32(valid[row, x])


@kernel
def _halve(first: int, last: int, out: Array, source: Array, step_z: int, step_y: int, step_x: int) -> None:
    """Write the means of blocks. If ROUGH, the first field's mean deviation within them comes last."""
    for item in range(first + team(), last, teams()):
        z, y = item // out.shape[2], item % out.shape[2]
        near, top = z * step_z, y * step_y
        far, low = min(near + step_z, source.shape[1]) - 1, min(top + step_y, source.shape[2]) - 1
        for c in range(source.shape[0]):
            for x in range(lane(), out.shape[3], LANES):
                i, j = np.uint64(x * step_x), np.uint64(min(x * step_x + step_x, source.shape[3]) - 1)
                p, q = source[c, near, top, i], source[c, near, top, j]
                r, s = source[c, near, low, i], source[c, near, low, j]
                t, u, v, w = p, q, r, s
                if far > near:
                    t, u = source[c, far, top, i], source[c, far, top, j]
                    v, w = source[c, far, low, i], source[c, far, low, j]
                mean = EIGHTH * (p + q + r + s + t + u + v + w)
                out[c, z, y, x] = mean
                if ROUGH:  # noqa: SIM102, it is settled when the kernel is compiled
                    if c == 0:
                        spread = abs(p - mean) + abs(q - mean) + abs(r - mean) + abs(s - mean)
                        spread += abs(t - mean) + abs(u - mean) + abs(v - mean) + abs(w - mean)
                        out[source.shape[0], z, y, x] = EIGHTH * spread


def halved(fields: Array, steps: tuple[int, ...], rough: bool = False) -> Array:
    """Return the means of (C, Z, Y, X) fields over blocks of one or two voxels along each axis."""
    xp = namespace(fields)
    grid = [-(-n // step) for n, step in zip(fields.shape[1:], steps, strict=True)]
    out = xp.empty((len(fields) + rough, *grid), np.float32)
    _halve.given(ROUGH=rough)(grid[0] * grid[1], out, xp.ascontiguousarray(fields), *steps, work=fields.size)
    return out


def scaled(box: Box, steps: tuple[int, ...], shape: tuple[int, ...]) -> Box:
    """Return the voxels of a finer grid that a box of blocks holds."""
    return tuple(slice(s.start * k, min(s.stop * k, n)) for s, k, n in zip(box, steps, shape, strict=True))


class Level(NamedTuple):
    """The image at one zoom.

    Attributes:
        shape: Its grid.
        block: The voxels that one of its points averages, along each axis.
        fields: (features [+ 1] + 1, Z, Y, X): the features times the share of valid voxels, that share if
            any is not valid, and the tone's roughness at full size. None at full size itself.
    """

    shape: tuple[int, ...]
    block: tuple[int, ...]
    fields: Array | None


class Pyramid:
    """Levels from full size down, each made when it is first asked for.

    An axis is halved once the finer ones have caught up with its spacing.
    """

    def __init__(self, image: FeatureImage, projection: Projection) -> None:
        self.image, self.projection = image, projection
        self.ndim = 3 if min(image.shape) > 1 else 2
        self._levels = [Level(image.shape, (1, 1, 1), None)]

    def steps(self, level: int) -> tuple[int, ...]:
        """Return how many of a level's points, along each axis, make one of the next."""
        shape, block, _ = self[level]
        sides = [
            k * side if n > 1 else math.inf
            for n, k, side in zip(shape, block, self.image.spacing, strict=True)
        ]
        return tuple(2 if side < 1.5 * min(sides) else 1 for side in sides)

    def __getitem__(self, level: int) -> Level:
        while len(self._levels) <= level:
            self._levels.append(self._coarser(len(self._levels) - 1))
        return self._levels[level]

    def _coarser(self, level: int) -> Level:
        (shape, block, _), steps = self[level], self.steps(level)
        grid = tuple(-(-n // step) for n, step in zip(shape, steps, strict=True))
        count = len(self.projection.matrix) + (self.image.valid is not None) + 1
        fields = by_boxes((count, *grid), np.float32, partial(self._reduced, level, count), math.prod(steps))
        return Level(grid, tuple(k * step for k, step in zip(block, steps, strict=True)), fields)

    def _reduced(self, level: int, count: int, box: Box) -> Array:
        shape, steps = self[level].shape, self.steps(level)
        sizes = [s.stop - s.start for s in box]
        slabs = min(math.prod(sizes) * math.prod(steps) // _SLAB, sizes[1])
        if level or slabs < 2 or on_gpu(self.image.values):
            return halved(self.read(level, scaled(box, steps, shape)), steps, not level)
        out = np.empty((count, *sizes), np.float32)

        def fill(first: int, last: int) -> None:
            for slab in range(first, last):
                low, high = (k * sizes[1] // slabs for k in (slab, slab + 1))
                rows = box[0], slice(box[1].start + low, box[1].start + high), box[2]
                out[:, :, low:high] = halved(self.read(0, scaled(rows, steps, shape)), steps, True)

        share_out(fill, slabs, slabs)
        return out

    def read(self, level: int, box: Box) -> Array:
        """Return a box of a level's fields. At full size they have no roughness."""
        if level:
            return part_of(self[level].fields, box)
        return self.projection.features(part_of(self.image.values, box), part_of(self.image.valid, box))

    def unweighted(self, fields: Array) -> tuple[Array, Array | None]:
        """Return the mean features in some of a level's fields, and the share of valid voxels or None."""
        count = len(self.projection.matrix)
        if self.image.valid is None:
            return fields[:count], None
        return fields[:count] / namespace(fields).maximum(fields[count], np.float32(1e-6)), fields[count]
