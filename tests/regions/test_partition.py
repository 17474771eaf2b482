"""`partition` as a caller sees it."""

import json

import dask
import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from synthetic import ball, dice, noisy, organs, phases

import regio
from benchmarks.nuclei import smooth_noise
from regio import Gaussian, InputError, Parzen, partition
from regio.regions import labelling


def least_dice(regions, truth):
    return min(dice(regions == k, truth == k) for k in np.unique(truth))


@pytest.mark.parametrize("shape", [(150, 170), (40, 44, 48)])
@pytest.mark.parametrize("shading", ["gain", "offset"])
def test_phases_hold_under_shading_and_noise(shape, shading):
    image, truth = phases(shape, noise=0.3)
    ramp = np.linspace(-1, 1, shape[-1]) ** 2 - np.linspace(0, 1, shape[-2])[:, None]
    result = partition(image * (1 + 0.3 * ramp) if shading == "gain" else image + ramp, 3)
    assert least_dice(result.regions, truth) > 0.95 and result.regions.dtype == np.uint8
    assert not result.warnings


def test_a_rare_phase_is_found_before_a_large_one_is_halved():
    truth = 1 + ball((300, 300)) + 2 * ball((300, 300), 0.9, 0.03)
    image = truth + np.random.default_rng(0).normal(0, 0.35, truth.shape)
    assert (truth == 3).mean() < 0.003 and least_dice(partition(image, 3).regions, truth) > 0.95


def test_a_textured_phase_is_found_before_the_rims_of_a_bright_one():
    rng = np.random.default_rng(0)
    pores, clay, grain, ore = (smooth_noise((300, 300), size, rng) for size in (4, 6, 1, 5))
    truth = np.select([ore > 1.7, pores > 1.2, clay > 1.3], [4, 1, 2], 3)
    image = np.array([0, 0, 1, 2, 10])[truth] + 0.6 * grain * (truth == 2)
    assert least_dice(partition(rng.normal(ndimage.gaussian_filter(image, 1), 0.15), 4).regions, truth) > 0.75


@pytest.mark.parametrize("blur", [0.8, 2])
def test_a_blurred_edge_gets_no_rim_of_the_middle_phase(blur):
    truth = 1 + 2 * ball((200, 200), 0.35, 0.25) + ball((200, 200), 0.78, 0.17)
    image = ndimage.gaussian_filter(truth * 1.0, blur) + np.random.default_rng(0).normal(0, 0.04, truth.shape)
    regions = partition(image, 3).regions
    assert not (regions == 2)[ball((200, 200), 0.35, 0.33)].any() and least_dice(regions, truth) > 0.98


def test_a_true_layer_between_two_phases_stays():
    truth = 1 + ball((200, 200), 0.5, 0.33) + ball((200, 200), 0.5, 0.3)
    image = ndimage.gaussian_filter(truth * 1.0, 1) + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    assert least_dice(partition(image, 3).regions, truth) > 0.97


@pytest.mark.parametrize("level", [12, 300])
def test_a_speck_of_metal_hides_no_other_phase(level):
    image, truth = phases((200, 220))
    metal = ball(image.shape, 0.5, 0.02)
    assert least_dice(partition(np.where(metal, level, image), 4).regions, np.where(metal, 4, truth)) > 0.9


def test_lines_of_one_pixel_keep_their_phase():
    truth = np.ones((150, 160), int)
    truth[::17], truth[:, 5::31], truth[50:90, 50:90] = 2, 3, 3
    assert least_dice(partition(np.random.default_rng(0).normal(truth, 0.1), 3).regions, truth) > 0.98


def test_unconnected_strokes_find_all_that_is_like_them():
    image, truth = phases((120, 130), noise=0.3)
    seeds = np.zeros_like(truth)
    seeds[30:33] = truth[30:33]
    assert least_dice(partition(image, seeds=seeds, connected=False).regions, truth) > 0.95


def test_channels_tell_apart_what_one_cannot():
    _, truth = phases((120, 130))
    levels = np.array([[0, 0], [0, 0], [1, 0], [1, 1]])[truth]
    image = (levels + np.random.default_rng(0).normal(0, 0.2, levels.shape)) * (1000, 1)
    assert least_dice(partition(image, 3, channel_axis=-1).regions, truth) > 0.97


