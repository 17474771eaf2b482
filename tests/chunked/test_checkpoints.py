"""A checkpoint resumes the same call, and serves no other."""

import gc
import subprocess
import sys

import numpy as np
import pytest
import zarr
from synthetic import dice, noisy

import regio
from regio.chunked.arrays import OnDisk

IMAGE, TRUTH = noisy((380, 400), 0.1)
OTHER, OTHER_TRUTH = np.roll(IMAGE, 60, axis=1), np.roll(TRUTH, 60, axis=1)


@pytest.fixture(autouse=True)
def checkpoint(tmp_path, small_blocks):
    import dask

    with dask.config.set({"regio.checkpoint": tmp_path / "kept"}):
        yield tmp_path / "kept"


def segment(image, **arguments):
    return regio.segment(image, **{"model": regio.Gaussian(), "foreground": "bright", **arguments})


def test_another_image_has_its_own_mask_and_labels(lazy):
    first, second = segment(lazy(IMAGE, 200)), segment(lazy(OTHER, 200))
    for result, truth in ((first, TRUTH), (second, OTHER_TRUTH)):
        assert dice(result.mask.compute(), truth) > 0.98
        np.testing.assert_array_equal(result.labels > 0, result.mask)


def test_other_settings_and_prompts_have_their_own(lazy):
    left = np.broadcast_to(np.arange(400) < 200, IMAGE.shape)
    for arguments, truth in (
        ({}, TRUTH),
        ({"foreground": "dark"}, ~TRUTH),
        ({"roi": left}, TRUTH & left),
        ({"roi": lazy(~left, 200)}, TRUTH & ~left),
    ):
        assert dice(segment(lazy(IMAGE, 200), **arguments).mask.compute(), truth) > 0.98


@pytest.mark.parametrize("opened_by", ["regio", "dask"])
def test_a_store_resumes_until_it_is_rewritten(tmp_path, monkeypatch, opened_by):
    import dask.array as da

    path = tmp_path / "scan.zarr"
    store = zarr.create_array(path, data=IMAGE, chunks=(200, 200))

    def mask():
        scan = regio.read(path, lazy=True) if opened_by == "regio" else da.from_zarr(path)
        return segment(scan).mask.compute()

    first = mask()
    with monkeypatch.context() as patch:
        patch.setattr(OnDisk, "write", lambda *_: pytest.fail("a block was computed again"))
        np.testing.assert_array_equal(mask(), first)
    store[...] = OTHER
    assert dice(mask(), OTHER_TRUTH) > 0.98


def test_other_work_is_discarded_only_on_request(lazy, checkpoint):
    import dask

    segment(lazy(IMAGE, 200)), segment(lazy(OTHER, 200))
    (checkpoint / "mine").mkdir()
    assert len(list(checkpoint.glob("work-*"))) == 2
    with dask.config.set({"regio.discard-other-work": True}):
        segment(lazy(OTHER, 200))
    assert len(list(checkpoint.glob("work-*"))) == 1 and (checkpoint / "mine").exists()


def test_another_process_finds_the_same_work(tmp_path):
    np.save(tmp_path / "scan.npy", IMAGE)
    script = (
        "import dask, regio; dask.config.set({'regio.checkpoint': 'kept'});"
        "scan = regio.read('scan.npy', lazy=True); model = regio.Parzen(window='adaptive');"
        "regio.iterate(scan, roi=scan.array > -9, box=(slice(9, 300), slice(9, 300)), model=model)"
    )
    for _ in range(2):
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("kept/work-*"))) == 1


def test_a_look_at_the_steps_does_not_mislead_a_rerun(lazy):
    seen = []
    first = segment(lazy(IMAGE, 200), min_size=9, tol=0, callback=lambda step: seen.append(step.mask))
    assert len(seen) > 1
    expected = first.mask.compute()
    del first, seen[:]
    gc.collect()
    np.testing.assert_array_equal(segment(lazy(IMAGE, 200), min_size=9, tol=0).mask, expected)
