"""How well and how fast touching objects are told apart.

python -m benchmarks.objects [accuracy] [counts] [speed]
"""

import time
from contextlib import nullcontext

import numpy as np

import regio
from fitting.objects.recipe import FOLDS
from fitting.objects.scenes import SETS, labelled
from regio.export import label_parts

from .measuring import size, table
from .nuclei import nuclei
from .scoreboard import DATA, board, main, weights_from

STACK = (4.0, 1.0, 1.0)


def _scores(results, truths, weights=None):
    """Return each image's TP / (TP + FP + FN), and the error of its count."""
    with weights_from(weights, "regio.splitting") if weights else nullcontext():
        found = [label_parts(result, split=True) for result in results]
    return np.array(
        [
            (
                board("scoreboard").matched(labels, truth),
                abs(labels.max() / np.count_nonzero(np.unique(truth)) - 1),
            )
            for labels, truth in zip(found, truths, strict=True)
        ]
    ).T


def accuracy(options):
    """Real images. The columns of what was left out need `python -m fitting objects --without FOLD`."""
    paths = {fold[0]: options.work / "objects" / f"without_{n}.npz" for n, fold in enumerate(FOLDS)}
    row = table(
        "Objects",
        "Set",
        "Shipped",
        "Image left out",
        "Set left out",
        "Error of the count",
        "True masks, no image",
    )
    for name in SETS:
        images, truths = zip(*labelled(DATA, name), strict=True)
        results, unseen = [regio.segment(image) for image in images], [np.nan] * 2
        scores, errors = _scores(results, truths)
        if all(path.exists() for path in paths.values()):
            thirds = np.hstack([_scores(results[n::3], truths[n::3], paths[n]) for n in range(3)])
            unseen = thirds[0].mean(), _scores(results, truths, paths[name])[0].mean()
        ideal = _scores([truth > 0 for truth in truths], truths)[0].mean()
        figures = (f"{value:.3f}" for value in (scores.mean(), *unseen))
        row(name, *figures, f"{errors.mean():.0%}, at most {errors.max():.0%}", f"{ideal:.3f}")


def counts(_):
    """Generated stacks of 30 textured, touching nuclei, which the fit never sees."""
    images, truths = zip(*(nuclei(seed, spacing=STACK) for seed in range(40)), strict=True)
    scores, errors = _scores([regio.segment(image, spacing=STACK) for image in images], truths)
    row = table("Stacks with 4:1 voxels", "Stacks", "Score", "Mean error of the count", "Greatest", "Over 5%")
    row(
        len(images),
        f"{scores.mean():.3f}",
        f"{errors.mean():.1%}",
        f"{errors.max():.1%}",
        (errors > 0.05).sum(),
    )


def speed(_):
    """The least processor time of three runs on one thread, for 12 million voxels."""
    row = table("Speed", "Image", "Objects", "segment (s)", "Splitting (s)")
    for spacing, shape, tiles in (((1, 1), (250, 250), (12, 16)), (STACK, (24, 125, 125), (2, 4, 4))):
        image, seconds = np.tile(nuclei(0, shape, spacing, 8.0, 90)[0], tiles), []
        for _ in range(3):
            start = time.process_time()
            result = regio.segment(image, spacing=spacing, workers=1)
            middle = time.process_time()
            labels = label_parts(result, split=True)
            seconds.append((middle - start, time.process_time() - middle))
        row(size(image.shape), labels.max(), *(f"{least:.1f}" for least in np.min(seconds, axis=0)))


if __name__ == "__main__":
    main(__doc__, accuracy, counts, speed)
