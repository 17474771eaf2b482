"""Stains with a sharp edge, under things that lie all over an image. They are never what is meant."""

from dataclasses import replace

import numpy as np

from ..examples import between
from .scenes import Target, suits
from .shapes import Shapes

F = np.float32


def may_be_stained(scene):
    """Return whether the main things are thin or small, obvious, and spread over most of a picture."""
    if not (
        scene.targets and scene.obvious and scene.values.shape[1] == 1 and min(scene.values.shape[2:]) > 80
    ):
        return False
    main = scene.targets[0]
    tiles = [tile for rows in np.array_split(main.mask[0], 3) for tile in np.array_split(rows, 3, 1)]
    return bool(main.sign and main.kinds[2] < 0.5 and main.mask.mean() < 0.3 and sum(map(np.any, tiles)) > 6)


def stained(scene, rng):
    """Return the scene with a stain or a shadow, which leaves the things most of their contrast."""
    values, main = scene.values, scene.targets[0]
    shapes = Shapes(rng, values.shape[1:])
    patch = shapes.of_kind("large")
    depth = patch.depth + shapes.noise(between(rng, 2, 9)) * F(between(rng, 0.2, 3))
    edge = F(between(rng, 1, max(patch.size / 5, 2)))
    cover = np.clip(depth / edge + F(0.5), 0, 1)
    cover *= np.exp(shapes.noise(patch.size * between(rng, 0.2, 1.5)).clip(-2, 2) * F(rng.uniform(0, 0.35)))
    if rng.random() < 0.4:  # a liquid leaves most at its rim
        cover *= 1 + np.exp(-np.maximum(depth, 0) / (3 * edge)) * F(between(rng, 0.2, 1))
    things, ground = (
        np.median(values[:, where], axis=1)[:, None, None, None] for where in (main.mask, ~main.mask)
    )
    way = 1 if rng.random() < 0.75 else -1
    tint = np.exp(rng.normal(0, 0.25, things.shape)).astype(F)
    change = cover * (things - ground) * tint * F(way * between(rng, 0.3, 1.6))
    hidden = np.clip((values - ground).sum(0) / ((things - ground).sum() + F(1e-9)), 0, 1) * F(
        rng.uniform(0, 0.4)
    )
    stain = Target(depth > 0, main.sign * way, suits("large", 0))
    others = (target for target in scene.targets[1:] if target.kinds[2] < 0.5)
    return replace(scene, values=(values + change * (1 - hidden)).astype(F), targets=(main, *others, stain))
