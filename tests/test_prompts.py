"""Boxes, seeds and correcting strokes, with no settings."""

import heapq
import json

import numpy as np
import pytest
from scipy import ndimage

import regio
from benchmarks import accuracy
from regio.edges import Contrast
from regio.priors.distances import barrier_distance, geodesic_distances
from regio.samples import Samples

BOX = np.s_[28:172, 45:215]


def dice(a, b):
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))


def ellipsoid(shape, centre, radii):
    axes = np.ix_(*(np.arange(n) for n in shape))
    return sum(((x - c) / r) ** 2 for x, c, r in zip(axes, centre, radii, strict=True)) < 1


def marked(shape, inside=(), outside=()):
    seeds = np.zeros(shape, np.uint8)
    for label, places in ((1, inside), (2, outside)):
        for place in places:
            seeds[place] = label
    return seeds


def search(result):
    return result.settings["search"]["type"]


@pytest.fixture(scope="module")
def photo():
    """A two-coloured object on a two-coloured, mottled ground."""
    rng, shape = np.random.default_rng(0), (200, 260)
    truth = ellipsoid(shape, (100, 130), (60, 70))
    y, x = np.indices(shape)[..., None]
    ground, body = (
        np.where(y < 90, (110, 150, 210), (70, 130, 60)),
        np.where(x < 130, (200, 60, 50), (220, 190, 70)),
    )
    mottle = ndimage.gaussian_filter(rng.normal(0, 60, (*shape, 3)), (2, 2, 0))
    return (np.where(truth[..., None], body, ground) + mottle).clip(0, 255).astype(np.uint8), truth


@pytest.fixture(scope="module")
def grey():
    truth = ellipsoid((200, 260), (100, 130), (60, 70)) & ~ellipsoid((200, 260), (60, 170), (25, 25))
    return (2000 + 600 * truth + np.random.default_rng(1).normal(0, 250, truth.shape)).astype(
        np.uint16
    ), truth


@pytest.fixture(scope="module")
def nuclei():
    """200 discs, whose centres are at 12 + 24 i."""
    truth = np.tile(ellipsoid((24, 24), (12, 12), (6, 6)), (10, 20))
    noise = np.random.default_rng(2).normal(0, 0.08, truth.shape)
    return ndimage.gaussian_filter(truth * 1.0, 0.7) + noise, truth


PROMPTS = {
    "box": {"box": BOX},
    "whole frame": {"box": np.s_[:, :]},
    "strokes": {"seeds": marked((200, 260), [np.s_[100, 90:170]], [np.s_[15, 30:200], np.s_[185, 30:200]])},
    "single pixels": {"seeds": marked((200, 260), [(100, 100), (110, 160)], [(20, 21), (180, 241)])},
    "object seeds alone": {"seeds": marked((200, 260), [np.s_[100, 90:170]])},
    "background seeds alone": {"seeds": marked((200, 260), [], [np.s_[15, 30:200], np.s_[185, 30:200]])},
    "box and seeds": {"box": BOX, "seeds": marked((200, 260), [(100, 100)], [(35, 50)])},
}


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


def test_a_box_keeps_all_the_small_objects_in_it(nuclei):
    result = regio.segment(nuclei[0], box=np.s_[24:216, 48:408])
    assert result.labels.max() == 8 * 15
    assert dice(result.mask[24:216, 48:408], nuclei[1][24:216, 48:408]) > 0.93


def test_a_seed_picks_one_small_object(nuclei):
    mask = regio.segment(nuclei[0], seeds=marked(nuclei[1].shape, [(108, 204)])).mask
    assert dice(mask, ellipsoid(mask.shape, (108, 204), (6, 6))) > 0.9


def test_a_seed_follows_a_thin_line_across_shading():
    y, x = np.indices((300, 400))
    truth = abs(y - 150 - 90 * np.sin(x / 35)) < 1.2 * np.hypot(1, 90 / 35 * np.cos(x / 35))
    image = 1 + x / 400 - 0.3 * truth + np.random.default_rng(0).normal(0, 0.04, truth.shape)
    assert dice(regio.segment(image, seeds=marked(truth.shape, [(150, 0)])).mask, truth) > 0.9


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
    assert search(result) == "Levels" and dice(result.mask, tissue == 2) > 0.97


