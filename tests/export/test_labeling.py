import numpy as np
import pytest
from scipy import ndimage

from benchmarks.nuclei import nuclei, smooth_noise
from regio import Geometry, InputError, segment
from regio.export import label_parts


def blob(shape, centre, radii):
    return np.linalg.norm((np.indices(shape).T - centre) / radii, axis=-1).T <= 1


@pytest.mark.parametrize("radius", [7, 15, 60])
def test_touching_discs_are_split_at_any_size(radius):
    shape = (5 * radius, 6 * radius)
    centres = np.array([(1.5, 1.5), (2.2, 3.0), (3.3, 4.3)]) * radius
    discs = [blob(shape, centre, radius) for centre in centres]
    mask = np.any(discs, axis=0)
    labels = label_parts(mask, split=True)
    assert label_parts(mask).max() == 1
    assert labels.max() == 3
    np.testing.assert_array_equal(labels > 0, mask)
    for centre, disc in zip(centres.astype(int), discs, strict=True):
        assert (labels[disc] == labels[tuple(centre)]).mean() > 0.85


def test_elongated_and_thin_parts_stay_whole():
    rows, columns = np.indices((120, 200))
    along, across = (columns - 80) * 0.9 + (rows - 50) * 0.44, (rows - 50) * 0.9 - (columns - 80) * 0.44
    mask = (along / 60) ** 2 + (across / 12) ** 2 <= 1
    mask[np.arange(10, 50), np.arange(150, 190)] = mask[110, 5] = True
    assert label_parts(mask, split=True, min_size=1).max() == label_parts(mask).max()


def test_round_means_round_in_physical_space():
    # Two balls on top of each other, a few thick slices each, look like one flat disc by index.
    shape, radii = (14, 40, 40), (3.2, 16, 16)
    mask = blob(shape, (4, 20, 20), radii) | blob(shape, (9, 20, 20), radii)
    labels = label_parts(mask, split=True, geometry=Geometry(shape, "ZYX", (5.0, 1.0, 1.0)))
    assert labels.max() == 2
    assert labels[4, 20, 20] != labels[9, 20, 20]


@pytest.mark.parametrize("value", [False, True])
def test_empty_and_full_masks(value):
    np.testing.assert_array_equal(label_parts(np.full((4, 5), value), split=True), int(value))


@pytest.mark.parametrize("scale", [1, 6])
def test_holes_specks_and_a_ragged_edge_make_no_objects(scale):
    shape, rng = (100 * scale, 180 * scale), np.random.default_rng(0)
    centres = np.array([(35, 35), (45, 75), (60, 115), (40, 150)]) * scale
    whole = np.any([blob(shape, centre, 22 * scale) for centre in centres], axis=0)
    rim = whole & ~np.any([blob(shape, centre, 21 * scale) for centre in centres], axis=0)
    mask = whole ^ (rng.random(shape) < np.where(rim, 0.2, 0.004))
    mask &= ~blob(shape, centres[0], 9 * scale)
    labels = label_parts(mask, split=True)
    assert sorted(labels[tuple(centres.T)]) == [1, 2, 3, 4] and labels.max() == 4


def test_brightness_shows_seams_that_the_outline_hides():
    missed = np.zeros(2)
    for seed in range(6):
        image, truth = nuclei(seed, (130, 130), (1, 1), 10, 40, seam=0.6)
        mask = ndimage.binary_closing(truth > 0, iterations=3) | (truth > 0)
        by_shape, lit, dark = (label_parts(mask, split=True, image=v) for v in (None, image, -image))
        np.testing.assert_array_equal(lit, dark)
        missed += abs(np.array([by_shape.max(), lit.max()]) - truth.max())
    assert missed[1] < missed[0] / 2


