"""Thin, small and large things, as each voxel's depth within the nearest of them."""

import math
import string
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial.transform import Rotation

from regio.compute import host_kernel
from regio.fusion.grids import resized

from ..examples import between, noise

F = np.float32
_FAR = F(-30)


class Things(NamedTuple):
    """(Z, Y, X) fields, or numbers that hold everywhere.

    Attributes:
        depth: In voxels; negative outside.
        radius: Of the nearest thing.
        draw: A number of unit variance that is the nearest thing's own.
        size: Their usual radius.
        seam: The distance to where two things meet.
        faintness: By what the nearest thing is less contrasted, as a fine vessel is.
    """

    depth: np.ndarray
    radius: np.ndarray
    draw: np.ndarray
    size: float
    seam: np.ndarray | None = None
    faintness: np.ndarray | float = 1.0


@host_kernel
def _stamp(out, starts, ends, turns, radii, draws, boxy, reach):
    """Keep in `out` the greatest depth, its radius and draw, and the second depth, over some pieces.

    A piece is a line from a start to an end, thickened by the ball or box that its turn maps to a unit one.
    """
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for n in range(len(radii)):
        a, along, m, radius = starts[n], ends[n] - starts[n], turns[n], radii[n]
        for k in range(3):
            low[k] = max(int(min(a[k], ends[n, k]) - reach[n]), 0)
            high[k] = min(int(max(a[k], ends[n, k]) + reach[n]) + 2, out.shape[k + 1])
        length = along[0] ** 2 + along[1] ** 2 + along[2] ** 2 + np.float32(1e-6)
        for z in range(low[0], high[0]):
            for y in range(low[1], high[1]):
                for x in range(low[2], high[2]):
                    u, v, w = np.float32(z) - a[0], np.float32(y) - a[1], np.float32(x) - a[2]
                    t = min(max((u * along[0] + v * along[1] + w * along[2]) / length, 0), 1)
                    u, v, w = u - t * along[0], v - t * along[1], w - t * along[2]
                    p = abs(m[0, 0] * u + m[0, 1] * v + m[0, 2] * w)
                    q = abs(m[1, 0] * u + m[1, 1] * v + m[1, 2] * w)
                    r = abs(m[2, 0] * u + m[2, 1] * v + m[2, 2] * w)
                    depth = radius * (1 - (max(p, q, r) if boxy else np.sqrt(p * p + q * q + r * r)))
                    out[3, z, y, x] = max(out[3, z, y, x], min(depth, out[0, z, y, x]))
                    if depth > out[0, z, y, x]:
                        out[0, z, y, x], out[1, z, y, x], out[2, z, y, x] = depth, radius, draws[n]


