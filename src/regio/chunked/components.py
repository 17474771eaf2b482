"""Connected components across blocks: each block numbers its own, and those that meet at a face are joined.

`dask_image.ndmeasure.label` does the same, but holds the labels of all blocks in memory at once.
"""

from __future__ import annotations

import dask.array as da
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..compute.blocks import active_blocks, blockwise, on_demand, padded, part_of, readable
from ..core.components import label
from ..image import Array, Box


@label.register
def _label(mask: da.Array, corners: bool = True) -> Array:
    """Number the components from 1, in the order of their first voxels, as in memory."""
    work, shape, mask = active_blocks(), mask.shape, readable(mask)
    local = work.on_disk(shape, np.int32)

    def number(box: Box) -> Array:
        labels = label(part_of(mask, box), corners)
        local.write(box, labels)
        # Components are numbered as they first appear, so the running maximum steps up at each.
        highest = np.maximum.accumulate(labels.ravel())
        first = np.unravel_index(np.searchsorted(highest, np.arange(1, highest[-1] + 1)), labels.shape)
        return np.ravel_multi_index([index + s.start for index, s in zip(first, box, strict=True)], shape)

    firsts = work.run(number, shape, list, [local])
    counts = -(-np.array(shape) // local.block)
    offsets = np.cumsum([0, *map(len, firsts[:-1])]).reshape(counts)

    def distinct(box: Box) -> Array:
        """Return each block's numbers raised by its offset, so that no two blocks share one."""
        own = local(box)
        places = (np.r_[s] // side for s, side in zip(box, local.block, strict=True))
        return (own + offsets[np.ix_(*places)]) * (own > 0)

    pieces = on_demand(shape, np.int64, distinct)
    links = work.run(lambda box: _links(pieces, box, corners), shape, lambda found: np.hstack([*found]))
    first = np.hstack([-1, *firsts])
    graph = coo_array((np.ones(links.shape[1], bool), tuple(links)), shape=(len(first),) * 2)
    count, joined = connected_components(graph, directed=False)
    earliest = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(earliest, joined, first)
    numbers = np.argsort(np.argsort(earliest)).astype(np.int32)[joined]
    return work.stored(blockwise(lambda part: numbers.take(part, mode="clip"), pieces))


def _links(pieces: Array, box: Box, corners: bool) -> Array:
    """Return pairs of numbers, (2, n), that are one component by way of a block's far faces."""
    around, pairs = padded(box, (1, 1, 1), pieces.shape)[0], [np.zeros((2, 0), np.int64)]
    for axis, span in enumerate(box):
        if span.stop < pieces.shape[axis]:
            slab = part_of(pieces, (*around[:axis], slice(span.stop - 1, span.stop + 1), *around[axis + 1 :]))
            numbers = np.unique(slab)
            groups = label(slab > 0, corners).ravel()
            # A component of one block may enter the slab in several places.
            met = np.unique(groups.astype(np.int64) * len(numbers) + np.searchsorted(numbers, slab.ravel()))
            group, member = np.divmod(met, len(numbers))
            pairs.append(numbers[np.stack([member[:-1], member[1:]])[:, group[:-1] == group[1:]]])
    return np.hstack(pairs)
