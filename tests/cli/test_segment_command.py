import csv
import errno
import json
import os
import signal
from pathlib import Path

import nibabel as nib
import numpy as np
import PIL.Image
import pytest
import tifffile

from regio.cli.outputs import Products

LEFT = np.arange(80) < 40


def files():
    return sorted(str(path) for path in Path().rglob("*"))


def test_every_output_of_an_image(regio, discs, matches):
    truth = discs()
    ran = regio(
        "segment in.png -o new/m.png --overlay o.png --membership u.tif --labels l.tif --split --cutout c.png"
        " --contours c.geojson --csv t.csv --report r.json --spacing 0.5,0.5 --units um"
    )
    assert ran.status == 0
    assert matches("new/m.png", truth)
    voxels = int((tifffile.imread("l.tif") > 0).sum())
    (line,) = ran.out.splitlines()
    assert f"{voxels / 4:.4g} um^2" in line and "2 objects" in line and "converged" in line
    assert tifffile.imread("u.tif").dtype == np.float32
    assert len(json.loads(Path("c.geojson").read_text())["features"]) == 2
    rows = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert [float(row["centroid_x"]) for row in rows] == pytest.approx([10, 28], abs=0.1)
    assert {(row["file"], row["unit"]) for row in rows} == {("in.png", "um")}
    assert json.loads(Path("r.json").read_text())["measurements"]["area"] == voxels / 4
    with PIL.Image.open("c.png") as cutout, PIL.Image.open("o.png") as overlay:
        assert (cutout.mode, overlay.mode) == ("RGBA", "RGB")


def test_a_volume_gives_a_mask_and_mesh_in_world_space(regio):
    trimesh = pytest.importorskip("trimesh", reason="needs regio[mesh]")
    affine = np.array([[-1, 0, 0, 50], [0, 1, 0, -20], [0, 0, 2, 7], [0, 0, 0, 1.0]])
    ball = np.linalg.norm((np.indices((30, 32, 16)).T - (12, 18, 8)) * (1, 1, 2), axis=-1).T < 9
    nib.Nifti1Image(np.random.default_rng(0).normal(100.0 * ball, 5), affine).to_filename("in.nii.gz")
    assert regio("segment in.nii.gz -o m.nii.gz --mesh m.stl --overlay o.png").status == 0
    np.testing.assert_allclose(nib.load("m.nii.gz").affine, affine)
    solid = trimesh.load_mesh("m.stl")
    assert solid.is_volume
    np.testing.assert_allclose(solid.center_mass, (38, -2, 23), atol=0.3)


@pytest.mark.parametrize(
    "prompt",
    [
        "--box 8:40,:36",
        "--point 24,20",
        "--point 24,20 --background-point 2,2",
        "--seeds dot.png",
        "--roi left.png",
        "--init dot.png --connected",
    ],
)
def test_prompts_choose_the_left_disc(regio, discs, matches, prompt):
    truth = discs()
    PIL.Image.fromarray(np.broadcast_to(LEFT, truth.shape)).save("left.png")
    PIL.Image.fromarray(np.pad(np.ones((7, 7), bool), ((21, 20), (17, 56)))).save("dot.png")
    assert regio(f"segment in.png -o m.png {prompt}").status == 0
    assert matches("m.png", truth & LEFT)


@pytest.mark.parametrize("option", ["--foreground dark", "--range=-5:120", "--range :120"])
def test_the_dark_side_can_be_the_object(regio, discs, matches, option):
    truth = discs()
    assert regio(f"segment in.png -o m.png {option}").status == 0
    assert matches("m.png", ~truth)


@pytest.mark.parametrize("axis", [0, 2])
def test_the_channels_of_a_bare_array_can_be_named(regio, discs, matches, axis):
    truth = discs()
    np.save("in.npy", np.random.default_rng(0).normal(np.stack([truth, ~truth], axis), 0.05))
    assert regio(f"segment in.npy -o m.png --channel-axis {axis}").status == 0
    assert matches("m.png", truth)


