import json
import pickle

import numpy as np
import pytest
from scipy import ndimage
from synthetic import ball, coloured, dice, noisy, shaded

import regio
from regio import Gaussian, InputError, Parzen, StopReason

IMAGE, TRUTH = noisy((80, 100))


def dot(point, label=1, shape=IMAGE.shape):
    seeds = np.zeros(shape, np.uint8)
    seeds[point] = label
    return seeds


def two_discs():
    left, right = ball((70, 140), (0.5, 0.25), 0.17), ball((70, 140), (0.5, 0.75), 0.17)
    return (left | right) + np.random.default_rng(0).normal(0, 0.15, left.shape), left, right


def test_the_object_is_what_holds_less_of_the_border_unless_told():
    assert dice(regio.segment(IMAGE).mask, TRUTH) > 0.99
    dark = regio.segment(-IMAGE)
    assert dice(dark.mask, TRUTH) > 0.99 and dark.settings["foreground"] == "dark"
    assert dice(regio.segment(-IMAGE, foreground="bright").mask, ~TRUTH) > 0.99


@pytest.mark.parametrize(
    "scene", [noisy((200, 260)), shaded((200, 260)), coloured((90, 70)), noisy((30, 40, 50))]
)
def test_saved_settings_repeat_a_run_with_no_prompt(scene):
    first = regio.segment(scene[0])
    again = regio.segment(scene[0], **json.loads(json.dumps(first.settings)))
    np.testing.assert_array_equal(first.mask, again.mask)
    assert again.settings == first.settings


def test_the_object_grows_from_init():
    dark = ball((70, 140), (0.5, 0.75), 0.2)
    image = (
        ball((70, 140), (0.5, 0.25), 0.2) * 1.0 - dark + np.random.default_rng(0).normal(0, 0.1, dark.shape)
    )
    assert (
        dice(regio.segment(image, init=ball(dark.shape, (0.5, 0.75), 0.08), model=Parzen()).mask, dark) > 0.98
    )


@pytest.mark.parametrize("solver", ["primal-dual", "split", "level-set"])
def test_seeds_and_the_box_are_honoured_exactly(solver):
    seeds = dot(np.s_[30:34, 30:44]) + dot((12, 12)) + dot((38, 47), 2)
    result = regio.segment(IMAGE, seeds=seeds, box=np.s_[10:70, 10:60], model=Gaussian(), solver=solver)
    assert result.mask[12, 12] and not result.mask[38, 47]
    assert result.mask[10:70, 10:60].sum() == result.mask.sum() > 1000


def test_connected_keeps_what_touches_the_seeds_or_init():
    image, left, right = two_discs()
    assert dice(regio.segment(image, seeds=dot((35, 35), shape=left.shape)).mask, left) > 0.97
    start = ball(left.shape, (0.5, 0.75), 0.08)
    assert dice(regio.segment(image, init=start).mask, left | right) > 0.97
    assert dice(regio.segment(image, init=start, connected=True).mask, right) > 0.97


def test_clean_up():
    ring = ball((90, 90), 0.45, 0.3) & ~ball((90, 90), 0.45, 0.1)
    speck = ball((90, 90), 0.88, 0.04)
    plain = regio.segment(ring | speck)
    np.testing.assert_array_equal(plain.mask, ring | speck)
    assert plain.labels.max() == 2
    cleaned = regio.segment(ring | speck, fill_holes=True, min_size=100)
    np.testing.assert_array_equal(cleaned.mask, ndimage.binary_fill_holes(ring))
    np.testing.assert_array_equal(cleaned.mask, cleaned.membership > 0.5)


def test_a_hierarchy_is_a_roi_and_an_earlier_result_brings_it():
    core = ball(IMAGE.shape, 0.45, 0.12)
    image = 3 * TRUTH + core + np.random.default_rng(1).normal(0, 0.2, core.shape)
    inner = regio.segment(image, roi=regio.segment(image), foreground="bright", min_size=9)
    assert dice(inner.mask, core) > 0.97
    refined = regio.segment(image, init=pickle.loads(pickle.dumps(inner)), model=Gaussian(window=8))
    assert dice(refined.mask, core) > 0.97
    assert refined.settings["min_size"] == 9 and refined.settings["model"]["window"] == 8


