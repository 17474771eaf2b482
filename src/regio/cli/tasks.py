"""What one command asks for, spelt out as a task per image, each with its own files."""

from __future__ import annotations

import glob
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import io
from ..errors import InputError
from ..io.suffixes import MASK_SUFFIXES, names_zarr, suffix_keeping, suffix_of
from ..report import ADDED_CHANNELS, SavedSettings

OUTPUT_KINDS = (
    "mask",
    "membership",
    "labels",
    "overlay",
    "cutout",
    "contours",
    "mesh",
    "csv",
    "summary",
    "report",
)
TABLES = {"csv": "rows", "summary": "summary"}
"""The outputs that a batch can share, and the name of a task's rows in its record."""
NAME, REGION = "{name}", "{region}"

# What follows the input's name in a folder of outputs; {} is the suffix that suits the input.
_ENDINGS = {
    "mask": "{}",
    "membership": "_membership{}",
    "labels": "_labels{}",
    "overlay": "_overlay.png",
    "cutout": "_cutout.png",
    "contours": ".geojson",
    "mesh": ".stl",
    "csv": ".csv",
    "summary": "_summary.csv",
    "report": ".json",
}
_SUFFIXES = (*MASK_SUFFIXES, ".geojson", ".json", ".svg", ".stl", ".ply", ".obj", ".csv")


@dataclass(frozen=True)
class Request:
    """One command.

    Attributes:
        inputs: Files, folders and patterns.
        outputs: For each of `OUTPUT_KINDS` that is wanted, a file, a folder, or a name with ``{name}``.
        settings: How to read and segment.
        arrays: Files for the arguments that take arrays; these names may hold ``{name}`` too.
        machine: Arguments of `segment` that do not change its result.
        settings_files: Where the settings and the model came from, which no output may replace.
        force: Replace existing outputs.
        resume: Skip finished work even if this is no batch.
        max_memory: A limit for the whole process, such as ``2GB``.
        scheduler: The address of a Dask cluster.
    """

    inputs: Sequence[str]
    outputs: Mapping[str, str]
    settings: SavedSettings
    arrays: Mapping[str, str] = field(default_factory=dict)
    machine: Mapping[str, Any] = field(default_factory=dict)
    settings_files: Sequence[Path] = ()
    force: bool = False
    resume: bool = False
    max_memory: str | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class Task:
    """One image, or one frame of it, with the paths of its own arrays and outputs."""

    source: Path
    name: str
    settings: SavedSettings
    arrays: Mapping[str, Path]
    outputs: Mapping[str, Path]

    @property
    def added_channels(self) -> list[Path]:
        """The files that hold more channels of the image."""
        return [path for kind, path in self.arrays.items() if kind.startswith(ADDED_CHANNELS)]

    @property
    def title(self) -> str:
        """What the task is called on screen."""
        frame = self.settings.read.get("frame")
        return self.name if frame is None else f"{self.name}, frame {frame}"


@dataclass(frozen=True)
class Plan:
    """The tasks of a command; `tables` are the CSV files that they all add to."""

    tasks: list[Task]
    is_batch: bool
    tables: dict[str, Path]


def plan(request: Request) -> Plan:
    """Find the inputs and name every output."""
    sources = named_inputs(request.inputs)
    mask = request.outputs["mask"]
    is_many = len(sources) > 1 or any(map(_is_pattern, request.inputs))
    is_batch = is_many or request.settings.read.get("frame") == "all" or NAME in mask or _is_folder(mask)

    templates, tables, by_region = {}, {}, ["mesh"] * request.settings.is_partition
    for kind, text in request.outputs.items():
        if NAME not in text and (_is_folder(text) or (is_batch and not (_suffix(text) or names_zarr(text)))):
            text = str(Path(text, NAME))
            templates[kind] = text, f"_{REGION}" * (kind in by_region) + _ENDINGS[kind]
        elif kind in by_region and REGION not in text:
            raise InputError(
                f"Each region has its own {kind}. Give a folder, or a name such as 'out/{REGION}.stl'."
            )
        elif NAME not in text and is_batch and kind in TABLES:
            tables[kind] = Path(text)
        elif NAME not in text and len(sources) > 1:
            raise InputError(
                f"{len(sources)} inputs cannot share the {kind} {text!r}. Give a folder, or a name such as "
                f"'out/{NAME}{_suffix(text)}'."
            )
        else:
            templates[kind] = text, ""

    tasks = []
    for source, name, stem in sources:
        arrays = {kind: Path(text.replace(NAME, stem)) for kind, text in request.arrays.items()}
        task = Task(source, name, request.settings, arrays, {})
        suffix = _mask_suffix(task) if any("{}" in ending for _, ending in templates.values()) else ""
        outputs = {
            kind: Path(text.replace(NAME, stem) + ending.replace("{}", suffix))
            for kind, (text, ending) in templates.items()
        }
        tasks += _by_frame(replace(task, outputs=outputs))
    return Plan(tasks, is_batch, tables)


