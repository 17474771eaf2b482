"""Settings as frozen dataclasses. msgspec checks each field against its type, and turns it into JSON's."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta

from ..errors import InputError

AUTO = "auto"
_MOST = sys.float_info.max

Auto: TypeAlias = Literal["auto"]
Finite: TypeAlias = Annotated[float, Meta(ge=-_MOST, le=_MOST, description="a number")]
Positive: TypeAlias = Annotated[float, Meta(gt=0, le=_MOST, description="a number above 0")]
NonNegative: TypeAlias = Annotated[float, Meta(ge=0, le=_MOST, description="a number of at least 0")]
Share: TypeAlias = Annotated[float, Meta(ge=0, le=1, description="a number of at least 0 and at most 1")]
Natural: TypeAlias = Annotated[int, Meta(ge=0, description="a whole number of at least 0")]
Count: TypeAlias = Annotated[int, Meta(ge=1, description="a whole number of at least 1")]


@dataclass(frozen=True)
class Configuration:
    """A model, solver, search or other setting. Saved settings name it by its class.

    Attributes:
        alias: The word that stands for one with all its defaults, such as ``"parzen"``.
    """

    alias: ClassVar[str | None] = None
    kinds: ClassVar[dict[str, type[Configuration]]] = {}

    def __init_subclass__(cls) -> None:
        Configuration.kinds[cls.__name__] = cls

    def __post_init__(self) -> None:
        self.__dict__.update(validated_fields(self))

    def to_json(self) -> Any:
        """Return what `from_json` makes the same of."""
        return {"type": type(self).__name__} | {f.name: to_json(getattr(self, f.name)) for f in fields(self)}


def to_json(value: Any) -> Any:
    """Return a configuration or a plain value in the types that JSON has."""
    if isinstance(value, Configuration):
        return value.to_json()
    if isinstance(value, tuple | list):
        return [to_json(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def from_json(value: Any) -> Any:
    """Undo `to_json`. Lists and NumPy's arrays become tuples."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | range):
        return tuple(from_json(item) for item in value)
    if not isinstance(value, Mapping):
        return value
    name, kinds = value.get("type"), Configuration.kinds
    if not isinstance(name, str) or name not in kinds:
        raise InputError(f"Settings name the unknown type {name!r}. Use one of {', '.join(sorted(kinds))}.")
    try:
        return kinds[name](**{key: from_json(item) for key, item in value.items() if key != "type"})
    except TypeError as error:
        raise InputError(
            f"The settings of {name} are not valid ({error}). Correct or remove them."
        ) from error


def validated_fields(settings: Any) -> dict[str, Any]:
    """Return the fields of a dataclass that are not at their defaults, as their types ask."""
    types, values = _types(type(settings)), vars(settings)  # type: ignore[arg-type]
    given = (f.name for f in fields(settings) if f.init and values[f.name] is not f.default)
    return {name: validated(name, values[name], types[name]) for name in given}


def validated(name: str, value: Any, kind: Any) -> Any:
    """Return a value as the first type of a union that admits it, or say what would be admitted."""
    if kind is Any:
        return value
    plain, options = from_json(value), _options(kind)
    for option in options:
        if not _is_configuration(option):
            try:
                return msgspec.convert(plain, option, strict=option is not bool)
            except msgspec.ValidationError:
                continue
        if isinstance(plain, option):
            return plain
        if isinstance(plain, str) and plain in (aliases := _aliases(option)):
            return aliases[plain]()
    *others, last = (word for option in options for word in _described(option))
    raise InputError(f"`{name}` is {value!r}. Use {', '.join(others)}{' or ' * bool(others)}{last}.")


@cache
def _types(cls: type) -> dict[str, Any]:
    return get_type_hints(cls, include_extras=True)


def _options(kind: Any) -> tuple[Any, ...]:
    """Return the members of a union. ``Annotated[Any, T]`` is checked as T, and is anything to mypy."""
    if get_origin(kind) is Annotated and get_args(kind)[0] is Any:
        kind = get_args(kind)[1]
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def _is_configuration(option: Any) -> bool:
    return isinstance(option, type) and issubclass(option, Configuration)


def _aliases(base: type) -> dict[str, type[Configuration]]:
    kinds = Configuration.kinds.values()
    return {alias: kind for kind in kinds if issubclass(kind, base) and (alias := vars(kind).get("alias"))}


def _described(option: Any) -> list[str]:
    origin, arguments = get_origin(option), get_args(option)
    if _is_configuration(option):
        kinds = [name for name, kind in Configuration.kinds.items() if issubclass(kind, option)]
        # A base class and its private helpers are only there to be derived from.
        return [
            *map(repr, _aliases(option)),
            *(f"{name}(...)" for name in kinds[1:] or kinds if name[0] != "_"),
        ]
    if origin is Annotated:
        return [arguments[-1].description]
    if origin is Literal or option in (bool, NoneType):
        return [*map(repr, arguments or ((True, False) if option is bool else (None,)))]
    return [f"a value of the type {getattr(option, '__name__', option)}"]
