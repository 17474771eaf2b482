"""The survey's fast code against plain versions, and the gradients that fit its weights."""

from functools import partial

import numpy as np
import pytest
from scipy import ndimage
from skimage import filters, measure
from synthetic import nuclei

from benchmarks.measuring import SHARED
from fitting.descent import Phase, descend
from fitting.gradients import first_weights
from fitting.unprompted import lessons, ranker
from fitting.unprompted.datasets import COMMON, SCORED
from fitting.unprompted.recipe import FOLDS, shortened
from regio.core.feature_image import FeatureImage
from regio.fusion import shipped_weights
from regio.survey import cues, dense, ranking
from regio.survey.candidates import MEASURES
from regio.survey.pyramid import Projection, Pyramid, halved
from regio.survey.tones import Census, otsu

WEIGHTS = shipped_weights("regio.survey")
SHAPES = [(1, 17, 22), (9, 10, 13)]


def field(shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def pyramid_of(image, valid=None, spacing=(1, 1, 1)):
    features = FeatureImage(image[None], valid, spacing)
    return Pyramid(features, Projection.fit(features, False))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("steps", [(2, 2, 2), (1, 2, 2), (2, 1, 2)])
def test_halving_takes_block_means_and_their_mean_deviation(shape, steps):
    values = field((2, *shape))
    blocks = partial(measure.block_reduce, block_size=steps, func=np.nanmean, cval=np.nan)
    means = np.stack([blocks(channel) for channel in values])
    spread = blocks(abs(values[0] - np.kron(means[0], np.ones(steps))[tuple(map(slice, shape))]))
    np.testing.assert_allclose(halved(values, steps, True), [*means, spread], atol=1e-6)


def test_a_level_averages_valid_voxels_and_waits_for_thick_slices():
    image, valid = field((8, 600, 640)), field((8, 600, 640))[::-1] > -1
    pyramid = pyramid_of(np.where(valid, image, np.nan), valid, (4, 1, 1))
    assert [pyramid[level].block for level in (1, 2, 3)] == [(1, 2, 2), (1, 4, 4), (2, 8, 8)]
    sums, counts = (measure.block_reduce(each, (2, 8, 8)) for each in (image * valid, valid))
    expected = (sums / counts - pyramid.projection.centre) / pyramid.projection.unit
    np.testing.assert_allclose(pyramid.unweighted(pyramid[3].fields)[0][0], expected, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_ridges_follow_from_the_hessians_eigenvalues(shape):
    values = field(shape)
    axes, slope = [axis for axis in range(3) if shape[axis] > 1], partial(ndimage.correlate1d, mode="nearest")
    first = {a: slope(values, [-0.5, 0, 0.5], a) for a in axes}
    hessian = [
        [slope(values, [1, -2, 1], a) if a == b else slope(first[a], [-0.5, 0, 0.5], b) for a in axes]
        for b in axes
    ]
    eigenvalues = np.linalg.eigvalsh(np.moveaxis(hessian, (0, 1), (-2, -1)))
    mean = eigenvalues.mean(axis=-1)
    spread = np.linalg.norm(eigenvalues - mean[..., None], axis=-1) / np.sqrt(2)
    expected = [
        np.maximum(spread - mean, 0),
        np.maximum(spread + mean, 0),
        np.linalg.norm([*first.values()], axis=0),
    ]
    np.testing.assert_allclose(cues._ridges(values)[:3], expected, atol=1e-3)


def test_otsus_threshold_is_scikit_images():
    values = np.sort(np.r_[field(3000), 5 + field(700)])
    assert otsu(values).level == pytest.approx(filters.threshold_otsu(values, 4096), abs=0.05)


@pytest.mark.parametrize("shape", [(1, 64, 96), (16, 32, 48)])
def test_cues_know_no_axis_and_no_direction(shape):
    image = ndimage.gaussian_filter(field(shape), 1.5)

    original = pyramid_of(image)
    tones = Census(original, 0).tones(1)

    def read(array):
        pyramid = Pyramid(FeatureImage(array[None]), original.projection)
        return cues.read_cues(pyramid, 0, tuple(slice(0, n) for n in pyramid[1].shape), tones).fields

    order = (0, 2, 1) if shape[0] == 1 else (2, 0, 1)
    turned = read(np.ascontiguousarray(image.transpose(order)[:, ::-1]))
    expected = read(image).transpose(0, *np.add(order, 1))[:, :, ::-1]
    np.testing.assert_allclose(turned, expected, atol=2e-3)


def test_tiles_leave_no_seams(monkeypatch):
    pyramid = pyramid_of(nuclei(200, (520, 560))[0][None])
    tiled = partial(dense.dense_odds, WEIGHTS, pyramid, 0, Census(pyramid, 0).tones(1), (1,))
    assert len(dense.tiles(pyramid[1].shape, 2)[1]) > 1
    parts = tiled()
    monkeypatch.setitem(dense._TILE, 2, 10**6)
    assert np.mean((parts > 0) != (tiled() > 0)) < 0.002


def test_the_shipped_weights_fit_the_network_and_lose_little_by_shortening():
    fresh = first_weights(np.random.default_rng(0), lessons.LAYOUT)
    assert {name: WEIGHTS[name].shape for name in fresh} == {name: m.shape for name, m in fresh.items()}
    np.testing.assert_allclose(shortened(fresh["cues"]), fresh["cues"], rtol=2**-7, atol=1e-6)


def test_the_slope_of_a_masks_loss_matches_finite_differences():
    rng = np.random.default_rng(0)
    odds, step, scored = rng.normal(size=50), rng.normal(0, 1e-4, 50), 1.0 * (rng.random(50) < 0.8)
    wanted = scored * rng.random(50) * (rng.random(50) < 0.5)

    def loss(odds):
        chance = 1 / (1 + np.exp(-odds))
        entropy = -(wanted @ np.log(chance) + (scored - wanted) @ np.log(1 - chance))
        dice = (2 * chance @ wanted + 3) / (chance @ scored + wanted.sum() + 3)
        return 0.5 * entropy / (wanted.sum() + 0.03 * scored.sum() + 3) + 1 - dice

    change = (loss(odds + step) - loss(odds - step)) / 2
    assert lessons._slope(odds, scored, wanted, 3) @ step == pytest.approx(change, rel=1e-4)


def test_the_ranker_learns_which_measure_tells_the_dice():
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        measures = rng.standard_normal((rng.integers(2, 4), 2, 3, MEASURES), np.float32)
        dice = 1 / (1 + np.exp(-2 * (measures[..., 5] - measures[..., 5].max() / 2)))
        found.append(ranker.Outcome("", measures, dice[None], [1], np.ones((1, 3)), [0]))
    weights = ranker.fitted_ranker(found[:250], 200)
    for outcome in found[250:]:
        scores, nothing = ranking.ranked(weights, outcome.measures, [ranking.Hint()], True)
        assert np.corrcoef(scores.ravel(), outcome.dice.ravel())[0, 1] > 0.9 and nothing < 0.1


@pytest.fixture
def data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs ../shared/data")
    return SHARED / "data"


def test_each_scored_kind_is_left_out_once_and_then_wholly(data):
    assert sorted(kind for fold in FOLDS for kind in fold) == sorted(SCORED)
    jobs = {path.parent.name: set(path.read_text().split()) for path in data.glob("*/jobs.txt")}
    scored = {name for name, words in jobs.items() if words & {"unprompted", "hinted", "instances"}}
    assert scored == {name for kind in SCORED.values() for name in kind.sets}
    assert not scored & {name for kind in COMMON.values() for name in kind.sets}


def test_a_fit_repeats_exactly_on_any_number_of_processes(data):
    start, teacher = (
        first_weights(np.random.default_rng(0), lessons.LAYOUT),
        partial(lessons.Teacher, data, ["cracks"]),
    )
    one, two = (descend(start, teacher, Phase(5, 6, (0.002, 0)), workers) for workers in (1, 2))
    for name, matrix in one.items():
        assert matrix.tobytes() == two[name].tobytes() != start[name].tobytes()
