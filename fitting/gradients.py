"""The loss of one look, and its gradient with respect to the weights."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from regio.compute import host_kernel
from regio.fusion.cues import CUES, FACTS, read_cues
from regio.fusion.estimate import COMPETITION_LIMIT, Estimate, boundary_model, logistic
from regio.fusion.grids import at_positions, centres
from regio.fusion.network import LEAK, PAIRS, faces, fuse, laplacian, layer_names, pyramid
from regio.fusion.scene import gathered
from regio.models.base import compete
from regio.problem import OBJECT
from regio.samples import IGNORED, Samples

F = np.float32
ZERO, ONE = F(0), F(1)
_CONFIDENCE = 0.15  # the weight of its loss


class Layout(NamedTuple):
    """A network's inputs and outputs, and from the finest grid, its channels and its layers down and up."""

    cues: int
    facts: int
    outputs: int
    widths: tuple[int, ...]
    down: tuple[int, ...]
    up: tuple[int, ...]


PROMPTED = Layout(CUES, FACTS, 4, (20, 32, 40, 40, 40), (1, 2, 2, 2, 2), (2, 2, 2, 1, 1))


def first_weights(rng, layout=PROMPTED):
    """Return random weights, under which each layer adds little to its state."""
    widths = layout.widths
    sizes = {"cues": (widths[0], layout.cues, 1), "facts": (widths[0], layout.facts, 0.2)}
    sizes["outputs"] = (layout.outputs, widths[0], 0.1)
    sizes["summary"] = (widths[-1], widths[-1] + layout.facts, 0.2)
    for level, width in enumerate(widths):
        for way, counts in (("down", layout.down), ("up", layout.up)):
            sizes |= {f"{way}{level}.{n}": (width, 2 * width + PAIRS, 0.2) for n in range(counts[level])}
        if level:
            sizes[f"pool{level}"] = (width, widths[level - 1], 1)
            sizes[f"spread{level}"] = (widths[level - 1], width, 0.4)
    return {
        name: np.pad(rng.normal(0, gain / inputs**0.5, (outputs, inputs)), ((0, 0), (0, 1))).astype(F)
        for name, (outputs, inputs, gain) in sizes.items()
    }


def _interpolation(positions, count):
    return np.maximum(1 - abs(np.asarray(positions, F)[:, None] - np.arange(count, dtype=F)), 0)


@lru_cache(4096)
def _resizing(source, target):
    return _interpolation(centres(source, target), source)


def _spread_back(fields, matrices):
    """Apply the adjoint of an interpolation to (C, Z, Y, X) fields."""
    along_z, along_y, along_x = matrices
    fields = along_y.T @ (fields.reshape(-1, fields.shape[-1]) @ along_x).reshape(*fields.shape[:-1], -1)
    if along_z.size == 1:
        return fields
    return (along_z.T @ fields.reshape(*fields.shape[:2], -1)).reshape(len(fields), -1, *fields.shape[2:])


def resized_back(fields, source):
    """Apply the adjoint of `resized`, which brought fields from the grid `source`."""
    return _spread_back(fields, [_resizing(*sizes) for sizes in zip(source, fields.shape[1:], strict=True)])


@host_kernel
def _expand_back(state, slopes, rows, strides, joined):
    """Add to the gradient of a state what `slopes`, the gradient of its expansion `rows`, brings."""
    width, cells = state.shape
    margin = max(strides[0], strides[1])
    padded, bend = np.zeros(cells + 2 * margin, np.float32), np.empty(cells, np.float32)
    inner = padded[margin:]
    for c in range(PAIRS):
        product, slope = rows[2 * width + c], slopes[2 * width + c]
        for i in range(cells):
            inner[i] = slope[i] * (ONE - abs(product[i])) * (ONE - abs(product[i]))
        laplacian(bend, padded, strides, joined)
        for own, other in ((c, PAIRS + c), (PAIRS + c, c)):
            direct, curved, value, curve = slopes[own], slopes[width + own], rows[other], rows[width + other]
            for i in range(cells):
                direct[i] += bend[i] * value[i] - inner[i] * curve[i]
                curved[i] -= inner[i] * value[i]
    mean, along = np.zeros(cells, np.float32), np.zeros(cells, np.float32)
    share, factor = ONE / np.float32(width), rows[-1]
    for c in range(width):
        direct, curved, value = slopes[c], slopes[width + c], rows[c]
        for i in range(cells):
            inner[i] = curved[i]
        laplacian(bend, padded, strides, joined)
        for i in range(cells):
            slope = direct[i] + bend[i]
            along[i] += share * slope * value[i]
            direct[i] = slope if value[i] > ZERO else LEAK * slope
            mean[i] += share * direct[i]
    for c in range(width):
        direct, value, target = slopes[c], rows[c], state[c]
        for i in range(cells):
            target[i] += factor[i] * (direct[i] - mean[i] - along[i] * min(value[i], value[i] / LEAK))


