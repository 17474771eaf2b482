"""Lengths: by the names that files and users give them, and from areas and volumes."""

from __future__ import annotations

import math
from typing import Any

MILLIMETRES = {"pm": 1e-9, "angstrom": 1e-7, "nm": 1e-6, "um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}
LONG_NAMES = {
    "pm": "picometer",
    "angstrom": "angstrom",
    "nm": "nanometer",
    "um": "micrometer",
    "mm": "millimeter",
    "cm": "centimeter",
    "m": "meter",
}
_SPELLINGS = {long: short for short, long in LONG_NAMES.items()} | {
    "micron": "um",
    "\u00b5m": "um",
    "\u03bcm": "um",
    "\\u00b5m": "um",  # ImageJ writes the escape itself.
    "\u00e5": "angstrom",
    "\u00e5ngstr\u00f6m": "angstrom",
    "\\u00c5": "angstrom",
}


def unit_named(name: object) -> str | None:
    """Return the short name of a metric length, or None for anything else, inches and pixels too."""
    text = str(name).strip().lower().replace("metre", "meter")
    return text if text in MILLIMETRES else _SPELLINGS.get(text.removesuffix("s"))


def ball_radius(size: Any, ndim: int) -> Any:
    """Return the radius of the disc or ball that has this area or volume."""
    return (size / (math.pi if ndim == 2 else 4 * math.pi / 3)) ** (1 / ndim)
