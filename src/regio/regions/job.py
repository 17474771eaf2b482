"""One call of `partition`, from checked arguments to its result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count as counting
from typing import Any, NamedTuple

import numpy as np

from ..boxes import whole_grid
from ..compute import namespace, stored
from ..compute.streaming import Streamed
from ..edges import Edges
from ..errors import InputError
from ..features import build_features, check_colour, natural_kind
from ..fusion import seed_points
from ..image import Array, Image
from ..inputs import Layout, channels_first, checked_field, checked_roi, valid_voxels
from ..job import OnGrid, placed
from ..legend import Legend, legend_for
from ..models import Gaussian
from ..models.filters import blurred
from ..parts import bounding_box
from ..problem import Problem
from ..result import Partition, Step, StopReason
from ..samples import Box, Samples, cut
from ..search.boundary import EDGES, SMOOTHNESS
from ..search.prompted import scene_of
from ..settings import AUTO, GIVEN
from .alternation import fitted, fitted_to_seeds, model_costs, usual_smoothness
from .cleaning import cleaned
from .corrections import corrected_map
from .doubts import doubts
from .labelling import Costs, label_map
from .numbering import checked_labels, region_values, renumbered, values_in
from .phases import Phases
from .settings import PartitionSettings
from .strokes import Claims, outermost

_PATIENCE = 4  # iterations in which a few voxels may swap regions to no gain


class _Found(NamedTuple):
    """A label map from 1, the settings that gave it, and what is known of its worth."""

    labels: Array
    settings: PartitionSettings
    outer: int | None = None
    confidences: Mapping[int, float] = {}
    phases: Phases | None = None


@dataclass(frozen=True, eq=False)
class PartitionJob(OnGrid):
    """Inside, the regions are numbered from 1 in the order of `legend`.

    Attributes:
        crop: The part of the image's grid that holds all valid voxels.
        samples: The image's own values there.
        pins: The seeds, or None.
        init: A label map to correct or to start from, or None.
        edges: The caller's weights of the boundary, or None.
        legend: The regions, by the values that the caller knows them by.
        previous: The result that `init` came from.
    """

    crop: Box
    samples: Samples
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
        layout, values = Layout(image.geometry.shape), channels_first(image, xp)
        given = {name: layout.array(array, name, xp) for name, array in arrays.items() if array is not None}
        roi = checked_roi(given["roi"]) if "roi" in given else None
        valid = valid_voxels(image, values, roi)
        if valid is not None and not valid.any():
            raise InputError(
                "There is no voxel to partition: the roi is empty, or all are NaN or transparent."
            )
        crop = whole_grid(layout.grid) if valid is None else bounding_box(valid)
        values, valid = values[(..., *crop)], cut(valid, crop)
        valid = None if valid is None or valid.all() else valid

        maps = {
            name: checked_labels(array, name) for name, array in given.items() if name in ("seeds", "init")
        }
        painted = values_in(maps["seeds"]) if "seeds" in maps else []
        maps = {
            name: cut(array, crop) if valid is None else array[crop] * valid for name, array in maps.items()
        }
        known = region_values(settings.count, maps, painted, previous)
        numbers = range(1, len(known) + 1)
        pins, init = (
            renumbered(maps[name], known, numbers) if name in maps else None for name in ("seeds", "init")
        )

        settings = settings.filled(features=natural_kind(len(values), image.rgb))
        if "lab" in settings.features:
            check_colour(values, settings.features, image.rgb)
        edges = (
            checked_field(cut(given["edges"], crop), "edges", valid, 0) if settings.edges == GIVEN else None
        )
        legend = legend_for(known, names, colours, previous.legend if previous else None)
        pins = pins if pins is not None and pins.any() else None
        samples = placed(Samples(values, valid), image)
        return cls(image, xp, crop, samples, settings, roi, pins, init, edges, legend, previous)

    def steps(self) -> Iterator[Step]:
        """Find the regions, and let a model of the caller's compete from there."""
        settings = self.settings.filled(connected=self.pins is not None and self.settings.count is None)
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
        if (unlabelled if self.samples.valid is None else unlabelled & self.samples.valid).any():
            raise InputError(
                "`init` is 0 at some voxels within the roi, so it is no partition to correct. "
                "Give its background a value too."
            )
        if self.previous is not None:
            outer = self.previous.background and [*self.legend].index(self.previous.background) + 1
        else:
            seeds = seed_points(self.pins, self.samples.values)
            outer = (
                outermost(seeds, self.samples.spacing) if len({*seeds.labels}) == len(self.legend) else None
            )
        return _Found(
            corrected_map(Problem(self.samples), self.init, self.pins, outer, settings.features),
            settings,
            outer,
        )

    def _features(self) -> Samples:
        values, valid = self.samples.values, self.samples.valid
        return placed(build_features(values, valid, self.settings.features, self.image.rgb), self.image)

    def _phases(self, settings: PartitionSettings) -> _Found:
        samples, count = self._features(), len(self.legend)
        phases = Phases.of(samples, count, "lab" in settings.features)
        settings = settings.filled(smoothness=phases.smoothness, edges=None)
        costs = Costs.of_all(count, phases.terms).weighted(self._edges(settings, samples))
        labels = label_map(costs, samples, settings.smoothness, settings.solver, self.pins)
        return _Found(labels, settings, phases=phases)

    def _painted(self, settings: PartitionSettings) -> _Found:
        assert self.pins is not None
        settings = settings.filled(smoothness=SMOOTHNESS, edges=EDGES)
        scene = scene_of(Problem(self.samples, self.pins), settings)
        claims = Claims.of(Problem(self.samples), scene, settings.edges)
        part = claims.part(scene.seeds)
        near, pins = self.samples[part], cut(self.pins, part)
        costs = claims.costs(part, scene.seeds, np if isinstance(pins, Streamed) else namespace(pins))
        costs = costs.weighted(cut(self.edges, part) if settings.edges == GIVEN else None)
        labels = self.xp.full(self.samples.shape, claims.outer, np.uint8)
        labels[part] = label_map(costs, near, settings.smoothness, settings.solver, pins)
        labels = labels if self.samples.valid is None else labels * self.samples.valid
        return _Found(labels, settings, claims.outer, claims.confidences)

    def _alike(self, settings: PartitionSettings) -> _Found:
        """Give each voxel to the strokes that it looks most like, wherever it lies."""
        samples = self._features()
        smooth = replace(samples, values=blurred(samples.values, samples, 1.0))
        parameters = fitted_to_seeds(smooth, self.pins, len(self.legend))
        settings = settings.filled(smoothness=usual_smoothness(parameters, smooth), edges=None)
        costs = model_costs(parameters, smooth).weighted(self._edges(settings, samples))
        return _Found(label_map(costs, samples, settings.smoothness, settings.solver, self.pins), settings)

    def _alternate(self, found: _Found) -> Iterator[Step]:
        samples, labels, settings = self._features(), found.labels, found.settings.filled(edges=None)
        settings = replace(settings, model=settings.model.resolved(samples))
        xp, edges = namespace(labels), self._edges(settings, samples)
        voxels = labels.size if samples.valid is None else int(xp.count_nonzero(samples.valid))
        fewest, stalled = voxels + 1, 0
        for num_iter in counting(1):
            parameters = fitted(settings.model, samples, labels, len(self.legend))
            if settings.smoothness == AUTO:
                settings = replace(settings, smoothness=usual_smoothness(parameters, samples))
            costs = model_costs(parameters, samples).weighted(edges)
            before = labels
            labels = label_map(costs, samples, settings.smoothness, settings.solver, self.pins)
            changed = int(xp.count_nonzero(labels != before))
            stalled, fewest = (0, changed) if changed < fewest else (stalled + 1, fewest)
            stop = None
            if changed <= settings.tol * voxels:
                stop = StopReason.CONVERGED
            elif stalled >= _PATIENCE and changed <= 10 * settings.tol * voxels:
                stop = StopReason.STALLED
            elif num_iter >= settings.max_num_iter:
                stop = StopReason.MAX_NUM_ITER
            yield self._step(_Found(labels, settings, found.outer), num_iter, changed / voxels, stop)
            if stop:
                return

    def _edges(self, settings: PartitionSettings, samples: Samples) -> Array | None:
        if isinstance(settings.edges, Edges):
            return stored(settings.edges.weights(samples))
        return self.edges if settings.edges == GIVEN else None

    def _step(
        self, found: _Found, num_iter: int, changed: float, stop: StopReason | None, clean: bool = True
    ) -> Step:
        progress = 1.0 if stop else num_iter / found.settings.max_num_iter
        build = cache(partial(self._result, found, num_iter, stop, clean))
        return Step(num_iter, progress, changed, float("nan"), stop, build)

    def _result(self, found: _Found, num_iter: int, stop: StopReason | None, clean: bool) -> Partition:
        labels, settings, values = found.labels, found.settings, [*self.legend]
        numbers = [*range(1, len(values) + 1)]
        if clean:
            painted = settings.connected and self.pins is not None and not settings.count
            anchored = set(numbers) - {found.outer} if painted else ()
            labels = cleaned(labels, self.samples, numbers, self.pins, anchored, settings.min_size)
        confidence = round(float(np.mean([*found.confidences.values()])), 3) if found.confidences else None
        if not clean and self.previous is not None:
            confidence = self.previous.confidence
        return Partition(
            regions=self._in_image(renumbered(labels, numbers, values), self.crop),
            legend=self.legend,
            geometry=self.image.geometry,
            stop_reason=stop,
            num_iter=num_iter,
            warnings=tuple(doubts(labels, values, found.phases, found.confidences, stop)) if stop else (),
            settings=settings.to_json(),
            roi=None if self.roi is None else self._handed_back(self.roi),
            background=found.outer and values[found.outer - 1],
            confidence=confidence,
            image=self.image,
        )
