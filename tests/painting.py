"""Scenes for `regio.fit`: things that only their shape or texture tells apart, and strokes on them."""

import numpy as np
from scipy import ndimage


def field(shape=(110, 130), seed=0, spacing=None):
    """Return an image and its regions: 1 discs, 2 the ground, and 3 lines that are as bright as the discs."""
    rng, sides = np.random.default_rng(seed), spacing or (1,) * len(shape)
    axes = np.ix_(*(np.arange(n) * side for n, side in zip(shape, sides, strict=True)))
    size = np.multiply(shape, sides)
    centres = rng.random((round(size.prod() / 11 ** len(shape) / 13), len(shape))) * size
    discs = np.any(
        [sum((a - c) ** 2 for a, c in zip(axes, centre, strict=True)) < 64 for centre in centres], axis=0
    )
    walls = sum(np.sin(a / 23 + rng.uniform(0, 6)) * 9 for a in axes[:-1]) + axes[-1] + rng.uniform(0, 40)
    truth = np.select([discs, walls % 40 < 3], [1, 3], 2).astype(np.uint8)
    clean = ndimage.gaussian_filter(100 + 100.0 * (truth != 2), np.divide(0.7, sides))
    return rng.normal(clean, 8).astype(np.float32), truth


def strokes(truth):
    """Return every eleventh row of the regions."""
    return truth * (np.arange(truth.shape[-2]) % 11 == 5)[:, None]


def scores(regions, truth):
    """Return each region's Dice."""
    return [
        2 * np.sum((regions == k) & (truth == k)) / (np.sum(regions == k) + np.sum(truth == k))
        for k in np.unique(truth)
    ]
