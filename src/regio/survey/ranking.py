"""The Dice that each candidate is expected to have against what a person means, from fitted weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..fusion.estimate import logistic
from ..fusion.network import LEAK, Trace, Weights
from ..image import Array
from .candidates import SIGNS
from .views import KINDS

RIVALS = ((1, 2, 3), (1, 3), (1,), (3,))
"""The axes of (hints, zooms, signs, kinds) over which a candidate is told of the best: all, those of its
sign, those of its sign and kind, and those of its view."""
CONDITIONS = 4  # inputs beside the measures


class Hint(NamedTuple):
    """What the caller has said: one of the SIGNS, and an index in KINDS; or None."""

    sign: int | None = None
    kind: int | None = None

    @property
    def allowed(self) -> Array:
        """(signs, kinds): which readings it admits."""
        signs = [self.sign in (None, sign) for sign in SIGNS]
        return np.outer(signs, [self.kind in (None, kind) for kind in range(len(KINDS))])


def inputs(measures: Array, hint: Hint, complete: bool) -> Array:
    """Return (zooms, signs, kinds, measures) with the hint, and whether all zooms have been seen."""
    conditions = np.empty((*measures.shape[:-1], CONDITIONS), np.float32)
    conditions[..., 0] = hint.allowed
    conditions[..., 1:] = hint.sign is not None, hint.kind is not None, complete
    return np.concatenate([measures, conditions], axis=-1)


def logits(weights: Weights, rows: Array, trace: Trace | None = None) -> Array:
    """Return for (hints, zooms, signs, kinds, inputs) the logits of the Dice, and of an empty image."""

    def layer(name: str, source: Array) -> Array:
        out = np.einsum("...i,oi->...o", source, weights[name][:, :-1]) + weights[name][:, -1]
        if trace is not None:
            trace[name], trace[f"{name}.sum"] = source, out
        return out

    own = layer("rank.own", rows)
    own = np.maximum(own, LEAK * own)
    rivals = [np.broadcast_to(own.max(axis=axes, keepdims=True), own.shape) for axes in RIVALS]
    mixed = layer("rank.rivals", np.concatenate([own, *rivals], axis=-1))
    return layer("rank.scores", np.concatenate([np.maximum(mixed, LEAK * mixed), own], axis=-1))


def ranked(weights: Weights, measures: Array, hints: list[Hint], complete: bool) -> tuple[Array, float]:
    """Return the (hints, zooms, signs, kinds) expected Dice, and the first hint's chance of nothing."""
    found = logits(weights, np.stack([inputs(measures, hint, complete) for hint in hints]))
    return logistic(np.ascontiguousarray(found[..., 0])), float(
        logistic(found[0, ..., 1].mean(keepdims=True)).item()
    )
