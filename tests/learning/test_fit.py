"""`regio.fit`, and its model in `segment` and `partition`."""

import gc
import json
import tracemalloc

import numpy as np
import pytest
from painting import field, scores, strokes
from scipy import ndimage
from synthetic import dice

import regio
from regio import InputError
from regio.learning import examples
from regio.learning.bank import FeaturePyramid

IMAGE, TRUTH = field(seed=2)
SEEDS = strokes(TRUTH)
Y, X = np.ogrid[-1:1:110j, -1:1:130j]
RNG = np.random.default_rng


def test_things_of_one_brightness_are_told_apart_in_another_image(model):
    result = regio.partition(IMAGE, model=model)
    assert min(scores(result.regions, TRUTH)) > 0.9
    assert result.confidence > 0.8 and not result.warnings and result.background == 2
    found = regio.segment(IMAGE, model=model)
    assert dice(found.mask, TRUTH == 1) > 0.93 and found.confidence > 0.8 and not found.warnings
    for call, earlier, array in ((regio.partition, result, "regions"), (regio.segment, found, "mask")):
        again = call(IMAGE, **json.loads(json.dumps(earlier.settings)))
        np.testing.assert_array_equal(getattr(again, array), getattr(earlier, array))


CHANGES = {
    "exposure and offset": lambda image: (image * 37 + 9000).astype(np.uint16),
    "tiny units": lambda image: image * 1e-9,
    "gamma": lambda image: image**1.5,
    "shading": lambda image: image * (1 + 0.3 * X - 0.2 * Y**2) + 40 * Y,
    "noise": lambda image: RNG(0).normal(image, 15),
    "hot pixels": lambda image: np.where(RNG(0).random(image.shape) < 0.001, 4000, image),
    "holes": lambda image: np.where(RNG(0).random(image.shape) < 0.002, np.nan, image),
}


@pytest.mark.parametrize("change", CHANGES)
def test_it_survives_what_changes_within_an_experiment(model, change):
    assert min(scores(regio.partition(CHANGES[change](IMAGE), model=model).regions, TRUTH)) > 0.85


EMPTY = RNG(0).normal(100, 8, IMAGE.shape)


@pytest.mark.parametrize(
    "well",
    [
        EMPTY,
        EMPTY * 5 + 300,
        EMPTY * (1 + 0.3 * X - 0.2 * Y**2),
        ndimage.gaussian_filter(EMPTY, 1),
        0 * EMPTY,
    ],
    ids=["noise", "longer exposure", "shaded", "denoised", "flat"],
)
def test_an_empty_well_stays_empty(model, well):
    result = regio.segment(well, model=model)
    assert not result.mask.any() and result.stop_reason == "nothing" and result.confidence > 0.7
    assert regio.partition(well, model=model).warnings == ("All of the image looks like region 2.",)


def test_one_small_thing_in_a_large_well_is_all_that_is_found(model):
    truth = np.hypot(*np.ogrid[-90:210, -200:100]) < 8
    image = RNG(0).normal(ndimage.gaussian_filter(100 + 100.0 * truth, 0.7), 8)
    assert dice(regio.segment(image, model=model).mask, truth) > 0.9


@pytest.mark.parametrize(
    "stranger", [300 - IMAGE, 100 * np.sin(40 * X) * np.sin(30 * Y)], ids=["inverted", "checks"]
)
def test_an_image_unlike_the_painted_ones_gets_a_warning(model, stranger):
    for result in (regio.segment(stranger, model=model), regio.partition(stranger, model=model)):
        assert result.confidence < 0.5 and "unlike" in result.warnings[0]


@pytest.mark.parametrize("spacing", [(0.5, 0.5), (0.25, 0.25), (1.5, 1), (1, 0.4)])
def test_features_have_a_physical_size(model, spacing):
    image, truth = field(tuple(round(120 / side) for side in spacing), 3, spacing)
    assert min(scores(regio.partition(image, model=model, spacing=spacing).regions, truth)) > 0.8


def test_units_are_converted_and_a_spacing_far_off_is_refused():
    model = regio.fit(regio.Image(IMAGE, "YX", spacing=(500, 500), units="nm"), SEEDS)
    other = regio.partition(regio.Image(IMAGE, "YX", spacing=(0.5, 0.5), units="um"), model=model)
    np.testing.assert_array_equal(other.regions, regio.partition(IMAGE, model=model).regions)
    with pytest.raises(InputError, match=r"voxels of 0\.5 mm, and the model is for 500 nm"):
        regio.partition(regio.Image(IMAGE, "YX", spacing=(0.5, 0.5), units="mm"), model=model)


