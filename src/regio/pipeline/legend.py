"""The name and the colour of each region."""

from __future__ import annotations

import colorsys
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..errors import InputError
from ..result import Legend, Region

# Okabe and Ito's, which people with a colour deficiency tell apart.
_FIRST = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#56b4e9")


def legend_for(
    values: Sequence[int], names: Any = None, colours: Any = None, earlier: Legend | None = None
) -> Legend:
    """Return each value's entry. Names and colours map values, or list them all in order."""
    names, colours = _by_value("names", names, values), _by_value("colours", colours, values)
    legend = {}
    for value in values:
        name, colour = (earlier or {}).get(value) or (f"Region {value}", _usual_colour(value))
        if not isinstance(name := names.get(value, name), str) or not name.strip():
            raise InputError(f"The name of region {value} is {name!r}. Give it some text.")
        legend[value] = Region(name, _checked_colour(colours.get(value, colour)))
    return legend


def _by_value(what: str, given: Any, values: Sequence[int]) -> Mapping[int, Any]:
    if given is None or isinstance(given, Mapping):
        return given or {}
    if isinstance(given, str) or not isinstance(given, Iterable) or len(given := list(given)) != len(values):
        raise InputError(
            f"There are {len(values)} regions, but the {what} are {given!r:.60}. Give one for each region."
        )
    return dict(zip(values, given, strict=True))


def _usual_colour(value: int) -> Any:
    if value <= len(_FIRST):
        return _FIRST[value - 1]
    golden = (5**0.5 - 1) / 2
    return [
        round(255 * part) for part in colorsys.hsv_to_rgb(value * golden % 1, 0.45 + 0.2 * (value % 3), 0.95)
    ]


def _checked_colour(colour: Any) -> tuple[int, ...]:
    if isinstance(colour, str) and re.fullmatch("#[0-9a-fA-F]{6}", colour):
        return tuple(bytes.fromhex(colour[1:]))
    parts = list(colour) if isinstance(colour, Iterable) else []
    if len(parts) != 3 or not all(part in range(256) for part in parts):
        raise InputError(f"The colour {colour!r} is not understood. Give '#rrggbb', or three of 0 to 255.")
    return tuple(map(int, parts))
