"""The caller's values for the regions, and the numbers from 1 that stand for them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..compute import namespace, to_host
from ..compute.blocks import any_of, blockwise, over_blocks, stored, value_range
from ..errors import InputError
from ..image import Array
from ..result import Partition

MOST_REGIONS = 255


def checked_labels(labels: Array, name: str) -> Array:
    """Return seeds or a label map as unsigned integers."""
    low, high = value_range(labels)
    whole = labels.astype(np.min_scalar_type(int(high))) if 0 <= low <= high < 2**32 else None
    if whole is None or (labels.dtype.kind == "f" and any_of(whole != labels)):
        raise InputError(
            f"`{name}` holds values from {low:g} to {high:g}. "
            "Use 0 for unknown, and a positive whole number for each region."
        )
    return stored(whole)


def values_in(labels: Array) -> list[int]:
    """Return the values other than 0, from the least."""
    found = over_blocks(lambda _, part: to_host(namespace(part).unique(part[part != 0])), labels)
    return np.unique(np.concatenate(found)).tolist()


def renumbered(labels: Array, old: Sequence[int], new: Sequence[int]) -> Array:
    """Return labels with each of the rising values `old` replaced, in the least type that holds them."""
    if list(old) == list(new):
        return labels
    table = np.array([0, *new, 0], np.min_scalar_type(max(new)))
    return stored(blockwise(partial(_looked_up, np.array([0, *old], np.uint32), table), labels))


def _looked_up(old: Array, table: Array, labels: Array) -> Array:
    xp = namespace(labels)
    old, table = xp.asarray(old), xp.asarray(table)
    return xp.stack([table[xp.searchsorted(old, plane)] for plane in labels])  # indices are 8 bytes each


def region_values(
    count: int | None, maps: dict[str, Array], painted: list[int], previous: Partition | None
) -> list[int]:
    """Return the values of the regions, from their number or from what the seeds and `init` hold.

    Args:
        count: The number that was asked for.
        maps: The seeds and `init`, if given, on the valid voxels alone.
        painted: The values of all seeds.
        previous: The result that `init` came from.
    """
    held = {value for labels in maps.values() for value in values_in(labels)}
    if lost := sorted({*painted} - held):
        raise InputError(
            f"All seeds of region {lost[0]} lie outside the roi, or on NaN or transparent voxels. "
            "Move them, or widen the roi."
        )
    if count is not None and "seeds" in maps and previous is None:
        raise InputError("Seeds say how many regions there are. Give either their number or seeds, not both.")
    if count is None and not maps:
        raise InputError("Give the number of regions, or seeds with a value for each region.")
    is_recounted = count is not None and previous is not None and count != previous.settings["count"]
    if count is not None and previous is None and maps and len(held) != count:
        raise InputError(f"`init` holds {len(held)} regions, and not {count}. Leave out their number.")
    if count is not None and (is_recounted or not maps):
        return [*range(1, count + 1)]
    values = sorted(held.union(previous.legend if previous else ()))
    if len(values) < 2:
        name = "seeds" if "seeds" in maps else "init"
        what = f"only the value {values[0]}" if values else "only zeros"
        raise InputError(
            f"`{name}` holds {what}, and a partition needs at least two regions. Paint what surrounds it "
            "with another value, or use `segment` for one object."
        )
    if len(values) > MOST_REGIONS:
        raise InputError(
            f"The seeds hold {len(values)} different values. Use at most {MOST_REGIONS} regions."
        )
    return values
