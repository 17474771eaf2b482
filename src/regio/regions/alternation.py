"""The loop for any number of regions: a model is fitted to a label map, and its costs give the next."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..compute import namespace, part_of
from ..compute.streaming import Streamed
from ..fusion.scene import gathered, seed_points
from ..image import Array
from ..models import Model, Parzen
from ..models.parameters import Parameters
from ..samples import Box, Samples, lattice
from .labelling import Costs, Terms

_PREVIEW = 2**19  # voxels that stand for an image in chunks
_MOST_NATS = 2.0


def fitted(model: Model, samples: Samples, labels: Array, count: int) -> Parameters:
    """Fit a model to a label map. In chunks, it is fitted to a lattice in memory."""
    if not isinstance(samples.values, Streamed):
        return model.fit(samples, labels, count)
    box = lattice(samples.shape, _PREVIEW, samples.spacing)
    indices = [np.arange(n)[s] for n, s in zip(samples.shape, box, strict=True)]
    labels = gathered(labels, indices)
    spacing = tuple(side * s.step for side, s in zip(samples.spacing, box, strict=True))
    preview = replace(samples, values=gathered(samples.values, indices), valid=labels != 0, spacing=spacing)
    return model.fit(preview, labels, count).magnified(box, samples.shape)


def fitted_to_seeds(samples: Samples, seeds: Array, count: int) -> Parameters:
    """Fit one Parzen density to each region's seeds."""
    xp, points = np if isinstance(seeds, Streamed) else namespace(seeds), seed_points(seeds, samples.values)
    painted = replace(samples, values=xp.asarray(points.values[:, None, None]), valid=None)
    return Parzen().resolved(painted).fit(painted, xp.asarray(points.labels[None, None]), count)


def model_costs(parameters: Parameters, samples: Samples) -> Costs:
    """Return the costs of fitted regions on an image."""

    def terms(box: Box) -> Terms:
        near = replace(samples, values=part_of(samples.values, box), valid=part_of(samples.valid, box))
        return Terms(parameters.cost(near, tuple(s.start for s in box)))

    return Costs.of_all(len(parameters.present), terms)


def usual_smoothness(parameters: Parameters, samples: Samples) -> float:
    """Return a few nats for a face of boundary, or less where voxels usually prefer their region by less."""
    middle = tuple(slice(max(n // 2 - 32, 0), min(n // 2 + 32, n)) for n in samples.shape)
    cost = model_costs(parameters, samples).terms(middle).cost
    cost.sort(axis=0)
    margin = float(np.median(cost[1] - cost[0]))
    return float(
        f"{min(margin or _MOST_NATS, _MOST_NATS) / max(sum(n > 1 for n in samples.shape) - 1, 1):.3g}"
    )
