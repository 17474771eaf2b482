import csv
import shutil
from pathlib import Path

import nrrd
import numpy as np
import pytest
import tifffile

from regio import read, write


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


@pytest.mark.parametrize("force", [(), ("--force",)])
def test_an_input_that_now_fails_keeps_its_rows(regio, discs, done, force):
    table = Path("out/all.csv").read_text()
    Path("a.png").write_bytes(b"")
    discs("c.png")
    regio(done, *force).assert_refused("a.png", "keeps its earlier rows")
    assert Path("out/all.csv").read_text().startswith(table)
    assert column("out/all.csv", "file") == ["a.png", "a.png", "b.png", "b.png", "c.png", "c.png"]


@pytest.mark.parametrize("edited", ["a.png", "out/a.png"])
def test_an_edited_input_or_mask_keeps_its_rows(regio, discs, done, edited):
    table = Path("out/all.csv").read_text()
    discs(edited, radius=5)
    for _ in range(2):
        assert "1 skipped, 1 failed" in regio(done).out
        assert Path("out/all.csv").read_text() == table


def test_kept_rows_stay_numbers_and_text(regio, discs):
    discs("=a.png"), discs("b.png")
    for name in ("=a", "b"):
        np.save(f"{name}.npy", read(f"{name}.png").array - 500.0)
    command = "segment *.npy -o out --csv all.csv"
    assert regio(command).status == 0
    table = Path("all.csv").read_text()
    assert "'=a.npy" in table and ",-3" in table
    Path("=a.npy").write_bytes(b"")
    assert regio(command).status == 1
    assert Path("all.csv").read_text() == table


def test_rows_of_other_settings_are_not_mixed_in(regio, done):
    Path("a.png").write_bytes(b"")
    assert regio(done, "--force", "--smoothness", "3").status == 1
    assert set(column("out/all.csv", "file")) == {"b.png"}


def test_inputs_of_the_same_names_do_not_take_over_a_table(regio, discs):
    for plate, radius in (("one", 10), ("two", 7)):
        discs(f"{plate}/a.png", radius), discs(f"{plate}/b.png", radius)
    assert regio("segment one/*.png -o one_out --csv all.csv").status == 0
    regio("segment two/*.png -o two_out --csv all.csv").assert_refused("other inputs")


def copy_with_new_times(source, target):
    shutil.copytree(source, target, copy_function=shutil.copy)
    shutil.rmtree(source)


@pytest.mark.parametrize("move", [shutil.move, copy_with_new_times])
def test_a_batch_resumes_after_its_folder_has_moved(regio, discs, monkeypatch, tmp_path, move):
    discs("old/in/a.png")
    write("old/in/b.zarr", read("old/in/a.png"))
    command = "segment in/* -o out --csv all.csv"
    monkeypatch.chdir("old")
    assert regio(command).status == 0
    monkeypatch.chdir(tmp_path)
    move("old", "new")
    discs("new/in/c.png")
    monkeypatch.chdir("new")
    assert "1 segmented, 2 skipped, 0 failed" in regio(command).out
    assert column("all.csv", "file")[::2] == ["a.png", "b.zarr", "c.png"]
    write("in/b.zarr", read("in/a.png").array[::-1])
    assert "2 skipped, 1 failed" in regio(command).out


@pytest.mark.parametrize("axes", [(), ("--axes", "TYX")])
def test_all_pages_of_a_file_that_names_no_axes(regio, discs, matches, axes):
    truths = [discs(f"{radius}.tif", radius) for radius in (6, 12)]
    tifffile.imwrite("pages.tif", [tifffile.imread("6.tif"), tifffile.imread("12.tif")], metadata=None)
    assert regio("segment pages.tif -o m.png --frame all", *axes).status == 0
    assert matches("m_t000.png", truths[0]) and matches("m_t001.png", truths[1])
    assert f"axes:        {'T' if axes else 'Z'}YX" in regio("info pages.tif", *axes).out
