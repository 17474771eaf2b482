"""Kinds of image layer, and the other views of a result."""

import numpy as np
import pytest

import regio
from tests.napari.scenes import DISCS, LEFT, ON_LEFT, ON_RIGHT, RIGHT, ball, dice, noisy

BALL = ball((15, 48, 56), (7, 24, 28), 15, spacing=(3, 1, 1))


@pytest.fixture
def volume(user):
    layer = user.viewer.add_image(noisy(BALL), scale=(1.5, 0.5, 0.5), units="mm", name="ball")
    user.viewer.dims.set_current_step(0, 7)
    return layer


def test_a_stroke_on_one_slice_segments_the_volume_and_has_a_surface(user, volume, calls):
    user.draw("object", (7, 24, 20), (7, 24, 36))
    assert np.flatnonzero(user.layer("strokes").data.any(axis=(1, 2))).tolist() == [7]
    assert dice(user.mask, BALL) > 0.9
    assert (user.result.geometry.spacing, user.result.geometry.units) == ((1.5, 0.5, 0.5), "mm")
    user.viewer.dims.set_current_step(0, 3)
    user.wait()
    assert len(calls) == 1

    user.click(user.panel.views["surface"])
    surface = user.layer("surface")
    assert user.viewer.dims.ndisplay == 3
    np.testing.assert_array_equal(surface.vertices, regio.export.mesh(user.result, world=False).vertices)
    np.testing.assert_allclose(surface.extent.world.mean(axis=0), (10.5, 12, 14), atol=1)
    user.viewer.dims.ndisplay = 2
    assert user.layer("surface") is None
    assert user.layer("mask").visible
    assert not user.panel.views["surface"].isChecked()


def test_a_box_reaches_through_a_volume_until_a_second_slice_limits_it(user, volume):
    user.viewer.dims.set_current_step(0, 1)
    user.draw("box", (1, 5, 8), (1, 43, 48))
    assert user.result.settings["box"] == [[0, 15], [5, 44], [8, 49]]
    user.viewer.dims.set_current_step(0, 13)
    user.draw("box", (13, 10, 10), (13, 30, 30))
    assert user.result.settings["box"] == [[1, 14], [5, 44], [8, 49]]
    assert dice(user.mask, BALL) > 0.9


def test_strokes_and_mask_lie_on_a_transformed_layer_and_follow_it(user):
    layer = user.viewer.add_image(DISCS, scale=(2, 1), translate=(300, -40), rotate=30)
    user.draw("object", *ON_LEFT)
    assert user.layer("strokes").data[48, 42] == 1
    assert dice(user.mask, LEFT) > 0.9
    layer.scale, layer.translate = (1, 3), (7, 8)
    user.wait()
    np.testing.assert_allclose(user.result.geometry.spacing, (1, 3))
    for role in ("mask", "strokes"):
        np.testing.assert_allclose(user.layer(role).data_to_world((48, 42)), layer.data_to_world((48, 42)))


def test_colour_is_colour_and_transparency_is_never_object(user):
    picture = np.stack([DISCS, 255 - DISCS, np.full_like(DISCS, 90), 255 * ~RIGHT], axis=-1) / 255
    user.viewer.add_image(picture, rgb=True)
    user.click(user.panel.segment)
    assert user.result.settings["features"].startswith("lab")
    assert dice(user.mask, LEFT) > 0.9


def test_a_pyramid_is_segmented_at_the_level_that_fits_or_is_chosen(user, monkeypatch):
    dask = pytest.importorskip("dask.array")
    monkeypatch.setattr("regio.napari.source.INTERACTIVE_VOXELS", DISCS.size)
    levels = [dask.from_array(DISCS.repeat(2, 0).repeat(2, 1)), dask.from_array(DISCS)]
    layer = user.viewer.add_image(levels, multiscale=True, scale=(0.5, 0.5))
    user.draw("object", *np.multiply(ON_LEFT, 2))
    assert dice(user.mask, LEFT) > 0.9
    np.testing.assert_allclose(user.layer("mask").data_to_world((0, 0)), layer.data_to_world((0.5, 0.5)))
    user.choose(user.panel.chooser.levels, "192 x 320")
    user.click(user.panel.segment)
    assert user.mask.shape == (192, 320)


def test_the_chosen_layer_is_segmented_and_its_new_data_is_noticed(user):
    layer = user.viewer.add_image(noisy(RIGHT), name="right")
    user.viewer.add_image(noisy(LEFT), name="left")
    assert user.panel.chooser.names.currentText() == "left"
    user.choose(user.panel.chooser.names, "right")
    user.click(user.panel.segment)
    assert dice(user.mask, RIGHT) > 0.9
    layer.data = DISCS
    user.wait()
    assert dice(user.mask, LEFT | RIGHT) > 0.9
    layer.data = DISCS[:, :80]
    user.click(user.panel.segment)
    assert dice(user.mask, LEFT[:, :80]) > 0.9


def test_five_axes_are_refused_with_a_remedy(user, notices):
    user.viewer.add_image(np.zeros((2, 2, 5, 8, 8)))
    user.click(user.panel.segment)
    assert "Split Stack" in notices.pop()[1]


def test_views_come_on_request_follow_the_mask_and_go(user):
    user.viewer.add_image(DISCS)
    user.draw("object", *ON_LEFT)
    views = [user.panel.views[name] for name in ("membership", "scales", "densities")]
    for view in views:
        user.click(view)
    plot = user.widget.target.densities
    user.draw("object", *ON_RIGHT)
    np.testing.assert_array_equal(user.layer("membership").data, user.result.membership)
    scales = regio.select_scales(DISCS, user.result, features=user.result.settings["features"])
    np.testing.assert_array_equal(user.layer("scales").data, scales)
    assert user.panel.plot.isVisible()
    assert (user.widget.target.densities != plot).any()
    assert user.panel.chooser.names.count() == 1
    assert not user.panel.views["surface"].isVisible()
    for view in views:
        user.click(view)
    assert len(user.viewer.layers) == 3
    assert not user.panel.plot.isVisible()


def test_a_picked_point_gives_the_local_densities(user, monkeypatch):
    points, densities = [], regio.plot.densities
    monkeypatch.setattr(regio.plot, "densities", lambda *given: (points.append(given[2]), densities(*given)))
    user.viewer.add_image(DISCS)
    user.choose(user.panel.advanced.model, "Parzen")
    user.choose(user.panel.advanced.window_kind, "fixed")
    user.click(user.panel.segment)
    user.click(user.panel.views["densities"])
    user.draw("probe", (48, 64))
    user.draw("probe", (30, 100))
    assert points[0] is None
    np.testing.assert_allclose(points[-1], (30, 100), atol=0.5)
    assert len(user.layer("probe").data) == 1
