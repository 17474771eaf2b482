"""The drawn densities against Parzen's sum, taken literally."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm
from skimage.color import rgb2lab

import regio
from regio.core.configuration import to_json

Y, X = np.indices((40, 60))
MASK = (Y - 20) ** 2 + (X - 30) ** 2 < 12**2
GREY = np.random.default_rng(0).normal(-800 + 600 * MASK + 4 * X, 30)
COLOUR = (
    np.random.default_rng(1).normal(np.where(MASK[..., None], (190, 70, 60), (60, 120, 170)), 9).astype("u1")
)


def result_with(model, mask=MASK, roi=None, **settings):
    settings = {"model": to_json(model), "features": "raw", **settings}
    geometry = regio.Geometry(mask.shape, "ZYX"[-mask.ndim :])
    return regio.Result(mask, mask.astype("f4"), geometry, None, 1, (), (), settings, roi, _label=None)


def drawn(image, result, at=None):
    return regio.plot.densities(image, result, at, Figure()).axes


def assert_parzen(line, values, weights, bandwidth):
    levels, density = line.get_data()
    expected = norm.pdf(levels[:, None], values.ravel(), bandwidth) @ weights.ravel() / weights.sum()
    np.testing.assert_allclose(density, expected, atol=0.02 * expected.max())
    assert np.trapezoid(density, levels) == pytest.approx(1, abs=0.01)


def test_grey_densities_are_in_the_images_units():
    (ax,) = drawn(GREY, result_with(regio.Parzen(bandwidth=25)))
    assert [line.get_label() for line in ax.lines] == ["object", "background"]
    for line, region in zip(ax.lines, (MASK, ~MASK), strict=True):
        assert_parzen(line, GREY, region, 25)


@pytest.mark.parametrize("window", [6, "3mm"])
def test_local_densities_use_the_window_the_spacing_and_the_global_share(window):
    image = regio.Image(GREY, "YX", spacing=(1.0, 0.5), units="mm")
    (ax,) = drawn(image, result_with(regio.Parzen(window, 25, global_weight=0.2)), at=(20, 42))
    near = np.exp(-((2 * (Y - 20)) ** 2 + (X - 42) ** 2) / (2 * 6**2))
    for line, region in zip(ax.lines, (MASK, ~MASK), strict=True):
        assert_parzen(line, GREY, 0.8 * near * region / near[region].sum() + 0.2 * region / region.sum(), 25)


def test_a_region_that_the_window_misses_takes_its_global_density():
    (ax,) = drawn(GREY, result_with(regio.Parzen(2, 25)), at=(0, 0))
    assert_parzen(ax.lines[0], GREY, MASK, 25)


def test_an_adaptive_window_is_the_one_selected_at_the_point():
    window = regio.Adaptive((3, 6, 12), order=0)
    (ax,) = drawn(GREY, result_with(regio.Parzen(window, 25)), at=(20, 45))
    sigma = regio.select_scales(GREY, MASK, window)[20, 45]
    assert_parzen(ax.lines[1], GREY, ~MASK * np.exp(-((Y - 20) ** 2 + (X - 45) ** 2) / (2 * sigma**2)), 25)


def test_only_the_voxels_that_the_model_saw_count():
    image = np.where(Y == 15, np.nan, GREY)
    result = result_with(regio.Parzen(bandwidth=25), roi=Y > 4, box=[[0, 40], [15, 45]])
    (ax,) = drawn(image, result)
    assert_parzen(ax.lines[1], GREY, ~MASK & (Y > 4) & (Y != 15) & (X >= 6) & (X < 54), 25)


def test_colour_has_a_panel_for_each_marginal_in_lab():
    axes = drawn(COLOUR, result_with(regio.Parzen(bandwidth=np.diag([4.0, 9, 16])), features="lab"))
    assert [ax.get_xlabel() for ax in axes] == ["L*", "a*", "b*"]
    for ax, values, bandwidth in zip(axes, np.moveaxis(rgb2lab(COLOUR), -1, 0), (2, 3, 4), strict=True):
        assert_parzen(ax.lines[0], values, MASK, bandwidth)


def test_given_axes_take_every_channel_of_a_volume():
    volume, mask = np.stack([[GREY] * 5, [-GREY] * 5]), np.stack([MASK] * 5)
    ax = Figure().subplots()
    result = result_with(regio.Gaussian(5), mask, features="standardised")
    assert regio.plot.densities(volume, result, (2, 20, 40), ax) is ax.figure
    assert len({line.get_label() for line in ax.lines}) == 4


@pytest.mark.parametrize("prompt", [{}, {"box": np.s_[4:37, 14:47]}])
def test_real_results_are_drawn_in_a_new_figure(prompt):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    figure = regio.plot.densities(COLOUR, regio.segment(COLOUR, **prompt), at=(20, 41))
    pyplot.close(figure)
    red, blue = (line.get_xdata()[line.get_ydata().argmax()] for line in figure.axes[1].lines)
    assert red > blue


def test_bad_input_is_explained():
    result = result_with(regio.Parzen(5))
    for at in ((40, 0), (3,), (-1, 5)):
        with pytest.raises(regio.InputError, match="within the shape"):
            drawn(GREY, result, at)
    with pytest.raises(regio.InputError, match="one region only"):
        drawn(GREY, replace(result, mask=np.zeros_like(MASK)))
