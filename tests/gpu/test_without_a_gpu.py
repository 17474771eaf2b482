"""The CUDA path, as far as a machine with no GPU can check it."""

import gc
import importlib.util
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from gpu import imitation
from synthetic import ball, coloured, dice, noisy, organs, phases, shaded

import regio
from regio import Adaptive, Gaussian, InputError, Parzen
from regio.compute.kernels import Kernel

FLAT, VOLUME, PHOTO = shaded((150, 170))[0], noisy((30, 36, 40))[0], coloured((160, 180))[0]


def strokes(shape):
    return (ball(shape, 0.47, 0.06) + 2 * ball(shape, 0.1, 0.06)).astype(np.uint8)


CASES = {
    "auto": (FLAT, {}),
    "auto-volume": (VOLUME, {"fill_holes": True, "min_size": 5}),
    "auto-colour": (PHOTO, {}),
    "auto-16-bit": ((FLAT * 1000 + 500).astype(np.uint16), {"roi": ball(FLAT.shape, 0.5, 0.49)}),
    "box": (PHOTO, {"box": np.s_[20:135, 20:150]}),
    "strokes": (PHOTO, {"seeds": strokes((160, 180))}),
    "strokes-volume": (VOLUME, {"seeds": strokes(VOLUME.shape), "spacing": (2, 1, 1)}),
    "split": (
        VOLUME,
        {"model": Gaussian(variance="separate"), "solver": "split", "edges": np.ones(VOLUME.shape)},
    ),
    "exact-gradient": (FLAT, {"model": Gaussian(12, 0, "separate", exact_gradient=True), "solver": "split"}),
    "adaptive": (VOLUME, {"model": Gaussian(Adaptive(order=2)), "prior": np.zeros(VOLUME.shape)}),
    # Its histograms come to the host at each iteration, and are up to 2 x 2^17 numbers whatever the image.
    "parzen": (coloured((520, 530))[0], {"model": Parzen(loss="l2"), "init": ball((520, 530), 0.4, 0.2)}),
    "local-parzen": (VOLUME, {"model": Parzen(8), "intensity_range": (-1, None)}),
    "adaptive-parzen": (PHOTO, {"model": Parzen("adaptive")}),
}
PARTITIONS = {
    "phases": (phases((90, 100))[0] + np.linspace(0, 1, 100), {"count": 3, "min_size": 4}),
    "strokes": (organs(VOLUME.shape)[0], {"seeds": 2 * organs(VOLUME.shape)[2]}),
    "local-parzen": (phases((60, 70))[0], {"count": 3, "model": Parzen(15), "roi": ball((60, 70), 0.5, 0.6)}),
    "adaptive": (phases((60, 70))[0], {"count": 3, "model": Gaussian("adaptive")}),
}


@pytest.fixture(scope="module")
def real_cupy():
    return importlib.import_module("cupy") if importlib.util.find_spec("cupy") else None


@pytest.fixture
def cupy(real_cupy, monkeypatch):
    for name, module in imitation.modules(real_cupy).items():
        monkeypatch.setitem(sys.modules, name, module)
    return sys.modules["cupy"]


@pytest.mark.parametrize("case", CASES)
def test_device_arrays_give_the_cpus_mask_and_stay_on_the_device(cupy, case):
    image, arguments = CASES[case]
    steps = regio.iterate(cupy.asarray(image), tol=0, max_num_iter=4, **arguments)
    step = next(steps)
    imitation.downloads.clear()
    for step in steps:  # noqa: B007
        pass
    assert isinstance(step.mask, cupy.ndarray) and isinstance(step.result().labels, cupy.ndarray)
    assert max(imitation.downloads, default=0) < step.mask.size
    assert dice(step.mask.get(), regio.segment(image, tol=0, max_num_iter=4, **arguments).mask) >= 0.999


def test_the_work_goes_to_the_images_own_device(cupy):
    with imitation.Device(1):
        image = cupy.asarray(FLAT)
    result = regio.segment(image, model=Gaussian())
    found = result.mask, result.labels, regio.competition(image, result, Gaussian())
    assert [array.device.id for array in found] == [1, 1, 1]


def test_the_loop_captures_one_graph_and_previews_stay_on_the_host(cupy):
    imitation.captures.clear(), imitation.downloads.clear()
    result = regio.segment(cupy.asarray(FLAT), model=Gaussian(12), tol=0, max_num_iter=4)
    assert result.num_iter > 1 and result.settings["search"]["stages"]
    assert len(imitation.captures) == 1 and len(imitation.downloads) < 40


