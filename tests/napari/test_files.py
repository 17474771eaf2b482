"""Opening files and samples, and saving what the command can use."""

import subprocess
import sys

import nibabel
import numpy as np
import pytest

import regio
from tests.napari.scenes import AROUND_LEFT, DISCS, LEFT, ON_LEFT, RIGHT, ball, dice, noisy

BALL = ball((48, 56, 15), (18, 34, 7), 12, spacing=(1, 1, 3))
AFFINE = np.array([[0.5, 0, 0, -20], [0, 0.5, 0, 11], [0, 0, 1.5, 300], [0, 0, 0, 1]])


@pytest.fixture
def scan(tmp_path):
    nibabel.save(nibabel.Nifti1Image(noisy(BALL), AFFINE), tmp_path / "scan.nii.gz")
    return tmp_path / "scan.nii.gz"


def repeated(folder, *arguments):
    """Return the mask that the command makes with the saved settings."""
    from typer.testing import CliRunner

    from regio.cli.app import app

    command = ["segment", *arguments, "--settings", folder / "settings.json", "-o", folder / "again.tif"]
    run = CliRunner().invoke(app, [str(word) for word in command], catch_exceptions=False)
    assert run.exit_code == 0, run.output
    return regio.read(folder / "again.tif").array > 0


def test_view_shows_axial_slices_and_the_mask_is_saved_on_the_scans_grid(notices, scan, monkeypatch):
    import napari

    from regio.napari import view
    from tests.napari.driving import User

    monkeypatch.setattr(napari, "run", lambda: None)
    view(scan)
    viewer = napari.current_viewer()
    try:
        user = User(viewer, viewer.window.dock_widgets["Segment (regio)"])
        assert viewer.dims.order == (2, 1, 0)
        assert viewer.scene.camera.orientation2d == ("up", "left")
        user.draw("object", (14, 34, 7), (22, 34, 7))
        user.widget.save("mask", scan.with_name("mask.nii.gz"))
    finally:
        viewer.close()
    saved = nibabel.load(scan.with_name("mask.nii.gz"))
    np.testing.assert_allclose(saved.affine, AFFINE)
    assert dice(saved.get_fdata() > 0, BALL) > 0.9


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_view_without_a_display_says_so(scan, monkeypatch):
    from regio.napari import view

    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(regio.InputError, match="no display"):
        view(scan)


def test_importing_the_plugin_loads_no_qt():
    code = "import sys, regio.napari.launch; print(sorted({'napari', 'qtpy', 'PySide6'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(("key", "shape"), [("coins", (303, 384)), ("coffee", (400, 600, 3))])
def test_napari_lists_the_samples(user, key, shape):
    (layer,) = user.viewer.open_sample("regio", key)
    assert layer.data.shape == shape
    assert user.panel.chooser.layer == layer


def test_the_save_button_suggests_a_format_that_keeps_the_geometry(user, scan, monkeypatch):
    monkeypatch.setattr("qtpy.QtWidgets.QFileDialog.getSaveFileName", lambda _, title, path: (path, ""))
    user.viewer.open(scan, plugin="regio")
    user.click(user.panel.segment)
    user.click(user.panel.saves["mask"])
    saved = regio.read(scan.with_name("scan_mask.nii.gz"))
    np.testing.assert_allclose(saved.affine, AFFINE)
    np.testing.assert_array_equal(saved.array > 0, user.mask)


@pytest.mark.parametrize("what", ["mask", "settings"])
def test_saving_over_the_image_is_refused(user, notices, tmp_path, what):
    regio.write(path := tmp_path / "discs.png", regio.Image(DISCS, "YX"))
    before = path.read_bytes()
    user.viewer.open(path, plugin="napari")
    user.click(user.panel.segment)
    user.widget.save(what, path)
    assert "would change the input" in notices.pop()[1]
    assert path.read_bytes() == before


def test_the_command_repeats_a_box_on_a_scaled_layer_without_the_corrections(user, notices, tmp_path):
    regio.write(tmp_path / "discs.png", regio.Image(DISCS, "YX"))
    user.viewer.add_image(DISCS, scale=(2, 1))
    user.draw("box", *AROUND_LEFT)
    expected = user.mask
    user.draw("background", *ON_LEFT)
    user.widget.save("settings", tmp_path / "settings.json")
    assert notices[-1][1].endswith("--settings settings.json")
    np.testing.assert_array_equal(repeated(tmp_path, tmp_path / "discs.png"), expected)


def test_the_command_repeats_saved_strokes(user, notices, tmp_path):
    regio.write(tmp_path / "discs.png", regio.Image(DISCS, "YX"))
    user.viewer.add_image(DISCS)
    user.draw("object", *ON_LEFT)
    user.widget.save("strokes", tmp_path / "strokes.png")
    user.widget.save("settings", tmp_path / "settings.json")
    assert "--seeds" in notices[-1][1]
    again = repeated(tmp_path, tmp_path / "discs.png", "--seeds", tmp_path / "strokes.png")
    np.testing.assert_array_equal(again, user.mask)


def test_channels_count_together_or_one_alone(user, tmp_path):
    from regio.napari.files import read_layers

    path = tmp_path / "stains.ome.tif"
    regio.write(path, regio.Image(np.stack([noisy(LEFT), noisy(RIGHT)[::-1]]), "CYX", 0))
    for data, options, _ in read_layers(path):
        user.viewer.add_image(data, **options)
    user.choose(user.panel.chooser.names, "stains channel 1")
    user.click(user.panel.segment)
    np.testing.assert_array_equal(user.mask, regio.segment(regio.read(path)).mask)
    user.click(user.panel.chooser.all_channels)
    assert dice(user.mask, RIGHT) > 0.9
    user.widget.save("settings", tmp_path / "settings.json")
    np.testing.assert_array_equal(repeated(tmp_path, path), user.mask)
