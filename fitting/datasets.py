"""The real images that the weights are fitted on, by kind, and how often each kind is drawn."""

from dataclasses import replace
from typing import NamedTuple

import nibabel
import numpy as np
from PIL import Image
from scipy import ndimage

from . import scenes
from .examples import IGNORED, Example, recoloured, sliced, thickened, warped

GENERATED, PLAIN, COLLAGES, PHOTOGRAPHS = "generated", "plain", "collages", "photographs"


class Kind(NamedTuple):
    """Data sets of one kind of image.

    Attributes:
        sets: Their folders.
        share: How often the kind is drawn, against the others.
        targets: What may be asked for: the ``truth`` as one thing, the truth as a ``material``, one connected
            ``part`` of it or of its complement (``gap``), one ``label``, or all labels (``union``).
    """

    sets: tuple[str, ...]
    share: float
    targets: tuple[str, ...]


# No box, stroke or click is scored on these, so every fit can start from weights that have seen them.
COMMON = {
    "nuclei": Kind(("dsb_instances", "dsb_stained"), 2.5, ("label", "label", "material")),
    "tissue": Kind(("dsb2018", "monuseg"), 1.5, ("part", "material")),
    "discs": Kind(("imaginal_discs",), 1, ("truth", "truth", "label")),
    "neurons": Kind(("isbi_membranes",), 1.5, ("gap", "gap", "gap", "material")),
    "mitochondria": Kind(("vnc_mitochondria",), 2, ("part",)),
    "rock and metal": Kind(("sandstone", "superalloy"), 1.5, ("part", "part", "material")),
    "lines": Kind(("dibco", "chase", "cracks"), 2, ("material",)),
    "brain tissue": Kind(("mni_tissues",), 2, ("phase",)),
}
SCORED = {
    PHOTOGRAPHS: Kind(("berkeley", "davis", "grabcut"), 18, ("truth",)),
    "busi": Kind(("busi",), 6, ("truth",)),
    "hc18": Kind(("hc18",), 4, ("truth",)),
    "white_cells": Kind(("white_cells",), 3, ("truth", "truth", "truth", "label")),
    "acdc": Kind(("acdc",), 4, ("truth", "truth", "label", "union")),
    "brats": Kind(("brats",), 4, ("truth", "truth", "truth", "label")),
    "hippocampus": Kind(("hippocampus",), 3, ("truth", "truth", "truth", "label")),
    "totalseg": Kind(("totalseg",), 11, ("label",)),
}
SHARES = {GENERATED: 26, COLLAGES: 10}
_VOLUMES, _SLICES = 0.22, 0.3  # the share of generated scenes that are 3D, and of real volumes that are not
_MOST_VOXELS = {2: 150_000, 3: 330_000}
_LEAST_VOXELS = {2: 60, 3: 150}  # of an object


class Case(NamedTuple):
    """An image, and for each target a label map with the odds of each label."""

    example: Example
    targets: dict
    scribbles: list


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


def _case(folder, targets):
    image, spacing = read(folder, "image")
    truth, labels, roi, *scribbles = (
        read(folder, stem)[0] for stem in ("truth", "labels", "roi", "scribbles", "scribbles2")
    )
    values = image.reshape(-1, *image.shape[-3:]).astype(np.float32)
    values = values / 255 if len(values) == 3 else (values - values.min()) / np.ptp(values)
    truth = labels * 0 if truth is None else truth
    unsure = np.where((truth != 0) & (truth != 255), IGNORED, 0).astype(np.int8)
    makers = {
        "truth": lambda: truth == 255,
        "material": lambda: truth == 255,
        "part": lambda: ndimage.label(truth == 255)[0],
        "gap": lambda: ndimage.label(truth == 0)[0],
        "label": lambda: labels,
        "phase": lambda: labels,
        "union": lambda: labels > 0,
    }
    maps = {}
    for target in sorted(set(targets)):
        found = makers[target]().astype(np.int16)
        sizes = np.bincount(found.ravel())[1:]
        odds = (sizes >= _LEAST_VOXELS[3 if len(found) > 1 else 2]) * sizes**0.6
        if odds.any():
            maps[target] = found, odds / odds.sum()
    example = Example(values, unsure, spacing, None if roi is None else roi > 0)
    return Case(example, maps, [drawn for drawn in scribbles if drawn is not None])


class Examples:
    """Draws examples from generated scenes, the common kinds, and some of the scored ones.

    Most objects end where their values do not. With `plain`, a quarter of the examples show the other case.
    """

    def __init__(self, data, scored, plain=False):
        self.kinds = COMMON | {name: SCORED[name] for name in scored}
        self.cases = {
            name: [
                _case(folder, kind.targets)
                for part in kind.sets
                for folder in sorted((data / part).iterdir())
                if folder.is_dir()
            ]
            for name, kind in self.kinds.items()
        }
        values = (case.example.values for cases in self.cases.values() for case in cases)
        self.textures = [picture for picture in values if picture.shape[1] == 1]
        shares = {name: kind.share for name, kind in self.kinds.items()} | SHARES
        if PHOTOGRAPHS not in scored:
            del shares[COLLAGES]
        if not scored:
            shares[GENERATED] *= 1.6
        if plain:
            shares |= {PLAIN: 27, "brain tissue": 6}
        self.names, self.odds = list(shares), np.array(list(shares.values())) / sum(shares.values())

    def draw(self, rng):
        name = self.names[rng.choice(len(self.names), p=self.odds)]
        while True:
            example = self._of_kind(name, rng)
            if example is None:
                continue
            if len(example.axes) == 3 and rng.random() < 0.15:
                example = thickened(example, rng)
            if example.roi is not None:
                example = replace(example, truth=example.truth * example.roi)
            size = np.count_nonzero(example.truth == 1)
            if 20 <= size < 0.85 * example.truth.size and np.ptp(example.values) > 0:
                return example

    def _of_kind(self, name, rng):
        if name == GENERATED:
            return scenes.generated(rng, rng.random() < _VOLUMES, self.textures)
        if name == PLAIN:
            return scenes.plain(rng, self.textures)
        if name == COLLAGES:
            cases = self.cases[PHOTOGRAPHS]
            ground, filling = (cases[index].example for index in rng.integers(len(cases), size=2))
            cut_out = self._real(PHOTOGRAPHS, rng)
            if not (cut_out.truth == 1).any():
                return None
            return recoloured(scenes.collage(rng, ground, cut_out, filling), rng)
        example = self._real(name, rng)
        return example and recoloured(example, rng)

    def _real(self, name, rng):
        cases, target = self.cases[name], rng.choice(self.kinds[name].targets)
        case = cases[rng.integers(len(cases))]
        if target not in case.targets:
            return None
        labels, odds = case.targets[target]
        wanted = labels == 1 + rng.choice(len(odds), p=odds)
        example = replace(
            case.example,
            others=(labels > 0) & ~wanted if len(odds) > 3 else None,
            truth=wanted.view(np.int8) + case.example.truth * (labels == 0),
            material=target in ("material", "phase"),
            drawn=case.scribbles[rng.integers(len(case.scribbles))] if case.scribbles else None,
        )
        if len(example.axes) == 3 and rng.random() < _SLICES:
            example = sliced(example, rng)
        return warped(example, rng, _MOST_VOXELS[len(example.axes)])
