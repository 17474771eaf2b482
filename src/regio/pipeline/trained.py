"""Fitting a model to painted images, and its part in the jobs of `segment` and `partition`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..compute.blocks import all_of, any_of, cut, is_lazy, part_of, readable, stored, value_range, whole_grid
from ..core.components import bounding_box
from ..core.configuration import AUTO
from ..core.feature_image import FeatureImage, membership_of
from ..core.problem import Problem
from ..core.units import MILLIMETRES
from ..errors import InputError
from ..fusion import DOUBTFUL
from ..image import Array, Box, Image
from ..learning import Classifier, Prediction
from ..learning.bank import Bank
from ..learning.examples import Examples, painted
from ..learning.exposure import Exposure
from ..learning.fitting import fitted_fields
from ..learning.prediction import UNLIKE
from ..regions.labelling import Costs, Terms, label_map
from ..regions.numbering import MOST_REGIONS, checked_labels, values_in
from ..result import Legend, StopReason
from ..search.loop import Iteration
from ..solvers import PrimalDual
from ..terms import natural_features
from ..terms.edges import Edges
from .inputs import on_grid
from .legend import legend_for
from .placement import cropped, placed
from .settings import PartitionSettings, Settings

_MOST_ZOOM = 8  # between an image's voxels and the model's


class PaintedImage(NamedTuple):
    """An image within its roi, and a share of its strokes there.

    Attributes:
        index: The flat indices of that share, and `values` its values.
        regions: The values of all strokes, in the roi or not.
    """

    image: Image
    features: FeatureImage
    exposure: Exposure
    shading: Array
    index: Array
    values: Array
    regions: list[int]

    @classmethod
    def of(cls, image: Image, arrays: dict[str, Any]) -> PaintedImage:
        """Check the seeds and the roi against the image."""
        values, valid, given = on_grid(image, arrays, np)
        if valid is not None and not any_of(valid):
            raise InputError(
                "There is no voxel to learn from: the roi is empty, or all are NaN or transparent."
            )
        crop = whole_grid(values.shape[1:]) if valid is None else bounding_box(valid)
        valid = cut(valid, crop)
        features = placed(
            FeatureImage(cropped(values, crop), None if valid is None or all_of(valid) else valid), image
        )
        if "seeds" not in given:
            return cls(image, features, *Exposure.of(features), np.zeros(0, int), np.zeros(0, np.uint8), [])
        seeds = checked_labels(given["seeds"], "seeds")
        inside = cut(seeds, crop) if valid is None else stored(cut(seeds, crop) * valid)
        return cls(image, features, *Exposure.of(features), *painted(inside), values_in(seeds))


def learnt_from(
    lessons: list[tuple[Callable[..., Any], PaintedImage]], names: Any, colours: Any
) -> tuple[dict[str, Any], list[Examples]]:
    """Return the fields of a classifier, and what a later fit can reuse.

    Each image comes with what runs work on its threads and blocks.
    """
    images = [each for _, each in lessons]
    values = np.concatenate([each.values for each in images])
    legend = legend_for(_checked_regions(images, values), names, colours)
    first = images[0].image
    bank = Bank(_ndim(first), images[0].features.channels, all(each.image.rgb for each in images))
    scale: dict[str, Any] = {"resolution": _finest(first), "units": first.units if first.spacing else None}
    scaled = [
        _in_units_of(bank, each.features, each.image, f"Image {number}", "the first has", **scale)
        for number, each in enumerate(images, 1)
    ]
    telling = [each for each in images if len(each.regions) > 1] or images  # the others may be empty
    usual, found = Exposure.typical([each.exposure for each in telling]), []
    for (run, each), features in zip(lessons, scaled, strict=True):
        zero, unit, _ = each.exposure.scaling(usual, bank.rgb, len(legend))
        found.append(run(Examples.of, bank, features, (zero, unit, each.shading), each.index))
    rows = np.concatenate([rows for _, rows in found], axis=2)
    fields = fitted_fields(bank, usual, rows, values, [examples.unlabelled for examples, _ in found])
    if names is not None:
        fields["names"] = [region.name for region in legend.values()]
    if colours is not None:
        fields["colours"] = [f"#{bytes(region.colour).hex()}" for region in legend.values()]
    reusable = [
        examples
        for (examples, _), each in zip(found, images, strict=True)
        if not is_lazy(each.features.values)
    ]
    return fields | scale, reusable


def _checked_regions(images: list[PaintedImage], values: Array) -> list[int]:
    regions = sorted({value for each in images for value in each.regions})
    if len(regions) < 2:
        what = f"only the value {regions[0]}" if regions else "only zeros"
        raise InputError(
            f"`seeds` holds {what}, and a model needs at least two regions. "
            "Paint what you are looking for with 1, and the rest with 2."
        )
    if len(regions) > MOST_REGIONS:
        raise InputError(
            f"The seeds hold {len(regions)} different values. Use one for each kind, at most {MOST_REGIONS}."
        )
    if lost := sorted({*regions} - {*np.unique(values).tolist()}):
        raise InputError(
            f"All seeds of region {lost[0]} lie outside the roi, or on NaN or transparent voxels. "
            "Move them, or widen the roi."
        )
    return regions


def _ndim(image: Image) -> int:
    return max(sum(n > 1 for n in image.geometry.shape), 2)


def _finest(image: Image) -> float | None:
    sides = zip(image.spacing or (), image.geometry.shape, strict=False)
    return min((float(side) for side, n in sides if n > 1), default=None)


def _in_units_of(
    bank: Bank,
    features: FeatureImage,
    image: Image,
    this: str,
    other: str,
    resolution: float | None,
    units: str | None,
) -> FeatureImage:
    """Return an image's values with a spacing in a model's resolution, unless the model is for others."""
    if features.channels != bank.channels:
        raise InputError(
            f"{this} has {features.channels} channel{'s' * (features.channels > 1)}, and {other} "
            f"{bank.channels}. Use the same channels, in the same order."
        )
    if _ndim(image) != bank.ndim:
        raise InputError(
            f"{this} has {_ndim(image)} spatial axes, and {other} {bank.ndim}. Use only slices or only "
            "volumes; a stack is read as slices if its first axis is called T."
        )
    if resolution is None or (finest := _finest(image)) is None:
        return features
    zoom = finest / resolution
    if image.units in MILLIMETRES and units in MILLIMETRES:
        zoom *= MILLIMETRES[image.units] / MILLIMETRES[units]
    if not 1 / _MOST_ZOOM <= zoom <= _MOST_ZOOM:
        raise InputError(
            f"{this} has voxels of {finest:g}{f' {image.units}' * bool(image.units)}, and {other} "
            f"{resolution:g}{f' {units}' * bool(units)}. Correct its `spacing`, or paint its like."
        )
    return replace(features, spacing=tuple(side * round(zoom, 3) for side in features.spacing))


def settled(settings: Any, init: Array | None, previous: Any) -> Any:
    """Return the settings of a run with a classifier. Refuse those that it leaves no room for."""
    if init is not None and not (previous and "features" not in previous.settings):
        raise InputError("A model from regio.fit needs no start. Leave out `init`.")
    if type(settings.solver) is not PrimalDual:
        raise InputError("A model from regio.fit takes only the solver 'primal-dual'. Leave out `solver`.")
    if settings.solver == PrimalDual():
        settings = replace(settings, solver=PartitionSettings().solver)
    for name in ("features", "foreground", "objects", "search", "count"):
        if getattr(settings, name, None) not in (AUTO, None):
            raise InputError(f"A model from regio.fit knows what to look for. Leave out `{name}`.")
    return settings.filled(smoothness=settings.model.smoothness, edges=None, prior=None, connected=False)


def prediction_for(model: Classifier, features: FeatureImage, image: Image) -> Prediction:
    """Return what a classifier makes of an image's own values."""
    scale = model.resolution, model.units
    return Prediction(
        model, _in_units_of(model.bank, features, image, "The image", "the model is for", *scale)
    )


