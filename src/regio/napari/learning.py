"""The work behind "Find all like this": a model from the strokes of all images, and its run on a folder."""

from __future__ import annotations

import glob
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..api import fit, partition
from ..errors import InputError
from ..image import Array, Image
from ..io.suffixes import MASK_SUFFIXES, suffix_of
from ..io.trained_model import TrainedModel
from ..result import Partition
from .source import LayerImage

TABLE = "regions.csv"


class Lesson(NamedTuple):
    """A model, how many images it was fitted on, and what it finds in the chosen one."""

    model: TrainedModel
    num_images: int
    result: Partition


def taught(
    source: LayerImage, painted: list[tuple[LayerImage, Array]], earlier: Lesson | None
) -> Iterator[Lesson | None]:
    """Yield the lesson of the painted images that are of this one's kind, or None if it takes more strokes.

    The `earlier` one is held meanwhile, so that its features are reused.
    """
    alike = [(each, seeds) for each, seeds in painted if _kind(each.image) == _kind(source.image)]
    if len({value for _, seeds in alike for value in np.unique(seeds[seeds != 0]).tolist()}) < 2:
        yield None
        return
    model = fit([each.image for each, _ in alike], [seeds for _, seeds in alike])
    # The strokes are not imposed: the user has to see what the model would get wrong elsewhere.
    yield Lesson(model, len(alike), partition(source.image, model=model))


def _kind(image: Image) -> tuple[int, int]:
    channels = 1 if image.channel_axis is None else image.array.shape[image.channel_axis]
    return channels, sum(n > 1 for n in image.geometry.shape)


def run_on_folder(model: TrainedModel, source: LayerImage, folder: Path, output: Path) -> Iterator[str]:
    """Run ``regio partition`` on a folder's images, and yield what to say of it. To cancel, stop iterating.

    The images are the files of the chosen one's format, or else of the commonest, and are read as it was.
    """
    suffixes = Counter(
        path.name[-len(suffix) :]
        for path in (folder.iterdir() if folder.is_dir() else ())
        if (suffix := suffix_of(path, MASK_SUFFIXES)) and not path.name.startswith(".")
    )
    if not suffixes:
        raise InputError(f"There are no images in {folder.name!r}. Choose another folder.")
    own = source.image.source.path.name if source.image.source else ""
    suffix = max(suffixes, key=lambda suffix: (own.endswith(suffix), suffixes[suffix]))
    options = source.read_options | (
        {"spacing": ",".join(map(str, source.spacing))}
        if source.spacing and source.rescaled and not source.level
        else {}
    )
    with tempfile.TemporaryDirectory() as scratch:
        model.save(path := Path(scratch, "model.regio"))
        options |= {"model": path, "output": f"{output.absolute()}{os.sep}", "csv": output.absolute() / TABLE}
        images = str(Path(glob.escape(str(folder.absolute())), f"*{suffix}"))
        command = [
            sys.executable,
            "-m",
            "regio",
            "partition",
            images,
            *(f"--{k}={v}" for k, v in options.items()),
        ]
        yield from _followed(command, suffixes[suffix], output)


def _followed(command: list[str], total: int, output: Path) -> Iterator[str]:
    done, doubted, errors = 0, set(), []
    yield f"0 of {total} images…"
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", env=environment
    ) as process:
        try:
            for line in process.stdout or ():
                kind, _, rest = line.strip().partition(": ")
                if kind == "Error":
                    errors.append(rest)
                elif kind == "Warning":
                    doubted.add(rest.partition(": ")[0])
                elif " -> " in kind:
                    done += 1
                yield f"{done + len(errors)} of {total} images…"
        except GeneratorExit:
            process.terminate()  # the command leaves no half-written file
            raise
    words = f"{done} of {total} images are in {output.name}" + f", with their sizes in {TABLE}" * bool(done)
    words += f". Check {len(doubted)}: the table says why" * bool(doubted)
    if process.returncode:
        raise InputError(f"{words}. {errors[0] if errors else 'The run was stopped.'}")
    yield f"{words}."
