"""An image with one thing to find in it, and the changes that make many examples of few."""

from dataclasses import dataclass, replace

import nibabel
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from regio.compute import host_kernel
from regio.core.components import bounding_box
from regio.fusion.grids import resized, smoothed

IGNORED = -1


@dataclass(frozen=True, eq=False)
class Example:
    """Arrays are (Z, Y, X), and a picture has Z = 1.

    Attributes:
        values: (C, Z, Y, X) float32. Three channels are RGB from 0 to 1.
        truth: int8: 1 object, 0 background, or IGNORED.
        spacing: In voxels of the finest axis.
        roi: Where voxels count, or None.
        material: Whether the object is many things or a tissue, rather than one thing.
        drawn: Seeds that people drew, or None.
        others: Other things in the image, or None.
    """

    values: np.ndarray
    truth: np.ndarray
    spacing: tuple = (1.0, 1.0, 1.0)
    roi: np.ndarray | None = None
    material: bool = False
    drawn: np.ndarray | None = None
    others: np.ndarray | None = None

    @property
    def axes(self):
        return [axis for axis, n in enumerate(self.truth.shape) if n > 1]

    def mapped(self, change, **others):
        """Return the example with a change to the grid of each array."""
        arrays = {name: getattr(self, name) for name in ("values", "truth", "roi", "drawn", "others")}
        arrays = {name: np.ascontiguousarray(change(a)) for name, a in arrays.items() if a is not None}
        return replace(self, **arrays, **others)


def read(folder, stem):
    """Return a file's array as (..., Z, Y, X) and its spacing, or None twice."""
    for path in folder.glob(f"{stem}.*"):
        if path.suffix == ".gz":
            scan = nibabel.load(path)
            sides = np.array(scan.header.get_zooms(), float)
            return np.ascontiguousarray(scan.dataobj), tuple(map(float, sides / sides.min()))
        array = np.asarray(Image.open(path))
        array = array[None] if array.ndim == 2 else np.moveaxis(array[..., :3], -1, 0)[:, None]
        return np.ascontiguousarray(array), (1.0, 1.0, 1.0)
    return None, None


def between(rng, low, high, size=None):
    """Return numbers whose logarithms are uniform."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def noise(rng, shape, scale, count=1):
    """Return (count, Z, Y, X) smooth noise of about unit variance, with features of `scale` voxels."""
    coarse = tuple(
        int(n / s) + 2 if n > 1 else 1 for n, s in zip(shape, np.broadcast_to(scale, 3), strict=True)
    )
    field = rng.standard_normal((count, *np.minimum(coarse, shape)), np.float32)
    middle = tuple(min(3 * m, n) for m, n in zip(coarse, shape, strict=True))
    field = smoothed(resized(field, middle))
    return resized(field / (field.std() + np.float32(1e-6)), tuple(shape))


def sliced(example, rng):
    """Return a plane through a volume's object, or the volume itself if that plane would be too coarse."""
    thick = max(example.spacing) > 2
    axis = int(np.argmax(example.spacing)) if thick else int(rng.integers(3))
    areas = (example.truth == 1).sum(axis=tuple({0, 1, 2} - {axis})).astype(float) ** 2
    at = rng.choice(len(areas), p=areas / areas.sum())
    spacing = np.delete(example.spacing, axis)
    spacing = (1.0, *map(float, spacing / spacing.min()))
    return example.mapped(lambda a: np.expand_dims(a.take(at, axis - 3), -3), spacing=spacing)


@host_kernel
def warp(values, labels, matrix, origin, shape, doubt):
    """Sample values linearly and labels at the nearest voxel.

    Beyond its faces the image is mirrored. With `doubt`, the labels that are mirrored become IGNORED.
    """
    out = np.empty((len(values), shape[0], shape[1], shape[2]), np.float32)
    marks = np.empty((len(labels), shape[0], shape[1], shape[2]), np.int8)
    low, high, share = np.empty(3, np.uint64), np.empty(3, np.uint64), np.empty(3, np.float32)
    for z in range(shape[0]):
        for y in range(shape[1]):
            for x in range(shape[2]):
                beyond = False
                for k in range(3):
                    at = origin[k] + matrix[k, 0] * z + matrix[k, 1] * y + matrix[k, 2] * x
                    last = values.shape[k + 1] - 1
                    beyond |= at < -0.5 or at > last + 0.5
                    at = max(last - abs(last - abs(at)), 0)
                    low[k], high[k], share[k] = int(at), min(int(at) + 1, last), at - int(at)
                for c in range(len(values)):
                    total = np.float32(0)
                    for plane in range(2 if share[0] else 1):
                        source = values[c, high[0] if plane else low[0]]
                        a, b = source[low[1], low[2]], source[high[1], low[2]]
                        a += share[2] * (source[low[1], high[2]] - a)
                        b += share[2] * (source[high[1], high[2]] - b)
                        total += (share[0] if plane else 1 - share[0]) * (a + share[1] * (b - a))
                    out[c, z, y, x] = total
                for k in range(3):
                    low[k] = high[k] if share[k] > 0.5 else low[k]
                for c in range(len(labels)):
                    mark = labels[c, low[0], low[1], low[2]]
                    marks[c, z, y, x] = IGNORED if doubt and beyond and mark else mark
    return out, marks


