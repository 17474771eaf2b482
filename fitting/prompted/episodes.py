"""A user at work on one example: a first prompt, and then corrections of what regio makes of it."""

from dataclasses import replace

import numpy as np

from regio.core.boxes import grown, overlap
from regio.core.components import kept_components
from regio.core.feature_image import FeatureImage
from regio.core.problem import BACKGROUND, OBJECT
from regio.fusion.distances import straight_distance
from regio.fusion.grids import at_positions
from regio.fusion.scene import Scene, colours, seed_points
from regio.fusion.zoom import Effort, find

from ..examples import between, noise
from . import prompts

_GOOD = 0.975  # the Dice at which the user stops


def play(example, learner, rng):
    """Let the learner look at an example under some prompts. Return their name, and the first mask's Dice."""
    volume = len(example.axes) == 3
    scene, truth, seeds, name = _prompted(example, rng)
    rough, fine = (
        (between(rng, 18, 25) ** 3, between(rng, 27, 35) ** 3)
        if volume
        else between(rng, [46, 76], [70, 116]) ** 2
    )
    effort = Effort(
        int(rough), int(fine), int(max(truth.shape) * between(rng, 0.4, 4)), 2 + (rng.random() < 0.3)
    )
    learner.truth, learner.settles_from = truth, 1.2 * rough if rng.random() < 0.7 else 0

    mask = np.zeros(truth.shape, bool)
    if rng.random() < (0.12 if example.material else 0.07 * (example.others is not None)):
        mask, truth = _with_a_fault(example, rng)
        name, seeds = "earlier", seeds * 0
        scene, learner.truth = replace(scene, box=None, allowed=None), truth
    else:
        if rng.random() < 0.05:
            scene = replace(scene, mask=_rough_start(truth == 1, rng))
        mask = _found(scene, learner, effort, mask, seeds)
    first = _dice(mask, truth)
    for _ in range(
        rng.integers(1, 6)
        if name == "click" and not (volume or example.material)
        else rng.random() < 0.25 or name == "earlier"
    ):
        if name != "earlier" and _dice(mask, truth) > _GOOD:
            break
        errors = {OBJECT: (truth == 1) & ~mask, BACKGROUND: (truth == 0) & mask}
        dots = {
            k: prompts.click(wrong, rng, scene.image)
            for k, e in errors.items()
            if (wrong := e & (seeds == 0)).any()
        }
        if not dots:
            break
        label = max(dots, key=lambda kind: dots[kind][1])
        drawn = dots[label][0] * np.uint8(label)
        seeds = np.where(drawn > 0, drawn, seeds)
        points, stroke = (seed_points(marks, scene.image.values) for marks in (seeds, drawn))
        scene = replace(scene, seeds=points, stroke=stroke, mask=mask, everywhere=False, polarity=0)
        mask = _found(scene, learner, effort, mask, seeds)
    return f"{name} {len(example.axes)}D" + " material" * example.material, first


def _dice(mask, truth):
    found, wanted = mask & (truth >= 0), truth == 1
    return 2 * np.count_nonzero(found & wanted) / max(np.count_nonzero(found) + np.count_nonzero(wanted), 1)


