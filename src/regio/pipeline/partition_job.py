"""One call of `partition`, from checked arguments to its result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..compute import namespace
from ..compute.blocks import all_of, any_of, count_voxels, cut, full, pasted, stored, whole_grid
from ..core.components import bounding_box
from ..core.configuration import AUTO
from ..core.feature_image import FeatureImage
from ..core.filters import blurred
from ..core.problem import Problem
from ..errors import InputError
from ..fusion import seed_points
from ..image import Array, Box, Image
from ..models import Gaussian
from ..models.base import fitted
from ..regions.cleaning import cleaned
from ..regions.corrections import corrected_map
from ..regions.labelling import Costs, label_map
from ..regions.model_costs import fitted_to_seeds, model_costs, usual_smoothness
from ..regions.numbering import checked_labels, region_values, renumbered, values_in
from ..regions.phases import Phases
from ..regions.strokes import Claims, outermost
from ..regions.warnings import warnings_for
from ..result import Legend, Partition, Step, StopReason
from ..search.boundary import EDGES, SMOOTHNESS
from ..search.loop import StopRule
from ..search.prompted import scene_of
from ..terms import natural_features
from ..terms.edges import Edges
from . import trained
from .inputs import Layout, checked_field, on_grid
from .legend import legend_for
from .placement import OnGrid, cropped, placed
from .settings import GIVEN, PartitionSettings


class _Found(NamedTuple):
    """A label map from 1, the settings that gave it, and what is known of its worth."""

    labels: Array
    settings: PartitionSettings
    outer: int | None = None
    confidences: Mapping[int, float] = {}
    phases: Phases | None = None
    warnings: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class PartitionJob(OnGrid):
    """Inside, the regions are numbered from 1 in the order of `legend`.

    Attributes:
        crop: The part of the image's grid that holds all valid voxels.
        features: The image's own values there.
        pins: The seeds, or None.
        init: A label map to correct or to start from, or None.
        edges: The caller's weights of the boundary, or None.
        legend: The regions, by the values that the caller knows them by.
        previous: The result that `init` came from.
    """

    crop: Box
    features: FeatureImage
    settings: PartitionSettings
    roi: Array | None
    pins: Array | None
    init: Array | None
    edges: Array | None
    legend: Legend
    previous: Partition | None

    @classmethod
    def of(
        cls, image: Image, settings: PartitionSettings, arrays: dict[str, Any], previous: Partition | None,
        xp: Any, names: Any = None, colours: Any = None,
    ) -> PartitionJob:  # fmt: skip
        """Check the arrays (seeds, init, roi, edges) against the image and each other."""
        layout, (values, valid, given) = Layout(image.geometry.shape), on_grid(image, arrays, xp)
        if valid is not None and not any_of(valid):
            raise InputError(
                "There is no voxel to partition: the roi is empty, or all are NaN or transparent."
            )
        crop = whole_grid(layout.grid) if valid is None else bounding_box(valid)
        values, valid = cropped(values, crop), cut(valid, crop)
        valid = None if valid is None or all_of(valid) else valid

        maps = {
            name: checked_labels(array, name) for name, array in given.items() if name in ("seeds", "init")
        }
        painted = values_in(maps["seeds"]) if "seeds" in maps else []
        maps = {
            name: cut(array, crop) if valid is None else stored(cut(array, crop) * valid)
            for name, array in maps.items()
        }
        earlier = previous.legend if previous else None
        if settings.is_trained:
            settings = trained.settled(settings, maps.pop("init", None), previous)
            earlier = trained.known_regions(settings.model, painted)
        known = (
            [*settings.model.regions]
            if settings.is_trained
            else region_values(settings.count, maps, painted, previous)
        )
        numbers = range(1, len(known) + 1)
        pins, init = (
            renumbered(maps[name], known, numbers) if name in maps else None for name in ("seeds", "init")
        )

        settings = settings.filled(features=natural_features(len(values), image.rgb))
        settings.features.check(values, image.rgb)
        edges = (
            checked_field(cut(given["edges"], crop), "edges", valid, 0) if settings.edges == GIVEN else None
        )
        legend = legend_for(known, names, colours, earlier)
        pins = pins if pins is not None and any_of(pins) else None
        features = placed(FeatureImage(values, valid), image)
        return cls(image, crop, features, settings, given.get("roi"), pins, init, edges, legend, previous)

    def steps(self) -> Iterator[Step]:
        """Find the regions, and let a model of the caller's compete from there."""
        settings = self.settings.filled(connected=self.pins is not None and self.settings.count is None)
        if settings.is_trained:
            labels, confidence, warnings = trained.labelled(
                self.features, settings, self.image, self.pins, self.edges
            )
            outer = settings.model.background and settings.model.regions.index(settings.model.background) + 1
            yield self._step(
                _Found(labels, settings, outer, {1: confidence}, warnings=warnings),
                1,
                0.0,
                StopReason.CONVERGED,
            )
            return
        if self._is_correction():
            yield self._step(self._corrected(settings), 1, 0.0, StopReason.CONVERGED, clean=False)
            return
        if self.init is not None and (self.previous is None or settings.has_model):
            found = _Found(self.init, settings if settings.has_model else replace(settings, model=Gaussian()))
        else:
            usual = replace(settings, smoothness=AUTO, edges=AUTO) if settings.has_model else settings
            by_strokes = self._painted if settings.connected else self._alike
            found = self._phases(usual) if self.pins is None or settings.count else by_strokes(usual)
            found = found._replace(settings=settings) if settings.has_model else found
        if found.settings.has_model:
            yield from self._alternate(found)
        else:
            yield self._step(found, 1, 0.0, StopReason.CONVERGED)

    def _is_correction(self) -> bool:
        """Return whether seeds are all that is new since an earlier result, or all that is said of `init`."""
        if self.init is None or self.pins is None:
            return False
        if self.previous is None:
            return not self.settings.has_model
        now = self.settings.to_json()
        return all(now.get(name) == self.previous.settings.get(name) for name in now.keys() - {"spacing"})

    def _corrected(self, settings: PartitionSettings) -> _Found:
        assert self.init is not None
        unlabelled = self.init == 0
        if any_of(unlabelled if self.features.valid is None else unlabelled & self.features.valid):
            raise InputError(
                "`init` is 0 at some voxels within the roi, so it is no partition to correct. "
                "Give its background a value too."
            )
        if self.previous is not None:
            outer = self.previous.background and [*self.legend].index(self.previous.background) + 1
        else:
            seeds = seed_points(self.pins, self.features.values)
            outer = (
                outermost(seeds, self.features.spacing) if len({*seeds.labels}) == len(self.legend) else None
            )
        return _Found(
            corrected_map(Problem(self._as_prompts_see_it()), self.init, self.pins, outer, settings.features),
            settings,
            outer,
        )

    def _features(self) -> FeatureImage:
        return self.settings.features.of(self.features)

    def _as_prompts_see_it(self) -> FeatureImage:
        return self._features() if self.settings.features.replace_image else self.features

    def _phases(self, settings: PartitionSettings) -> _Found:
        features, count = self._features(), len(self.legend)
        phases = Phases.of(features, count, settings.features.is_lab)
        settings = settings.filled(smoothness=phases.smoothness, edges=None)
        costs = Costs.of_all(count, phases.terms).weighted(self._edges(settings, features))
        labels = label_map(costs, features, settings.smoothness, settings.solver, self.pins)
        return _Found(labels, settings, phases=phases)

    def _painted(self, settings: PartitionSettings) -> _Found:
        assert self.pins is not None
        settings = settings.filled(smoothness=SMOOTHNESS, edges=EDGES)
        image = self._as_prompts_see_it()
        scene = scene_of(Problem(image, self.pins), settings)
        claims = Claims.of(Problem(image), scene, settings.edges)
        part = claims.part(scene.seeds)
        near, pins = self.features[part], cut(self.pins, part)
        costs = claims.costs(part, scene.seeds, namespace(pins))
        costs = costs.weighted(cut(self.edges, part) if settings.edges == GIVEN else None)
        found = label_map(costs, near, settings.smoothness, settings.solver, pins)
        labels = pasted(full(self.features.shape, claims.outer, np.uint8, found), part, found)
        labels = labels if self.features.valid is None else labels * self.features.valid
        return _Found(labels, settings, claims.outer, claims.confidences)

    def _alike(self, settings: PartitionSettings) -> _Found:
        """Give each voxel to the strokes that it looks most like, wherever it lies."""
        features = self._features()
        smooth = replace(features, values=blurred(features.values, features, 1.0))
        costs = model_costs(*fitted_to_seeds(smooth, self.pins, len(self.legend)), smooth, len(self.legend))
        settings = settings.filled(smoothness=usual_smoothness(costs, smooth), edges=None)
        costs = costs.weighted(self._edges(settings, features))
        return _Found(label_map(costs, features, settings.smoothness, settings.solver, self.pins), settings)

    def _alternate(self, found: _Found) -> Iterator[Step]:
        features, labels, settings = self._features(), found.labels, found.settings.filled(edges=None)
        settings = replace(settings, model=settings.model.resolved(features))
        edges = self._edges(settings, features)
        voxels = labels.size if features.valid is None else count_voxels(features.valid)
        rule, stop = StopRule(settings.tol, settings.max_num_iter), None
        while not stop:
            parameters = fitted(settings.model, features, labels, len(self.legend))
            costs = model_costs(settings.model, parameters, features, len(self.legend)).weighted(edges)
            if settings.smoothness == AUTO:
                settings = replace(settings, smoothness=usual_smoothness(costs, features))
            before = labels
            labels = label_map(costs, features, settings.smoothness, settings.solver, self.pins)
            stop = rule.after(share := count_voxels(labels != before) / voxels)
            yield self._step(_Found(labels, settings, found.outer), rule.num_iter, share, stop)

    def _edges(self, settings: PartitionSettings, features: FeatureImage) -> Array | None:
        if isinstance(settings.edges, Edges):
            return stored(settings.edges.weights(features))
        return self.edges if settings.edges == GIVEN else None

    def _step(
        self, found: _Found, num_iter: int, changed: float, stop: StopReason | None, clean: bool = True
    ) -> Step:
        progress = 1.0 if stop else num_iter / found.settings.max_num_iter
        build = partial(self._result, found, num_iter, stop, clean)
        return Step(num_iter, progress, changed, float("nan"), stop, build)

    def _result(self, found: _Found, num_iter: int, stop: StopReason | None, clean: bool) -> Partition:
        labels, settings, values = found.labels, found.settings, [*self.legend]
        numbers = [*range(1, len(values) + 1)]
        if clean:
            painted = settings.connected and self.pins is not None and not settings.count
            anchored = set(numbers) - {found.outer} if painted else ()
            labels = cleaned(labels, self.features, numbers, self.pins, anchored, settings.min_size)
        confidence = round(float(np.mean([*found.confidences.values()])), 3) if found.confidences else None
        if not clean and self.previous is not None:
            confidence = self.previous.confidence
        warnings = found.warnings
        if warnings is None:
            warnings = (
                tuple(warnings_for(labels, values, found.phases, found.confidences, stop)) if stop else ()
            )
        return Partition(
            regions=self._in_image(renumbered(labels, numbers, values), self.crop),
            legend=self.legend,
            geometry=self.image.geometry,
            stop_reason=stop,
            num_iter=num_iter,
            warnings=warnings,
            settings=settings.to_json(),
            roi=None if self.roi is None else self._handed_back(self.roi),
            background=found.outer and values[found.outer - 1],
            confidence=confidence,
            image=self.image,
        )
