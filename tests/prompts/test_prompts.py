"""Boxes and seeds, with no settings."""

import itertools
import json

import numpy as np
import pytest
from prompting import BOX, PROMPTS, ellipsoid, marked
from scipy import ndimage
from synthetic import dice

import regio
from benchmarks import accuracy
from regio.core.feature_image import FeatureImage
from regio.terms.edges import Contrast


@pytest.mark.parametrize("scene", ["photo", "grey"])
@pytest.mark.parametrize("prompt", PROMPTS)
def test_each_prompt_finds_the_object_and_its_settings_repeat_it(request, scene, prompt):
    (image, truth), given = request.getfixturevalue(scene), PROMPTS[prompt]
    result = regio.segment(image, **given)
    assert dice(result.mask, truth) > 0.985
    assert result.converged and not result.warnings
    saved = json.dumps(result.settings)
    assert '"auto"' not in saved
    again = regio.segment(image, seeds=given.get("seeds"), **json.loads(saved))
    np.testing.assert_array_equal(again.mask, result.mask)


@pytest.mark.parametrize("prompt", ["box", "strokes"])
def test_units_inversion_and_transposition_do_not_matter(grey, prompt):
    image, given = grey[0], PROMPTS[prompt]
    mask = regio.segment(image, **given).mask
    assert dice(regio.segment(image * 1e-6 - 3, **given).mask, mask) > 0.9999
    assert dice(regio.segment(5000 - image, **given).mask, mask) > 0.995
    turned = {name: value[::-1] if name == "box" else value.T for name, value in given.items()}
    assert dice(regio.segment(image.T, **turned).mask.T, mask) > 0.995


def test_seeds_that_contradict_the_image_are_honoured(photo):
    seeds = PROMPTS["strokes"]["seeds"] | marked((200, 260), [(3, 3)], [(120, 130)])
    mask = regio.segment(photo[0], seeds=seeds).mask
    assert mask[seeds == 1].all() and not mask[seeds == 2].any()


def test_the_boundary_is_placed_at_full_size():
    truth = ellipsoid((900, 1100), (440, 560), (300, 380))
    image = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    assert np.count_nonzero(regio.segment(image, box=np.s_[90:800, 120:1000]).mask != truth) < 100


@pytest.mark.parametrize("shape", [(1, 9), (2, 2), (5, 7), (3, 200), (2, 6, 5)])
def test_tiny_images_take_every_prompt(shape):
    image = np.random.default_rng(0).normal(size=shape)
    seeds = marked(shape, [(0,) * len(shape)])
    first = regio.segment(image, seeds=seeds, channel_axis=None)
    assert first.mask.flat[0]
    seeds.flat[-1] = 1 + first.mask.flat[-1]
    assert (
        regio.segment(image, seeds=seeds, init=first, channel_axis=None).mask.flat[-1] != first.mask.flat[-1]
    )
    assert regio.segment(image, box=(slice(0, 1),) * len(shape), channel_axis=None).mask.sum() <= 1


def test_a_roi_is_never_object(photo):
    roi = ~ellipsoid((200, 260), (100, 190), (30, 30))
    mask = regio.segment(photo[0], roi=roi, **PROMPTS["box"]).mask
    assert not mask[~roi].any() and dice(mask, photo[1] & roi) > 0.985


@pytest.mark.parametrize("model", [regio.Gaussian(), regio.Parzen(loss="l2")])
def test_a_chosen_model_runs_from_the_prompts(grey, model):
    result = regio.segment(grey[0], box=BOX, model=model)
    assert result.settings["model"]["type"] == type(model).__name__
    assert dice(result.mask, grey[1]) > 0.985


def test_regions_of_equal_mean_and_variance(phantoms):
    image, truth = phantoms.densities(2, 0)
    assert dice(regio.segment(image, box=np.s_[25:235, 25:235]).mask, truth) > 0.96


@pytest.mark.parametrize("objects", ["auto", "small"])
def test_a_box_keeps_all_the_small_objects_in_it(nuclei, objects):
    result = regio.segment(nuclei[0], box=np.s_[24:216, 48:408], objects=objects)
    assert result.labels.max() == 8 * 15
    assert dice(result.mask[24:216, 48:408], nuclei[1][24:216, 48:408]) > 0.93


def test_a_seed_picks_one_small_object(nuclei):
    mask = regio.segment(nuclei[0], seeds=marked(nuclei[1].shape, [(108, 204)])).mask
    assert dice(mask, ellipsoid(mask.shape, (108, 204), (6, 6))) > 0.9


def test_a_seed_follows_a_thin_line_across_shading():
    y, x = np.indices((300, 400))
    truth = abs(y - 150 - 90 * np.sin(x / 35)) < 1.2 * np.hypot(1, 90 / 35 * np.cos(x / 35))
    image = 1 + x / 400 - 0.3 * truth + np.random.default_rng(0).normal(0, 0.04, truth.shape)
    assert dice(regio.segment(image, seeds=marked(truth.shape, [(150, 0)]), objects="thin").mask, truth) > 0.9