class Shapes:
    """Draws things on one grid."""

    def __init__(self, rng, shape):
        self.rng, self.shape = rng, shape
        self.axes = 3 if shape[0] > 1 else 2
        self.side = float(np.prod(shape) ** (1 / self.axes))
        self.flat = np.array([self.axes - 2, 1, 1])

    def of_kind(self, kind, few=False):
        styles = {
            "thin": {self.trees: 3, self.cracks: 2.5, self.fibres: 2, self.walls: 2.6, self.worms: 0.7},
            "small": {
                self.blobs: 6,
                self.spots: 1.3,
                self.rods: 1,
                self.pores: 1.3,
                self.gaps: 0.7,
                self.packed: 1.6,
            },
            "large": {self.bodies: 6, self.band: 1.6, self.foam: 1.2},
        }[kind]
        if kind == "thin" and self.axes == 2:
            styles |= {self.writing: 1.7, self.print: 1.1}
        if few:
            styles = {"thin": {self.cracks: 1, self.fibres: 2}, "small": {self.blobs: 1}}.get(kind, styles)
        self.crowding = 0.25 if few else 1
        odds = np.array(list(styles.values()))
        return list(styles)[self.rng.choice(len(odds), p=odds / odds.sum())]()

    def noise(self, scale):
        return noise(self.rng, self.shape, scale)[0]

    def places(self, count, spread=0.52):
        return (np.array(self.shape) - 1) * (0.5 + self.rng.uniform(-spread, spread, (count, 3)))

    def stamped(self, starts, ends, radii, draws, size, boxy=False, margin=4):
        """Return things from pieces. `radii` are (n,) for balls, and (n, 3) for turned ellipsoids."""
        turns = np.eye(3)
        if radii.ndim == 2:
            angles = self.rng.normal(0, 3, radii.shape) * ([1, 1, 1] if self.axes == 3 else [1, 0, 0])
            turns, radii = Rotation.from_rotvec(angles).as_matrix(), radii.copy()
            radii[:, 0] = radii[:, 3 - self.axes]
        radii = radii.reshape(len(radii), -1)
        least, out = radii.min(1), np.zeros((4, *self.shape), F)
        out[0], out[1], out[3] = _FAR, size, _FAR
        reach = radii.max(1) * (1.5 if boxy else 1) * (1 + margin / np.maximum(least, 2))
        arrays = (starts, ends, turns / radii[:, :, None], least, draws)
        _stamp(out, *(np.ascontiguousarray(a, F) for a in arrays), boxy, reach.astype(F))
        return Things(out[0], out[1], out[2], size, out[0] - out[3])

    def walk(self, start, heading, length, curl, jitter=0.0, step=3.0):
        """Return the points of a line whose heading drifts, and the headings."""
        rng, count = self.rng, int(length / step) + 2
        angles = np.cumsum(rng.normal(0, curl * step**0.5, (count, 2)), 0) + heading
        turn, rise = (angles + rng.normal(0, jitter, (count, 2))).T * [[1], [self.axes - 2]]
        steps = np.stack([np.sin(rise), np.sin(turn) * np.cos(rise), np.cos(turn) * np.cos(rise)], 1)
        return start + step * np.cumsum(steps, 0), angles

    def lines(self, lines, size):
        """Return things from lines, each of which is its points, their radii, and its draw."""
        starts, ends = (
            np.concatenate([p[part] for p, _, _ in lines]) for part in (slice(-1), slice(1, None))
        )
        radii = np.concatenate([np.broadcast_to(r, len(p))[1:] for p, r, _ in lines])
        draws = np.concatenate([np.full(len(p) - 1, draw) for p, _, draw in lines])
        return self.stamped(starts, ends, np.maximum(radii, 0.55), draws, size)._replace(seam=None)

    def heading(self):
        return self.rng.uniform(-np.pi, np.pi, 2)

    def width(self, most=5.0):
        return between(self.rng, 0.6, max(min(most, self.side / 25), 1.2))

    def trees(self):
        rng, size, lines = self.rng, 1.5 * self.width(), []
        curl, hub = between(rng, 0.03, 0.14), self.places(1, 0.3)[0]
        radial = rng.random() < 0.5
        todo = [
            (hub if radial else at, self.heading(), size * between(rng, 0.7, 1.2))
            for at in self.places(rng.integers(2, 8))
        ]
        for _ in range(int(between(rng, 8, 70))):
            if not todo:
                break
            start, heading, radius = todo.pop(0)
            points, angles = self.walk(
                start, heading, self.side * rng.uniform(0.3, 1) * (radius / size) ** 0.6, curl
            )
            radii = radius * np.linspace(1, rng.uniform(0.5, 0.9), len(points))
            lines.append((points, radii, rng.normal()))
            for at in rng.integers(len(points), size=rng.integers(1, 4)):
                turn = rng.choice([-1, 1], 2) * rng.uniform(0.4, 1.3, 2)
                todo.append((points[at], angles[at] + turn, radii[at] * rng.uniform(0.5, 0.9)))
        things = self.lines(lines, size)
        return things._replace(faintness=(things.radius / F(size)) ** F(rng.uniform(0, 0.9)))

    def cracks(self):
        rng, size, lines, jitter = self.rng, self.width(3.5), [], between(self.rng, 0.1, 0.8)
        for at in self.places(rng.choice([1, 1, 2, 3, 6]), 0.35):
            heading, draw = self.heading(), rng.normal()
            for way in ([0, 0], [np.pi, 0]):
                points, angles = self.walk(at, heading + way, self.side * rng.uniform(0.3, 1), 0.05, jitter)
                lines.append((points, size * np.exp(rng.normal(0, 0.2, len(points))), draw))
                if rng.random() < 0.3:
                    k = rng.integers(len(points))
                    fork = self.walk(points[k], angles[k] + rng.normal(0, 1, 2), self.side / 3, 0.06, jitter)
                    lines.append((fork[0], size * 0.8, draw))
        return self.lines(lines, size)

    def fibres(self):
        rng, size, common = self.rng, self.width(), self.heading()
        curl, spread, length = (
            between(rng, 0.003, 0.06),
            rng.choice([0.15, 3, 3]),
            self.side * between(rng, 0.3, 1.5),
        )
        count = (
            between(rng, 0.03, 0.5)
            * self.crowding
            * self.side**self.axes
            / (length * (2 * size) ** (self.axes - 1))
        )
        lines = []
        for at in self.places(int(np.clip(count, 2, 90))):
            points = self.walk(at, common + rng.normal(0, spread, 2), length, curl, step=6)[0]
            lines.append(
                (points - (points[len(points) // 2] - at), size * between(rng, 0.7, 1.3), rng.normal())
            )
        return self.lines(lines, size)

    def worms(self):
        rng, size, lines = self.rng, 1.3 * self.width() + 0.5, []
        for at in self.places(int(between(rng, 3, 30)), 0.42):
            points = self.walk(at, self.heading(), size * rng.uniform(12, 30), 0.15 / size**0.5)[0]
            lines.append((points, size * np.sin(np.linspace(0.3, 2.84, len(points))) ** 0.5, rng.normal()))
        return self.lines(lines, size)

    def writing(self):
        rng, size, lines = self.rng, self.width(3.5), []
        height, slant = size * rng.uniform(6, 14), rng.normal(0, 0.4)
        blank = between(rng, 0.03, 0.6)
        for row in np.arange(rng.uniform(0, 2 * height), self.shape[1], height * rng.uniform(1.4, 3.2)):
            at = rng.uniform(0, 3 * height)
            while at < self.shape[2]:
                phase = np.cumsum(rng.uniform(0.4, 1.1, int(rng.uniform(14, 50))))
                tall = np.interp(
                    phase, np.arange(0, 60, 3), 0.3 + (rng.random(20) < 0.2) * rng.uniform(0.3, 0.9)
                )
                y = height * tall * np.sin(phase)
                x = at + height * (0.11 * phase + 0.17 * np.cos(phase + rng.normal())) + slant * y
                pressure = size * np.exp(0.3 * np.cos(phase + 0.5))
                if rng.random() > blank:
                    lines.append((np.stack([0 * x, row + y, x], 1), pressure, rng.normal()))
                at = x[-1] + height * rng.uniform(0.4, 1.2)
        return self.lines(lines, size) if lines else self.cracks()

    def print(self):
        rng, height = self.rng, int(between(self.rng, 9, max(self.side / 5, 12)))
        page, font = Image.new("L", self.shape[:0:-1]), ImageFont.load_default(height)
        letters = np.array(
            list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " " * 22)
        )
        word, bold = Image.new("L", (self.shape[2] * 2, 2 * height)), int(rng.random() < 0.3 and height > 20)
        text = "".join(rng.choice(letters, int(4 * self.shape[2] / height) + 1))
        ImageDraw.Draw(word).text((0, 0), text, 255, font, stroke_width=bold)
        for row in np.arange(
            rng.uniform(0, self.side / 5), self.shape[1] * rng.uniform(0.6, 1), height * rng.uniform(1.2, 2.2)
        ):
            page.paste(255, (-int(rng.integers(self.shape[2])), int(row)), word)
        cover = np.asarray(page, F)[None] / 255
        depth = np.where(cover > 0, cover - F(0.42), F(-2)) * F(1.2)
        return Things(depth, F(0.7), self.noise(height), max(height / 16, 0.6))

    def grains(self, size, fill):
        rng, cell = self.rng, 1.7 * size
        lines = [np.arange(-0.5, n / cell + 1) * cell if n > 1 else [0] for n in self.shape]
        centres = np.stack(np.meshgrid(*lines), -1).reshape(-1, 3)
        centres = centres + rng.normal(0, 0.3 * cell, centres.shape) * self.flat
        radii = (
            fill * size * between(rng, 0.7, 1.4, (len(centres), 1)) * between(rng, 0.8, 1.25, centres.shape)
        )
        return self.stamped(
            centres, centres, radii, rng.normal(size=len(radii)), size, rng.random() < 0.25, size * 0.6
        )

    def walls(self):
        rng, width = self.rng, self.width(4)
        size = min(width * between(rng, 3.5, 20), self.side / 4)
        if rng.random() < 0.25:
            field = self.noise(2 * size)
            slope = np.square(np.gradient(field, axis=range(3 - self.axes, 3))).sum(0)
            apart = abs(field) / np.sqrt(slope + slope.mean() / 8)
        else:
            grains = self.grains(size, rng.uniform(1, 1.3))
            apart = abs(grains.seam / 2 + self.noise(size * 0.7) * F(width * rng.uniform(0, 0.5)))
            if rng.random() < 0.4:  # cells of unlike sizes
                fine = self.grains(max(size / 2.2, 3 * width), 1.2).seam / 2
                apart = np.where(grains.draw > rng.normal(0, 0.5), np.minimum(apart, fine), apart)
        wobble = np.exp(self.noise(size * 0.7) * F(rng.uniform(0, 0.4)))
        return Things(F(width) * wobble - apart, F(width), self.noise(size), width)

    def scattered(self, size, share):
        """Return the centres of things that fill some share of the grid, perhaps in clumps."""
        rng = self.rng
        count = int(
            np.clip(share * self.crowding * (self.side / size) ** self.axes / (self.axes + 1), 1, 900)
        )
        centres = self.places(count, 0.52 if count > 4 else 0.4)
        if rng.random() < 0.35:
            hubs = centres[rng.integers(max(count // 12, 1), size=count)]
            centres = hubs + rng.normal(0, size * rng.uniform(2, 4), centres.shape) * self.flat
        return centres

    def blobs(self):
        rng, size = self.rng, between(self.rng, 2.5, max(self.side / 11, 4))
        centres = self.scattered(
            size, between(rng, 0.004, 0.1) if rng.random() < 0.25 else rng.uniform(0.08, 0.75)
        )
        radii = size * np.exp(rng.normal(0, between(rng, 0.08, 0.55), (len(centres), 1)).clip(-1, 1.1))
        radii = np.maximum(radii * np.exp(rng.normal(0, between(rng, 0.03, 0.35), centres.shape)), 1.3)
        things = self.stamped(
            centres, centres, radii, rng.normal(size=len(radii)), size, rng.random() < 0.1, 3 + size
        )
        return things._replace(
            depth=things.depth + self.noise(size * 0.8) * things.radius * F(between(rng, 0.01, 0.25))
        )

    def lone(self):
        rng, size = self.rng, between(self.rng, 2, max(self.side / 25, 3.5))
        centres = self.places(rng.choice([1, 1, 2, 4]), 0.48)
        radii = size * between(rng, 0.8, 1.3, centres.shape)
        return self.stamped(centres, centres, radii, rng.normal(size=len(radii)) / 2, size)

    def spots(self):
        rng, size = self.rng, between(self.rng, 1.2, 3.5)
        centres = self.scattered(size, between(rng, 0.001, 0.12))
        radii = size * between(rng, 0.8, 1.25, len(centres))
        return self.stamped(centres, centres, radii, rng.normal(size=len(radii)), size)

    def rods(self):
        rng, size = self.rng, between(self.rng, 1.6, max(self.side / 25, 2.5))
        centres = self.scattered(2 * size, between(rng, 0.02, 0.7))
        along = rng.normal(size=centres.shape) * self.flat
        along *= size * rng.uniform(1, 7, (len(along), 1)) / np.linalg.norm(along, axis=1, keepdims=True)
        return self.stamped(
            centres, centres + along, np.full(len(along), size), rng.normal(size=len(along)), size
        )

    def pores(self, size=None, level=None):
        rng = self.rng
        size = size or between(rng, 2.5, max(self.side / 14, 4))
        field = self.noise(2.2 * size) + self.noise(0.8 * size) * F(between(rng, 0.02, 0.5))
        level = rng.uniform(0.1, 1.6) if level is None else level
        return Things((field - F(level)) * F(1.4 * size), F(size), self.noise(4 * size) / 2, size)

    def packed(self):
        rng, size = self.rng, between(self.rng, 5, max(self.side / 7, 7))
        grains, gap = self.grains(size, rng.uniform(0.7, 1.2)), max(size * between(rng, 0.05, 0.3), 0.8)
        depth = np.minimum(grains.depth, grains.seam / 2 - F(gap))
        depth = depth + self.noise(size * 0.6) * F(size * between(rng, 0.01, 0.18))
        if size > 10 and rng.random() < 0.4:  # with small ones between them
            depth = np.maximum(depth, np.minimum(self.grains(size / 4 + 1, 0.5).depth, -depth - F(2)))
        return grains._replace(depth=depth, seam=None)

    def gaps(self):
        size = between(self.rng, 6, max(self.side / 7, 8))
        grains = self.grains(size, self.rng.uniform(0.9, 1.25))
        return Things(-np.maximum(grains.depth, F(-size)), F(size / 3), F(0), size / 3)

    def bodies(self):
        rng, count = self.rng, self.rng.choice([1, 2, 3, 5], p=[0.7, 0.13, 0.1, 0.07])
        size = self.side * between(rng, 0.11, 0.45) / count**0.35
        centres = self.places(count, 0.16 if count == 1 and rng.random() < 0.65 else 0.45)
        lobes = rng.integers(count, size=rng.integers(0, 5 * count))
        toward = rng.normal(size=(len(lobes), 3)) * self.flat
        toward *= (
            size * rng.uniform(0.5, 1.1, (len(lobes), 1)) / np.linalg.norm(toward, axis=1, keepdims=True)
        )
        radii = np.concatenate([between(rng, 0.7, 1.3, (count, 3)), between(rng, 0.15, 0.8, (len(lobes), 3))])
        centres, draws = (
            np.concatenate([centres, centres[lobes] + toward]),
            rng.normal(size=count)[np.r_[:count, lobes]],
        )
        things = self.stamped(
            centres,
            centres,
            size * radii,
            draws,
            size,
            rng.random() < (0.4 if self.side < 60 else 0.12),
            size / 2 + 3,
        )
        if rng.random() < 0.15:  # limbs, stalks or processes
            limbs = [
                self.walk(centres[0], self.heading(), size * rng.uniform(1.2, 2.2), 0.06)[0]
                for _ in range(rng.integers(1, 6))
            ]
            limbs = self.lines([(points, size * between(rng, 0.05, 0.25) + 0.5, 0) for points in limbs], size)
            return Things(np.maximum(things.depth, limbs.depth), F(size), F(0), size)
        if rng.random() < 0.12:  # a ring, or a body with a hollow
            things = things._replace(
                depth=np.minimum(things.depth, F(size * rng.uniform(0.3, 0.75)) - things.depth)
            )
        rough = self.noise(size * 0.7) * F(between(rng, 0.005, 0.12)) + self.noise(max(size / 7, 2)) * F(
            between(rng, 0.001, 0.05)
        )
        return Things(things.depth + rough * F(size), F(size), things.draw, size)

    def band(self):
        rng, size = self.rng, self.side * between(self.rng, 0.05, 0.28)
        normal = rng.normal(size=3) * self.flat
        lines = np.ix_(
            *(
                np.arange(n, dtype=F) - F(at)
                for n, at in zip(self.shape, self.places(1, 0.15)[0], strict=True)
            )
        )
        across = sum(
            line * F(part) for line, part in zip(lines, normal / np.linalg.norm(normal), strict=True)
        )
        rough = self.noise(self.side / 4) * F(size * rng.uniform(0, 0.3)) + self.noise(
            max(self.side / 30, 2)
        ) * F(size * rng.uniform(0, 0.12))
        return Things(F(size) - abs(across) + rough, F(size), F(0), size)

    def foam(self):
        return self.pores(self.side * between(self.rng, 0.06, 0.2), self.rng.uniform(0.1, 0.8))

    def caption(self):
        """Return where a scale bar and its label lie."""
        rng, page = self.rng, Image.new("L", self.shape[:0:-1])
        x, y = rng.choice([0.05, 0.7]) * self.shape[2], rng.choice([0.1, 0.92]) * self.shape[1]
        pen, height = ImageDraw.Draw(page), max(self.side * rng.uniform(0.03, 0.06), 8)
        pen.rectangle(
            (x, y, x + self.shape[2] * rng.uniform(0.1, 0.27), y + math.ceil(height * rng.uniform(0.1, 0.5))),
            255,
        )
        if rng.random() < 0.6:
            pen.text(
                (x, y - 1.3 * height), f"{rng.choice([5, 20, 100])} um", 255, ImageFont.load_default(height)
            )
        return resized(np.asarray(page, F)[None, None] / 255, self.shape)[0]