def named_inputs(inputs: Sequence[str]) -> list[tuple[Path, str, str]]:
    """Return each input that the files and patterns stand for, what it is called, and its ``{name}``."""
    sources = _find(inputs)
    return [(source, *names) for source, names in zip(sources, _names(sources), strict=True)]


def _is_pattern(text: str) -> bool:
    return bool(re.search(r"[*?\[]", text)) and not os.path.lexists(text)


def _is_folder(text: str) -> bool:
    return not names_zarr(text) and (text.endswith(("/", os.sep)) or Path(text).is_dir())


def _suffix(path: str | Path) -> str:
    return suffix_of(path, _SUFFIXES)


def _find(inputs: Sequence[str]) -> list[Path]:
    """Return each input once, with patterns expanded."""
    found: dict[str, Path] = {}
    for text in inputs:
        matches = sorted(glob.glob(text, recursive=True)) if _is_pattern(text) else [text]  # noqa: PTH207
        if not matches:
            raise InputError(f"Nothing matches {text!r}. Check the pattern and the folder.")
        for match in matches:
            found.setdefault(os.path.abspath(match), Path(match))  # noqa: PTH100, links keep their names
    return list(found.values())


def _names(sources: list[Path]) -> list[tuple[str, str]]:
    """Return each input's path below the folder that holds them all, and its ``{name}``."""
    paths = [Path(os.path.abspath(source)) for source in sources]  # noqa: PTH100
    root = os.path.commonpath([path.parent for path in paths])
    names = [path.relative_to(root).as_posix() for path in paths]
    stems = [name[: len(name) - len(_suffix(name))] for name in names]
    # Only inputs that differ in nothing else keep their suffix: a.png and a.jpg become a_png and a_jpg.
    count = Counter(stem.casefold() for stem in stems)
    return [
        (name, stem if count[stem.casefold()] == 1 else stem + name[len(stem) :].replace(".", "_"))
        for name, stem in zip(names, stems, strict=True)
    ]


def read_options(task: Task) -> dict[str, Any]:
    """Return the arguments of `read` for a task, with ``--channel-axis`` spelt out as `axes`."""
    options = dict(task.settings.read)
    if "channel_axis" not in options:
        return options
    axis = options.pop("channel_axis")
    if "axes" in options or io.describe(task.source).format != "npy":
        raise InputError("--channel-axis is for an npy file, in place of --axes. Use --axes alone.")
    ndim = np.load(task.source, mmap_mode="r").ndim
    if axis is not None and not -ndim <= axis < ndim:
        raise InputError(
            f"--channel-axis is {axis}, but the array has {ndim} axes. Give one of them, or none."
        )
    letters = list("TZYX"[-(ndim - (axis is not None)) :])
    if axis is not None:
        letters.insert(axis % ndim, "C")
    return {**options, "axes": "".join(letters)}


def describe(source: Path, options: Mapping[str, Any]) -> io.Header:
    """Return the header of an input as `read` will see it with these options."""
    return io.describe(source, **{name: value for name, value in options.items() if name != "units"})


def _header(task: Task) -> io.Header | None:
    try:
        return describe(task.source, read_options(task))
    except InputError:
        return None  # The input's own task will say why, without stopping the others.


def _mask_suffix(task: Task) -> str:
    if suffix := MASK_SUFFIXES.get(_suffix(task.source)):
        return suffix
    header = _header(replace(task, settings=SavedSettings()))
    return ".tif" if header is None else suffix_keeping(header, plain=".tif")


def _by_frame(task: Task) -> list[Task]:
    """Spell out ``--frame all``: the outputs of frame 7 end in ``_t007``."""
    read = task.settings.read
    if read.get("frame") != "all":
        return [task]
    header = _header(replace(task, settings=replace(task.settings, read={**read, "frame": 0})))
    return [
        replace(
            task,
            settings=replace(task.settings, read={**read, "frame": frame}),
            outputs={kind: _tagged(path, f"_t{frame:03}") for kind, path in task.outputs.items()},
        )
        for frame in range(1 if header is None else header.frames)
    ]


def _tagged(path: Path, tag: str) -> Path:
    end = len(path.name) - len(_suffix(path))
    return path.with_name(path.name[:end] + tag + path.name[end:])
