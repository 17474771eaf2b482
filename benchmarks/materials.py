"""Generated images of several phases, with their truth: grains, blobs, layers, inclusions and large parts."""

import numpy as np
from scipy import ndimage, spatial
from skimage import color

SHAPES = ("grains", "blobs", "layers", "inclusions", "parts")


def _waves(rng, shape, size):
    spectrum = ndimage.fourier_gaussian(np.fft.rfftn(rng.normal(size=shape)), size, shape[-1])
    field = np.fft.irfftn(spectrum, shape, range(len(shape)))
    return (field - field.mean()) / field.std()


def _labels(rng, kind, shape, count, size):
    shares = rng.dirichlet(np.full(count, 2.0)) + 0.03
    if kind in ("grains", "parts"):
        grains = (
            2 * count if kind == "parts" else max(int(np.prod(shape) / (4 * size) ** len(shape)), 3 * count)
        )
        nearest = spatial.KDTree(rng.random((grains, len(shape))) * shape).query(np.argwhere(np.ones(shape)))[
            1
        ]
        phases = np.r_[np.arange(count), rng.choice(count, grains - count, p=shares / shares.sum())]
        return phases[nearest].reshape(shape)
    if kind == "blobs":
        return np.argmax([_waves(rng, shape, size) + 0.6 * np.log(share) for share in shares], axis=0)
    if kind == "layers":
        field = _waves(rng, shape, 2.5 * size)
        return np.digitize(field, np.quantile(field, np.cumsum(shares + 0.1)[:-1] / (shares + 0.1).sum()))
    order = rng.permutation(count)
    labels = np.full(shape, order[0])
    for phase, share in zip(order[1:], np.geomspace(0.2, 0.005, count - 1), strict=True):
        field = _waves(rng, shape, size)
        labels[field > np.quantile(field, 1 - share)] = phase
    return labels


def material(seed):
    """Return an image, its phases numbered from the darkest, and words for what makes it hard."""
    rng = np.random.default_rng(seed)
    kind, form = SHAPES[seed % 5], ("grey", "grey", "volume", "colour")[seed // 5 % 4]
    shape, count = (48, 56, 60) if form == "volume" else (220, 256), rng.integers(2, 7)
    labels = _labels(
        rng, kind, shape, count, rng.uniform(2.5, 4.5) if form == "volume" else rng.uniform(3, 9)
    )
    levels = np.cumsum(rng.uniform(1, 2.5, count))
    gap, levels = np.diff(levels).min(), levels[:, None] + rng.uniform(0, 3)
    if form == "colour":
        levels = np.c_[levels, rng.normal(0, 1.5, (count, 2))]
    blur, noise = rng.choice([0, 0.7, 1, 1.5]), rng.choice([0.08, 0.2, 0.4, 0.7])
    shading = str(rng.choice(["even", "even", "gain", "offset"]))
    image, mottled = levels[labels], rng.random() < 0.4
    for phase in range(count if mottled else 0):  # real phases are not uniform: pores, zoning, texture
        waves = _waves(rng, shape, rng.choice([1, 2, 6]))
        waves = waves if rng.random() < 0.5 else rng.choice([-1, 1]) * np.maximum(waves, 0) ** 2 / 1.2
        image[labels == phase, 0] += gap * rng.uniform(0.05, 0.35) * waves[labels == phase]
    image = ndimage.gaussian_filter(image, blur, axes=range(len(shape)))
    axes = np.ix_(*(np.linspace(-1, 1, n) for n in shape))
    field = sum(rng.normal() * x + rng.normal() * np.cos(2 * x + rng.uniform(0, 6)) for x in axes)
    field = ((field - field.mean()) / np.ptp(field))[..., None]
    if shading == "gain":
        image *= 1 + rng.uniform(0.2, 0.7) * field
    elif shading == "offset":
        image[..., :1] += rng.uniform(1, 3) * gap * field
    grain = rng.choice([0, 0, 0.8])
    speckle = np.stack([_waves(rng, shape, grain) for _ in levels[0]], axis=-1) * (0.6 if grain else 1)
    image += gap * noise * speckle * rng.uniform(0.7, 1.3, count)[labels, None]
    if form == "colour":
        lab = image * (60 / levels[:, 0].max()) + (20, 0, 0)
        image = (255 * color.lab2rgb(lab.clip((1, -40, -40), (99, 40, 40)))).round().astype(np.uint8)
    else:
        image = image[..., 0].astype(np.float32)
    words = (kind, form, shading, "noisy" if noise > 0.3 else "clean", "blurred" if blur >= 1 else "sharp")
    return image, (labels + 1).astype(np.uint8), (*words, "mottled" if mottled else "uniform")
