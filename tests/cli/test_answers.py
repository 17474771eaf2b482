"""Objects, tables, clean-up, time series and pages."""

import csv
import json
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL.TiffImagePlugin import AppendingTiffWriter

from regio import io


def disc(centre, radius, shape=(120, 160)):
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1) <= radius


def shown(mask):
    return np.random.default_rng(0).normal(40 + 100 * np.array(mask), 4).astype(np.uint8)


def column(path, name, kind=float):
    with Path(path).open(newline="") as file:
        return [kind(row[name]) for row in csv.DictReader(file)]


def save_movie(name="movie.tif"):
    truths = np.array([disc((40, 30 + 15 * t), 12 + t) for t in range(3)])
    metadata = {"axes": "TYX", "unit": "um"}
    tifffile.imwrite(
        name, shown(truths | disc((95, 130), 12)), imagej=True, resolution=(2, 2), metadata=metadata
    )
    return truths


def test_the_least_size_holds_after_splitting(regio):
    tifffile.imwrite("a.tif", shown(disc((60, 60), 30) | disc((60, 97), 10)))
    assert regio("segment a.tif -o all.tif --split --csv all.csv").status == 0
    assert regio("segment a.tif -o m.tif --split --min-size 600 --csv t.csv").status == 0
    assert len(column("all.csv", "voxels")) == 2
    assert column("t.csv", "voxels") == pytest.approx([np.pi * 30**2], rel=0.03)


def test_one_channel_is_segmented_and_all_are_measured(regio):
    mask = disc((60, 60), 30)
    tifffile.imwrite("a.tif", [np.full(mask.shape, 7, np.uint8), shown(mask)], metadata={"axes": "CYX"})
    assert regio("segment a.tif -o m.tif --channel 1 --csv t.csv").status == 0
    assert column("t.csv", "mean_0") == [7]
    assert column("t.csv", "mean") == column("t.csv", "mean_1") == pytest.approx([139.5], abs=1)


def test_a_batch_sums_up_every_image_and_keeps_that_on_a_rerun(regio, discs):
    truth = discs("a.png")
    PIL.Image.new("L", (80, 48)).save("b.png")
    for outcome in ("2 segmented", "2 skipped"):
        assert outcome in regio("segment ?.png -o out/ --csv t.csv --summary s.csv").out
        assert column("s.csv", "file", str) == ["a.png", "b.png"]
        assert column("s.csv", "count") == [2, 0] and len(column("t.csv", "label")) == 2
        assert column("s.csv", "fraction") == pytest.approx([truth.mean(), 0], abs=0.01)


def test_clean_up_changes_the_mask_and_is_repeated_from_the_report(regio):
    ring = disc((60, 60), 30) & ~disc((60, 60), 15)
    tifffile.imwrite("a.tif", shown(ring | disc((60, 125), 12)))
    options = "--spacing 0.5,0.5 --units mm --keep-largest 1 --grow 2mm --fill-slices"
    assert regio(f"segment a.tif -o m.tif {options} --report r.json").status == 0
    assert regio("segment a.tif -o again.tif --settings r.json").status == 0
    assert ((tifffile.imread("m.tif") > 0) != disc((60, 60), 34)).sum() < 150
    np.testing.assert_array_equal(tifffile.imread("m.tif"), tifffile.imread("again.tif"))
    assert json.loads(Path("r.json").read_text())["clean_up"]["grow"] == "2mm"
    assert "left no object" in regio("segment a.tif -o none.tif --shrink 20").err


@pytest.mark.parametrize(
    ("option", "word"),
    [
        ("--grow 2mm", "spacing"),
        ("--shrink=-1", "--shrink"),
        ("--diameter big", "--diameter"),
        ("--keep-largest=-1", "--keep-largest"),
        ("--display lungs", "lung,"),
        ("--display 5:1", "--display"),
        ("--max-faces 2", "--max-faces"),
    ],
)
def test_a_wrong_option_is_refused_before_the_work(regio, discs, monkeypatch, option, word):
    discs()
    monkeypatch.delattr("regio.api.iterate")
    regio(f"segment in.png -o m.png {option}").assert_refused(word)