def test_clicks_a_roi_and_a_correction_on_the_device(cupy):
    things = [ball((300, 320), at, 0.04) for at in (0.15, 0.5, 0.85)]
    image = cupy.asarray(np.any(things, axis=0) + np.random.default_rng(0).normal(0, 0.1, (300, 320)))
    seeds = (ball((300, 320), 0.15, 0.01) | ball((300, 320), 0.85, 0.01)).astype(np.uint8)
    first = regio.segment(image, seeds=seeds, roi=ball((300, 320), 0.5, 0.62))
    assert dice(first.mask.get(), things[0] | things[2]) > 0.98
    result = regio.segment(image, seeds=seeds | ball((300, 320), 0.5, 0.01), init=first)
    assert dice(result.mask.get(), np.any(things, axis=0)) > 0.98


@pytest.mark.parametrize("case", PARTITIONS)
def test_a_partition_on_the_device(cupy, case):
    image, arguments = PARTITIONS[case]
    regions = regio.partition(cupy.asarray(image), max_num_iter=2, **arguments).regions
    assert (regions.get() == regio.partition(image, max_num_iter=2, **arguments).regions).mean() > 0.999


def test_a_host_array_comes_back_to_the_host(cupy):
    before = len(imitation.downloads)
    assert isinstance(regio.segment(VOLUME, device="cuda").mask, np.ndarray)
    assert len(imitation.downloads) > before


def test_scales_and_competition(cupy):
    mask = ball(FLAT.shape)
    for call in (regio.select_scales, lambda *arrays: regio.competition(*arrays, Parzen(9))):
        assert (
            np.isclose(call(cupy.asarray(FLAT), cupy.asarray(mask)).get(), call(FLAT, mask), atol=1e-3).mean()
            > 0.999
        )


def test_what_cannot_run_says_what_to_do(cupy, monkeypatch):
    with pytest.raises(InputError, match="CPU only"):
        regio.segment(VOLUME, device="cuda", solver="level-set")
    monkeypatch.setattr(
        cupy, "empty", mock.Mock(side_effect=imitation.OutOfMemoryError("8 GB")), raising=False
    )
    with pytest.raises(InputError, match="chunked path"):
        regio.segment(VOLUME, device="cuda")
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(InputError, match=r"regio\[gpu\]"):
        regio.segment(VOLUME, device="cuda")


def test_nvrtc_compiles_every_kernel(real_cupy):
    if real_cupy is None:
        pytest.skip("needs CuPy and NVRTC: install regio[nvrtc]")
    with pytest.MonkeyPatch.context() as patch:
        for name, module in imitation.modules(real_cupy).items():
            patch.setitem(sys.modules, name, module)
        for image, arguments in CASES.values():
            regio.segment(image, device="cuda", max_num_iter=1, **arguments)
        for image, arguments in PARTITIONS.values():
            regio.partition(image, device="cuda", max_num_iter=1, **arguments)
    launched = {kernel.function for kernel, _ in imitation.launches}
    defined = {found.function for found in gc.get_objects() if type(found) is Kernel}
    assert {function.__name__ for function in defined - launched} == {"sweep_bands"}  # the CPU's schedule

    for kernel, types in imitation.launches:
        assert compile_for_h100(real_cupy, kernel, types), kernel.function.__name__


def compile_for_h100(cupy, kernel, types):
    """Go through CuPy's private transpiler, since its public way needs a device."""
    from cupy_backends.cuda.libs import nvrtc
    from cupyx.jit import _compile, _cuda_types

    from regio.compute.cuda import translate

    signature = tuple(
        _cuda_types.CArray(*kind, True) if isinstance(kind, tuple) else _cuda_types.Scalar(np.dtype(kind))
        for kind in (int, int, *types)
    )
    raw = translate(kernel)
    source = _compile.transpile(
        raw._func, ['extern "C"', "__global__"], raw._mode, signature, _cuda_types.void
    )
    include = Path(cupy.__file__).parent / "_core/include"
    folders = [include, *(include / "cupy/_cccl").iterdir(), *include.parents[2].glob("nvidia/*/include")]
    headers = "".join(f"#include <cupy/{name}.cuh>\n" for name in ("complex", "carray", "atomics"))
    program = nvrtc.createProgram(headers + source.code, "kernel.cu", (), ())
    options = ["-DCUPY_JIT_MODE", "--std=c++17", "-arch=sm_90", "--device-as-default-execution-space"]
    try:
        nvrtc.compileProgram(program, [*options, *(f"-I{folder}" for folder in folders)])
    except nvrtc.NVRTCError:
        pytest.fail(f"{kernel.function.__name__}: {nvrtc.getProgramLog(program)}")
    return nvrtc.getCUBIN(program)
