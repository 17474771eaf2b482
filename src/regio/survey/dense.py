"""The log-odds of one reading over the whole image, tile by tile."""

from __future__ import annotations

import itertools
import math
from functools import partial

import numpy as np

from ..compute import share_out
from ..compute.blocks import by_boxes, sizes
from ..core.boxes import meets, overlap, within
from ..fusion.network import Weights
from ..image import Array, Box
from .pyramid import Pyramid, scaled
from .tones import Tones
from .views import Look, view_sizes

_TILE, _HALO = {2: 160**2, 3: 44**3}, {2: 12, 3: 4}  # cells


def tiles(shape: tuple[int, ...], ndim: int) -> list[list[tuple[slice, slice]]]:
    """Return along each axis the cells that a tile answers for, and those that it sees."""
    axes, halo = [], _HALO[ndim]
    for n, size in zip(shape, view_sizes(shape, _TILE[ndim]), strict=True):
        ends = np.linspace(0, n, max(math.ceil(n / size - 0.25), 1) + 1).astype(int).tolist()
        axes.append(
            [(slice(a, b), slice(max(a - halo, 0), min(b + halo, n))) for a, b in itertools.pairwise(ends)]
        )
    return axes


def dense_odds(weights: Weights, pyramid: Pyramid, level: int, tones: Tones, kinds: tuple[int, ...]) -> Array:
    """Return (kinds, Z, Y, X) log-odds on a level's points: in host memory, or in chunks if the image is.

    The tiles do not depend on the chunks, so neither does the answer.
    """
    shape = (len(kinds), *pyramid[level].shape)
    make = partial(_odds_in, weights, pyramid, level, tones, kinds)
    return by_boxes(shape, np.float32, make)


def _odds_in(
    weights: Weights, pyramid: Pyramid, level: int, tones: Tones, kinds: tuple[int, ...], box: Box
) -> Array:
    steps, shape = pyramid.steps(level), pyramid[level].shape
    out = np.empty((len(kinds), *sizes(box)), np.float32)
    pairs = (
        tuple(zip(*tile, strict=True))
        for tile in itertools.product(*tiles(pyramid[level + 1].shape, pyramid.ndim))
    )
    todo = [(own, seen) for own, seen in pairs if meets(scaled(own, steps, shape), box)]

    def fill(first: int, last: int) -> None:
        for own, seen in todo[first:last]:
            look, part = (
                Look.at(weights, pyramid, level, seen, tones),
                overlap(scaled(own, steps, shape), box),
            )
            for target, kind in zip(out, kinds, strict=True):
                target[within(part, box)] = look.odds(kind)[within(part, scaled(seen, steps, shape))]

    share_out(fill, len(todo), len(todo))
    return out
