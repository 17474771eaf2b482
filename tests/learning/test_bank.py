"""The kernels and the tiles, against NumPy and SciPy."""

import itertools

import numpy as np
import pytest
from scipy import ndimage
from synthetic import ball, dice

import regio
from regio.compute.blocks import whole_grid
from regio.core.feature_image import FeatureImage
from regio.learning import bank, training
from regio.learning.bank import Bank, FeaturePyramid, columns_of, normalised
from regio.learning.examples import drawn, thickness
from regio.learning.network import Network
from regio.terms.multiscale import Derivatives, Dilated

GRIDS = [((1, 9, 21), (1, 1, 2)), ((5, 7, 19), (3, 1, 1.5)), ((1, 1, 4), (1, 1, 1))]


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_derivatives_are_those_of_finite_differences(shape, spacing):
    values, per = noise(*shape), 2 / np.array(spacing)

    def along(field, axis, taps, power):
        return ndimage.correlate1d(field, taps, axis, mode="nearest") * per[axis] ** power

    slopes = np.array([along(values, axis, [-0.5, 0, 0.5], 1) for axis in range(3)])
    hessian = np.empty((*shape, 3, 3))
    for i, j in itertools.product(range(3), repeat=2):
        hessian[..., i, j] = (
            along(values, i, [1, -2, 1], 2) if i == j else along(slopes[i], j, [-0.5, 0, 0.5], 1)
        )
    image, length = FeatureImage(values[None], spacing=spacing), np.linalg.norm(slopes, axis=0)
    expected = [length, *np.moveaxis(np.linalg.eigvalsh(hessian), -1, 0)[::-1]]
    np.testing.assert_allclose(Derivatives(2).channels(image), expected, atol=5e-3 * abs(hessian).max())

    z, y, x = slopes / np.sqrt(length)
    np.testing.assert_allclose(Derivatives(2).orientations(image, 2), [x * x, y * y, x * y], atol=1e-5)
    expected = [x * x, y * y, z * z, x * y, y * z, z * x]
    np.testing.assert_allclose(Derivatives(2).orientations(image, 3), expected, atol=1e-5)


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_dilation_is_a_maximum_filter_over_valid_voxels(shape, spacing):
    values = noise(*shape)
    valid, size = values < 0.3, [2 * round(2.2 / side) + 1 for side in spacing]
    expected = ndimage.maximum_filter(np.where(valid, values, -np.inf), size, mode="nearest")
    found = Dilated(2.2).channels(FeatureImage(values[None], valid, spacing))
    np.testing.assert_array_equal(found[0], np.nan_to_num(expected, neginf=0))


def test_the_feature_objects_serve_segment_too():
    truth = ball((90, 100))
    image = np.random.default_rng(0).normal(0, 1 + 3 * truth)
    assert dice(regio.segment(image, features=Dilated(2), model="gaussian").mask, truth) > 0.9


def pyramid_of(values, valid, spacing, rgb=False):
    kind = Bank(2 + (values.shape[1] > 1), len(values), rgb)
    image, ones = FeatureImage(values, valid, spacing), np.ones(len(values))
    return FeaturePyramid.of(kind, image, normalised(kind, image, 0 * ones, ones, np.zeros((len(values), 1))))


def any_network(pyramid):
    size = len(columns_of(pyramid.bank).kind)
    return Network(np.full(size, 3, np.float32), noise(8, size + 1) / 8, noise(3, 9))


def logits(pyramid, network):
    ratios = [*map(pyramid.ratios, range(len(pyramid.grids) - 1))]
    box = whole_grid(pyramid.grids[0].shape)
    return pyramid.by_tiles(lambda tile: network.dense(pyramid.features(tile), ratios), 3, 1, box)


PYRAMIDS = {
    "plane": ((1, 1, 143, 170), (1, 1, 1), False),
    "colour in a roi": ((3, 1, 131, 90), (1, 1, 1), True),
    "finer than the model": ((2, 1, 150, 161), (0.2, 0.2, 0.2), False),
    "coarser": ((1, 1, 99, 80), (3, 3, 3), False),
    "thick slices": ((1, 21, 40, 45), (4, 1, 1), False),
    "thick columns": ((1, 40, 45, 21), (1, 1, 4), False),
}


@pytest.mark.parametrize("name", PYRAMIDS)
def test_tiles_leave_no_seams(name, monkeypatch):
    shape, spacing, rgb = PYRAMIDS[name]
    values, valid = noise(*shape), ball(shape[2:], 0.4, 0.5)[None] if rgb else None
    whole = pyramid_of(values, valid, spacing, rgb)
    network = any_network(whole)
    expected = logits(whole, network)
    monkeypatch.setattr(bank, "_TILE", {2: 3000, 3: 6000})
    tiled = pyramid_of(values, valid, spacing, rgb)
    assert len([*tiled.tiles(whole_grid(shape[1:]))]) >= 4
    inside = ... if valid is None else (slice(None), valid)
    np.testing.assert_allclose(logits(tiled, network)[inside], expected[inside], atol=2e-3)


@pytest.mark.parametrize("name", ["plane", "thick slices", "thick columns"])
def test_the_dense_network_is_the_plain_one_on_enlarged_features(name):
    shape, spacing, _ = PYRAMIDS[name]
    pyramid = pyramid_of(noise(*shape), None, spacing)
    network, enlarged = any_network(pyramid), []
    for level, (_, fields) in enumerate(pyramid.features(whole_grid(shape[1:]))):
        fields = 3 * fields / (1 + 0.3 * abs(3 * fields))
        for finer in reversed(range(level)):
            fields = ndimage.zoom(
                fields, (1, *pyramid.ratios(finer)), order=1, mode="nearest", grid_mode=True
            )
            fields = fields[(..., *whole_grid(pyramid.grids[finer].shape))]
        enlarged.append(fields.reshape(len(fields), -1))
    hidden = network.hidden[:, :-1] @ np.vstack(enlarged) + network.hidden[:, -1:]
    expected = network.output[:, :-1] @ np.maximum(hidden, 0) + network.output[:, -1:]
    np.testing.assert_allclose(logits(pyramid, network).reshape(3, -1), expected, atol=1e-4)


def test_the_gradients_are_those_of_the_cross_entropy():
    ensemble = training._Ensemble(np.ones(6, bool), 3, np.random.default_rng(0))
    rows = np.vstack([noise(6, 40), np.zeros((2, 40)), np.ones((1, 40))]).astype(np.float32)
    truth = np.eye(3, dtype=np.float32)[np.arange(40) % 3].T

    def loss(hidden, output):
        units = np.maximum(hidden @ rows, 0).reshape(len(output), -1, 40)
        scores = output[..., :-1] @ units + output[..., -1:]
        return (np.log(np.exp(scores).sum(axis=1)) - (scores * truth).sum(axis=1)).sum() / 40

    weights = [each.astype(float) for each in (ensemble.hidden, ensemble.output)]
    for index, slope in enumerate(ensemble.slopes(rows, rows.T.copy(), truth)):
        moved, step = [*weights], 1e-6 * noise(*slope.shape).astype(float)
        moved[index] = weights[index] + step
        assert loss(*moved) - loss(*weights) == pytest.approx((slope * step).sum(), rel=1e-3)


@pytest.mark.parametrize("width", [8, 20])
def test_pairs_of_voxels_tell_the_thickness_of_stripes(width):
    pyramid = pyramid_of(noise(1, 1, 240, 240), None, (1, 1, 1))
    _, _, x = drawn(pyramid, None, 20_000)
    assert thickness((x % 60 < width).astype(int)) == pytest.approx(width, rel=0.2)
