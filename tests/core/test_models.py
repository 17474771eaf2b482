import numpy as np
import oracles
import pytest
from scipy import ndimage
from synthetic import ball, noisy, shaded

import regio
from regio import Adaptive, Gaussian, Parzen
from regio.compute import to_host
from regio.models import grids, lpa
from regio.models.lpa import fit_polynomial, intersect, window_moments
from regio.models.moments import cell_moments
from regio.pipeline.diagnostics import labelled_features


def error(found, expected):
    return np.linalg.norm(to_host(found) - expected) / np.linalg.norm(expected)


def fuzzy(truth):
    return 0.1 + 0.8 * ndimage.gaussian_filter(truth.astype(float), 1.5)


@pytest.mark.parametrize("shape", [(60, 70), (14, 20, 18)])
@pytest.mark.parametrize("bandwidth", [3, 40])
def test_global_parzen_is_eq_8(xp, shape, bandwidth):
    image, truth = noisy(shape)
    image, u = 500 + 100 * image, fuzzy(truth)
    r = regio.competition(xp.asarray(image), xp.asarray(u), Parzen(bandwidth=bandwidth, loss="l2"))
    assert error(r, oracles.global_competition(image, u, bandwidth)) < 0.002


@pytest.mark.parametrize("loss", ["l2", "log"])
@pytest.mark.parametrize("bandwidth", [0.4, (0.3, 0.6), [[0.2, 0.1], [0.1, 0.3]], (0.5, 0.5, 0.7)])
def test_parzen_takes_diagonal_and_full_bandwidths(xp, loss, bandwidth):
    given = np.asarray(bandwidth)
    channels = len(given) if given.ndim else 2
    image = np.stack([(1 + c / 2) * noisy((24, 30), seed=c)[0] for c in range(channels)], axis=-1)
    u, covariance = fuzzy(noisy((24, 30))[1]), given if given.ndim == 2 else np.eye(channels) * given**2
    model = Parzen(bandwidth=bandwidth, loss=loss)
    r = regio.competition(xp.asarray(image), xp.asarray(u), model, channel_axis=-1, features="raw")
    assert error(r, oracles.pairwise_competition(image, u, covariance, loss)) < (
        0.025 if channels < 3 else 0.04
    )


def test_a_codebook_stands_for_many_channels(xp):
    rng = np.random.default_rng(0)
    image, u = rng.normal(size=(20, 5))[rng.integers(20, size=(16, 20))], rng.random((16, 20))
    r = regio.competition(
        xp.asarray(image), xp.asarray(u), Parzen(bandwidth=1), channel_axis=-1, features="raw"
    )
    assert error(r, oracles.pairwise_competition(image, u, np.eye(5), "log")) < 1e-3


@pytest.mark.parametrize(
    ("shape", "sigma", "spacing"),
    [
        ((128, 128), 3, None),
        ((160, 150), 8, None),
        ((160, 150), 14, None),
        ((30, 60, 56), 6, (2, 1, 1)),
        ((56, 60, 62), 4, None),
    ],
)
def test_local_parzen_is_eq_17_and_19(xp, shape, sigma, spacing):
    image, truth = shaded(shape)
    u, sigmas = fuzzy(truth), sigma / np.asarray(spacing or (1,) * len(shape))
    model = Parzen(window=sigma, bandwidth=0.1, loss="l2")
    r = regio.competition(xp.asarray(image), xp.asarray(u), model, spacing=spacing)
    inner = tuple(slice(int(3 * s), -int(3 * s)) for s in sigmas)
    assert error(r[inner], oracles.local_competition(image, u, 0.1, sigmas)[inner]) < 0.02


@pytest.mark.parametrize(
    "make", [lambda w: Parzen(w, 0.15, "l2"), lambda w: Parzen(w, 0.15), lambda w: Gaussian(w, 0, "separate")]
)
def test_a_local_model_tends_to_the_global_one(make):
    image, truth = shaded((70, 90))
    whole = regio.competition(image, truth, make(None))
    errors = [error(regio.competition(image, truth, make(sigma)), whole) for sigma in (20, 100, 5000)]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 0.02


@pytest.mark.parametrize("kind", [Gaussian, Parzen])
def test_a_global_weight_of_one_is_the_global_model(kind):
    image, truth = shaded((70, 90))
    options = {"bandwidth": 0.15} if kind is Parzen else {"order": 0, "variance": "separate"}
    mixed = regio.competition(image, truth, kind(6, global_weight=1, **options))
    assert error(mixed, regio.competition(image, truth, kind(**options))) < 0.02


