"""The core's functions on Dask arrays, against the same calls on NumPy arrays."""

import numpy as np
import pytest
from scipy import ndimage
from synthetic import coloured, shaded

from regio import Gaussian, Parzen
from regio.compute.blocks import cut, pasted, rule_of, use_blocks
from regio.core.components import bounding_box, filled, kept_components, label
from regio.core.configuration import validated
from regio.core.feature_image import FeatureImage
from regio.core.filters import block_means, blurred
from regio.core.sampling import gathered, zoomed
from regio.models.base import compete
from regio.search.loop import DataTerm
from regio.search.starts import flattened
from regio.terms import Features
from regio.terms.edges import Contrast

SHAPES = [(1, 500, 620), (61, 70, 83)]


def values_of(array):
    return array if isinstance(array, np.ndarray) else array.compute()


def test_cutting_pasting_and_gathering_are_numpys(copied):
    array = np.random.default_rng(0).integers(0, 9, (61, 70, 83)).astype(np.int16)
    box, expected = np.s_[5:60, 0:70, 20:83], array.copy()
    expected[box] = array[:55, :, :63]
    lazy = copied(array)
    assert rule_of(lazy) and not rule_of(lazy + 1)  # or every halo would be read from whole chunks
    lazy = pasted(lazy, box, cut(lazy + 0, np.s_[:55, :, :63]))
    for key in (np.s_[:, :, :], np.s_[3:, 5:-2, ::3], np.s_[7:8, :, :], np.s_[2::9, 1::7, 4::11]):
        np.testing.assert_array_equal(values_of(cut(lazy, key)), expected[key])
    np.testing.assert_array_equal(lazy[50:3:-4, 7].compute(), expected[50:3:-4, 7])
    indices = [np.array([0, 0, 31, 60]), np.array([5, 69]), np.arange(3, 80, 7)]
    np.testing.assert_array_equal(gathered(lazy, indices), expected[np.ix_(*indices)])


@pytest.mark.parametrize("shape", SHAPES)
def test_faces_between_blocks_are_counted_once(copied, shape):
    labels = np.random.default_rng(0).integers(0, 2, shape, np.int8)
    faces = sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in range(3))
    assert DataTerm(np.ones((3, 2)), copied(labels), None).thickness == 1 / (1 + faces)


@pytest.mark.parametrize("shape", SHAPES)
def test_filters_see_across_blocks(copied, shape):
    rng = np.random.default_rng(0)
    values, valid = rng.random((1, *shape), np.float32), rng.random(shape) > 0.1
    for function in (
        lambda s: blurred(s.values, s, 1.7),
        lambda s: flattened(s.values[0], s, 9),
        lambda s: Contrast().weights(s),
        lambda s: block_means(s.values, zoomed(shape, 7)),
        lambda s: block_means(s.valid, (slice(0, None, 1), slice(21, 66, 3), slice(40, None, 80))),
    ):
        with use_blocks(None):
            expected = function(FeatureImage(values, valid))
        actual = function(FeatureImage(copied(values), copied(valid)))
        np.testing.assert_allclose(values_of(actual), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["standardised", "lab+texture"])
def test_features_are_scaled_over_the_whole_image(copied, kind):
    values = np.moveaxis(coloured((500, 620))[0], -1, 0)[:, None]
    if kind == "standardised":
        values = values.astype(np.float32)
        values[0, 0, 400, 17], values[1, 0, 249:251, 309:311] = 1e6, 2e3  # a hot pixel, and a small object
    expected, actual = (
        validated("features", kind, Features).of(FeatureImage(v)) for v in (values, copied(values))
    )
    np.testing.assert_allclose(actual.values.compute(), expected.values, atol=1e-5)
    assert actual.units == pytest.approx(expected.units)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "model",
    [
        Gaussian(sharpen=1),
        Gaussian(5),
        Gaussian(300),
        Gaussian(order=2),
        Gaussian(8, 0, "separate", exact_gradient=True),
        Gaussian("adaptive"),
        Parzen(),
        Parzen(12),
        Parzen("adaptive"),
    ],
    ids=range(9),
)
def test_the_competition_is_that_of_the_whole_image(copied, shape, model):
    image, truth = shaded([n for n in shape if n > 1])
    values, labels = image.reshape(1, *shape) - np.float32(1), truth.reshape(shape).astype(np.int8)
    found = []
    for move in (np.asarray, copied):
        features = FeatureImage(move(values))
        estimator = model.resolved(features).estimator(features)
        found.append(values_of(compete(move(labels), estimator, estimator.encode(features))))
    # Far from a region its fit is ill-conditioned, and rounding shows.
    assert np.quantile(abs(found[1] - found[0]), 0.999) < 0.01 * found[0].std()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("density", [0.09, 0.4, 0.7])
def test_components_are_joined_across_faces_edges_and_corners(copied, shape, density):
    rng = np.random.default_rng(0)
    mask, anchors, seeded = (rng.random(shape) < share for share in (density, 1e-3, 1e-4))
    fields = [copied(array) for array in (mask, anchors, seeded)]
    np.testing.assert_array_equal(label(fields[0]).compute(), label(mask))
    np.testing.assert_array_equal(
        kept_components(*fields, 12).compute(), kept_components(mask, anchors, seeded, 12)
    )
    np.testing.assert_array_equal(
        filled(fields[0]).compute().squeeze(), ndimage.binary_fill_holes(mask.squeeze())
    )
    assert bounding_box(fields[2]) == bounding_box(seeded)
