import importlib.util
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def phantoms():
    """The reference scenes that the accuracy targets are stated on."""
    if not (SHARED / "phantoms.py").exists():
        pytest.skip("needs ../shared/phantoms.py")
    spec = importlib.util.spec_from_file_location("phantoms", SHARED / "phantoms.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def xp(request):
    """The array module of each device."""
    if request.param == "cpu":
        return np
    from regio import InputError
    from regio.compute.arrays import load_cupy

    try:
        return load_cupy()
    except InputError:
        pytest.skip("needs CuPy and a CUDA device")


@pytest.fixture
def no_stray_computing(monkeypatch):
    """Fail if a call computes a Dask array outside its workspace, and so its memory limit and checkpoint."""
    import dask.array as da

    from regio.compute.blocks import active_blocks

    def guarded(method):
        def call(array, *arguments, **options):
            assert not active_blocks(), f"{method.__name__} computed a Dask array"
            return method(array, *arguments, **options)

        return call

    for name in ("__array__", "__bool__", "__int__", "__float__", "__index__"):
        monkeypatch.setattr(da.Array, name, guarded(getattr(da.Array, name)))
