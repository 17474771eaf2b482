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
