"""Images with numbered objects, and the masks that a user might bring: found, thresholded or true."""

from typing import NamedTuple

import numpy as np
from PIL import Image as Pillow
from scipy import ndimage, spatial

import regio
from benchmarks.nuclei import nuclei, smooth_noise
from regio.core.units import ball_radius

SETS = ("dsb_instances", "dsb_stained")


class Example(NamedTuple):
    """An image, which has its channels last if any; its objects; and its mask."""

    image: np.ndarray
    truth: np.ndarray
    spacing: np.ndarray
    mask: np.ndarray
    needs_radius: bool = False


def labelled(data, name):
    """Yield each image of a set, with its labels."""
    for folder in sorted(path for path in (data / name).iterdir() if path.is_dir()):
        yield tuple(np.asarray(Pillow.open(next(folder.glob(f"{stem}.*")))) for stem in ("image", "labels"))


def radius_of(truth, spacing):
    """Return that of the median object."""
    sizes = np.bincount(truth.ravel())[1:]
    return float(ball_radius(np.median(sizes[sizes > 0]) * spacing.prod(), truth.ndim))


def masked(rng, image, truth, spacing):
    """Return the example with a mask of some kind. One that `segment` reads otherwise is thresholded."""
    mask, chance = truth > 0, rng.random()
    if chance < 0.55:
        found = regio.segment(image, spacing=tuple(spacing), workers=1).mask
        if 2 * (found & mask).sum() > 0.6 * (found.sum() + mask.sum()):
            return Example(image, truth, spacing, found)
    if chance < 0.85:
        grey = image.reshape(*truth.shape, -1).mean(axis=-1)
        grey = ndimage.gaussian_filter(grey, rng.uniform(0.7, 1.5) / spacing)
        outside, inside = np.median(grey[~mask]), np.median(grey[mask])
        mask = (grey - outside) / (inside - outside) > rng.uniform(0.35, 0.6)
    return Example(image, truth, spacing, mask)


def varied(rng, image, truth):
    """Return a part of a real image at another size, contrast, blur and noise; or None if it is empty."""
    radius = radius_of(truth, np.ones(2))
    zoom = np.clip(np.exp(rng.uniform(-0.6, 0.45)), 3.5 / radius, 2)
    side = int(min(260 / zoom, 22 * radius))
    box = tuple(slice(start := rng.integers(max(n - side, 0) + 1), start + side) for n in truth.shape)
    zooms = zoom * np.exp(rng.uniform(-0.15, 0.15) * np.array([1, -1]))
    truth = ndimage.zoom(truth[box], zooms, order=0)
    image = ndimage.zoom(image[box].astype(np.float32), [*zooms, 1][: image.ndim], order=1)
    image = (image / image.max()) ** np.exp(rng.uniform(-0.4, 0.4))
    image = ndimage.gaussian_filter(image, rng.uniform(0.5, 1.2) * (rng.random() < 0.3), axes=(0, 1))
    image = image + rng.normal(size=image.shape) * image.std() * max(rng.uniform(-0.15, 0.2), 0)
    image = (255 * image.clip(0, 1)).astype(np.uint8) if image.ndim == 3 else image.astype(np.float32)
    return masked(rng, image, truth, np.ones(2)) if truth.any() else None


