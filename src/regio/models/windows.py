"""The spatial window of a local model: none, one size, or a size for each voxel."""

from __future__ import annotations

import re
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta

from ..core.configuration import AUTO, Auto, Configuration, Positive, validated
from ..core.units import MILLIMETRES, unit_named
from ..errors import InputError

Size: TypeAlias = Positive | Annotated[str, Meta(description="a length such as '2mm'")]
Order: TypeAlias = Literal["auto", 0, 1, 2]


@dataclass(frozen=True)
class Adaptive(Configuration):
    """A window for each voxel, by the intersection of confidence intervals (Yang, section 3).

    Attributes:
        scales: The sizes to choose from, each as a fixed window is given.
        gamma: The half-width of an interval, in standard deviations. Larger chooses wider windows.
        order: The order of the polynomial that chooses the size; by default, the model's own.
        max_filter: Give each place the largest size chosen next to it, so that windows do not shrink
            ahead of a moving contour (Yang, section 4).
        min_scale: Use no window under this size, whatever is chosen (the same section).
    """

    scales: (
        Auto
        | Annotated[tuple[Any, ...], Meta(min_length=1, description="a list of sizes, such as (4, 8, 16)")]
    ) = "auto"
    gamma: Positive = 2.0
    order: Order = "auto"
    _: KW_ONLY
    max_filter: bool = True
    min_scale: Size | None = None
    alias = "adaptive"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scales != AUTO:
            vars(self)["scales"] = tuple(validated("scales", scale, Size) for scale in self.scales)
        check_lengths(self.min_scale, *(() if self.scales == AUTO else self.scales))

    def resolved(self, scales: tuple[float, ...], order: Order) -> Adaptive:
        """Return the window with these defaults in place of ``"auto"``."""
        return replace(
            self,
            scales=scales if self.scales == "auto" else self.scales,
            order=order if self.order == "auto" else self.order,
        )


Window: TypeAlias = Adaptive | Size | None


def check_lengths(*sizes: object) -> None:
    """Refuse a size that is text, and no length."""
    for size in sizes:
        if isinstance(size, str):
            _millimetres(size)


def _millimetres(size: str) -> float:
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(\w+)\s*", size)
    if not found or not (unit := unit_named(found[2])) or not float(found[1]):
        raise InputError(
            f"The window {size!r} is not understood. Give a number of voxels, a length such as '2mm' or "
            "'15um', or 'adaptive'."
        )
    return float(found[1]) * MILLIMETRES[unit]


def in_voxels(size: float | str, millimetres: float | None) -> float:
    """Return a size in voxels of the finest axis, given that axis's step."""
    if not isinstance(size, str):
        return size
    if millimetres is None:
        raise InputError(
            f"The window {size!r} is a length, but the image does not say how large its voxels are. "
            "Give the window in voxels, or read a file that has spacing and units."
        )
    return _millimetres(size) / millimetres


def sigmas(window: Window, millimetres: float | None) -> list[float]:
    """Return a resolved window's sizes in voxels, from the smallest. A global model has none."""
    sizes = [] if window is None else window.scales if isinstance(window, Adaptive) else [window]
    return sorted({in_voxels(size, millimetres) for size in sizes})
