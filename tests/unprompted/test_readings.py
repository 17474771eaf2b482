"""Hints, empty images, the confidence, other readings, and what saved settings keep."""

import json

import numpy as np
import pytest
from scipy import ndimage
from skimage import color, data
from synthetic import ball, dice, noisy, nuclei, wavy_lines

import regio
from regio import InputError
from regio.search import Reading
from regio.terms.colour import to_lab, white_level

RNG = np.random.default_rng
SHAPE = (300, 340)


def haze(seed, scale=10, size=2.0):
    field = ndimage.gaussian_filter(RNG(seed).normal(size=SHAPE), scale)
    return size * field / field.std()


def two_readings():
    """Dark lines and bright discs, which are about as plain to see."""
    (image, discs), lines = nuclei(14, contrast=50), wavy_lines(SHAPE, 5, 1.6)
    return image - 45 * ndimage.gaussian_filter(lines * 1.0, 0.6), discs, lines


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "make",
    [
        lambda seed: RNG(seed).normal(size=SHAPE),
        lambda seed: RNG(seed).normal(size=(40, 50, 60)),
        lambda seed: RNG(seed).poisson(0.05, SHAPE),
        lambda seed: RNG(seed).poisson(3, SHAPE),
        lambda seed: RNG(seed).normal(haze(seed), 3),
        lambda seed: RNG(seed).normal(np.linspace(0, 50, SHAPE[1]), 1, SHAPE),
    ],
    ids=["noise", "volume", "few photons", "photons", "haze", "ramp"],
)
@pytest.mark.parametrize("foreground", ["auto", "bright"])
def test_nothing_is_a_reading(make, seed, foreground):
    result = regio.segment(make(seed), foreground=foreground)
    assert not result.mask.any() and result.stop_reason == "nothing" and "empty" in result.warnings[0]


@pytest.mark.parametrize("shape", [SHAPE, (900, 1100)])
@pytest.mark.parametrize("seed", range(3))
def test_one_faint_object_is_found_with_no_false_ones(shape, seed):
    image, truth = nuclei(1, shape, contrast=25, noise=5, seed=seed)
    result = regio.segment(image)
    assert result.labels.max() == 1 and dice(result.mask, truth) > 0.85


@pytest.mark.parametrize("shape", [SHAPE, (48, 56, 90)])
def test_faint_lines_are_found_under_shading_and_grain(shape):
    truth = wavy_lines(shape, radius=1.5)
    grain = ndimage.gaussian_filter(RNG(0).normal(size=shape), 0.8)
    image = (
        np.linspace(0, 4, shape[-1]) - ndimage.gaussian_filter(truth * 1.0, 0.7) + 0.2 * grain / grain.std()
    )
    result = regio.segment(image)
    assert dice(result.mask, truth) > 0.75
    assert result.settings["foreground"] == "dark" and result.settings["objects"] != "large"


@pytest.mark.parametrize("share", [0.15, 0.3, 0.45])
@pytest.mark.parametrize("slant", [0, 0.3])
def test_one_edge_across_the_image_is_not_nothing(share, slant):
    y, x = np.indices((150, 200))
    truth = x + slant * (y - 75) < 200 * share
    image = RNG(0).normal(truth, 0.1)
    result = regio.segment(image, foreground="bright")
    assert dice(result.mask, truth) > 0.98
    np.testing.assert_array_equal(regio.segment(image, **result.settings).mask, result.mask)
    assert max(dice(regio.segment(image).mask, side) for side in (truth, ~truth)) > 0.98


def test_a_stain_of_the_grounds_own_lightness_is_found():
    truth = nuclei()[1]
    image = np.where(truth[..., None], (120, 110, 200), (170, 100, 110)) + RNG(0).normal(0, 8, (*SHAPE, 3))
    assert dice(regio.segment(image.astype(np.uint8)).mask, truth) > 0.95


def test_hints_choose_among_what_is_there():
    image, discs, lines = two_readings()
    assert dice(regio.segment(image, foreground="dark", objects="thin").mask, lines) > 0.85
    assert dice(regio.segment(image, foreground="bright", objects="small").mask, discs & ~lines) > 0.85


def test_the_other_fair_reading_is_among_the_alternatives_and_lowers_the_confidence():
    image, discs, lines = two_readings()
    result = regio.segment(image)
    masks = [result.mask, *(regio.segment(image, **hints).mask for hints in result.alternatives)]
    assert 1 <= len(result.alternatives) <= 3
    assert min(max(dice(mask, truth) for mask in masks[:3]) for truth in (discs, lines)) > 0.8
    assert result.confidence < regio.segment(nuclei(14, contrast=50)[0]).confidence - 0.05


def test_a_usual_reading_decides_a_close_case_and_no_other():
    image = two_readings()[0]
    for usual in (("dark", "thin"), ("bright", "small")):
        settings = regio.segment(image, search=Reading(usual=usual)).settings
        assert (settings["foreground"], settings["objects"]) == usual
    assert (
        regio.segment(nuclei()[0], search=Reading(usual=("dark", "thin"))).settings["foreground"] == "bright"
    )


@pytest.mark.parametrize("shape", [(260, 280), (40, 70, 70)])
def test_bright_is_never_the_dark_fringe_round_a_fibre(shape):
    truth = wavy_lines(shape, 8, 4)
    sharp = ndimage.gaussian_filter(truth * 1.0, 0.8)
    image = sharp + 2 * (sharp - ndimage.gaussian_filter(sharp, 2)) + RNG(0).normal(0, 0.12, shape)
    assert dice(regio.segment(image, foreground="bright").mask, truth) > 0.9


