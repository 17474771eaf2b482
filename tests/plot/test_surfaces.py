"""What the rendered surfaces show, read from their pixels."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import regio

Z, Y, X = np.indices((24, 40, 24))


def ball(y, radius=8):
    return np.sqrt((Z - 12) ** 2 + (Y - y) ** 2 + (X - 12) ** 2) < radius


def rendered(*objects, **options):
    figure = Figure(figsize=(1, 1), dpi=100)
    regio.plot.surface(*objects, colors=("red", "blue"), ax=figure.add_axes((0, 0, 1, 1)), **options)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba(), int)[..., :3]


@pytest.mark.parametrize(("azimuth", "channel"), [(0, 2), (180, 0)])
def test_the_nearer_object_hides_the_farther(azimuth, channel):
    assert rendered(ball(10), ball(30), azimuth=azimuth, elevation=0)[50, 50].argmax() == channel


def test_a_ball_is_a_disc_with_no_gaps_lit_from_the_upper_left():
    picture = rendered(regio.export.mesh(ball(20)))
    covered, radius = picture[..., 1] < 250, np.hypot(*np.indices((100, 100)) - 49.5)
    assert covered[radius < 44].all() and not covered[radius > 52].any()
    assert picture[30, 30, 0] > picture[70, 70, 0] + 50


def test_an_inner_object_shows_only_through_a_clear_one():
    pair = ball(20, 10), ball(20, 4)
    assert rendered(*pair)[50, 50].argmax() == 0
    assert rendered(*pair, opacities=(0.2, 1))[50, 50].argmax() == 2


def test_an_empty_object_is_left_out():
    np.testing.assert_array_equal(rendered(ball(20), ball(20, 0)), rendered(ball(20)))


@pytest.mark.parametrize(
    ("objects", "options", "message"),
    [((ball(20, 0),), {}, "no surface"), ((ball(20),), {"opacities": (1, 1)}, "opacities")],
)
def test_bad_input_is_refused(objects, options, message):
    with pytest.raises(regio.InputError, match=message):
        rendered(*objects, **options)