def known_regions(model: Classifier, painted: list[int]) -> Legend:
    """Return a classifier's regions, which are all that seeds may hold."""
    if unknown := sorted({*painted} - {*model.regions}):
        raise InputError(
            f"The seeds hold the value {unknown[0]}, which the model does not know. Fit it again with them."
        )
    return legend_for(model.regions, model.names or None, model.colours or None)


def _edges(settings: Settings, given: Array | None, features: FeatureImage, image: Image) -> Array | None:
    if not isinstance(settings.edges, Edges):
        return given
    return stored(settings.edges.weights(natural_features(features.channels, image.rgb).of(features)))


def _solved(costs: Costs, features: FeatureImage, settings: Any, pins: Array | None) -> Array:
    """Return the label map, from blocks small enough that memory does not grow with the regions."""
    most = max(math.prod(features.shape), 2**20)
    return label_map(costs, features, settings.smoothness, settings.solver, pins, most)


def labelled(
    features: FeatureImage, settings: Settings, image: Image, pins: Array | None, edges: Array | None
) -> tuple[Array, float, tuple[str, ...]]:
    """Return the label map from 1, the confidence in all regions but the background, and the warnings."""
    model, prediction = settings.model, prediction_for(settings.model, features, image)
    costs = Costs.of_all(len(model.regions), lambda box: Terms(prediction.cost(box)))
    costs = costs.weighted(_edges(settings, edges, features, image))
    labels = _solved(costs, features, settings, pins)
    low, high = value_range(labels, features.valid)
    wanted = [k for k, value in enumerate(model.regions) if value != model.background and low < high]
    confidence = prediction.confidence(wanted)
    warnings = [*_warnings(prediction, confidence)]
    if low == high:
        warnings.append(f"All of the image looks like region {model.regions[int(low) - 1]}.")
    return labels, confidence, tuple(warnings)