def generated(rng, ndim):
    """Return round or long objects, or packed cells, with what makes real ones hard."""
    uniform = rng.uniform
    radius = np.exp(uniform(np.log(3.5), np.log(20))) if ndim == 2 else uniform(5, 11)
    spacing = np.ones(2) if ndim == 2 else np.array([rng.integers(1, 2 + radius // 2.5), 1.0, 1.0])
    shape = tuple(int((14 if ndim == 2 else 7.5) * radius / side) for side in spacing)

    def noise(low, high):
        return smooth_noise(shape, uniform(low, high) * radius / spacing, rng)

    is_packed = rng.random() < 0.15
    if is_packed:
        image, truth = _cells(rng, shape, spacing, radius)
    else:
        count = rng.integers(6, 45) if rng.random() < 0.85 else rng.integers(1, 6)
        elongation, seam = rng.choice([1.3, 1.7, 2.5, 3.5, 7]), max(uniform(-0.6, 0.7), 0)
        image, truth = nuclei(rng.integers(1000, 2**31), shape, spacing, radius, count, elongation, seam)
    if rng.random() < 0.4:  # uneven outlines
        places = np.indices(shape) + uniform(0.03, 0.12) * radius * np.array(
            [noise(0.25, 0.5) / s for s in spacing]
        )
        image, truth = (
            ndimage.map_coordinates(each, places, order=order, mode="nearest")
            for each, order in ((image, 1), (truth, 0))
        )
    if rng.random() < 0.4:  # unlike levels
        levels = np.exp(np.r_[0, rng.normal(0, uniform(0.1, 0.4), truth.max())])
        image = image * ndimage.gaussian_filter(
            levels[np.where(truth, truth, ndimage.grey_dilation(truth, 3))], 0.6 / spacing
        )
    if rng.random() < 0.25:  # pale insides
        inner = (ndimage.grey_dilation(truth, 3) == ndimage.grey_erosion(truth, 3)) & (truth > 0)
        depth = ndimage.distance_transform_edt(inner, spacing) / (0.25 * radius)
        image = image * (1 + uniform(0.2, 0.6) * np.expm1(-(depth**2)))
    if rng.random() < 0.5:  # debris
        debris = (noise(0.15, 0.5) + 0.5 * noise(0.1, 0.1) - uniform(0.5, 2)) * uniform(0.2, 0.6)
        image = image + ndimage.gaussian_filter((truth == 0) * debris.clip(0, 0.7), 0.7 / spacing)
    if rng.random() < 0.4:  # haze
        image = image + uniform(0.1, 0.5) * ndimage.gaussian_filter(
            image, uniform(0.2, 0.8) * radius / spacing
        )
    if rng.random() < 0.4:  # mottling, in the objects and around them
        image = image * np.exp(uniform(0.05, 0.3) * noise(0.15, 0.4)) + uniform(0, 0.2) * noise(0.1, 1)
    if not truth.any() or truth.all():
        return generated(rng, ndim)
    return masked(rng, image.astype(np.float32), truth, spacing)._replace(
        needs_radius=is_packed and (truth > 0).mean() > 0.5
    )


def _cells(rng, shape, spacing, radius):
    """Return cells that are pressed flat together, with dark walls, in sheets or in clumps."""
    places = np.argwhere(np.ones(shape)) * spacing
    centres = places[rng.choice(len(places), int(np.prod(shape * spacing) / (1.7 * radius) ** len(shape)))]
    sample = places[rng.choice(len(places), 30 * len(centres))]
    for _ in range(rng.integers(1, 5)):  # Lloyd's steps make them alike
        owners = spatial.KDTree(centres).query(sample)[1]
        centres = np.array([sample[owners == k].mean(axis=0) for k in np.unique(owners)])
    distances, nearest = (found.T.reshape(2, *shape) for found in spatial.KDTree(centres).query(places, 2))
    is_there = rng.random(len(centres)) < rng.uniform(0.3, 0.95)
    truth = (nearest[0] + 1) * (is_there[nearest[0]] & (distances[0] < rng.uniform(1.1, 1.7) * radius))
    walls = np.exp(-(((distances[1] - distances[0]) / max(rng.uniform(0.1, 0.3) * radius, 1.5)) ** 2))
    image = (
        (truth > 0)
        * (1 - rng.uniform(0.15, 0.6) * walls)
        * np.exp(rng.normal(0, 0.1, len(centres)))[nearest[0]]
    )
    return ndimage.gaussian_filter(image, 0.7 / spacing) + rng.normal(
        0.1, rng.uniform(0.02, 0.1), shape
    ), truth