def warped(example, rng, most):
    """Return the object and some of its surroundings, turned and stretched, on at most `most` voxels."""
    axes, spacing, shape = example.axes, np.array(example.spacing), np.array(example.truth.shape)
    low, high = np.array([(s.start, s.stop) for s in bounding_box(example.truth == 1)]).T
    if example.material:  # any part of it will do
        middle, sides = rng.uniform(low, high), shape * spacing * between(rng, 0.3 * len(axes) - 0.3, 1.3)
    else:
        size = ((high - low) * spacing)[axes].mean()
        sides = (high - low) * spacing + size * between(rng, 0.6, 7 if len(axes) == 2 else 2.5) + 16
        middle = (low + high) / 2 + rng.uniform(-0.3, 0.3, 3) * (sides / spacing - (high - low))
    sides = np.minimum(sides, shape * spacing)
    middle = np.clip(middle, sides / spacing / 2, shape - sides / spacing / 2) - 0.5

    turn = np.zeros(3)
    if rng.random() < 0.6:
        level = len(axes) == 2 or spacing.max() > 2  # thick slices are turned within their planes only
        turn = np.eye(3)[spacing.argmax() * (len(axes) == 3)] if level else rng.normal(0, 0.6, 3)
        turn = turn * rng.normal(0, 0.5)
    step = between(rng, 0.6, 1.3) if sides[axes].min() > 60 else between(rng, 0.4, 1.1)
    steps = np.where(spacing > 2, spacing, spacing * step)
    steps *= max(np.prod((sides / steps)[axes]) / most, 1) ** (1 / len(axes))
    counts = np.where(shape > 1, np.maximum(np.rint(sides / steps), 4), 1).astype(np.int64)
    matrix = Rotation.from_rotvec(turn).as_matrix() * steps * between(rng, 0.85, 1.18, 3) / spacing[:, None]
    matrix *= (shape > 1)[:, None]

    names = [name for name in ("truth", "roi", "drawn", "others") if getattr(example, name) is not None]
    labels = np.stack([getattr(example, name).view(np.int8) for name in names])
    values, labels = warp(example.values, labels, matrix, middle - matrix @ (counts - 1) / 2, counts, True)
    arrays = dict(zip(names, labels, strict=True))
    if "roi" in arrays:
        arrays["roi"] = arrays["roi"] != 0
    if "others" in arrays:
        arrays["others"] = arrays["others"] > 0
    if "drawn" in arrays:
        arrays["drawn"] = np.maximum(arrays["drawn"], 0).view(np.uint8)
    sides = np.where(shape > 1, steps / steps[axes].min(), 1)
    return replace(example, values=values, spacing=tuple(map(float, sides)), **arrays)


def recoloured(example, rng):
    """Return the example as another camera, stain or scanner might show it."""
    values, shape = example.values, example.truth.shape
    if len(values) == 3 and rng.random() < 0.15:
        values = np.einsum("c,c...->...", rng.dirichlet([2, 3, 1]).astype(np.float32), values)[None]
    elif len(values) == 3 and rng.random() < 0.6:
        mixing = np.eye(3)[rng.permutation(3)] + rng.normal(0, 0.12, (3, 3))
        values = np.einsum(
            "dc,c...->d...", (mixing / mixing.sum(1, keepdims=True)).astype(np.float32), values
        )
    if rng.random() < 0.5:
        values = np.maximum(values, 0) ** np.float32(between(rng, 0.6, 1.6))
    if rng.random() < 0.3:
        values = values * np.exp(noise(rng, shape, max(shape) / 2) * np.float32(rng.uniform(0, 0.12)))
    if rng.random() < 0.15:
        values = smoothed(values)
    if rng.random() < 0.3:
        spread = values.std() * between(rng, 0.02, 0.3)
        values = values + rng.standard_normal(values.shape, np.float32) * np.float32(spread)
    return replace(example, values=values.clip(0, 1) if len(values) == 3 else values)


def thickened(example, rng):
    """Return a volume with slices that are several voxels apart."""
    axis, step = int(rng.integers(3)), int(rng.integers(2, 6))
    if example.truth.shape[axis] < 6 * step or max(example.spacing) > 2:
        return example
    spacing = tuple(side * (step if k == axis else 1) for k, side in enumerate(example.spacing))
    keep = (..., slice(step // 2, None, step), *[slice(None)] * (2 - axis))
    return example.mapped(lambda a: a[keep], spacing=tuple(side / min(spacing) for side in spacing))
