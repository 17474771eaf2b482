"""Fitting the network to the strokes, and then to its own answers on the rest of the images.

Strokes are few, keep clear of boundaries, and say nothing of how much there is of a region. The second
step makes up for that: a voxel's region is guessed from its features as they are, and learnt from disturbed
ones. The disturbances are also what makes a model hold on other images.
"""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from ..compute.products import add_product
from ..image import Array
from .bank import LEVEL, SCALES, SHAPE, Columns
from .examples import thickness
from .network import Network, product, squashed

_MEMBERS, _WIDTH, _VOTE = 3, 16, 0.5  # networks that are fitted side by side; the units and the say of each
_STEPS, _BATCH, _BATCHES = 150, 256, 64
_FEW = 4  # regions; more get wider networks and more steps
_RATE, _DECAY = 0.01, 0.002
_MARGIN = 0.5  # in nats: a closer call is not learnt from
_PRIORS = 0.5, 0.5, 0, 0, 0.1  # how far a region's share counts after each round; two are on strokes alone
_PLAIN = 0.93, 0.98  # the shares of the strokes that values alone get right, if they tell little and all
_GAP = 1.2  # between normalised levels that those changes do not mix
_FLAWLESS = 0.995  # beyond this share, they have twice the say
_SWAPPED = 0.4  # of the voxels
_CONTEXT = -0.5, 1.5  # where a thing's surroundings may begin, in octaves of its thickness
# Standard deviations of the disturbances: of the log of the gain, of its slope over the scales, of the
# offset, of the grey that leaks into a colour, and of noise on the finest and on the widest features.
_GAIN, _TILT, _OFFSET, _LEAK, _FINE, _WIDE = 0.2, 0.075, 0.2, 0.15, 0.1, 0.8


def trained(columns: Columns, rows: Array, regions: Array, unlabelled: Array) -> Network:
    """Return the network for painted voxels of regions from 0, and for others. Both are (views, F, n)."""
    rng, count = np.random.default_rng(0), int(regions.max()) + 1
    pool, others = np.concatenate([rows, unlabelled], axis=2), np.ascontiguousarray(unlabelled[0])
    some = np.hstack([*rows, *unlabelled[..., ::3]])
    spread = np.sqrt(np.mean(some**2, axis=1)) * np.where(columns.kind == LEVEL, 3, 1)  # levels bend late
    gains = (1 / np.maximum(spread, 1e-3)).astype(np.float32)
    some = squashed(some, gains)
    mean, factor = some.mean(axis=1)[:, None], 1 / np.maximum(some.std(axis=1), 0.05)[:, None]
    noise = np.hypot(_FINE, _WIDE * np.maximum(columns.reach - 1, 0) / 4).astype(np.float32)[:, None]
    plain = (columns.kind == LEVEL) & (columns.scale < 2)
    leeway = _leeway(rows[0, plain], regions)
    factor[plain] /= leeway
    ensemble, views = _Ensemble(plain, count, rng), pool.transpose(0, 2, 1).copy()
    context = float(SCALES), float(SCALES)
    labels, weights = np.r_[regions, np.zeros(others.shape[1], int)], np.zeros(pool.shape[2])
    weights[: len(regions)] = 1 / count / np.bincount(regions)[regions]

    for turn, prior in enumerate(_PRIORS):
        picks = rng.choice(len(weights), _BATCH * _BATCHES, p=weights / weights.sum())
        inputs = np.ascontiguousarray(views[rng.integers(len(views), size=len(picks)), picks].T)
        inputs = _out_of_context(_disturbed(inputs, columns, leeway, rng), columns, context, rng)
        inputs = (squashed(inputs, gains) - mean) * factor
        inputs += (rng.random(inputs.shape, np.float32) - np.float32(0.5)) * (noise * np.float32(12**0.5))
        ensemble.descend(inputs, labels[picks], rng)

        network = ensemble.network(gains, mean, factor)
        logits = network.logits(others)
        shares = np.bincount(logits.argmax(axis=0), minlength=count) / logits.shape[1]
        bias = prior * np.log(np.maximum(shares, 0.005))
        network.output[:, -1] += bias
        logits += bias[:, None]
        if turn == 0:  # it only tells the size of things, and how plain they are
            is_right = ensemble.plain_regions((squashed(rows[0], gains) - mean) * factor) == regions
            accuracy = weights[: len(regions)][is_right].sum()
            context = _context(thickness(logits.argmax(axis=0)), float(np.interp(accuracy, _PLAIN, (0, 1))))
            ensemble = _Ensemble(plain, count, rng, 2 if accuracy > _FLAWLESS else 1)
            continue
        second, best = np.sort(logits, axis=0)[-2:]
        sure = best - second > _MARGIN
        labels[len(regions) :], weights[len(regions) :] = logits.argmax(axis=0), sure / max(sure.sum(), 1)
    return network