def test_an_overlay_takes_a_ct_window(regio):
    np.save("ct.npy", shown(disc((60, 60), 30)).astype(np.int16))
    assert regio("segment ct.npy -o m.npy --overlay o.png --display brain").status == 0
    assert np.median(np.asarray(PIL.Image.open("o.png"))[:40]) == pytest.approx(127, abs=4)


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif", ".nii.gz", ".nrrd", ".zarr"])
def test_a_time_series_gives_one_stack_that_can_be_measured_again(regio, suffix):
    truths = save_movie()
    ran = regio(
        f"segment movie.tif -o m{suffix} --point 40,30 --labels l{suffix} --csv t.csv --overlay o.png"
    )
    assert ran.status == 0 and "3 frames" in ran.out
    masks = io.Frames(f"m{suffix}")
    assert (len(masks), masks[0].spacing[:2], masks[0].units) == (3, (0.5, 0.5), "um")
    assert column("t.csv", "frame") == [0, 1, 2]
    assert column("t.csv", "voxels") == pytest.approx(truths.sum(axis=(1, 2)), rel=0.05)
    assert regio(f"measure movie.tif --labels l{suffix} --csv again.csv").status == 0
    measured = [line.rsplit(",", 4)[0] for line in Path("t.csv").read_text().splitlines()]  # less the reading
    assert Path("again.csv").read_text().splitlines() == measured


def test_time_series_share_the_tables_of_a_batch(regio):
    save_movie("a.tif"), save_movie("b.tif")
    for _ in range(2):
        assert regio("segment ?.tif -o out/ --summary s.csv").status == 0
        assert column("s.csv", "frame") == [0, 1, 2] * 2 and column("s.csv", "count") == [2] * 6


@pytest.mark.parametrize("outputs", ["-o m.png", "-o m.tif --contours c.svg"])
def test_an_output_that_holds_one_frame_is_refused(regio, outputs):
    save_movie()
    regio(f"segment movie.tif {outputs}").assert_refused("--frame all")


def test_measure_takes_labels_from_elsewhere_and_replaces_nothing(regio):
    save_movie()
    labels = 300.0 * disc((95, 130), 5) + 2 * disc((100, 20), 5)
    tifffile.imwrite("l.tif", labels.astype(np.float32))
    line = "measure movie.tif --labels l.tif --csv t.csv --summary s.csv"
    assert regio(line).status == 0
    assert column("t.csv", "label") == [2, 300] * 3
    assert column("t.csv", "mean") == pytest.approx([39.5, 139.5] * 3, abs=2)
    regio(line).assert_refused("--force")
    regio("measure movie.tif --labels l.tif --csv l.tif --force").assert_refused("input")
    tifffile.imwrite("soft.tif", (labels / 300).astype(np.float32))
    regio("measure movie.tif --labels soft.tif --csv u.csv").assert_refused("not a label image")


def test_pages_come_out_as_ink_in_their_order_with_their_dpi(regio):
    inks = [disc((30, 30 + 9 * n), 12, shape) for n, shape in enumerate([(64, 80), (90, 70), (64, 80)])]
    dpis = [(300, 300), (204, 196), (600, 600)]
    with AppendingTiffWriter("scan.tif", new=True) as file:
        for ink, dpi in zip(inks, dpis, strict=True):
            PIL.Image.fromarray(255 - shown(ink)).save(file, "TIFF", dpi=dpi)
            file.newFrame()
    assert regio("segment scan.tif -o out.tif --ink").status == 0
    with PIL.Image.open("out.tif") as pages:
        assert pages.n_frames == 3
        for number, (ink, dpi) in enumerate(zip(inks, dpis, strict=True)):
            pages.seek(number)
            assert (pages.mode, pages.info["compression"], pages.info["dpi"]) == ("1", "group4", dpi)
            assert (np.asarray(pages) == ink).sum() < 20
    PIL.Image.fromarray(255 - shown(inks[0])).save("page.jpg", dpi=(150, 150))
    assert regio("segment page.jpg -o page.png --ink").status == 0
    with PIL.Image.open("page.png") as page:
        assert page.mode == "1" and page.info["dpi"] == pytest.approx((150, 150), abs=0.1)
    regio("segment scan.tif -o out.png --ink").assert_refused("3 pages")