@pytest.mark.usefixtures("no_stray_computing")
def test_volumes_with_thick_slices_in_memory_and_in_blocks(tmp_path):
    dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")
    spacing = (2, 1, 1)
    (image, truth), (other, expected) = (field((24, 84, 90), seed, spacing) for seed in (0, 1))
    seeds, roi = strokes(truth) * (np.arange(24) % 6 == 2)[:, None, None], np.ones(truth.shape, bool)
    roi[:, :9, :30] = False
    model = regio.fit(image, seeds, spacing=spacing)
    result = regio.partition(other, model=model, spacing=spacing, roi=roi)
    assert min(scores(result.regions[roi], expected[roi])) > 0.85 and not result.regions[~roi].any()
    with dask.config.set({"regio.block-voxels": 2**17, "temporary-directory": tmp_path}):
        lazy = regio.fit(da.from_array(image, 37), seeds, spacing=spacing)
        with dask.config.set({"regio.checkpoint": tmp_path / "kept"}):
            for _ in range(2):  # the second run resumes, and has seen none of the tiles
                blocks = regio.partition(da.from_array(other, 37), model=model, spacing=spacing, roi=roi)
                assert (blocks.regions.compute() == result.regions).mean() > 0.999
                assert blocks.confidence == pytest.approx(result.confidence, abs=0.002)
                del blocks
                gc.collect()
        mask = regio.segment(da.from_array(other, 37), model=lazy, spacing=spacing).mask.compute()
    assert dice(mask, expected == 1) > 0.9


@pytest.mark.parametrize("channels", ["rgb", 2, 6])
def test_regions_that_only_a_channel_tells_apart(channels):
    def scene(seed):
        _, truth = field(seed=seed)
        marked = (truth == 1) & (np.broadcast_to(X, truth.shape) * (-1) ** seed > 0)
        count = 3 if channels == "rgb" else channels
        image = RNG(seed).normal(60 + 80.0 * (truth == 1)[..., None], 6, (*truth.shape, count))
        image[marked, :2] += (50, -50)
        regions = np.select([marked, truth == 1], [7, 300], 9).astype(np.uint16)
        return image.astype(np.uint8) if channels == "rgb" else image * np.logspace(0, 3, count), regions

    (image, regions), (other, expected) = scene(0), scene(1)
    model = regio.fit(image, strokes(regions), channel_axis=-1, names={7: "marked"}, colours={7: "#ff0000"})
    result = regio.partition(other, model=model, channel_axis=-1)
    assert min(scores(result.regions, expected)) > 0.85 and result.legend[7] == ("marked", (255, 0, 0))
    with pytest.raises(InputError, match="The object is region 1, and this model has 7, 9, 300"):
        regio.segment(other, model=model, channel_axis=-1)


def test_many_close_levels_stay_apart_when_their_shares_change():
    def scene(seed, shares):
        truth = np.kron(RNG(seed).choice(range(1, 9), (8, 8), p=shares), np.ones((24, 24), int))
        return RNG(seed).normal(truth, 0.2), truth

    (image, truth), (other, expected) = scene(0, [1 / 8] * 8), scene(1, [0.3, 0.22, *[0.08] * 6])
    inner = np.ix_(*[abs(np.arange(192) % 24 - 12) < 8] * 2)
    found = regio.partition(other, model=regio.fit(image, strokes(truth))).regions
    assert (found == expected)[inner].mean() > 0.9


def test_a_few_strokes_far_from_any_boundary_give_no_halo():
    def scene(centres):
        truth = np.any([np.hypot(*np.ogrid[-y : 200 - y, -x : 200 - x]) < 12 for y, x in centres], axis=0)
        return RNG(0).normal(60 + 90 * truth, 8), truth

    seeds = np.zeros((200, 200), np.uint8)
    seeds[49:52, 44:56], seeds[120:123, 20:80], seeds[20:70, 150:153] = 1, 2, 2
    other, expected = scene([(30, 160), (100, 90), (170, 40)])
    model = regio.fit(scene([(50, 50), (150, 140)])[0], seeds)
    assert dice(regio.segment(other, model=model).mask, expected) > 0.93


def test_prompts_and_clean_up_hold_with_a_model(model):
    seeds = np.zeros_like(TRUTH)
    seeds[TRUTH == 1], seeds[:, 60:], seeds[:3, -3:] = 2, 0, 1
    first = regio.segment(IMAGE, model=model)
    for result in (
        regio.segment(IMAGE, model=model, seeds=seeds),
        regio.segment(IMAGE, seeds=seeds, init=first),
    ):
        assert result.mask[seeds == 1].all() and not result.mask[seeds == 2].any()
        assert dice(result.mask[:, 70:], TRUTH[:, 70:] == 1) > 0.9
    regions = regio.partition(IMAGE, model=model, seeds=seeds).regions
    assert (regions == seeds)[seeds > 0].all() and (regions == 3).any()
    boxed = regio.segment(IMAGE, model=model, box=np.s_[:, :60]).mask
    assert not boxed[:, 60:].any() and np.array_equal(boxed[:, :50], first.mask[:, :50])
    assert not regio.segment(IMAGE, model=model, min_size=5000).mask.any()
    assert not regio.segment(IMAGE, model=model, prior=np.full(IMAGE.shape, 9.0)).mask.any()


