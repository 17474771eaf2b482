"""One look at a box of cells: the log-odds of each kind of object, and what the network thinks of them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..fusion.grids import resized, smoothed
from ..fusion.network import Trace, Weights, fuse
from ..image import Array, Box
from .cues import DETAILS, ViewCues, read_cues
from .pyramid import Pyramid
from .tones import Census, Tones

KINDS = ("thin", "small", "large")
TERMS = 1 + DETAILS  # outputs for each kind: an offset, and a weight for each detail
OPINIONS = 8  # outputs whose means judge the view: see `Look.opinions`
VIEW = {2: 68**2, 3: 22**3}  # cells


@dataclass(frozen=True, eq=False)
class Look:
    """The network's outputs on the cells of a view."""

    cues: ViewCues
    outputs: Array

    @classmethod
    def at(
        cls,
        weights: Weights,
        pyramid: Pyramid,
        level: int,
        view: Box,
        tones: Tones,
        trace: Trace | None = None,
    ) -> Look:
        """Look at a box of the cells at one zoom."""
        cues = read_cues(pyramid, level, view, tones)
        return cls(cues, fuse(weights, cues.fields, tones.facts, trace))

    def odds(self, kind: int) -> Array:
        """Return the log-odds of one of the KINDS, on the view's points."""
        terms = resized(self.outputs[kind * TERMS : (kind + 1) * TERMS], self.cues.details.shape[1:])
        terms[1:] *= self.cues.details
        return terms.sum(axis=0)

    @property
    def opinions(self) -> Array:
        """Logits: for each kind, of its Dice against what a person would mean, then against all such things
        in the view; and that the image is empty. Last comes the logarithm of the objects' thickness."""
        return self.outputs[-OPINIONS:].reshape(OPINIONS, -1).mean(axis=1)


def overview_level(pyramid: Pyramid) -> int:
    """Return the coarsest zoom worth a look: the first at which the whole image is under half a view."""
    level = 0
    while math.prod(pyramid[level + 1].shape) > VIEW[pyramid.ndim] / 2:
        level += 1
    return level


def view_sizes(shape: tuple[int, ...], cells: float) -> list[int]:
    """Return the sides of the squarest box of so many cells that a grid has room for."""
    sizes = [0, 0, 0]
    for rank, axis in enumerate(np.argsort(shape, kind="stable")):
        sizes[axis] = min(shape[axis], math.ceil(cells ** (1 / (3 - rank)) - 1e-6))
        cells /= sizes[axis]
    return sizes


def busiest(census: Census, coarser: Array | None, shape: tuple[int, ...], cells: float) -> tuple[Box, Array]:
    """Return the view that holds most detail, and the map of that for the next finer zoom.

    A finer census may pass over a lone object, which the coarser ones have seen.
    """
    activity = np.sqrt(smoothed(census.activity[None]))
    activity /= activity.mean() + np.float32(1e-12)
    if coarser is not None:
        activity += np.float32(0.5) * resized(coarser, activity.shape[1:])
    sizes, sums = view_sizes(shape, cells), activity[0].astype(np.float64)
    for size, n, m in zip(sizes, shape, sums.shape, strict=True):
        # A tapered window puts what it finds in its middle.
        offsets = ((np.arange(m) + 0.5) * n / m - _starts(size, n, m)[:, None]) / size
        window = np.sqrt(np.maximum(offsets * (1 - offsets), 0))
        window /= window.sum(axis=1, keepdims=True) + 1e-12
        sums = np.einsum("im,m...->...i", window, sums)
    places = zip(np.unravel_index(sums.argmax(), sums.shape), sizes, shape, activity.shape[1:], strict=True)
    starts = [(int(_starts(size, n, m)[place]), size) for place, size, n, m in places]
    return tuple(slice(start, start + size) for start, size in starts), activity


def _starts(size: int, n: int, m: int) -> Array:
    return np.unique(np.rint(np.linspace(0, n - size, min(math.ceil(4 * n / size), m))))
