"""Mory eq. 2 as a narrow-band level set: the boundary moves, and no new component can appear."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..compute import host_kernel, inline, on_gpu
from ..core.configuration import Count, NonNegative
from ..errors import InputError
from ..image import Array
from .base import FIXED, Outcome, Solver

FAR = 3.0  # phi is a signed distance up to here, positive inside, in units of the coarsest voxel side
QUIET = 8  # rounds without a move that count as rest; a slow front takes that long over a voxel
FASTEST = 3.0  # costs are clipped to this speed, in standard deviations, so that steps can be long


@dataclass(frozen=True, kw_only=True)
class LevelSet(Solver):
    """Move the boundary by its curvature and the competition (Mory eq. 2). CPU and in memory only.

    Attributes:
        rounds: The most rounds between two model updates. A round moves the boundary by up to two
            voxels, then makes the level set a distance again.
        blur: Smooth the competition over this many voxels, or fewer under a smoothness below 1, so that
            single voxels of noise cannot pin the boundary. The stages before the last use at least 2.
    """

    rounds: Count = 24
    blur: NonNegative = 0.0
    alias, needs_whole_image = "level-set", True

    def rough(self) -> Solver:
        return replace(self, blur=max(self.blur, 2.0))

    def start(self, mask: Array, spacing: tuple[float, ...], edges: Array | None) -> _State:
        if on_gpu(mask):
            raise InputError(
                "The level-set solver runs on the CPU only. Use 'primal-dual' or 'split' on CUDA."
            )
        return _State(self, mask, spacing, edges)


class _State:
    def __init__(
        self, solver: LevelSet, mask: Array, spacing: tuple[float, ...], edges: Array | None
    ) -> None:
        self.solver = solver
        sides = np.array([side if n > 1 else np.nan for side, n in zip(spacing, mask.shape, strict=True)])
        self.per = np.nan_to_num(np.nanmin(sides) / sides)
        self.far = FAR / self.per[self.per > 0].min()
        self.phi = np.where(mask, np.float32(self.far), np.float32(-self.far))
        self.edges = np.ones(mask.shape, np.float32) if edges is None else edges
        self.band: Array | None = None

    @property
    def membership(self) -> Array:
        return np.clip(self.phi + np.float32(0.5), 0, 1)

    def solve(self, cost: Array, smoothness: float) -> Outcome:
        phi, shape = self.phi.ravel(), np.array(cost.shape)
        pinned = np.abs(cost) >= FIXED
        if self.band is None:
            self.phi[pinned] = -np.sign(cost[pinned]) * self.far
            self.band = _redistance(phi, np.arange(phi.size), shape, self.per, self.far)
        speed, blur = cost, self.solver.blur * min(smoothness, 1)
        if blur:
            from scipy.ndimage import gaussian_filter

            speed = np.where(pinned, cost, gaussian_filter(cost.clip(-FASTEST, FASTEST), blur * self.per))
        stiff = smoothness / (1 + blur)  # blurring the cost has already removed some of the noise
        # The limits of an explicit step: diffusion along the surface, and half a voxel of travel.
        stiffness = 2 * stiff * float(self.edges.max()) * float(self.per @ self.per)
        dt = min(1 / max(stiffness, 1e-9), 0.5 / FASTEST)
        steps = min(int(2 / (FASTEST * dt)), 50)
        quiet = 0
        for _ in range(self.solver.rounds):
            band, before = self.band, phi[self.band] > 0
            _evolve(phi, band, speed.ravel(), self.edges.ravel(), shape, self.per, stiff, dt, steps)
            self.band = _redistance(phi, band, shape, self.per, self.far)
            quiet = quiet + 1 if np.count_nonzero(before != (phi[band] > 0)) <= 1e-3 * len(band) else 0
            if settled := quiet >= QUIET:
                break
        u = self.membership
        slopes = (np.diff(u, axis=a, append=u.take([-1], a)) * np.float32(self.per[a]) for a in range(3))
        area = np.sum(self.edges * np.sqrt(sum(slope * slope for slope in slopes)), dtype=np.float64)
        return Outcome(float(smoothness * area + np.sum(cost * u, where=~pinned, dtype=np.float64)), settled)


@inline
def _steps_from(i: int, shape: Array) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
    """Return the offsets to the previous and next voxel along each axis; 0 across the image's faces."""
    plane = shape[1] * shape[2]
    z, y, x = i // plane, i % plane // shape[2], i % shape[2]
    behind = (-plane * (z > 0), -shape[2] * (y > 0), -1 * (x > 0))
    return behind, (plane * (z + 1 < shape[0]), shape[2] * (y + 1 < shape[1]), 1 * (x + 1 < shape[2]))


