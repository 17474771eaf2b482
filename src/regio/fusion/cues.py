"""What the image and the prompts say of each cell of a preview. None of it depends on units or on axes."""

from __future__ import annotations

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..core.feature_image import IGNORED, FeatureImage
from ..core.filters import neighbours_along
from ..core.problem import BACKGROUND, OBJECT
from ..image import Array, Box
from ..models import Parzen
from ..models.base import compete
from ..models.parzen import ParzenEstimator
from .distances import barrier_distances, geodesic_distances, straight_distance
from .grids import at_positions, smoothed
from .preview import Preview
from .scaling import MOST_FEATURES, Scaling, drawn, quantiles

CUES, FACTS = 40, 16
ZOOM = 9  # the index, among the facts, of how many voxels a cell spans
BANDWIDTH = 0.12  # of the Parzen kernel, in scaled features
_CODES = 32
_TOLL = np.float32(0.1)  # of a geodesic step across no contrast, against 1 across the mean contrast
_RANKS = np.linspace(0, 1, 17)
_TINY = np.float32(1e-6)


class Cues(NamedTuple):
    """The network's input, and what turns its output into the log-odds of single voxels.

    Attributes:
        fields: (CUES, Z, Y, X). The first is the cells' mean tone.
        facts: Numbers for the whole preview.
        scaling: From colours to features.
        features: Those of the preview's voxels.
    """

    fields: Array
    facts: Array
    scaling: Scaling
    features: Array


def read_cues(preview: Preview, belief: Array | None) -> Cues:
    """Return the cues, given the object's probability at each voxel of the lattice from an earlier look."""
    scene, valid, first = preview.scene, preview.valid, belief is None
    if belief is None and preview.mask is not None:
        belief = preview.mask.astype(np.float32)
    places = _Places.of(preview, belief)
    inside = (
        places.sample if belief is None else (belief >= 0.5 * belief.max()) & (belief > 0) | places.seeded
    )
    scaling = Scaling.fit(preview.colours, inside, valid, scene.rgb)
    features = scaling.features(preview.colours)
    if not valid.all():
        features[:, ~valid] = features.reshape(len(features), -1)[:, drawn(valid & ~inside)].mean(1)[:, None]
    means = preview.means(features)
    smooth = smoothed(means)
    steps, edges, contrast = _steps((smooth + means) / 2)
    roughness, skew = _texture(preview, features[0], smooth[0])

    stroke = None if scene.stroke is None else preview.means(preview.marked(scene.stroke)) > 0
    sign = 0 if scene.stroke is None else 1 if scene.stroke.labels[0] == OBJECT else -1
    sources = [places.core, places.far] + ([] if stroke is None else [stroke])
    barriers = barrier_distances(np.stack(sources), (smooth + means)[:2] / 2)
    if belief is None:
        paths = geodesic_distances(np.stack(sources), steps)
        likely = (1 + np.tanh(_nearness(*paths) + _nearness(*barriers) + places.nearness)) / 2
        belief, onward = at_positions(likely[None], preview.positions)[0], _nearness(*paths)
    else:
        likely = preview.means(belief)
        sure = [likely >= min(0.85, 0.9 * likely.max()), likely <= max(0.1, likely.min())]
        paths = geodesic_distances(np.stack(sources + sure), steps)
        onward = _nearness(*paths[-2:])
    textured = np.concatenate([smooth, roughness[None] / 2])
    ratios = _competitions(preview, features, means, textured, belief, places, stroke)

    across = np.float32(preview.side)
    levels = quantiles(means[0].ravel()[drawn(preview.means(valid) > 0)][None], _RANKS)[:, 0] + 1e-3 * _RANKS
    fields = [
        *means,
        *[0] * (MOST_FEATURES - len(means)),
        np.interp(means[0], levels, 2 * _RANKS - 1),
        roughness,
        skew,
        edges,
        preview.means(valid) - 1,
        -preview.means((preview.pins == BACKGROUND) & (preview.seeds == 0)),
        *places.fields,
        _nearness(*barriers[:2]),
        *np.tanh(barriers[:2] / (2 * barriers[:2].mean(axis=(1, 2, 3), keepdims=True) + _TINY)),
        _nearness(*paths[:2]),
        np.tanh(paths[0] / across),
        onward,
        2 * likely - 1,
        preview.means(abs(2 * belief - 1)),
        *_shape(likely),
        *ratios,
        _through(places.core, ratios[2]),
        _through(places.far, -ratios[2]),
        0 if preview.mask is None else 2 * preview.means(preview.mask) - 1,
        0 if stroke is None else sign / (1 + straight_distance(stroke) * (10 / across)),
        0 if stroke is None else sign / (1 + paths[2] * (3 / across) + 2 * barriers[2]),
    ]
    stacked = np.empty((CUES, *preview.cells), np.float32)
    for row, field in zip(stacked, fields, strict=True):
        row[...] = field
    facts = [
        scene.box is not None,
        places.seeded.any(),
        (preview.seeds == BACKGROUND).any(),
        preview.cells[0] > 1,
        math.tanh(4 * float(abs(means[1:]).sum(axis=0).mean())),
        first,
        sign,
        scene.everywhere,
        scene.polarity * (1 if scaling.brighter else -1),
        min(math.log(max(preview.zooms)), 2),
        math.log(preview.side / 50),
        max(math.log(min(*preview.zooms, 1)), -2),
        float((ratios[1] * (2 * likely - 1)).mean()),
        math.log(float(likely.mean()) + 0.01) / 2 + 1,
        4 * scaling.noise,
        math.log(contrast + 0.01) / 2 + 1,
    ]
    return Cues(stacked, np.array(facts, np.float32), scaling, features)


