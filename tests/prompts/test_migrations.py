"""Settings of format version 1, whose searches for prompts are gone."""

import json
import subprocess
import sys

import numpy as np
import pytest
from synthetic import ball, dice

import regio
from benchmarks.measuring import SHARED

TRUTH = ball((90, 100), 0.5, 0.25)
IMAGE = 100 + 60 * TRUTH + np.random.default_rng(0).normal(0, 8, TRUTH.shape)
SEEDS = ball(TRUTH.shape, 0.5, 0.05).astype(np.uint8)

SKETCH = {"type": "Parzen", "window": None, "bandwidth": 3.0, "global_weight": 0.2, "codes": 64}
OUTLINE = {
    "type": "Outline",
    "model": SKETCH,
    "window": 0.27,
    "cells": 28000,
    "stiffness": 0.072,
    "band": 4.0,
}
CORRECTION = {"type": "Correction", "outline": OUTLINE, "reach": 0.2}
SHAPE = {
    "model": SKETCH | {"window": 9.5, "codes": 32},
    "smoothness": 2.0,
    "edges": {"type": "Contrast", "knee": 0.5, "floor": 0.02},
    "prior": {"type": "Nearest", "weight": 2.5},
    "search": OUTLINE,
    "connected": True,
}
PLAIN = {"model": {"type": "Gaussian"}, "smoothness": 0.5, "edges": None, "prior": None, "connected": True}
SAVED = {
    "strokes": (SHAPE, "Fusion"),
    "box": (SHAPE | {"box": [[15, 75], [15, 85]], "prior": {"type": "Centred", "rim": 1.7}}, "Fusion"),
    "tissue": (
        PLAIN
        | {"model": {"type": "Gaussian", "lean": 0.4}, "smoothness": 0.03, "search": {"type": "Levels"}},
        "Fusion",
    ),
    "marks": (
        PLAIN
        | {"search": {"type": "Selection", "search": {"type": "CoarseToFine"}, "correction": CORRECTION}},
        "Selection",
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_old_searches_run_as_their_successors(name, tmp_path):
    saved, successor = SAVED[name]
    (tmp_path / "old.json").write_text(json.dumps({"format_version": 1, "settings": saved}))
    result = regio.segment(IMAGE, seeds=SEEDS, **regio.report.load_settings(tmp_path / "old.json").segment)
    assert result.settings["search"]["type"] == successor and dice(result.mask, TRUTH) > 0.99


def test_an_old_correction_still_corrects():
    half = TRUTH & (np.arange(100) < 40)
    assert (
        dice(regio.segment(IMAGE, seeds=SEEDS, init=half, **SHAPE | {"search": CORRECTION}).mask, TRUTH)
        > 0.99
    )


def test_a_model_of_the_users_own_is_kept():
    started = regio.segment(IMAGE, seeds=SEEDS, **PLAIN | {"search": OUTLINE | {"band": None}}).settings
    assert started["search"]["refit"] and started["model"]["type"] == "Gaussian"
    replaced = regio.segment(IMAGE, seeds=SEEDS, **SHAPE | {"model": {"type": "Parzen", "window": 7}})
    assert replaced.settings["model"]["window"] == 7


def test_what_each_release_stored_repeats_its_run():
    if not (check := SHARED / "stored" / "check.py").exists():
        pytest.skip("needs ../shared/stored")
    done = subprocess.run([sys.executable, check], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
