import numpy as np
import pytest
from scipy import ndimage

from regio.compute import to_host
from regio.core import filters
from regio.core.sampling import zoomed

ARRAY = np.random.default_rng(0).normal(size=(2, 5, 13, 2100)).astype(np.float32)


@pytest.mark.parametrize("axis", [1, 2, 3])
@pytest.mark.parametrize("reach", [0, 2, 7])
def test_correlate(xp, axis, reach):
    taps = np.random.default_rng(1).normal(size=2 * reach + 1)
    found = filters.correlate(xp.asarray(ARRAY), axis, taps, slice(1, 4))
    expected = ndimage.correlate1d(ARRAY, taps, axis, mode="constant").take([1, 2, 3], axis)
    np.testing.assert_allclose(to_host(found), expected, atol=1e-5)


@pytest.mark.parametrize("axis", [1, 2, 3])
def test_interpolate_follows_a_line_past_the_ends(xp, axis):
    positions = np.array([-0.5, 0, 1.25, ARRAY.shape[axis] - 0.5])
    lines = np.moveaxis(ARRAY, axis, 0)
    expected = [
        1.5 * lines[0] - lines[1] / 2,
        lines[0],
        0.75 * lines[1] + lines[2] / 4,
        1.5 * lines[-1] - lines[-2] / 2,
    ]
    found = filters.interpolate(xp.asarray(ARRAY), axis, positions)
    np.testing.assert_allclose(to_host(found), np.stack(expected, axis), atol=1e-5)


@pytest.mark.parametrize("band", [1, 20])
def test_mix(xp, band):
    matrix = np.triu(np.tril(np.random.default_rng(2).normal(size=(13, 13)), band), -band)
    found = filters.mix(xp.asarray(ARRAY), 2, matrix)
    np.testing.assert_allclose(to_host(found), np.einsum("ij,abjc->abic", matrix, ARRAY), atol=1e-5)


def test_block_means_of_whole_and_cut_blocks(xp):
    array = ARRAY[0, :, :, :17]
    found = to_host(filters.block_means(xp.asarray(array), zoomed(array.shape, 3)))
    expected = [
        [[array[z, y : y + 3, x : x + 3].mean() for x in range(0, 16, 3)] for y in range(0, 12, 3)]
        for z in range(5)
    ]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_maximum_filter(xp):
    found = filters.maximum_filter(xp.asarray(ARRAY))
    np.testing.assert_array_equal(to_host(found), ndimage.maximum_filter(ARRAY, (1, 3, 3, 3), mode="nearest"))
