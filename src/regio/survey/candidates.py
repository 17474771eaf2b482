"""Readings of an image, each a zoom, a sign and a kind of object, and what their masks are like."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..compute import host_kernel, share_out
from ..compute.blocks import sizes
from ..fusion.network import Weights
from ..image import Array, Box
from .pyramid import Pyramid, halved
from .tones import Census, Tones
from .views import KINDS, TERMS, VIEW, Look, busiest, overview_level

SIGNS = (1, -1)
MEASURES, _SOLIDITY = 32, 23  # their number, and the place of one
_THRESHOLD_NATS = 12  # between the two levels
ZERO, ONE = np.float32(0), np.float32(1)


class Candidate(NamedTuple):
    """One reading.

    Attributes:
        level: Of the pyramid.
        kind: Its index in KINDS.
        tones: With its sign.
        contrast: The step in tone across its boundary, in the view.
        measures: (MEASURES,), from which it is ranked.
        alike: The Dice of its mask against that of each kind, in the view.
        view: The cells that were looked at.
        look: What was seen there.
    """

    level: int
    kind: int
    tones: Tones
    contrast: float
    measures: Array
    alike: Array
    view: Box
    look: Look

    @property
    def solidity(self) -> float:
        """The mask's mean share of the cells that it meets: 1/2 for a line that is one point wide."""
        return (float(self.measures[_SOLIDITY]) + 3) / 4

    def at_threshold(self) -> Candidate:
        """Return the candidate with Otsu's threshold in place of the network's log-odds."""
        split, outputs = self.tones.splits[0], np.zeros_like(self.look.outputs)
        outputs[self.kind * TERMS] = (self.look.cues.tone - split.level) * (_THRESHOLD_NATS / split.gap)
        return self._replace(contrast=split.gap, look=replace(self.look, outputs=outputs))


def proposals(weights: Weights, pyramid: Pyramid) -> Iterator[list[Candidate]]:
    """Yield the candidates of each zoom, from the coarsest: for each of the SIGNS, all the KINDS."""
    top, activity = overview_level(pyramid), None
    for level in range(top, -1, -1):
        census, shape = Census(pyramid, level), pyramid[level + 1].shape
        view, activity = busiest(census, activity, shape, VIEW[pyramid.ndim])
        yield _at_zoom(weights, pyramid, level, top, view, census)


def _at_zoom(
    weights: Weights, pyramid: Pyramid, level: int, top: int, view: Box, census: Census
) -> list[Candidate]:
    seen = math.prod(sizes(view)) / math.prod(pyramid[level + 1].shape)
    place = [level == top, level == 0, min(top - level, 5) / 3, max(math.log(seen), -6) / 3]
    found: list[list[Candidate]] = [[], []]

    def propose(first: int, last: int) -> None:
        for k in range(first, last):
            tones = census.tones(SIGNS[k])
            look = Look.at(weights, pyramid, level, view, tones)
            described = enumerate(zip(*_described(look, tones, pyramid.steps(level), place), strict=True))
            found[k] = [
                Candidate(level, kind, tones, float(step), measures, alike, view, look)
                for kind, (step, measures, alike) in described
            ]

    share_out(propose, 2, 2)
    return found[0] + found[1]


@host_kernel
def _decided(odds: Array) -> Array:
    """Return for each row where it is positive, and then how doubtful that is: about the chance of error."""
    out = np.empty((2 * len(odds), odds.shape[1]), np.float32)
    for k in range(len(odds)):
        source, inside, doubt = odds[k], out[k], out[len(odds) + k]
        for i in range(len(source)):
            x = abs(source[i])
            inside[i] = ONE if source[i] > ZERO else ZERO
            doubt[i] = ONE / (np.float32(2) + x * (ONE + x * (np.float32(0.5) + x * np.float32(0.25))))
    return out


@host_kernel
def _steps(shares: Array, tone: Array, valid: Array) -> Array:
    """Return the sums over neighbours of each mask's step squared, times the tone's, and of that squared."""
    sums = np.zeros((3, len(shares)))
    depth, height, width = tone.shape
    for k in range(len(shares)):
        own, both, other = ZERO, ZERO, ZERO
        for dz, dy, dx in ((1, 0, 0), (0, 1, 0), (0, 0, 1)):
            for z in range(depth - dz):
                for y in range(height - dy):
                    a, b = shares[k, z, y], shares[k, z + dz, y + dy, dx:]
                    p, q = tone[z, y], tone[z + dz, y + dy, dx:]
                    u, v = valid[z, y], valid[z + dz, y + dy, dx:]
                    for x in range(width - dx):
                        step, rise = (b[x] - a[x]) * u[x] * v[x], (q[x] - p[x]) * u[x] * v[x]
                        own, both, other = own + step * step, both + step * rise, other + rise * rise
        sums[0, k], sums[1, k], sums[2, k] = own, both, other
    return sums


def _described(look: Look, tones: Tones, steps: tuple[int, ...], place: list[float]) -> tuple[Array, ...]:
    """Return the contrast and the measures of each kind's mask, and the Dice between them."""
    cues, count = look.cues, len(KINDS)
    odds = np.stack([look.odds(kind) for kind in range(count)])
    fields = halved(_decided(odds.reshape(count, -1)).reshape(-1, *odds.shape[1:]), steps)
    edges, both, change = _steps(fields[:count], cues.tone, cues.valid) + 1e-9
    shares, doubts = (fields * cues.valid).reshape(2, count, -1)
    area, cells = shares.sum(axis=1) + 0.1, cues.valid.sum() + 1
    shared = np.einsum("in,jn->ij", shares, shares)
    alike = (2 * shared + 0.1) / (np.add.outer(*[shared.diagonal()] * 2) + 0.1)
    contrast, opinions = both / (edges + 0.1), look.opinions.astype(np.float64).clip(-8, 8)
    inward = cues.fields[-1].ravel()
    columns = [
        *np.eye(count),
        *place,
        *tones.facts[[0, 1, 4, 6, 7, 9, 13]],
        opinions[:3] / 2,
        opinions[3:6] / 2,
        opinions[6] / 3,
        opinions[7],
        np.tanh(opinions[:3] / 2) * 2,
        np.log(area / cells) / 3 + 1,
        4 * area / cells - 1,
        np.log(doubts.sum(axis=1) / area + 1e-3).clip(None, 2) / 2 + 1,
        np.log(area / (edges + 0.1)) / 2,
        4 * shared.diagonal() / area - 3,
        np.tanh(contrast / tones.span * 2),
        np.arcsinh(contrast / tones.detail),
        3 * both / np.sqrt((edges + 0.1) * change) - 1,
        2 * (np.einsum("in,n->i", shares, inward) / area - inward.mean()),
        alike[:, 0] * 2 - 1,
        alike[:, 1] * 2 - 1,
        alike[:, 2] * 2 - 1,
        np.arcsinh(
            (np.einsum("in,n->i", shares, cues.tone.ravel()) / area - tones.quantiles[4]) / tones.span * 2
        ),
    ]
    measures = np.empty((count, MEASURES), np.float32)
    for index, column in enumerate(columns):
        measures[:, index] = column
    return contrast, measures, alike
