"""Settings from the image alone, or from a mask to start from.

A few accounts of the image are tried on small views of it, and the one whose mask best explains the
image's edges is kept (`scores.step_likeness`):

- *even*: one large object, and each region has one mean;
- *shaded*: one large object, and the means drift;
- *fine*: many small or thin objects of like contrast on any background, at each of a few sizes;
- *textured*: one large object that differs in its density, but not in its mean.
"""

from __future__ import annotations

import math
from dataclasses import replace

from ..models import Gaussian, Model, Parzen
from ..models.windows import sigmas
from ..problem import Problem
from ..samples import zoom_for, zoomed
from ..search import CoarseToFine, Stage
from ..search.starts import Threshold
from ..settings import AUTO, Settings
from ..smoothness import settled_at_once
from .scores import along_contrast, off_centre, step_likeness
from .trials import VIEW, Trial, attempt, busiest

LEAN = 0.3  # real objects vary more than their background, and people draw them wider than half height
EVEN = Gaussian(lean=LEAN)
FINE = 7  # the window for small objects, in voxels of the view that resolves them
CENTRED = 0.7  # what more a large object in the middle of the image is worth against fine ones
SIMPLER = 0.9  # what the score of a more complex account is worth
RESOLVED = 0.7  # the solidity, in blocks of 4 voxels, of objects that a view shows whole
CLUTTER = 4  # times the smoothness, for one object in a photograph, where texture and hair are noise too
SPECKS = 0.05  # the least smoothness, against the margin: it drops faint specks, and no line
SURE = 0.9  # a score that ends the survey
CLEAR = 0.6  # a score that no thresholded random field reaches


def resolve(problem: Problem, settings: Settings) -> Settings:
    """Choose the model, smoothness, edges, prior and search, where they are automatic."""
    least, fine = SPECKS, False
    if problem.previous is not None and problem.init is not None:  # it is where a search would lead
        settings = settings.filled(search=CoarseToFine())
    if settings.intensity_range is not None and not problem.prompted:
        # What the range rules out may lie on both sides of the object, and no one mean describes that.
        settings = settings.filled(model=Parzen())
    if AUTO in (settings.model, settings.search):
        survey = _Survey(problem, settings)
        if settings.model == AUTO:
            best = survey.best()
            settings = replace(settings, model=best.stage.model)
        else:
            best = survey.best_for(settings.model.resolved(problem.samples))
        large = survey.is_large(best)
        fine = not large and (best.stage.zoom == 1 or best.solidity(4) < RESOLVED)
        if best.stage.average and not fine:  # noise that survives averaging is correlated
            clutter = CLUTTER if large and "lab" in settings.features else 1
            least = max(clutter * best.smoothness * best.stage.zoom, least)
        settings = settings.filled(search=survey.search(best, settings.model))
    return settings.filled(edges=None, prior=None, smoothness=settled_at_once(least, fine))


def _small_objects(zoom: int, sharpen: float = 0.0) -> Gaussian:
    return Gaussian(float(FINE * zoom), order=0, min_contrast=1, lean=LEAN, sharpen=sharpen)