def test_a_refit_filters_only_round_the_new_strokes_and_agrees_with_a_fresh_fit(monkeypatch):
    image, fewer = IMAGE + 1, SEEDS * (Y < 0.5)
    fresh = regio.fit(image, SEEDS, workers=1).weights
    gc.collect()
    earlier, asked, at = regio.fit(image, fewer), [], FeaturePyramid.at
    with monkeypatch.context() as patch:
        patch.setattr(FeaturePyramid, "of", lambda *_: pytest.fail("the pyramid was built again"))
        patch.setattr(
            FeaturePyramid, "at", lambda self, points: asked.append(points.shape[1]) or at(self, points)
        )
        again = regio.fit(image, SEEDS)
    assert asked == [np.count_nonzero(fewer != SEEDS)] * 2
    expected = regio.partition(IMAGE, model=regio.TrainedModel(**vars_of(again) | {"weights": fresh})).regions
    assert (regio.partition(IMAGE, model=again).regions == expected).mean() > 0.999
    held = len(examples._known)
    image[:20] = 0  # in place, so only its content tells
    assert regio.fit(image, SEEDS).weights != again.weights
    del earlier, again
    gc.collect()
    assert len(examples._known) == held - 1


def vars_of(model):
    return {name: value for name, value in model.to_json().items() if name != "type"}


def test_neither_the_model_nor_its_result_depends_on_the_threads():
    image, truth = field((300, 560))
    found = []
    for workers in (1, 3):
        model = regio.fit(image, strokes(truth), workers=workers)
        found.append((model.weights, regio.partition(image, model=model, workers=workers).regions.tobytes()))
        del model
        gc.collect()
    assert found[0] == found[1]


def test_memory_stays_under_100_bytes_a_voxel(model):
    image = np.tile(IMAGE, (11, 9))
    tracemalloc.start()
    regio.partition(image, model=model, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * image.size


@pytest.mark.parametrize("shape", [(1, 2), (2, 2), (3, 40), (2, 2, 5)])
def test_tiny_images_and_single_voxels_of_strokes(shape):
    image, seeds = np.zeros(shape), np.zeros(shape, int)
    image.flat[-1], seeds.flat[0], seeds.flat[-1] = 1, 2, 1
    result = regio.partition(image, model=regio.fit(image, seeds), smoothness=0)
    assert (result.regions.flat[0], result.regions.flat[-1]) == (2, 1)


def test_images_may_lack_strokes_or_a_region():
    other, truth = field(seed=4)
    model = regio.fit(
        [IMAGE, other, EMPTY, other.T],
        [SEEDS * (SEEDS == 1), strokes(truth) * (truth > 1), 0 * SEEDS + 2 * (X > 0.9), None],
    )
    assert min(scores(regio.partition(other, model=model).regions, truth)) > 0.85


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((IMAGE, SEEDS == 1), {}, "only the value 1, and a model needs at least two"),
        (([], []), {}, "There is no image"),
        (([IMAGE, IMAGE], [SEEDS]), {}, "2 images and 1 of `seeds`"),
        (([IMAGE, IMAGE], [SEEDS, SEEDS[1:]]), {}, "Image 2: `seeds` has the shape"),
        ((IMAGE, SEEDS - 0.5), {}, "a positive whole number"),
        ((IMAGE, SEEDS), {"roi": TRUTH != 3}, "All seeds of region 3 lie outside the roi"),
        ((IMAGE, SEEDS), {"names": ["a"]}, "There are 3 regions"),
        (
            ([IMAGE, np.zeros((*IMAGE.shape, 3), "u1")], [SEEDS, None]),
            {},
            "Image 2 has 3 channels, and the first has 1",
        ),
        (("a.tif", SEEDS), {}, "regio.read"),
    ],
)
def test_fit_says_what_is_wrong(arguments, options, message):
    with pytest.raises(InputError, match=message):
        regio.fit(*arguments, **options)


@pytest.mark.parametrize(
    ("call", "image", "options", "message"),
    [
        (regio.segment, np.zeros((9, 9, 3), "u1"), {}, "3 channels, and the model is for 1"),
        (regio.partition, np.zeros((9, 9, 9)), {}, "3 spatial axes, and the model is for 2"),
        (regio.partition, IMAGE, {"count": 3}, "Leave out `count`"),
        (regio.partition, IMAGE, {"seeds": SEEDS * 2}, "the value 4, which the model does not know"),
        (regio.segment, IMAGE, {"objects": "thin"}, "Leave out `objects`"),
        (regio.segment, IMAGE, {"init": TRUTH == 1}, "Leave out `init`"),
        (regio.segment, IMAGE, {"solver": "level-set"}, "Leave out `solver`"),
    ],
)
def test_a_model_refuses_what_it_is_not_for(model, call, image, options, message):
    with pytest.raises(InputError, match=message):
        call(image, model=model, **options)
