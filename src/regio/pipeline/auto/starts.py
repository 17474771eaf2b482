"""Where a model of the caller's starts, and its smoothness.

A few first stages are tried on a small view, and judged by how well their masks explain the image's edges
(`scores.step_likeness`): one mean for each region, means that drift, or densities of any shape.
"""

from __future__ import annotations

import math
from dataclasses import replace

from ...core.configuration import AUTO
from ...core.problem import Problem
from ...core.sampling import zoom_for, zoomed
from ...models import Gaussian, Model, Parzen
from ...models.windows import sigmas
from ...search import CoarseToFine, Stage
from ...search.smoothness import settled_at_once
from ...search.starts import Threshold
from ..settings import Settings
from .scores import along_contrast, step_likeness
from .trials import VIEW, Trial, attempt

LEAN = 0.3  # real objects vary more than their background, and people draw them wider than half height
EVEN = Gaussian(lean=LEAN)
NARROWEST = 7  # the least window of a first stage, in voxels of its view
SIMPLER = 0.9  # a more complex model's score is multiplied by this, so that a simpler one wins a near tie
RESOLVED = 0.7  # the solidity, in blocks of 4 voxels, of objects that a view shows whole
CLUTTER = 4  # times the smoothness, for one object in a photograph, where texture and hair are noise too
SPECKS = 0.05  # the least smoothness, over the regions' difference in r: it drops faint specks, but no line
SURE = 0.9  # a score that ends the trials
CLEAR = 0.6  # a score that no thresholded random field reaches


def resolve(problem: Problem, settings: Settings) -> Settings:
    """Choose the smoothness, edges, prior and search for the papers' loop, where they are automatic."""
    least, fine = SPECKS, False
    if problem.previous is not None and problem.init is not None:  # an earlier result needs no coarse stages
        settings = settings.filled(search=CoarseToFine())
    if settings.intensity_range is not None:
        # What the range rules out may lie on both sides of the object, and no one mean describes that.
        settings = settings.filled(model=Parzen())
    if settings.model == AUTO:  # the caller has chosen only the search
        settings = settings.filled(model=_Trials(problem, settings).by_means().stage.model)
    if settings.search == AUTO:
        trials = _Trials(problem, settings)
        best = trials.best_for(settings.model.resolved(problem.features))
        large = trials.is_large(best)
        fine = not large and (best.stage.zoom == 1 or best.solidity(4) < RESOLVED)
        if best.stage.average and not fine:  # noise that survives averaging is correlated
            clutter = CLUTTER if large and settings.features.is_lab else 1
            least = max(clutter * best.smoothness * best.stage.zoom, least)
        settings = settings.filled(search=trials.search(best, settings.model))
    return settings.filled(edges=None, prior=None, smoothness=settled_at_once(least, fine))


class _Trials:
    """The first stages for one image, each tried at most once."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, self.settings, spacing = problem, settings, problem.features.spacing
        self.zoom = zoom_for(problem.shape, VIEW, spacing)
        self.lattice = zoomed(problem.shape, self.zoom, spacing)
        sides = [n * side for n, side in zip(problem.shape, spacing, strict=True) if n > 1]
        self.ndim, self.size = len(sides), math.prod(sides) ** (1 / len(sides))
        self.overview = problem.averaged(self.lattice).on_host()
        self.tried: dict[tuple[Threshold, Stage], Trial] = {}

    def _attempt(self, start: Threshold, stage: Stage) -> Trial:
        if (start, stage) not in self.tried:
            view = self.overview if stage.average else self.problem[self.lattice].on_host()
            self.tried[start, stage] = attempt(view, start, stage, self.settings)
        return self.tried[start, stage]

    def even(self, model: Model = EVEN) -> Trial:
        return self._attempt(Threshold(), Stage(model, self.zoom, average=True))

    def shaded(self) -> Trial:
        # A caller's start may be so far off that its contrast has the wrong sign.
        least = None if self.problem.prompted else 0.25
        model = Gaussian(round(max(self.size / 8, NARROWEST), 1), order=1, min_contrast=least, lean=LEAN)
        start = Threshold(flatten=round(self.size / 4, 1), blur=1.5)
        return self._attempt(start, Stage(model, self.zoom, average=True))

    def textured(self, model: Model) -> Trial:
        return self._attempt(Threshold("density", blur=3 if self.ndim < 3 else 1.5), Stage(model, self.zoom))

    def is_large(self, trial: Trial) -> bool:
        """Return whether a trial found an object that the overview resolves well."""
        return trial.stage.zoom == self.zoom and trial.solidity(8 if self.ndim < 3 else 3) > 0.6

    def by_means(self) -> Trial:
        """Return the better of the even and the shaded trial; the simpler, if they are close."""
        return (
            self.shaded()
            if self.even().score < SURE and SIMPLER * self.shaded().score > self.even().score
            else self.even()
        )

    def best_for(self, model: Model) -> Trial:
        """Return the trial that is the best start for the caller's model."""
        sizes = sigmas(model.window, self.problem.features.millimetres)
        by_density = isinstance(model, Parzen) or getattr(model, "variance", None) == "separate"
        prompted, best = self.problem.prompted, None
        if sizes or not (by_density and prompted):  # means are the surer start, where they differ
            best = self.by_means() if sizes else self.even(Gaussian() if by_density else model)
            best = best if self.is_large(best) else None
        if by_density and (prompted or best is None or best.score < CLEAR):
            wide = max(sizes[0], NARROWEST * self.zoom, self.size / 8) if sizes and prompted else None
            own = self.textured(replace(model, window=wide))
            unclear = best is None or best.score < CLEAR
            worth = 2 if unclear and not own.by_means else 0.7 if prompted else 0
            if self.is_large(own) and worth * own.score > (0 if best is None else best.score):
                best = own
        if best is not None and sizes and self._score_of_init() > best.score / 2:
            # `init` already follows the edges, and a coarse stage could only spoil it.
            best = None
        if best is None or (sizes and best.score < CLEAR / 2 and best.by_means and not prompted):
            start = Threshold(flatten=sizes[len(sizes) // 3], blur=0.7) if sizes else Threshold()
            return Trial(start, Stage(model))
        return best

    def _score_of_init(self) -> float:
        if self.overview.init is None:
            return 0.0
        labels = self.overview.features.labels(self.overview.init)
        return step_likeness(along_contrast(self.overview.features, labels)[0], labels)

    def search(self, trial: Trial, model: Model) -> CoarseToFine:
        """Return the search that repeats a trial and carries it to full size."""
        model, tried = (m.resolved(self.problem.features) for m in (model, trial.stage.model))
        if trial.labels is None or (trial.stage.zoom == 1 and tried == model):
            # A mask from the caller may be far from the object: the first stage only finds the smoothness.
            return CoarseToFine(trial.start, (Stage(model),) if self.problem.prompted else ())
        return CoarseToFine(trial.start, (replace(trial.stage, model=tried),))
