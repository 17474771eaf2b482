"""The drawn windows are those of `select_scales`, on the right side of the contour."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import regio

Y, X = np.indices((96, 120))
MASK = np.hypot(Y - 48, X - 60) < 30
# The object ripples and the background is flat, so only the object needs small windows.
IMAGE = np.random.default_rng(0).normal(MASK * (8 + 3 * np.sin(X / 4) * np.sin(Y / 4)), 0.2)


def drawn(*arguments, **options):
    return regio.plot.windows(*arguments, ax=Figure(), **options).axes[:2]


def test_circles_have_the_selected_size_in_their_own_region():
    picture, _ = drawn(IMAGE, MASK, num_points=5)
    scales = regio.select_scales(IMAGE, MASK)
    pixels = [circle.center[::-1] for circle in picture.patches]
    assert [MASK[pixel] for pixel in pixels] == [True] * 5 + [False] * 5
    assert [circle.width / 2 for circle in picture.patches] == [scales[pixel] for pixel in pixels]


def test_the_graph_runs_once_round_clockwise():
    picture, graph = drawn(IMAGE, MASK)
    inside, outside = graph.lines
    assert inside.get_xdata()[-1] == pytest.approx(2 * np.pi * 30, rel=0.03)
    assert np.median(inside.get_ydata()) < np.median(outside.get_ydata()) / 2
    x, y = picture.lines[0].get_data()
    angle = np.unwrap(np.arctan2(y - 48, x - 60))
    assert angle[[0, -1]] == pytest.approx([-0.75 * np.pi, 1.25 * np.pi], abs=0.2)


def test_a_result_brings_its_own_scales():
    result = regio.segment(IMAGE, init=MASK, model=regio.Gaussian(regio.Adaptive((5, 11))))
    _, graph = drawn(IMAGE, result)
    assert {size for line in graph.lines for size in line.get_ydata()} == {5, 11}


def test_a_thin_object_on_the_border_is_read_within_each_region():
    line = (Y == 0) & (X < 50)
    picture, _ = drawn(IMAGE, line, num_points=3)
    assert [line[circle.center[::-1]] for circle in picture.patches] == [True] * 3 + [False] * 3


def test_oblong_pixels_make_ellipses():
    picture, _ = drawn(regio.Image(IMAGE, "YX", spacing=(2.0, 1.0)), MASK)
    assert {circle.width / circle.height for circle in picture.patches} == {2}


@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [(np.stack([IMAGE] * 5), np.stack([MASK] * 5), "2D"), (IMAGE, np.zeros_like(MASK), "both regions")],
)
def test_what_has_no_contour_is_refused(image, mask, message):
    with pytest.raises(regio.InputError, match=message):
        drawn(image, mask)