def backward(weights, trace, slopes, gradient):
    """Add the gradient of the weights, given that of the outputs. This is `fuse` from its end."""
    grids = pyramid(slopes.shape[1:])

    def product(name, slope):
        rows = trace[name][: weights[name].shape[1] - 1]
        gradient[name][:, :-1] += slope @ rows.T
        gradient[name][:, -1] += slope.sum(axis=1)
        return None if name == "cues" else weights[name][:, :-1].T @ slope

    def layers(name, state, grid):
        for layer in reversed(layer_names(weights, name)):
            _expand_back(state, product(layer, state), trace[layer], *faces(grid))

    def regridded(state, source, target):
        return resized_back(state.reshape(-1, *target), source).reshape(len(state), -1)

    states = [product("outputs", slopes.reshape(len(slopes), -1))]
    for level, grid in enumerate(grids):
        if level:
            states.append(product(f"spread{level}", regridded(states[-1], grid, grids[level - 1])))
        layers(f"up{level}", states[-1], grid)
    summary = product("summary", states[-1].sum(axis=1, keepdims=True))[: len(states[-1])]
    states[-1] += summary / states[-1].shape[1]
    for level, grid in reversed(list(enumerate(grids))):
        layers(f"down{level}", states[level], grid)
        if level:
            states[level - 1] += regridded(product(f"pool{level}", states[level]), grids[level - 1], grid)
    product("facts", states[0].sum(axis=1, keepdims=True))
    product("cues", states[0])


def loss_slope(odds, wanted, free, pinned):
    """Return the gradient of cross-entropy plus 1 - Dice with respect to the log-odds of the free voxels."""
    chance = logistic(odds) * free
    size = wanted.sum() + pinned
    total, shared = chance.sum() + pinned + size + 1, np.vdot(chance, wanted) + pinned + 0.5
    # Cross-entropy counts per voxel of the object, so that a small one in a wide view is not given up.
    entropy = (chance - wanted) * F(0.7 / (size + 0.15 * free.sum() + 1))
    return entropy + chance * (1 - chance) * (F(2 * shared / total**2) - wanted * F(2 / total))


class Learner:
    """Looks as regio does, and adds up how the weights should change to look better."""

    def __init__(self, weights):
        self.weights, self.truth, self.scores = weights, None, []
        self.gradient = {name: np.zeros_like(matrix) for name, matrix in weights.items()}
        self.settles_from = np.inf
        """The cells from which a look is taken to be the last, after which the boundary is settled."""

    def __call__(self, preview, earlier):
        cues, trace = read_cues(preview, None if earlier is None else earlier.belief(preview)), {}
        outputs = fuse(self.weights, cues.fields, cues.facts, trace)
        estimate = Estimate.of(preview, cues, outputs)

        truth, positions = gathered(self.truth, preview.indices), preview.positions
        free = ((truth >= 0) & preview.valid & (preview.pins == 0)).astype(F)
        wanted, pinned = (truth == 1) * free, np.count_nonzero(preview.pins == OBJECT)
        odds, slope = estimate.odds, loss_slope(estimate.odds, wanted, free, pinned)
        fields = [slope, slope * cues.features[0]]
        if outputs[0].size >= self.settles_from:
            cost = _competition(preview, cues.features, odds)
            odds = odds - at_positions(outputs[2:3], positions)[0] * cost
            later = loss_slope(odds, wanted, free, pinned)
            slope = F(0.4) * slope + later
            fields = [slope, slope * cues.features[0], -later * cost]
        found = (odds > 0) * free
        dice = (2 * (np.vdot(found, wanted) + pinned) + 1) / (found.sum() + wanted.sum() + 2 * pinned + 1)
        self.scores.append(float(dice))

        slopes = np.zeros_like(outputs)
        matrices = [_interpolation(*axis) for axis in zip(positions, preview.cells, strict=True)]
        slopes[: len(fields)] = _spread_back(np.stack(fields), matrices)
        slopes[1] -= slopes[0] * cues.fields[0]
        slopes[3] = _CONFIDENCE * (estimate.confidence - dice) / outputs[3].size
        backward(self.weights, trace, slopes, self.gradient)
        return estimate


def _competition(preview, features, odds):
    """Return r on the preview's lattice, as it will be at full size."""
    per_cell = np.divide(odds.shape, preview.cells)
    samples = Samples(features, spacing=tuple(per_cell.max() / per_cell), units=(1.0,) * len(features))
    estimator = boundary_model(preview.side * per_cell.max()).estimator(samples, rough=True)
    inside = np.where(preview.pins != 0, preview.pins == OBJECT, odds > 0)
    side = np.where(preview.valid, inside.view(np.int8), np.int8(IGNORED))
    return compete(estimator, estimator.encode(samples), side).clip(-COMPETITION_LIMIT, COMPETITION_LIMIT)
