"""The two convex solvers of Mory eq. 9: the total variation of a membership, plus a linear data term.

They share one state, one schedule and one stop rule.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from ..compute import namespace, on_gpu, to_host
from ..core.configuration import Count, Positive
from ..image import Array, Box
from . import stencil
from .base import Outcome, Solver

# After so many checks of the gap, the solver stops if the awake tiles hold under this share of all it allows.
_CHECKS, _NEGLIGIBLE = 5, 0.02


@dataclass(frozen=True, kw_only=True)
class _Convex(Solver):
    gap: Positive = 4e-3
    max_steps: Count = 400
    splits: ClassVar[bool]

    @abstractmethod
    def primal_rate(self, norm: float) -> float:
        """Return the primal step for a smoothness of 1, given the norm of the gradient."""

    def rough(self) -> Self:
        return replace(self, gap=max(self.gap, 0.01), max_steps=min(self.max_steps, 160))

    def start(self, mask: Array, spacing: tuple[float, ...], edges: Array | None) -> ConvexState:
        return ConvexState(self, mask, spacing, edges)


@dataclass(frozen=True, kw_only=True)
class PrimalDual(_Convex):
    """The primal-dual algorithm of Chambolle and Pock (2011), which minimises Mory eq. 9 exactly.

    Attributes:
        gap: A tile rests once its duality gap per voxel is below this share of the smoothness. When
            all rest, the energy is within about ``gap * smoothness`` per voxel of its minimum.
        max_steps: The most steps between two model updates.
    """

    alias, splits = "primal-dual", False

    def primal_rate(self, norm: float) -> float:
        return 0.6 / norm  # this takes half as many steps as equal primal and dual rates


@dataclass(frozen=True, kw_only=True)
class Split(_Convex):
    """Mory eq. 21-22: Chambolle's projection smooths u, and a threshold updates v, the membership.

    Attributes:
        theta: How far u and v may part. Smaller is closer to eq. 9, and slower.
        gap: As for `PrimalDual`, on the energy of eq. 21.
        max_steps: The most steps between two model updates.
    """

    theta: Positive = 0.1
    alias, splits = "split", True

    def primal_rate(self, norm: float) -> float:
        return self.theta


def tile_for(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the size of the tiles that rest or wake together."""
    return (4, 4, stencil.TILE_X) if shape[0] > 1 else (1, 8, stencil.TILE_X)


