"""Time every feature, to find slow corners: python -m benchmarks.features [SECTION ...]"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
from skimage import data

import regio
from benchmarks.measuring import milliseconds, shared_module, size, table, timed
from regio import Gaussian, Parzen


def warm(call):
    """Return the time of a call, from its second run on unless it is slow."""
    first, _ = timed(call, most=1)
    return milliseconds(first if first > 12 else timed(call, budget=0.4)[0])


def photograph(width):
    """Return a photograph with sensor noise, a box around the cat's face, and strokes."""
    photo = np.asarray(PIL.Image.fromarray(data.chelsea()).resize((width, 2 * width // 3), PIL.Image.BICUBIC))
    noise = np.random.default_rng(0).integers(-4, 5, photo.shape, np.int16)
    seeds, unit = np.zeros(photo.shape[:2], np.uint8), width // 45
    seeds[15 * unit : 16 * unit, 15 * unit : 30 * unit], seeds[2 * unit : 25 * unit, -2 * unit : -unit] = 1, 2
    return (photo + noise).clip(0, 255).astype(np.uint8), np.s_[unit : 28 * unit, 5 * unit : 40 * unit], seeds


def models():
    phantoms = shared_module("phantoms")
    scenes = {
        "130 x 125": phantoms.noisy((130, 125), 5),
        "700 x 900, clean": phantoms.noisy((700, 900), 5, 0.02),
        "The same, very noisy": phantoms.noisy((700, 900), 5, 1.5),
        "The same, porous": phantoms.porous((700, 900), 5),
        "60 x 100 x 110": phantoms.noisy((60, 100, 110), 5),
    }
    row = table("Models and solvers, ms", "Model", "Solver", *scenes)
    kinds = {
        f"`{kind.__name__}({window!r})`": kind(window)
        for kind in (Gaussian, Parzen)
        for window in (None, 12, "adaptive")
    }
    for name, model in {"auto": "auto", **kinds}.items():
        for solver in ("primal-dual", "split", "level-set"):
            call = partial(regio.segment, model=model, solver=solver)
            row(name, solver, *(warm(partial(call, image)) for image, _ in scenes.values()))


def prompts():
    row = table("Prompts, ms", "Input", "None", "Box", "Strokes", "A correction")
    inputs = [photograph(width) for width in (190, 1230, 6000)]
    for shape in [(64, 64, 64), (300, 512, 512)]:
        seeds = np.zeros(shape, np.uint8)
        seeds[tuple(slice(n // 2, n // 2 + 4) for n in shape)], seeds[:3, :3, :3] = 1, 2
        box = tuple(slice(n // 10, n - n // 10) for n in shape)
        inputs.append((shared_module("phantoms").noisy(shape, 5)[0], box, seeds))
    for image, box, seeds in inputs:
        call, more = partial(regio.segment, image), seeds.copy()
        more[tuple(slice(n // 3, n // 3 + 2 + n // 50) for n in seeds.shape)] = 2
        correct = partial(call, seeds=more, init=call(seeds=seeds))
        row(
            size(image.shape), *map(warm, (call, partial(call, box=box), partial(call, seeds=seeds), correct))
        )


def files():
    images = [shared_module("phantoms").porous(shape, 5, 0.2)[0] for shape in [(3000, 4000), (160, 256, 256)]]
    row = table("Files and pictures of a porous image, ms", "", *(size(image.shape) for image in images))
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        for image in images:
            for name, call in _uses((1000 * image + 2000).astype(np.uint16), Path(folder)).items():
                rows.setdefault(name, {})[image.ndim] = warm(call)
    for name, times in rows.items():
        row(name, times.get(2, ""), times.get(3, ""))


def _uses(image, folder):
    result, export, plot = regio.segment(image), regio.export, regio.plot
    uses = {"`segment`": partial(regio.segment, image)}
    for suffix in [*["png"] * (image.ndim == 2), "tif", "nii.gz", "nrrd", "zarr", "npy"]:
        regio.write(source := folder / f"in{image.ndim}.{suffix}", image)
        uses[f"Read {suffix}"] = partial(regio.read, source)
        uses[f"Write {suffix}"] = partial(regio.write, folder / f"out{image.ndim}.{suffix}", result)
    uses |= {
        "Labels, split": partial(export.label_parts, result, split=True),
        "Table": partial(export.measure, image, result),
        "Overlay": partial(plot.write_overlay, folder / "overlay.png", image, result),
        "Densities": lambda: plot.densities(image, result).savefig(folder / "densities.png"),
        "`select_scales`": partial(regio.select_scales, image, result),
    }
    if image.ndim == 2:
        uses["Contours"] = partial(export.write_contours, folder / "contours.geojson", result)
        uses["Cut-out"] = partial(export.write_cutout, folder / "cutout.png", image, result)
    else:
        uses["Mesh"] = partial(export.write_mesh, folder / "mesh.ply", result)
    command = [sys.executable, "-m", "regio", "segment", folder / f"in{image.ndim}.tif", "--force", "-o"]
    uses["The command, tif to tif"] = partial(
        subprocess.run, [*command, folder / "mask.tif"], check=True, capture_output=True
    )
    return uses


def batch():
    row = table(
        "A batch of 100 small images, ms", "The command", "The command again, skipping all", "`segment` alone"
    )
    images = [
        (shared_module("phantoms").porous((256, 256), seed, 0.2)[0] * 80 + 80).clip(0, 255).astype(np.uint8)
        for seed in range(100)
    ]
    with tempfile.TemporaryDirectory() as folder:
        for number, image in enumerate(images):
            regio.write(f"{folder}/{number}.png", image)
        alone = warm(lambda: [regio.segment(image) for image in images])
        command = [sys.executable, "-m", "regio", "segment", f"{folder}/*.png", "-o", f"{folder}/masks/"]
        run = partial(subprocess.run, command, check=True, capture_output=True)
        row(milliseconds(timed(run, most=1)[0]), milliseconds(timed(run, most=1)[0]), alone)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (models, prompts, files, batch)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"from {', '.join(sections)}; by default, all")
    for name in parser.parse_args().sections or sections:
        sections[name]()
