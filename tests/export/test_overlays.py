import matplotlib
import numpy as np
import pytest
from scipy import ndimage

from regio import Image
from regio.plot import overlay, render_overlay
from regio.plot.overlays import OUTLINE


def outlines(picture):
    """Return the bounding box of each drawn outline, from left to right."""
    drawn, _ = ndimage.label((picture == OUTLINE).all(axis=-1), np.ones((3, 3)))
    return sorted(ndimage.find_objects(drawn), key=lambda box: box[1].start)


def test_a_small_image_is_enlarged_and_outlined_in_place():
    mask = np.zeros((64, 128), bool)
    mask[10:20, 30:70] = True
    picture = render_overlay(np.where(mask, 5.0, np.nan), mask)
    assert picture.shape == (256, 512, 3)
    assert outlines(picture) == [np.s_[40:80, 120:280]]


def test_a_large_image_is_reduced():
    mask = np.zeros((1000, 3000), bool)
    mask[200:600, 1500:2400] = True
    picture = render_overlay(np.zeros((*mask.shape, 3), np.uint8), mask, max_side=300)
    assert picture.shape == (100, 300, 3)
    assert outlines(picture) == [np.s_[20:60, 150:240]]


def test_a_ball_in_thick_slices_is_round_in_all_three_planes():
    spacing = (4.0, 1.0, 1.0)
    mask = np.linalg.norm((np.indices((16, 60, 80)).T - (7.5, 25, 50)) * spacing, axis=-1).T < 20
    boxes = outlines(render_overlay(Image(mask * 100, "ZYX", spacing=spacing), mask))
    sides = [side.stop - side.start for box in boxes for side in box]
    assert sides == pytest.approx([40 * 8] * 6, rel=0.05)


def test_a_scan_looks_the_same_however_it_is_stored():
    values = np.random.default_rng(0).random((10, 16, 20))
    mask = np.zeros(values.shape, bool)
    mask[1:4, 2:5, 12:17] = True
    ras = render_overlay(Image(values, "XYZ", affine=np.eye(4)), mask)
    turned = Image(values[::-1].T, "ZYX", affine=np.eye(4)[:, [2, 1, 0, 3]] * (1, 1, -1, 1))
    below_captions = np.s_[28:]
    np.testing.assert_array_equal(render_overlay(turned, mask[::-1].T)[below_captions], ras[below_captions])


@pytest.mark.parametrize(("shape", "num_planes"), [((20, 30), 1), ((1, 20, 30), 1), ((8, 20, 30), 3)])
def test_the_figure_has_an_axes_per_plane(shape, num_planes):
    matplotlib.use("agg")
    values = np.random.default_rng(0).random((*shape, 2))
    figure = overlay(values, values[..., 0] > 0.5)
    assert [len(ax.images) for ax in figure.axes] == [1] * num_planes
    matplotlib.pyplot.close(figure)