def object_iteration(problem: Problem, settings: Settings, image: Image) -> tuple[Iteration, tuple[str, ...]]:
    """Return region 1 against all others, and the warnings on it."""
    if settings.model.regions[0] != 1:
        raise InputError(
            f"The object is region 1, and this model has {', '.join(map(str, settings.model.regions))}. "
            "Use `partition`."
        )
    prediction, prior = prediction_for(settings.model, problem.features, image), readable(problem.prior)

    def terms(box: Box) -> Terms:
        cost = prediction.cost(box)
        cost[1] = cost[1:].min(axis=0)
        if prior is not None:
            cost[0] += part_of(prior, box)
        return Terms(cost[:2])

    costs = Costs.of_all(2, terms).weighted(_edges(settings, problem.edges, problem.features, image))
    mask = stored(_solved(costs, problem.features, settings, problem.pins) == 1)
    labels, is_found = problem.features.labels(mask), any_of(mask)
    confidence = prediction.confidence([0] * is_found)
    warnings = [*_warnings(prediction, confidence)]
    if not is_found:
        warnings.append("The mask is empty: nothing looks like the object that was painted.")
    stop = StopReason.CONVERGED if is_found else StopReason.NOTHING
    return Iteration(labels, membership_of(labels), stop, confidence=confidence), tuple(warnings)


def _warnings(prediction: Prediction, confidence: float) -> Iterator[str]:
    """Yield the reason not to trust a prediction, if there is one."""
    if prediction.novelty > UNLIKE:
        yield (
            f"The image is unlike those that the model was fitted on (confidence {confidence:.2f}). "
            "Check its channels and spacing, or paint it too and fit again."
        )
    elif confidence < DOUBTFUL:
        yield (
            f"The model is unsure of much of this image (confidence {confidence:.2f}). Check the result, "
            "paint over its mistakes and fit again."
        )
