"""Boxes, strokes and clicks on the scoreboard, beside the peers: python -m benchmarks.prompts [PART ...]"""

import argparse
import importlib
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import ndimage

import regio
from fitting.__main__ import FOLDS, WORK
from fitting.datasets import SCORED

from .measuring import SHARED, milliseconds, size, table, timed

DATA, JOBS = SHARED / "data", ("box", "strokes", "clicks")


def board(name):
    """Import a module of the scoreboard, which lies beside the checkout."""
    if not DATA.is_dir():
        sys.exit(f"This benchmark needs the scoreboard and its data, in {SHARED}.")
    sys.path.append(str(SHARED / "scoreboard"))
    return importlib.import_module(name)


def folders(name):
    return sorted(path for path in (DATA / name).iterdir() if path.is_dir())


def scores(job, name, seeds):
    scoreboard = board("scoreboard")
    seeds = seeds[:1] if job == "clicks" else seeds  # clicks draw no random numbers
    return [s for seed in seeds for s in scoreboard.run(scoreboard.Regio(), job, folders(name), seed)]


def left_out(job, name, options):
    """Return the score under weights that were fitted without a set's kind, or NaN if there are none."""
    fold = next(n for n, kinds in enumerate(FOLDS) if any(name in SCORED[kind].sets for kind in kinds))
    if not (path := options.work / f"without_{fold}.npz").exists():
        return np.nan
    weights = {key: matrix.astype(np.float32) for key, matrix in np.load(path).items()}
    with mock.patch("regio.fusion.shipped_weights", lambda: weights):
        return np.mean([score.value for score in scores(job, name, options.seeds)])


def accuracy(options):
    scoreboard = board("scoreboard")
    peers, released = (scoreboard.best_peers(DATA / f"{name}.csv") for name in ("peers", "released"))
    row = table(
        "Accuracy", "Job", "Set", "regio", "Its kind left out", "Best peer", "0.1.0", "Silently wrong"
    )
    for job in JOBS:
        means = []
        for name in sorted(name for listed, name, _ in scoreboard.listed(DATA) if listed == job):
            found = scores(job, name, options.seeds)
            mean = np.mean([score.value for score in found])
            means.append([mean, left_out(job, name, options), peers[job, name][0], released[job, name][0]])
            silent = sum(score.value < scoreboard.WRONG and not score.warned for score in found)
            row(job, name, *(f"{value:.3f}" for value in means[-1]), f"{silent} of {len(found)}")
        row(job, "**mean**", *(f"**{value:.3f}**" for value in np.mean(means, axis=0)), "")


def large_ct():
    """Yield the organs of a CT that is enlarged threefold, to 37 million voxels, with noise of 15 HU."""
    cases, rng = board("cases"), np.random.default_rng(0)
    organs = list(cases.cases([DATA / "totalseg" / "ct_abdomen"]))
    image = ndimage.zoom(organs[0].image, 3, np.float32, order=1, grid_mode=True, mode="nearest")
    image = (image + 15 * rng.standard_normal(image.shape, np.float32)).astype(np.int16)
    for organ in organs:
        truth = organ.truth.repeat(3, 0).repeat(3, 1).repeat(3, 2)
        (near,) = ndimage.find_objects(ndimage.maximum_filter(truth == 1, 121).astype(np.uint8))
        seeds = np.zeros_like(truth)
        seeds[near] = cases.local_strokes(replace(organ, truth=truth[near]), rng, 2)
        yield replace(organ, image=image, truth=truth, spacing=(1, 1, 1)), seeds


def speed(options):
    scoreboard, peers = board("scoreboard"), board("peers")
    row = table("Speed", "Job", "Set", "regio, ms", "Peer", "ms", "Faster by")
    rivals = dict.fromkeys(SCORED["photographs"].sets, peers.GrabCut())
    rivals |= dict.fromkeys(("acdc", "brats", "hippocampus", "totalseg"), peers.GrowCut())
    for job, name, _ in sorted(scoreboard.listed(DATA)):
        if job in JOBS[:2] and name in rivals:
            times = []
            for method in (scoreboard.Regio(), rivals[name]):
                next(scoreboard.run(method, job, folders(name)))  # imports, and compiled code
                runs = scoreboard.run(method, job, folders(name), options.seeds[0])
                times.append(np.median([score.seconds for score in runs]))
            ours, theirs = times
            row(
                job,
                name,
                milliseconds(ours),
                type(rivals[name]).__name__,
                milliseconds(theirs),
                f"{theirs / ours:.1f}x",
            )


def large(options):
    dice, peer = board("scoreboard").dice, board("peers").GrowCut()
    row = table("A large CT", "Organ", "regio, ms", "Dice", "GrowCut's crop", "ms", "Dice", "Faster by")
    for case, seeds in large_ct():
        ours, result = timed(lambda case=case, seeds=seeds: regio.segment(case.image, seeds=seeds), most=3)
        (crop,) = ndimage.find_objects((seeds > 0).astype(np.uint8))
        cropped, mask = replace(case, image=case.image[crop]), np.zeros(seeds.shape, bool)
        peer.strokes(replace(case, image=case.image[:9, :9, :9]), np.ones((9, 9, 9), np.uint8))  # imports
        theirs, (grown, _) = timed(lambda a=cropped, b=seeds[crop]: peer.strokes(a, b), most=1)
        mask[crop] = grown == 1
        found = (milliseconds(ours), f"{dice(result.mask, case.truth):.3f}")
        rival = (size(grown.shape), milliseconds(theirs), f"{dice(mask, case.truth):.3f}")
        row(case.name.split("-")[1], *found, *rival, f"{theirs / ours:.1f}x")


def main():
    parts = {"accuracy": accuracy, "speed": speed, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13], help="of the boxes and strokes")
    parser.add_argument("--work", type=Path, default=WORK, help="where `fit --without` left its weights")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {min(unknown)!r}: use any of {', '.join(parts)}")
    for part in options.parts or parts:
        parts[part](options)


if __name__ == "__main__":
    main()
