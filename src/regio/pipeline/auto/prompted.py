"""Settings for a box, for seeds, and for a correction of an earlier result."""

from __future__ import annotations

from dataclasses import replace

from ...compute.blocks import any_of
from ...core.configuration import AUTO
from ...core.problem import OBJECT, Problem
from ...core.sampling import sample_voxels
from ...fusion import seed_points
from ...models import Gaussian, Parzen
from ...search import Correction, Fusion, Reading, Selection
from ...search.boundary import EDGES, SMOOTHNESS, own_model
from ...search.selection import without_prompts
from ...search.smoothness import settled_at_once
from ..settings import Settings
from . import starts, unprompted

# If any of these settings changes, new strokes are no correction, and the whole mask is found again.
_SHAPING = (
    *("model", "smoothness", "edges", "prior", "features"),
    *("box", "intensity_range", "foreground", "objects"),
)


def choose_search(problem: Problem, settings: Settings) -> Settings:
    """Return the settings with a search, unless the papers' own is to be chosen from the image."""
    if settings.objects in ("thin", "small"):
        return settings.filled(search=Selection(Reading())) if settings.model == AUTO else settings
    # A local log-loss Parzen is what competes at the boundary anyway, and earlier results bring one.
    usual = isinstance(settings.model, Parzen) and settings.model.loss == "log"
    refit = settings.model != AUTO and not (usual and (settings.features.is_lab or problem.previous))
    if refit and problem.init is not None:
        return settings
    before = {} if problem.previous is None else problem.previous.settings
    search = Fusion(settings.connected is False and problem.box is None, None, refit)
    if settings.foreground not in (AUTO, before.get("foreground")):
        search = replace(search, foreground=settings.foreground)
    return settings.filled(search=search)


def is_correction(problem: Problem, settings: Settings) -> bool:
    """Return whether seeds are all that is new since an earlier result."""
    if problem.previous is None or problem.init is None or problem.seeds is None:
        return False
    now, before = settings.to_json(), problem.previous.settings
    return all(now.get(name) == before.get(name) for name in _SHAPING)


def resolve(problem: Problem, settings: Settings) -> Settings:
    """Choose the model, smoothness, edges and prior that go with the search, where they are automatic."""
    search = settings.search
    if isinstance(search, Correction):
        return settings.filled(model=Gaussian(), smoothness=SMOOTHNESS, edges=None, prior=None)
    if isinstance(search, Fusion) and search.refit:
        return settings.filled(model=Gaussian(), smoothness=settled_at_once(), edges=None, prior=None)
    if isinstance(search, Fusion):
        estimate = search.detections(problem, settings)[0].estimate
        return settings.filled(
            model=own_model(estimate),
            smoothness=SMOOTHNESS,
            edges=EDGES,
            prior=None,
            foreground="bright" if estimate.scaling.brighter else "dark",
        )
    if not isinstance(search, Selection) and not (search == AUTO and settings.objects in ("thin", "small")):
        return starts.resolve(problem, settings)
    inner = replace(settings, search=getattr(search, "search", AUTO)).filled(foreground=_seeded_side(problem))
    found = (unprompted if isinstance(inner.search, Reading) else starts).resolve(
        without_prompts(problem), inner
    )
    return replace(found, search=Selection(found.search))


def _seeded_side(problem: Problem) -> str:
    """Return whether the object seeds are brighter or darker than the image, or AUTO if there are none."""
    if problem.seeds is None or not any_of(seeded := problem.seeds == OBJECT):
        return AUTO
    image = problem.image or problem.features
    brighter = (
        seed_points(seeded, image.values).values.mean() > sample_voxels(image.values, image.valid).mean()
    )
    return "bright" if brighter else "dark"
