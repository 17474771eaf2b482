"""Turning the text of options into values."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

from ..errors import InputError

T = TypeVar("T")


def flag(name: str) -> str:
    """Return the option that stands for an argument, such as ``--min-size``."""
    return "--range" if name == "intensity_range" else "--" + name.replace("_", "-")


def parse(option: str, text: str, convert: Callable[[str], T], example: str) -> T:
    """Return `convert(text)`, or say what the option should look like."""
    try:
        return convert(text.strip())
    except ValueError:
        raise InputError(f"Cannot understand {flag(option)} {text}. Write it as {example}.") from None


def finite(text: str) -> float:
    """Convert a number that is neither infinite nor NaN."""
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def numbers(text: str) -> list[float]:
    """Convert ``2,0.5,0.5``."""
    return [finite(item) for item in text.split(",")]


def indices(text: str) -> list[int]:
    """Convert ``40,120``."""
    return [int(item) for item in text.split(",")]


def words(text: str) -> list[str]:
    """Convert ``pore,clay,quartz``."""
    return [word.strip() for word in text.split(",")]


def box(text: str) -> list[list[int | None]]:
    """Convert ``40:300,120:`` to a start and a stop per axis."""
    sides = (side.split(":") for side in text.split(","))
    return [[int(end) if end.strip() else None for end in (start, stop)] for start, stop in sides]


def interval(text: str) -> list[float | None]:
    """Convert ``-1000:-400``; either end may be left open."""
    low, high = text.split(":")
    return [finite(end) if end.strip() else None for end in (low, high)]


def auto_or_number(text: str) -> str | float:
    """Convert ``auto`` or a number."""
    return text if text == "auto" else finite(text)


def bandwidth(text: str) -> str | float | list[float]:
    """Convert ``auto``, a number, or a number per channel."""
    return numbers(text) if "," in text else auto_or_number(text)


def window(text: str) -> str | float | None:
    """Convert a number or ``none``; the models check ``adaptive`` and lengths such as ``2mm``."""
    return None if text == "none" else length(text)


def length(text: str) -> str | float:
    """Convert a number of voxels; the library checks lengths such as ``2mm``."""
    return text if text[-1:].isalpha() else finite(text)


def display(text: str) -> str | list[float]:
    """Convert ``-160:240``, and leave the name of a window as it is."""
    return [finite(end) for end in text.split(":")] if ":" in text else text


def index_or_name(text: str) -> int | str:
    """Convert digits to a number, and leave anything else as it is."""
    return int(text) if text.isdecimal() else text


def axis(text: str) -> int | None:
    """Convert ``none`` or a number."""
    return None if text == "none" else int(text)


def frame(text: str) -> int | str:
    """Convert ``all`` or a number."""
    return text if text == "all" else int(text)
