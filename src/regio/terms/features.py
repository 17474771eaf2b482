"""An image's values as features: centred and scaled, so that nothing later depends on their units."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..compute import LANES, kernel, lane, namespace, team, teams
from ..compute.blocks import blockwise, over_blocks, stored, value_range
from ..core.configuration import Configuration
from ..core.feature_image import FeatureImage, as_channel, channel_of
from ..core.filters import neighbours_along
from ..core.sampling import sample_voxels
from ..image import Array

_TAIL = 0.0025  # the share of voxels at either end that does not set the scale
_FAR = 1.5  # in scaled units: beyond this, a lone voxel is a hot pixel


@dataclass(frozen=True)
class Features(Configuration):
    """What the regions are told apart by. A subclass defines `channels`, and `halo` if they are filters.

    Attributes:
        is_lab: Whether the image is taken for RGB, and the first channel is its lightness.
        is_plain: Whether they are the image's own values or colours, which previews can make for themselves.
    """

    is_lab: ClassVar[bool] = False
    is_plain: ClassVar[bool] = False

    @property
    def replace_image(self) -> bool:
        """Whether prompts see these, and not the image's own values or colours."""
        return not (self.is_plain or self.is_lab)

    def check(self, values: Array, rgb: bool) -> None:
        """Refuse an image that has no such features."""

    def halo(self, spacing: tuple[float, ...]) -> tuple[int, ...]:
        """Return how many voxels away, along Z, Y and X, a value can affect a feature."""
        return (0, 0, 0)

    def channels(self, image: FeatureImage) -> Array:
        """Return the (C, Z, Y, X) features of an image's own values, or of any block of them."""
        return image.values

    def unscaled(self, image: FeatureImage) -> Array:
        """Return `channels` of a whole image, which may be in chunks."""
        return stored(
            blockwise(
                lambda values, valid: self.channels(replace(image, values=values, valid=valid)),
                image.values,
                image.valid,
                halo=self.halo(image.spacing),
            )
        )

    def of(self, image: FeatureImage, robust: bool = True) -> FeatureImage:
        """Return the features of an image, centred and scaled. If `robust`, hot pixels are clipped."""
        values = self.unscaled(image)
        sample = sample_voxels(values, image.valid).astype(np.float64)
        scales = [_Scale.of(channel_of(values, c), row, image.valid, robust) for c, row in enumerate(sample)]
        zeros, units = [scale.centre for scale in scales], [scale.unit for scale in scales]
        if self.is_lab:  # distances in Lab mean something, so its channels share one scale
            scales = [scale._replace(gain=scale.unit / (max(units) or 1)) for scale in scales]
            units = [max(units)] * len(units)
        values = blockwise(partial(_scaled, scales), values, image.valid)
        zeros, units = self._in_own_units(zeros, units, sample)
        return replace(image, values=values, zeros=tuple(zeros), units=tuple(unit or 1.0 for unit in units))

    def _in_own_units(
        self, zeros: list[float], units: list[float], sample: Array
    ) -> tuple[list[float], list[float]]:
        return zeros, units

    def to_json(self) -> Any:
        return vars(type(self)).get("alias") or super().to_json()


@dataclass(frozen=True)
class Raw(Features):
    """The image's own values."""

    alias, is_plain = "raw", True

    def unscaled(self, image: FeatureImage) -> Array:
        return image.values


@dataclass(frozen=True)
class Standardised(Raw):
    """The same, but a bandwidth is given in each channel's standard deviations."""

    alias = "standardised"

    def _in_own_units(
        self, zeros: list[float], units: list[float], sample: Array
    ) -> tuple[list[float], list[float]]:
        spreads = np.array([row.std() or unit or 1.0 for row, unit in zip(sample, units, strict=True)])
        return ((zeros - sample.mean(axis=1)) / spreads).tolist(), (units / spreads).tolist()


@kernel
def _rescale(first: int, last: int, out: Array, values: Array, centre: float, factor: float) -> None:
    for row in range(first + team(), last, teams()):
        for x in range(lane(), out.shape[1], LANES):
            out[row, x] = np.float32((np.float64(values[row, x]) - centre) * factor)


class _Scale(NamedTuple):
    """A channel is centred, divided by its `span`, held within `limits`, and multiplied by `gain`."""

    centre: float
    span: float
    limits: tuple[float, float] | None = None
    gain: float = 1.0

    @classmethod
    def of(cls, values: Array, sample: Array, valid: Array | None, robust: bool) -> _Scale:
        sample = np.sort(sample)
        low, high = float(sample[int(_TAIL * len(sample))]), float(sample[-1 - int(_TAIL * len(sample))])
        low, high = value_range(values, valid) if low == high else (low, high)
        scale = cls(low / 2 + high / 2, high - low)
        # The range of all voxels is quicker to find than that of the valid ones, and usually settles it.
        ranges = (value_range(values, usable) for usable in ([None] if valid is None else [None, valid]))
        if not robust or any(
            np.abs(np.subtract(ends, scale.centre)).max() <= _FAR * scale.span for ends in ranges
        ):
            return scale
        # Rare values count if they fill two voxels along every axis, as a small object does.
        solid = over_blocks(
            lambda _, *block: _solid_range(_scaled([scale], *block)[0]),
            as_channel(values),
            valid,
            halo=(1, 1, 1),
        )
        return scale._replace(limits=(min(-_FAR, *(r[0] for r in solid)), max(_FAR, *(r[1] for r in solid))))

    @property
    def shrink(self) -> float:
        return 1.0 if self.limits is None else (self.limits[1] - self.limits[0]) / (2 * _FAR)

    @property
    def unit(self) -> float:
        """What a step of 1 is in the channel's own values, before the gain; 0 if it is flat."""
        return self.span * self.shrink


def _scaled(scales: list[_Scale], values: Array, valid: Array | None) -> Array:
    xp = namespace(values)
    if values.dtype.kind == "b" or values.dtype.char in "eg":
        values = values.astype(np.float64 if values.dtype.char == "g" else np.float32)
    features = xp.empty(values.shape, np.float32)
    for scale, channel, out in zip(scales, values, features, strict=True):
        rows = xp.ascontiguousarray(channel).reshape(-1, values.shape[-1])
        factor = np.float64(1 / scale.span if scale.span else 0)
        _rescale(len(rows), out.reshape(rows.shape), rows, np.float64(scale.centre), factor)
        if valid is not None:
            xp.copyto(out, 0, where=~valid)
        if scale.limits is not None:
            xp.clip(out, *scale.limits, out=out)
            out /= np.float32(scale.shrink)
        if scale.gain != 1:
            out *= np.float32(scale.gain)
    return features


def _solid_range(values: Array) -> tuple[float, float]:
    """Return the least and the greatest level that two voxels along every axis all reach."""

    def solid(extreme: Any) -> Array:
        found = values
        for axis, n in enumerate(values.shape):
            found = extreme(*neighbours_along(found, axis)) if n > 1 else found
        return found

    return float(solid(namespace(values).maximum).min()), float(solid(namespace(values).minimum).max())
