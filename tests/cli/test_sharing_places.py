"""Outputs that lie in one another, and runs that write to the same place."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import zarr

from regio import read, write
from regio.cli.outputs import Products


def label_names(path="m.zarr"):
    return zarr.open_group(f"{path}/labels", mode="r").attrs["labels"]


@pytest.mark.parametrize("name", ["parts", "parts.zarr"])
def test_outputs_inside_the_mask_are_kept_and_listed(regio, discs, name):
    truth = discs()
    assert regio(f"segment in.png -o m.zarr --labels m.zarr/labels/{name} --csv m.zarr/t.csv").status == 0
    assert read(f"m.zarr/labels/{name}").array[24, [20, 56]].tolist() == [1, 2]
    assert (read("m.zarr").array != truth).mean() < 0.01
    assert len(Path("m.zarr/t.csv").read_text().splitlines()) == 3
    assert label_names() == [name]
    assert sorted(path.name for path in Path().iterdir()) == ["in.png", "m.zarr"]


def test_the_mask_may_lie_in_another_output(regio, discs):
    discs()
    assert regio("segment in.png -o u.zarr/labels/mask --membership u.zarr").status == 0
    assert (read("u.zarr").array.dtype, label_names("u.zarr")) == ("float32", ["mask"])


def test_a_replaced_zarr_keeps_what_was_put_in_it(regio, discs):
    truth = discs()
    assert regio("segment in.png -o m.zarr --labels m.zarr/labels/a --csv m.zarr/tables/t.csv").status == 0
    write("m.zarr/labels/mine", ~truth)
    assert label_names() == ["a", "mine"]
    assert regio("segment in.png -o m.zarr --labels m.zarr/labels/a --point 24,20 --force").status == 0
    assert label_names() == ["a", "mine"] and Path("m.zarr/tables/t.csv").exists()
    assert read("m.zarr/labels/a").array.max() == 1
    assert (read("m.zarr/labels/mine").array == ~truth).all()


def test_a_batch_with_nested_outputs_is_skipped_when_done(regio, discs):
    discs("a.png"), discs("b.png")
    command = "segment *.png -o out/{name}.zarr --labels out/{name}.zarr/labels/parts"
    assert "2 segmented" in regio(command).out
    assert "2 skipped" in regio(command).out


def test_a_failure_leaves_no_nested_output(regio, discs, monkeypatch):
    discs()
    monkeypatch.setattr(Products, "rows", lambda *_: Path("absent").read_text())
    assert regio("segment in.png -o m.zarr --labels m.zarr/labels/a --csv m.zarr/t.csv").status == 1
    assert [path.name for path in Path().iterdir()] == ["in.png"]


@pytest.mark.parametrize("options", ["-o m.tif --csv m.tif/t.csv", "-o m.zarr --csv m.zarr/0/t.csv"])
def test_no_output_goes_into_the_data_of_another(regio, discs, options):
    discs()
    regio(f"segment in.png {options}").assert_refused("would lie in")


@contextmanager
def another_run(*outputs):
    """Hold outputs in a second process, and kill it afterwards."""
    script = (
        "import sys, pathlib; from regio.io.locks import claimed\n"
        "with claimed(map(pathlib.Path, sys.argv[1:])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, *outputs], **pipes) as process:
        assert process.stdout.readline()
        try:
            yield
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("options", "held"),
    [
        ("-o m.png --force", "m.png"),
        ("-o m.png --csv new/t.csv", "new/t.csv"),
        ("-o m.zarr/labels/a", "m.zarr"),
        ("-o out/", "out/in.png"),
        ("-o out/ --csv all.csv", "all.csv"),
    ],
)
def test_a_second_run_is_refused_until_the_first_has_gone(regio, discs, options, held):
    discs()
    with another_run(held):
        regio(f"segment in.png {options}").assert_refused("Another run", Path(held).name)
        assert not Path(held).exists()
    assert regio(f"segment in.png {options}").status == 0
    assert not list(Path().rglob("*.lock"))
