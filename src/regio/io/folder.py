"""A folder of slices, in the order of the numbers in their names."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .axes import taken_for_slices
from .formats import explained, module_for, open_stored
from .header import NO_SLICE_DISTANCE, Block, Header, Key, ReadOptions, Stored, choose_series
from .suffixes import MASK_SUFFIXES

_SLICE_SUFFIXES = [own for own, mask in MASK_SUFFIXES.items() if mask in (".png", ".tif", ".npy")]
_FRAME_WORDS = ("t", "tp", "time", "timepoint", "frame", "page")
_SLICE_WORDS = ("z", "slice", "section", "rec")
_NUMBER = r"\d+"


@dataclass(frozen=True, eq=False)
class _Pixels:
    """Stacks blocks of the slices as Z or T, then Y, X, C."""

    files: list[Path]
    slices: list[Stored]
    header: Header
    masked: bool

    def __call__(self, key: Key) -> Block:
        shape = [len(range(n)[part]) for n, part in zip(self.header.shape, key, strict=True)]
        values = np.empty(shape, self.header.dtype)
        valid = np.ones((*shape[:3], 1), bool) if self.masked else None
        for z, (file, stored) in enumerate(zip(self.files[key[0]], self.slices[key[0]], strict=True)):
            axes = stored.header.axes
            # A grey slice among coloured ones, as optimisers save them, fills all channels.
            parts = {"Y": key[1], "X": key[2], "C": key[3] if stored.header.channels > 1 else slice(None)}
            order = [axes.index(axis) for axis in "TZYXC" if axis in axes]
            with explained(file):
                plane, shown = stored.fetch(tuple(parts.get(axis, slice(None)) for axis in axes))
            values[z] = plane.transpose(order).reshape(*shape[1:3], -1)
            if valid is not None and shown is not None:
                valid[z] = shown.transpose(order).reshape(*shape[1:3], 1)
        return values, valid


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the headers of a folder's slices, or of the DICOM files in and below it."""
    files = [file for file in path.iterdir() if file.is_file() and not file.name.startswith(".")]
    pictures = [file for file in files if file.suffix.lower() in _SLICE_SUFFIXES]
    others = set(files) - set(pictures)
    if not pictures or any(module_for(file) == "dicom" for file in others):
        if not any(file.is_file() and module_for(file) == "dicom" for file in path.rglob("*")):
            raise InputError(f"The folder {path.name!r} holds no slices or DICOM files. Name an image file.")
        from . import dicom

        return dicom.open_image(path, options)

    stacks, ignored = _stacks(pictures)
    if len(stacks[0]) == 1 or stacks[0][0].stem.lower().endswith(".ome"):
        first = open_stored(stacks[0][0], options)
        if len(first.companions) + 1 >= len(pictures):  # It is alone, or names the other files itself.
            return first
    names = [f"{stack[0].name!r} to {stack[-1].name!r}" for stack in stacks]
    stack = stacks[choose_series(options.series, [[stack[0].name] for stack in stacks])]
    slices = [
        open_stored(file, ReadOptions(ndim=2, role=options.role, indices=options.indices)) for file in stack
    ]
    first_header = slices[0].header
    for file, stored in zip(stack, slices, strict=True):
        _check_slice(file, stored.header, stack[0], first_header)
    widest = max((stored.header for stored in slices), key=lambda header: header.channels)
    notes = [f"{file.name!r} is not numbered like the slices and is left out." for file in ignored]
    counted = _counted_thing(stack)
    are_frames = options.wants_frames or (options.ndim is None and counted in _FRAME_WORDS)
    if not are_frames and first_header.spacing is not None:
        notes.append(NO_SLICE_DISTANCE)
    if not are_frames and options.ndim is None and counted not in _SLICE_WORDS:
        notes.append(taken_for_slices(len(stack), "files"))
    header = Header(
        format=f"folder of {first_header.format}",
        shape=(len(stack), widest.length("Y"), widest.length("X"), widest.channels),
        axes="TYXC" if are_frames else "ZYXC",
        dtype=widest.dtype,
        spacing=_pixel_size(first_header) if are_frames else None,
        units=first_header.units,
        rgb=widest.rgb,
        series=tuple(names) if len(stacks) > 1 else (),
        problem=_gap(path, stack),
        notes=tuple(notes),
    )
    masked = any(stored.masked for stored in slices)
    return Stored(
        header,
        _Pixels(stack, slices, header, masked),
        (1, *header.shape[1:]),
        masked,
        palette=slices[0].palette,
    )