class _Survey:
    """The accounts of one image, each tried at most once."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, self.settings, spacing = problem, settings, problem.samples.spacing
        self.zoom = zoom_for(problem.shape, VIEW, spacing)
        self.lattice = zoomed(problem.shape, self.zoom, spacing)
        sides = [n * side for n, side in zip(problem.shape, spacing, strict=True) if n > 1]
        self.ndim, self.size = len(sides), math.prod(sides) ** (1 / len(sides))
        self.overview = problem.averaged(self.lattice)
        self.tried: dict[tuple[Threshold, Stage], Trial] = {}

    def _attempt(self, start: Threshold, stage: Stage) -> Trial:
        if (start, stage) not in self.tried:
            if whole := stage.zoom == self.zoom:
                view = self.overview if stage.average else self.problem[self.lattice]
            else:
                view = self.problem.averaged(busiest(self.problem, self.overview, self.lattice, stage.zoom))
            self.tried[start, stage] = attempt(view, start, stage, self.settings, whole)
        return self.tried[start, stage]

    def even(self, model: Model = EVEN) -> Trial:
        return self._attempt(Threshold(), Stage(model, self.zoom, average=True))

    def shaded(self) -> Trial:
        # A caller's start may be so far off that its contrast has the wrong sign.
        least = None if self.problem.prompted else 0.25
        model = Gaussian(round(max(self.size / 8, FINE), 1), order=1, min_contrast=least, lean=LEAN)
        start = Threshold(flatten=round(self.size / 4, 1), blur=1.5)
        return self._attempt(start, Stage(model, self.zoom, average=True))

    def textured(self, model: Model) -> Trial:
        return self._attempt(Threshold("density", blur=3 if self.ndim < 3 else 1.5), Stage(model, self.zoom))

    def fine_at(self, zoom: int) -> Trial:
        start = Threshold(flatten=FINE * zoom, blur=0.7)
        return self._attempt(start, Stage(_small_objects(zoom), zoom, average=True))

    def fine(self) -> Trial:
        """Return the account of small objects, with the window of the coarsest zoom that resolves them."""
        trials = [self.fine_at(self.zoom)]
        while trials[-1].stage.zoom > 1:
            trials.append(self.fine_at(-(-trials[-1].stage.zoom // 3)))
        resolved = [
            trial for trial in trials[:-1] if trial.solidity(4) > RESOLVED and not self.is_large(trial)
        ] + trials[-1:]
        best = next(trial for trial in resolved if trial.score >= 0.8 * max(t.score for t in resolved))
        # Under heavy noise the objects show only in a coarser view.
        enough = 0.65 * max(trial.score for trial in trials)
        if best.score < enough:
            return next(trial for trial in reversed(trials) if trial.score >= enough)
        if best.stage.zoom > 1:
            return best
        # Blur takes more contrast from a line than from a blob.
        sharpen = round(min(max(13 * (0.62 - best.solidity(8)), 0), 2), 1)
        return replace(best, stage=replace(best.stage, model=_small_objects(1, sharpen)))

    def is_large(self, trial: Trial) -> bool:
        """Return whether a trial found an object that the overview resolves well."""
        return trial.stage.zoom == self.zoom and trial.solidity(8 if self.ndim < 3 else 3) > 0.6

    def _by_means(self) -> Trial:
        """Return the better of the even and the shaded account; the simpler, if they are close."""
        return (
            self.shaded()
            if self.even().score < SURE and SIMPLER * self.shaded().score > self.even().score
            else self.even()
        )

    def best(self) -> Trial:
        """Return the best account of all, or of those that the caller's hint admits."""
        if self.settings.objects in ("thin", "small"):
            return self.fine() if self.fine().side is not None else self.even()
        best = self._by_means()
        if self.settings.objects == "large":
            return self._or_textured(best)
        if best.score < SURE and SIMPLER * self.fine_at(self.zoom).score > best.score:
            best = self.fine_at(self.zoom)
        if not self.is_large(best):
            best = self.fine()
        elif best.score < SURE:
            # A lesion under hair and a stain under ink look alike. People centre what they mean, and
            # what they mean is not the fainter of the two.
            worth = 1 + CENTRED * max(1 - off_centre(best.side) / 0.3, 0)
            fine = self.fine()
            if fine.score * fine.contrast**0.5 > worth * best.score * best.contrast**0.5 / SIMPLER:
                best = fine
        return self._or_textured(best)

    def _or_textured(self, best: Trial) -> Trial:
        if best.score < CLEAR:
            textured = self.textured(Parzen())
            if self.is_large(textured) and not textured.by_means and 2 * textured.score > best.score:
                best = textured
        return best if best.side is not None else self.even()

    def best_for(self, model: Model) -> Trial:
        """Return the account that is the best start for the caller's model."""
        sizes = sigmas(model.window, self.problem.samples.millimetres)
        by_density = isinstance(model, Parzen) or getattr(model, "variance", None) == "separate"
        prompted, best = self.problem.prompted, None
        if sizes or not (by_density and prompted):  # means are the surer start, where they differ
            best = self._by_means() if sizes else self.even(Gaussian() if by_density else model)
            best = best if self.is_large(best) else None
        if by_density and (prompted or best is None or best.score < CLEAR):
            wide = max(sizes[0], FINE * self.zoom, self.size / 8) if sizes and prompted else None
            own = self.textured(replace(model, window=wide))
            unclear = best is None or best.score < CLEAR
            worth = 2 if unclear and not own.by_means else 0.7 if prompted else 0
            if self.is_large(own) and worth * own.score > (0 if best is None else best.score):
                best = own
        if best is not None and sizes and self._score_of_init() > best.score / 2:
            best = None  # it lies on the image's edges already, and wide windows could only spoil it
        if best is None or (sizes and best.score < CLEAR / 2 and best.by_means and not prompted):
            start = Threshold(flatten=sizes[len(sizes) // 3], blur=0.7) if sizes else Threshold()
            return Trial(start, Stage(model))
        return best

    def _score_of_init(self) -> float:
        if self.overview.init is None:
            return 0.0
        side = self.overview.samples.side(self.overview.init)
        return step_likeness(along_contrast(self.overview.samples, side)[0], side)

    def search(self, trial: Trial, model: Model) -> CoarseToFine:
        """Return the search that repeats a trial and carries it to full size."""
        model, tried = (m.resolved(self.problem.samples) for m in (model, trial.stage.model))
        if trial.side is None or (trial.stage.zoom == 1 and tried == model):
            # A mask from the caller may be far from the object: the first stage only finds the smoothness.
            return CoarseToFine(trial.start, (Stage(model),) if self.problem.prompted else ())
        return CoarseToFine(trial.start, (replace(trial.stage, model=tried),))