@pytest.mark.parametrize(("width", "smoothness", "model"), [(3, 4, Gaussian()), (8, 11, "auto")])
def test_an_object_may_run_along_the_roi_for_free(width, smoothness, model):
    image = np.random.default_rng(0).normal(0, 0.1, (60, 90)) + (np.arange(60) < 10 + width)[:, None]
    roi = np.zeros(image.shape, bool)
    roi[10:], roi[0, 0] = True, True
    result = regio.segment(image, roi=roi, foreground="bright", smoothness=smoothness, model=model)
    assert result.mask[10 : 10 + width].all()


def test_nan_masked_and_transparent_voxels_are_never_object():
    hole = ball(IMAGE.shape, 0.45, 0.1)
    rgb, _ = coloured(IMAGE.shape)
    for image in (
        np.where(hole, np.nan, IMAGE),
        np.ma.array(IMAGE, mask=hole),
        np.dstack([rgb, ~hole * np.uint8(255)]),
    ):
        result = regio.segment(image)
        assert not result.membership[hole].any() and result.mask[ball(IMAGE.shape, 0.47, 0.25) & ~hole].all()


def test_the_intensity_range_limits_the_object():
    image = np.where(ball(IMAGE.shape, 0.45, 0.1), 3, TRUTH) + np.random.default_rng(0).normal(
        0, 0.05, TRUTH.shape
    )
    result = regio.segment(image, intensity_range=(0.5, 2))
    np.testing.assert_array_equal(result.mask, (image > 0.5) & (image < 2))


def test_prior_and_edge_arrays():
    image, left, right = two_discs()
    result = regio.segment(
        image, prior=np.where(np.arange(140) > 70, 1e4, 0) * np.ones((70, 1)), model=Gaussian()
    )
    assert dice(result.mask, left) > 0.97 and "prior" not in result.settings
    heavy = regio.segment(
        image, edges=np.where(ndimage.binary_dilation(left, iterations=9), 0.1, 100), smoothness=1
    )
    assert heavy.mask[left].mean() > 0.97 and not heavy.mask[right].any()


def test_axes_of_length_one_are_ignored_and_kept():
    result = regio.segment(IMAGE[:, None, :, None], box=np.s_[5:75, :, 5:95, :], spacing=(1, 9, 1, 3))
    np.testing.assert_array_equal(
        result.mask, regio.segment(IMAGE, box=np.s_[5:75, 5:95]).mask[:, None, :, None]
    )


def test_only_the_ratios_of_spacing_matter_and_they_do():
    image, _ = noisy((20, 40, 44), 0.8)
    masks = [
        regio.segment(image, spacing=s, model=Gaussian(), smoothness=1).mask
        for s in ((4, 1, 1), (0.4, 0.1, 0.1), None)
    ]
    np.testing.assert_array_equal(masks[0], masks[1])
    assert (masks[0] != masks[2]).any()


def test_a_window_may_be_a_length():
    image = regio.Image(IMAGE, "YX", spacing=(250.0, 250.0), units="um")
    np.testing.assert_array_equal(*(regio.competition(image, TRUTH, Gaussian(size)) for size in ("2mm", 8)))


def test_steps_keep_their_state_and_end_in_the_result():
    image, truth = shaded((90, 110))
    arguments = {"init": ball(truth.shape, 0.4, 0.1), "model": Gaussian(12), "smoothness": 0.3}
    arguments["search"] = {"type": "CoarseToFine"}
    steps, seen = list(regio.iterate(image, **arguments)), []
    result = regio.segment(image, callback=seen.append, **arguments)
    assert [step.num_iter for step in seen] == list(range(1, result.num_iter + 1))
    assert [step.stop_reason for step in steps] == [None] * (len(steps) - 1) + [StopReason.CONVERGED]
    assert sorted(step.progress for step in steps) == [step.progress for step in steps]
    assert dice(steps[0].mask, truth) < dice(steps[-1].mask, truth)
    np.testing.assert_array_equal(steps[-1].mask, result.mask)

    capped = regio.segment(image, max_num_iter=1, **arguments)
    assert (capped.num_iter, capped.converged, capped.stop_reason) == (1, False, "max_num_iter")
    assert "still changing" in capped.warnings[0]


@pytest.mark.parametrize("image", [np.full((30, 40), 7), np.zeros((1, 1)), np.full((9, 9, 3), 80, np.uint8)])
def test_a_flat_image_gives_an_empty_mask_and_says_why(image):
    result = regio.segment(image)
    assert not result.mask.any() and result.stop_reason == "flat" and "flat" in result.warnings[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("blur", [0, 1.5, 6])
def test_noise_is_not_passed_off_as_an_object(seed, blur):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(200, 240)), blur)
    assert any("empty" in text or "distinguish" in text for text in regio.segment(noise).warnings)


