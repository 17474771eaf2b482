"""`segment` on a Dask array, against the same call in memory."""

import gc

import numpy as np
import pytest
from scipy import ndimage
from synthetic import ball, coloured, dice, noisy, nuclei, shaded

import regio
from regio import Gaussian, InputError, Parzen

PLANE, VOLUME = (560, 640), (64, 72, 90)
MODELS = {
    "default": "auto",
    "global": Gaussian(),
    "parzen": Parzen(),
    "local": Gaussian(10),
    "local parzen": Parzen(16),
    "adaptive": Gaussian("adaptive"),
}


def porous(shape, shading=0.0, noise=20, width=None):
    """Many blobs, so that every face between blocks is crossed by boundary."""
    rng = np.random.default_rng(0)
    field = ndimage.gaussian_filter(rng.normal(size=shape), width or (14 if len(shape) == 2 else 6))
    clean = 100 + 60 * (field > np.quantile(field, 0.72)) + np.linspace(0, shading, shape[-1])
    return rng.normal(clean, noise).astype(np.float32)


@pytest.fixture
def agreeing(lazy):
    """Return both results, having checked that they are the same."""

    def run(image, **arguments):
        whole, blocks = regio.segment(image, **arguments), regio.segment(lazy(image), **arguments)
        assert dice(blocks.mask.compute(), whole.mask) >= 0.999
        assert blocks.settings["smoothness"] == pytest.approx(whole.settings["smoothness"], rel=0.02)
        assert {**blocks.settings, "smoothness": 0} == {**whole.settings, "smoothness": 0}
        return whole, blocks

    return run


@pytest.mark.parametrize("shape", [PLANE, VOLUME])
@pytest.mark.parametrize("name", MODELS)
def test_every_model_agrees_and_leaves_no_seams(agreeing, monkeypatch, shape, name):
    from regio.chunked.workspace import Workspace

    near_face, run = np.zeros((1, *shape)[-3:], bool), Workspace.run

    def marking(work, task, grid, combine, outputs=(), source=None):
        if task.__name__ == "solve_block":
            for axis, (n, side) in enumerate(zip(grid, outputs[0].block, strict=True)):
                for start in range(side, n, side):
                    near_face[(slice(None),) * axis + (slice(start - 2, start + 2),)] = True
        return run(work, task, grid, combine, outputs, source)

    monkeypatch.setattr(Workspace, "run", marking)
    whole, blocks = agreeing(porous(shape, 0 if name in ("global", "parzen") else 120), model=MODELS[name])
    near_face = near_face.reshape(shape)
    assert whole.mask[near_face].sum() > 1000
    assert dice(blocks.mask.compute()[near_face], whole.mask[near_face]) >= 0.999
    assert blocks.converged
    assert blocks.energy[-1] == pytest.approx(whole.energy[-1], rel=0.05)


def test_the_mask_depends_on_neither_chunks_nor_threads(lazy):
    image = porous(VOLUME, 120)
    cases = (((1, -1, -1), 1), (-1, 2), ((20, 9, 50), 3))
    first, *rest = (regio.segment(lazy(image, c), model=Gaussian(10), workers=w).membership for c, w in cases)
    for other in rest:
        np.testing.assert_array_equal(other, first)


