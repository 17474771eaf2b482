import json
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from regio import InputError, read, segment
from regio.report import SavedSettings, load_settings, save_settings


def settings_in(report):
    return json.loads(Path(report).read_text())["settings"]


@pytest.mark.parametrize(
    "options",
    ["", "--box 8:40,2:36 --fill-holes", "--point 24,56 --split", "--window 6mm --spacing 2,1 --units mm"],
)
def test_a_report_repeats_its_run(regio, discs, options):
    discs()
    assert regio(f"segment in.png -o a.png --membership a.npy --report a.json {options}").status == 0
    assert regio("segment in.png -o b.png --membership b.npy --report b.json --settings a.json").status == 0
    np.testing.assert_array_equal(np.load("a.npy"), np.load("b.npy"))
    assert Path("a.json").read_text() == Path("b.json").read_text()


def test_options_override_settings_one_by_one(regio, discs):
    discs()
    regio("segment in.png -o a.png --report a.json --bandwidth 9 --min-size 3")
    regio("segment in.png -o b.png --report b.json --settings a.json --loss l2 --smoothness 1.5")
    first, second = settings_in("a.json"), settings_in("b.json")
    assert first["model"]["type"] == "Parzen"
    assert second["model"] == first["model"] | {"loss": "l2"}
    assert (second["smoothness"], second["min_size"]) == (1.5, 3)


def test_a_report_names_no_file_and_asks_for_prompts_again(regio, discs):
    truth = discs("Doe_Jane/Doe_1970.png")
    PIL.Image.fromarray(np.ones_like(truth)).save("Doe_roi.png")
    assert regio("segment Doe_Jane/Doe_1970.png -o Doe.png --roi Doe_roi.png --report r.json").status == 0
    assert "Doe" not in Path("r.json").read_text()
    regio("segment Doe_Jane/Doe_1970.png -o m.png --settings r.json").assert_refused("--roi")


def test_a_series_is_saved_by_number_only(tmp_path):
    for series, kept in ((2, {"series": 2}), ("1.2.840.99.1", {})):
        save_settings(tmp_path / "s.json", SavedSettings(read={"series": series}))
        assert load_settings(tmp_path / "s.json").read == kept


def test_settings_from_python_run_a_batch(regio, discs, matches):
    discs("a.png")
    truth = discs("b.png", radius=13)
    result = segment(read("a.png"), foreground="dark")
    save_settings("saved.json", result.settings)
    Path("dumped.json").write_text(json.dumps(result.settings), encoding="utf-8-sig")
    assert load_settings("saved.json") == load_settings("dumped.json")
    assert regio("segment a.png b.png -o out --settings saved.json").status == 0
    assert matches("out/b.png", ~truth)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"smoothness": 2,}', "line 1"),
        ("[]", "holds no settings"),
        ('{"format_version": 3}', "Upgrade"),
        ('{"smothness": 2}', "smothness"),
        ('{"tol": 0.1, "tol": 0.2}', "twice"),
        ('{"settings": {}, "split": "no"}', "split"),
        ('{"settings": {}, "points": {"object": [1, 2]}}', "object"),
        ('{"settings": {}, "read": {"spacing": "1,1"}}', "spacing"),
    ],
)
def test_faulty_settings_are_explained(tmp_path, text, cause):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_settings(tmp_path / "s.json")
