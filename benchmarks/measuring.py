"""Time, peak memory and Dice of one call, each in a process of its own."""

import importlib.util
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared_module(name):
    """Import a module of the reference material, which lies beside the checkout."""
    path = SHARED / f"{name}.py"
    if not path.exists():
        sys.exit(f"This benchmark needs {path}, which holds the scenes and peers that the targets refer to.")
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@dataclass
class Measure:
    seconds: float
    bytes_per_voxel: float
    dice: float


def timed(call, budget=1.5, most=15):
    """Return the median time of as many calls as fit in the budget, and the last one's value."""
    times = []
    while not times or (sum(times) < budget and len(times) < most):
        start = time.perf_counter()
        value = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times), value


def _peak():
    if sys.platform == "linux":  # ru_maxrss would count the parent's peak
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _in_child(method, folder):
    image, truth = np.load(f"{folder}/image.npy"), np.load(f"{folder}/truth.npy")
    small = tuple(slice(None, None, max(n // (160 if truth.ndim == 2 else 32), 1)) for n in truth.shape)
    method(np.ascontiguousarray(image[small]))  # imports, and compiled code
    before = _peak()
    first, mask = timed(lambda: method(image), most=1)
    memory = (_peak() - before) / truth.size
    seconds = first if first > 3 else timed(lambda: method(image))[0]
    # The peers do not say which region is the object.
    scores = [2 * np.sum(side & truth) / (side.sum() + truth.sum()) for side in (mask > 0, mask == 0)]
    return Measure(seconds, memory, scores[0] if getattr(method, "oriented", False) else max(scores))


def measure(method, image, truth):
    """Run a picklable `method(image) -> mask` in a new process."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/image.npy", image)
        np.save(f"{folder}/truth.npy", truth)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_in_child, method, folder).result()


def table(title, *columns):
    """Start a Markdown table, and return the function that prints a row."""

    def row(*cells):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
    return row


def size(shape):
    return " x ".join(map(str, shape))


def milliseconds(seconds):
    return f"{1000 * seconds:,.0f}" if seconds >= 0.1 else f"{1000 * seconds:.1f}"
