"""``regio fit``: from images and their strokes to a model's file."""

from __future__ import annotations

import time
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .. import io
from ..api import fit
from ..errors import InputError
from ..image import Image
from ..io.locks import claimed
from ..io.output import check_apart
from ..io.strokes import numbered
from ..io.trained_model import check_model_path
from ..report import ADDED_CHANNELS, SavedSettings
from .outputs import check_absent
from .requests import READ_OPTIONS, parsed
from .solving import read_image
from .tasks import NAME, Task, named_inputs
from .terminal import note, say
from .wording import counted


def fit_files(inputs: list[str], output: Path, force: bool, **given: Any) -> None:
    """Fit a model, and write it. The other options are those of ``regio fit``."""
    start, options = time.perf_counter(), parsed(given)
    if options.get("frame") == "all":
        raise InputError("Strokes belong to one frame. Give its number with --frame.")
    settings = SavedSettings(read={name: options[name] for name in READ_OPTIONS if name in options})
    files: dict[str, str] = {kind: options[kind] for kind in ("seeds", "roi") if kind in options}
    files |= {f"{ADDED_CHANNELS} {i}": text for i, text in enumerate(options.get(ADDED_CHANNELS, ()))}
    tasks = [
        Task(source, name, settings, _beside(source, stem, files), {})
        for source, name, stem in named_inputs(inputs)
    ]
    # A pattern such as '*.png' finds the strokes too.
    companions = {path.resolve() for task in tasks for path in task.arrays.values() if path != task.source}
    tasks = [task for task in tasks if task.source.resolve() not in companions] or tasks
    if len(tasks) > 1 and NAME not in files["seeds"]:
        raise InputError(
            f"{len(tasks)} images cannot share their strokes. Give a name such as '{NAME}_strokes.png'."
        )
    check_model_path(output)
    check_apart([output], [*companions, *(task.source for task in tasks)])
    with claimed([output]):
        if not force:
            check_absent(output)
        images, strokes, rois = zip(*map(_read, tasks), strict=True)
        seeds, colours = _numbered_alike(strokes)
        model = fit(
            images,
            seeds,
            roi=rois,
            names=options.get("names"),
            colours=colours or None,
            workers=options.get("workers"),
        )
        model.save(output)
    regions = ", ".join(model.names or map(str, model.regions))
    say(f"{counted(len(tasks), 'image')} -> {output}: regions {regions}, {time.perf_counter() - start:.1f} s")


def _beside(source: Path, stem: str, files: Mapping[str, str]) -> dict[str, Path]:
    """Return an image's other files. One that is not found from here is looked for in the image's folder."""
    found = {}
    for kind, text in files.items():
        here, there = Path(text.replace(NAME, stem)), source.parent / text.replace(NAME, Path(stem).name)
        found[kind] = there if NAME in text and there.exists() and not here.exists() else here
    return found


def _read(task: Task, lazy: bool = False) -> tuple[Image, dict[str, Any], Any]:
    try:
        image = read_image(task, lazy)
    except io.TooLargeError:
        if lazy or find_spec("dask") is None:
            raise
        return _read(task, lazy=True)
    for remark in image.source.notes:
        note(f"Note: {task.title}: {remark}")
    roi = io.read_mask(task.arrays["roi"], image, lazy=lazy) if "roi" in task.arrays else None
    return image, io.read_regions(task.arrays["seeds"], image, lazy=lazy), roi


def _numbered_alike(files: tuple[dict[str, Any], ...]) -> tuple[list[Any], dict[int, Any]]:
    """Give a region one value in all files: by its name in segments, or by its colour in paintings."""
    if all(file["names"] for file in files):
        values: dict[str, int] = {}
        for value, name in (item for file in files for item in file["names"].items()):
            values.setdefault(name, max(values.values()) + 1 if value in values.values() else value)
        tables = [{value: values[name] for value, name in file["names"].items()} for file in files]
    else:
        paintings: list[Any] = [{} if file["names"] else file["colours"] for file in files]
        numbers = iter(
            numbered([np.array(c, float) for paints in paintings for c in paints.values()], object_first=True)
        )
        tables = [{value: next(numbers) for value in paints} for paints in paintings]
    seeds = []
    colours: dict[int, Any] = {}
    for file, table in zip(files, tables, strict=True):
        moves = [(file["seeds"] == old) * np.int32(new - old) for old, new in table.items() if new != old]
        seeds.append(sum(moves, file["seeds"]))
        colours |= {table.get(value, value): colour for value, colour in file["colours"].items()}
    return seeds, colours
