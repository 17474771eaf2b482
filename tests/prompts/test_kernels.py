"""The kernels of previews and of the network, against plain versions."""

import heapq

import numpy as np
import pytest
from scipy import ndimage

from fitting.gradients import first_weights
from fitting.prompted.lessons import LAYOUT
from regio.fusion import network, shipped_weights
from regio.fusion.cues import CUES, FACTS
from regio.fusion.distances import barrier_distances, geodesic_distances, straight_distance
from regio.fusion.grids import at_positions, cell_means, smoothed

SHAPES = [(1, 1, 9), (1, 19, 22), (9, 10, 13)]


def fields(count, shape, seed=0):
    return np.random.default_rng(seed).normal(size=(count, *shape)).astype(np.float32)


def test_a_barrier_is_the_range_on_the_way():
    values = np.array([0, 1, 0, 3, -1, 0], np.float32).reshape(1, 1, 1, -1)
    distance = barrier_distances(np.arange(6).reshape(1, 1, 1, -1) == 1, values)
    np.testing.assert_array_equal(distance.ravel(), [1, 0, 1, 3, 4, 4])


def test_geodesic_distances_match_dijkstra_on_paths_that_turn_back_three_times():
    values = fields(1, (3, 4, 5))[0]
    lengths, queue = np.full((4, *values.shape), np.inf), [(0.0, 0, (1, 2, 2))]
    while queue:
        length, leg, here = heapq.heappop(queue)
        if leg < 4 and length < lengths[leg][here]:
            lengths[leg][here] = length
            for there in (p for p in np.ndindex(values.shape) if abs(np.subtract(p, here)).sum() == 1):
                turns = (there < here) != leg % 2  # even legs go up the axes, and odd ones down
                heapq.heappush(queue, (length + abs(values[there] - values[here]) + 0.3, leg + turns, there))
    expected = lengths.min(axis=0)
    steps = [abs(np.diff(values, axis=axis)) + 0.3 for axis in range(3)]
    np.testing.assert_allclose(geodesic_distances((expected == 0)[None], steps)[0], expected, rtol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_straight_distances_match_scipy(shape):
    sources = fields(1, shape)[0] > 1.2
    np.testing.assert_allclose(straight_distance(sources), ndimage.distance_transform_edt(~sources), 1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_interpolation_means_and_smoothing_match_scipy(shape):
    values, rng = fields(2, shape), np.random.default_rng(1)
    positions = [rng.uniform(0, n - 1, 5) for n in shape]
    at = np.meshgrid(*positions, indexing="ij")
    expected = [ndimage.map_coordinates(field, at, order=1) for field in values]
    np.testing.assert_allclose(at_positions(values, positions), expected, atol=1e-5)

    fine = fields(2, np.multiply(shape, (1, 2, 3)))
    expected = fine.reshape(2, shape[0], shape[1], 2, shape[2], 3).mean(axis=(3, 5))
    np.testing.assert_allclose(cell_means(fine, shape), expected, atol=1e-6)

    expected = values
    for axis in (1, 2, 3):
        expected = ndimage.correlate1d(expected, [0.25, 0.5, 0.25], axis, mode="nearest")
    np.testing.assert_allclose(smoothed(values), expected, atol=1e-6)


def plain_network(weights, cues, facts):
    def times(name, rows):
        return np.tensordot(weights[name][:, :-1], rows, 1) + weights[name][:, -1].reshape(-1, 1, 1, 1)

    def layers(name, count, state):
        for layer in range(count):
            normal = (state - state.mean(axis=0)) / np.sqrt(state.var(axis=0) + 0.1)
            active = np.maximum(normal, normal / 8)
            padded = np.pad(active, [(0, 0), (1, 1), (1, 1), (1, 1)], "edge")
            steps = [
                np.roll(padded, by, axis)[:, 1:-1, 1:-1, 1:-1] - active
                for axis in (1, 2, 3)
                for by in (1, -1)
            ]
            dots = sum(step[: network.PAIRS] * step[network.PAIRS : 2 * network.PAIRS] for step in steps) / 2
            state = state + times(
                f"{name}.{layer}", np.concatenate([active, sum(steps) / 2, dots / (1 + abs(dots))])
            )
        return state

    def resized(state, shape):
        zoom = np.divide((len(state), *shape), state.shape)
        return ndimage.zoom(state, zoom, order=1, mode="nearest", grid_mode=True)

    facts = facts.astype(float).reshape(-1, 1, 1, 1)
    states = [layers("down0", LAYOUT.down[0], times("cues", cues.astype(float)) + times("facts", facts))]
    for level in range(1, len(LAYOUT.widths)):
        halved = resized(states[-1], np.ceil(np.divide(states[-1].shape[1:], 2)))
        states.append(layers(f"down{level}", LAYOUT.down[level], times(f"pool{level}", halved)))
    mean = states[-1].mean(axis=(1, 2, 3), keepdims=True)
    state = states[-1] + times("summary", np.concatenate([mean, facts]))
    for level in range(len(states) - 1, 0, -1):
        state = times(f"spread{level}", layers(f"up{level}", LAYOUT.up[level], state))
        state = states[level - 1] + resized(state, states[level - 1].shape[1:])
    return times("outputs", layers("up0", LAYOUT.up[0], state))


@pytest.mark.parametrize("shape", SHAPES)
def test_the_network_matches_its_plain_version(shape):
    rng = np.random.default_rng(0)
    weights = {
        k: w + rng.normal(0, 0.03, w.shape).astype(np.float32) for k, w in first_weights(rng, LAYOUT).items()
    }
    cues, facts = fields(CUES, shape), fields(FACTS, ())
    np.testing.assert_allclose(
        network.fuse(weights, cues, facts), plain_network(weights, cues, facts), atol=2e-4
    )


def test_the_network_knows_no_axis_and_no_direction():
    weights, cues, facts = shipped_weights(), fields(CUES, (7, 12, 21)) / 8, fields(FACTS, ()) / 8
    outputs = network.fuse(weights, cues, facts)

    def turned(array):
        return np.ascontiguousarray(array.transpose(0, 3, 1, 2)[:, ::-1])

    close = {"atol": 1e-3 * abs(outputs).max()}
    np.testing.assert_allclose(network.fuse(weights, turned(cues), facts), turned(outputs), **close)
    picture = np.ascontiguousarray(cues[:, :1])
    stacked = network.fuse(weights, picture.repeat(6, axis=1), facts)
    np.testing.assert_allclose(stacked, network.fuse(weights, picture, facts).repeat(6, axis=1), **close)
