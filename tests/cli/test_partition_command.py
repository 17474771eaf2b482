"""``regio partition``, from files to files."""

import csv
import json
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import PIL.Image
import pytest
import tifffile
import trimesh
import zarr
from synthetic import organs, phases

from regio import io, read

AFFINE = np.diag([2.0, 2.0, 2.0, 1.0])


def save(path, array, affine=AFFINE):
    volume = nibabel.Nifti1Image(array, affine)
    volume.header.set_xyzt_units("mm")
    volume.to_filename(path)


def rows(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def rock(regio):
    image, truth = phases((90, 100))
    tifffile.imwrite("rock.tif", image)
    return truth


@pytest.fixture
def scan(regio):
    """A volume, and strokes as 3D Slicer saves them, with names that would do harm as they are."""
    image, truth, seeds = organs((36, 40, 44))
    save("ct.nii.gz", image)
    io.write("strokes.seg.nrrd", seeds, read("ct.nii.gz").geometry)
    names = ["background", "../Leber ü", "=1+1", "spleen"]
    lines = [f"Segment{i}_Name:={name}\nSegment{i}_LabelValue:={i + 1}" for i, name in enumerate(names)]
    added = "\n".join(["", *lines, "Segment3_Color:=1 0 0.2\n\n"]).encode()
    Path("strokes.seg.nrrd").write_bytes(Path("strokes.seg.nrrd").read_bytes().replace(b"\n\n", added, 1))
    return truth


def test_phases_with_every_output_and_a_report_that_repeats_them(regio, rock):
    outputs = "--csv f.csv --overlay o.png --contours c.geojson --report r.json"
    ran = regio(f"partition rock.tif -o p.tif --regions 3 --names pore,clay,quartz {outputs}")
    regions = tifffile.imread("p.tif")
    assert ran.status == 0 and "clay" in ran.out and (regions == rock).mean() > 0.98
    assert [row["name"] for row in rows("f.csv")] == ["pore", "clay", "quartz"]
    assert [float(row["fraction"]) for row in rows("f.csv")] == pytest.approx(
        [(regions == k).mean() for k in (1, 2, 3)]
    )
    features = json.loads(Path("c.geojson").read_text())["features"]
    assert {feature["properties"]["classification"]["name"] for feature in features} == {
        "pore",
        "clay",
        "quartz",
    }
    shown = np.asarray(PIL.Image.open("o.png"))
    assert all(
        (shown == colour).all(axis=2).any() for colour in ((0, 114, 178), (230, 159, 0), (0, 158, 115))
    )
    assert regio("partition rock.tif -o again.seg.nrrd --settings r.json").status == 0
    assert np.array_equal(nrrd.read("again.seg.nrrd")[0][..., 0].T, regions)
    regio("segment rock.tif -o m.tif --settings r.json").assert_refused("regio partition")


def test_segments_keep_their_names_and_colours_and_each_gets_a_mesh(regio, scan):
    line = "partition ct.nii.gz -o organs.seg.nrrd --seeds strokes.seg.nrrd --mesh organs/{region}.stl"
    assert regio(line, "--csv", "f.csv").status == 0
    found = io.read_regions("organs.seg.nrrd", read("ct.nii.gz"))
    assert (found["seeds"] == scan).mean() > 0.99
    assert found["names"][2] == "../Leber ü" and found["colours"][4] == (255, 0, 51)
    assert {path.name for path in Path("organs").iterdir()} == {
        "background.stl",
        "Leber_ü.stl",
        "1_1.stl",
        "spleen.stl",
    }
    table = rows("f.csv")
    assert table[2]["name"] == "'=1+1" and float(table[3]["mL"]) == pytest.approx(
        (found["seeds"] == 4).sum() * 0.008
    )
    assert trimesh.load("organs/Leber_ü.stl").volume / 1000 == pytest.approx(float(table[1]["mL"]), rel=0.08)
    Path("organs/spleen.stl").write_text("mine")
    regio(
        "partition ct.nii.gz -o other.nii --seeds strokes.seg.nrrd --mesh organs/{region}.stl"
    ).assert_refused("--force")
    assert Path("organs/spleen.stl").read_text() == "mine" and not Path("other.nii").exists()


def test_a_batch_resumes_with_its_meshes_and_one_table(regio):
    for seed, name in enumerate("ab"):
        save(f"{name}.nii", phases((20, 22, 24), seed=seed)[0])
    line = "partition *.nii -o out/ --regions 3 --mesh meshes/ --csv all.csv"
    assert "2 segmented" in regio(line).out and len(rows("all.csv")) == 6
    Path("meshes/b_2.stl").unlink()
    assert "1 segmented, 1 skipped, 0 failed" in regio(line).out
    assert len([*Path("meshes").iterdir()]) == len(rows("all.csv")) == 6


def test_files_are_channels_whichever_way_their_axes_run(regio):
    _, truth = phases((24, 26, 28))
    rng, flipped = (
        np.random.default_rng(0),
        AFFINE @ [[0, 1, 0, 0], [-1, 0, 0, 25], [0, 0, 1, 0], [0, 0, 0, 1]],
    )
    save("t1.nii", rng.normal(truth > 1, 0.1))
    save("flair.nii", rng.normal(500.0 * (truth > 2), 50)[:, ::-1].swapaxes(0, 1), flipped)
    assert (
        regio("partition t1.nii --add-channel flair.nii -o out.nii --regions 3 --report r.json").status == 0
    )
    assert (nibabel.load("out.nii").get_fdata() == truth).mean() > 0.99
    regio("partition t1.nii -o b.nii --settings r.json").assert_refused("--add-channel")
    regio("partition t1.nii --add-channel flair.nii -o flair.nii --regions 3 --force").assert_refused("input")
    save("moved.nii", rng.normal(truth), AFFINE + 9 * np.eye(4, k=3))
    regio("partition t1.nii --add-channel moved.nii -o b.nii --regions 3").assert_refused("another grid")


def test_strokes_in_colours_and_their_correction(regio):
    image, truth, seeds = organs((130, 140))
    tifffile.imwrite("in.tif", image)
    paints = np.array(
        [(0, 0, 0, 0), (255, 0, 0, 255), (255, 255, 0, 255), (0, 200, 0, 255), (0, 0, 255, 255)], np.uint8
    )
    PIL.Image.fromarray(paints[seeds]).save("strokes.png")
    assert regio("partition in.tif -o first.png --seeds strokes.png").status == 0
    assert (np.asarray(PIL.Image.open("first.png")) == truth).mean() > 0.99
    tifffile.imwrite("wrong.tif", np.where(truth == 4, 1, truth).astype(np.uint8))
    assert regio("partition in.tif -o second.tif --seeds strokes.png --init wrong.tif").status == 0
    assert (tifffile.imread("second.tif") == truth).mean() > 0.995


def test_a_time_series_is_one_stack(regio):
    images, truths = zip(*(phases((50, 60), seed=seed) for seed in range(3)), strict=True)
    tifffile.imwrite("in.tif", np.stack(images), imagej=True, metadata={"axes": "TYX"})
    assert regio("partition in.tif -o out.tif --regions 3 --csv f.csv").status == 0
    assert (tifffile.imread("out.tif") == truths).mean() > 0.98
    assert [row["frame"] for row in rows("f.csv")] == [*"000111222"]


def test_in_chunks(regio, monkeypatch):
    monkeypatch.setattr("regio.cli.large.is_asked_for", lambda *_: True)
    image, truth = phases((400, 420))
    tifffile.imwrite("in.tif", image, tile=(128, 128))
    with pytest.importorskip("dask").config.set({"regio.block-voxels": 2**17}):
        assert regio("partition in.tif -o out.zarr --regions 3 --csv f.csv --report r.json").status == 0
    regions = zarr.open("out.zarr")["0"][...]
    assert (regions == truth).mean() > 0.98 and int(rows("f.csv")[1]["voxels"]) == (regions == 2).sum()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "--regions K"),
        ("--regions 300", "255"),
        ("--regions 3 --mesh a.stl", "{region}"),
        ("--regions 3 --names a,b", "3 regions"),
    ],
)
def test_refusals_write_nothing(regio, rock, options, words):
    regio(f"partition rock.tif -o out.tif {options}").assert_refused(words)
    assert not Path("out.tif").exists()