class ConvexState:
    """The primal and dual fields, and which tiles are awake."""

    def __init__(self, solver: _Convex, mask: Array, spacing: tuple[float, ...], edges: Array | None) -> None:
        xp = self.xp = namespace(mask)
        self.solver, self.grid = solver, mask.shape
        depth, height, width = mask.shape
        finest = min((side for side, n in zip(spacing, mask.shape, strict=True) if n > 1), default=1)
        self.per = [finest / side if n > 1 else 0.0 for side, n in zip(spacing, mask.shape, strict=True)][
            ::-1
        ]

        # The 80 keeps p's components from mapping to the same cache sets.
        margin = (height * width if depth > 1 else width) + 80
        self.shape = xp.asarray([depth, height, width, margin], np.int64)
        self.u, self.lead, self.p = self._fields(mask, (3 if depth > 1 else 2) * (margin + mask.size))
        # With no weights, kernels get an array that they never read.
        self.edges = self.u.ravel() if edges is None else edges.ravel()

        tile = tile_for(mask.shape)
        sides = [
            np.minimum(side, n - np.arange(0, n, side)) for side, n in zip(tile, mask.shape, strict=True)
        ]
        self.tile_voxels = xp.asarray(math.prod(np.ix_(*sides)), np.float32)
        self.tile, self.energies = tile, xp.zeros(self.tile_voxels.shape, np.float32)
        self.runs = xp.empty(self.tile_voxels.shape, np.int64)
        self.variant: dict[str, object] = {
            "VOLUME": depth > 1,
            "WEIGHTED": edges is not None,
            "SPLIT": solver.splits,
            "TILE_Z": tile[0],
            "TILE_Y": tile[1],
        }
        self.rates = xp.empty(stencil.INNER + width, np.float32)
        self._scheduled: tuple[Array, Callable[[float], None]] | None = None
        self.sweeps = 0.0
        """The work done so far, in steps over the whole grid."""

    def _fields(self, mask: Array, dual_size: int) -> tuple[Array, Array, Array]:
        """Return the membership, its extrapolation and the dual field, at the start."""
        xp, rows = self.xp, self.xp.ascontiguousarray(mask).reshape(-1, mask.shape[2])
        u, lead = xp.zeros(mask.size + 1, np.float32), xp.zeros(mask.size + 1, np.float32)
        stencil.begin(len(rows), u, lead, rows)
        return u, lead, xp.zeros(dual_size, np.float32)

    @property
    def membership(self) -> Array:
        return self.u[:-1].reshape(self.grid)

    @property
    def dual(self) -> Array:
        """A view of p: its parts along x, y and, in a volume, z."""
        parts = self.p.reshape(2 + (self.grid[0] > 1), -1)
        return parts[:, 1 - self.u.size :].reshape(-1, *self.grid)

    def resume(self) -> None:
        for axis, part in enumerate(self.dual):
            part[(..., -1, *[slice(None)] * axis)] = 0  # nothing flows out of the grid
        self.lead[...], self.sweeps = self.u, 1.0

    def energy_in(self, box: Box) -> float:
        """Tiles that the box cuts count in proportion."""
        shares = []
        for part, side, n in zip(box, self.tile, self.grid, strict=True):
            edges = np.append(np.arange(0, n, side), n)
            shares.append(np.diff(edges.clip(part.start, part.stop)) / np.diff(edges))
        return float(np.einsum("zyx,z,y,x", to_host(self.energies), *shares))

    def solve(self, cost: Array, smoothness: float) -> Outcome:
        xp, runs = self.xp, self.runs
        smoothness = max(smoothness, 1e-6)
        norm = 2 * math.hypot(*self.per) or 1.0
        tau = self.solver.primal_rate(norm) / smoothness
        rates = np.ones(stencil.INNER + self.grid[2], np.float32)
        rates[: stencil.INNER], rates[-1] = (smoothness, tau, 1 / (tau * norm**2), *self.per), 0
        self.rates[...] = xp.asarray(rates)
        shared = (self.p, cost.reshape(*self.u.shape[:-1], -1), self.edges, runs, self.shape, self.rates)
        # The loop writes each cost into one array, so that a CUDA graph is captured once for all its solves.
        if self._scheduled is None or self._scheduled[0] is not cost or not cost.flags.c_contiguous:
            self._scheduled = cost, self._schedule((self.u, self.lead, *shared))
        advance = self._scheduled[1]

        allowed = self.tile_voxels * np.float32(self.solver.gap * smoothness)
        gaps, energies = xp.zeros_like(allowed), xp.zeros((2, *allowed.shape), np.float32)
        new_runs, tile_rows = xp.empty_like(runs), runs.shape[0] * runs.shape[1]
        measure = stencil.measure_tiles.given(**self.variant)
        smooth = self.lead if self.solver.splits or self.u.ndim > 1 else self.u  # Potts works in `lead`

        runs[...] = runs.shape[2]
        awake = 1.0
        # A warm start may have converged already, so its gap is checked before the first step.
        for check in range(0 if self.sweeps else 1, math.ceil(self.solver.max_steps / stencil.STEPS) + 1):
            if check:
                advance(awake * cost.size)
                self.sweeps += awake * stencil.STEPS
            measure(tile_rows, self.u, smooth, *shared, gaps, energies, work=4 * awake * cost.size)
            # A few tiles can keep waking each other when their share of the gap is negligible.
            negligible = check >= _CHECKS and float((gaps * (gaps > allowed)).sum()) < _NEGLIGIBLE * float(
                allowed.sum()
            )
            stencil.wake_tiles(tile_rows, gaps, allowed, energies, runs, new_runs, work=8 * runs.size)
            runs[...] = new_runs
            awake = 0.0 if negligible else int(xp.count_nonzero(runs > 0)) / runs.size
            if not awake:
                break
        self.energies = energies[0]
        return Outcome(float(energies[0].sum(dtype=np.float64)), not awake)

    def _schedule(self, arrays: tuple[Array, ...]) -> Callable[[float], None]:
        """Return a function that takes STEPS steps, given the number of awake voxels."""
        depth, height, _ = self.grid
        if on_gpu(self.u):
            from ..compute.cuda import replayable

            halves = [stencil.half_step.given(DUAL=dual, **self.variant) for dual in (True, False)]

            def launches() -> None:
                for half in halves * stencil.STEPS:
                    half(depth * height, *arrays)

            replay = replayable(launches)
            return lambda _: replay()

        sweep = partial(stencil.sweep_bands.given(**self.variant), height // stencil.BAND + 2, *arrays)

        def advance(voxels: float) -> None:
            for seams in (0, 1):
                sweep(seams, work=voxels * stencil.STEPS)

        return advance
