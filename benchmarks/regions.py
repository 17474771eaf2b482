"""Accuracy, speed and memory of `partition`.

python -m benchmarks.regions [accuracy] [generated] [speed] [growth] [memory]
"""

import multiprocessing
import statistics
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import regio
from fitting.prompted import recipe

from .materials import material
from .measuring import _peak, milliseconds, size, table, timed
from .scoreboard import DATA, board, folders, weights_from

WORK = Path(__file__).parents[1] / "build/fit/prompted"
PEERS = {"regions": "growcut", "phases": "n4-multi-otsu"}
UNSEEN = range(1000, 1200)  # the method was designed on the first 80


def _sets():
    return sorted(entry[:2] for entry in board("scoreboard").listed(DATA) if entry[0] in PEERS)


def accuracy():
    """The scoreboard, with three draws of the strokes."""
    scoreboard = board("scoreboard")
    peers = scoreboard.best_peers(DATA / "peers.csv")
    row = table("Accuracy", "Job", "Set", "regio", "Its kind left out", "Best peer", "Warned")
    for job, name in _sets():

        def scored(weights=None, job=job, name=name):
            with nullcontext() if weights is None else weights_from(weights, "regio.fusion"):
                seeds = range(3 if job == "regions" else 1)
                return [
                    s for seed in seeds for s in scoreboard.run(scoreboard.Regio(), job, folders(name), seed)
                ]

        found, unseen = scored(), ""
        for fold, kinds in enumerate(recipe.FOLDS):
            if name in kinds and (path := WORK / f"without_{fold}.npz").exists():
                unseen = f"{np.mean([s.value for s in scored(path)]):.3f}"
        mean, warned = np.mean([s.value for s in found]), sum(s.warned for s in found)
        row(job, name, f"{mean:.3f}", unseen, f"{peers[job, name][0]:.3f}", f"{warned} of {len(found)}")


def generated():
    """Phases of generated scenes, beside multi-Otsu. That takes too long for more than four."""
    scoreboard, otsu, found = board("scoreboard"), board("peers").PEERS["multi-otsu"], defaultdict(list)
    for image, truth, words in map(material, UNSEEN):
        count, case = int(truth.max()), SimpleNamespace(image=image, truth=truth, roi=None)
        ours = scoreboard.mean_dice(regio.partition(image, count).regions, truth)
        theirs = scoreboard.mean_dice(otsu.phases(case, count)[0], truth) if count <= 4 else np.nan
        for word in ("all", *words):
            found[word].append((ours, theirs))
    row = table("Generated scenes", "Kind", "Scenes", "regio", "regio, 2 to 4 phases", "Multi-Otsu, 2 to 4")
    for word, pairs in sorted(found.items()):
        pairs = np.array(pairs)
        both = pairs[np.isfinite(pairs[:, 1])].mean(axis=0)
        row(word, len(pairs), *(f"{value:.3f}" for value in (pairs[:, 0].mean(), *both)))


def speed():
    """Medians over each set's cases, once warm."""
    scoreboard, peers = board("scoreboard"), board("peers").PEERS
    row = table("Speed", "Job", "Set", "regio (ms)", "Peer", "Peer (ms)", "Ratio")
    for job, name in _sets():
        times = []
        try:
            for method in (scoreboard.Regio(), peers[PEERS[job]]):
                list(scoreboard.run(method, job, folders(name)[:1]))
                times.append(statistics.median(s.seconds for s in scoreboard.run(method, job, folders(name))))
        except NotImplementedError:  # FastGrowCut takes only volumes
            continue
        row(
            job,
            name,
            milliseconds(times[0]),
            PEERS[job],
            milliseconds(times[1]),
            f"{times[1] / times[0]:.1f}",
        )


def _organs(shape, count):
    """Return a 16-bit volume of balls with a level each, its regions, and strokes on one slice of each."""
    rng, truth, seeds = np.random.default_rng(0), np.ones(shape, np.uint8), np.zeros(shape, np.uint8)
    radius = min(shape[0] / 4, shape[1] / 8) * 0.9
    y, x = np.ogrid[: shape[1], : shape[2]]
    for region, place in enumerate(rng.permutation(32)[: count - 1], start=2):
        cz, cy, cx = (np.add(np.unravel_index(place, (2, 4, 4)), 0.5) * shape / (2, 4, 4)).astype(int)
        away = np.hypot(y - cy, x - cx)
        for z in range(int(cz - radius), int(cz + radius) + 1):
            truth[z][away**2 + (z - cz) ** 2 < radius**2] = region
        seeds[cz][abs(away - radius / 2) < 1], seeds[cz][abs(away - 1.08 * radius) < 0.6] = region, 1
    image = np.stack([rng.normal(100.0 * plane, 25).astype(np.int16) for plane in truth])
    return image, truth, seeds


def _measured(shape, count, job):
    def call(image, _, seeds):
        return (
            regio.partition(image, count) if job == "phases" else regio.partition(image, seeds=seeds)
        ).regions

    call(*_organs((40, 64, 64), count))
    scene = _organs(shape, count)
    seconds, regions = timed(lambda: call(*scene), most=1)
    return seconds, _peak(), np.count_nonzero(regions == scene[1]) / regions.size


def _cost(title, shape, counts):
    row = table(
        f"{title}: {size(shape)}", "Job", "Regions", "Seconds", "Peak of the process (GB)", "Voxels right"
    )
    for job in PEERS:
        for count in counts:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, peak, right = pool.submit(_measured, shape, count, job).result()
            row(job, count, f"{seconds:.1f}", f"{peak / 1e9:.2f}", f"{right:.4f}")


def growth():
    _cost("Growth with the number of regions", (100, 192, 192), (3, 5, 10, 20))


def memory():
    _cost("Memory", (300, 512, 512), (20,))


if __name__ == "__main__":
    sections = {section.__name__: section for section in (accuracy, generated, speed, growth, memory)}
    for name in sys.argv[1:] or sections:
        sections[name]()