@host_kernel
def _evolve(
    phi: Array, band: Array, cost: Array, edges: Array, shape: Array, per: Array,
    smoothness: float, dt: float, steps: int,
) -> None:  # fmt: skip
    """Step ``d phi / dt = |grad phi| (smoothness div(edges grad phi / |grad phi|) - cost)``."""
    change = np.empty(len(band), np.float32)
    around = np.empty((len(band), 2, 3), np.int64)
    for k in range(len(band)):
        behind, ahead = _steps_from(band[k], shape)
        for a in range(3):
            around[k, 0, a], around[k, 1, a] = behind[a], ahead[a]
    first = 0 if shape[0] > 1 else 1
    for _ in range(steps):
        for k in range(len(band)):
            i = band[k]
            speed = min(max(-cost[i], -FASTEST), FASTEST)
            slope2 = upwind2 = laplacian = along = pull = 0.0
            for a in range(first, 3):
                low, high = i + around[k, 0, a], i + around[k, 1, a]
                back, on = (phi[i] - phi[low]) * per[a], (phi[high] - phi[i]) * per[a]
                slope, bend = (back + on) / 2, (on - back) * per[a]
                slope2 += slope * slope
                laplacian += bend
                along += slope * slope * bend
                pull += slope * (edges[high] - edges[low]) * per[a] / 2
                upwind2 += (max(-back, on, 0.0) if speed > 0 else max(back, -on, 0.0)) ** 2
                for b in range(a + 1, 3):
                    left, right = around[k, 0, b], around[k, 1, b]
                    twist = phi[high + right] - phi[high + left] - phi[low + right] + phi[low + left]
                    along += slope * (phi[i + right] - phi[i + left]) * twist * per[a] * per[b] ** 2 / 4
            curvature = edges[i] * (laplacian - along / (slope2 + 1e-6)) + pull
            change[k] = dt * (smoothness * curvature + speed * np.sqrt(upwind2))
        for k in range(len(band)):
            i = band[k]
            phi[i] += change[k]
            if cost[i] >= FIXED:
                phi[i] = min(phi[i], -0.5)
            elif cost[i] <= -FIXED:
                phi[i] = max(phi[i], 0.5)


@inline
def _eikonal(phi: Array, i: int, shape: Array, per: Array, far: float) -> float:
    """Return the distance at `i` that solves |grad phi| = 1 upwind (Godunov), given its neighbours'."""
    behind, ahead = _steps_from(i, shape)
    distance = far
    for _ in range(2):  # the second round drops neighbours that turned out to lie downwind
        a = b = c = 0.0
        for axis in range(3):
            near = min(abs(phi[i + behind[axis]]), abs(phi[i + ahead[axis]]))
            if near < distance and per[axis] > 0:
                a, b, c = a + per[axis] ** 2, b + per[axis] ** 2 * near, c + (per[axis] * near) ** 2
        if a > 0:
            distance = (b + np.sqrt(max(b * b - a * (c - 1), 0.0))) / a
    return min(distance, far)


@host_kernel
def _redistance(phi: Array, band: Array, shape: Array, per: Array, far: float) -> Array:
    """Make phi a distance again without moving its zero level, and return the new band."""
    found = np.empty(min(phi.size, 8 * len(band)), np.int64)
    distances = np.empty(len(band), np.float32)
    count = 0
    for i in band:
        behind, ahead = _steps_from(i, shape)
        crossed, slope2 = False, 0.0
        for a in range(3):
            low, high = phi[i + behind[a]], phi[i + ahead[a]]
            crossed |= (low > 0) != (phi[i] > 0) or (high > 0) != (phi[i] > 0)
            slope = max(abs(high - low) / 2, abs(high - phi[i]) * ((high > 0) != (phi[i] > 0)))
            slope2 += (max(slope, abs(low - phi[i]) * ((low > 0) != (phi[i] > 0))) * per[a]) ** 2
        if crossed:
            found[count], distances[count] = i, min(abs(phi[i]) / np.sqrt(slope2) + 1e-6, 0.99 * far)
            count += 1
    for i in band:
        phi[i] = far if phi[i] > 0 else -far
    for k in range(count):
        phi[found[k]] *= distances[k] / far
    # Outward from the zero level: each voxel is queued once, and settled in a second pass.
    rim, k = count, 0
    while k < count:
        behind, ahead = _steps_from(found[k], shape)
        for step in behind + ahead:
            j = found[k] + step
            if abs(phi[j]) >= np.float32(far) and count < len(found):
                distance = _eikonal(phi, j, shape, per, np.float32(far))
                if distance < 0.999 * far:
                    phi[j], found[count] = distance if phi[j] > 0 else -distance, j
                    count += 1
        k += 1
    for k in range(rim, count):
        distance = _eikonal(phi, found[k], shape, per, np.float32(far))
        phi[found[k]] = distance if phi[found[k]] > 0 else -distance
    return found[:count]