def test_a_stroke_removes_one_of_200_objects_and_another_restores_it(nuclei):
    image, one = nuclei[0], np.s_[96:120, 192:216]
    first = regio.segment(image)
    assert first.labels.max() == 200
    removed = regio.segment(image, seeds=marked(image.shape, [], [np.s_[108, 202:207]]), init=first)
    expected = first.mask.copy()
    expected[one] = False
    np.testing.assert_array_equal(removed.mask, expected)
    restored = regio.segment(image, seeds=marked(image.shape, [(108, 204)]), init=removed)
    assert dice(restored.mask[one], nuclei[1][one]) > 0.85
    assert np.count_nonzero(restored.mask != expected) == np.count_nonzero(restored.mask[one])


def test_a_stroke_adds_the_part_that_it_lies_on(photo):
    image, truth = photo[0].copy(), photo[1]
    hat = ellipsoid(truth.shape, (35, 130), (18, 22)) & ~truth
    first = regio.segment(image, **PROMPTS["strokes"])
    image[hat] = (image[hat] * 0.3).astype(np.uint8)
    seeds = PROMPTS["strokes"]["seeds"] | marked(truth.shape, [np.s_[30, 125:135]])
    result = regio.segment(image, seeds=seeds, init=first)
    assert search(result) == "Correction" and dice(result.mask & ~first.mask, hat) > 0.95
    assert result.mask[first.mask].all()
    again = regio.segment(image, seeds=seeds, init=first.mask, **json.loads(json.dumps(result.settings)))
    np.testing.assert_array_equal(again.mask, result.mask)


def test_a_stroke_that_agrees_changes_nothing(photo):
    first = regio.segment(photo[0], box=BOX)
    result = regio.segment(photo[0], seeds=marked(first.mask.shape, [(100, 100)], [(30, 47)]), init=first)
    np.testing.assert_array_equal(result.mask, first.mask)


def test_a_stroke_on_one_slice_corrects_a_volume():
    shape = (40, 64, 64)
    keep, drop = (ellipsoid(shape, (20, 32, x), (7, 7, 7)) for x in (18, 46))
    image = (keep | drop) + np.random.default_rng(0).normal(0, 0.15, shape)
    result = regio.segment(image, seeds=marked(shape, [], [np.s_[20, 32, 43:50]]), init=regio.segment(image))
    assert dice(result.mask, keep) > 0.97


def test_new_settings_solve_again_instead_of_correcting(photo):
    first = regio.segment(photo[0], **PROMPTS["strokes"])
    result = regio.segment(photo[0], init=first, smoothness=4, **PROMPTS["strokes"])
    assert search(result) == "Outline" and dice(result.mask, photo[1]) > 0.985


def test_contrast_follows_its_formula():
    values = np.random.default_rng(0).normal(size=(2, 3, 5, 7)).astype(np.float32)
    steps = [
        np.diff(values, axis=a, append=values.take([-1], a)) / side for a, side in ((1, 2), (2, 1), (3, 1))
    ]
    squared = np.square(steps).sum(axis=(0, 1))
    weights = Contrast(knee=0.5, floor=0.1).weights(Samples(values, spacing=(2, 1, 1)))
    np.testing.assert_allclose(weights, 0.1 + 0.9 / (1 + squared / (0.5 * squared.mean())), rtol=1e-5)


def test_a_barrier_is_the_range_on_the_way():
    values = np.array([0, 1, 0, 3, -1, 0], np.float32).reshape(1, 1, 1, -1)
    distance = barrier_distance(np.arange(6).reshape(1, 1, -1) == 1, Samples(values))
    np.testing.assert_array_equal(distance.ravel(), [1, 0, 1, 3, 4, 4])


def test_geodesic_distances_match_dijkstra():
    values = np.random.default_rng(0).normal(size=(3, 4, 5)).astype(np.float32)
    mean = np.mean([abs(np.diff(values, axis=axis)).mean() for axis in range(3)])
    expected, queue = np.full(values.shape, np.inf), [(0.0, (1, 2, 2))]
    while queue:
        length, here = heapq.heappop(queue)
        if length < expected[here]:
            expected[here] = length
            for there in (p for p in np.ndindex(values.shape) if abs(np.subtract(p, here)).sum() == 1):
                heapq.heappush(
                    queue, (length + max(abs(values[there] - values[here]) / mean - 0.5, 0) + 0.3, there)
                )
    (distance,) = geodesic_distances([expected == 0], Samples(values[None]), slack=0.5, toll=0.3)
    np.testing.assert_allclose(distance, expected, rtol=1e-4)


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
