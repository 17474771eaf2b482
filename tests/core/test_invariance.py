"""The mask depends on the picture, and not on how it is stored or where the call runs."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from synthetic import dice, noisy, shaded

import regio
from regio import Gaussian, Parzen
from regio.solvers import PrimalDual

quick = settings(derandomize=True, deadline=None, max_examples=12, database=None)
MODELS = st.sampled_from(["auto", Gaussian(), Gaussian(12), Parzen(), Gaussian("adaptive")])


@st.composite
def pictures(draw):
    shape = draw(st.sampled_from([(70, 95), (210, 160), (24, 30, 37)]))
    image, _ = draw(st.sampled_from([noisy, shaded]))(shape, seed=draw(st.integers(0, 99)))
    return np.round((image - image.min()) / np.ptp(image) * 255).astype(np.uint8)


def mask(image, **arguments):
    return regio.segment(image, channel_axis=None, **arguments).mask


@quick
@given(pictures(), MODELS, st.sampled_from(["<i2", ">u2", ">f4", "f2", "f8", "i8"]), st.booleans())
def test_type_byte_order_and_layout(image, model, dtype, fortran):
    stored = image.astype(dtype, order="F" if fortran else "C")
    stored.flags.writeable = False
    np.testing.assert_array_equal(mask(stored, model=model), mask(image, model=model))


@quick
@given(pictures(), MODELS, st.sampled_from([1e-12, 0.37, 257, 1e15]), st.sampled_from([0, -1024, 1e5]))
def test_intensity_units(image, model, gain, offset):
    np.testing.assert_array_equal(mask((image + float(offset)) * gain, model=model), mask(image, model=model))


@quick
@given(pictures(), MODELS)
def test_inversion(image, model):
    assert dice(mask(255 - image, model=model), mask(image, model=model)) >= 0.995


@quick
@given(pictures(), MODELS)
def test_transposition(image, model):
    # The solver's tiles are not symmetric, so a boundary that little holds, as on a ramp, is the same
    # only as far as the loop has converged.
    tight = {} if model == "auto" else {"solver": PrimalDual(gap=1e-4, max_steps=2000), "tol": 0}
    assert dice(mask(image.T, model=model, **tight).T, mask(image, model=model, **tight)) >= 0.995


@quick
@given(npst.arrays(np.float32, npst.array_shapes(min_dims=2, max_dims=3, max_side=7)), MODELS)
def test_any_tiny_array_gives_a_result_or_an_input_error(image, model):
    if np.isfinite(image).any():
        result = regio.segment(image, channel_axis=None, model=model)
        assert result.mask.shape == image.shape and np.isfinite(result.membership).all()
    else:
        with pytest.raises(regio.InputError):
            mask(image, model=model)


@pytest.mark.parametrize("model", ["auto", Parzen(), Parzen(16), Gaussian("adaptive")])
def test_workers(model):
    image, _ = shaded((600, 700))
    np.testing.assert_array_equal(*(regio.segment(image, model=model, workers=n).membership for n in (1, 3)))


def test_calls_from_a_thread_pool():
    images = [noisy((500, 500), seed=seed)[0] for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(mask, images)), [mask(image) for image in images])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_call_after_a_fork():
    image, _ = noisy((600, 600))
    expected = mask(image, workers=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(regio.segment, (image,), {"workers": 2}).get(timeout=120)
    np.testing.assert_array_equal(found.mask, expected)


def test_an_install_with_nowhere_to_write(tmp_path):
    # Files where the cache's folders would go stop even root from writing.
    package = shutil.copytree(
        Path(regio.__file__).parent, tmp_path / "regio", ignore=lambda *_: ["__pycache__"]
    )
    for folder in {path.parent for path in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}
    program = (
        "import numpy as np, regio; square = np.pad(np.ones((9, 9)), 9);"
        "print(regio.__file__, regio.segment(square).mask.sum())"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env={**environment, "HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == [str(package / "__init__.py"), "81"], done.stderr
