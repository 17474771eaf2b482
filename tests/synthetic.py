"""Small scenes with known truth, and Dice."""

import numpy as np
from scipy import ndimage


def dice(a, b):
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))


def ball(shape, centre=0.47, radius=0.3):
    """An ellipsoid, in shares of each side."""
    axes = np.ix_(*(np.linspace(0, 1, n) for n in shape))
    offsets = [x - c for x, c in zip(axes, np.broadcast_to(centre, len(shape)), strict=True)]
    return sum(offset**2 for offset in offsets) < radius**2


def noisy(shape, sigma=0.3, seed=0):
    truth = ball(shape) | ball(shape, 0.68, 0.17)
    return (truth + np.random.default_rng(seed).normal(0, sigma, shape)).astype(np.float32), truth


def shaded(shape, sigma=0.08, seed=0):
    """A ramp three times as high as the object's contrast."""
    image, truth = noisy(shape, 2 * sigma, seed)
    return image / 2 + np.linspace(0, 1.5, shape[-1], dtype=np.float32), truth


def coloured(shape, seed=0):
    """A red object on a green background of about the same lightness."""
    truth = ball(shape)
    clean = np.where(truth[..., None], (190, 90, 80), (80, 140, 80))
    return (clean + np.random.default_rng(seed).normal(0, 18, clean.shape)).clip(0, 255).astype(
        np.uint8
    ), truth


def nuclei(count=40, shape=(300, 340), contrast=60, noise=3, seed=0):
    """Blurred discs on a dim ground, in 8 bits."""
    rng, (y, x) = np.random.default_rng(seed), np.ogrid[: shape[0], : shape[1]]
    truth = np.zeros(shape, bool)
    for row, column in rng.uniform(10, np.subtract(shape, 10), (count, 2)):
        truth |= np.hypot(y - row, x - column) < rng.uniform(6, 9)
    clean = 20 + contrast * ndimage.gaussian_filter(truth * 1.0, 1)
    return rng.normal(clean, noise).clip(0, 255).round().astype(np.uint8), truth


def wavy_lines(shape, count=6, radius=1.3, seed=0):
    """Curves that run along the last axis, in 2D or 3D."""
    rng, axes = np.random.default_rng(seed), np.ix_(*map(np.arange, shape))
    truth = np.zeros(shape, bool)
    for _ in range(count):
        wave = [
            n * (rng.uniform(0.15, 0.85) + 0.1 * np.sin(axes[-1] * 5 / shape[-1] + rng.uniform(0, 6)))
            for n in shape[:-1]
        ]
        truth |= sum((at - middle) ** 2 for at, middle in zip(axes, wave, strict=False)) < radius**2
    return truth


def phases(shape, noise=0.15, seed=0):
    """Three interlocking phases, whose levels are their numbers."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(3, *shape)), [0, *[12 / len(shape)] * len(shape)])
    truth = fields.argmax(axis=0) + 1
    return rng.normal(truth, noise).astype(np.float32), truth


def organs(shape, seed=0):
    """Three things on a ground, of which two touch; their regions; and strokes, on three planes."""
    truth, seeds = np.ones(shape, np.uint8), np.zeros(shape, np.uint8)
    for region, centre, radius in ((2, (0.35, 0.35), 0.18), (3, (0.58, 0.56), 0.17), (4, (0.8, 0.2), 0.1)):
        centre = (0.5,) * (len(shape) - 2) + centre
        truth[ball(shape, centre, radius)] = region
        seeds[ball(shape, centre, radius / 2)] = region
    seeds[ball(shape, 0.5, 0.6) & ~ball(shape, 0.5, 0.57)] = 1
    seeds *= np.any([at == n // 2 for at, n in zip(np.indices(shape), shape, strict=True)], axis=0) | (
        len(shape) == 2
    )
    return np.random.default_rng(seed).normal(truth, 0.2).astype(np.float32), truth, seeds
