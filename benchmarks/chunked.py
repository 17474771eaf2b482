"""Peak memory and time of volumes in blocks: python -m benchmarks.chunked [SECTION ...] [--folder DIR]"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from unittest import mock

import dask
import dask.array as da
import numpy as np

import regio
from benchmarks.measuring import size, table
from regio import Gaussian
from regio.chunked.arrays import blocks_of
from regio.chunked.workspace import Workspace

LIMITED = {"small": ((400, 512, 512), "1GB"), "large": ((1024, 1024, 1024), "2GB")}
TIMED = ((256, 256, 256), (256, 512, 512), (512, 512, 512))
MODELS = {"default": "auto", "global": Gaussian(), "local": Gaussian(24), "adaptive": Gaussian("adaptive")}
_COMMAND = """
import sys
from benchmarks.measuring import _peak
from regio.cli import main
status = main(sys.argv[1:])
print(_peak())
sys.exit(status)
"""


def truth(shape):
    """A porous solid, whose pores are some tens of voxels wide."""
    z, y, x = (da.arange(n, chunks=128, dtype=np.float32) for n in shape)
    z, y, x = z[:, None, None] / 19, y[:, None] / 23, x / 29
    return np.sin(x) * np.cos(y) + np.sin(y) * np.cos(z) + np.sin(z) * np.cos(x) > 0.6


def scan(shape, shading=0.0):
    """An 8-bit scan of `truth`, with a contrast of 60 and noise of 15."""
    solid = truth(shape)
    noise = da.random.default_rng(0).standard_normal(shape, chunks=solid.chunks, dtype=np.float32)
    ramp = da.linspace(0, shading, shape[-1], chunks=128, dtype=np.float32)
    return (60 + np.float32(60) * solid + ramp + 15 * noise).clip(0, 255).astype(np.uint8)


def dice(a, b):
    both, total = dask.compute((a & b).sum(), a.sum() + b.sum())
    return 2 * both / total


def limited(section, folder):
    """Run the command under a limit, in a process of its own."""
    shape, limit = LIMITED[section]
    row = table(f"The command on {size(shape)}", "Limit", "Peak, GB", "Iterations", "s", "ns a voxel", "Dice")
    source, mask, report = (folder / f"{section}{ending}" for ending in (".zarr", "_mask.zarr", ".json"))
    scan(shape, shading=80).to_zarr(source)
    arguments = ["segment", source, "-o", mask, "--report", report, "--max-memory", limit]
    start = time.perf_counter()
    run = subprocess.run([sys.executable, "-c", _COMMAND, *arguments], stdout=subprocess.PIPE, check=True)
    seconds, peak = time.perf_counter() - start, int(run.stdout.split()[-1])
    score = dice(regio.read(mask, lazy=True).array > 0, truth(shape))
    iterations = json.loads(report.read_text())["num_iter"]
    row(limit, f"{peak / 1e9:.2f}", iterations, f"{seconds:.0f}", per_voxel(seconds, shape), f"{score:.4f}")


def per_voxel(seconds, shape):
    return f"{1e9 * seconds / math.prod(shape):.0f}"


def clocked(image, **arguments):
    """Return a mask in memory, its iterations, and the lesser time of two calls."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        result = regio.segment(image, **arguments)
        mask = np.asarray(result.mask)
        times.append(time.perf_counter() - start)
    return mask, result.num_iter, min(times)


def beside_memory():
    """Time the same call on a NumPy and on a Dask array."""
    columns = ("Volume", "Model", "In memory, ns a voxel", "In blocks", "Ratio", "Iterations", "Dice between")
    row = table("In blocks beside in memory, under 2 GB more than the arrays", *columns)
    for name, model in MODELS.items():
        for index, shape in enumerate([(64, 256, 256), *TIMED[: 2 if name == "adaptive" else None]]):
            image = scan(shape, shading=0 if name == "global" else 80).compute()
            whole, iterations, in_memory = clocked(image, model=model)
            with dask.config.set({"regio.max-memory": 2 * 10**9 + 3 * image.size}):
                blocks, block_iterations, in_blocks = clocked(
                    da.from_array(image, 128, name=False), model=model
                )
            if index:  # the first only compiles
                times = (
                    per_voxel(in_memory, shape),
                    per_voxel(in_blocks, shape),
                    f"{in_blocks / in_memory:.2f}",
                )
                row(
                    size(shape),
                    name,
                    *times,
                    f"{iterations}, {block_iterations}",
                    f"{dice(whole, blocks):.5f}",
                )


def per_block(folder, shape=TIMED[1], cores=256):
    """Time the passes of one thread, and scale them to 10^12 voxels."""
    columns = (
        "Model",
        "Block, voxels",
        "Once, s a block",
        "Each iteration, s a block",
        "Iterations",
        "Passes",
    )
    row = table("One thread", *columns, "Estimate for 10^12 voxels, core-hours", f"On {cores} cores, minutes")
    for name, model in MODELS.items():
        scan(shape, shading=0 if name == "global" else 80).to_zarr(source := folder / f"{name}.zarr")
        clocked(scan((64, 256, 256)), model=model)
        once, each, iterations, blocks, passes = pass_times(regio.read(source, lazy=True), model, folder)
        hours = (once + iterations * each) / math.prod(shape) * 1e12 / 3600
        costs = (f"{math.prod(shape) // blocks:,}", f"{once / blocks:.2f}", f"{each / blocks:.2f}")
        row(name, *costs, iterations, passes, f"{hours:,.0f}", f"{60 * hours / cores:,.0f}")


def pass_times(image, model, folder):
    """Return the seconds outside the loop and in an iteration, and how many iterations, blocks and passes."""
    passes, run = [], Workspace.run

    def clocked_run(work, task, shape, combine, outputs=(), source=None):
        start = time.perf_counter()
        answer = run(work, task, shape, combine, outputs, source)
        blocks = len(list(blocks_of(shape, outputs[0].block))) if outputs else 0
        callers = {frame.name for frame in traceback.extract_stack()}
        passes.append((task, blocks, time.perf_counter() - start, "alternate" in callers))
        return answer

    settings = {"regio.block-voxels": 2**23, "num_workers": 1}
    with mock.patch.object(Workspace, "run", clocked_run), dask.config.set(settings):
        start = time.perf_counter()
        regio.write(folder / "mask.zarr", regio.segment(image, model=model, workers=1))
        in_all = time.perf_counter() - start
    in_loop = sum(seconds for _, _, seconds, is_in_loop in passes if is_in_loop)
    solves = [blocks for task, blocks, _, _ in passes if task.__name__ == "solve_block"]
    return in_all - in_loop, in_loop / len(solves), len(solves), solves[-1], len(passes)


def main():
    sections = ("small", "large", "time", "blocks")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"of {', '.join(sections)}; by default all"
    )
    parser.add_argument("--folder", help="for up to 18 GB of temporary files")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"there is no section {min(unknown)!r}")
    for section in arguments.sections or sections:
        with (
            tempfile.TemporaryDirectory(dir=arguments.folder) as folder,
            dask.config.set({"temporary-directory": folder}),
        ):
            if section in LIMITED:
                limited(section, Path(folder))
            elif section == "time":
                beside_memory()
            else:
                per_block(Path(folder))


if __name__ == "__main__":
    main()
