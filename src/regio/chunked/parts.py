"""Connected parts across blocks: each block numbers its own, and those that meet at a face are joined."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..compute import part_of, stored
from ..compute.streaming import streamed_version
from ..image import Array
from ..parts import bounding_box, filled, kept_parts, label
from ..samples import Box
from .arrays import Field, from_boxes
from .store import Store
from .tiling import Block, indices


class _Parts:
    """The parts of a mask, numbered from 1 in the order of their first voxels, as `label` does.

    Attributes:
        voxels: The size of each; index 0 stands for all that is not in the mask.
        touches: For each of the `markers`, whether each part meets it.
    """

    def __init__(self, mask: Field, markers: Sequence[Array], corners: bool = True) -> None:
        work, shape = mask.work, mask.shape
        store = Store(work, work.tiling(shape), np.int32)

        def number(block: Block) -> Array:
            labels = label(mask.read(block.box), corners)
            store.write(block.place, labels)
            # Parts are numbered as they first appear, so the running maximum steps up at each.
            highest = np.maximum.accumulate(labels.ravel())
            first = np.unravel_index(np.searchsorted(highest, np.arange(1, highest[-1] + 1)), labels.shape)
            first = tuple(index + start for index, start in zip(first, block.origin, strict=True))
            under = [labels.ravel(), *(labels[part_of(marker, block.box)] for marker in markers)]
            counts = (np.bincount(found, minlength=highest[-1] + 1)[1:] for found in under)
            return np.stack([np.ravel_multi_index(first, shape), *counts])

        tables = work.run(number, store.tiling, list)
        offsets = np.cumsum([0, *(table.shape[1] for table in tables[:-1])]).reshape(store.tiling.counts)
        self._pieces = pieces = _offset(Field.on(work, store), store, offsets)
        links = work.run(
            lambda block: _links(pieces, block, corners), store.tiling, lambda f: np.hstack([*f])
        )

        first, *counts = np.hstack([np.full((2 + len(markers), 1), -1), *tables])
        graph = coo_array((np.ones(links.shape[1], bool), tuple(links)), shape=(len(first),) * 2)
        num_parts, joined = connected_components(graph, directed=False)
        earliest = np.full(num_parts, np.iinfo(np.int64).max)
        np.minimum.at(earliest, joined, first)
        self._numbers = np.argsort(np.argsort(earliest))[joined]
        self.voxels, *touched = (np.bincount(self._numbers, count, num_parts) for count in counts)
        self.touches = [count > 0 for count in touched]

    def painted(self, values: Array) -> Field:
        """Return the field in which each part has its value."""
        pieces, table = self._pieces, values[self._numbers]
        return stored(from_boxes(pieces.work, pieces.shape, table.dtype, lambda box: table[pieces.read(box)]))


def _offset(labels: Field, store: Store, offsets: Array) -> Field:
    """Return each block's numbers raised by its offset, so that no two blocks share one."""
    ends = [[span.stop for span in axis] for axis in store.tiling.spans]

    def read(box: Box) -> Array:
        own = labels.read(box)
        places = (np.searchsorted(end, indices(part), "right") for end, part in zip(ends, box, strict=True))
        return (own + offsets[np.ix_(*places)]) * (own > 0)

    return from_boxes(labels.work, labels.shape, np.int64, read)


def _links(pieces: Field, block: Block, corners: bool) -> Array:
    """Return pairs of numbers, (2, n), that are one part by way of a block's far faces."""
    around, pairs = block.padded((1, 1, 1), pieces.shape), [np.zeros((2, 0), np.int64)]
    for axis, span in enumerate(block.box):
        if span.stop < pieces.shape[axis]:
            slab = pieces.read((*around[:axis], slice(span.stop - 1, span.stop + 1), *around[axis + 1 :]))
            numbers = np.unique(slab)
            groups = label(slab > 0, corners).ravel()
            # A part of one block may enter the slab in several places.
            met = np.unique(groups.astype(np.int64) * len(numbers) + np.searchsorted(numbers, slab.ravel()))
            group, member = np.divmod(met, len(numbers))
            pairs.append(numbers[np.stack([member[:-1], member[1:]])[:, group[:-1] == group[1:]]])
    return np.hstack(pairs)


@streamed_version(label)
def _label(mask: Field, corners: bool = True) -> Field:
    parts = _Parts(mask, (), corners)
    return parts.painted(np.arange(len(parts.voxels), dtype=np.int32))


@streamed_version(kept_parts)
def _kept_parts(mask: Field, anchors: Field | None, seeded: Field | None, min_size: int) -> Field:
    parts = _Parts(mask, [marker for marker in (anchors, seeded) if marker is not None])
    keep = parts.voxels >= min_size
    if anchors is not None:
        keep &= parts.touches[0]
    if seeded is not None:
        keep |= parts.touches[-1]
    keep[0] = False
    return parts.painted(keep)


@streamed_version(filled)
def _filled(mask: Field) -> Field:
    border = mask.namespace.ones(mask.shape, bool)
    border[tuple(slice(1, -1) if n > 1 else slice(None) for n in mask.shape)] = False
    parts = _Parts(~mask, [border], corners=False)
    return parts.painted(~parts.touches[0])


@streamed_version(bounding_box)
def _bounding_box(mask: Field) -> Box:
    def bounds(block: Block) -> list[Array]:
        part = mask.read(block.box)
        ends = [(s.start, s.stop) for s in bounding_box(part)] if part.any() else None
        return [] if ends is None else [np.transpose(ends) + block.origin]

    found = np.array(mask.work.run(bounds, mask.work.tiling(mask.shape), lambda every: [*chain(*every)]))
    return tuple(map(slice, found[:, 0].min(axis=0).tolist(), found[:, 1].max(axis=0).tolist()))
