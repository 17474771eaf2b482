"""Each region's cost against its equation, for three regions."""

import numpy as np
import oracles
import pytest

from regio import Adaptive, Gaussian, InputError, Parzen
from regio.core.feature_image import FeatureImage

Y, X = np.mgrid[:72, :80]
LABELS = ((Y // 6 + X // 8) % 3 + 1).astype(np.uint8)
REGIONS = [(k == LABELS).astype(float) for k in (1, 2, 3)]
IMAGE = (0.3 * LABELS + X / 300 + np.random.default_rng(0).normal(0, 0.04 * LABELS)).astype(np.float32)
FEATURES = FeatureImage(IMAGE[None, None])


def costs(model):
    model = model.resolved(FEATURES)
    return model.cost(FEATURES, model.fit(FEATURES, LABELS[None], 3))[:, 0]


def assert_close(found, expected, tolerance):
    found, expected = (np.subtract(each, np.mean(each, axis=0)) for each in (found, expected))
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("variance", ["shared", "separate"])
def test_global_gaussians(variance):
    means, spreads = (np.array([f(IMAGE[r > 0]) for r in REGIONS])[:, None, None] for f in (np.mean, np.var))
    spreads = (
        spreads if variance == "separate" else np.average(spreads.ravel(), weights=np.sum(REGIONS, (1, 2)))
    )
    assert_close(
        costs(Gaussian(variance=variance)), (IMAGE - means) ** 2 / (2 * spreads) + np.log(spreads) / 2, 1e-4
    )


def test_local_gaussians():
    expected = [next(oracles.brox_cremers_errors(IMAGE, region, (10, 10)))[1] for region in REGIONS]
    assert_close(costs(Gaussian(10, 0, "separate")), expected, 0.03)


@pytest.mark.parametrize("window", [None, 10])
@pytest.mark.parametrize("loss", ["log", "l2"])
def test_parzen(window, loss):
    def averaged(field, weight):
        if window is None:
            return np.average(field, (-2, -1), weight, keepdims=True)
        return oracles.window(field * weight, (10, 10)) / oracles.window(weight, (10, 10))

    levels, step = oracles.levels_for(IMAGE, 0.08)
    kernels, expected, ones = oracles.kernels(IMAGE, 0.08, levels), [], np.ones(IMAGE.shape)
    for region in REGIONS:
        density = averaged(kernels, region) * ones
        if loss == "l2":  # eq. 4 and 17, over the peak of K * K
            error = (averaged(density**2, ones) - 2 * kernels * averaged(density, ones)).sum(axis=0)
            expected.append(error * step * 0.08 * np.sqrt(4 * np.pi))
        else:
            table = averaged(-np.log(density * 0.08 * np.sqrt(2 * np.pi) + 1e-3), ones) * ones
            hats = np.maximum(1 - abs(np.subtract.outer(levels, IMAGE)) / step, 0)
            expected.append((hats * table).sum(axis=0))
    assert_close(costs(Parzen(window, 0.08, loss)), expected, 0.06 if window else 0.01)


@pytest.mark.parametrize("kind", [Gaussian, Parzen])
def test_an_adaptive_window_runs_from_its_narrowest_to_its_widest(kind):
    def labels(window):
        return costs(kind(window)).argmin(axis=0)

    for gamma, scale in ((1e-6, 6), (1e6, 40)):
        assert (labels(Adaptive((6, 40), gamma)) == labels(Adaptive((scale,)))).mean() > 0.985


@pytest.mark.parametrize("model", [Gaussian(), Gaussian(8), Parzen(8)])
def test_a_part_costs_what_it_does_in_the_whole_and_an_empty_region_never_wins(model):
    model = model.resolved(FEATURES)
    fitted, box = model.fit(FEATURES, LABELS[None], 4), np.s_[0:1, 31:60, 17:70]
    whole = model.cost(FEATURES, fitted)
    assert np.allclose(model.cost(FEATURES.part(box), fitted), whole[(..., *box)], atol=1e-3)
    assert whole.argmin(axis=0).max() == 2


def test_what_needs_an_object_and_a_background_is_refused():
    with pytest.raises(InputError, match="Leave them out"):
        costs(Gaussian(lean=0.5))