def test_seeds_in_a_cavity_leave_the_air_outside():
    shape = (24, 80, 96)
    lungs = ellipsoid(shape, (12, 40, 30), (8, 20, 12)) | ellipsoid(shape, (12, 40, 66), (8, 20, 12))
    body = ellipsoid(shape, (12, 40, 48), (99, 32, 42))
    image = np.select([lungs, body], [-850, 30], -1000) + np.random.default_rng(0).normal(0, 40, shape)
    seeds = marked(shape, [np.s_[11:14, 39:42, 29:32], np.s_[11:14, 39:42, 65:68]])
    mask = regio.segment(image, seeds=seeds, spacing=(3, 1, 1)).mask
    assert dice(mask, lungs) > 0.97 and not mask[~body].any()


def test_seeds_pick_the_brightest_of_three_tissues_under_shading():
    rng, shape = np.random.default_rng(0), (200, 200)
    folds = ndimage.gaussian_filter(rng.normal(size=shape), 4)
    roi, inner = (ellipsoid(shape, (100, 100), (r, r)) for r in (95, 88))
    tissue = np.digitize(folds / folds.std(), (-0.8, 0.3)).clip(0, 1 + inner)
    image = np.array([110, 160, 210])[tissue] + np.linspace(-25, 25, 200) + rng.normal(0, 7, shape)
    seeds = marked(shape, [tuple(p) for p in np.argwhere(ndimage.minimum_filter(tissue == 2, 7))[::400]])
    result = regio.segment(image, seeds=seeds, roi=roi, connected=False)
    assert dice(result.mask, tissue == 2) > 0.97


def lung_with_a_lesion():
    shape = (60, 110, 120)
    lung = ellipsoid(shape, (30, 55, 58), (24, 28, 28))
    lesion = ellipsoid(shape, (28, 75, 60), (8, 8, 8)) & lung
    body = ellipsoid(shape, (30, 55, 60), (999, 48, 52))
    image = np.select([lesion, lung, body], [25, -820, 50], -1000)
    return image + np.random.default_rng(0).normal(0, 18, shape), lesion


def test_a_click_on_a_lesion_at_a_wall_leaves_the_body():
    image, lesion = lung_with_a_lesion()
    assert dice(regio.segment(image, seeds=marked(image.shape, [(28, 74, 60)])).mask, lesion) > 0.75


@pytest.mark.parametrize("prompt", ["box", "strokes"])
def test_a_faint_organ_is_found_beside_air_and_bone(prompt):
    shape = (50, 90, 90)
    organ, air = ellipsoid(shape, (25, 45, 40), (15, 22, 18)), ellipsoid(shape, (25, 22, 62), (14, 14, 14))
    bone = ellipsoid(shape, (25, 68, 58), (99, 6, 6))
    image = np.select([organ, air, bone], [70, -1000, 700], 40) + np.random.default_rng(0).normal(0, 8, shape)
    seeds = marked(shape, [np.s_[25, 35:55, 40]], [np.s_[25, 20:70, 15], np.s_[25, 75, 20:50]])
    given = {"box": np.s_[6:44, 18:72, 18:63]} if prompt == "box" else {"seeds": seeds}
    assert dice(regio.segment(image, **given).mask, organ) > 0.95


