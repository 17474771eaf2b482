"""A fitted model's costs for any number of regions, and the smoothness that suits them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..compute import namespace
from ..core.feature_image import FeatureImage
from ..fusion.scene import seed_points
from ..image import Array
from ..models import Model, Parzen
from ..models.parameters import Parameters
from .labelling import Costs, Terms

_MOST_NATS = 2.0


def fitted_to_seeds(features: FeatureImage, seeds: Array, count: int) -> tuple[Model, Parameters]:
    """Fit one Parzen density to each region's seeds."""
    xp, points = namespace(seeds), seed_points(seeds, features.values)
    painted = replace(features, values=xp.asarray(points.values[:, None, None]), valid=None)
    model = Parzen().resolved(painted)
    return model, model.fit(painted, xp.asarray(points.labels[None, None]), count)


def model_costs(model: Model, parameters: Parameters, features: FeatureImage, count: int) -> Costs:
    """Return the costs of fitted regions on an image."""
    return Costs.of_all(count, lambda box: Terms(model.cost(features.part(box), parameters)))


def usual_smoothness(costs: Costs, features: FeatureImage) -> float:
    """Return a few nats for a face of boundary, or less where voxels usually prefer their region by less."""
    middle = tuple(slice(max(n // 2 - 32, 0), min(n // 2 + 32, n)) for n in features.shape)
    cost = costs.terms(middle).cost
    cost.sort(axis=0)
    margin = float(np.median(cost[1] - cost[0]))
    return float(
        f"{min(margin or _MOST_NATS, _MOST_NATS) / max(sum(n > 1 for n in features.shape) - 1, 1):.3g}"
    )
