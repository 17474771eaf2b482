"""The command on images that do not fit: its formats, its limit on memory, and its interruption."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from synthetic import dice, noisy

import regio
from regio import Gaussian, Image, InputError
from regio.chunked.arrays import OnDisk
from regio.cli import main

SHAPE = (40, 60, 270)
IMAGE = (noisy(SHAPE, 0.2)[0] * 60 + 90).clip(0, 255).astype(np.uint8)
COMMAND = "segment in.zarr -o out.zarr --model gaussian"


@pytest.fixture(autouse=True)
def too_large(tmp_path, monkeypatch):
    """Work in a folder that holds in.zarr, on a machine whose memory cannot."""
    monkeypatch.chdir(tmp_path)
    regio.write("in.zarr", Image(IMAGE, "ZYX", spacing=(2.0, 2.0, 2.0), units="um"))
    monkeypatch.setattr("regio.io.limits.available_memory", lambda: 20 * IMAGE.size)


def stored(path):
    return regio.read(path, lazy=True).array.compute()


@pytest.mark.parametrize("source", ["in.zarr", "plain.zarr", "stack.tif", "slices"])
def test_a_large_input_goes_in_blocks_by_itself(source):
    zarr.save_array("plain.zarr", IMAGE)
    tifffile.imwrite("stack.tif", IMAGE, imagej=True, metadata={"axes": "ZYX"})
    Path("slices").mkdir()
    for z, plane in enumerate(IMAGE):
        tifffile.imwrite(f"slices/{z}.tif", plane)
    assert main(COMMAND.replace("in.zarr", source).split()) == 0
    assert dice(stored("out.zarr") > 0, regio.segment(IMAGE, model=Gaussian()).mask) >= 0.999
    assert not list(Path().glob(".regio*"))


def test_outputs_are_multiscale_labels_on_the_grid_of_the_input():
    roi = np.ones(SHAPE, bool)
    roi[:, :, 200:] = False
    regio.write("roi.zarr", roi)
    more = "--membership u.zarr --labels parts.zarr --report run.json --roi roi.zarr --point 19,28,127"
    assert main(f"{COMMAND} {more}".split()) == 0
    mask, group = stored("out.zarr"), zarr.open_group("out.zarr", mode="r")
    assert mask[19, 28, 127] and not mask[~roi].any()
    assert "image-label" in group.attrs and len(group.attrs["multiscales"][0]["datasets"]) == 2
    np.testing.assert_array_equal(group["1"], mask[::2, ::2, ::2])
    assert regio.read("out.zarr", lazy=True).spacing == (2.0, 2.0, 2.0)
    np.testing.assert_array_equal(stored("u.zarr") > 0.5, mask > 0)
    np.testing.assert_array_equal(stored("parts.zarr"), mask)
    assert json.loads(Path("run.json").read_text())["measurements"]["voxels"] == mask.sum()


def test_napari_opens_the_output_as_a_pyramid():
    readers = pytest.importorskip("napari_builtins.io", reason="needs napari: install regio[napari]")
    assert main(COMMAND.split()) == 0
    levels = readers.magic_imread("out.zarr")
    assert [level.shape for level in levels] == [SHAPE, (20, 30, 135)]
    np.testing.assert_array_equal(levels[0], stored("out.zarr"))


@pytest.mark.parametrize("stop_at", [0.02, 0.2, 0.5, 0.7, 0.95, "writing"])
def test_an_interrupted_command_resumes_at_the_block_where_it_stopped(monkeypatch, capsys, stop_at):

    written, write, stop = [], OnDisk.write, [None]

    def counted(store, place, values):
        if len(written) == stop[0]:
            raise KeyboardInterrupt
        write(store, place, values)
        written.append(place)

    def interrupt(path, *_):
        with pytest.raises(InputError, match="incomplete"):  # as a killed process would leave it
            regio.read(path)
        raise KeyboardInterrupt

    monkeypatch.setattr(OnDisk, "write", counted)
    command = f"{COMMAND} --window 12 --min-size 5 --workers 1".split()
    assert main([*command, "-o", "whole.zarr"]) == 0
    in_all = len(written)
    written.clear()
    with monkeypatch.context() as patch:
        stop[0] = None if stop_at == "writing" else round(stop_at * in_all)
        if stop_at == "writing":
            patch.setattr("regio.io.ome_zarr.finish_pyramid", interrupt)
        assert main(command) == 130
    assert not Path("out.zarr").exists()

    stop[0] = None
    assert main(command) == 0
    assert "going on" in capsys.readouterr().err
    assert in_all <= len(written) <= in_all + 2  # the block at work may have written two of its files
    np.testing.assert_array_equal(stored("out.zarr"), stored("whole.zarr"))


def test_other_settings_do_not_resume(monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("regio.io.ome_zarr.finish_pyramid", interrupt)
        assert main(COMMAND.split()) == 130
    assert main(f"{COMMAND} --foreground dark".split()) == 0
    assert "going on" not in capsys.readouterr().err
    assert stored("out.zarr").mean() > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o out.tif", "End that name in .zarr"),
        ("--mesh out.stl", "--mesh needs all of it at once"),
        ("--solver level-set", "level-set solver needs the whole image"),
        ("--max-memory plenty", "such as 2GB"),
        ("--max-memory 50MB", "too low"),
        ("--scheduler nonsense://127.0.0.1", "No Dask scheduler answers"),
    ],
)
def test_what_cannot_be_done_is_refused_in_one_line(capsys, options, message):
    assert main(f"{COMMAND} {options}".split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in Path().iterdir()] == ["in.zarr"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_the_whole_process_keeps_under_the_limit():
    zarr.save_array("big.zarr", np.tile(IMAGE, (5, 5, 1)))  # in memory, this takes over 700 MB
    script = (
        "import sys; from regio.cli import main; status = main(sys.argv[1:]);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(status)"
    )
    command = f"{COMMAND} --labels parts.zarr --max-memory 550MB".replace("in.zarr", "big.zarr").split()
    run = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True, check=True)
    assert 1024 * int(run.stdout.split()[-1]) < 550e6
    assert dice(stored("out.zarr") > 0, np.tile(noisy(SHAPE)[1], (5, 5, 1))) > 0.99


def test_prompts_and_nested_outputs_are_as_in_memory():
    seeds = np.zeros(SHAPE, np.uint16)
    seeds[19, 28, 125:129] = 65535
    np.save("seeds.npy", seeds)
    assert main(f"{COMMAND} --seeds seeds.npy --labels out.zarr/labels/parts".split()) == 0
    assert dice(stored("out.zarr") > 0, regio.segment(IMAGE, seeds=seeds > 0, model=Gaussian()).mask) > 0.99
    np.testing.assert_array_equal(stored("out.zarr/labels/parts"), stored("out.zarr"))
    assert not list(Path().glob(".regio*"))
