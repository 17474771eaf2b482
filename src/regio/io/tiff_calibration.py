"""ImageJ's calibration of values, by which it also keeps signed 16-bit data."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..image import Array
from .header import unsupported

_POLYNOMIALS, _NONE, _OPTICAL_DENSITY = range(4), 20, 21
# By ImageJ's numbers for the functions of Analyze > Calibrate.
_CURVES: dict[int, Callable[..., Array]] = {
    4: lambda x, a, b: a * np.exp(b * x),
    5: lambda x, a, b: a * x**b,
    6: lambda x, a, b: a * np.where(x > 0, np.log(b * x), -1000),
    7: lambda x, a, b, c, d: d + (a - d) / (1 + (x / c) ** b),
    8: lambda x, a, b, c, d: np.where(x > a, b * (x - a) ** c * np.exp((a - x) / d), 0),
    9: lambda x, a, b, c: a + b * np.log(x - c),
    10: lambda x, a, b, c, d: np.where((a <= x) & (x < d), c * ((x - a) / (d - x)) ** (1 / b), 0),
    11: lambda x, a, b, c: a * np.exp(-b * x) + c,
    12: lambda x, a, b, c, d: a + (b - a) * np.exp(-((x - c) ** 2) / (2 * d**2)),
    13: lambda x, a, b, c: a * (1 - np.exp(-b * x)) + c,
}


def calibration_table(path: Path, metadata: dict[str, Any], page: tifffile.TiffPage) -> Array | None:
    """Return what ImageJ measures for each stored value, or None if that is the value itself."""
    function = metadata.get("cf", _NONE)
    if function == _NONE or page.dtype not in (np.uint8, np.uint16):
        return None
    stored = np.arange(2**page.bitspersample, dtype=float)
    coefficients = [float(metadata[name]) for name in map("c{}".format, range(5)) if name in metadata]
    if function == _OPTICAL_DENSITY:
        light = stored[-1] - stored if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE else stored
        values = np.log10(stored[-1] / np.maximum(light, 0.5))
    elif not coefficients:
        return None
    elif function in _POLYNOMIALS:
        values = np.polyval(coefficients[function + 1 :: -1], stored)
    elif curve := _CURVES.get(function):
        with np.errstate(all="ignore"):
            values = curve(stored, *coefficients[: curve.__code__.co_argcount - 1])
    else:
        raise unsupported(
            path, f"has ImageJ's calibration function {function}", "Convert it to 32 bits there"
        )
    if metadata.get("zeroclip"):
        values = np.maximum(values, 0)
    is_whole = (values == np.rint(values)).all() and values.min() >= -(2**15) and values.max() < 2**15
    with np.errstate(over="ignore"):
        return values.astype(np.int16 if is_whole else np.float32)