def _pixel_size(header: Header) -> tuple[float, ...] | None:
    return header.spacing and tuple(header.spacing[header.spatial_axes.index(axis)] for axis in "YX")


def _counted_thing(stack: list[Path]) -> str:
    """Return the word before the number in which the names differ: ``frame`` for ``a1_frame_07``."""
    shared = os.path.commonprefix([file.stem for file in stack])  # noqa: RUF071, of names, not paths
    word = re.search(r"([A-Z]?[a-z]*|[A-Z]+)[ _.-]*\d*$", shared)
    return word[1].lower() if word else ""


def _check_slice(file: Path, header: Header, first: Path, expected: Header) -> None:
    def layout(h: Header) -> str:
        channels = "" if h.rgb or h.channels == 1 else f" x {h.channels}"
        return f"{h.length('Y')} x {h.length('X')}{channels} {h.dtype}"

    remedy = "To segment the files one by one, name them, or give a pattern such as 'folder/*.tif'."
    if header.length("Z") > 1 or header.frames > 1 or header.series:
        raise InputError(f"{file.name!r} holds several planes, so its folder is not one volume. {remedy}")
    if layout(header) != layout(expected):
        raise InputError(
            f"The slices differ: {first.name!r} is {layout(expected)} and {file.name!r} is {layout(header)}. "
            + remedy
        )


def _stacks(files: list[Path]) -> tuple[list[list[Path]], list[Path]]:
    """Return the sorted stacks that the names suggest, and the strays, such as a scanner's preview."""
    by_pattern = defaultdict(list)
    for file in sorted(files):
        by_pattern[re.sub(_NUMBER, "#", file.name.lower())].append(file)
    groups = [group for group in by_pattern.values() if len(group) > 1]
    if not groups:
        return [sorted(files, key=lambda file: (_numbers(file), file.name))], []
    strays = [group[0] for group in by_pattern.values() if len(group) == 1]
    return [stack for group in groups for stack in _untangled(group)], strays


def _numbers(file: Path) -> tuple[int, ...]:
    return tuple(map(int, re.findall(_NUMBER, file.stem)))


def _untangled(files: list[Path]) -> list[list[Path]]:
    """Sort files of one pattern. Names such as ``z003_c1`` make a stack for each channel."""
    fields = list(zip(*map(_numbers, files), strict=True))
    counts = [len(set(field)) for field in fields]
    depths = {file: tuple(map(float, re.findall(r"\d+(?:\.\d+)?", file.stem))) for file in files}
    varying = sum(len(set(field)) > 1 for field in zip(*depths.values(), strict=True))
    is_counted = any(sorted(field) == list(range(min(field), min(field) + len(files))) for field in fields)
    if not is_counted and varying == 1 and len(set(depths.values())) == len(files):  # Such as z1.25.
        return [sorted(files, key=depths.__getitem__)]
    if not fields:
        return [files]
    prefixes = re.split(_NUMBER, files[0].stem.lower())
    z = max(range(len(fields)), key=lambda i: (counts[i] > 1 and prefixes[i].endswith("z"), counts[i]))
    stacks: dict[Any, list[Path]] = defaultdict(list)
    for file in sorted(files, key=lambda file: _numbers(file)[z]):
        numbers = _numbers(file)
        stacks[() if counts[z] == len(files) else numbers[:z] + numbers[z + 1 :]].append(file)
    return [stacks[name] for name in sorted(stacks)]


def _gap(folder: Path, stack: list[Path]) -> str | None:
    """Return a message if the numbers, otherwise regular, skip a slice."""
    if len({re.sub(_NUMBER, "#", file.name.lower()) for file in stack}) > 1:
        return None
    fields = [field for field in zip(*map(_numbers, stack), strict=True) if len(set(field)) > 1]
    if len(fields) != 1:
        return None
    steps = [after - before for before, after in pairwise(fields[0])]
    usual, count = Counter(sorted(steps)).most_common(1)[0]
    for step, (before, after) in zip(steps, pairwise(stack), strict=True):
        if step >= 2 * usual > 0 and 2 * count >= len(steps):
            return (
                f"Slices are missing from {folder.name!r}, between {before.name!r} and {after.name!r}. "
                "Restore them, or renumber the files if none is lost."
            )
    return None
