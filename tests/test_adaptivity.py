"""The adaptive window against fixed ones, on the gallery's scene of ripples and haze."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import regio


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
    return importlib.import_module("adaptivity")


def test_windows_are_small_under_the_ripples_and_large_in_the_haze(example):
    sizes = regio.select_scales(*example.ripples_and_haze(0))
    assert np.median(sizes[:, :80]) <= 8
    assert np.median(sizes[:, -80:]) >= 32


def test_the_adaptive_window_beats_every_fixed_one(example):
    seeds = range(100, 103)
    adaptive = example.scores("adaptive", seeds).mean()
    for size in 2, 4, 6, 8, 16, 32:
        assert adaptive > example.scores(size, seeds).mean(), f"window {size} does better"