@pytest.mark.parametrize("variance", ["shared", "separate"])
def test_global_gaussian_is_the_log_likelihood_ratio(xp, variance):
    image = np.stack([noisy((9, 20, 30), 0.3 + c / 5, seed=c)[0] for c in range(2)])
    u = fuzzy(noisy((9, 20, 30))[1])
    if variance == "shared":  # one variance for all channels is not free of their scales
        image = image[:1]
    weights = (u, 1 - u)
    means = [np.average(image, (1, 2, 3), np.broadcast_to(w, image.shape), keepdims=True) for w in weights]
    spreads = [
        ((image - m) ** 2 * w).sum((1, 2, 3), keepdims=True) for m, w in zip(means, weights, strict=True)
    ]
    variances = (
        [sum(spreads) / u.size] * 2
        if variance == "shared"
        else [spreads[0] / u.sum(), spreads[1] / (1 - u).sum()]
    )
    e1, e2 = (
        ((image - m) ** 2 / (2 * v) + np.log(v) / 2).sum(0) for m, v in zip(means, variances, strict=True)
    )
    r = regio.competition(xp.asarray(image), xp.asarray(u), Gaussian(variance=variance), channel_axis=0)
    assert error(r, e1 - e2) < 1e-4


@pytest.mark.parametrize(("sigma", "within"), [(3, 0.02), (10, 0.03)])
def test_local_gaussian_is_brox_and_cremers_error(xp, sigma, within):
    image, truth = shaded((130, 140))
    u = fuzzy(truth)
    (_, e1), (_, e2) = oracles.brox_cremers_errors(image.astype(float), u, (sigma, sigma))
    r = regio.competition(xp.asarray(image), xp.asarray(u), Gaussian(sigma, 0, "separate"))
    assert error(r[4:-4, 4:-4], (e1 - e2)[4:-4, 4:-4]) < within


def test_the_exact_gradient_matches_finite_differences():
    rng = np.random.default_rng(3)
    image, u = shaded((24, 26), 0.3)[0].astype(float), rng.uniform(0.2, 0.8, (24, 26))

    def energy(u):
        return sum((weight * e).sum() for weight, e in oracles.brox_cremers_errors(image, u, (2.5, 2.5)))

    steps = 1e-5 * np.eye(u.size).reshape(-1, *u.shape)[::7]
    expected = np.array([(energy(u + step) - energy(u - step)) / 2e-5 for step in steps])
    exact, usual = (
        regio.competition(image, u, Gaussian(2.5, 0, "separate", exact_gradient=flag)).ravel()[::7]
        for flag in (True, False)
    )
    assert error(exact, expected) < 0.01 < 0.1 < error(usual, expected)


def polynomials(image, mask, sigma, order):
    """Return a grid of single voxels, and there each region's estimate and support."""
    _, features, labels = labelled_features(image, mask)
    grid = grids.Grid.of(features, sigma, cells_per_sigma=4)
    sums = cell_moments(features.values, labels, grid.cell, grid.whole)
    counts = window_moments(sums[0], grid, grid.whole, grid.whole, 2 * order)
    fit = fit_polynomial(counts, window_moments(sums[1:2], grid, grid.whole, grid.whole, order), order)
    mean = fit.mean.reshape(2, *image.shape) * features.units[0] + features.zeros[0]
    return grid, mean, fit.support.reshape(2, *image.shape)


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize(("shape", "sigma"), [((30, 34), 3.0), ((14, 16, 15), 2.5)])
def test_lpa_is_least_squares_at_each_voxel(monkeypatch, order, shape, sigma):
    image, truth = shaded(shape, 0.1)
    regularised = polynomials(image, truth, sigma, order)[1]
    monkeypatch.setattr(lpa, "_RIDGE", np.float32(0))  # the oracle has none
    grid, mean, support = polynomials(image, truth, sigma, order)
    for point in np.random.default_rng(0).integers(0, shape, (40, len(shape))):
        at, own = (int(not truth[tuple(point)]), *point), truth == truth[tuple(point)]
        expected, _, inverse = oracles.polynomial_at(image, own, point, sigma, order, grid.reach[-1])
        assert mean[at] == pytest.approx(expected, abs=1e-4)
        assert regularised[at] == pytest.approx(expected, abs=0.02)
        assert support[at] == pytest.approx(1 / inverse, rel=1e-3)