@pytest.mark.parametrize("objects", ["thin", "small", "large"])
@pytest.mark.parametrize("image", [255 - nuclei()[0], data.page(), data.coins(), data.brick()])
def test_bright_is_never_darker_than_its_surroundings(image, objects):
    mask = regio.segment(image, foreground="bright", objects=objects).mask
    around = ndimage.binary_dilation(mask, iterations=3) & ~mask
    assert not around.any() or image[mask].mean() > image[around].mean()


def test_the_confidence_follows_the_dice():
    scenes = [nuclei(noise=noise, contrast=12) for noise in (0.5, 5, 11)]
    results = [regio.segment(image) for image, _ in scenes]
    scores = [dice(result.mask, truth) for result, (_, truth) in zip(results, scenes, strict=True)]
    assert [result.confidence for result in results] == pytest.approx(scores, abs=0.15)
    assert results[0].confidence > results[1].confidence > results[2].confidence


@pytest.mark.parametrize("arguments", [{}, {"box": np.s_[5:75, 10:95]}, {"model": regio.Gaussian()}])
def test_every_finished_mask_has_a_confidence(arguments):
    result = regio.segment(noisy((80, 100))[0], **arguments)
    assert 0.7 < result.confidence <= 1 and not result.warnings
    seeds = np.zeros((80, 100), np.uint8)
    seeds[38:42, 44:48] = 2
    assert 0 < regio.segment(noisy((80, 100))[0], seeds=seeds, init=result).confidence <= 1


def test_saved_settings_keep_the_contrast_that_counts():
    saved = json.loads(json.dumps(regio.segment(nuclei(contrast=120)[0]).settings))
    (dimmer, truth), debris = nuclei(contrast=60, seed=1), nuclei(contrast=10, noise=1, seed=2)[0]
    assert dice(regio.segment(dimmer, **saved).mask, truth) > 0.93
    control = regio.segment(debris, **saved)
    assert regio.segment(debris).mask.any() and not control.mask.any()
    assert "contrast" in control.warnings[0]


def test_the_settings_of_an_empty_image_hide_nothing_in_another():
    image, truth = nuclei()
    saved = regio.segment(nuclei(0)[0], foreground="bright").settings
    assert dice(regio.segment(image, **saved).mask, truth) > 0.93


@pytest.mark.parametrize("picture", [data.immunohistochemistry()[:256, :300], data.chelsea()])
def test_a_picture_gives_one_mask_and_the_same_colours_at_any_depth(picture):
    plain = regio.segment(picture).mask
    for stored in (picture.astype(np.uint16) * 16, picture.astype(np.uint16) * 257, picture / 255):
        assert dice(regio.segment(regio.Image(stored, "YXC", 2, rgb=True)).mask, plain) > 0.999
        assert dice(regio.segment(stored, channel_axis=-1).mask, plain) > 0.999
        values = np.moveaxis(stored, -1, 0)[:, None]  # prompts and the papers' models work in CIELAB
        lab = np.moveaxis(to_lab(values, white_level(values, None))[:, 0], 0, -1)
        np.testing.assert_allclose(lab, color.rgb2lab(picture), atol=0.5)


def test_grey_that_is_stored_as_colour_is_read_as_grey():
    image = nuclei()[0]
    assert dice(regio.segment(np.dstack([image] * 3)).mask, regio.segment(image).mask) > 0.999


@pytest.mark.parametrize(
    "drawing", [~data.horse(), ball((31, 40)), wavy_lines((120, 150), radius=0.6), ball((20, 24, 28))]
)
def test_a_drawing_is_returned_as_it_is(drawing):
    np.testing.assert_array_equal(regio.segment(drawing).mask, drawing)


def test_an_earlier_reading_is_repeated_or_read_anew_under_another_hint():
    image, discs, lines = two_readings()
    first = regio.segment(image, foreground="dark", objects="thin")
    assert dice(regio.segment(image, init=first).mask, first.mask) > 0.99
    assert (
        dice(regio.segment(image, init=first, foreground="bright", objects="small").mask, discs & ~lines)
        > 0.85
    )


@pytest.mark.parametrize(
    "options", [{"zoom": 3}, {"trust": 2}, {"tone": "hue"}, {"least_contrast": -1}, {"usual": "dark"}]
)
def test_a_bad_reading_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Reading(**options)


@pytest.mark.parametrize("turn", [np.asarray, np.fliplr, np.transpose])
def test_a_sharp_stain_under_many_things_is_not_the_object(turn):
    image, truth = nuclei(120, (300, 340))
    step = np.median(image[truth]) - np.median(image[~truth])
    stained = image + 0.5 * step * ball(truth.shape, (0.4, 0.35), 0.3)
    assert dice(regio.segment(turn(stained)).mask, turn(truth)) > 0.85


@pytest.mark.parametrize("seed", range(6))
def test_equal_means_are_told_apart_under_a_grain(seed):
    rng, truth = np.random.default_rng(seed), ball((270, 300), radius=0.33)
    grain = ndimage.gaussian_filter(rng.normal(size=truth.shape), 1)
    rank = grain.argsort(axis=None).argsort().reshape(truth.shape) / truth.size
    image = np.where(truth, 1.22 * (np.floor(3 * rank) - 1), np.sign(rank - 0.5)) + rng.normal(
        0, 0.1, truth.shape
    )
    assert dice(regio.segment(image).mask, truth) > 0.98
