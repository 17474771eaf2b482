"""The JSON record of a run, and the settings in it that repeat the run.

A report holds no file name, path, date or header field, since any of them may identify a patient.
"""

from __future__ import annotations

import json
import platform
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import __version__
from .errors import InputError
from .io import atomic
from .result import array_of

if TYPE_CHECKING:
    from .result import Partition, Result

FORMAT_VERSION = 2

ARRAY_ARGUMENTS = ("seeds", "init", "roi", "edges", "prior")
"""The arguments of `segment` that may be arrays, which settings never hold."""
ADDED_CHANNELS = "add_channel"
"""What a run needs again if its image was several files."""

_OPTIONAL = ("clean_up", "outputs")
_OUTCOME = (
    "versions",
    "image",
    "converged",
    "stop_reason",
    "num_iter",
    "confidence",
    "alternatives",
    "warnings",
    "measurements",
)


@dataclass(frozen=True)
class Settings:
    """All that a run takes besides its image and other arrays.

    Attributes:
        segment: Arguments of `segment` in their JSON form, such as a result's ``settings``.
        read: Arguments of `read`, and the ``channel_axis`` of an npy file.
        points: Typed seeds: lists of array indices, under ``"object"`` and ``"background"``.
        split: Whether touching round parts are separated.
        needs: Which of `ARRAY_ARGUMENTS` must be given again.
        clean_up: Arguments of `regio.export.clean_up`, other than `split`.
        outputs: How outputs are written: ``ink``, ``max_faces``, ``display`` and the regions' ``names``.
        command: ``"segment"``, or ``"partition"`` if the first section holds the arguments of that.
    """

    segment: Mapping[str, Any] = field(default_factory=dict)
    read: Mapping[str, Any] = field(default_factory=dict)
    points: Mapping[str, list[list[int]]] = field(default_factory=dict)
    split: bool = False
    needs: tuple[str, ...] = ()
    clean_up: Mapping[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, Any] = field(default_factory=dict)
    command: str = "segment"

    @property
    def is_partition(self) -> bool:
        """Whether these are for `partition`."""
        return self.command == "partition"

    def identity(self) -> dict[str, Any]:
        """Return what a batch knows its work by. Sections newer than 0.1.0 count only if they are in use."""
        unused = [name for name in _OPTIONAL if not getattr(self, name)] + ["command"] * (
            not self.is_partition
        )
        return {name: value for name, value in asdict(self).items() if name not in unused}

    def to_json(self) -> dict[str, Any]:
        """Return the settings as they are saved."""
        # A series that was chosen by its description or UID would carry that into the file.
        read = {key: value for key, value in self.read.items() if key != "series" or isinstance(value, int)}
        return {
            "format_version": FORMAT_VERSION,
            **({"command": self.command} if self.is_partition else {}),
            "settings": dict(self.segment),
            "read": read,
            "points": dict(self.points),
            "split": self.split,
            "needs": list(self.needs),
            **{name: dict(getattr(self, name)) for name in _OPTIONAL if getattr(self, name)},
        }


def save_settings(path: str | PathLike[str], settings: Settings | Mapping[str, Any]) -> None:
    """Write `Settings`, or a result's ``settings``, for `load_settings` and ``--settings``."""
    _write(path, (settings if isinstance(settings, Settings) else Settings(settings)).to_json())


def save_report(
    path: str | PathLike[str], result: Result | Partition, settings: Settings, table: Mapping[str, Any] | None
) -> None:
    """Write the settings of a run together with its outcome.

    Args:
        path: The JSON file.
        result: The result, whose resolved settings replace ``settings.segment``.
        settings: What the run was given.
        table: The parts, from `regio.export.measure`; None if they were not measured. Of a partition,
            its `regio.export.region_sizes`.
    """
    from importlib.metadata import version

    geometry = result.geometry
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "scikit-image")}
    outcome = {
        "settings": dict(result.settings),
        "versions": {"regio": __version__, "python": platform.python_version(), **libraries},
        "image": {name: getattr(geometry, name) for name in ("shape", "axes", "spacing", "units")},
        "converged": result.converged,
        "stop_reason": result.stop_reason,
        "num_iter": result.num_iter,
        "confidence": result.confidence,
        "alternatives": getattr(result, "alternatives", ()),
        "warnings": result.warnings,
        "measurements": {"voxels": int((array_of(result) != 0).sum())}
        if table is None
        else _measurements(table),
    }
    _write(path, settings.to_json() | outcome)