@pytest.mark.parametrize(("order", "within", "beside"), [(0, 1, 0.98), (1, 1, 0.90), (2, 0.89, 0.84)])
def test_the_deviation_that_ici_assumes_is_a_known_share_of_the_true_one(order, within, beside):
    # ICI takes peakedness / support for the squared norm of the kernel. See `lpa.Fit`.
    mask = np.broadcast_to(np.arange(70) < 40, (41, 70))
    image = np.random.default_rng(0).normal(size=mask.shape)
    grid, _, support = polynomials(image, mask, 3.0, order)
    for point, share in (((20, 20), within), ((20, 39), beside)):
        norm = oracles.polynomial_at(image, mask, point, 3.0, order, grid.reach[-1])[1]
        assert np.sqrt(grid.peakedness / support[(0, *point)]) / norm == pytest.approx(share, abs=0.01)


def test_ici_keeps_the_last_scale_that_meets_all_before_it():
    estimates = np.array([[0, 0, 0], [0.5, 3, 1.2], [0.6, 0, 1.6], [0.55, 0, 1.2]], np.float32)
    widths = np.array([1, 0.5, 0.25, 0.1], np.float32)
    assert intersect((row[None], width) for row, width in zip(estimates, widths, strict=True)).tolist() == [
        3,
        0,
        1,
    ]


def test_scales_fall_with_the_noise_and_with_curved_shading():
    y, x = np.mgrid[:128, :192]
    truth = ball((128, 192))
    clean = truth + 0.5 * np.sin(y / 6) * (x < 80)
    noise = np.random.default_rng(0).normal(size=truth.shape)
    chosen = [np.log2(regio.select_scales(clean + sigma * noise, truth)) for sigma in (1.5, 0.4, 0.05)]
    assert chosen[0][:, :70].mean() > chosen[1][:, :70].mean() > chosen[2][:, :70].mean()
    assert chosen[1][:, :70].mean() + 2 < chosen[1][:, 130:].mean()


def test_scales_gamma_and_the_minimum_are_the_users():
    image, truth = noisy((60, 64))
    image += np.sin(np.arange(64) / 5)
    narrow, wide = (regio.select_scales(image, truth, scales=(2, 5, 11), gamma=gamma) for gamma in (0.7, 4))
    assert set(np.unique(narrow)) == {2, 5, 11}
    assert (wide >= narrow).all() and wide.mean() > narrow.mean()
    bounded = regio.select_scales(image, truth, Adaptive((2, 5, 11), 0.7, min_scale=5))
    np.testing.assert_array_equal(bounded, np.maximum(narrow, 5))


def test_the_maximum_filter_changes_only_what_lies_beside_a_wider_window():
    image, truth = noisy((60, 64))
    image += np.sin(np.arange(64) / 5)
    single, filtered, plain = (
        regio.competition(image, truth, Gaussian(Adaptive(scales, gamma, max_filter=flag)))
        for scales, gamma, flag in (((2, 8), 1e6, False), ((2, 8), 1e6, True), ((2, 8), 1, False))
    )
    np.testing.assert_array_equal(single, filtered)
    nearer = regio.competition(image, truth, Gaussian(Adaptive((2, 8), 1)))
    assert np.median(abs(nearer - single)) < np.median(abs(plain - single))


@pytest.mark.parametrize(
    "model", [Gaussian(2), Gaussian(Adaptive((2, 4, 16))), Parzen(2), Parzen(Adaptive((2, 4, 16)))]
)
@pytest.mark.parametrize("shape", [(120, 150), (30, 44, 50)])
def test_tiles_leave_no_seams(monkeypatch, model, shape):
    image, truth = shaded(shape)
    found = []
    for floats in (2**30, 2**14):
        monkeypatch.setattr(grids, "LEAST_FLOATS", floats)
        found.append(regio.competition(image, truth, model))
    assert error(*found) < 1e-3


@pytest.mark.parametrize("model", [Gaussian(), Gaussian(6), Parzen(bandwidth=0.2), Parzen(6, 0.2)])
def test_voxels_outside_the_roi_enter_no_statistic(model):
    image, truth = noisy((50, 60))
    roi = ball(image.shape, 0.5, 0.45)
    r = regio.competition(image, truth, model, roi=roi)
    np.testing.assert_array_equal(r, regio.competition(np.where(roi, image, 1e4), truth, model, roi=roi))
    np.testing.assert_array_equal(np.isnan(r), ~roi)
