"""Time, peak memory and Dice of regio beside its peers: python -m benchmarks.speed [SECTION ...]"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from skimage import data, segmentation

import regio
from benchmarks.measuring import measure, milliseconds, shared_module, size, table, timed
from regio import Gaussian, Parzen

PLANE, VOLUME = (1024, 1024), (128, 128, 128)


class Regio:
    oriented = True

    def __init__(self, **arguments):
        self.arguments = arguments

    def __call__(self, image):
        return regio.segment(image, **self.arguments).mask


def graph_cut(image):
    return shared_module("graph_cut").graph_cut(image)


def peers():
    phantoms = shared_module("phantoms")
    cut = {"PyMaxflow": graph_cut}
    level_sets = {
        "`chan_vese(mu=0.05)`": partial(segmentation.chan_vese, mu=0.05),
        "`chan_vese()`": segmentation.chan_vese,
    }
    snakes = {
        "`morphological_chan_vese`, 36 steps": partial(segmentation.morphological_chan_vese, num_iter=36)
    }
    row = table(
        "Beside the peers", "Input", "Method", "ms", "Bytes a voxel", "Dice", "Time against the first"
    )
    for scene, shape, others in [
        (phantoms.noisy, PLANE, level_sets | cut),
        (phantoms.noisy, VOLUME, snakes | cut),
        (phantoms.porous, PLANE, cut),
        (phantoms.porous, VOLUME, cut),
    ]:
        methods = {"regio, `Gaussian()`": Regio(model=Gaussian()), "regio, no settings": Regio(), **others}
        inputs, first = scene(shape, 1), None
        for name, method in methods.items():
            found = measure(method, *inputs)
            label, first = ("" if first else f"{scene.__name__}, {size(shape)}"), first or found
            row(label, name, *_cells(found), f"{found.seconds / first.seconds:.1f}x")


def _cells(found):
    return milliseconds(found.seconds), f"{found.bytes_per_voxel:.0f}", f"{found.dice:.4f}"


def windows():
    row = table("Windows", "Input", "Model", "ms", "Bytes a voxel", "Dice", "Time against the global model")
    for shape in (PLANE, VOLUME):
        inputs = shared_module("phantoms").noisy(shape, 2)
        for kind in (Gaussian, Parzen):
            first = None
            for window in (None, 3, 8, 16, 64, "adaptive"):
                found = measure(Regio(model=kind(window)), *inputs)
                label, first = ("" if first else size(shape)), first or found
                name = f"`{kind.__name__}({'' if window is None else repr(window)})`"
                row(label, name, *_cells(found), f"{found.seconds / first.seconds:.1f}x")


def literal():
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    import oracles

    image, truth = shared_module("phantoms").densities(2, 0)
    u = 0.1 + 0.8 * truth  # taken literally, eq. 19 divides by zero where a region is absent
    row = table(
        "Mory eq. 17-19 on 256 x 256", "Window", "Literally, ms", "`competition`, ms", "Faster by", "Error"
    )
    for sigma in (4, 8, 16):
        slow, expected = timed(partial(oracles.local_competition, image, u, 0.04, (sigma, sigma)), most=1)
        call = partial(regio.competition, image, u, Parzen(sigma, 0.04, "l2"))
        call()
        fast, found = timed(call)
        inner = (slice(3 * sigma, -3 * sigma),) * 2
        error = np.linalg.norm((found - expected)[inner]) / np.linalg.norm(expected[inner])
        row(sigma, milliseconds(slow), milliseconds(fast), f"{slow / fast:.0f}x", f"{error:.1%}")


def scaling():
    row = table("Size, with no settings", "Input", "ns a voxel", "Bytes a voxel", "Dice")
    phantoms = shared_module("phantoms")
    for scene in (phantoms.noisy, phantoms.porous):
        for shape in [
            (130, 125),
            (480, 520),
            (1500, 1600),
            (4000, 6000),
            (64,) * 3,
            (90, 250, 340),
            (300, 512, 512),
        ]:
            found = measure(Regio(), *scene(shape, 3))
            row(
                f"{scene.__name__}, {size(shape)}",
                f"{1e9 * found.seconds / np.prod(shape):.0f}",
                *_cells(found)[1:],
            )


def threads():
    row = table("Threads", "Input", "Model", "Two against one", "The same, beside a busy process")
    for shape in [(3000, 3000), (200, 220, 240)]:
        inputs = shared_module("phantoms").porous(shape, 4)
        for name, model in {"`Gaussian()`": Gaussian(), "no settings": "auto"}.items():
            gains = []
            for program in ("", "while True: pass"):
                with subprocess.Popen([sys.executable, "-c", program]) as other:
                    try:
                        one, two = (measure(Regio(model=model, workers=n), *inputs).seconds for n in (1, 2))
                    finally:
                        other.kill()
                gains.append(f"{one / two:.2f}x")
            row(f"porous, {size(shape)}", name, *gains)


def start():
    row = table("Starting the command", "Command", "ms", "Against the import")
    with tempfile.TemporaryDirectory() as folder:
        regio.write(f"{folder}/coins.png", data.coins())
        segment = ["-m", "regio", "segment", f"{folder}/coins.png", "-o", f"{folder}/mask.png", "--force"]
        environment = {**os.environ, "NUMBA_CACHE_DIR": f"{folder}/cache"}

        def seconds(arguments, **limits):
            command = [sys.executable, *arguments]
            return timed(
                partial(subprocess.run, command, env=environment, check=True, capture_output=True), **limits
            )[0]

        imports = "import numba, scipy.ndimage, PIL.Image"
        base = seconds(["-c", imports], budget=6)
        for name, time in [
            (f"`{imports}`", base),
            ("`regio --help`", seconds(["-m", "regio", "--help"], budget=4)),
            ("`regio segment coins.png`, the first time", seconds(segment, most=1)),
            ("The same, with a warm cache", seconds(segment, budget=8)),
        ]:
            row(name, milliseconds(time), f"{time / base:.2f}x")


def gpu():
    import cupy
    from cucim.skimage import segmentation as cucim

    def on_device(method, image):
        mask = method(image)
        cupy.cuda.Device().synchronize()
        return mask

    row = table("CUDA", "Input", "Method", "ms", "GB", "Dice", "Time against the first")
    snakes = partial(cucim.morphological_chan_vese, num_iter=35)
    local = {
        "`Parzen(16)`": Regio(model=Parzen(16)),
        "`Gaussian('adaptive')`": Regio(model=Gaussian("adaptive")),
    }
    for shape, others in [
        ((4096, 4096), {"cuCIM `chan_vese(mu=0.05)`": partial(cucim.chan_vese, mu=0.05)}),
        ((512,) * 3, {"cuCIM `morphological_chan_vese`, 35 steps": snakes, **local}),
        ((1024,) * 3, {"`Parzen()`": Regio(model=Parzen())}),
    ]:
        (image, truth), first = map(cupy.asarray, shared_module("phantoms").noisy(shape, 1)), None
        for name, method in {
            "`Gaussian()`": Regio(model=Gaussian()),
            "no settings": Regio(),
            **others,
        }.items():
            (pool := cupy.get_default_memory_pool()).free_all_blocks()
            on_device(method, image)
            seconds, mask = timed(partial(on_device, method, image))
            dice = max(
                float(2 * (side & truth).sum() / (side.sum() + truth.sum())) for side in (mask > 0, mask == 0)
            )
            label, first = ("" if first else size(shape)), first or seconds
            row(
                label,
                name,
                milliseconds(seconds),
                f"{pool.total_bytes() / 1e9:.1f}",
                f"{dice:.4f}",
                f"{seconds / first:.1f}x",
            )


if __name__ == "__main__":
    sections = {
        section.__name__: section for section in (peers, windows, literal, scaling, threads, start, gpu)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"from {', '.join(sections)}; by default, all but gpu")
    for name in parser.parse_args().sections or list(sections)[:-1]:
        sections[name]()
