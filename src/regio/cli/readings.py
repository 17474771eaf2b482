"""One reading for a batch of like images."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .. import io
from ..errors import InputError
from ..export.text import hint_options
from . import large
from .tasks import Request, Task, read_options

_SAMPLED = 9  # images, evenly spread over the batch
_NAMED = 10  # images that the summary names


def is_open(tasks: Sequence[Task]) -> bool:
    """Return whether there are several tasks, and nothing in their settings says how to read them."""
    given = {name for name, value in tasks[0].settings.segment.items() if value not in (None, "auto")}
    prompts = given & {"box", "model", "search", "intensity_range"} or tasks[0].arrays.keys() & {
        "seeds",
        "init",
    }
    is_settled = prompts or any(tasks[0].settings.points.values()) or given >= {"foreground", "objects"}
    return len(tasks) > 1 and not is_settled and not tasks[0].settings.is_partition


def with_usual_reading(tasks: Sequence[Task], request: Request) -> Mapping[str, Any]:
    """Return the request's further arguments of `segment`, with the reading that suits its images best."""
    from ..pipeline.readings import reading_scores
    from ..search import Reading

    totals: Counter[tuple[str, str]] = Counter()
    for index in np.unique(np.linspace(0, len(tasks) - 1, _SAMPLED).round().astype(int)):
        task = tasks[index]
        with suppress(InputError, OSError):  # Its own turn will say why, or take it in blocks.
            if not large.is_asked_for(task, request):
                image = io.read(task.source, **read_options(task))
                roi = io.read_mask(task.arrays["roi"], image) if "roi" in task.arrays else None
                totals.update(
                    reading_scores(image, roi, request.machine.get("workers"), task.settings.segment)
                )
    return {**request.machine, "search": Reading(usual=totals.most_common(1)[0][0] if totals else None)}


def exceptions(readings: Mapping[str, Mapping[str, str]]) -> str | None:
    """Return a sentence on the images, by title, that were not read as most were."""
    options = {title: hint_options(reading) for title, reading in readings.items()}
    if len(counts := Counter(options.values())) < 2:
        return None
    usual = counts.most_common(1)[0][0]
    others = [f"{title} ({words})" for title, words in options.items() if words != usual]
    more = f" and {len(others) - _NAMED} more" if len(others) > _NAMED else ""
    return f"Read differently: {', '.join(others[:_NAMED])}{more}. To read all as the rest, add {usual}."
