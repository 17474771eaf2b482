"""Masks, objects and strokes on the image's grid, their table, and the settings that the command repeats."""

from __future__ import annotations

import shlex
from dataclasses import replace
from pathlib import Path

from .. import export, io, report
from ..errors import InputError
from ..image import Array
from .extras import Objects
from .history import Answer
from .target import Target


def save_mask(path: Path, target: Target) -> str:
    """Write the last mask, and return a message for the user."""
    _write(path, [result.mask for result in target.results.values()], target)
    return f"Saved the mask as {path.name}."


def save_objects(path: Path, target: Target) -> str:
    """Write the numbered objects, and return a message."""
    _write(path, list(_objects(target).labels.values()), target)
    return f"Saved the objects as {path.name}."


def save_table(path: Path, target: Target) -> str:
    """Write a row for each object, and return a message."""
    io.check_target(path, target.history[-1].result.geometry)
    export.write_csv(path, _objects(target).table)
    return f"Saved the table as {path.name}."


def _objects(target: Target) -> Objects:
    if target.objects is None:
        raise InputError("No objects have been counted. Tick Count and measure first.")
    return target.objects


def _write(path: Path, frames: list[Array], target: Target) -> None:
    geometry = target.history[-1].result.geometry
    if target.series:
        io.write_frames(path, frames, geometry)
    else:
        io.write(path, frames[0], geometry)


def save_strokes(path: Path, target: Target) -> str:
    """Write the strokes behind the last mask as ``--seeds`` reads them, and return a message."""
    seeds, _ = target.history[-1].snapshot.usable_seeds()
    if seeds is None:
        raise InputError("This mask was made without strokes. Paint some first.")
    io.write(path, seeds, target.history[-1].result.geometry)
    return f"Saved the strokes as {path.name}."


def save_settings(path: Path, target: Target) -> str:
    """Write the settings of the solve that the corrections began with, and return how to use them.

    A correction's own settings are no use on another image: they go on from a result that it lacks.
    """
    first = target.history[0]
    clean_up = dict(target.clean_up) if "objects" in target.shown else {}
    split = clean_up.pop("split", "diameter" in clean_up)
    settings = replace(_settings_of(first), split=split, clean_up=clean_up)
    io.check_target(path, first.result.geometry)
    report.save_settings(path, settings)
    arrays = "".join(f" --{name} {name.upper()}" for name in settings.needs)
    message = f"Repeat with: regio segment IMAGES -o masks/ --settings {shlex.quote(path.name)}{arrays}"
    if first.snapshot.source.level:
        message += f"\nSizes in these settings count voxels of level {first.snapshot.source.level}."
    return message


def _settings_of(answer: Answer) -> report.SavedSettings:
    snapshot, source = answer.snapshot, answer.snapshot.source
    arguments = dict(answer.result.settings)
    if source.rescaled:
        arguments["spacing"] = source.spacing
    return report.SavedSettings(
        arguments,
        read=source.read_options,
        needs=tuple(name for name in ("seeds", "roi") if getattr(snapshot, name) is not None),
    )