class _Places(NamedTuple):
    """What the prompts say without the image.

    Attributes:
        fields: The cues of that kind.
        nearness: From 1 at `core` to -1 at `far`.
        core: The cells that are surest to be object.
        far: Those surest to be background.
        seeded: The lattice's object seeds.
        sample: Its voxels that the prompts show to be object.
        counter: Its voxels that the prompts show to be background.
    """

    fields: list[Array | float]
    nearness: Array
    core: Array
    far: Array
    seeded: Array
    sample: Array
    counter: Array

    @classmethod
    def of(cls, preview: Preview, belief: Array | None) -> _Places:
        scene, across = preview.scene, np.float32(preview.side)
        seeded, against = preview.seeds == OBJECT, preview.seeds == BACKGROUND
        marks = preview.means(np.stack([seeded, against])) > 0
        offsets = _offsets(preview, scene.box or preview.view)
        radius, rim = np.sqrt(sum(o * o for o in offsets)), reduce(np.maximum, offsets)
        border, cut = _face_distances(preview)

        core, sample = marks[0], seeded
        if scene.box or not core.any():  # a seed in a box adds to what the box says
            likely = 1 / (1 + radius**4) if belief is None or not belief.any() else preview.means(belief)
            likely = likely * (1 + (preview.means(preview.valid & (preview.pins != BACKGROUND)) > 0))
            middle = likely >= 0.97 * likely.max()
            core, sample = core | middle, seeded | _on_lattice(middle, seeded.shape)
        outer = (cut < 1) | ((rim > 1) if scene.box else False)
        outer = outer if outer.any() or marks[1].any() else border < 1
        far = (outer | marks[1]) & ~core
        far = far if far.any() else radius == radius.max()
        gaps = [straight_distance(mask) for mask in (core, far)]
        nearness = _nearness(*gaps)
        fields = [
            np.minimum(radius, 2) - 1 if scene.box else 0,
            np.minimum(rim, 1.5) - 1 if scene.box else 0,
            1 / (1 + border * (12 / across)),
            1 / (1 + cut * (12 / across)),
            1 / (1 + (straight_distance(marks[0]) if scene.box else gaps[0]) / 2) if marks[0].any() else 0,
            1 / (1 + straight_distance(marks[1]) / 3) if marks[1].any() else 0,
            nearness,
            np.tanh(gaps[0] * (3 / across)),
        ]
        # A few background seeds would be lost among the voxels of the view's rim.
        counter = against if against.sum() > across else against | _on_lattice(outer & ~core, seeded.shape)
        return cls(fields, nearness, core, far, seeded, sample, counter)


