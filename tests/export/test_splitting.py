"""The parts of splitting against plain NumPy and SciPy, and the fit of its weights."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

from fitting.objects import recipe
from fitting.objects.lessons import graph_of
from fitting.objects.scenes import generated
from regio.core.distances import distance_to_background
from regio.fusion import shipped_weights
from regio.splitting import basins
from regio.splitting.tree import MergeTree
from regio.splitting.watershed import watershed

GRIDS = [((1, 23, 31), (1.0, 1.0, 1.7)), ((7, 12, 15), (4.0, 1.0, 1.0))]


@pytest.mark.parametrize("share", [0.5, 0.002])
@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_distances_are_scipys(shape, spacing, share):
    mask = np.random.default_rng(0).random(shape) > share
    mask[0, 3, 4] = False
    expected = ndimage.distance_transform_edt(mask, spacing)
    np.testing.assert_allclose(distance_to_background(np.asfortranarray(mask), spacing), expected, rtol=1e-6)


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_each_basin_has_one_peak_and_one_zone(shape, spacing):
    height = np.random.default_rng(0).random(shape, np.float32)
    zones = (np.indices(shape)[2] // 6).astype(np.int32)
    labels = watershed(height, zones, np.array(spacing))
    np.testing.assert_array_equal(labels > 0, zones > 0)
    for zone in range(1, zones.max() + 1):
        peaks = (zones == zone) & (height == ndimage.maximum_filter(height * (zones == zone), 3))
        assert sorted(labels[peaks]) == np.unique(labels[zones == zone]).tolist()
    assert watershed(np.ones_like(height), np.ones_like(zones), np.array(spacing)).max() == 1


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_joined_basins_measure_what_their_union_does(shape, spacing):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 41, shape, np.int32)  # each has more neighbours than there is room for at first
    fields = (np.array(spacing), rng.random(shape) > 0.1, *rng.random((3, *shape), np.float32))
    graph = basins.Basins.of(labels, *fields)
    joined = graph.joined(np.array([5]))[0]
    direct = basins.Basins.of(np.where(np.isin(labels, graph.pairs[:, 5]), np.int32(41), labels), *fields)
    np.testing.assert_allclose(joined.sums[:, 41], direct.sums[:, 41], rtol=1e-5)
    assert direct.sums[basins.LIGHT, 41] == pytest.approx(fields[3][np.isin(labels, graph.pairs[:, 5])].sum())
    tables = (np.vstack([g.pairs, g.borders, g.saddles])[:, np.lexsort(g.pairs)] for g in (joined, direct))
    np.testing.assert_allclose(*tables, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_no_cut_of_a_tree_is_worth_more_than_the_best(seed):
    tree = MergeTree(None, [np.array([[1, 3], [2, 4]]), np.array([[6], [7]])], np.ones(9))
    worth = np.random.default_rng(seed).normal(size=9)
    cuts = [[*a, *b, 5] for a, b in itertools.product(([1, 2], [6]), ([3, 4], [7]))] + [[8, 5]]
    assert set(tree.best_cut(worth)[1:]) == set(max(cuts, key=lambda cut: worth[cut].sum()))


def test_the_fit_repeats_and_has_the_shapes_that_are_shipped(monkeypatch):
    def fit():
        rng = np.random.default_rng(0)
        graphs = [(2, graph_of(rng, generated(rng, 2))) for _ in range(3)]
        monkeypatch.setattr(recipe, "_generated_graphs", lambda: graphs)
        return recipe.common(None)

    monkeypatch.setattr(recipe, "_STEPS", 5)
    first, shipped = fit(), shipped_weights("regio.splitting")
    np.testing.assert_equal(fit(), first)
    assert {name: matrix.shape for name, matrix in first.items()} == {n: m.shape for n, m in shipped.items()}
