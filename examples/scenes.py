"""Synthetic scenes whose true object is known, and the starts and score that go with them."""

import numpy as np
from scipy import ndimage, special


def dice(mask, truth):
    """Return the overlap of two masks, from 0 to 1."""
    return 2 * np.count_nonzero(mask & truth) / (np.count_nonzero(mask) + np.count_nonzero(truth))


def plane(size):
    """Return y and x on a square image, each from -1 to 1."""
    return np.meshgrid(*2 * [np.linspace(-1, 1, size)], indexing="ij")


def disc(size, y=0.0, x=0.0, radius=0.4):
    """Return a disc, in the coordinates of `plane`."""
    rows, columns = plane(size)
    return np.hypot(rows - y, columns - x) < radius


def clover(size, turn=0.0):
    """Return an object with four unequal lobes, turned by an angle."""
    y, x = plane(size)
    angle = np.arctan2(y, x) - turn
    return np.hypot(y, x) < 0.58 + 0.1 * np.cos(4 * angle) + 0.04 * np.sin(3 * angle)


def with_noise(clean, snr_db, seed):
    """Add white noise whose variance is the image's own, less `snr_db` decibels."""
    return np.random.default_rng(seed).normal(clean, clean.std() * 10 ** (-snr_db / 20))


def distributions(kind, seed=0, size=200):
    """Return an image whose regions differ in their distribution, and its object.

    Args:
        kind: ``"bell on flat"``; ``"one mode on two"``; or ``"three modes on two"``, in which
            neighbours are also correlated. In the last two, both regions have mean 0 and variance 1.
        seed: Of the noise.
        size: The image's side.
    """
    rng, truth = np.random.default_rng(seed), clover(size, 0.5)
    first, second = rng.standard_normal((2, size, size))
    if kind == "bell on flat":
        inside, outside = 0.4 + 0.35 * first, 1.7 * special.erf(second / np.sqrt(2))
    elif kind == "one mode on two":
        inside, outside = first, 0.96 * np.sign(second) + 0.28 * first
    else:
        smooth = ndimage.gaussian_filter(second, 0.9)
        even = special.erf(smooth / (smooth.std() * np.sqrt(2)))  # uniform from -1 to 1
        modes, bands = np.round(1.5 * even) + 0.12 * first, even + 0.7 * np.sign(even)
        inside, outside = modes / modes.std(), bands / bands.std()
    return np.where(truth, inside, outside), truth


def uneven_light(size=128):
    """Return a clean image and its object. Both regions are shaded, the object more so.

    The contrast is high on the right and fades toward the left.
    """
    (y, x), truth = plane(size), clover(size, 0.5)
    background = 0.3 * y + 0.1 * x * x + 0.06 * np.sin(3 * x)
    contrast = 0.36 + 0.34 * x + 0.07 * np.cos(6 * y)
    return background + truth * contrast, truth


def ripples_and_haze(seed, size=256):
    """Return an image under unit noise that no one window suits, and its object.

    On the left the light ripples by as much as the object's contrast, 3. On the right it is even, and the
    contrast is 0.6. The seed also sets the object's angle and the ripples' phase.
    """
    rng, (y, x) = np.random.default_rng(seed), plane(size)
    turn, down, across = rng.uniform(0, 2 * np.pi, 3)
    truth, left = clover(size, turn), special.expit(-(x + 0.15) / 0.08)
    frequency = np.pi * size / 96  # a period of 96 pixels
    ripples = 3 * np.sin(frequency * y + down) * np.sin(frequency * x + across)
    return rng.normal(left * ripples + truth * (0.6 + 2.4 * left), 1), truth
