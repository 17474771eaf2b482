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


def doubled(array, order=1):
    return ndimage.zoom(
        array, (2, 2, 1)[: array.ndim], order=order * (array.dtype != bool), mode="nearest", grid_mode=True
    )


CHANGES = {
    "mirrored": (lambda a: a[:, ::-1], lambda a: a[:, ::-1]),
    "a row and a column less": (lambda a: a[1:, 1:], lambda a: np.pad(a, (1, 0), "edge")),
    "twice as large": (doubled, lambda a: a[::2, ::2]),
}


def stability(options):
    names = [name for job, name, _ in board("scoreboard").listed(DATA) if job == "unprompted"]
    cases = [case for name in names for case in board("cases").cases(folders(name))]
    plain = [regio.segment(case.image, **case.options) for case in cases]
    row = table(
        "Stability", "Change", "Other polarity or mask", "Other kind", "Mean Dice between the masks", "Least"
    )
    for name, (there, back) in CHANGES.items():
        changed, kinds, overlaps = 0, 0, []
        for case, first in zip(cases, plain, strict=True):
            again = regio.segment(
                there(case.image), **case.options | {"roi": None if case.roi is None else there(case.roi)}
            )
            overlaps.append(dice(back(again.mask), first.mask))
            changed += overlaps[-1] < SAME or again.settings["foreground"] != first.settings["foreground"]
            kinds += again.settings.get("objects") != first.settings.get("objects")
        row(name, f"{changed} of {len(cases)}", kinds, f"{np.mean(overlaps):.3f}", f"{min(overlaps):.3f}")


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
