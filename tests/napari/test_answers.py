"""From a mask to a count, a table or a time series."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import tifffile

import regio
from regio.cli import main
from tests.napari.scenes import DISCS, LEFT, RIGHT, SHAPE, ball, dice, noisy

PAIR = ball(SHAPE, (48, 40), 20) | ball(SHAPE, (48, 76), 20)
AT_EDGE = ball(SHAPE, (48, 150), 20)
MOVING = np.array([ball(SHAPE, (30, 25 + 14 * t), 13) for t in range(4)])
MOVIE = noisy(MOVING | ball(SHAPE, (70, 130), 13))


def test_objects_are_split_counted_and_saved_as_the_command_would(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("in.tif", noisy(PAIR | AT_EDGE))
    user.viewer.add_image(tifffile.imread("in.tif"))
    counting = user.panel.counting
    assert not counting.isVisible()
    user.click(user.panel.segment)
    user.click(user.panel.count)
    assert counting.count.text() == "2 objects"
    user.click(counting.fields["split"])
    assert counting.count.text() == "3 objects"
    user.click(counting.fields["drop_border"])
    assert counting.table.model().rowCount() == user.layer("objects").data.max() == 2
    for what, name in (("table", "t.csv"), ("objects", "o.tif"), ("settings", "s.json")):
        user.widget.save(what, name)
    with open("t.csv", newline="") as file:  # noqa: PTH123
        assert [float(row["centroid_x"]) for row in csv.DictReader(file)] == pytest.approx([40, 76], abs=1)
    assert main(["segment", "in.tif", "-o", "m.tif", "--labels", "l.tif", "--settings", "s.json"]) == 0
    np.testing.assert_array_equal(tifffile.imread("l.tif"), tifffile.imread("o.tif"))
    user.click(user.panel.count)
    assert user.layer("objects") is None and user.layer("mask").visible


def test_another_reading_can_be_chosen_and_left(user, monkeypatch):
    def offering_dark(image, **arguments):
        for step in regio.iterate(image, **arguments):
            result = replace(step.result(), alternatives=({"foreground": "dark", "objects": "large"},))
            yield replace(step, _build=lambda result=result: result)

    monkeypatch.setattr("regio.napari.history.iterate", offering_dark)
    user.viewer.add_image(DISCS)
    readings = user.panel.readings
    assert not readings.isVisible()
    user.click(user.panel.segment)
    for text, truth in (("dark, large objects", ~(LEFT | RIGHT)), ("the automatic choice", LEFT | RIGHT)):
        readings.activated.emit(readings.findText(text))
        user.wait()
        assert dice(user.mask, truth) > 0.9


def test_ct_has_windows_and_takes_an_intensity_range(user):
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    chooser, advanced = user.panel.chooser, user.panel.advanced
    user.viewer.add_image(DISCS)
    assert not chooser.ct_window.isVisible()
    values = np.random.default_rng(0).normal(-1000 + 1040 * LEFT + 1800 * RIGHT, 10).astype(np.int16)
    layer = user.viewer.add_image(values)
    user.choose(chooser.ct_window, "lung")
    assert chooser.ct_window.isVisible() and layer.contrast_limits == [-1350, 150]
    user.click(user.panel.segment)
    user.click(user.panel.fold)
    QTest.keyClicks(advanced.low, "3x00")
    QTest.keyClick(advanced.low, Qt.Key.Key_Return)
    user.wait()
    assert dice(user.mask, RIGHT) > 0.9


def test_a_stroke_on_one_frame_follows_its_object_both_ways(user, tmp_path):
    from regio.napari.files import read_layers

    metadata = {"axes": "TYX", "unit": "um"}
    tifffile.imwrite(tmp_path / "movie.tif", MOVIE, imagej=True, resolution=(2, 2), metadata=metadata)
    ((data, options, _),) = read_layers(tmp_path / "movie.tif")
    user.viewer.add_image(data, **options)
    user.viewer.dims.set_current_step(0, 1)
    user.draw("object", (1, 30, 33), (1, 30, 45))
    assert user.mask.any(axis=(1, 2)).tolist() == [False, True, False, False]
    user.viewer.dims.set_current_step(0, 3)
    assert not user.layer("strokes").visible
    user.click(user.panel.all_frames)
    assert min(map(dice, user.mask, MOVING)) > 0.9
    user.click(user.panel.count)
    assert user.widget.target.objects.table["frame"] == [0, 1, 2, 3]
    user.widget.save("mask", tmp_path / "mask.tif")
    header = regio.io.describe(tmp_path / "mask.tif")
    assert (header.axes, header.frames, header.spacing) == ("TYX", 4, (0.5, 0.5))
    user.click(user.panel.tools["background"])
    assert user.viewer.dims.current_step[0] == 1 and user.layer("strokes").visible


@pytest.mark.parametrize("how", ["label", "tick", "fourth axis"])
def test_a_first_axis_of_time_is_not_solved_as_a_volume(user, calls, how):
    movie = np.repeat(MOVIE[:, None], 2, axis=1) if how == "fourth axis" else MOVIE
    user.viewer.add_image(movie, axis_labels=("time", "y", "x") if how == "label" else None)
    if how == "tick":
        user.click(user.panel.chooser.is_time)
    user.click(user.panel.segment)
    assert calls[0]["image"].array.shape == movie.shape[1:]
    user.click(user.panel.all_frames)
    assert dice(user.mask, movie > 115) > 0.9
