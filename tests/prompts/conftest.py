import numpy as np
import pytest
from prompting import ellipsoid
from scipy import ndimage


@pytest.fixture(scope="module")
def photo():
    """A two-coloured object on a two-coloured, mottled ground."""
    rng, shape = np.random.default_rng(0), (200, 260)
    truth = ellipsoid(shape, (100, 130), (60, 70))
    y, x = np.indices(shape)[..., None]
    ground, body = (
        np.where(y < 90, (110, 150, 210), (70, 130, 60)),
        np.where(x < 130, (200, 60, 50), (220, 190, 70)),
    )
    mottle = ndimage.gaussian_filter(rng.normal(0, 60, (*shape, 3)), (2, 2, 0))
    return (np.where(truth[..., None], body, ground) + mottle).clip(0, 255).astype(np.uint8), truth


@pytest.fixture(scope="module")
def grey():
    truth = ellipsoid((200, 260), (100, 130), (60, 70)) & ~ellipsoid((200, 260), (60, 170), (25, 25))
    return (2000 + 600 * truth + np.random.default_rng(1).normal(0, 250, truth.shape)).astype(
        np.uint16
    ), truth


@pytest.fixture(scope="module")
def nuclei():
    """200 discs, whose centres are at 12 + 24 i."""
    truth = np.tile(ellipsoid((24, 24), (12, 12), (6, 6)), (10, 20))
    noise = np.random.default_rng(2).normal(0, 0.08, truth.shape)
    return ndimage.gaussian_filter(truth * 1.0, 0.7) + noise, truth
