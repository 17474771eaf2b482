"""Settings as small frozen objects that turn into JSON and back."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, ClassVar

from .errors import InputError


@dataclass(frozen=True)
class Recipe:
    """A model, solver, prior or other setting. Saved settings name it by its class."""

    kinds: ClassVar[dict[str, type[Recipe]]] = {}

    def __init_subclass__(cls) -> None:
        Recipe.kinds[cls.__name__] = cls

    def _set(self, **values: Any) -> None:
        """Store checked values from `__post_init__`."""
        for name, value in values.items():
            object.__setattr__(self, name, value)


def to_json(value: Any) -> Any:
    """Return a recipe or plain value in the types that JSON has."""
    if isinstance(value, Recipe):
        return {"type": type(value).__name__} | {
            f.name: to_json(getattr(value, f.name)) for f in fields(value)
        }
    if isinstance(value, tuple | list):
        return [to_json(item) for item in value]
    return value.item() if hasattr(value, "item") else value


def from_json(value: Any) -> Any:
    """Undo `to_json`. Anything else passes through."""
    if isinstance(value, list):
        return tuple(from_json(item) for item in value)
    if not isinstance(value, Mapping):
        return value
    options = {name: from_json(item) for name, item in value.items()}
    name = options.pop("type", None)
    if not isinstance(name, str) or name not in Recipe.kinds:
        raise InputError(
            f"Settings name the unknown type {name!r}. Use one of {', '.join(sorted(Recipe.kinds))}."
        )
    try:
        return Recipe.kinds[name](**options)
    except TypeError as error:
        raise InputError(
            f"The settings of {name} are not valid ({error}). Correct or remove them."
        ) from error


def number(name: str, value: Any, low: float = 0, high: float = math.inf, *, above: bool = False) -> float:
    """Return a setting as a finite float from `low` (or `above` it) to `high`."""
    real = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not real or not low <= value <= high or (above and value == low):
        lower = f"above {low:g}" if above else f"of at least {low:g}"
        upper = f" and at most {high:g}" if high < math.inf else ""
        raise InputError(f"`{name}` is {value!r}. Give a number {lower}{upper}.")
    return float(value)


def whole(name: str, value: Any, low: int = 0) -> int:
    """Return a setting as an integer of at least `low`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < low:
        raise InputError(f"`{name}` is {value!r}. Give a whole number of at least {low}.")
    return int(value)


def one_of(name: str, value: Any, *choices: Any) -> Any:
    """Return the choice that a setting equals."""
    if getattr(value, "shape", ()) != () or value not in choices:
        raise InputError(f"`{name}` is {value!r}. Use one of {', '.join(map(repr, choices))}.")
    return choices[choices.index(value)]
