"""The right mask from nothing, and the papers' scenes from a poor start."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, draw
from synthetic import ball, dice

import regio
from regio import Gaussian, Parzen


@pytest.mark.parametrize("solver", ["primal-dual", "split", "level-set"])
@pytest.mark.parametrize("row", [1, 2, 3])
def test_densities_from_a_square(phantoms, row, solver):
    image, truth = phantoms.densities(row, seed=7)
    square = np.zeros(truth.shape, bool)
    square[120:210, 30:120] = True
    assert dice(regio.segment(image, init=square, model=Parzen(loss="l2"), solver=solver).mask, truth) >= 0.98


@pytest.mark.parametrize("snr", [4, 10, 20])
@pytest.mark.parametrize(
    ("model", "target"), [(Gaussian("adaptive"), 0.985), (Parzen("adaptive"), 0.95), ("auto", 0.98)]
)
def test_shading_from_any_start(phantoms, snr, model, target):
    starts = [
        ball((128, 128), 0.5, 0.12),
        ball((128, 128), 0.5, 0.42),
        ball((128, 128), (0.35, 0.65), 0.2),
        None,
    ]
    scenes = [phantoms.shaded(seed, snr) for seed in range(40, 44)]
    scores = [
        dice(regio.segment(image, init=start, model=model).mask, truth)
        for image, truth in scenes
        for start in starts
    ]
    assert np.mean(scores) >= target


def test_regions_of_equal_mean_and_variance(phantoms):
    image, truth = phantoms.densities(2, seed=11)
    result = regio.segment(image)
    assert dice(result.mask, truth) >= 0.98 and result.settings["model"]["type"] == "Parzen"
    assert not result.warnings


def uneven(truth, noise):
    y, x = np.indices(truth.shape) / truth.shape[0]
    return truth + 1.5 * np.sin(3 * x + y) + np.random.default_rng(0).normal(0, noise, truth.shape)


def test_lines_a_voxel_wide_survive():
    truth = np.zeros((400, 500), bool)
    for ends in np.random.default_rng(1).integers(0, 400, (20, 4)):
        truth[draw.line(*ends)] = True
    assert dice(regio.segment(uneven(truth, 0.12)).mask, truth) > 0.95


@pytest.mark.parametrize("count", [5, 400])
def test_small_objects_survive(count):
    truth = np.zeros((600, 600), bool)
    for centre in np.random.default_rng(2).uniform(5, 595, (count, 2)):
        truth[draw.disk(centre, 3)] = True
    result = regio.segment(uneven(truth, 0.15))
    assert dice(result.mask, truth) > 0.93
    assert result.labels.max() == pytest.approx(ndimage.label(truth, np.ones((3, 3)))[1], rel=0.05, abs=2)


def test_all_coins_and_none_of_their_bright_background():
    result = regio.segment(data.coins(), min_size=200)
    assert result.labels.max() == 24 and not result.mask[:15].any() and not result.warnings


def test_print_in_a_shadow_is_found_like_the_rest():
    mask = regio.segment(data.page()).mask
    assert (
        0.15 < mask[50:130, 5:60].mean() < 0.35 and not mask[140:149, :100].any()
    )  # a faint rule lies below