def test_the_result_is_lazy_and_its_files_go_with_it(lazy, tmp_path):
    image = noisy(PLANE)[0][:, None]
    result = regio.segment(lazy(image), model=Gaussian())
    mask, membership, labels = result.mask, result.membership, result.labels
    del result
    gc.collect()
    assert all(hasattr(array, "dask") and array.shape == image.shape for array in (mask, membership, labels))
    np.testing.assert_array_equal(membership > 0.5, mask)
    np.testing.assert_array_equal(mask[300:100:-7, 0, 5::3], mask.compute()[300:100:-7, 0, 5::3])
    np.testing.assert_array_equal(labels, ndimage.label(mask.compute(), np.ones((3, 3, 3)))[0])
    del mask, membership, labels
    gc.collect()
    assert not any((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("name", ["default", "global"])
def test_blocks_without_object_stay_empty(lazy, name):
    truth = ball((900, 900), 0.15, 0.1)
    image = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    mask = regio.segment(lazy(image), model=MODELS[name]).mask.compute()
    assert dice(mask, truth) > 0.99
    assert not mask[300:].any() and not mask[:, 300:].any()


def test_fine_detail_is_started_and_solved_at_full_size(agreeing):
    agreeing(porous(PLANE, 80, noise=8, width=1.5))


def test_colour_spacing_and_the_split_solver(agreeing):
    agreeing(coloured(PLANE)[0])
    agreeing(porous(VOLUME), model=Gaussian(), spacing=(3, 1, 1), solver="split")


@pytest.mark.parametrize("shape", [PLANE, VOLUME])
def test_a_box_and_seeds_hold(agreeing, lazy, shape):
    image, box = noisy(shape)[0], tuple(slice(n // 10, n - n // 4) for n in shape)
    mask = agreeing(image, box=box)[1].mask.compute()
    assert mask.sum() == mask[box].sum() > 0
    seeds = np.zeros(shape, np.uint8)
    seeds[tuple(slice(n // 2 - 3, n // 2 + 3) for n in shape)], seeds[..., 3:6, 5:-5] = 1, 2
    mask = agreeing(image, seeds=lazy(seeds, 50))[1].mask.compute()
    assert mask[seeds == 1].all() and not mask[seeds == 2].any()


def test_clicks_far_apart_and_a_roi_hold_in_colour(agreeing):
    things = [ball(PLANE, at, 0.03) for at in (0.15, 0.8)]
    image = np.random.default_rng(0).normal(90 + np.any(things, axis=0)[..., None] * [80, 20, -40], 12)
    seeds = np.any([ball(PLANE, at, 0.004) for at in (0.15, 0.8)], axis=0).astype(np.uint8)
    mask = agreeing(image.astype(np.uint8), seeds=seeds, roi=ball(PLANE, 0.5, 0.62))[1].mask.compute()
    assert dice(mask, np.any(things, axis=0)) > 0.98


def test_a_stroke_corrects_a_lazy_result(lazy):
    image, truth = noisy(PLANE)
    seeds = np.zeros(PLANE, np.uint8)
    seeds[20:24, 20:40] = 1
    mask = regio.segment(lazy(image), init=regio.segment(lazy(image)), seeds=seeds).mask.compute()
    assert mask[seeds == 1].all() and dice(mask[100:], truth[100:]) > 0.99


def test_a_roi_and_nan_enter_nothing(agreeing):
    image, roi = shaded(PLANE)[0], ball(PLANE, 0.5, 0.49)
    image[~roi], image[200:230, 250:400] = 1e4, np.nan
    result = agreeing(image, roi=roi)[1]
    assert not result.mask.compute()[~roi | np.isnan(image)].any()
    np.testing.assert_array_equal(result.roi, roi)


def test_clean_up_reaches_across_blocks(agreeing):
    ring = ball(PLANE, 0.5, 0.4) & ~ball(PLANE, 0.5, 0.35)
    blob, start = ball(PLANE, 0.07, 0.05), ring & (np.arange(PLANE[1]) < 90)
    image = (ring | blob) + np.random.default_rng(0).normal(0, 0.15, PLANE)
    common = {"model": Gaussian(), "fill_holes": True}
    for arguments in ({"init": start, "connected": True}, {"min_size": int(2 * blob.sum())}):
        mask = agreeing(image, **common, **arguments)[1].mask.compute()
        assert dice(mask, ball(PLANE, 0.5, 0.4)) > 0.995 and not mask[blob].any()


def test_flat_and_small_images(lazy):
    flat = regio.segment(lazy(np.ones(PLANE)))
    assert flat.stop_reason == "flat" and not flat.mask.any().compute()
    image = noisy((60, 70))[0]
    np.testing.assert_array_equal(regio.segment(lazy(image)).mask, regio.segment(image).mask)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"solver": "level-set"}, "level-set solver needs the whole image"),
        ({"device": "cuda"}, "on the CPU"),
        ({"seeds": np.full(PLANE, 3)}, "holds values from 3"),
        ({"roi": np.zeros(PLANE, bool)}, "no voxel"),
        ({"seeds": np.eye(*PLANE), "box": np.s_[:400, :400]}, "160 of the 560 object seeds"),
    ],
)
def test_bad_input_is_refused(lazy, arguments, message):
    with pytest.raises(InputError, match=message):
        regio.segment(lazy(noisy(PLANE)[0]), **arguments)


def test_clutter_is_set_aside_as_in_memory(agreeing):
    image, truth = nuclei(150, PLANE)
    image[np.random.default_rng(0).random(PLANE) < 0.003] = 250
    image[520:526, 480:600] = 255
    mask = agreeing(np.pad(image, 9, constant_values=255))[1].mask.compute()
    assert dice(mask, np.pad(truth, 9)) > 0.93
    field = ball((600, 600), 0.5, 0.49)
    assert not agreeing((nuclei(150, field.shape)[0] + 100) * field)[1].mask.compute()[~field].any()


def test_regions_of_equal_mean_are_told_apart_as_in_memory(agreeing):
    rng, truth = np.random.default_rng(0), ball(PLANE)
    image = np.where(truth, rng.normal(size=PLANE), rng.choice([-1, 1], PLANE) + rng.normal(0, 0.2, PLANE))
    assert dice(agreeing(image)[1].mask.compute(), truth) > 0.98
