"""The papers' equations written literally, with nothing from regio."""

import itertools

import numpy as np
from scipy import ndimage


def window(array, sigma):
    """W * array over the last axes, with nothing outside the image (Mory eq. 20)."""
    return ndimage.gaussian_filter(array, sigma, mode="constant", truncate=5, axes=range(-len(sigma), 0))


def kernels(image, bandwidth, levels):
    """K(I(x) - a) for each level a (eq. 13)."""
    return np.exp(-0.5 * (np.subtract.outer(levels, image) / bandwidth) ** 2) / (
        bandwidth * np.sqrt(2 * np.pi)
    )


def levels_for(image, bandwidth, per_bandwidth=3):
    step = bandwidth / per_bandwidth
    return np.arange(image.min() - 5 * bandwidth, image.max() + 5 * bandwidth, step), step


def global_competition(image, u, bandwidth):
    """Mory eq. 8 and 11."""
    levels, step = levels_for(image, bandwidth)
    k = kernels(image, bandwidth, levels).reshape(len(levels), -1)
    p1, p2 = (k @ weight.ravel() / weight.sum() for weight in (u, 1 - u))
    return ((2 * (p2 - p1) @ k + np.sum(p1**2 - p2**2)) * step).reshape(image.shape)


def local_competition(image, u, bandwidth, sigma):
    """Mory eq. 17 and 19, one level at a time, with the square multiplied out."""
    levels, step = levels_for(image, bandwidth)
    masses = [window(weight, sigma) for weight in (u, 1 - u)]
    r = np.zeros(image.shape)
    for level in levels:
        k = kernels(image, bandwidth, level)
        for sign, weight, mass in zip((1, -1), (u, 1 - u), masses, strict=True):
            p = window(weight * k, sigma) / mass
            r += sign * step * (window(p * p, sigma) - 2 * k * window(p, sigma))
    return r


def pairwise_competition(features, u, covariance, loss):
    """Eq. 8 for any number of channels, from the Gaussian between every two voxels."""
    points = features.reshape(-1, features.shape[-1])
    offsets = points[:, None] - points
    spread = 2 * covariance if loss == "l2" else covariance
    between = np.exp(-0.5 * np.einsum("ijc,cd,ijd->ij", offsets, np.linalg.inv(spread), offsets))
    w1, w2 = (weight.ravel() / weight.sum() for weight in (u, 1 - u))
    if loss == "log":
        return np.log((between @ w2 + 1e-3) / (between @ w1 + 1e-3)).reshape(u.shape)
    between /= np.sqrt(np.linalg.det(2 * np.pi * spread))
    return (2 * between @ (w2 - w1) + w1 @ between @ w1 - w2 @ between @ w2).reshape(u.shape)


def brox_cremers_errors(image, u, sigma):
    """Each region's weight and error e (Yang eq. 1-2)."""
    for weight in (u, 1 - u):
        count = window(weight, sigma)
        mean = window(weight * image, sigma) / count
        variance = window(weight * image**2, sigma) / count - mean**2
        yield weight, (image - mean) ** 2 / (2 * variance) + np.log(variance) / 2


def polynomial_at(image, weight, point, sigma, order, reach):
    """The weighted least-squares fit about one voxel (Yang eq. 3), in a window that ends at `reach`.

    Returns its value, the norm of its kernel, and the first entry of the inverse normal matrix.
    """
    steps = np.indices(image.shape).reshape(image.ndim, -1).T - point
    offsets, weight = steps / sigma, weight.ravel() * (abs(steps) <= reach).all(axis=1)
    powers = [p for p in itertools.product(range(order + 1), repeat=image.ndim) if sum(p) <= order]
    design = np.stack([np.prod(offsets**p, axis=1) for p in powers], axis=1)
    weighted = design.T * (weight * np.exp(-0.5 * (offsets**2).sum(axis=1)))
    inverse = np.linalg.inv(weighted @ design)
    kernel = inverse[0] @ weighted
    return kernel @ image.ravel(), np.linalg.norm(kernel), inverse[0, 0]
