"""The spatial window of a local model: none, one size, or a size for each voxel."""

from __future__ import annotations

import re
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, TypeAlias

from ..errors import InputError
from ..recipes import Recipe, number, one_of
from ..units import MILLIMETRES, unit_named


@dataclass(frozen=True)
class Adaptive(Recipe):
    """A window for each voxel, by the intersection of confidence intervals (Yang, section 3).

    Attributes:
        scales: The sizes to choose from, each as a fixed window is given.
        gamma: The half-width of an interval, in standard deviations. Larger chooses wider windows.
        order: The order of the polynomial that chooses the size; by default, the model's own.
        max_filter: Give each place the largest size chosen next to it, so that windows do not shrink
            ahead of a moving contour (Yang, section 4).
        min_scale: Use no window under this size, whatever is chosen (the same section).
    """

    scales: tuple[float | str, ...] | Literal["auto"] = "auto"
    gamma: float = 2.0
    order: int | Literal["auto"] = "auto"
    _: KW_ONLY
    max_filter: bool = True
    min_scale: float | str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.scales, str) or self.scales != "auto":
            if isinstance(self.scales, str) or not hasattr(self.scales, "__len__") or not len(self.scales):
                raise InputError(f"`scales` is {self.scales!r}. Give a list of sizes, such as (4, 8, 16).")
            self._set(scales=tuple(_checked_size("scales", scale) for scale in self.scales))
        self._set(
            gamma=number("gamma", self.gamma, above=True),
            order=one_of("order", self.order, "auto", 0, 1, 2),
            max_filter=one_of("max_filter", self.max_filter, True, False),
            min_scale=None if self.min_scale is None else _checked_size("min_scale", self.min_scale),
        )

    def resolved(self, scales: tuple[float, ...], order: int) -> Adaptive:
        """Return the window with these defaults in place of ``"auto"``."""
        return replace(
            self,
            scales=scales if self.scales == "auto" else self.scales,
            order=order if self.order == "auto" else self.order,
        )


Window: TypeAlias = float | str | Adaptive | None


def checked_window(window: Any) -> Window:
    """Return a window in its plain form, or say what is wrong with it."""
    if window is None or isinstance(window, Adaptive):
        return window
    return Adaptive() if isinstance(window, str) and window == "adaptive" else _checked_size("window", window)


def _checked_size(name: str, size: Any) -> float | str:
    if not isinstance(size, str):
        return number(name, size, above=True)
    _millimetres(size)
    return size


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
