"""The file of a model."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from painting import field

import regio
from regio import InputError

STORED = Path(__file__).with_name("stored")


def test_a_model_comes_back_as_it_was_and_is_small(model, tmp_path):
    model = replace(model, names=("Zellkern ø", "rest", "wall"))
    model.save(path := tmp_path / "new" / "a.regio")
    assert regio.load_model(path) == model and path.stat().st_size < 30_000
    path.write_text(json.dumps(json.loads(path.read_bytes()), indent=4), "utf-8-sig", newline="\r\n")
    assert regio.load_model(path) == model


def test_a_model_in_memory_brings_no_pixels_to_another_process(model):
    assert len(pickle.dumps(model)) < 60_000


@pytest.mark.parametrize("name", ["plane", "volume"])
def test_a_stored_model_gives_its_stored_result(name):
    """If this fails, saved models have changed their meaning. Never write these files again."""
    with np.load(STORED / f"version1_{name}.npz") as stored:
        image, spacing, expected = stored["image"], stored["spacing"], stored["regions"]
    result = regio.partition(
        image, model=regio.load_model(STORED / f"version1_{name}.regio"), spacing=spacing, smoothness=0
    )
    assert (result.regions == expected).mean() > 0.9995


def changed(text, key, value):
    return json.dumps(json.loads(text) | {key: value})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:9000], "damaged or cut short"),
        (lambda text: text[:9000] + "AB"[text[9000] == "A"] + text[9001:], "damaged"),
        (lambda text: changed(text, "smoothness", 9), "damaged"),
        (lambda text: changed(text, "version", 2), "format version 2, and this regio reads 1. Upgrade"),
        (lambda text: "", "not a regio model"),
        (lambda text: "[1]", "not a regio model"),
        (lambda text: '{"settings": {}}', "not a regio model"),
    ],
)
def test_a_spoilt_file_is_refused(model, tmp_path, spoil, message):
    model.save(path := tmp_path / "a.regio")
    path.write_text(spoil(path.read_text()))
    with pytest.raises(InputError, match=message):
        regio.load_model(path)


@pytest.mark.parametrize(
    "change", [{"weights": "AAAA"}, {"channels": 2}, {"regions": [2, 1, 3]}, {"rgb": True}]
)
def test_a_model_that_was_spoilt_within_settings_is_refused(model, change):
    with pytest.raises(InputError, match="Fit it again"):
        regio.partition(field()[0], model=model.to_json() | change)


def test_a_model_replaces_no_other_kind_of_file_and_a_missing_one_is_named(model, tmp_path):
    with pytest.raises(InputError, match=r"End its name in \.regio"):
        model.save(tmp_path / "image.tif")
    with pytest.raises(InputError, match=r"Cannot read the model 'b\.regio'"):
        regio.load_model(tmp_path / "b.regio")
    with pytest.raises(InputError, match=r"regio\.load_model"):
        regio.segment(field()[0], model=tmp_path / "b.regio")
