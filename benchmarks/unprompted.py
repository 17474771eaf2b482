"""No prompt, on the scoreboard and on phantoms: python -m benchmarks.unprompted [PART ...]"""

from functools import partial

import numpy as np
from scipy import ndimage
from skimage import segmentation

import regio
from fitting.unprompted import recipe

from . import scoreboard
from .measuring import milliseconds, shared_module, size, table, timed
from .scoreboard import DATA, board, folders

JOBS = ("unprompted", "cluttered", "hinted")
SAME = 0.6  # the Dice between two masks of one reading; thin lines lose much to a shift of a pixel


def dice(a, b):
    return (2 * np.count_nonzero(a & b) + 1e-9) / (np.count_nonzero(a) + np.count_nonzero(b) + 1e-9)


def accuracy(options):
    scoreboard.accuracy(JOBS, options.seeds, recipe, options.work / "unprompted", "regio.search.reading")


def doubled(array, order=0):
    return ndimage.zoom(array, (2, 2, 1)[: array.ndim], order=order, mode="nearest", grid_mode=True)


# Each acts on the first two axes, and has an inverse for masks.
CHANGES = {
    "mirrored": (lambda a: a[:, ::-1], lambda a: a[:, ::-1]),
    "a row and a column less": (
        lambda a: a[1:, 1:],
        lambda a: np.pad(a, [(1, 0)] * 2 + [(0, 0)] * (a.ndim - 2), "edge"),
    ),
    "twice as large": (doubled, lambda a: a[::2, ::2]),
}


class _Calls:
    """Takes the place of a method on the scoreboard, and keeps each image with its arguments."""

    def __init__(self):
        self.made = []

    def unprompted(self, case, **prompts):
        self.made.append((case.image, case.options | prompts))
        return case.truth == 1, False

    def box(self, case, box):
        return self.unprompted(case, box=box)

    def strokes(self, case, seeds):
        return self.unprompted(case, seeds=seeds)


def _changed(image, arguments, change):
    """Return the call on a changed image, with its prompts and its spacing changed alike."""
    shape = image.shape[:2] if arguments.get("channel_axis") is not None else image.shape
    moved = {name: change(array) for name in ("roi", "seeds") if (array := arguments.get(name)) is not None}
    if "box" in arguments:
        inside = np.zeros(shape, np.uint8)
        inside[arguments["box"]] = 1
        moved["box"] = ndimage.find_objects(change(inside))[0]
    if change is doubled and arguments.get("spacing") is not None:
        moved["spacing"] = np.divide(arguments["spacing"], (2, 2, 1)[: len(shape)])
    return change(image) if change is not doubled else doubled(image, 1), arguments | moved


def stability(options):
    scoring = board("scoreboard")
    row = table("Stability: readings changed, and the mean Dice between the masks", "Job", "Images", *CHANGES)
    for job in ("unprompted", "cluttered", "box", "strokes"):
        calls, cells = _Calls(), []
        for name in (name for listed, name, _ in scoring.listed(DATA) if listed == job):
            list(scoring.run(calls, job, folders(name), options.seeds[0]))
        plain = [regio.segment(image, **arguments) for image, arguments in calls.made]
        for there, back in CHANGES.values():
            changed, overlaps = 0, []
            for call, first in zip(calls.made, plain, strict=True):
                image, arguments = _changed(*call, there)
                again = regio.segment(image, **arguments)
                overlaps.append(dice(back(again.mask), first.mask))
                # With a prompt, the polarity only describes the mask.
                flipped = job in JOBS and again.settings["foreground"] != first.settings["foreground"]
                changed += overlaps[-1] < SAME or flipped
            cells.append(f"{changed}, {np.mean(overlaps):.3f}")
        row(job, len(plain), *cells)


def phantoms(options):
    made = shared_module("phantoms")
    scenes = {f"shaded, {snr} dB": partial(made.shaded, snr_db=snr) for snr in (4, 10, 20)}
    scenes |= {f"densities, row {row}": partial(made.densities, row) for row in (1, 2, 3)}
    for scene in (made.noisy, made.porous):
        scenes |= {
            f"{scene.__name__}, {size(shape)}": partial(scene, shape) for shape in ((1024, 1024), (128,) * 3)
        }
    row = table("Phantoms", "Scene", "Dice", "Worst")
    for name, scene in scenes.items():
        found = [
            dice(regio.segment(image).mask, truth)
            for image, truth in map(scene, range(2 if " x " in name else 6))
        ]
        row(name, f"{np.mean(found):.4f}", f"{min(found):.4f}")


def speed(options):
    row = table("Speed", "Input", "regio, ms", "`chan_vese(mu=0.05)`, ms", "Faster by")
    for seed, shape in enumerate([(1024, 1024), (700, 900)]):
        image, _ = shared_module("phantoms").noisy(shape, seed)
        regio.segment(image)
        ours, theirs = (
            timed(partial(regio.segment, image))[0],
            timed(partial(segmentation.chan_vese, image, mu=0.05), most=2)[0],
        )
        row(f"noisy, {size(shape)}", milliseconds(ours), milliseconds(theirs), f"{theirs / ours:.0f}x")


if __name__ == "__main__":
    scoreboard.main(__doc__, accuracy, stability, phantoms, speed)
