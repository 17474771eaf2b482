"""Which values are shown as black and as white."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from ..errors import InputError

CT_WINDOWS = {
    "soft-tissue": (-160.0, 240.0),
    "lung": (-1350.0, 150.0),
    "bone": (-500.0, 1300.0),
    "brain": (0.0, 80.0),
    "liver": (-45.0, 105.0),
}
"""The usual windows, from black to white, in Hounsfield units."""

Display: TypeAlias = str | Sequence[float] | None


def limits_of(display: str | Sequence[float]) -> tuple[float, float]:
    """Return the values of black and white, given them or the name of a CT window."""
    match CT_WINDOWS.get(display) if isinstance(display, str) else tuple(display):
        case (low, high) if None not in (low, high) and low < high:
            return float(low), float(high)
    raise InputError(f"`display` is {display!r}. Give a low and a high value, or {', '.join(CT_WINDOWS)}.")
