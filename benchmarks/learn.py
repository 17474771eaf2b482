"""Accuracy, speed and memory of `fit` and of its models, beside a random forest.

python -m benchmarks.learn [accuracy] [others] [changes] [speed] [memory]
"""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
from scipy import ndimage

import regio

from .measuring import _peak, table
from .scoreboard import DATA, board, folders

SEEDS = range(3)


def _sets():
    return sorted(name for job, name, _ in board("scoreboard").listed(DATA) if job == "learn")


def _painted(name, seed=0):
    """Return a set's first three cases, their strokes, and the other cases."""
    cases, draw = [*board("cases").cases(folders(name))], np.random.default_rng(seed)
    return (
        cases[:3],
        [board("cases").scattered_strokes(case.truth, draw, 10) for case in cases[:3]],
        cases[3:],
    )


def accuracy():
    """The scoreboard, with three draws of the strokes. The forest takes some minutes."""
    scoreboard, found = board("scoreboard"), []
    row = table("Accuracy", "Set", "regio", "Forest", "Silently wrong", "False alarms")
    for name in _sets():
        ours, theirs = (
            [[*scoreboard.run(method, "learn", folders(name), seed)] for seed in SEEDS]
            for method in (scoreboard.Regio(), board("peers").Forest())
        )
        found.append([[np.mean([s.value for s in scores]) for scores in each] for each in (ours, theirs)])
        ours = [score for scores in ours for score in scores]
        silent, alarms = (
            [s.warned for s in ours if test(s.value)] for test in (lambda v: v < 0.5, lambda v: v > 0.85)
        )
        row(
            name,
            *map(_three, found[-1]),
            f"{silent.count(False)} of {len(silent)}",
            f"{sum(alarms)} of {len(alarms)}",
        )
    row("Mean", *map(_three, np.mean(found, axis=0)), "", "")


def _three(scores):
    return f"{np.mean(scores):.3f} ({', '.join(f'{score:.3f}' for score in scores)})"


def others():
    """Volumes, with strokes on six planes, and sets of more than two regions."""
    scoreboard, cases, peers = board("scoreboard"), board("cases"), board("peers")
    row = table("Other kinds", "Set", "Painted", "Scored", "regio", "Forest")
    sets = {"brats": 2, "hippocampus": 3, "acdc": 3, "mni_tissues": 1, "sandstone": 2, "white_cells": 3}
    for name, count in sets.items():
        many = name not in ("brats", "hippocampus")
        found, draw = [*cases.cases(folders(name), regions=many)], np.random.default_rng(0)
        seeds, scores = [_strokes(case.truth, many, draw) for case in found[:count]], []
        for method in (scoreboard.Regio(), peers.Forest()):
            method.fit(found[:count], seeds)
            first = 2 if name in ("acdc", "white_cells") else 1  # region 1 of these is the background
            pairs = [(method.learn(case)[0], case.truth) for case in found[count:]]
            scores.append(
                np.mean(
                    [
                        scoreboard.mean_dice(r, t, first) if many else scoreboard.dice(r == 1, t)
                        for r, t in pairs
                    ]
                )
            )
        row(name, count, len(found) - count, *(f"{score:.3f}" for score in scores))


def _strokes(truth, many, draw):
    scattered = board("cases").scattered_strokes
    if truth.ndim == 2:
        return scattered(truth, draw, 10)
    seeds, rarest = np.zeros_like(truth), np.bincount(truth.ravel())[1:].argmin() + 1 if many else 1
    planes = np.flatnonzero((truth == rarest).any(axis=(0, 1)))
    for z in {
        *np.quantile(planes, [0.2, 0.4, 0.6, 0.8]).astype(int),
        truth.shape[2] // 6,
        truth.shape[2] * 5 // 6,
    }:
        seeds[..., z] = scattered(truth[..., z], draw, 3)
    return seeds


def _shaded(image):
    y, x = np.ogrid[-1 : 1 : image.shape[0] * 1j, -1 : 1 : image.shape[1] * 1j]
    return image * np.atleast_3d(1 + 0.3 * x - 0.2 * (x * x + y * y))


CHANGES = {
    "None": lambda image: image,
    "Exposure x 0.2, offset 500": lambda image: 0.2 * image + 500,
    "Gamma 0.6": lambda image: image**0.6,
    "Gamma 1.6": lambda image: image**1.6,
    "Shading, from 0.3 to 1.1": _shaded,
    "Colours x 1.3, 1 and 0.7": lambda image: image * [1.3, 1, 0.7][-image.shape[2] :],
    "Noise of 0.3 standard deviations": lambda image: np.random.default_rng(0).normal(
        image, 0.3 * image.std((0, 1))
    ),
    "Blur of 1 pixel": lambda image: ndimage.gaussian_filter(image, (1, 1, 0)),
}