@pytest.mark.parametrize("depth", [2, 5, 12, 30])
def test_a_slab_takes_every_prompt_and_a_click_finds_what_outgrows_the_first_view(depth):
    truth = np.stack([ellipsoid((200, 260), (100, 130), (60, 70))] * depth)
    image, strokes = truth + np.random.default_rng(0).normal(0, 0.25, truth.shape), np.zeros(truth.shape, int)
    strokes[depth // 2], click = PROMPTS["strokes"]["seeds"], marked(truth.shape, [(depth // 2, 100, 130)])
    image[click == 1] = 0.5  # as noise may have it
    for given in ({"seeds": strokes}, {"seeds": click}, {"box": (slice(None), *BOX)}):
        assert dice(regio.segment(image, **given).mask, truth) > 0.985


def test_unconnected_seeds_find_all_like_things(nuclei):
    seeds = marked(nuclei[1].shape, [(108, 204)])
    assert dice(regio.segment(nuclei[0], seeds=seeds, connected=False).mask, nuclei[1]) > 0.95


def test_clicks_on_small_things_far_apart_find_each():
    shape, centres = (1800, 2400), [(90, 130), (1700, 300), (800, 2290)]
    truth = np.any([ellipsoid(shape, centre, (9, 13)) for centre in centres], axis=0)
    image = truth + ellipsoid(shape, (900, 1200), (9, 13)) + np.random.default_rng(0).normal(0, 0.15, shape)
    assert dice(regio.segment(image, seeds=marked(shape, centres)).mask, truth) > 0.95


def test_seeds_that_stray_from_the_range_are_left_out_unless_most_do(grey):
    image, truth = grey[0].copy(), grey[1]
    seeds, limits = PROMPTS["object seeds alone"]["seeds"], (1500, 3600)
    image[100, 120] = 5000
    mask = regio.segment(image, seeds=seeds, intensity_range=limits).mask
    assert dice(mask, truth) > 0.985 and not mask[100, 120]
    with pytest.raises(regio.InputError, match="of the 80 object seeds lie outside the intensity range"):
        regio.segment(image, seeds=seeds, intensity_range=(None, 2200))


def test_every_combination_of_prompts_finds_the_object(grey):
    image, truth = grey
    extras = {
        "roi": ellipsoid(truth.shape, (100, 130), (85, 100)),
        "intensity_range": (1500, None),
        "init": ellipsoid(truth.shape, (100, 130), (20, 20)),
    }
    for prompt, count in itertools.product(("box", "strokes", "box and seeds"), range(1, 4)):
        for names in itertools.combinations(extras, count):
            mask = regio.segment(image, **PROMPTS[prompt], **{name: extras[name] for name in names}).mask
            assert dice(mask, truth) > 0.985, (prompt, names)


def test_a_background_seed_on_nan_says_nothing(grey):
    image, seeds = grey[0].astype(float), PROMPTS["strokes"]["seeds"]
    image[10:20, 100:150] = np.nan
    assert dice(regio.segment(image, seeds=seeds).mask, grey[1]) > 0.985


@pytest.mark.parametrize("channels", [2, 5])
def test_the_one_channel_that_shows_the_object_is_found(grey, channels):
    rng, truth = np.random.default_rng(0), grey[1]
    image = rng.normal(size=(channels, *truth.shape)) * np.logspace(3, 0, channels)[:, None, None]
    image[-1] += 4 * truth
    assert dice(regio.segment(image, box=BOX, channel_axis=0).mask, truth) > 0.985


def test_the_mask_depends_on_neither_threads_nor_the_type_of_colour(photo):
    mask = regio.segment(photo[0], box=BOX, workers=1).mask
    np.testing.assert_array_equal(regio.segment(photo[0], box=BOX, workers=2).mask, mask)
    floats = regio.segment(photo[0] / 255, box=BOX, channel_axis=-1, features="lab").mask
    assert dice(floats, mask) > 0.999


@pytest.mark.parametrize("objects", ["thin", "small"])
def test_a_box_with_a_hint_means_all_such_things(objects):
    y, x = np.indices((240, 320))
    lines = abs((y + 14 * np.sin(x / 25)) % 30 - 15) < 1.3
    truth = lines if objects == "thin" else np.hypot(y % 20 - 10, x % 20 - 10) < 4
    image = 1 + x / 300 - 0.35 * truth + np.random.default_rng(0).normal(0, 0.03, truth.shape)
    box, inside = np.s_[40:200, 60:260], np.zeros_like(truth)
    inside[box] = True
    result = regio.segment(image, box=box, objects=objects)
    assert dice(result.mask, truth & inside) > 0.95
    np.testing.assert_array_equal(regio.segment(image, **result.settings).mask, result.mask)


def test_a_box_on_mere_noise_gets_a_warning():
    assert regio.segment(np.random.default_rng(0).normal(size=(200, 260)), box=BOX).warnings


def test_contrast_follows_its_formula():
    values = np.random.default_rng(0).normal(size=(2, 3, 5, 7)).astype(np.float32)
    steps = [
        np.diff(values, axis=a, append=values.take([-1], a)) / side for a, side in ((1, 2), (2, 1), (3, 1))
    ]
    squared = np.square(steps).sum(axis=(0, 1))
    weights = Contrast(knee=0.5, floor=0.1).weights(FeatureImage(values, spacing=(2, 1, 1)))
    np.testing.assert_allclose(weights, 0.1 + 0.9 / (1 + squared / (0.5 * squared.mean())), rtol=1e-5)


def test_a_liver_is_found_as_well_on_finer_voxels():
    if not accuracy.DATA.is_dir():
        pytest.skip("needs ../shared/data")
    folder = accuracy.DATA / "totalseg" / "ct_abdomen"
    image, truth = (regio.read(folder / f"{name}.nii.gz").array for name in ("image", "truth"))
    for zoom in (1, 2):
        scan, liver = (ndimage.zoom(a, zoom, order=1, grid_mode=True, mode="nearest") for a in (image, truth))
        (box,) = ndimage.find_objects(ndimage.maximum_filter(liver > 127, 10 * zoom).astype(int))
        assert dice(regio.segment(scan, box=box).mask, liver > 127) > 0.88


@pytest.mark.parametrize(
    ("job", "least"),
    [
        ("grabcut-box", 0.93),
        ("berkeley-box", 0.85),
        ("scribbles", 0.9),
        ("lungs", 0.95),
        ("white-matter", 0.92),
    ],
)
def test_real_images(job, least):
    if not accuracy.DATA.is_dir():
        pytest.skip("needs ../shared/data")
    scores = []
    for case in accuracy.JOBS[job][0](accuracy.DATA):
        mask = regio.segment(case.image, **case.prompts).mask
        assert case.forbidden is None or not (mask & case.forbidden).any()
        scores.append(accuracy.dice(mask, case.truth))
    assert np.mean(scores) > least