def _prompted(example, rng):
    """Return the scene with some prompts, what those ask for, the seeds, and the prompts' name."""
    values, truth = example.values, example.truth
    if len(values) == 3:
        values = (values * 255 + 0.5).astype(np.uint8)
    image = FeatureImage(values, example.roi if rng.random() < 0.8 else None, example.spacing)
    wanted, unwanted = truth == 1, truth == 0 if example.roi is None else (truth == 0) & example.roi
    odds = (
        [0.16 * (wanted.mean() < 0.25 and len(truth) == 1), 0.32, 0.46]
        if example.material
        else [0.52, 0.34, 0.14]
        if len(truth) > 1
        else [0.44, 0.32, 0.24]
    )
    name = rng.choice(["box", "strokes", "click"], p=np.divide(odds, sum(odds)))

    box = allowed = None
    if name == "box" or rng.random() < (0.05 if example.material else 0.11):
        box = prompts.box_within(truth.shape, rng) if example.material else prompts.box_around(wanted, rng)
        if rng.random() < 0.04 and wanted.mean() > 0.08:
            box = tuple(slice(0, n) for n in truth.shape)
        allowed = np.zeros(truth.shape, bool)
        allowed[box] = True
    if len(values) == 1 and rng.random() < 0.07:
        low, high = np.quantile(values[0][wanted], [0.01, 0.99])
        below, above = (high - low) * between(rng, 0.01, 10, 2)
        ranged = (values[0] >= low - below) & (values[0] <= high + above)
        allowed = ranged if allowed is None else allowed & ranged
    if allowed is not None and (wanted & allowed).any():
        wanted = wanted & allowed
    else:
        box, allowed, name = None, None, "strokes" if name == "box" else name

    seeds = np.zeros(truth.shape, np.uint8)
    if name == "click":
        seeds = prompts.clicks(wanted, unwanted, rng, image, 0.6 if example.material else 0.25)
    elif name == "strokes" and example.drawn is not None and rng.random() < 0.6:
        seeds = example.drawn * np.where(example.drawn == OBJECT, wanted, unwanted)
    if name != "box" and not (seeds == OBJECT).any():
        seeds = prompts.strokes(wanted, unwanted, rng)
    everywhere = bool(example.material and box is None and rng.random() < 0.35)
    if example.material and box is None and not everywhere:
        wanted = kept_components(wanted, seeds == OBJECT, None, 0)
    truth = np.where(truth == 1, wanted, truth)

    polarity = 0
    if rng.random() < (0.25 if example.material else 0.08) and unwanted.any():
        polarity = 1 if values[:, wanted].mean() > values[:, unwanted].mean() else -1
    scene = Scene(image, len(values) == 3, seed_points(seeds, values), box, allowed, everywhere, polarity)
    return scene, truth, seeds, str(name)


def _rough_start(wanted, rng):
    """Return a mask that a user might start from: near to the object, within it, or around it."""
    size, shape = np.count_nonzero(wanted) ** (1 / (2 + (len(wanted) > 1))), wanted.shape
    depth = prompts.depth_in(wanted) - straight_distance(wanted)
    spread = size * between(rng, 0.005, 0.2)
    start = depth + spread * (noise(rng, shape, size / 2)[0] + rng.normal()) > 0
    return start if start.any() else wanted


def _with_a_fault(example, rng):
    """Return a mask of many things in which one is missing or false, and the truth without that fault."""
    one = example.truth == 1
    every = one if example.material else one | example.others
    if example.material:
        seed = np.zeros(one.shape, bool)
        seed.ravel()[rng.choice(np.flatnonzero(one))] = True
        one = kept_components(one, seed, None, 0)
    mask, wanted = (every, every & ~one) if rng.random() < 0.55 else (every & ~one, every)
    return mask, np.where(example.truth < 0, example.truth, wanted)


def _found(scene, learner, effort, mask, seeds):
    """Return the mask after a prompt. It is the estimate's sign: the solver would change little of it."""
    after = mask.copy()
    for estimate, part, whole in find(scene, learner, effort):
        part = overlap(grown(part, [max(estimate.preview.zooms)] * 3, scene.image), estimate.view)
        offset, slope = at_positions(estimate.fields[:2], estimate.positions([np.r_[s] for s in part]))
        tone = estimate.scaling.features(colours(scene.rgb, 1, scene.image.values[(..., *part)]), 1)[0]
        inside = offset + slope * tone > 0
        for limit in (scene.allowed, scene.image.valid):
            inside = inside if limit is None else inside & limit[part]
        inside = np.where(seeds[part] > 0, seeds[part] == OBJECT, inside)
        if scene.stroke is None:
            after[part] |= inside
        elif whole:
            after[part] = inside
        else:
            changed = (inside != mask[part]) & (inside == (scene.stroke.labels[0] == OBJECT))
            after[part] ^= kept_components(changed, changed & (seeds[part] > 0), None, 0)
    return after
