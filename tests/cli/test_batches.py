import csv
from pathlib import Path

import nrrd
import numpy as np
import pytest
import tifffile


def outputs(folder="out"):
    found = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return sorted(path.as_posix() for path in found if ".regio" not in path.parts)


def column(path, name):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


@pytest.fixture
def done(regio, discs):
    """A batch of two that has been run; returns its command."""
    discs("a.png"), discs("b.png", radius=8)
    command = "segment *.png -o out --csv out/all.csv"
    assert regio(command).status == 0
    return command


def test_a_bad_file_fails_alone(regio, discs, matches):
    discs("a.png")
    truth = discs("c.png", radius=7)
    Path("b.png").write_bytes(Path("a.png").read_bytes()[:200])
    ran = regio("segment *.png -o out --overlay out --contours out/{name}.svg --csv all.csv")
    assert ran.status == 1
    assert "Error: 'b.png' is damaged" in ran.err and "2 segmented, 0 skipped, 1 failed" in ran.out
    assert outputs() == ["a.png", "a.svg", "a_overlay.png", "c.png", "c.svg", "c_overlay.png"]
    assert matches("out/c.png", truth)
    assert column("all.csv", "file") == ["a.png", "a.png", "c.png", "c.png"]


def test_inputs_with_one_name_get_outputs_of_their_own(regio, discs):
    for name in ("in/day1/x.png", "in/day2/x.png", "in/day2/x.jpg", "in/day2/v1.2.tif"):
        discs(name)
    assert regio("segment in/**/*.* in/day1/x.png -o out").status == 0
    assert outputs() == ["day1/x.png", "day2/v1.2.tif", "day2/x_jpg.png", "day2/x_png.png"]


def test_a_rerun_skips_what_is_done_and_keeps_its_rows(regio, discs, done):
    table = Path("out/all.csv").read_text()
    assert "0 segmented, 2 skipped" in regio(done, "--workers", "1").out
    assert Path("out/all.csv").read_text() == table
    discs("c.png")
    Path("out/a.png").unlink()
    assert "2 segmented, 1 skipped" in regio(done).out
    assert Path("out/all.csv").read_text().startswith(table)
    assert "3 segmented" in regio(done, "--overlay", "out").out


def test_a_changed_input_is_neither_skipped_nor_replaced_unasked(regio, discs, done, matches):
    truth = discs("b.png", radius=14)
    ran = regio(done)
    ran.assert_refused("b.png", "--force")
    assert "1 skipped, 1 failed" in ran.out
    assert regio(done, "--force").status == 0
    assert matches("out/b.png", truth)


def test_pixels_beside_their_header_count_as_input(regio, discs):
    truth = discs()
    nrrd.write("a.nhdr", truth.astype(np.uint8), {"encoding": "raw"})
    assert regio("segment a.nhdr -o out/").status == 0
    assert "skipped" in regio("segment a.nhdr -o out/").out
    Path("a.raw").write_bytes(Path("a.raw").read_bytes()[::-1])
    regio("segment a.nhdr -o out/").assert_refused("--force")


def test_other_settings_are_not_skipped(regio, done):
    regio(done, "--smoothness", "3").assert_refused("all.csv", "--force")
    assert "0 skipped, 2 failed" in regio("segment *.png -o out --smoothness 3").out


def test_a_corrected_mask_and_a_longer_table_are_kept(regio, discs, done):
    regio("segment a.png -o out --csv out/all.csv").assert_refused("other inputs")
    discs("out/a.png")
    corrected = Path("out/a.png").read_bytes()
    regio(done).assert_refused("has been changed")
    assert Path("out/a.png").read_bytes() == corrected


def test_each_input_can_have_its_own_prompt(regio, discs, matches):
    truth = discs("a.png")
    discs("b.png")
    left = np.broadcast_to(np.arange(80) < 40, truth.shape)
    np.save("a_roi.npy", left), np.save("b_roi.npy", ~left)
    command = "segment a.png b.png -o out --roi {name}_roi.npy"
    assert regio(command).status == 0
    assert matches("out/a.png", truth & left) and matches("out/b.png", truth & ~left)
    np.save("b_roi.npy", left)
    assert "1 skipped, 1 failed" in regio(command).out


def test_all_frames(regio, discs, matches):
    truths = [discs(f"{radius}.tif", radius) for radius in (6, 12)]
    movie = np.stack([tifffile.imread("6.tif"), tifffile.imread("12.tif")])
    tifffile.imwrite("movie.tif", movie, imagej=True, metadata={"axes": "TYX"})
    regio("segment movie.tif -o m.png").assert_refused("--frame")
    assert regio("segment movie.tif -o m.png --frame all --csv t.csv").status == 0
    assert matches("m_t000.png", truths[0]) and matches("m_t001.png", truths[1])
    assert column("t.csv", "frame") == ["0", "0", "1", "1"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("*.tif -o out", "Nothing matches"),
        ("a.png b.png -o m.png", "folder"),
        ("a.png a_m.png -o {name}_m.png --force", "input"),
    ],
)
def test_a_batch_that_cannot_work_does_not_start(regio, discs, options, cause):
    discs("a.png"), discs("a_m.png"), discs("b.png")
    regio(f"segment {options}").assert_refused(cause)
    assert outputs(".") == ["a.png", "a_m.png", "b.png"]