def _on_lattice(cells: Array, shape: tuple[int, ...]) -> Array:
    for axis in (2, 1, 0):
        cells = cells.repeat(shape[axis] // cells.shape[axis], axis)
    return cells


def _offsets(preview: Preview, box: Box) -> tuple[Array, ...]:
    """Return each cell's distance from the middle of a box along each axis: 1 at the box's sides."""
    lines = [
        abs(v.start + (np.arange(m) + 0.5) * (v.stop - v.start) / m - (b.start + b.stop) / 2)
        * 2
        / (b.stop - b.start)
        for v, b, m in zip(preview.view, box, preview.cells, strict=True)
    ]
    return np.ix_(*(line.astype(np.float32) for line in lines))


def _face_distances(preview: Preview) -> list[Array]:
    """Return the distance to the view's faces that are the image's own, and to those that cut it."""
    lines: tuple[list[Array], list[Array]] = ([], [])
    for s, m, n in zip(preview.view, preview.cells, preview.scene.image.shape, strict=True):
        steps, near = np.arange(m, dtype=np.float32), np.full((2, m), np.float32(1e4))
        for distance, cuts in ((steps, s.start > 0), (steps[::-1], s.stop < n)) if m > 1 else ():
            np.minimum(near[int(cuts)], distance, out=near[int(cuts)])
        for kind, line in zip(lines, near, strict=True):
            kind.append(line)
    return [reduce(np.minimum, np.ix_(*kind)) for kind in lines]


def _nearness(near: Array, far: Array) -> Array:
    """Return from 1, at no distance from the object, to -1, at none from the background."""
    return (far - near) / (near + far + _TINY)


def _steps(features: Array) -> tuple[list[Array], Array, float]:
    """Return the geodesic steps along each axis, each cell's edge strength, and the mean step's contrast."""
    axes = [axis for axis, n in enumerate(features.shape[1:]) if n > 1]
    squares = [np.square(np.diff(features, axis=1 + axis)).sum(axis=0) for axis in axes]
    total = np.zeros(features.shape[1:], np.float32)
    for axis, square in zip(axes, squares, strict=True):
        for part in (slice(-1), slice(1, None)):
            total[(slice(None),) * axis + (part,)] += square
    strength = np.sqrt(total / 2)
    mean = strength.mean() + _TINY
    return [square / mean**2 + _TOLL for square in squares], np.log(strength / mean + 0.3), float(mean)


def _texture(preview: Preview, tone: Array, smooth: Array) -> tuple[Array, Array]:
    """Return the logarithm of the tone's detail around each cell, and whether that goes up or down."""
    detail = tone - at_positions(smooth[None], preview.positions)[0]
    size = abs(detail)
    rough, square, signed = smoothed(preview.means(np.stack([size, size * size, size * detail])))
    roughness = np.log(rough + 0.2 * rough.mean() + np.float32(1e-3))
    return roughness - roughness.mean(), signed / (square + 0.2 * square.mean() + _TINY)


def _shape(likely: Array) -> list[Array]:
    """Return what the belief's outline says of each cell.

    An object reaches near to every side of its box. So it matters whether the slabs through a cell hold any
    of it yet, and whether the cell is their best. Last comes the radius in the belief's own ellipsoid.
    """
    axes = [axis for axis, n in enumerate(likely.shape) if n > 1]
    slabs = [likely.max(axis=tuple({0, 1, 2} - {axis}), keepdims=True) for axis in axes]
    emptiest = reduce(np.minimum, slabs)

    weight = np.square(likely) + _TINY
    weight /= weight.sum()
    lines = np.ix_(*(np.arange(n, dtype=np.float32) for n in likely.shape))
    offsets = [lines[axis] - (lines[axis] * weight).sum() for axis in axes]
    moments = [[(a * b * weight).sum() for a in offsets] for b in offsets] + np.eye(len(axes))
    whiten = np.linalg.inv(np.linalg.cholesky((len(axes) + 2) * moments)).astype(np.float32)
    squared = sum(np.square(sum(map(np.multiply, row, offsets))) for row in whiten)
    return [1 - emptiest, likely / (emptiest + np.float32(0.05)) - 0.5, np.tanh(1.5 * (1 - np.sqrt(squared)))]


def _through(sources: Array, favour: Array) -> Array:
    """Return from 1 to 0 how well each cell is joined to the sources, by cells with some voxels in favour."""
    cost = np.square(np.maximum(-favour, 0)) ** 4 + np.float32(0.005)
    steps = [np.add(*neighbours_along(cost, axis)) for axis, n in enumerate(cost.shape) if n > 1]
    return 1 / (1 + geodesic_distances(sources[None], steps)[0] / 2)


def _competitions(
    preview: Preview,
    features: Array,
    means: Array,
    textured: Array,
    belief: Array,
    places: _Places,
    stroke: Array | None,
) -> list[Array]:
    """Return Parzen competitions, global (Mory eq. 11) and local (eq. 19), from -1 to 1 for the object.

    They are of the prompts' own voxels; of the belief, as a cell's mean, as its vote, locally, and twice
    with texture; and of a correcting stroke against the region that it lies on now.
    """
    valid, pins, ignored = preview.valid, preview.pins, np.float32(IGNORED)
    prompted = np.where(
        places.sample, np.float32(1), np.where(places.counter & valid, np.float32(0), ignored)
    )
    believed = np.where(valid, np.where(pins != 0, pins == OBJECT, belief), ignored)
    counted = preview.means(valid)
    coarse = np.where(counted > 0.5, preview.means(np.maximum(believed, 0)) / (counted + _TINY), ignored)

    def estimator(values: Array, window: float) -> ParzenEstimator:
        model = Parzen(window * preview.side, BANDWIDTH, global_weight=0.05, codes=_CODES)
        return model.estimator(FeatureImage(values, units=(1.0,) * len(values)), rough=True)

    def limited(cost: Array) -> Array:
        return np.tanh(cost / -3)

    plain, rich = estimator(features, 0.12), estimator(textured, 0.22)
    voxels, cells, textures = (
        plain.encode(FeatureImage(features)),
        plain.encode(FeatureImage(means)),
        rich.encode(FeatureImage(textured)),
    )
    overall = plain.overall(voxels, believed)
    found = [
        preview.means(limited(plain.overall(voxels, prompted))),
        limited(preview.means(overall)),
        preview.means(np.tanh(-overall)),
        limited(compete(coarse, plain, cells)),
        limited(rich.overall(textures, coarse)),
        limited(compete(coarse, rich, textures)),
    ]
    if stroke is None or preview.scene.stroke is None:
        return [*found, np.zeros_like(coarse)]
    adds = preview.scene.stroke.labels[0] == OBJECT
    rival = (coarse >= 0) & ((coarse < 0.5) == adds)
    labels = np.where(stroke, np.float32(adds), np.where(rival, np.float32(not adds), ignored))
    return [*found, limited(plain.overall(cells, labels))]
