"""From the examples of all painted images to the fields of a classifier."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..image import Array
from .bank import Bank, columns_of
from .classifier import Learnt
from .examples import thickness
from .exposure import Exposure
from .network import squashed
from .prediction import novelty_of
from .training import trained

_BACKGROUND = 0.6  # of all voxels
_FAMILIAR = 0.55  # a novelty
_SMOOTHNESS = 0.3, 0.7, 8.0  # for each voxel of the regions' thickness; the least; the most


def fitted_fields(
    bank: Bank, exposure: Exposure, rows: Array, values: Array, drawn: list[Array]
) -> dict[str, Any]:
    """Return what `Classifier` takes, from the features and values of strokes, and of `drawn` voxels."""
    known, regions = np.unique(values, return_inverse=True)
    unlabelled = np.concatenate(drawn, axis=2)
    network = trained(columns_of(bank), rows, regions, unlabelled)
    guesses = network.logits(unlabelled[0]).argmax(axis=0)
    sizes = np.bincount(guesses)

    seen = squashed(np.hstack([unlabelled[0], rows[0, :, ::8]]), network.gains)
    labels, least = np.r_[guesses, regions[::8]], np.maximum(0.2 * seen.std(axis=1), 0.01)
    members = (seen[:, labels == k] if (labels == k).any() else seen for k in range(len(known)))
    profiles = np.array([[part.mean(axis=1), np.maximum(part.std(axis=1), least)] for part in members])

    # Painted images that differ widen what is familiar.
    each = ((squashed(views[0], network.gains), network.logits(views[0]).argmax(axis=0)) for views in drawn)
    profiles[:, 1] *= np.clip(max(novelty_of(*image, profiles) for image in each) / _FAMILIAR, 1, 2)

    # A ball is twice as curved as a disc, and would shrink twice as fast.
    smoothness = np.clip(_SMOOTHNESS[0] * thickness(guesses), *_SMOOTHNESS[1:]) / (bank.ndim - 1)
    return {
        "regions": known.tolist(),
        "background": int(known[sizes.argmax()]) if sizes.max() > _BACKGROUND * sizes.sum() else None,
        "ndim": bank.ndim,
        "channels": bank.channels,
        "rgb": bank.rgb,
        "smoothness": round(float(smoothness), 2),
        "width": len(network.hidden),
        "weights": Learnt(network, exposure, profiles).encoded(),
    }
