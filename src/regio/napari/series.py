"""From the mask of one frame to those of all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ..image import Image
from ..result import Result
from ..series.frames import segment_frames
from .history import History
from .source import LayerImage


class _Frames(Sequence[Image]):
    def __init__(self, source: LayerImage, indices: range) -> None:
        self._source, self._indices = source, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        return self._source.image_at(self._indices[index])


def solve_frames(history: History) -> Iterator[float | list[Result]]:
    """Yield the progress from 0 to 1, and then each frame's result. Prompts are followed both ways."""
    snapshot, first = history[-1].snapshot, history[0].snapshot
    source, start, length = snapshot.source, snapshot.source.frame or 0, snapshot.source.whole_shape[0]
    if first.box is None and first.seeds is None:
        arguments, runs = history[0].result.settings, [range(length)]
    else:
        arguments = {**snapshot.options, "box": snapshot.box, "seeds": snapshot.usable_seeds()[0]}
        runs = [run for run in (range(start, length), range(start, -1, -1)) if len(run) > 1]
    results = {start: history[-1].result}
    for run in runs:
        solved = segment_frames(_Frames(source, run), **arguments, roi=snapshot.roi)
        for index, result in zip(run, solved, strict=True):
            results.setdefault(index, result)
            yield len(results) / length
    yield [results[index] for index in range(length)]