def _leeway(values: Array, regions: Array) -> float:
    """Return the share of the usual changes of exposure that leaves distinct levels distinct."""
    members = [values[:, regions == k] for k in range(regions.max() + 1)]
    means, spreads = (np.array([measure(each, axis=1) for each in members]) for measure in (np.mean, np.std))
    gaps = abs(means - means[:, None])
    is_clear = (gaps > 2 * (spreads + spreads[:, None])).any(axis=2)
    return float(np.clip(gaps.max(axis=2)[is_clear].min(initial=np.inf) / _GAP, 0.05, 1))


def _context(size: float, plainness: float) -> tuple[float, float]:
    """Return the scales at which surroundings may begin: near a thing's size, or at once if values tell."""
    low, high = np.log2(max(size, 1)) + _CONTEXT
    return low - plainness * max(low, 0), high


def _out_of_context(
    rows: Array, columns: Columns, context: tuple[float, float], rng: np.random.Generator
) -> Array:
    """Give some voxels the surroundings of others, as those by a boundary have, where no stroke goes."""
    scales = np.where(rng.random(rows.shape[1]) < _SWAPPED, rng.uniform(*context, rows.shape[1]), SCALES)
    return np.where(columns.reach[:, None] >= scales, np.roll(rows, 1, axis=1), rows)


def _disturbed(rows: Array, columns: Columns, leeway: float, rng: np.random.Generator) -> Array:
    """Give each voxel another exposure, focus and stain. Features scale with the image, so they will do."""
    kind, component, scale, *_ = columns
    spreads = np.array([_GAIN * leeway, _OFFSET * leeway, _LEAK * leeway, _TILT], np.float32)
    normal = rng.standard_normal((4, component.max() + 1, rows.shape[1]), np.float32)
    gain, offset, leak, slope = normal * spreads[:, None, None]
    gain[1:] += gain[0]
    offset[1:] /= 2
    gain, tilt = np.exp(gain), np.exp(slope[0] * np.arange(-2, SCALES - 2, dtype=np.float32)[:, None])
    for f, row in enumerate(rows):
        row *= gain[component[f]]
        if kind[f] != LEVEL:
            row *= tilt[scale[f]]
        if kind[f] != SHAPE and component[f]:
            row += leak[component[f]] * rows[f - component[f]]
    rows[kind == LEVEL] += offset[component[kind == LEVEL]]
    return rows


