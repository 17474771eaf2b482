"""Any number of brushes, at a real window."""

import numpy as np
import PIL.Image
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from synthetic import ball, dice, organs, phases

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


def test_all_alike_are_found_in_other_images_and_in_a_folder(user, tmp_path):
    def scene(seed):
        truth = np.roll(ball((120, 120), 0.25, 0.1) | ball((120, 120), 0.7, 0.1), 20 * seed, axis=1)
        return np.random.default_rng(seed).normal(60 + 90 * truth, 8).astype(np.uint8), truth

    (first, truth), (second, other) = scene(0), scene(1)
    user.viewer.add_image(first)
    user.click(user.panel.many)
    regions = user.widget.regions
    user.click(regions.alike)
    assert not paint(user, 1, (30, 23), (30, 37)).any() and not regions.folder.isEnabled()
    assert (
        dice(paint(user, 2, (10, 60), (55, 115), (55, 5), (110, 20)) == 1, truth) > 0.9
    )  # the unpainted one too

    user.viewer.add_image(second)
    assert dice(settle(user) == 1, other) > 0.9 and regions.lesson.num_images == 1
    found = paint(user, 2, (110, 5), (110, 60))
    assert regions.lesson.num_images == 2 and regions.status.text().startswith("Learnt from 2 images.")

    regions.brushes.item(0).setText("cell")
    regions.save_model(tmp_path / "cells.regio")
    result = regio.partition(second, model=regio.load_model(tmp_path / "cells.regio"))
    assert np.array_equal(result.regions, found) and result.legend[1].name == "cell"

    (folder := tmp_path / "plate [1]").mkdir()
    PIL.Image.fromarray(second).save(folder / "a.png")
    (folder / "broken.png").write_bytes(b"no picture")
    regions.run(folder, tmp_path / "out")
    user.wait_until(lambda: not regions.batch.busy)
    assert (
        regions.progress.text().startswith("1 of 2 images are in out")
        and "broken.png" in regions.progress.text()
    )
    assert np.array_equal(regio.read(tmp_path / "out" / "a.png").array, found)
    assert "cell" in (tmp_path / "out" / "regions.csv").read_text("utf-8")

    user.click(regions.alike)  # one region is painted on this image, and that is no partition
    assert not settle(user).any() and regions.lesson is None