@pytest.mark.parametrize("shape", [(2, 3), (1, 40), (9, 8, 7)])
def test_a_label_map_is_its_own_partition(shape):
    truth = (1 + 3 * np.arange(np.prod(shape)) // np.prod(shape)).reshape(shape)
    assert np.array_equal(partition(truth, 3, channel_axis=None).regions, truth)


def test_only_what_is_outside_the_roi_or_nan_is_zero():
    image, truth = phases((120, 130))
    roi = ball(image.shape, 0.5, 0.4)
    image[~roi], image[60, 60] = 1e6, np.nan
    regions = partition(image, 3, roi=roi).regions
    assert np.array_equal(regions == 0, ~roi | np.isnan(image)) and least_dice(regions, truth * roi) > 0.95


def test_too_many_phases_are_warned_of():
    assert partition(noisy((120, 130), 0.15)[0], 4).warnings


@pytest.mark.parametrize("model", ["auto", Gaussian(), Parzen(), Gaussian(20)])
def test_two_regions_are_what_segment_finds(model):
    image = noisy((120, 130))[0]
    assert dice(partition(image, 2, model=model).regions == 2, regio.segment(image, model=model).mask) > 0.99


@pytest.mark.parametrize(
    "model",
    [
        Gaussian(variance="separate"),
        Gaussian(15),
        Gaussian("adaptive"),
        Parzen(20),
        Parzen("adaptive"),
        Parzen(loss="l2"),
    ],
)
def test_every_model_converges_and_its_settings_repeat_the_run(model):
    image, truth = phases((100, 110), noise=0.3)
    result = partition(image, 3, model=model)
    assert result.converged and least_dice(result.regions, truth) > 0.95
    assert np.array_equal(partition(image, **json.loads(json.dumps(result.settings))).regions, result.regions)


@pytest.mark.parametrize("shape", [(130, 140), (40, 44, 48)])
def test_strokes_keep_their_values_and_find_what_was_painted(shape):
    image, truth, seeds = organs(shape)
    values = np.array([0, 7, 1000, 2, 40])
    result = partition(image, seeds=values[seeds], names={2: "heart"})
    assert least_dice(result.regions, values[truth]) > 0.93 and result.regions.dtype == np.uint16
    assert np.array_equal(result.regions[seeds > 0], values[seeds][seeds > 0]) and result.background == 7
    assert [region.name for region in result.legend.values()] == [
        "heart",
        "Region 7",
        "Region 40",
        "Region 1000",
    ]


def test_a_shell_is_followed_round_what_it_encloses():
    truth = 1 + ball((140, 140), 0.5, 0.3) + ball((140, 140), 0.5, 0.24)
    image = np.array([0, 0, 0.5, 2])[truth] + np.random.default_rng(0).normal(0, 0.2, truth.shape)
    seeds = np.zeros_like(truth)
    seeds[8, 10:130], seeds[131, 10:130], seeds[32, 62:78], seeds[70, 55:85] = 1, 1, 2, 3
    assert least_dice(partition(image, seeds=seeds).regions, truth) > 0.9


@pytest.mark.parametrize(("painted", "at"), [(4, (0.2, 0.8)), (9, (0.2, 0.8)), (1, (0.8, 0.2))])
def test_a_later_stroke_changes_only_its_own_error(painted, at):
    image, _, seeds = organs((130, 140))
    thing = ball(image.shape, at, 0.1)
    image += 2 * ball(image.shape, (0.2, 0.8), 0.1)
    first = partition(image, seeds=seeds)
    assert (first.regions[thing] != painted).mean() > 0.9
    stroke = painted * ball(image.shape, at, 0.04)
    after = partition(image, seeds=stroke, init=first).regions
    assert (after[thing] == painted).mean() > 0.9
    assert (after != first.regions)[~ball(image.shape, at, 0.16)].sum() == 0


def test_small_components_join_their_neighbours():
    image, truth = phases((120, 130), noise=0.05)
    image[3::12, 3::12] += 3 * (truth == 1)[3::12, 3::12]
    for min_size, has_specks in ((None, True), (10, False)):
        regions = partition(image, 3, smoothness=0.1, min_size=min_size).regions
        assert (
            any(
                np.bincount(ndimage.label(regions == k, np.ones((3, 3)))[0].ravel()).min() < 10
                for k in (2, 3)
            )
            == has_specks
        )


def test_neither_blocks_nor_threads_show(monkeypatch):
    image, _ = phases((200, 220), noise=0.5)
    whole = partition(image, 3).regions
    monkeypatch.setattr(labelling, "_ENTRIES", 30_000)
    one, two = (partition(image, 3, workers=workers).regions for workers in (1, 2))
    assert np.array_equal(one, two) and (one == whole).mean() > 0.998


@pytest.mark.parametrize("how", ["count", "seeds", "model", "correction", "alike"])
@pytest.mark.usefixtures("no_stray_computing")
def test_chunks_give_what_memory_does(how):
    image, _, seeds = organs((560, 600))
    arguments = (
        {"seeds": seeds * 3}
        if how in ("seeds", "correction")
        else {"count": 4, "min_size": 5 * (how == "count")}
    )
    arguments |= {"roi": ball(image.shape, 0.5, 0.68), "model": Gaussian(40) if how == "model" else "auto"}
    if how == "alike":
        arguments = {"seeds": seeds, "connected": False}
    if how == "correction":
        arguments["init"] = 3 * np.where(ball(image.shape, 0.35, 0.25), 2, 1)
    with dask.config.set({"regio.block-voxels": 2**17}):
        lazy = partition(da.from_array(image, 200), **arguments).regions
    assert (
        isinstance(lazy, da.Array)
        and (lazy.compute() == partition(image, **arguments).regions).mean() > 0.999
    )


IMAGE = phases((40, 50))[0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "number of regions, or seeds"),
        ({"count": 1}, "at least 2"),
        ({"count": 256}, "at most 255"),
        ({"count": 2.5}, "whole number"),
        ({"image": IMAGE > 2, "count": 3}, "only 2 distinct values"),
        ({"image": 0 * IMAGE, "count": 2}, "only 1 distinct value,"),
        ({"seeds": 5 * (IMAGE > 2)}, "only the value 5"),
        ({"seeds": 0 * IMAGE}, "only zeros"),
        ({"seeds": np.arange(2000).reshape(40, 50)}, "at most 255"),
        ({"seeds": IMAGE}, "positive whole number"),
        ({"seeds": 1 + (IMAGE > 2), "count": 2}, "not both"),
        ({"seeds": 1 + (IMAGE > 2), "roi": IMAGE < 2}, "region 2 lie outside the roi"),
        ({"seeds": 1 + (IMAGE > 2), "init": IMAGE > 1}, "background a value"),
        ({"count": 3, "roi": IMAGE > 99}, "roi is empty"),
        ({"count": 3, "names": ["a", "b"]}, "one for each region"),
        ({"count": 2, "colours": ["red", "blue"]}, "#rrggbb"),
        ({"count": 3, "solver": "level-set"}, "primal-dual"),
    ],
)
def test_bad_input_says_what_to_do(arguments, words):
    with pytest.raises(InputError, match=words):
        partition(**{"image": IMAGE, **arguments})
