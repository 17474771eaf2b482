"""Boxes, strokes and clicks on the scoreboard, beside the peers: python -m benchmarks.prompts [PART ...]"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

import regio
from fitting.prompted import recipe

from . import scoreboard
from .measuring import milliseconds, size, table, timed
from .scoreboard import DATA, board, folders

JOBS = ("box", "strokes", "clicks")


def accuracy(options):
    scoreboard.accuracy(JOBS, options.seeds, recipe, options.work / "prompted", "regio.fusion")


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
    judge, peers = board("scoreboard"), board("peers")
    row = table("Speed", "Job", "Set", "regio, ms", "Peer", "ms", "Faster by")
    rivals = dict.fromkeys(recipe.SCORED["photographs"].sets, peers.GrabCut())
    rivals |= dict.fromkeys(("acdc", "brats", "hippocampus", "totalseg"), peers.GrowCut())
    for job, name, _ in sorted(judge.listed(DATA)):
        if job in JOBS[:2] and name in rivals:
            times = []
            for method in (judge.Regio(), rivals[name]):
                next(judge.run(method, job, folders(name)))  # imports, and compiled code
                runs = judge.run(method, job, folders(name), options.seeds[0])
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


if __name__ == "__main__":
    scoreboard.main(__doc__, accuracy, speed, large)
