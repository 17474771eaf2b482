"""How well each reading suits an image, without the work of its mask."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..compute import use_workers
from ..image import Array, Image
from ..search import Reading
from ..search.reading import SIGNS
from ..survey import KINDS
from .inputs import as_image
from .segment_job import SegmentJob
from .settings import Settings


def reading_scores(
    image: Image, roi: Array | None, workers: int | None, arguments: Mapping[str, Any]
) -> dict[tuple[str, str], float]:
    """Return the expected Dice of each `foreground` and kind of `objects` that the arguments allow.

    An empty image has none.
    """
    checked = as_image(image, "auto", arguments.get("spacing"))
    hints = {name: arguments[name] for name in ("foreground", "objects", "features") if name in arguments}
    with use_workers(workers):
        job = SegmentJob.of(
            checked, replace(Settings.checked(**hints), search=Reading()), {"roi": roi}, None, np
        )
        survey = Reading().finding(job.problem, job.settings).by_value
    scores, allowed = survey.scores.max(axis=0), survey.question.hint.allowed & (not survey.is_empty)
    return {
        (list(SIGNS)[sign], KINDS[kind]): float(scores[sign, kind]) for sign, kind in np.argwhere(allowed)
    }
