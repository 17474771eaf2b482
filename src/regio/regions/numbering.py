"""The caller's values for the regions, and the numbers from 1 that stand for them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..compute import namespace, pointwise, stored, streamable, to_host
from ..errors import InputError
from ..image import Array


def checked_labels(labels: Array, name: str) -> Array:
    """Return seeds or a label map as unsigned integers."""
    low, high = float(labels.min()), float(labels.max())
    whole = labels.astype(np.min_scalar_type(int(high))) if 0 <= low <= high < 2**32 else None
    if whole is None or (labels.dtype.kind == "f" and (whole != labels).any()):
        raise InputError(
            f"`{name}` holds values from {low:g} to {high:g}. "
            "Use 0 for unknown, and a positive whole number for each region."
        )
    return whole


@streamable
def values_in(labels: Array) -> list[int]:
    """Return the values other than 0, from the least."""
    return to_host(namespace(labels).unique(labels[labels != 0])).tolist()


def renumbered(labels: Array, old: Sequence[int], new: Sequence[int]) -> Array:
    """Return labels with each of the rising values `old` replaced, in the least type that holds them."""
    if list(old) == list(new):
        return labels
    table = np.array([0, *new, 0], np.min_scalar_type(max(new)))
    return stored(pointwise(partial(_looked_up, np.array([0, *old], np.uint32), table), labels))


def _looked_up(old: Array, table: Array, labels: Array) -> Array:
    xp = namespace(labels)
    old, table = xp.asarray(old), xp.asarray(table)
    return xp.stack([table[xp.searchsorted(old, plane)] for plane in labels])  # indices are 8 bytes each
