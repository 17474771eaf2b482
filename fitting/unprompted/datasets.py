"""The real images that are read with no prompt, by kind, and how often each kind is drawn."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from regio.fusion.grids import smoothed

from ..examples import Example, between, noise, read, sliced, warp
from .scenes import NEIGHBOURING, Scene, Target, generated, suits

F = np.float32
GENERATED, PHOTOGRAPHS, BRAINS = "generated", "photographs", "brains"
THIN, SMALL, LARGE = (suits(kind) for kind in ("thin", "small", "large"))


class Kind(NamedTuple):
    """Data sets of one kind of image.

    Attributes:
        sets: Their folders.
        share: How often the kind is drawn, against the others.
        sign: Of their truth, as for a `Target`.
        kinds: The words that suit it.
        obvious: Whether a person would mean it with no hint.
        rest: The words that suit all that is not the truth, if a person might ask for that.
    """

    sets: tuple[str, ...]
    share: float
    sign: int
    kinds: tuple[float, ...]
    obvious: bool = True
    rest: tuple[float, ...] | None = None


# No call without a prompt is scored on these.
COMMON = {
    PHOTOGRAPHS: Kind(("berkeley", "davis", "grabcut"), 3, 0, (0, 0, 1)),
    BRAINS: Kind(("brats", "mni_tissues"), 1, 1, (0, NEIGHBOURING, 1)),
    "white cells": Kind(("white_cells",), 1.2, -1, (0, NEIGHBOURING, 1)),
    "ultrasound": Kind(("busi",), 0.4, -1, (0, 0, 1), False),
    "white matter": Kind(("mni_wm",), 0.7, 1, (0, NEIGHBOURING, 1), False),
}
SCORED = {
    "chase": Kind(("chase",), 5, -1, THIN),
    "cracks": Kind(("cracks",), 4, -1, THIN),
    "dibco": Kind(("dibco",), 5, -1, (1, 0.6, NEIGHBOURING)),
    "nuclei": Kind(("dsb2018", "dsb_instances"), 5, 1, SMALL, True, (0, 0, 0.5)),
    "stained": Kind(("dsb_stained", "monuseg"), 6, -1, SMALL),
    "imaginal_discs": Kind(("imaginal_discs",), 2, -1, LARGE),
    "isbi_membranes": Kind(("isbi_membranes",), 3, -1, (1, 0, 0), True, (0, 0.6, 0.6)),
    "sandstone": Kind(("sandstone",), 2, -1, (NEIGHBOURING, 1, NEIGHBOURING), True, (0, 0, 0.6)),
    "superalloy": Kind(("superalloy",), 3, -1, (0, 1, 0.6), False, (0.5, 0, 0.5)),
    "weave": Kind(("weave",), 0.7, 1, (0, NEIGHBOURING, 1), False, (0.5, 0.5, 0.5)),
}
_GENERATED_SHARE, _VOLUMES = 62, 0.16


def _example(folder, name):
    image, spacing = read(folder, "image")
    truth, roi = (read(folder, stem)[0] for stem in ("truth", "roi"))
    if name == BRAINS:  # the whole of it, which the roi outlines
        truth, roi = 255 * (roi > 0), None
    truth = 255 * (read(folder, "labels")[0] > 0) if truth is None else truth
    values = image.reshape(-1, *image.shape[-3:]).astype(F)
    values = values / 255 if len(values) == 3 else (values - values.min()) / np.ptp(values)
    marks = np.select([truth == 255, truth == 0], [1, 0], 2).astype(np.int8)
    return Example(values, marks, spacing, None if roi is None else roi > 0)


def _seen_anew(example, rng, whole, most):
    """Return the values and (truth, roi) of a part of an image, turned, mirrored and at another scale."""
    shape, axes = np.array(example.truth.shape), example.axes
    widest = (380 * most if len(axes) == 2 else 60) * between(rng, 0.55, 1.2)
    step = between(rng, 0.48, 1.8) if rng.random() < 0.75 else 1
    sides = shape * between(rng, 0.85 if whole else 0.5, 1.1, 3)
    if whole:
        step = max(step, sides.max() / widest)
    counts = np.where(shape > 1, np.minimum(sides / step, widest * between(rng, 0.85, 1.2, 3)), 1).astype(
        np.int64
    )
    angle = rng.uniform(-np.pi, np.pi) if rng.random() < 0.35 else 0
    matrix = Rotation.from_rotvec([angle, 0, 0]).as_matrix() * step * (shape > 1)[:, None]
    spare = np.maximum(shape - counts * step, 0) / 2
    origin = (shape - 1) / 2 + rng.uniform(-spare, spare) - matrix @ (counts - 1) / 2
    labels = np.stack(
        [example.truth + 1, np.ones(shape, np.int8) if example.roi is None else example.roi.view(np.int8)]
    )
    values = smoothed(example.values) if step > 1.9 else example.values
    return warp(values, labels, matrix, np.rint(origin) if step == 1 else origin, counts, False)


def _recoloured(values, rng):
    """Return the values as another camera or stain might show them. What was darker stays so."""
    shape = values.shape[1:]
    if len(values) == 3 and rng.random() < 0.15:
        values = np.einsum("c,c...->...", rng.dirichlet([2, 4, 1]).astype(F), values)[None]
    elif len(values) == 3 and rng.random() < 0.5:
        mixing = np.eye(3)[rng.permutation(3)] + rng.normal(0, 0.1, (3, 3))
        values = np.einsum("dc,c...->d...", mixing.astype(F), values)
    if rng.random() < 0.5:
        values = np.maximum(values, 0) ** F(between(rng, 0.7, 1.4))
    if rng.random() < 0.3:
        values = values * np.exp(noise(rng, shape, max(shape) / 2) * F(rng.uniform(0, 0.15)))
    if rng.random() < 0.12:
        values = smoothed(values)
    if rng.random() < 0.3:
        spread = np.abs(values[0] - smoothed(smoothed(values[:1]))[0]).mean() + values.std() / 30
        values = values + rng.standard_normal(values.shape, F) * F(spread * between(rng, 0.3, 2))
    return values


def _set_off(values, mask, rng):
    """Return a photograph with its object on a ground that differs from it, as a specimen would be shown."""
    own, rest = values[:, mask].mean(0), values[:, ~mask].mean(0)
    if not rest.size or (abs(own.mean() - rest.mean()) > 1.5 * (own.std() + rest.std()) / 2):
        return values
    way = 1 if rng.random() > own.mean() else -1
    colour = own.mean() + way * (own.std() * rng.uniform(1.3, 3) + 0.05) + rng.normal(0, 0.06, (3, 1, 1, 1))
    ground = colour.astype(F) + (values - F(rest.mean())) * F(between(rng, 0.01, 0.35))
    return (ground + smoothed(mask[None]) * (values - ground)).clip(0, 1)


class Scenes:
    """Draws generated scenes, and real ones of the common kinds and of some scored ones."""

    def __init__(self, data, scored):
        self.kinds = COMMON | {name: SCORED[name] for name in scored}
        self.examples = {
            name: [
                _example(folder, name)
                for part in kind.sets
                for folder in sorted((data / part).iterdir())
                if folder.is_dir()
            ]
            for name, kind in self.kinds.items()
        }
        self.textures = [e.values for name in (PHOTOGRAPHS, "ultrasound") for e in self.examples[name]]
        shares = {name: kind.share for name, kind in self.kinds.items()} | {GENERATED: _GENERATED_SHARE}
        self.names, self.odds = list(shares), np.array(list(shares.values())) / sum(shares.values())

    def draw(self, rng, most=1.0, most_real=1.0):
        """Return the name of a kind and a scene of it. The factors widen the range of sizes."""
        name = self.names[rng.choice(len(self.names), p=self.odds)]
        while True:
            if name == GENERATED:
                scene = generated(rng, rng.random() < _VOLUMES, self.textures, most)
            else:
                scene = self._real(name, rng, most_real)
            seen = True if scene.roi is None else scene.roi
            sizes = [np.count_nonzero(target.mask & seen) for target in scene.targets]
            if np.mean(seen) > 0.2 and np.ptp(scene.values) > 0 and min(sizes[:1], default=12) >= 12:
                kept = (target for target, size in zip(scene.targets, sizes, strict=True) if size >= 12)
                return name, replace(scene, targets=tuple(kept))

    def _real(self, name, rng, most):
        kind, examples = self.kinds[name], self.examples[name]
        example = examples[rng.integers(len(examples))]
        if name == BRAINS:
            example = sliced(example, rng).mapped(
                lambda a: np.pad(a, [(0, 0)] * (a.ndim - 2) + [(12, 12)] * 2, "edge")
            )
        whole = kind.kinds[2] == 1 and len(example.axes) == 2
        values, (marks, roi) = _seen_anew(example, rng, whole, most)
        if name == PHOTOGRAPHS and (marks == 2).any():
            values = _set_off(values, marks == 2, rng)
        targets = [Target(marks == 2, kind.sign, kind.kinds)]
        if kind.rest:
            targets.append(Target(marks == 1, -kind.sign, kind.rest))
        # A round field is as often given with no roi.
        roi = None if example.roi is None or (name == "chase" and rng.random() < 0.2) else roi > 0
        scene = Scene(_recoloured(values, rng), tuple(targets), kind.obvious, marks < 3, roi)
        if example.roi is not None and roi is None:
            scene = replace(scene, scored=None)
        turned, mirrored = rng.random() < 0.5, rng.choice([-1, 1])
        return scene.mapped(lambda a: (a.swapaxes(-1, -2) if turned else a)[..., ::mirrored, :])
