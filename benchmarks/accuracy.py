"""Dice and wall time of regio with no settings, beside its peers: python -m benchmarks.accuracy [JOB ...]"""

import argparse
import importlib.util
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import color, filters, segmentation

import regio

DATA = Path(__file__).parents[2] / "shared" / "data"
OBJECT, IGNORED = 255, 128  # in a truth image


@dataclass
class Case:
    name: str
    image: np.ndarray
    truth: np.ndarray
    prompts: dict = field(default_factory=dict)
    forbidden: np.ndarray | None = None


def dice(mask, truth):
    found, wanted = mask & (truth != IGNORED), truth == OBJECT
    return 2 * np.count_nonzero(found & wanted) / max(np.count_nonzero(found) + np.count_nonzero(wanted), 1)


def pictures(name, data, prompt=None):
    for index, folder in enumerate(sorted(path for path in (data / name).iterdir() if path.is_dir())):
        image = Image.open(next(folder.glob("image.*")))
        image = np.asarray(image.convert("RGB") if image.mode in ("P", "RGBA") else image)
        truth = np.asarray(Image.open(folder / "truth.png").convert("L"))
        yield Case(folder.name, image, truth, prompt(folder, truth, index) if prompt else {})


def given_box(folder, truth, index):
    top, left, bottom, right = map(int, (folder / "box.txt").read_text().split())
    return {"box": np.s_[top:bottom, left:right]}


def loose_box(folder, truth, index):
    """Each side's margin is drawn from 0 to 30% of the object."""
    rng, box = np.random.default_rng(index), []
    for side, n in zip(ndimage.find_objects((truth > 0).astype(np.uint8))[0], truth.shape, strict=True):
        before, after = (rng.uniform(0, 0.3, 2) * (side.stop - side.start)).astype(int).tolist()
        box.append(slice(max(side.start - before, 0), min(side.stop + after, n)))
    # OpenCV needs some background, so a box over the whole frame gives way to the data set's own.
    return (
        given_box(folder, truth, index) if truth[tuple(box)].size > 0.98 * truth.size else {"box": tuple(box)}
    )


def strokes(name, folder, truth, index):
    return {"seeds": np.asarray(Image.open(folder / name))}


