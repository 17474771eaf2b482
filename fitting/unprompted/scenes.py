"""Generated images with no prompt: things of one kind on a ground, among lesser things, as recorded."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regio.fusion.grids import resized, smoothed
from regio.survey.views import KINDS

from ..examples import between, noise
from .shapes import Shapes

F = np.float32
NEIGHBOURING = 0.25  # how much a kind's answer counts where the things are of another kind


class Target(NamedTuple):
    """Things that a hint may ask for.

    Attributes:
        mask: (Z, Y, X).
        sign: 1 if they are bright, and -1 if dark. With 0 it has to be measured.
        kinds: For each of the KINDS, how well the word suits them, from 0 to 1.
    """

    mask: np.ndarray
    sign: int
    kinds: tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Scene:
    """An image and its readings.

    Attributes:
        values: (C, Z, Y, X) float32. Three channels are RGB.
        targets: The main one first. An empty image has none.
        obvious: Whether a person would mean the first with no hint.
        scored: Where the masks are known, or None for everywhere.
        roi: Where voxels count, or None.
    """

    values: np.ndarray
    targets: tuple[Target, ...]
    obvious: bool = True
    scored: np.ndarray | None = None
    roi: np.ndarray | None = None
    spacing: tuple = (1.0, 1.0, 1.0)

    def mapped(self, change, **others):
        """Return the scene with a change to the grid of each array."""
        arrays = {name: getattr(self, name) for name in ("values", "scored", "roi")}
        arrays = {name: np.ascontiguousarray(change(a)) for name, a in arrays.items() if a is not None}
        targets = tuple(t._replace(mask=np.ascontiguousarray(change(t.mask))) for t in self.targets)
        return replace(self, targets=targets, **arrays, **others)


def suits(kind, others=NEIGHBOURING):
    return tuple(1.0 if name == kind else others for name in KINDS)


def _blurred(fields, times):
    for _ in range(times):
        fields = smoothed(fields)
    return fields


class Painter(Shapes):
    """Paints in units of the main things' contrast, which are bright until the image is recorded."""

    def __init__(self, rng, shape, textures):
        super().__init__(rng, shape)
        self.textures = textures
        self.channels = 3 if rng.random() < (0.35 if self.axes == 2 else 0.05) else 1
        self.saturation = between(rng, 0.1, 1.2)
        self.plain = rng.random() < (
            0.27 if self.side > 60 or self.axes == 3 else 0.6
        )  # two materials and noise, as in a phantom or in micro-CT
        self.drawn = self.plain and rng.random() < (
            0.22 if self.side > 60 else 0.4
        )  # and with neither noise nor shading
        self.blur = rng.choice(4, p=[0.65, 0.25, 0.07, 0.03] if self.plain else [0.15, 0.45, 0.25, 0.15])
        self.values = np.zeros((self.channels, *shape), F)

    def chance(self, share):
        """Return whether a blemish is to be painted. Plain scenes have few."""
        return self.rng.random() < share * (0 if self.drawn else 0.12 if self.plain else 1)

    def tint(self, spread=1.0):
        tint = 1 + spread * self.saturation * self.rng.normal(0, 0.5, (self.channels, 1, 1, 1)) * (
            self.channels > 1
        )
        return (tint / np.sqrt(np.mean(tint**2))).astype(F)

    def texture(self, scale):
        """Return a field of unit variance, with features of about this many voxels."""
        rng = self.rng
        if self.axes == 2 and self.textures and rng.random() < 0.12:
            source = self.textures[rng.integers(len(self.textures))]
            sizes = np.minimum(np.array(self.shape) * between(rng, 0.4, 2) + 2, source.shape[1:]).astype(int)
            corner = [rng.integers(n - m + 1) for n, m in zip(source.shape[1:], sizes, strict=True)]
            field = resized(source[(slice(1), *map(slice, corner, corner + sizes))], self.shape)[0]
            return (field - field.mean()) / (field.std() + F(1e-3)) * F(0.7 * rng.choice([-1, 1]))
        scale = max(scale, 1)
        field = self.noise(scale * (between(rng, 1, 5, 3) if rng.random() < 0.2 else 1))
        style = rng.integers(8)
        if style == 0:  # grit
            return np.clip(field - F(rng.uniform(0.8, 1.8)), 0, 0.6) * F(rng.choice([-4, 4]))
        return (field + self.noise(scale * 3)) * F(0.7) if style < 4 else field

    def cover(self, things, kind):
        """Return how much of each voxel the things fill, and how bright they are there."""
        rng, depth, size = self.rng, things.depth, things.size
        soft = between(rng, 1, max(size / (5 if kind == "large" else 1.5), 1.01)) if self.chance(0.35) else 1
        cover = np.clip(depth * F(1 / soft) + F(0.5), 0, 1)
        if self.plain and not self.blur and rng.random() < 0.65:
            cover = (depth > 0).astype(F)
        level = np.exp(np.clip(things.draw, -2, 2.5) * F(rng.uniform(0.05, 0.5) * self.chance(0.75)))
        level = level * things.faintness + np.zeros(self.shape, F)
        inward = np.clip(depth / things.radius, 0, 1)
        if self.chance(0.35):  # round things are brighter in the middle, and others at the rim
            level *= 1 + (np.sqrt(inward) - F(0.5)) * F(rng.uniform(-0.7, 1.2))
        if self.chance(0.6):
            scale = size * (between(rng, 1.5, 12) if kind == "thin" else between(rng, 0.08, 1.2))
            level *= np.exp(self.texture(scale).clip(-3, 3) * F(between(rng, 0.06, 0.5)))
        if kind != "thin" and self.chance(
            0.22 if kind == "small" else 0.4
        ):  # nucleoli, vacuoles, or a stained part of an organ
            inner = np.clip(
                (self.noise(max(size * between(rng, 0.2, 0.9), 1.5)) - F(rng.uniform(0.4, 1.4))) * 3, 0, 1
            )
            level *= 1 + inner * np.clip(inward * 5, 0, 1) * F(
                rng.choice([-rng.uniform(0.4, 1), between(rng, 0.5, 4)])
            )
        if kind == "small" and things.seam is not None and self.chance(0.4):
            level *= 1 - np.clip(1 - things.seam / F(2), 0, 1) * F(rng.uniform(0.2, 0.7))
        if rng.random() < (0.15 if self.plain else 0.35) and not self.drawn:
            level *= np.exp(
                self.noise(self.side * between(rng, 0.2, 0.9)).clip(-2, 2) * F(rng.uniform(0.05, 0.4))
            )
        return cover, level

    def add(self, kind, strength, few=False):
        """Paint lesser things, and return where they are."""
        things = self.of_kind(kind, few)
        cover, level = self.cover(things, kind)
        self.values += cover * level * self.tint() * F(strength)
        return things.depth > 0

    def ground(self, size, kind):
        """Paint uneven light, stains and texture, too faint or too smooth to be taken for things."""
        rng = self.rng
        if rng.random() < 0.55 and not self.drawn:
            scale = max(self.side * between(rng, 0.35, 1.5), 4 * size)
            most = 0.9 if kind == "large" else np.clip(scale / size / 12, 0.6, 5)
            self.values += self.noise(scale) * self.tint() * F(between(rng, 0.08, most))
        if kind != "large" and self.chance(0.4):
            self.values += (
                self.texture(size * between(rng, 4, 20)) * self.tint() * F(between(rng, 0.04, 0.45))
            )
        if self.chance(0.65):
            scale = size * between(rng, 0.03, 0.6) if kind == "large" else size * between(rng, 0.3, 3)
            self.values += (
                self.texture(scale)
                * self.tint()
                * F(between(rng, 0.03, 0.3) if rng.random() < 0.6 else rng.uniform(0.15, 0.4))
            )

    def carpet(self, cover, size):
        """Return a grain where there is cover: noise, or crowded cells with their halos."""
        rng, strength = self.rng, F(between(self.rng, 0.3, 1.3))
        if rng.random() < 0.4 or self.axes == 3:
            return self.noise(between(rng, 1, 4)) * cover * strength
        cells = self.grains(between(rng, 2.5, max(min(size / 3, self.side / 25), 3)), rng.uniform(0.6, 1.2))
        bodies = np.clip(np.minimum(cells.depth, cells.seam / 2 - F(0.3)), 0, 1) * np.exp(cells.draw * F(0.4))
        bodies = smoothed((bodies * cover)[None])
        return (bodies - _blurred(bodies, rng.integers(2, 9)))[0] * strength * F(rng.choice([-5, 5]))

    def lesser(self, kind, things):
        """Paint what may be mistaken for the things. Return its targets, and whether one is a rival."""
        rng, found, rival = self.rng, [], False
        if kind == "thin" and self.chance(0.25):  # the other side of the page, or another plane of focus
            behind = np.clip(things.depth + F(1), 0, 1)[None, :, ::-1, ::-1]
            self.values += (
                _blurred(np.roll(behind, 7, -2), rng.integers(2, 6)) * self.tint() * F(rng.uniform(0.1, 0.45))
            )
        if kind == "small" and self.chance(0.25):  # cytoplasm, or scattered light
            reach = things.depth + things.radius * (
                F(rng.uniform(0.3, 0.9)) + self.noise(2 * things.size) * F(0.2)
            )
            glow = np.clip(reach * F(1 / between(rng, 1, things.size + 1)), 0, 1)
            self.values += glow * self.tint() * F(rng.uniform(0.1, 0.5))
        is_many = kind != "large" and np.mean(things.depth > 0) > 0.015
        if is_many and self.chance(0.35):  # a glow, a shadow or a stain, which may far outweigh the things
            patch = self.bodies() if rng.random() < 0.7 else self.foam()
            edge = patch.size * between(rng, 0.2, 1.5) + 4 * things.size
            self.values += (
                (1 + np.tanh(patch.depth * F(2 / edge)))
                * self.tint()
                * F(rng.choice([-1, 1]) * between(rng, 0.3, 2.5))
            )
        if kind == "small" and self.chance(0.25):  # a third material, between the things and their ground
            third = self.pores(things.size * between(rng, 0.6, 2.5), rng.uniform(-0.6, 1)).depth
            grain = 1 + self.texture(between(rng, 1, 4)) * F(between(rng, 0.05, 0.5))
            cover = np.clip(third + F(0.5), 0, 1) * np.clip(F(0.5) - things.depth, 0, 1)
            self.values += cover * grain * self.tint(2) * F(rng.choice([1, 1, -1.5]) * rng.uniform(0.25, 0.6))
        for sign in (1, -1):
            if self.chance(0.36):
                other = rng.choice([name for name in KINDS if name != kind or sign < 0])
                strong = rng.random() < 0.35
                strength = between(rng, 0.7, 2.5) if strong else between(rng, 0.15, 0.6)
                few = not strong and rng.random() < 0.6
                if few and other != "large":  # hair over a lesion, or dust on a page
                    strength *= 2 if kind == "large" or other == "small" else 1.3
                elif kind == "large" and not strong:
                    strength *= 0.6
                if other == "large" and sign > 0 and kind == "small":
                    strength = min(strength, 1)
                mask = self.add(other, sign * strength, few)
                # Things that are all over an image are its subject, and not what they lie on.
                rival |= strong and not (is_many and other == "large" and strength < 1.6)
                if strength > 0.45:
                    found.append(Target(mask, sign, suits(other, 0)))
        return found, rival

    def things(self, kind):
        """Paint a scene around things of one kind, and return its targets and whether they are obvious."""
        rng, things = (
            self.rng,
            self.lone() if kind == "small" and self.rng.random() < 0.12 else self.of_kind(kind),
        )
        self.ground(things.size, kind)
        others, rival = self.lesser(kind, things)
        (cover, level), tint = self.cover(things, kind), self.tint(rng.choice([1, 1, 1, 4]))
        faint = 1.0
        if kind == "large" and self.chance(0.22):  # one side is grainy, as cells are beside a wound
            self.values += self.carpet(cover if rng.random() < 0.35 else 1 - cover, things.size) * self.tint()
            faint = between(rng, 0.03, 1)
        elif kind == "large" and self.chance(0.2):  # an organ or a specimen, full of parts, on a bare ground
            self.values *= cover + F(between(rng, 0.02, 0.3))
            parts = self.of_kind(rng.choice(KINDS)).depth
            level = level * np.exp(self.texture(things.size / 3).clip(-3, 3) * F(between(rng, 0.05, 0.3)))
            level = level * (1 + np.clip(parts + F(0.5), 0, 1) * F(rng.uniform(-0.6, 0.8)))
        elif kind != "thin" and things.size > 5 and self.chance(0.07):  # unstained, with only an outline
            outline = np.clip(1.2 - abs(things.depth * F(1 / between(rng, 1, 2.5)) - F(0.8)), 0, 1)
            self.values += (outline + cover * self.texture(2) * F(between(rng, 0.05, 0.4))) * level * tint
            level = level * F(rng.uniform(0, 0.3))
        level = level * F(faint)
        if kind != "thin" and faint == 1 and rng.random() < 0.5:  # they hide what lies behind them
            behind = resized(
                smoothed(resized(self.values, tuple(-(-n // 12) for n in self.shape))), self.shape
            )
            self.values += cover * (behind - self.values)
            others = [other._replace(mask=other.mask & (things.depth < 0)) for other in others]
        self.values += cover * level * tint
        if rng.random() < 0.2 and not self.drawn:  # the halo of phase contrast, or the fringe of micro-CT
            width = between(rng, 1, max(things.size / 3, 1.5) if kind != "large" else 4)
            rim = np.clip(1 - abs(things.depth * F(1 / width) + 1), 0, 1)
            self.values -= rim * tint * F(between(rng, 0.2, 2) * faint * (0.3 if kind == "thin" else 1))
        # Blur widens what is narrower than itself, and people draw a little beyond the half height.
        wider = np.sqrt(things.radius**2 + F(0.6 * self.blur)) - things.radius + F(0.2 * self.blur**0.5)
        truth = things.depth > (0 if self.plain else -wider)
        share, suited = truth.mean(), suits(kind)
        if kind == "small" and things.size > self.side / 16:
            suited = (NEIGHBOURING, 1, 0.7)
        targets = [Target(truth, 1 if tint.min() > 0 else 0, suited), *others]
        if faint < 0.2:  # neither bright nor dark
            targets.insert(1, Target(truth, -targets[0].sign, suited))
        elif targets[0].sign and not others:
            targets.append(Target(~truth, -1, (0.3 * (share > 0.4), 0.6 * (share > 0.15), 0.6)))
        border = np.mean([truth.take([0, -1], axis).mean() for axis in range(3 - self.axes, 3)])
        return targets, not rival and (share < 0.55 or border < 0.3)

    def recorded(self, kind):
        """Return the values as an instrument records them, and the sign that the things get."""
        rng, values = self.rng, _blurred(self.values, self.blur)
        most = {"thin": 0.4, "small": 0.55, "large": 0.9, None: 1}[kind] * (1 if self.axes == 2 else 1.3)
        sign, amount = rng.choice([-1, 1]), between(rng, 0.1 if self.plain else 0.015, most)
        values = values * F(sign)
        values -= values.min()
        if self.drawn:
            return values, sign
        if rng.random() < (0.4 if kind is None else 0.1) and sign > 0:  # few photons
            photons = between(rng, 0.002, 10) if kind is None else 1 / amount**2 * 0.6
            values = (rng.poisson(values * photons + between(rng, 0.005, 2)) / photons).astype(F)
        else:
            grain = rng.standard_normal(values.shape if rng.random() < 0.5 else (1, *self.shape), F)
            if rng.random() < 0.3:
                grain, amount = noise(rng, self.shape, between(rng, 1, 2.5)), amount * 0.65
            if rng.random() < 0.25:
                grain = grain * np.sqrt((values + F(0.2)) / (values.mean() + F(0.2)))
            values = values + grain * F(amount)
        return values, sign

    def spoiled(self, values, is_empty):
        """Return the values with margins, captions, specks and hot pixels, what is scored, and a roi."""
        rng, scored, roi = self.rng, None, None
        low, high = np.quantile(values[0].ravel()[::23], [0.01, 0.99])
        span = F(high - low + 1e-3)

        def extreme():
            return F(
                high + span * between(rng, 0.1, 5)
                if rng.random() < 0.6
                else low - span * between(rng, 0.1, 3)
            )

        lines = np.ix_(*(np.linspace(-1, 1, n, dtype=F) * (n > 1) for n in self.shape))
        style, covered = rng.random(), np.zeros(self.shape, F)
        if style < 0.1:  # a round field, or any roi
            radius = np.sqrt(lines[1] ** 2 + lines[2] ** 2) + np.zeros(self.shape, F)
            roi = radius + self.noise(self.side / 2) * F(rng.choice([0, 0.15])) < rng.uniform(0.85, 1.2)
            if rng.random() < 0.5:  # the roi takes in a little of what is beyond
                values = values + _blurred(~roi[None], rng.integers(1, 4)) * (extreme() - values)
            if rng.random() < 0.6:  # light falls off toward its rim
                values = values - radius ** F(rng.uniform(2, 8)) * span * F(rng.uniform(0, 0.6)) * roi
        elif (
            style < 0.15 and self.axes == 2
        ):  # the edge of a scan or of a round field, askew and not quite even
            if rng.random() < 0.5:
                beyond = np.sqrt(lines[1] ** 2 + lines[2] ** 2) - F(rng.uniform(0.95, 1.3))
            else:
                tilt = rng.normal(0, 0.02)
                sides = (lines[1] + tilt * lines[2], lines[2] - tilt * lines[1])
                beyond = np.max([way * side - rng.uniform(0.85, 1.1) for side in sides for way in (1, -1)], 0)
            covered = np.clip(beyond * F(self.side / between(rng, 2, 20)), 0, 1).astype(F)
        elif style < 0.19 and self.axes == 2:
            covered = self.caption()
        if covered.any():
            flat = extreme() + self.noise(between(rng, 1, 9)) * span * F(between(rng, 0.002, 0.06))
            values = values + covered * (flat - values)
        if rng.random() < 0.05 and not is_empty:
            at, radius = self.places(1, 0.45)[0], between(rng, 1.5, max(self.side / 30, 2))
            speck = self.stamped(at[None], at[None], np.array([radius]), np.zeros(1), radius).depth
            values, scored = values + np.clip(speck + F(0.5), 0, 1) * (extreme() - values), speck < -2
        if rng.random() < 0.05:
            values = np.where(rng.random(self.shape, F) < between(rng, 5e-5, 2e-3), extreme(), values)
        return values, covered > 0.5, scored, roi

    def developed(self, values):
        """Return the values under a camera's curve, clipped and in whole levels."""
        rng, (low, high) = self.rng, np.quantile(values[0].ravel()[::23], [0.002, 0.998])
        values = (values - F(low)) * F(1 / max(high - low, np.ptp(values) / 30, 1e-3))
        if self.chance(0.35):
            values = np.maximum(values + F(0.15), 0) ** F(between(rng, 0.6, 1.6)) - F(0.15)
        if self.chance(0.15):
            values = values.clip(rng.uniform(-0.1, 0.12), rng.uniform(0.8, 1.2))
        return np.rint(values * F(between(rng, 12, 250))) if rng.random() < 0.3 else values


def generated(rng, volume, textures, most=1.0):
    """Return a scene. `textures` are (C, 1, Y, X) pictures, and `most` widens the range of sizes."""
    side = between(rng, 32, 62 * most**0.5) if volume else between(rng, 100, 420 * most)
    side = side if rng.random() < 0.9 else between(rng, 14, 32 if volume else 100)
    shape = [int(side * between(rng, 0.78, 1.28)) if volume or axis else 1 for axis in range(3)]
    if volume and rng.random() < 0.2:
        shape = [int(between(rng, 3, 16)), 2 * shape[1], 2 * shape[2]]
    painter = Painter(rng, tuple(shape), textures)
    kind = [*KINDS, None][rng.choice(4, p=[0.32, 0.31, 0.3, 0.07])]
    if kind is None:
        targets, obvious, painter.drawn = [], True, False
        for _ in range(rng.integers(3)):  # haze
            painter.values += (
                painter.noise(between(rng, 6, 2 * side)) * painter.tint() * F(between(rng, 0.02, 1))
            )
    else:
        targets, obvious = painter.things(kind)
    values, sign = painter.recorded(kind)
    covered, scored, roi = np.zeros(shape, bool), None, None
    if not painter.drawn:
        values, covered, scored, roi = painter.spoiled(values, kind is None)
    if scored is not None and targets and np.count_nonzero(targets[0].mask) < 5 * np.count_nonzero(~scored):
        obvious = False  # the speck is as much of a thing as any
    targets = tuple(t._replace(mask=t.mask & ~covered, sign=t.sign * sign) for t in targets)
    scene = Scene(
        painter.developed(values).astype(F),
        targets,
        obvious,
        scored,
        roi,
    )
    if volume and shape[0] > 24 and rng.random() < 0.3:
        step = int(rng.integers(2, 6))
        scene = scene.mapped(lambda a: a[..., ::step, :, :], spacing=(float(step), 1.0, 1.0))
    return scene
