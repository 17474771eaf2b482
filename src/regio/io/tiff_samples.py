"""Part of a TIFF series as it is stored: mapped from the file, or decoded strip by strip or tile by tile."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile

from ..image import Array
from .header import Key


class _Page(NamedTuple):
    path: str
    offsets: tuple[int, ...]
    lengths: tuple[int, ...]
    tables: bytes | None


class _Layout(NamedTuple):
    """`shaped` is a page's shape as (planes, Z, Y, X, samples), and `segment` that of a strip or tile."""

    pages: list[_Page]
    shaped: tuple[int, ...]
    segment: tuple[int, ...]
    keyframe: Any
    decode: Callable[..., Any]


@dataclass(frozen=True, eq=False)
class TiffSamples:
    """Reads part of a series. `raw` is the offset and type of samples that lie in one piece, uncompressed."""

    path: Path
    index: int
    flags: dict[str, Any]
    shape: tuple[int, ...]
    raw: tuple[int, np.dtype[Any]] | None

    def __reduce__(self) -> tuple[Any, ...]:
        return TiffSamples, (self.path, self.index, self.flags, self.shape, self.raw)

    def __getitem__(self, key: Key) -> Array:
        if self.raw is not None:
            offset, dtype = self.raw
            return np.array(np.memmap(self.path, dtype, "r", offset, self.shape)[key])
        spans = [range(n)[part] for n, part in zip(self.shape, key, strict=True)]
        if tuple(map(len, spans)) != self.shape and (block := self._part(spans)) is not None:
            return block
        with tifffile.TiffFile(self.path, **self.flags) as tiff:
            return tiff.series[self.index].asarray().reshape(self.shape)[key]

    @cached_property
    def _layout(self) -> _Layout | None:
        """Kept, as listing a long stack's pages is slow. None if they are not all stored alike."""
        with tifffile.TiffFile(self.path, **self.flags) as tiff:
            series = tiff.series[self.index]
            pages = [
                _Page(p.parent.filehandle.path, p.dataoffsets, p.databytecounts, p.jpegtables)
                for p in series
                if p is not None
            ]
            first = series.keyframe
            if series.dtype != first.dtype or any(
                p and p.keyframe and p.keyframe.hash != first.hash for p in series
            ):
                return None
            return _Layout(pages, first.shaped, segment_shape(first), first, first.decode)

    def _part(self, spans: list[range]) -> Array | None:
        """Return a block; or None if the series' last axes are not those of its pages."""
        if (layout := self._layout) is None:
            return None
        long = [i for i, n in enumerate(self.shape) if n > 1]
        inner = [i for i, n in enumerate(layout.shaped) if n > 1]
        split = len(long) - len(inner)
        stack = [self.shape[i] for i in long[:split]]
        is_alike = [self.shape[i] for i in long[split:]] == [layout.shaped[i] for i in inner]
        if not is_alike or math.prod(stack) != len(layout.pages):
            return None
        given = dict(zip(inner, (spans[i] for i in long[split:]), strict=True))
        within = [given.get(i, range(1)) for i in range(len(layout.shaped))]
        numbers = (
            np.arange(len(layout.pages)).reshape(stack)[np.ix_(*(spans[i] for i in long[:split]))].ravel()
        )
        block = np.full((len(numbers), *map(len, within)), layout.keyframe.nodata, layout.keyframe.dtype)
        for number, out in zip(numbers, block, strict=True):
            _decode(layout, layout.pages[number], within, out)
        return block.reshape(tuple(map(len, spans)))


def segment_shape(page: Any) -> tuple[int, ...]:
    """Return the shape of a page's strips or tiles, along the axes of its `shaped`."""
    if page.is_tiled:
        return 1, page.tiledepth, page.tilelength, page.tilewidth, page.shaped[-1]
    return 1, 1, min(page.rowsperstrip or page.imagelength, page.imagelength), *page.shaped[-2:]


def _decode(layout: _Layout, page: _Page, spans: list[range], out: Array) -> None:
    counts = [math.ceil(n / side) for n, side in zip(layout.shaped, layout.segment, strict=True)]
    touched = [
        range(span[0] // side, span[-1] // side + 1) for span, side in zip(spans, layout.segment, strict=True)
    ]
    with Path(page.path).open("rb") as file:
        for place in itertools.product(*touched):
            index = int(np.ravel_multi_index(place, counts))
            if not (page.offsets[index] and page.lengths[index]):  # a sparse file
                continue
            file.seek(page.offsets[index])
            data = file.read(page.lengths[index])
            values = layout.decode(
                data, index, jpegtables=page.tables, jpegheader=layout.keyframe.jpegheader
            )[0][None]
            source, target = [], []
            for span, number, side in zip(spans, place, layout.segment, strict=True):
                low, high = max(span.start, number * side), min(span.stop, (number + 1) * side)
                source.append(slice(low - number * side, high - number * side))
                target.append(slice(low - span.start, high - span.start))
            out[tuple(target)] = values[tuple(source)]