class _Ensemble:
    """Small networks with a softmax each, under Adam.

    The last sees only the `plain` features, which are the image's own values. Where those tell the regions
    apart, they would otherwise drown among a hundred others that do so only on the strokes.
    """

    def __init__(self, plain: Array, count: int, rng: np.random.Generator, say: float = 1) -> None:
        self.votes = np.array([_VOTE] * (_MEMBERS - 1) + [_VOTE * say], np.float32)[:, None, None]
        width, features = _WIDTH * (1 + (count > _FEW)), len(plain)
        shapes = (_MEMBERS * width, features + -features % 4 + 1), (_MEMBERS, count, width + 1)
        self.hidden, self.output = (
            rng.standard_normal(s, np.float32) * np.float32(0.5 / s[-1] ** 0.5) for s in shapes
        )
        self.seen = np.ones_like(self.hidden)
        self.seen[-width:, :features] = plain
        self.hidden *= self.seen
        self.hidden[:, features:] = self.output[..., -1] = 0

    def descend(self, inputs: Array, labels: Array, rng: np.random.Generator) -> None:
        """Lower the cross-entropy of (F, n) inputs."""
        rows = np.zeros((_BATCHES, self.hidden.shape[1], _BATCH), np.float32)
        rows[:, : len(inputs)], rows[:, -1] = inputs.reshape(-1, _BATCHES, _BATCH).swapaxes(0, 1), 1
        turned = rows.swapaxes(1, 2).copy()
        truth = (labels.reshape(_BATCHES, 1, -1) == np.arange(self.output.shape[1])[:, None]).astype(
            np.float32
        )
        weights, steps = (self.hidden, self.output), _STEPS * (3 if truth.shape[1] > _FEW else 1)
        moments = [np.zeros((2, *each.shape), np.float32) for each in weights]
        for step, batch in enumerate(np.resize(rng.permutation(_BATCHES), steps), 1):
            rate = (
                _RATE
                * min(step / 20, 1)
                * (1 - step / (steps + 1))
                * (1 - 0.98**step) ** 0.5
                / (1 - 0.9**step)
            )
            slopes = self.slopes(rows[batch], turned[batch], truth[batch])
            for each, slope, (first, second) in zip(weights, slopes, moments, strict=True):
                slope[..., :-1] += np.float32(_DECAY) * each[..., :-1]
                first += np.float32(0.1) * (slope - first)
                second += np.float32(0.02) * (slope * slope - second)
                each -= np.float32(rate) * first / (np.sqrt(second) + np.float32(1e-6))

    def slopes(self, rows: Array, turned: Array, truth: Array) -> tuple[Array, Array]:
        """Return the gradients of the members' summed mean cross-entropies. The last of the rows is 1."""
        size = rows.shape[1]
        flat = np.zeros((len(self.hidden), size), np.float32)
        add_product(flat, self.hidden, rows)
        units = np.maximum(flat, 0, out=flat).reshape(len(self.output), -1, size)
        logits = self.output[..., :-1] @ units + self.output[..., -1:]
        error = (softmax(logits, axis=1) - truth) / np.float32(size)
        back, hidden = np.zeros((len(flat), size + 1), np.float32), np.zeros_like(self.hidden)
        back[:, :-1] = (self.output[..., :-1].swapaxes(1, 2) @ error * (units > 0)).reshape(flat.shape)
        add_product(hidden, back, turned)
        return hidden * self.seen, np.concatenate(
            [error @ units.swapaxes(1, 2), error.sum(axis=2, keepdims=True)], axis=2
        )

    def plain_regions(self, inputs: Array) -> Array:
        """Return the regions that the last member takes (F, n) inputs for."""
        matrix = self.hidden[1 - self.output.shape[2] :]
        units = np.maximum(product(np.hstack([matrix[:, : len(inputs)], matrix[:, -1:]]), inputs), 0)
        return product(self.output[-1], units).argmax(axis=0)

    def network(self, gains: Array, mean: Array, factor: Array) -> Network:
        """Return the members as one network, which takes features that are not standardised."""
        matrix = self.hidden[:, : len(gains)] * factor.T
        hidden = np.hstack([matrix, self.hidden[:, -1:] - (matrix * mean.T).sum(axis=1, keepdims=True)])
        votes = self.output * self.votes
        output = np.hstack([*votes[..., :-1], votes[..., -1:].sum(axis=0)])
        return Network(gains, hidden, output)