def _measurements(table: Mapping[str, Any]) -> dict[str, Any]:
    # JSON has no NaN.
    columns = {name: [x if x == x else None for x in column.tolist()] for name, column in table.items()}
    if "region" in columns:
        del columns["name"]  # It may come from a file's header.
        return {
            "regions": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        }
    size = "area" if "area" in columns else "volume"
    return {
        "voxels": sum(columns["voxels"]),
        size: sum(columns[size]),
        "num_parts": len(columns["label"]),
        "parts": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
    }


def load_settings(path: str | PathLike[str]) -> Settings:
    """Read a report, saved settings, or a result's ``settings`` dumped as JSON.

    Raises:
        InputError: If the file is none of these, or comes from a newer regio.
    """
    name = repr(Path(path).name)
    try:
        saved = json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise InputError(f"Cannot read the settings {name}: {error.strerror}. Check the name.") from error
    except ValueError as error:
        raise InputError(f"{name} is not valid JSON ({error}). Correct it, or save it again.") from error
    if not isinstance(saved, dict):
        raise InputError(f"{name} holds no settings. Pass a file that --report wrote.")
    if "format_version" not in saved and "settings" not in saved:
        saved = {"settings": saved}
    if saved.get("format_version", FORMAT_VERSION) not in (1, FORMAT_VERSION):
        raise InputError(
            f"{name} has the format version {saved['format_version']!r}, and this regio reads "
            f"the numbers 1 to {FORMAT_VERSION}. Upgrade regio, or correct it."
        )
    _check(name, {key: saved[key] for key in saved.keys() - {"format_version", *_OUTCOME}}, _SECTIONS)
    command = saved.get("command", "partition" if "count" in saved.get("settings", {}) else "segment")
    _check(name, saved.get("settings", {}), dict.fromkeys(_arguments_of(command), lambda _: True))
    for section, rules in (("read", _READ_ARGUMENTS), ("clean_up", CLEAN_UP), ("outputs", OUTPUT_OPTIONS)):
        _check(name, saved.get(section, {}), rules)
    _check(
        name, saved.get("points", {}), dict.fromkeys(("object", "background"), _list_of(_list_of(_is(int))))
    )
    return Settings(
        saved.get("settings", {}),
        saved.get("read", {}),
        saved.get("points", {}),
        saved.get("split", False),
        tuple(saved.get("needs", ())),
        saved.get("clean_up", {}),
        saved.get("outputs", {}),
        command,
    )


def _write(path: str | PathLike[str], content: dict[str, Any]) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"{max(keys, key=keys.count)!r} is given twice")
    return entries


def _arguments_of(command: str) -> list[str]:
    from inspect import signature

    from . import api

    not_settings = ("image", "seeds", "init", "roi", "callback")
    return [name for name in signature(getattr(api, command)).parameters if name not in not_settings]


def _check(name: str, entries: Mapping[str, Any], rules: Mapping[str, Callable[[Any], bool]]) -> None:
    for key, value in entries.items():
        if key not in rules:
            raise InputError(f"{name} has the unknown entry {key!r}. Use one of {', '.join(rules)}.")
        if not rules[key](value):
            raise InputError(f"In {name}, {key!r} cannot be {value!r:.60}. Correct or remove it.")


def _is(*types: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in types


def _list_of(rule: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(map(rule, value))


_SECTIONS = {
    "settings": _is(dict),
    "read": _is(dict),
    "points": _is(dict),
    "split": _is(bool),
    "needs": _list_of((*ARRAY_ARGUMENTS, ADDED_CHANNELS).__contains__),
    "command": ("segment", "partition").__contains__,
    **dict.fromkeys(_OPTIONAL, _is(dict)),
}
CLEAN_UP = {
    **dict.fromkeys(("diameter", "shrink", "grow"), _is(int, float, str)),
    **dict.fromkeys(("drop_border", "fill_slices"), _is(bool)),
    "keep_largest": _is(int),
}
OUTPUT_OPTIONS = {
    "ink": _is(bool),
    "max_faces": _is(int),
    "names": _list_of(_is(str)),
    "display": lambda value: type(value) is str or _list_of(_is(int, float))(value),
}
_READ_ARGUMENTS = {
    "series": _is(int, str),
    "frame": lambda value: type(value) is int or value == "all",
    "channel": _is(int),
    "axes": _is(str),
    "channel_axis": _is(int, type(None)),
    "spacing": _list_of(_is(int, float)),
    "units": _is(str),
}