def phantom(name, data, *arguments):
    spec = importlib.util.spec_from_file_location("phantoms", data.parent / "phantoms.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    for seed in range(6):
        image, truth = getattr(module, name)(*arguments, seed)
        yield Case(str(seed), image, truth * np.uint8(OBJECT))


def cube(seeds, centre, label):
    seeds[tuple(slice(i - 1, i + 2) for i in centre)] = label


def lungs(data):
    """The truth is the air under -400 HU that the body encloses in each slice."""
    for path in sorted(data.glob("chest_ct/*/image.nii.gz")):
        scan = nibabel.load(path)
        image, spacing = np.asarray(scan.dataobj), tuple(map(float, scan.header.get_zooms()))
        air, body = image < -400, np.zeros(image.shape, bool)
        for z in range(image.shape[2]):
            labels = ndimage.label(~air[..., z])[0]
            body[..., z] = ndimage.binary_fill_holes(labels == 1 + np.bincount(labels.ravel())[1:].argmax())
        depth, seeds = ndimage.distance_transform_edt(air & body, spacing), np.zeros(image.shape, np.uint8)
        left = np.arange(len(image))[:, None, None] < ndimage.center_of_mass(body)[0]
        for half in (left, ~left):
            cube(seeds, np.unravel_index((depth * half).argmax(), depth.shape), 1)
        truth = (air & body) * np.uint8(OBJECT)
        yield Case(path.parent.name, image, truth, {"seeds": seeds, "spacing": spacing}, air & ~body)


def white_matter(data, degraded=False):
    """Four small cubes of each kind; if `degraded`, under a bias from 0.8 to 1.2, and noise of 5%."""
    folder = next(data.glob("mni_wm/*/image.nii.gz")).parent
    clean, truth, roi = (
        np.asarray(nibabel.load(folder / f"{name}.nii.gz").dataobj) for name in ("image", "truth", "roi")
    )
    for seed in range(4 if degraded else 1):
        rng, image, seeds = np.random.default_rng(seed), clean, np.zeros(truth.shape, np.uint8)
        for label, value in ((1, OBJECT), (2, 0)):
            for centre in rng.choice(np.argwhere(ndimage.minimum_filter(truth == value, 5)), 4):
                cube(seeds, centre, label)
        if degraded:
            axes = np.ix_(*(np.linspace(-1, 1, n) for n in clean.shape))
            bias = sum(rng.normal() * np.sin(rng.uniform(1, 2) * x + rng.uniform(-1, 1)) for x in axes)
            bias = 0.8 + 0.4 * (bias - bias[roi > 0].min()) / np.ptp(bias[roi > 0])
            noise = rng.normal(0, 0.05 * clean[truth == OBJECT].mean(), clean.shape)
            image = (clean * bias + noise).astype(np.float32)
        yield Case(str(seed), image, truth, {"seeds": seeds, "roi": roi > 0})


def grey(image):
    return color.rgb2gray(image) * 255 if image.ndim == 3 else image


def grabcut(case, nearest=False):
    """Five iterations. Strokes start as probable background, or with the side of the nearest stroke."""
    import cv2

    cv2.setRNGSeed(0)
    if "box" in case.prompts:
        labels = np.full(case.truth.shape, cv2.GC_BGD, np.uint8)
        labels[case.prompts["box"]] = cv2.GC_PR_FGD
    else:
        seeds = case.prompts["seeds"]
        labels = np.full(seeds.shape, cv2.GC_PR_BGD, np.uint8)
        if nearest:
            inside, outside = (ndimage.distance_transform_edt(seeds != label) for label in (1, 2))
            labels[inside < outside] = cv2.GC_PR_FGD
        labels[seeds == 1], labels[seeds == 2] = cv2.GC_FGD, cv2.GC_BGD
    cv2.grabCut(case.image, labels, None, np.zeros((1, 65)), np.zeros((1, 65)), 5, cv2.GC_INIT_WITH_MASK)
    return (labels == cv2.GC_FGD) | (labels == cv2.GC_PR_FGD)


def otsu(case, dark=False):
    image = grey(case.image)
    return (image > filters.threshold_otsu(image)) != dark


def isauvola(case):
    import doxapy

    image = np.ascontiguousarray(np.round(grey(case.image)), np.uint8)
    binary, method = np.empty_like(image), doxapy.Binarization(doxapy.Binarization.Algorithms.ISAUVOLA)
    method.initialize(image)
    method.to_binary(binary, {})
    return binary == 0


def chan_vese(case):
    """It does not say which region is the object, so it is given the better of the two."""
    mask = segmentation.chan_vese(case.image, mu=0.05)
    return max(mask, ~mask, key=partial(dice, truth=case.truth))


GRABCUT = {"OpenCV grabCut": grabcut}
FROM_STROKES = GRABCUT | {"grabCut from the nearest stroke": partial(grabcut, nearest=True)}
JOBS = {
    "grabcut-box": (partial(pictures, "grabcut", prompt=given_box), GRABCUT),
    "berkeley-box": (partial(pictures, "berkeley", prompt=given_box), GRABCUT),
    "grabcut-loose-box": (partial(pictures, "grabcut", prompt=loose_box), GRABCUT),
    "berkeley-loose-box": (partial(pictures, "berkeley", prompt=loose_box), GRABCUT),
    "scribbles": (partial(pictures, "grabcut", prompt=partial(strokes, "scribbles.png")), FROM_STROKES),
    "scribbles2": (partial(pictures, "grabcut", prompt=partial(strokes, "scribbles2.png")), FROM_STROKES),
    "dibco": (partial(pictures, "dibco"), {"ISauvola": isauvola, "Otsu": partial(otsu, dark=True)}),
    "dsb2018": (partial(pictures, "dsb2018"), {"Otsu": otsu}),
    "shaded": (partial(phantom, "shaded"), {"Chan-Vese": chan_vese}),
    "densities": (lambda data: phantom("densities", data, 2), {"Chan-Vese": chan_vese}),
    "lungs": (lungs, {}),
    "white-matter": (white_matter, {}),
    "white-matter-degraded": (partial(white_matter, degraded=True), {}),
}


def report(job, name, method, cases, each):
    """Print a row. One call comes first and is not timed, as it may import and compile."""
    method(cases[0])
    scores, seconds, notes = [], 0.0, []
    for case in cases:
        start = time.perf_counter()
        mask = method(case)
        seconds += time.perf_counter() - start
        scores.append(dice(mask, case.truth))
        if case.forbidden is not None:
            notes.append(f"{np.count_nonzero(mask & case.forbidden)} voxels of outside air")
        if each:
            notes.append(f"{case.name} {scores[-1]:.3f}")
    halves = " / ".join(f"{np.mean(half):.3f}" for half in (scores[::2], scores[1::2]) if half)
    cells = (job, len(cases), name, f"{np.mean(scores):.3f}", halves, f"{min(scores):.3f}")
    print(
        "|",
        *(f"{cell} |" for cell in cells),
        f"{1000 * seconds / len(cases):.0f} |",
        ", ".join(notes),
        "|",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}; by default all")
    parser.add_argument("--data", type=Path, default=DATA, help="the data sets; phantoms.py lies beside it")
    parser.add_argument("--no-peers", action="store_true", help="run regio alone")
    parser.add_argument("--workers", type=int, help="regio's threads; by default all")
    parser.add_argument("--each", action="store_true", help="list the Dice of each case")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"unknown job {min(unknown)!r}: use any of {', '.join(JOBS)}")
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder: give the data sets with --data")

    def ours(case):
        return regio.segment(case.image, **case.prompts, workers=options.workers).mask

    print("| Job | Cases | Method | Mean Dice | Odd / even cases | Worst | ms a case | Notes |")
    print("|---" * 8 + "|")
    for job in options.jobs or JOBS:
        load, peers = JOBS[job]
        cases = list(load(options.data))
        for name, method in ({"regio": ours} | ({} if options.no_peers else peers)).items():
            report(job, name, method, cases, options.each)


if __name__ == "__main__":
    main()
