"""Generated images and stacks of textured, touching objects, with a number for each."""

import numpy as np
from scipy import ndimage


def smooth_noise(shape, sigma, rng):
    field = ndimage.gaussian_filter(rng.normal(size=shape).astype(np.float32), sigma, mode="wrap")
    return field / field.std()


def nuclei(
    seed, shape=(28, 160, 160), spacing=(4.0, 1.0, 1.0), radius=14.0, count=30, elongation=1.5, seam=0.0
):
    """Return an image and its labels. Most objects are placed against an earlier one.

    Sizes, axes, brightness, texture, dark nucleoli, the fading of the rim, blur and noise vary. `seam` is the
    share of brightness that is lost where two objects meet.
    """
    rng, spacing, ndim = np.random.default_rng(seed), np.array(spacing), len(shape)
    extent = np.multiply(shape, spacing)
    position = np.moveaxis(np.indices(shape, np.float32), 0, -1) * spacing.astype(np.float32)
    spread, squeeze, rim, texture = rng.uniform((0.05, 0.7, 0, 0.08), (0.3, 0.9, 0.5, 0.35))
    warp = np.stack([smooth_noise(shape, 0.6 * radius / spacing, rng) for _ in shape], axis=-1)
    position += rng.uniform(0.02, 0.07) * radius * warp
    reach, labels, placed = np.ones(shape, np.float32), np.zeros(shape, np.int32), []
    for _ in range(60 * count):
        axes = elongation ** rng.uniform(-0.5, 0.5, ndim)
        axes *= radius * np.exp(rng.normal(0, spread)) / axes.prod() ** (1 / ndim)
        to_ball = np.linalg.qr(rng.normal(size=(ndim, ndim)))[0] / axes
        centre = rng.uniform(0, extent)
        if placed and rng.random() < 0.7:
            other, its_ball = placed[rng.integers(len(placed))]
            way = rng.normal(size=ndim)
            touching = 1 / np.linalg.norm(way @ to_ball) + 1 / np.linalg.norm(way @ its_ball)
            centre = other + way * touching * rng.uniform(squeeze, 1.02)
        gaps = [[np.linalg.norm((centre - c) @ ball) for ball in (to_ball, its)] for c, its in placed]
        is_inside = (centre > 0.6 * radius).all() and (centre < extent - 0.6 * radius).all()
        if is_inside and all(1 / a + 1 / b < 1 / squeeze for a, b in gaps):
            placed.append((centre, to_ball))
            ends = (centre + np.array([[-1.3], [1.3]]) * axes.max()) / spacing
            box = tuple(map(slice, *ends.clip(0, None).astype(int) + np.array([[0], [1]])))
            own = np.linalg.norm((position[box] - centre) @ to_ball, axis=-1)
            labels[box][own < reach[box]] = len(placed)
            np.minimum(reach[box], own, out=reach[box])
        if len(placed) == count:
            break
    levels = np.r_[0, np.exp(rng.normal(0, rng.uniform(0.05, 0.25), len(placed)))]
    image = levels[labels] * (1 - rim * reach**3)
    image *= np.exp(texture * smooth_noise(shape, rng.uniform(0.08, 0.2) * radius / spacing, rng))
    image[ndimage.grey_dilation(labels, np.where(spacing > 1, 1, 3)) > labels] *= 1 - seam
    nucleoli = (smooth_noise(shape, 0.18 * radius / spacing, rng) > 1.7) & (reach < 0.65)
    image[nucleoli] *= rng.uniform(0.2, 1)
    image = ndimage.gaussian_filter(image, np.maximum(0.05 * radius / spacing, 0.5))
    image += rng.normal(0.1, rng.uniform(0.02, 0.12), shape)
    return image.astype(np.float32), labels