def changes():
    """The other images of each set, changed after the fit."""
    scoreboard, found = board("scoreboard"), {name: [] for name in CHANGES}
    for name in _sets():
        method, (taught, seeds, rest) = scoreboard.Regio(), _painted(name)
        method.fit(taught, seeds)
        for change, scores in found.items():
            images = (
                CHANGES[change](np.atleast_3d(c.image).astype(float)).reshape(c.image.shape) for c in rest
            )
            cases = [replace(case, image=image) for case, image in zip(rest, images, strict=True)]
            scores.append(
                np.mean([scoreboard.dice(method.learn(case)[0] == 1, case.truth) for case in cases])
            )
    row = table("Changes", "Change", "Mean Dice", "Worst loss on a set")
    for change, scores in found.items():
        row(change, f"{np.mean(scores):.3f}", f"{max(np.subtract(found['None'], scores)):.3f}")


def _times(call, *arguments):
    start = time.perf_counter(), time.process_time()
    call(*arguments)
    return np.subtract((time.perf_counter(), time.process_time()), start)


def speed():
    """Both use all cores. A refit has three more strokes in each region of one image."""
    row = table("Speed, by the clock (in CPU time)", "Set", "Fit", "Faster by", "Refit", "Apply", "Faster by")
    for name in _sets():
        (taught, seeds, rest), found = _painted(name), []
        more = [
            np.maximum(
                seeds[0], board("cases").scattered_strokes(taught[0].truth, np.random.default_rng(1), 3)
            ),
            *seeds[1:],
        ]
        for method in (board("peers").Forest(), board("scoreboard").Regio()):
            method.fit(
                rest[:1], [board("cases").scattered_strokes(rest[0].truth, np.random.default_rng(0), 1)]
            )  # warm up
            method.learn(rest[0])
            fit, refit = _times(method.fit, taught, seeds), _times(method.fit, taught, more)
            found.append([fit, refit, np.median([_times(method.learn, case) for case in rest[:5]], axis=0)])
        fit, refit, apply = (f"{1000 * wall:.0f} ms" for wall, _ in found[1])
        gains = ["{:.1f}x ({:.1f}x)".format(*ratio) for ratio in np.divide(*found)]
        row(name, fit, gains[0], refit, apply, gains[2])


def _footprint(shape, channels):
    def scene(shape):
        draw, image = np.random.default_rng(0), np.empty((*shape, channels), np.uint8)
        inside = sum(np.sin(axis / 9).astype("f4") for axis in np.ogrid[tuple(map(slice, shape))]) > 0.8
        for channel in np.moveaxis(image, -1, 0):
            channel[...] = draw.integers(60, size=shape, dtype=np.uint8) + inside * np.uint8(40)
        return image, (np.uint8(2) - inside) * (draw.integers(200, size=shape, dtype=np.uint8) == 0)

    small, seeds = scene((40,) * len(shape))
    regio.partition(small, model=regio.fit(small, seeds, channel_axis=-1), channel_axis=-1)  # compiled code
    image, seeds = scene(shape)
    before, start = _peak(), time.perf_counter()
    model = regio.fit(image, seeds, channel_axis=-1)
    fitting, model, middle = _peak() - before, replace(model), time.perf_counter()
    regio.partition(image, model=model, channel_axis=-1)
    return fitting / seeds.size, (_peak() - before) / seeds.size, middle - start, time.perf_counter() - middle


def memory():
    """The rise of the process's peak."""
    row = table("Memory, in bytes a voxel", "Image", "Channels", "Fit", "Fit and apply", "Fit", "Apply")
    for shape, channels in (
        ((1024, 1024), 1),
        ((2048, 2048), 1),
        ((2048, 2048), 3),
        ((2048, 2048), 4),
        ((128,) * 3, 1),
        ((128, 256, 256), 1),
        ((128, 256, 256), 4),
    ):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            *sizes, fit, apply = pool.submit(_footprint, shape, channels).result()
        row(
            " x ".join(map(str, shape)),
            channels,
            *(f"{size:.0f}" for size in sizes),
            f"{fit:.1f} s",
            f"{apply:.1f} s",
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("accuracy", "others", "changes", "speed", "memory"):
        globals()[part]()
