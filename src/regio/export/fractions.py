"""The size of each region of a partition."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..compute import to_host
from ..core.units import MILLIMETRES
from .grids import voxel_size
from .tables import Columns

if TYPE_CHECKING:
    from ..result import Partition


def region_sizes(result: Partition) -> Columns:
    """Return a row for each region, even if it is empty. A result in chunks is read once.

    Returns:
        The columns ``region``, ``name``, ``voxels``, ``area`` or ``volume``, ``unit`` (of length), ``mL`` if
        the size of a volume's voxels is known, and ``fraction`` (of all regions together).
    """
    voxels = to_host(np.stack([(result.regions == value).sum() for value in result.legend])).astype(np.int64)
    size, power, unit = voxel_size(result.geometry)
    is_scan = power == 3 and unit in MILLIMETRES
    return {
        "region": np.array([*result.legend]),
        "name": np.array([region.name for region in result.legend.values()]),
        "voxels": voxels,
        "area" if power == 2 else "volume": voxels * size,
        "unit": np.full(len(voxels), unit),
        **({"mL": voxels * size * MILLIMETRES[unit] ** 3 / 1000} if is_scan else {}),
        "fraction": voxels / voxels.sum(),
    }
