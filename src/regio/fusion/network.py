"""The small network that fuses cues into log-odds.

A layer sees its neighbours only through the Laplacian and through products of gradients, which know no
axis and no direction. So one set of weights serves 2D and 3D, and a turned or mirrored grid gives the
turned or mirrored answer. Layers run on a pyramid of grids, down and up again.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from itertools import count, takewhile
from typing import TypeAlias

import numpy as np

from ..compute import host_kernel, inline
from ..compute.products import add_product
from ..image import Array
from .grids import resized

Weights: TypeAlias = Mapping[str, Array]
Trace: TypeAlias = dict[str, Array]
"""What each matrix was multiplied with. Fitting needs it."""

LEVELS = 5  # grids. The weights say how many channels and layers each has.
PAIRS = 8  # of channels whose gradients are multiplied
LEAK, _LEAST_VARIANCE = np.float32(0.125), np.float32(0.1)
ZERO, ONE = np.float32(0), np.float32(1)


@cache
def shipped_weights(package: str = __package__) -> Weights:
    """Return the weights that ``python3 dev.py fit`` made for a package."""
    with (files(package) / "weights.npz").open("rb") as file, np.load(file) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


@lru_cache(64)
def faces(shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Return each axis's stride on a flat grid, and for each axis 1/2 where a cell has a next neighbour.

    That array begins with a margin of the largest stride, which is 0.
    """
    strides = np.array([shape[1] * shape[2] * (shape[0] > 1), shape[2], 1], np.int64)
    joined = np.indices(shape).reshape(3, -1) < np.array(shape)[:, None] - 1
    return strides, np.pad(joined * np.float32(0.5), ((0, 0), (strides.max(), 0)))


@inline
def laplacian(out: Array, padded: Array, strides: Array, joined: Array) -> None:
    """Write half the sum of each cell's differences to its neighbours. `padded` has a margin at both ends."""
    margin = max(strides[0], strides[1])
    for axis in range(0 if strides[0] else 1, 3):
        step, keep = strides[axis], ONE if axis == 2 or (axis == 1 and strides[0]) else ZERO
        here, ahead, behind = padded[margin:], padded[margin + step :], padded[margin - step :]
        front, back = joined[axis, margin:], joined[axis, margin - step :]
        if keep:
            for i in range(len(out)):
                out[i] += front[i] * (ahead[i] - here[i]) + back[i] * (behind[i] - here[i])
        else:
            for i in range(len(out)):
                out[i] = front[i] * (ahead[i] - here[i]) + back[i] * (behind[i] - here[i])


@host_kernel
def _expand(state: Array, strides: Array, joined: Array) -> Array:
    """Return rows of activations, of their Laplacians, and of softly limited products of their gradients.

    Each cell's channels are first brought to a mean of 0 and a variance of 1. Without that, most channels
    on the coarse grids fall silent in a long fit. A last row holds the factor that did so.
    """
    width, cells = state.shape
    margin = max(strides[0], strides[1])
    out = np.empty((2 * width + PAIRS + 1, cells), np.float32)
    padded, mean = np.zeros(cells + 2 * margin, np.float32), np.zeros(cells, np.float32)
    inner, factor, share = padded[margin:], out[-1], ONE / np.float32(width)
    factor[:] = _LEAST_VARIANCE
    for source in state:
        for i in range(cells):
            mean[i] += share * source[i]
            factor[i] += share * source[i] * source[i]
    for i in range(cells):
        factor[i] = ONE / np.sqrt(factor[i] - mean[i] * mean[i])
    for c in range(width):
        source, target = state[c], out[c]
        for i in range(cells):
            normal = (source[i] - mean[i]) * factor[i]
            target[i] = inner[i] = max(normal, LEAK * normal)
        laplacian(out[width + c], padded, strides, joined)
    for c in range(PAIRS):
        a, b, product = out[c], out[PAIRS + c], out[2 * width + c]
        bend_a, bend_b = out[width + c], out[width + PAIRS + c]
        for i in range(cells):
            inner[i] = a[i] * b[i]
        laplacian(product, padded, strides, joined)
        for i in range(cells):  # the product rule leaves grad a . grad b
            dot = product[i] - a[i] * bend_b[i] - b[i] * bend_a[i]
            product[i] = dot / (ONE + abs(dot))
    return out


def pyramid(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Return the grid of each level."""
    return [tuple(-(-n // 2**level) for n in shape) for level in range(LEVELS)]


def layer_names(weights: Weights, name: str) -> list[str]:
    """Return the layers of one level and direction, such as ``"down0"``, in their order."""
    return list(takewhile(weights.__contains__, (f"{name}.{layer}" for layer in count())))


def fuse(weights: Weights, cues: Array, facts: Array, trace: Trace | None = None) -> Array:
    """Return the (outputs, Z, Y, X) fields for (cues, Z, Y, X) fields and some facts of the whole grid."""
    grids = pyramid(cues.shape[1:])

    def product(name: str, rows: Array, out: Array | None = None) -> Array:
        if trace is not None:
            trace[name] = rows
        out = np.zeros((len(weights[name]), rows.shape[1]), np.float32) if out is None else out
        add_product(out, weights[name], rows)
        return out

    def layers(name: str, state: Array, grid: tuple[int, ...]) -> None:
        for layer in layer_names(weights, name):
            product(layer, _expand(state, *faces(grid)), state)

    def regridded(state: Array, source: tuple[int, ...], target: tuple[int, ...]) -> Array:
        return resized(state.reshape(-1, *source), target).reshape(len(state), -1)

    states = [product("cues", cues.reshape(len(cues), -1))]
    states[0] += product("facts", facts[:, None])
    for level, grid in enumerate(grids):
        if level:
            states.append(product(f"pool{level}", regridded(states[-1], grids[level - 1], grid)))
        layers(f"down{level}", states[-1], grid)
    summary = np.concatenate([states[-1].mean(axis=1), facts])
    states[-1] += product("summary", summary[:, None])
    for level, grid in reversed(list(enumerate(grids))):
        layers(f"up{level}", states[level], grid)
        if level:
            states[level - 1] += regridded(product(f"spread{level}", states[level]), grid, grids[level - 1])
    return product("outputs", states[0]).reshape(-1, *grids[0])