def test_debris_is_dropped_unless_a_size_is_given():
    image, truth = nuclei(1, (200, 200), (1, 1), 10, 25)
    texture = smooth_noise(truth.shape, 2.5, np.random.default_rng(1))
    texture *= ~ndimage.binary_dilation(truth > 0, iterations=4)
    image, mask = image + 0.17 * texture.clip(0), (truth > 0) | (texture > 1.7)
    assert label_parts(mask, split=True).max() > 38
    assert label_parts(mask, split=True, image=image).max() == pytest.approx(25, abs=3)
    assert label_parts(mask, split=True, image=image, min_size=1)[mask].all()


def test_an_image_that_does_not_show_the_mask_is_ignored():
    mask = nuclei(3, (200, 200), (1, 1), 10, 30)[1] > 0
    other = np.random.default_rng(0).normal(0.2 * mask)
    np.testing.assert_array_equal(label_parts(mask, split=True, image=other), label_parts(mask, split=True))


def test_objects_are_numbered_down_the_image():
    centres = np.array([(20 + 26 * k, 30 + 9 * (k % 2)) for k in range(6)])
    mask = np.any([blob((170, 70), centre, 15) for centre in centres], axis=0)
    labels = label_parts(mask, split=True, image=np.random.default_rng(0).normal(mask, 0.3))
    assert labels[tuple(centres.T)].tolist() == [1, 2, 3, 4, 5, 6]


def test_noisy_lines_stay_whole():
    mask = np.eye(90, dtype=bool)
    mask[80, 5:70] = True
    assert label_parts(mask, split=True, image=np.random.default_rng(0).normal(mask, 0.1)).max() == 2


def test_a_mask_that_is_full_but_for_a_hole_is_one_object():
    assert (label_parts(~blob((30, 40), (15, 20), 2), split=True) == 1).all()


def test_a_sheet_with_no_gaps_is_split_by_its_diameter():
    truth = np.pad(np.arange(1, 31).reshape(5, 6).repeat(20, 0).repeat(20, 1), 10)
    walls = ndimage.grey_dilation(truth, 3) != ndimage.grey_erosion(truth, 3)
    image = np.random.default_rng(0).normal(ndimage.gaussian_filter((truth > 0) * (1 - 0.5 * walls), 1), 0.05)
    labels = label_parts(truth > 0, diameter=22, image=image)
    assert labels.max() == len(np.unique(labels[20:110:20, 20:130:20])) == 30


def test_a_diameter_says_what_an_object_is():
    shape = (60, 90)
    mask = blob(shape, (30, 33), 16) | blob(shape, (30, 55), 16)
    geometry = Geometry(shape, "YX", (0.5, 0.5), "um")
    assert label_parts(mask, diameter=32).max() == 2
    assert label_parts(mask, diameter="16um", geometry=geometry).max() == 2
    assert label_parts(mask, diameter="0.035mm", geometry=geometry).max() == 1
    for wrong in ("16um", "wide", 0, -3):
        with pytest.raises(InputError, match="diameter"):
            label_parts(mask, diameter=wrong)


def test_objects_are_chosen_by_size_and_place():
    shape = (1, 60, 120)
    mask = np.any([blob(shape, (0, 30, x), r) for x, r in ((8, 15), (40, 4), (65, 10), (95, 7))], axis=0)
    kept = lambda **options: (label_parts(mask, **options)[0, 30, [8, 40, 65, 95]] > 0).tolist()  # noqa: E731
    assert kept(min_size=100) == [True, False, True, True]
    assert kept(keep_largest=2) == [True, False, True, False]
    assert kept(split=True, drop_border=True, keep_largest=1) == [False, False, True, False]


@pytest.mark.parametrize("seed", range(3))
def test_textured_nuclei_in_thick_slices_are_counted(seed):
    image, truth = nuclei(seed, (20, 112, 112), count=20)
    result = segment(image, spacing=(4, 1, 1))
    count = np.count_nonzero(np.unique(truth))
    assert label_parts(result).max() < 0.6 * count
    assert label_parts(result, split=True).max() == pytest.approx(count, rel=0.05)