def test_a_prior_can_come_from_a_file(regio, discs, matches):
    truth = discs()
    np.save("prior.npy", np.broadcast_to(np.where(LEFT, 0, 1e4), truth.shape))
    assert regio("segment in.png -o m.png --prior prior.npy --edges none").status == 0
    assert matches("m.png", truth & LEFT)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("missing.png -o m.png", ["missing.png", "does not exist"]),
        ("in.png", ["--output"]),
        ("in.png -o m.jpg", ["lossy"]),
        ("in.png -o m.png --overlay o.pdf", [".png"]),
        ("in.png -o m.png --overlay ./m.png", ["Two outputs"]),
        ("in.png -o m.png --cutout c.png --mesh m.stl", ["mesh"]),
        ("in.png -o m.png --box 1,2,3,4", ["--box", "40:300"]),
        ("in.png -o m.png --range 5", ["--range"]),
        ("in.png -o m.png --point 60,20", ["Y from 0 to 47"]),
        ("in.png -o m.png --spacing 0,1", ["positive"]),
        ("in.png -o m.png --model parzen --order 1", ["--order", "Parzen"]),
        ("in.png -o m.png --model snake", ["gaussian"]),
        ("in.png -o m.png --smoothness=-1", ["--smoothness"]),
        ("in.png -o m.png --window wide", ["window"]),
        ("in.png -o m.png --colour red", ["--colour"]),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(regio, discs, options, words):
    discs()
    regio(f"segment {options}").assert_refused(*words)
    assert files() == ["in.png"]


def test_outputs_are_replaced_only_with_force(regio, discs):
    discs()
    Path("t.csv").write_text("mine")
    regio("segment in.png -o m.png --csv t.csv").assert_refused("t.csv", "--force")
    assert files() == ["in.png", "t.csv"]
    assert regio("segment in.png -o m.png --csv t.csv --force").status == 0
    assert Path("t.csv").read_text().startswith("file,label")


@pytest.mark.parametrize(
    "options",
    ["-o in.png", "-o link.png", "-o m.png --overlay sub/../in.png", "-o ./"]
    + [f"-o other.png --{prompt} other.png" for prompt in ("seeds", "roi", "init")],
)
def test_no_input_is_ever_overwritten(regio, discs, options):
    discs(), discs("other.png")
    Path("link.png").hardlink_to("in.png")
    before = Path("in.png").read_bytes()
    regio(f"segment in.png --force {options}").assert_refused("input")
    assert Path("in.png").read_bytes() == Path("other.png").read_bytes() == before


def full_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    ("mishap", "status"),
    [
        (full_disk, 1),
        (lambda: signal.raise_signal(signal.SIGINT), 130),
        (lambda: signal.raise_signal(signal.SIGTERM), 143),
    ],
)
def test_a_run_that_ends_while_writing_leaves_no_output(regio, discs, monkeypatch, mishap, status):
    discs()
    monkeypatch.setattr(Products, "rows", lambda *_: mishap())
    # A shell starts its background jobs with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        ended = regio("segment in.png -o m.png --overlay o.png --csv t.csv").status
    except SystemExit as stop:
        ended = stop.code
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert ended == status
    assert files() == ["in.png"]


def test_a_flat_image_gives_empty_outputs_and_a_warning(regio):
    PIL.Image.new("L", (20, 20), 7).save("in.png")
    ran = regio("segment in.png -o m.png --csv t.csv --contours c.svg --cutout c.png --report r.json --split")
    assert ran.status == 0
    assert "0 pixels" in ran.out and "Warning: " in ran.err
    assert len(Path("t.csv").read_text().splitlines()) == 1


def test_a_file_name_stays_text_on_the_terminal(regio, discs):
    discs("[red]\x1b[2J\n.png")
    ran = regio("segment -o m.png", "[red]\x1b[2J\n.png")
    assert ran.out.startswith("[red]\\x1b[2J\\n.png -> m.png")
