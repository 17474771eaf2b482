"""Generated scenes in 2D and 3D: shapes on top of each other, packed cells, and materials."""

import numpy as np
from scipy.spatial.transform import Rotation

from regio.fusion.grids import resized, smoothed

from ..examples import Example, between, noise

F = np.float32
OTHER = 2  # the label of things that an earlier mask may hold beside the object


class Canvas:
    """A picture or volume being painted, in the manner of one kind of instrument."""

    def __init__(self, rng, shape, textures):
        self.rng, self.shape, self.textures = rng, shape, textures
        self.axes = 3 if shape[0] > 1 else 2
        self.side = float(np.prod(shape) ** (1 / self.axes))
        self.channels = 3 if rng.random() < (0.45 if self.axes == 2 else 0.04) else 1
        self.contrast, self.roughness = between(rng, 0.04, 0.35), between(rng, 0.02, 0.9)
        self.saturation, self.used = between(rng, 0.15, 1), [rng.uniform(0.25, 0.75, self.channels)]
        self.labels = np.zeros(shape, np.int8)
        self.values = self.surface(shape, self.side)

    def colour(self):
        """Return a colour: one that is in use already, one near that, or now and then an extreme."""
        rng, base = self.rng, self.used[self.rng.integers(len(self.used))]
        change = rng.normal() + self.saturation * rng.normal(size=self.channels)
        self.used.append(
            (base + self.contrast * change * rng.choice([0.15, 1, 4], p=[0.15, 0.73, 0.12])).clip(0, 1)
        )
        return self.used[-1].astype(F).reshape(-1, 1, 1, 1)

    def texture(self, shape):
        rng = self.rng
        if self.axes == 2 and self.textures and rng.random() < 0.3:
            source = self.textures[rng.integers(len(self.textures))]
            sizes = np.minimum(np.array(shape) * between(rng, 0.3, 1.5) + 2, source.shape[1:]).astype(int)
            corner = [rng.integers(n - m + 1) for n, m in zip(source.shape[1:], sizes, strict=True)]
            patch = resized(source[(slice(1), *map(slice, corner, corner + sizes))], shape)
            return (patch - patch.mean()) / (patch.std() + F(1e-3))
        scale = between(rng, 1, self.side / 8) * (between(rng, 1, 6, 3) if rng.random() < 0.3 else 1)
        field = noise(rng, shape, scale)
        style = rng.integers(6)
        if style == 0:  # spots
            return np.clip(field - F(rng.uniform(0.8, 1.8)), 0, 0.3) * F(rng.choice([-8, 8]))
        if style == 1:  # veins
            return np.maximum(1 - abs(field) * F(rng.uniform(3, 8)), 0) * F(rng.choice([-2.5, 2.5]))
        return np.tanh(4 * field) if style == 2 else field

    def surface(self, shape, size, parts=1):
        """Return the look of one thing: its colours, its shading and its texture."""
        rng = self.rng
        values = self.colour() + noise(rng, shape, size * 1.5) * F(self.contrast * between(rng, 0.02, 0.4))
        for _ in range(parts - 1):
            share = np.clip(
                (noise(rng, shape, size * between(rng, 0.4, 1.5)) - F(rng.uniform(0, 1))) * 20, 0, 1
            )
            values = values + share * (self.colour() - values)
        tint = (1 + self.saturation * rng.normal(0, 0.5, (self.channels, 1, 1, 1))).astype(F)
        return values + self.texture(shape) * (
            tint * F(self.contrast * self.roughness * between(rng, 0.2, 1.6))
        )

    def paint(self, box, cover, values):
        part = self.values[(slice(None), *box)]
        part += cover * (values - part)

    def ellipsoids(self, centre, size):
        """Return the centres, radii and turns of the pieces of a shape: a body, with lobes or limbs."""
        rng = self.rng

        def turn():
            if self.axes == 3:
                return Rotation.random(rng=rng).as_matrix()
            return Rotation.from_rotvec([rng.uniform(0, np.pi), 0, 0]).as_matrix()

        style = rng.choice(["round", "lobed", "limbed", "tube"], p=[0.42, 0.25, 0.23, 0.1])
        thin = [between(rng, 0.1, 0.35)] * 2 + [1] if style == "tube" else between(rng, 0.5, 1.15, 3)
        pieces = [(centre, size * np.array(thin), turn())]
        for _ in range(0 if style == "round" else rng.integers(1, 6)):
            parent, radii, turned = pieces[-1 if style == "tube" else rng.integers(len(pieces))]
            toward = np.array([0, 0, 1.0]) if style == "tube" else rng.normal(size=3) * [self.axes - 2, 1, 1]
            joint = parent + turned.T @ (0.75 * radii * toward / np.linalg.norm(toward))
            if style == "lobed":
                pieces.append((joint, size * between(rng, 0.3, 0.8, 3), turn()))
            else:
                width = radii[1] if style == "tube" else max(size * between(rng, 0.05, 0.3), 1.2)
                length, turned = size * between(rng, 0.4, 1), turn()
                turned = turned * np.sign(turned[2] @ (joint - parent) + 1e-9)
                pieces.append((joint + 0.7 * length * turned[2], np.array([width, width, length]), turned))
        return pieces

    def outline(self, pieces, size):
        """Return a box around a shape, and there about each voxel's depth within it."""
        rng, flat = self.rng, np.array([self.axes - 2, 1, 1])
        reach = [np.sqrt(((t * r[:, None]) ** 2).sum(0)) * 1.4 + 0.2 * size + 3 for _, r, t in pieces]
        low = np.min([p[0] - r for p, r in zip(pieces, reach, strict=True)], axis=0).clip(0, None).astype(int)
        high = np.max([p[0] + r for p, r in zip(pieces, reach, strict=True)], axis=0).astype(int) + 1
        box = tuple(map(slice, low * flat, np.minimum(high, self.shape)))
        shape = tuple(s.stop - s.start for s in box)
        half = tuple(-(-n // 2) for n in shape)  # depth is smooth, so half the resolution will do
        lines = [
            s.start + (np.arange(m) + 0.5) * n / m - 0.5 for s, n, m in zip(box, shape, half, strict=True)
        ]
        at = np.stack(np.meshgrid(*lines, indexing="ij")).astype(F)
        at += (
            noise(rng, half, size * 0.6, 3)
            * (flat * size * between(rng, 0.01, 0.13)).astype(F)[:, None, None, None]
        )
        depth, squared = np.full(half, F(-1e3)), rng.random() < 0.15
        for centre, radii, turned in pieces:
            local = abs((turned / radii[:, None]).astype(F) @ (at.reshape(3, -1) - centre[:, None].astype(F)))
            radius = local.max(0) if squared else np.sqrt((local * local).sum(0))
            np.maximum(depth, (1 - radius.reshape(half)) * F(radii[3 - self.axes :].min()), out=depth)
        depth = resized(depth[None], shape)
        return box, depth + noise(rng, shape, max(size / 6, 2)) * F(size * between(rng, 0.002, 0.04))

    def thing(self, centre, size, label, like=None):
        """Paint a shape, perhaps with a gap around it, a rim, a core and a soft edge."""
        rng = self.rng
        box, depth = self.outline(self.ellipsoids(centre, size), size)
        shape, sharp = (
            depth.shape[1:],
            F(1 / between(rng, 1, max(size / 6, 1.1)) if rng.random() < 0.2 else 1),
        )
        before = self.values[(slice(None), *box)].copy()
        if rng.random() < 0.2:
            gap = F(between(rng, 1, 4)) * (1 + noise(rng, shape, size))
            self.paint(box, np.clip(depth + gap, 0, 1), self.used[0].astype(F).reshape(-1, 1, 1, 1))
        values = self.surface(shape, size, rng.choice([1, 2, 3, 4], p=[0.54, 0.22, 0.13, 0.11]))
        if rng.random() < 0.2:  # a round thing darkens or brightens toward its edge
            values = values + np.tanh(depth * F(between(rng, 2, 8) / size)) * F(
                self.contrast * rng.normal(0, 0.8)
            )
        if rng.random() < 0.06:  # it differs from its ground in nothing but the density of its grain
            values = before + np.tanh(rng.standard_normal(before.shape, F) * F(between(rng, 0.3, 9))) * F(
                self.contrast
            )
        if like is not None:
            values = values + (like - values.mean(axis=(1, 2, 3), keepdims=True))
        if rng.random() < 0.18:
            core = (
                depth - F(depth.max() * rng.uniform(0.2, 0.7)) + noise(rng, shape, size * 0.7) * F(size / 8)
            )
            values = values + np.clip(core * F(between(rng, 0.1, 1)), 0, 1) * (self.colour() - values)
        rimmed = rng.random() < 0.25
        if rimmed and rng.random() < 0.4:  # nothing but the rim sets it apart
            values = before + (values - before) * F(rng.uniform(0, 0.4))
        self.paint(box, np.clip(depth * sharp + F(0.5), 0, 1), values)
        if rimmed:
            width = F(between(rng, 0.8, max(size / 7, 1)))
            whole = np.clip(noise(rng, shape, size * 0.6) + F(rng.uniform(0.5, 2.5)), 0, 1)
            rim = np.clip(1.3 - abs(depth / width - F(rng.uniform(0, 0.8))), 0, 1) * whole
            self.values[(slice(None), *box)] += rim * F(
                self.contrast * rng.choice([-1, 1]) * between(rng, 0.7, 3)
            )
        self.labels[box][depth[0] > 0] = label
        return values.mean(axis=(1, 2, 3), keepdims=True)

    def place(self, spread=0.5):
        return (np.array(self.shape) - 1) * (0.5 + self.rng.uniform(-spread, spread, 3))

    def shapes(self):
        """Paint things over each other. One of the last is the object, and the very last crowd it."""
        rng = self.rng
        for _ in range(rng.integers(0, 9 if self.axes == 2 else 6)):
            self.thing(self.place(), self.side * between(rng, 0.06, 0.5), rng.choice([0, OTHER]))
        centre, size = self.place(0.22), max(self.side * between(rng, 0.055 * self.axes - 0.03, 0.4), 3.5)

        def beside():
            toward = rng.normal(size=3) * [self.axes - 2, 1, 1]
            at = centre + toward / np.linalg.norm(toward) * size * rng.uniform(1.1, 2)
            return at.clip(0, np.array(self.shape) - 1), max(size * between(rng, 0.3, 1.3), 2)

        like = None
        for _ in range(rng.integers(3)):
            like = self.thing(*beside(), rng.choice([0, OTHER]))
        like = self.thing(centre, size, 1, like if rng.random() < 0.15 else None)
        for _ in range(rng.choice(4, p=[0.5, 0.25, 0.15, 0.1])):
            self.thing(*beside(), rng.choice([0, OTHER]), like if rng.random() < 0.2 else None)
        return self.labels == 1

    def cells(self):
        """Fill the grid with cells that touch, with or without walls. One of them is the object."""
        rng, count = self.rng, int(between(self.rng, 5, 30))
        size, flat = (
            self.side / count ** (1 / self.axes),
            np.array([self.axes - 2, 1, 1], F)[:, None, None, None],
        )
        half = tuple(-(-n // 2) for n in self.shape)
        at = np.indices(half, F) * 2 + noise(rng, half, size / 2, 3) * flat * F(
            size * between(rng, 0.03, 0.2)
        )
        centres = np.stack([self.place(0.5 if k else 0.2) for k in range(count)]).astype(F)
        gaps = np.sqrt(np.square(at.reshape(1, 3, -1) - centres[..., None]).sum(1)).reshape(count, *half)
        gaps = resized(gaps * between(rng, 0.8, 1.25, (count, 1, 1, 1)).astype(F), self.shape)
        nearest, second, labels = gaps[0], np.full(self.shape, F(1e6)), np.zeros(self.shape, np.intp)
        for label, gap in enumerate(gaps[1:], 1):
            labels[gap < nearest] = label
            second, nearest = np.minimum(second, np.maximum(gap, nearest)), np.minimum(nearest, gap)
        colours = np.stack([self.colour().ravel() for _ in range(count)], 1)
        walled = rng.random() < 0.7
        self.values += (colours - colours.mean(1, keepdims=True))[:, labels] * F(
            between(rng, 0.05, 1) if walled else 1
        )
        if not walled:
            return labels == 0
        width = F(between(rng, 1.5, max(size / 4, 2)))
        wall = np.clip(1.5 - (second - nearest) / width, 0, 1) * np.clip(
            noise(rng, self.shape, size / 2) + 2, 0, 1
        )
        self.values += wall * F(self.contrast * rng.choice([-1, 1]) * between(rng, 0.8, 3))
        return (labels == 0) & (second - nearest > width * (width > 2.5))

    def cavities(self):
        """Paint a body with large hollows, which vessels cross. What is around it may look like them."""
        rng, everywhere = self.rng, (slice(None),) * 3
        hollow = self.values.mean() + F(self.contrast * rng.choice([-1, 1]) * between(rng, 2, 12))
        radius = np.sqrt(
            sum(np.square(np.linspace(-1, 1, n, dtype=F)[at] * (n > 1)) for n, at in self._lines())
        )
        body = (F(rng.uniform(0.95, 1.6)) - radius + noise(rng, self.shape, self.side) * F(0.05)) * F(
            self.side / 2
        )
        depth = (noise(rng, self.shape, self.side * between(rng, 0.2, 0.5)) + F(rng.uniform(-0.4, 0.5))) * F(
            self.side / 4
        )
        depth = np.minimum(depth, body - F(between(rng, 2, self.side / 8)))
        vessels = np.clip(noise(rng, self.shape, between(rng, 1, 3)) - F(rng.uniform(1, 2.5)), 0, 0.35)
        self.paint(everywhere, np.clip(depth + F(0.5), 0, 1) * (1 - vessels), hollow)
        self.paint(everywhere, np.clip(-body, 0, 1), hollow if rng.random() < 0.6 else self.colour())
        return depth[0] > 0

    def material(self, style=None):
        """Paint pores, folds, dots or lines all over, or within a body. All of one sort is the object."""
        rng, everywhere = self.rng, (slice(None),) * 3
        scale = between(rng, 2.5 if self.axes == 2 else 2, self.side / 6)
        field = noise(rng, self.shape, scale)
        style = style or rng.choice(["pores", "folds", "dots", "lines"])
        if style == "dots":
            depth = (field - F(rng.uniform(0.9, 2))) * F(scale)
        elif style == "lines":
            field = noise(rng, self.shape, scale * between(rng, 3, 8), self.axes - 1)
            slope = np.square(np.gradient(field, axis=range(4 - self.axes, 4))).sum(0)
            apart = np.sqrt((np.square(field) / (slope + slope.mean() / 8)).sum(0, keepdims=True))
            depth = F(between(rng, 0.9, 3)) - apart
        else:
            depth = (field - F(rng.uniform(-0.5, 0.8))) * F(scale)
        if rng.random() < 0.4:
            body = noise(rng, self.shape, self.side / 2) * F(0.15) + 1
            body -= np.sqrt(
                sum(np.square(np.linspace(-1, 1, n, dtype=F)[at] * (n > 1)) for n, at in self._lines())
            )
            depth = np.minimum(depth, (body - F(0.1)) * F(self.side / 2))
            self.paint(everywhere, np.clip(-body * F(self.side / 2), 0, 1), self.colour())
        step = rng.choice([-1, 1]) * (1 + self.saturation * rng.normal(0, 0.5, (self.channels, 1, 1, 1)))
        step = (step * self.contrast * between(rng, 1, 4) * (1 + 2 * self.roughness)).astype(F)
        if style == "folds":  # a third tissue lies beyond the second
            self.values -= (
                np.clip(-depth - F(scale * rng.uniform(0.6, 1.4)), 0, 1) * step * F(between(rng, 0.6, 2))
            )
        self.values += (
            np.clip(depth + F(0.5), 0, 1) * step * np.exp(noise(rng, self.shape, self.side / 4) * F(0.12))
        )
        return depth[0] > 0

    def _lines(self):
        return zip(self.shape, np.ix_(*map(np.arange, self.shape)), strict=True)

    def exposed(self):
        """Return the values as an instrument records them: shaded, blurred and noisy."""
        rng, values = self.rng, self.values
        if rng.random() < 0.3:  # hair, ribs, glints and stains lie over object and ground alike
            values = values + self.texture(self.shape) * F(self.contrast * between(rng, 0.1, 0.9))
        if rng.random() < 0.4:
            values = values + noise(rng, self.shape, self.side * 0.8) * F(
                self.contrast * between(rng, 0.1, 1)
            )
        for _ in range(rng.choice(4, p=[0.3, 0.45, 0.15, 0.1])):
            values = smoothed(values)
        grain = rng.standard_normal(values.shape, F)
        if rng.random() < 0.35:
            grain = noise(rng, self.shape, between(rng, 1, 3.5, 3), self.channels)
        if rng.random() < 0.25:  # speckle and photon noise grow with the signal
            grain *= np.clip((values - values.mean()) / (2 * values.std() + F(1e-6)) + 1, 0.1, 3)
        values = values + grain * F(self.contrast * between(rng, 0.015, 0.8))
        return values.clip(0, 1) if self.channels == 3 or rng.random() < 0.3 else values


def _canvas(rng, volume, textures):
    side = between(rng, 38, 64) if volume else between(rng, 80, 260)
    shape = tuple(int(side * between(rng, 0.8, 1.25)) if volume or axis else 1 for axis in range(3))
    return Canvas(rng, shape, textures)


def generated(rng, volume, textures):
    """Return a scene. `textures` are (C, 1, Y, X) pictures, from which surfaces may be cut."""
    canvas = _canvas(rng, volume, textures)
    paint = rng.choice([canvas.shapes, canvas.cells, canvas.material], p=[0.69, 0.08, 0.23])
    truth = paint()
    others = canvas.labels == OTHER
    return Example(canvas.exposed(), truth.astype(np.int8), material=paint == canvas.material, others=others)


def plain(rng, textures):
    """Return a scene whose object is told by its values alone, however far it reaches."""
    style = rng.choice(["cavities", "folds", "lines", "dots"], p=[0.35, 0.2, 0.35, 0.1])
    canvas = _canvas(rng, rng.random() < (0.7 if style in ("cavities", "folds") else 0.1), textures)
    truth = canvas.cavities() if style == "cavities" else canvas.material(style)
    canvas.values += noise(rng, canvas.shape, canvas.side * 1.5) * F(canvas.contrast * between(rng, 0.1, 1.5))
    return Example(canvas.exposed(), truth.astype(np.int8), material=True)


def collage(rng, ground, cut_out, filling):
    """Return the object of one photograph, or its shape filled from another, pasted on a third."""
    shape = cut_out.truth.shape

    def spread(example):
        sizes = (np.array(example.truth.shape) * between(rng, 0.4, 1)).astype(int).clip(1, None)
        corner = [rng.integers(n - m + 1) for n, m in zip(example.truth.shape, sizes, strict=True)]
        return resized(example.values[(slice(None), *map(slice, corner, corner + sizes))], shape)

    behind, front = spread(ground), cut_out.values if rng.random() < 0.6 else spread(filling)
    if rng.random() < 0.5:  # under one light, things are more alike than in two photographs
        shift = behind.mean(axis=(1, 2, 3)) - front[:, cut_out.truth == 1].mean(axis=1)
        front = front + (shift * F(rng.uniform(0.2, 0.9)))[:, None, None, None]
    truth = cut_out.truth == 1
    cover = smoothed(truth[None])
    return Example((behind + cover * (front - behind)).clip(0, 1), truth.astype(np.int8))
