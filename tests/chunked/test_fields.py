"""Streamed arrays and the core's streamable functions, against the same calls on NumPy arrays."""

import numpy as np
import pytest
from scipy import ndimage
from synthetic import coloured, shaded

from regio import Gaussian, Parzen
from regio.edges import Contrast
from regio.features import build_features
from regio.models.base import compete
from regio.models.filters import block_means, blurred
from regio.parts import bounding_box, filled, kept_parts, label
from regio.samples import Samples, zoomed
from regio.search.starts import flattened

SHAPES = [(1, 500, 620), (61, 70, 83)]


def values_of(array):
    return array if isinstance(array, np.ndarray) else array.read()


def test_indexing_arithmetic_and_assignment_are_numpys(streamed):
    array = np.random.default_rng(0).integers(0, 9, (2, 61, 70, 83)).astype(np.int16)
    field = streamed.asarray(array)
    assert not isinstance(field, np.ndarray)
    for key in (
        np.s_[1],
        np.s_[..., 3:, 5:-2, ::3],
        np.s_[:, 7],
        np.s_[0, None],
        np.s_[:, 2::9, 1::7, 4::11],
    ):
        np.testing.assert_array_equal(values_of(field[key]), array[key])
    found = []
    for values, xp in ((array.copy(), np), (field, streamed)):
        before = values[0] + 0
        values[:, 5:40, :, 20:] = 3
        values += np.arange(83, dtype=np.int16)
        found.append((values_of(xp.where(before > 4, values, -before)), values.min(), (values == 9).sum()))
    np.testing.assert_equal(*found)


def test_a_field_is_never_loaded_by_accident(streamed):
    with pytest.raises(TypeError, match="does not fit"):
        np.asarray(streamed.zeros((100, 100, 100)))


@pytest.mark.parametrize("shape", SHAPES)
def test_filters_see_across_blocks(streamed, shape):
    rng = np.random.default_rng(0)
    values, valid = rng.random((1, *shape), np.float32), rng.random(shape) > 0.1
    for function in (
        lambda s: blurred(s.values, s, 1.7),
        lambda s: flattened(s.values[0], s, 9),
        lambda s: Contrast().weights(s),
        lambda s: block_means(s.values, zoomed(shape, 7)),
        lambda s: block_means(s.valid, (slice(0, None, 1), slice(21, 66, 3), slice(40, None, 80))),
    ):
        expected = function(Samples(values, valid))
        actual = function(Samples(streamed.asarray(values), streamed.asarray(valid)))
        np.testing.assert_allclose(values_of(actual), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["standardised", "lab+texture"])
def test_features_are_scaled_over_the_whole_image(streamed, kind):
    values = np.moveaxis(coloured((500, 620))[0], -1, 0)[:, None]
    if kind == "standardised":
        values = values.astype(np.float32)
        values[0, 0, 400, 17], values[1, 0, 249:251, 309:311] = 1e6, 2e3  # a hot pixel, and a small object
    expected, actual = (build_features(v, None, kind, True) for v in (values, streamed.asarray(values)))
    np.testing.assert_allclose(actual.values.read(), expected.values, atol=1e-5)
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
def test_the_competition_is_that_of_the_whole_image(streamed, shape, model):
    image, truth = shaded([n for n in shape if n > 1])
    values, side = image.reshape(1, *shape) - np.float32(1), truth.reshape(shape).astype(np.int8)
    found = []
    for move in (np.asarray, streamed.asarray):
        samples = Samples(move(values))
        estimator = model.resolved(samples).estimator(samples)
        found.append(values_of(compete(estimator, estimator.encode(samples), move(side))))
    # Far from a region its fit is ill-conditioned, and rounding shows.
    assert np.quantile(abs(found[1] - found[0]), 0.999) < 0.01 * found[0].std()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("density", [0.09, 0.4, 0.7])
def test_parts_are_joined_across_faces_edges_and_corners(streamed, shape, density):
    rng = np.random.default_rng(0)
    mask, anchors, seeded = (rng.random(shape) < share for share in (density, 1e-3, 1e-4))
    fields = [streamed.asarray(array) for array in (mask, anchors, seeded)]
    np.testing.assert_array_equal(label(fields[0]).read(), label(mask))
    np.testing.assert_array_equal(kept_parts(*fields, 12).read(), kept_parts(mask, anchors, seeded, 12))
    np.testing.assert_array_equal(
        filled(fields[0]).read().squeeze(), ndimage.binary_fill_holes(mask.squeeze())
    )
    assert bounding_box(fields[2]) == bounding_box(seeded)
