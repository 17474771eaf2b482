"""Images with a known answer."""

import numpy as np


def ball(shape, centre, radius, spacing=1):
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - centre) * spacing
    return (offsets**2).sum(axis=-1) < radius**2


def noisy(mask):
    """Return a uint8 image that is bright on the mask."""
    return np.random.default_rng(0).normal(60 + 110 * mask, 8).clip(0, 255).astype(np.uint8)


def dice(a, b):
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))


SHAPE = (96, 160)
LEFT, RIGHT = ball(SHAPE, (48, 42), 22), ball(SHAPE, (48, 116), 22)
DISCS = noisy(LEFT | RIGHT)
ON_LEFT, ON_RIGHT, BELOW = ((48, 32), (48, 52)), ((48, 106), (48, 126)), ((86, 30), (86, 130))
AROUND_LEFT, AROUND_RIGHT = ((18, 12), (78, 72)), ((18, 86), (78, 146))
