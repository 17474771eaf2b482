"""Recipes for a first guess, made from the image alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .compute import namespace
from .image import Array
from .models.filters import correlate
from .models.gaussian import paint
from .models.grids import Grid, Patch
from .models.moments import cell_moments
from .recipes import Recipe, number, one_of
from .samples import Samples, draw


@dataclass(frozen=True)
class Threshold(Recipe):
    """Otsu's threshold on the features' principal component.

    Attributes:
        of: ``"value"``, or ``"spread"``, the distance from the usual value, for regions of equal mean.
        flatten: Subtract the mean in a window of this size first, in voxels of the finest axis.
        blur: Average over a window of this size before the threshold, in voxels of the grid at hand.
    """

    of: str = "value"
    flatten: float | None = None
    blur: float = 0.0

    def __post_init__(self) -> None:
        self._set(
            of=one_of("of", self.of, "value", "spread"),
            flatten=None if self.flatten is None else number("flatten", self.flatten, above=True),
            blur=number("blur", self.blur),
        )

    def mask(self, samples: Samples) -> Array:
        """Return the voxels above the threshold."""
        field = principal_component(samples)
        if self.flatten is not None:
            field = flattened(field, samples, self.flatten)
        if self.of == "spread":
            field = abs(field - np.float32(draw(field[None], samples.valid).mean()))
        if self.blur:
            field = blurred(field, samples, self.blur)
        return field > otsu(draw(field[None], samples.valid)[0], field)


def principal_component(samples: Samples) -> Array:
    """Return the features along their direction of most variance."""
    if samples.channels == 1:
        return samples.values[0]
    direction = np.linalg.eigh(np.cov(draw(samples.values, samples.valid), bias=True))[1][:, -1]
    direction *= np.sign(direction[np.abs(direction).argmax()])
    return sum(
        channel * np.float32(weight) for channel, weight in zip(samples.values, direction, strict=True)
    )


def flattened(field: Array, samples: Samples, sigma: float) -> Array:
    """Return a field less its local mean over the valid voxels."""
    xp, grid = namespace(field), Grid.of(samples, sigma)
    side = samples.side(xp.ones(field.shape, bool))
    count, total = grid.blur(
        cell_moments(field[None], side, grid.cell, grid.whole)[:2, 0], grid.whole, grid.whole
    )
    line = xp.stack([-total / xp.maximum(count, np.float32(1e-12)), xp.ones_like(count)])
    out = xp.empty_like(field)
    paint(Patch(grid, grid.whole, line), field[None], tuple(slice(0, n) for n in field.shape), out)
    return out


def blurred(field: Array, samples: Samples, sigma: float) -> Array:
    """Return a field under a small Gaussian window, over the valid voxels."""
    xp = namespace(field)
    both = (
        field[None]
        if samples.valid is None
        else xp.stack([field * samples.valid, samples.valid.astype(np.float32)])
    )
    finest = min(side for side, n in zip(samples.spacing, field.shape, strict=True) if n > 1)
    for axis, (side, n) in enumerate(zip(samples.spacing, field.shape, strict=True)):
        if n > 1 and (reach := round(2 * sigma * finest / side)):
            taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) * side / (sigma * finest)) ** 2)
            both = correlate(both, axis + 1, taps)
            weight = np.convolve(np.ones(n), taps)[reach:-reach].reshape(-1, *[1] * (2 - axis))
            both /= xp.asarray(weight, np.float32)
    return both[0] if samples.valid is None else both[0] / xp.maximum(both[1], np.float32(1e-6))


def otsu(sample: Array, field: Array) -> float:
    """Return the threshold that leaves the least variance within two classes (Otsu 1979).

    If the sample holds one value alone, the field's own extremes decide.
    """
    ordered = np.sort(sample)
    if ordered[0] == ordered[-1]:
        return (float(field.min()) + float(field.max())) / 2
    below, count = np.cumsum(ordered - ordered.mean(dtype=np.float64))[:-1], np.arange(1.0, len(ordered))
    split = int(np.argmax(below * below / (count * count[::-1])))
    return (float(ordered[split]) + float(ordered[split + 1])) / 2
