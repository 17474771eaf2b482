"""The discriminant: one hidden layer, from the features to a log-likelihood for each region.

The hidden layer is linear in the features. So each grid's share of it is summed on that grid, and only
the sums are interpolated: a coarse feature costs next to nothing.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..compute import host_kernel
from ..compute.blocks import sizes
from ..compute.products import add_product
from ..image import Array, Box

_SLAB = 2048  # voxels whose hidden layer stays in the cache
ONE, BEND, NEAR, FAR = map(np.float32, (1, 0.3, 0.75, 0.25))


class Network(NamedTuple):
    """Each matrix has its bias as a last column.

    Attributes:
        gains: (F,), which bring the features to where `squashed` bends them.
        hidden: (H, F + 1).
        output: (K, H + 1).
    """

    gains: Array
    hidden: Array
    output: Array

    def logits(self, rows: Array) -> Array:
        """Return the (K, n) log-likelihoods of (F, n) features."""
        hidden = product(self.hidden, squashed(rows, self.gains))
        return product(self.output, np.maximum(hidden, 0))

    def dense(self, features: list[tuple[Box, Array]], ratios: list[list[int]]) -> Array:
        """Return the same for all of a tile, from a pyramid's `features` and `ratios`."""
        stop, last = len(self.gains), len(ratios)
        coarse = np.empty((0, 1, 1, 1), np.float32)
        for level, (box, fields) in reversed([*enumerate(features)]):
            own, shape = slice(stop - len(fields), stop), sizes(box)
            stop, flat = own.start, fields.reshape(-1, math.prod(shape))
            # The last units see no coarse features.
            used = np.flatnonzero(self.hidden[:, stop:-1].any(axis=1)).max(initial=3) // 4 * 4 + 4
            width = used if level else len(self.hidden)
            matrix = in_fours(np.hstack([self.hidden[:width, own], self.hidden[:width, -1:] * (level == 0)]))
            places = (
                _places(box, features[level + 1][0], ratios[level])
                if level < last
                else _places(box, box, [1] * 3)
            )
            out = np.empty((width if level else len(self.output), flat.shape[1]), np.float32)
            rows, step = np.zeros((matrix.shape[1] - 1, 0), np.float32), max(_SLAB // shape[2], 1) * shape[2]
            for start in range(0, flat.shape[1], step):
                if rows.shape[1] != (count := min(step, flat.shape[1] - start)):
                    rows, hidden = (np.zeros((n, count), np.float32) for n in (len(rows), width))
                hidden[len(coarse) :] = 0
                _interpolate(hidden.reshape(width, -1, shape[2]), coarse, start // shape[2], *places)
                _squash(rows, flat, start, self.gains[own])
                add_product(hidden, matrix, rows)
                if level:
                    out[:, start : start + count] = hidden
                else:
                    _read_out(out, start, hidden, self.output)
            coarse = out.reshape(-1, *shape)
        return coarse


def in_fours(matrix: Array) -> Array:
    """Return a matrix with its bias, padded with zeros to the sides that `add_product` takes."""
    height, width = matrix.shape[0], matrix.shape[1] - 1
    out = np.zeros((height + -height % 4, width + -width % 4 + 1), np.float32)
    out[:height, :width], out[:height, -1] = matrix[:, :-1], matrix[:, -1]
    return out


def product(matrix: Array, rows: Array) -> Array:
    """Return ``matrix[:, :-1] @ rows + matrix[:, -1:]``."""
    even = in_fours(matrix)
    out = np.zeros((len(even), rows.shape[1]), np.float32)
    add_product(out, even, np.ascontiguousarray(np.pad(rows, ((0, -len(rows) % 4), (0, 0))), np.float32))
    return out[: len(matrix)]


def squashed(rows: Array, gains: Array) -> Array:
    """Return (F, n) features with a limit on each, so that none outweighs the rest on a strange image."""
    out = np.empty(rows.shape, np.float32)
    _squash(out, np.ascontiguousarray(rows), 0, gains)
    return out


@host_kernel
def _squash(out: Array, fields: Array, start: int, gains: Array) -> None:
    for f in range(len(gains)):
        source, target, gain = fields[f, start:], out[f], gains[f]
        for i in range(len(target)):
            target[i] = source[i] * gain / (ONE + BEND * abs(source[i] * gain))


@host_kernel
def _read_out(out: Array, start: int, hidden: Array, output: Array) -> None:
    for k in range(len(output)):
        target = out[k, start : start + hidden.shape[1]]
        target[:] = output[k, -1]
        for h in range(0, len(hidden), 4):
            a, b, c, d, zero = hidden[h], hidden[h + 1], hidden[h + 2], hidden[h + 3], ONE - ONE
            wa, wb, wc, wd = output[k, h], output[k, h + 1], output[k, h + 2], output[k, h + 3]
            for i in range(len(target)):
                target[i] += (
                    wa * max(a[i], zero) + wb * max(b[i], zero) + wc * max(c[i], zero) + wd * max(d[i], zero)
                )


def _places(box: Box, coarse: Box, ratios: list[int]) -> tuple[Array, Array, int]:
    """Return for each plane and row its nearest and next cell; and the first column, or -1 if X is whole."""
    found = []
    for part, cells, ratio in zip(box[:2], coarse, ratios, strict=False):
        at = np.arange(part.start, part.stop)
        pair = np.stack([at // ratio, at // ratio + (2 * (at % 2) - 1) * (ratio - 1)], axis=1)
        found.append(pair.clip(cells.start, cells.stop - 1) - cells.start)
    return found[0], found[1], box[2].start - 2 * coarse[2].start if ratios[2] > 1 else -1


@host_kernel
def _interpolate(out: Array, coarse: Array, first: int, planes: Array, rows: Array, column: int) -> None:
    """Fill (H, rows, X) from a grid of half the size. A cell is 3/4 of its nearest, and 1/4 of the next."""
    width = coarse.shape[3]
    line, doubled = np.empty(width + 2, np.float32), np.empty(2 * width, np.float32)
    inner, shifted = line[1:], doubled[max(column, 0) :] if column >= 0 else line[1:]
    for h in range(len(coarse)):
        for row in range(out.shape[1]):
            z, y = planes[(first + row) // len(rows)], rows[(first + row) % len(rows)]
            a, b, c, d = (
                coarse[h, z[0], y[0]],
                coarse[h, z[0], y[1]],
                coarse[h, z[1], y[0]],
                coarse[h, z[1], y[1]],
            )
            for x in range(width):
                inner[x] = NEAR * (NEAR * a[x] + FAR * b[x]) + FAR * (NEAR * c[x] + FAR * d[x])
            if column >= 0:
                line[0], line[width + 1] = line[1], line[width]
                for x in range(width):
                    doubled[2 * x] = NEAR * line[x + 1] + FAR * line[x]
                    doubled[2 * x + 1] = NEAR * line[x + 1] + FAR * line[x + 2]
            target = out[h, row]
            for x in range(len(target)):
                target[x] = shifted[x]