def test_a_ramp_is_not_passed_off_as_an_object():
    ramp = np.linspace(0, 1, 200) + np.random.default_rng(0).normal(0, 0.02, (150, 200))
    assert regio.segment(ramp).warnings


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"image": np.zeros(9)}, "2D or 3D"),
        ({"image": np.zeros((5, 5, 5, 5))}, "2D or 3D"),
        ({"image": np.zeros((0, 5))}, "2D or 3D"),
        ({"image": np.zeros((9, 9, 3))}, "channel_axis"),
        ({"image": IMAGE.astype(complex)}, "real numbers"),
        ({"image": "scan.tif"}, "regio.read"),
        ({"image": np.full((9, 9), np.nan)}, "no voxel"),
        ({"channel_axis": 5}, "channel_axis"),
        ({"roi": np.zeros(IMAGE.shape, bool)}, "roi is empty"),
        ({"roi": np.ones((3, 3), bool)}, "shape"),
        ({"spacing": (1, 0)}, "spacing"),
        ({"spacing": (1, 1, 1)}, "spacing"),
        ({"box": np.s_[50:20, :]}, "box"),
        ({"box": np.s_[500:600, :]}, "box"),
        ({"box": (1, 2, 30, 40)}, "box"),
        ({"box": np.s_[::2, :]}, "box"),
        ({"seeds": dot((5, 5), 255)}, "only 0"),
        ({"seeds": dot((5, 5)), "box": np.s_[20:60, 20:60]}, "outside the box"),
        ({"seeds": dot((1, 1)), "roi": TRUTH}, "outside the box or the roi"),
        ({"init": np.zeros(IMAGE.shape)}, "all object or all background"),
        ({"init": np.full(IMAGE.shape, np.nan)}, "NaN"),
        ({"edges": -np.ones(IMAGE.shape)}, "negative"),
        ({"model": "otsu"}, "Gaussian"),
        ({"model": {"type": "Gaussian", "size": 3}}, "size"),
        ({"model": Gaussian("2mm")}, "how large"),
        ({"model": Parzen(bandwidth=(1, 2))}, "channels"),
        ({"solver": "graph-cut"}, "primal-dual"),
        ({"smoothness": -1}, "smoothness"),
        ({"smoothness": float("nan")}, "smoothness"),
        ({"features": "lab"}, "RGB"),
        ({"foreground": "white"}, "bright"),
        ({"intensity_range": (3, 1)}, "lower limit"),
        ({"workers": 0}, "workers"),
        ({"max_num_iter": 0}, "max_num_iter"),
        ({"device": "tpu"}, "cuda"),
    ],
)
def test_bad_input_names_its_cause(arguments, words):
    with pytest.raises(InputError, match=words):
        regio.segment(**{"image": IMAGE, **arguments})


@pytest.mark.parametrize(
    "make",
    [
        lambda: Gaussian(window=0),
        lambda: Gaussian(window="wide"),
        lambda: Gaussian(order=3),
        lambda: Gaussian(exact_gradient=True),
        lambda: Parzen(bandwidth=[[1, 2], [2, 1]]),
        lambda: Parzen(loss="l1"),
        lambda: regio.Adaptive(scales=()),
        lambda: regio.Split(theta=0),
    ],
)
def test_bad_settings_are_refused_when_made(make):
    with pytest.raises(InputError):
        make()


def test_a_density_grows_from_init_where_a_mean_would_not():
    middle = ball((90, 120), (0.5, 0.5), 0.25)
    image = np.where(middle, 0.5, np.arange(120) > 75) + np.random.default_rng(0).normal(
        0, 0.05, middle.shape
    )
    result = regio.segment(image, init=ball(middle.shape, 0.5, 0.1), model=Parzen())
    assert dice(result.mask, middle) > 0.98


def test_holes_in_the_object_are_not_its_border():
    assert dice(regio.segment(np.where(IMAGE > 1.4, np.inf, IMAGE)).mask, TRUTH & (IMAGE <= 1.4)) > 0.98


def test_a_flat_channel_changes_nothing():
    assert dice(regio.segment(np.stack([IMAGE, 0 * IMAGE + 3]), channel_axis=0).mask, TRUTH) > 0.99
