"""The JSON record of a run, and the settings in it that repeat the run.

A report holds no file name, path, date or header field, since any of them may identify a patient.
"""

from __future__ import annotations

import json
import platform
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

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
class SavedSettings:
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


def save_settings(path: str | PathLike[str], settings: SavedSettings | Mapping[str, Any]) -> None:
    """Write `SavedSettings`, or a result's ``settings``, for `load_settings` and ``--settings``."""
    _write(path, (settings if isinstance(settings, SavedSettings) else SavedSettings(settings)).to_json())


def save_report(
    path: str | PathLike[str],
    result: Result | Partition,
    settings: SavedSettings,
    table: Mapping[str, Any] | None,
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


def load_settings(path: str | PathLike[str]) -> SavedSettings:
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
    try:
        file = msgspec.convert(
            {key: saved[key] for key in saved.keys() - {"format_version", *_OUTCOME}}, _File
        )
    except msgspec.ValidationError as error:
        raise InputError(f"{name} has an entry that is not valid ({error}). Correct or remove it.") from error
    command = file.command or ("partition" if "count" in file.settings else "segment")
    if unknown := file.settings.keys() - (known := _arguments_of(command)):
        raise InputError(f"{name} has the unknown entry {min(unknown)!r}. Use one of {', '.join(known)}.")
    read, points, clean_up, outputs = (
        saved.get(key, {}) for key in ("read", "points", "clean_up", "outputs")
    )
    return SavedSettings(file.settings, read, points, file.split, file.needs, clean_up, outputs, command)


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


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a part of the file may hold. Any entry may be left out."""


class _Read(_Section, frozen=True):
    series: int | str = 0
    frame: int | Literal["all"] = 0
    channel: int = 0
    axes: str = ""
    channel_axis: int | None = None
    spacing: tuple[float, ...] = ()
    units: str = ""


class _Points(_Section, frozen=True):
    object: tuple[list[int], ...] = ()
    background: tuple[list[int], ...] = ()


class _CleanUp(_Section, frozen=True):
    diameter: float | str = 0
    shrink: float | str = 0
    grow: float | str = 0
    drop_border: bool = False
    fill_slices: bool = False
    keep_largest: int = 0


class _Outputs(_Section, frozen=True):
    ink: bool = False
    max_faces: int = 0
    names: tuple[str, ...] = ()
    display: str | tuple[float, ...] = ""


class _File(_Section, frozen=True):
    settings: dict[str, Any] = {}
    command: Literal["segment", "partition"] | None = None
    read: _Read = _Read()
    points: _Points = _Points()
    split: bool = False
    needs: tuple[Literal["seeds", "init", "roi", "edges", "prior", "add_channel"], ...] = ()
    clean_up: _CleanUp = _CleanUp()
    outputs: _Outputs = _Outputs()


CLEAN_UP, OUTPUT_OPTIONS = _CleanUp.__struct_fields__, _Outputs.__struct_fields__
