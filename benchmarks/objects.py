"""How well touching objects are told apart: `python benchmarks/objects.py`.

With `--fit`, print the weights of `regio.export.basins`, and their scores with each set of images left out.
"""

import sys
from dataclasses import dataclass
from itertools import product

import numpy as np
from measuring import SHARED, shared_module, table
from nuclei import nuclei
from PIL import Image as Pillow
from scipy import ndimage

import regio
from regio.export import basins, label_parts
from regio.export.grids import channels_first, sides_of
from regio.export.splitting import watershed_basins
from regio.pipeline.inputs import as_image

STACK = (4.0, 1.0, 1.0)


@dataclass
class Scene:
    image: regio.Image
    truth: np.ndarray
    masks: dict


def real(name):
    for folder in sorted(path for path in (SHARED / "data" / name).iterdir() if path.is_dir()):
        image, truth = (
            regio.read(next(folder.glob("image.*"))),
            np.asarray(Pillow.open(folder / "labels.png")),
        )
        yield Scene(image, truth, {"true": truth > 0, "found": regio.segment(image).mask})


def stacks(seeds):
    for seed in seeds:
        values, truth = nuclei(seed, spacing=STACK)
        image = as_image(values, spacing=STACK)
        yield Scene(image, truth, {"true": truth > 0, "found": regio.segment(image).mask})


def practice(ndim, count):
    """Yield scenes to fit on, of all sizes and shapes, with a threshold for the mask."""
    for seed in range(1000, 1000 + count):
        rng = np.random.default_rng([ndim, seed])
        radius, elongation = rng.uniform(5, 24 if ndim == 2 else 13), rng.choice([1.3, 1.7, 2.5, 5])
        spacing = (1.0, 1.0) if ndim == 2 else (float(rng.integers(1, 2 + radius // 3)), 1.0, 1.0)
        shape = tuple(int((16 if ndim == 2 else 8) * radius / side) for side in spacing)
        values, truth = nuclei(
            seed, shape, spacing, radius, int(rng.integers(4, 40)), elongation, max(rng.uniform(-0.6, 0.8), 0)
        )
        found = ndimage.gaussian_filter(values, 1 / np.array(spacing)) > rng.uniform(0.4, 0.55)
        yield Scene(as_image(values, spacing=spacing), truth, {"true": truth > 0, "found": found})


def examples(scenes):
    """Return what `borders` finds in some scenes, for each rule."""
    found = {rule: [] for rule in basins.WEIGHTS}
    for scene in scenes:
        sides = sides_of(scene.image.geometry)
        for mask, channels in product(scene.masks.values(), (None, channels_first(scene.image))):
            for pieces, graph in watershed_basins(mask, sides / sides.min(), channels, None):
                found[graph.rule] += borders(pieces, graph, scene.truth)
    return found


def borders(pieces, graph, truth):
    """Return the cues of each border as true pairs are joined, and whether it lies within one object."""
    overlaps = np.zeros((len(graph.sums), truth.max() + 1))
    np.add.at(overlaps, (pieces, truth), 1)
    objects, radius, seen = overlaps.argmax(axis=1), graph.typical_radius(), {}

    def odds(graph):
        cues, (one, other) = graph.cues(radius), objects[graph.pairs].T
        for row, a, b in zip(cues, one, other, strict=True):
            if a and b:
                seen[tuple(row)] = a == b
        return np.where((one == other) & (one > 0), 100 + cues @ basins.WEIGHTS[graph.rule], -1)

    graph.joined(radius, odds)
    return list(seen.items())


def fitted(sets):
    """Return the weights of a logistic regression in which each set counts the same."""
    from sklearn.linear_model import LogisticRegression

    cues, same = zip(*(example for examples in sets for example in examples), strict=True)
    shares = np.concatenate([np.full(len(examples), 1000 / len(examples)) for examples in sets])
    model = LogisticRegression(C=30, fit_intercept=False, max_iter=1000).fit(cues, same, shares)
    return tuple(model.coef_[0].round(2).tolist())


def scores(scenes, kind, with_brightness=True):
    """Return the mean TP / (TP + FP + FN), and the mean and greatest error of the count."""
    sys.path.insert(0, str(SHARED / "scoreboard"))
    matched, rows = shared_module("scoreboard/scoreboard").matched, []
    for scene in scenes:
        image = scene.image if with_brightness else None
        labels = label_parts(scene.masks[kind], split=True, image=image, geometry=scene.image.geometry)
        count = np.count_nonzero(np.unique(scene.truth))
        rows.append((matched(labels, scene.truth), abs(labels.max() / count - 1)))
    score, error = np.transpose(rows)
    return f"{score.mean():.3f}", f"{error.mean():.1%}", f"{error.max():.1%}"


def fit(sets):
    sets = {**sets, "2D": list(practice(2, 60)), "3D": list(practice(3, 24))}
    found = {name: examples(scenes) for name, scenes in sets.items()}
    row = table("Each set left out of the fit", "Set", "True masks", "Found masks")
    for left_out in ("dsb_instances", "dsb_stained", None):
        for rule in basins.WEIGHTS:
            basins.WEIGHTS[rule] = fitted([rows[rule] for name, rows in found.items() if name != left_out])
        if left_out:
            row(left_out, *(scores(sets[left_out], kind)[0] for kind in ("true", "found")))
    print(f"\nWEIGHTS = {basins.WEIGHTS}")


def report(sets):
    row = table("Objects", "Set", "Mask", "Score", "Mean error of count", "Greatest")
    for name, scenes in sets.items():
        row(name, "true, no image", *scores(scenes, "true", with_brightness=False))
        for kind in ("true", "found"):
            row(name, kind, *scores(scenes, kind))


if __name__ == "__main__":
    images = {name: list(real(name)) for name in ("dsb_instances", "dsb_stained")}
    if "--fit" in sys.argv:
        fit(images)
    else:
        report({**images, "generated stacks": list(stacks(range(12)))})
