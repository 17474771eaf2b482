"""What is in an image but not of it does not decide the answer, and is not in the mask."""

import numpy as np
import pytest
from scipy import ndimage
from synthetic import ball, dice, nuclei, wavy_lines

import regio
from regio.core.feature_image import FeatureImage
from regio.survey import clutter

IMAGE, TRUTH = nuclei(contrast=40)
Y, X = np.ogrid[: IMAGE.shape[0], : IMAGE.shape[1]]
BAR, SPECK = (abs(Y - 280) < 3) & (abs(X - 280) < 35), np.hypot(Y - 60, X - 250) < 9


@pytest.mark.parametrize("widths", [2, 25, ((0, 40), (0, 0)), ((3, 0), (0, 11))])
@pytest.mark.parametrize(("inverted", "value"), [(False, 255), (True, 0), (False, 0)])
def test_a_frame_changes_nothing_within_it(widths, inverted, value):
    image = 255 - IMAGE if inverted else IMAGE
    framed = regio.segment(np.pad(image, widths, constant_values=value))
    np.testing.assert_array_equal(framed.mask, np.pad(regio.segment(image).mask, widths))


def test_the_padding_of_a_volume_is_set_aside():
    truth = ball((40, 44, 48), 0.5, 0.25)
    image = 1000 + 40 * truth + np.random.default_rng(0).normal(0, 8, truth.shape)
    assert dice(regio.segment(np.pad(image, 4)).mask, np.pad(truth, 4)) > 0.97


@pytest.mark.parametrize("mark", [BAR, SPECK, BAR | SPECK])
def test_a_burnt_in_mark_neither_replaces_the_objects_nor_joins_them(mark):
    mask = regio.segment(np.where(mark, np.uint8(255), IMAGE)).mask
    assert dice(mask & ~mark, TRUTH & ~mark) > 0.93 and not mask[mark].any()


def test_a_scale_bar_is_no_object_in_an_empty_field_but_a_lone_spot_is():
    empty = nuclei(0)[0]
    assert not regio.segment(np.where(BAR, np.uint8(255), empty)).mask.any()
    assert dice(regio.segment(np.where(SPECK, np.uint8(255), empty)).mask, SPECK) > 0.95


def test_a_glint_is_no_hole_in_its_object():
    body, glint = ball(IMAGE.shape), np.hypot(Y - 140, X - 160) < 6
    image = np.random.default_rng(0).normal(50 + 60 * body, 6).astype(np.uint8)
    assert regio.segment(np.where(glint, np.uint8(255), image)).mask[glint].all()


def test_saturated_objects_are_not_marks():
    image = IMAGE + 900 * ndimage.gaussian_filter(SPECK * 1.0, 1.5)
    assert not clutter.marks(clutter.Glance(FeatureImage(image.clip(0, 255)[None, None])))


@pytest.mark.parametrize("share", [0.0002, 0.005])
@pytest.mark.parametrize("value", [0, 4095])
def test_hot_and_dead_pixels_change_nothing(share, value):
    image = IMAGE.astype(np.uint16) + 1500
    spoilt = np.where(np.random.default_rng(1).random(image.shape) < share, np.uint16(value), image)
    assert dice(regio.segment(spoilt).mask, regio.segment(image).mask) > 0.985


def test_despeckling_is_a_median_at_lone_pixels_and_spares_a_line():
    image = np.random.default_rng(0).normal(100, 2, (60, 70))
    image[np.arange(10, 50), np.arange(15, 55)] = image[40, 8] = image[0, 30] = 900
    found = clutter.despeckled(FeatureImage(image[None, None])).values[0, 0]
    ring = np.ones((3, 3), bool)
    ring[1, 1] = False
    medians = ndimage.rank_filter(image, 4, footprint=ring, mode="mirror")
    changed = np.zeros(image.shape, bool)
    changed[[40, 0, 10, 49], [8, 30, 15, 54]] = True  # the line loses only its very ends
    np.testing.assert_array_equal(found, np.where(changed, medians, image))


def test_the_dark_corners_of_a_round_field_are_set_aside():
    vessels, field = wavy_lines((320, 320)), ball((320, 320), 0.5, 0.49)
    image = np.random.default_rng(0).normal(150 - 25 * ndimage.gaussian_filter(vessels * 1.0, 0.7), 3) * field
    result = regio.segment(image)
    assert dice(result.mask, vessels & field) > 0.8 and not result.mask[~field].any()


def test_the_corners_round_a_scanned_cylinder_are_set_aside():
    field = np.broadcast_to(ball((64, 64), 0.5, 0.5), (30, 64, 64))
    pores = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=field.shape), 2.5) > 0.05
    image = np.random.default_rng(1).normal(200 - 60 * pores, 8) * field
    assert dice(regio.segment(image).mask, pores & ndimage.binary_erosion(field, np.ones((1, 3, 3)))) > 0.85
