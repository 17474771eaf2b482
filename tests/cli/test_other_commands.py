import io
import logging
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile

from regio.cli import terminal


def modules_after(*args):
    code = "import sys; from regio.cli import main; assert main(sys.argv[1:]) == 0; print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", code, *args], capture_output=True, text=True, check=True)
    return set(ran.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("args", [["--help"], ["segment", "--help"]])
def test_help_imports_no_numerics(args):
    assert not modules_after(*args) & {"numpy", "scipy", "numba"}


def test_a_png_imports_no_other_format_and_no_plotting(tmp_path, discs):
    discs()
    paths = [str(tmp_path / name) for name in ("in.png", "m.png", "o.png")]
    loaded = modules_after("segment", paths[0], "-o", paths[1], "--overlay", paths[2])
    assert not loaded & {"matplotlib", "rich", "nibabel", "pydicom", "tifffile", "zarr", "dask", "trimesh"}


def test_info_gives_axes_spacing_and_frames(regio):
    metadata = {"axes": "TZYX", "spacing": 2.0, "unit": "um"}
    tifffile.imwrite(
        "a.tif", np.zeros((2, 5, 6, 7), np.uint8), imagej=True, resolution=(4, 4), metadata=metadata
    )
    ran = regio("info a.tif")
    assert ran.status == 0
    assert all(
        fact in ran.out for fact in ("TZYX", "2 x 5 x 6 x 7", "2 x 0.25 x 0.25 um", "Z,Y,X", "--frame")
    )
    regio("info b.tif").assert_refused("does not exist")


def test_the_demo_finds_the_coins_and_can_be_run_again(regio):
    assert regio("demo").status == 0
    with PIL.Image.open("regio-demo/coins_mask.png") as mask:
        assert 0.3 < (np.asarray(mask) > 0).mean() < 0.37
    assert Path("regio-demo/coins_overlay.png").is_file()
    assert regio("demo").status == 0


def test_view_says_what_to_install(regio, monkeypatch):
    monkeypatch.setitem(sys.modules, "napari", None)
    regio("view a.png").assert_refused("regio[napari]")


def test_compiling_is_announced_once(capsys):
    with terminal.notices():
        for kernel in "ab":
            logging.getLogger("regio.compile").info("compiling %s", kernel)
    assert capsys.readouterr().err.count("Compiling") == 1


def test_the_bar_shows_the_input_as_plain_text(monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "SECONDS_BEFORE_BAR", 0)
    with terminal.Progress(2) as progress:
        progress._timer.join()
        progress.begin("[bold]a.png")
        progress.show("segmenting", 0.5)
    assert "1/2 [bold]a.png: segmenting" in screen.getvalue() and "25%" in screen.getvalue()
