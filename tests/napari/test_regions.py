"""Any number of brushes, at a real window."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from synthetic import ball, organs, phases

import regio


def settle(user):
    user.wait()
    user.wait_until(lambda: not user.widget.regions.solver.busy)
    return user.widget.regions.layers.get("mask").data


def paint(user, region, *points):
    brushes = user.widget.regions.brushes
    place = brushes.visualItemRect(brushes.item(region - 1)).center()
    QTest.mouseClick(brushes.viewport(), Qt.MouseButton.LeftButton, pos=place)
    user.draw(None, *points)
    return settle(user).copy()


def test_named_brushes_grow_regions_that_a_stroke_corrects(user, tmp_path):
    image, truth, _ = organs((130, 140))
    user.viewer.add_image(image)
    user.click(user.panel.many)
    regions = user.widget.regions
    user.click(regions.add)
    assert not paint(user, 1, (10, 10), (10, 130), (120, 130), (125, 10)).any()  # one region is no partition
    paint(user, 2, (45, 38), (45, 55))
    three = paint(user, 3, (75, 70), (75, 88))
    assert (three == np.where(truth == 4, 1, truth)).mean() > 0.99
    corrected = paint(user, 2, (103, 24), (103, 31))
    assert (corrected[truth == 4] == 2).mean() > 0.9
    assert np.array_equal(*(each[~ball(truth.shape, (0.8, 0.2), 0.16)] for each in (three, corrected)))
    user.undo()
    assert np.array_equal(settle(user), three)

    regions.brushes.item(2).setText("liver")
    regions.save(tmp_path / "out.seg.nrrd")
    saved = regio.io.read_regions(tmp_path / "out.seg.nrrd", regio.Geometry(truth.shape, "YX"))
    assert np.array_equal(saved["seeds"], three) and saved["names"][3] == "liver"


def test_phases_need_no_strokes(user):
    image, truth = phases((90, 100))
    user.viewer.add_image(image)
    user.click(user.panel.many)
    user.click(user.widget.regions.phases)
    assert (settle(user) == truth).mean() > 0.98 and user.widget.regions.brushes.count() == 3
