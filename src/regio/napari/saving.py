"""Masks and strokes on the image's grid, and the settings that the command repeats."""

from __future__ import annotations

import shlex
from pathlib import Path

from .. import io, report
from ..errors import InputError
from .history import History, Outcome


def save_mask(path: Path, history: History) -> str:
    """Write the last mask, and return a message for the user."""
    io.write(path, history[-1].result)
    return f"Saved the mask as {path.name}."


def save_strokes(path: Path, history: History) -> str:
    """Write the strokes behind the last mask as ``--seeds`` reads them, and return a message."""
    seeds, _ = history[-1].request.usable_seeds()
    if seeds is None:
        raise InputError("This mask was made without strokes. Paint some first.")
    io.write(path, seeds, history[-1].result.geometry)
    return f"Saved the strokes as {path.name}."


def save_settings(path: Path, history: History) -> str:
    """Write the settings of the solve that the corrections began with, and return how to use them.

    A correction's own settings are no use on another image: they go on from a result that it lacks.
    """
    first = history[0]
    settings = _settings_of(first)
    io.check_target(path, first.result.geometry)
    report.save_settings(path, settings)
    arrays = "".join(f" --{name} {name.upper()}" for name in settings.needs)
    message = f"Repeat with: regio segment IMAGES -o masks/ --settings {shlex.quote(path.name)}{arrays}"
    if first.request.source.level:
        message += f"\nSizes in these settings count voxels of level {first.request.source.level}."
    return message


def _settings_of(outcome: Outcome) -> report.Settings:
    request, source = outcome.request, outcome.request.source
    arguments = dict(outcome.result.settings)
    if source.rescaled:
        arguments["spacing"] = source.spacing
    return report.Settings(
        arguments,
        read={} if source.channel is None else {"channel": source.channel},
        needs=tuple(name for name in ("seeds", "roi") if getattr(request, name) is not None),
    )
