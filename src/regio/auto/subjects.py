"""What a prompt points at: a shape, unless the image shows that it is a material."""

from __future__ import annotations

import numpy as np

from ..compute import to_host
from ..image import Array
from ..models.filters import blurred
from ..parts import faces
from ..polarity import border_share, brightness
from ..problem import BACKGROUND, OBJECT, Problem
from ..search.materials import Levels
from ..search.reduction import Reduced, extent, whole_grid
from ..search.starts import principal_component, split_level
from .scores import step_likeness

_CELLS, _VOLUME_CELLS, _FEWEST = 20_000, 120_000, 400
_TOO_COARSE = 3.5  # voxels in a cell, at which marks may vanish, so that a closer look is taken too
_DETAIL, _VOLUME_DETAIL = 8, 2.8  # cells, or a twentieth of the side: what is narrower is a mark
# Pages and fields of nuclei score 0.5 to 0.9, and photographs up to 0.6.
_MARKED, _MARKED_PHOTOGRAPH = 0.5, 0.63
_CENTRED = 0.07  # what more they must score on a central blob that contrasts as much as they do
_AGREED = 0.75  # the share of the seeds that must lie where a material would have them
_TWO_LEVELS = 0.78  # a threshold explains 0.64 of one Gaussian's variance, and 0.75 of a ramp's
_ENCLOSED = 0.1  # the most of the border that a tissue holds


def tone_of_marks(problem: Problem, colour: bool) -> str | None:
    """Return ``"bright"`` or ``"dark"`` if the object is small or thin marks on a plain ground, else None.

    Ink, nuclei and vessels are marks.
    """
    samples, scene = problem.samples, problem.box or whole_grid(problem.shape)
    cells = _VOLUME_CELLS if problem.shape[0] > 1 else _CELLS
    length = extent(scene, samples) / cells ** (1 / sum(n > 1 for n in problem.shape))
    tone = _tone_in(
        Reduced.of(problem, scene, length).averaged, _MARKED_PHOTOGRAPH if colour else _MARKED, colour
    )
    if tone or length < _TOO_COARSE:
        return tone
    middle = tuple(slice(s.start + (s.stop - s.start) // 4, s.stop - (s.stop - s.start) // 4) for s in scene)
    return _tone_in(Reduced.of(problem, middle, length / 2).averaged, _MARKED_PHOTOGRAPH, colour)


def _tone_in(view: Problem, least: float, colour: bool) -> str | None:
    """Return the tone of a view's detail, if that is marks with the object seeds on them.

    Marks depart from their surroundings in one direction only, and a threshold explains their edges.
    The detail of a photograph, of noise, and of a large object's edge goes both ways.
    """
    samples = view.samples
    if (samples.values[0].size if samples.valid is None else int(samples.valid.sum())) < _FEWEST:
        return None
    width = _VOLUME_DETAIL if view.shape[0] > 1 else _DETAIL
    field = principal_component(samples.values, samples.valid)
    detail = (blurred(field[None], samples, 0.9) - blurred(field[None], samples, width))[0]
    present = to_host(detail.ravel() if samples.valid is None else detail[samples.valid])
    usual = np.median(present)
    cubes = (present - usual) * np.square(present - usual)
    lopsided = float(cubes.sum(dtype=np.float64)) / max(float(abs(cubes).sum(dtype=np.float64)), 1e-30)
    if abs(lopsided) < least:
        return None
    sign = np.float32(np.sign(lopsided))
    detail, present = (detail - usual) * sign, (present - usual) * sign
    level = split_level(present, detail)
    if view.seeds is not None:
        inside, outside = (to_host(detail[view.seeds == kind]) for kind in (OBJECT, BACKGROUND))
        if (inside > level / 3).sum() < _AGREED * inside.size or (
            outside < level
        ).sum() < _AGREED * outside.size:
            return None
    if (view.seeds is None or not (view.seeds == OBJECT).any()) and (marks := present[present > level]).size:
        least += _CENTRED * (_central_contrast(field) > marks.mean())  # such as a lesion under hair
    side = samples.side(detail > level)
    if abs(lopsided) * step_likeness(field, side) < least:
        return None
    return "bright" if brightness(view, side > 0, colour) > 0 else "dark"


def _central_contrast(field: Array) -> float:
    """Return by how much the middle of a field differs from its border."""
    middle = field[tuple(slice(n // 3, n - n // 3) for n in field.shape)]
    return abs(float(middle.mean()) - float(np.mean([float(face.mean()) for face in faces(field)])))


def is_level(problem: Problem, levels: Levels) -> bool:
    """Return whether the seeds point at the brightest or darkest of several tissues, such as white matter.

    That needs a volume or a roi: a picture's brightest part is seldom one thing.
    """
    samples = problem.samples
    if problem.seeds is None or samples.channels > 1 or (samples.valid is None and samples.shape[0] == 1):
        return False
    fitted = levels.fit(problem)
    inside, outside = fitted.seeded(OBJECT), fitted.seeded(BACKGROUND)
    end = 0 if inside[0] > inside[-1] else levels.count - 1
    small = fitted.reduced.averaged.samples
    if inside[end] < _AGREED or outside[end] > 1 - _AGREED:
        return False
    if border_share(small.side(fitted.levels == end)) > _ENCLOSED:
        return False
    even = fitted.reduced.sampled.samples.values[0] - fitted.shading
    values = to_host(even.ravel() if small.valid is None else even[small.valid])
    above = values > split_level(values, values)
    if above.all() or not above.any():
        return False
    explained = above.mean() * (1 - above.mean()) * (values[above].mean() - values[~above].mean()) ** 2
    return bool(explained < _TWO_LEVELS * values.var())
