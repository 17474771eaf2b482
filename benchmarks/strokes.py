"""Time a first solve and an added stroke, in the napari widget and through the Python API.

    xvfb-run -a -s '-screen 0 1280x900x24' python -m benchmarks.strokes

The widget's clock runs from the release of the mouse button until the mask is in its layer. Painting
the canvas is timed apart, since under Xvfb the CPU does that. The API gets the very same prompts.
"""

import argparse
import statistics
import time
from dataclasses import dataclass

import napari
import numpy as np
from qtpy.QtCore import QEventLoop
from skimage import data, transform

import regio
from tests.napari.driving import User, pause


@dataclass(frozen=True)
class Case:
    """An image and two drags, each a tool followed by the points that it passes."""

    name: str
    array: np.ndarray
    first: tuple
    added: tuple
    scale: tuple | None = None


def photograph():
    """Return scikit-image's coffee cup at one megapixel, with the grain that enlarging leaves out."""
    smooth = transform.resize(data.coffee(), (816, 1224), order=3, preserve_range=True)
    return np.random.default_rng(0).normal(smooth, 2).clip(0, 255).astype(np.uint8)


def chest():
    """Return a 64 x 256 x 256 phantom in Hounsfield units: air, fat, muscle, spine, lungs and vessels."""
    z, y, x = np.ogrid[-1:1:64j, -1:1:256j, -1:1:256j]
    lungs = (z / 0.9) ** 2 + (y / 0.45) ** 2 + ((abs(x) - 0.38) / 0.28) ** 2 < 1
    vessels = lungs & (np.sin(40 * x + 4 * z) * np.sin(40 * y - 3 * z) > 0.93)
    body = (y / 0.65) ** 2 + (x / 0.88) ** 2 + 0 * z
    spine = (y - 0.42) ** 2 + x**2 + 0 * z < 0.01
    tissue = np.select([vessels, lungs, spine, body < 0.8, body < 1], [30, -830, 500, 40, -100], -1000)
    return np.random.default_rng(0).normal(tissue, 25).astype(np.int16)


def cases():
    photo = photograph()
    in_cup = ("object", (170, 500), (150, 620))
    yield Case("1 MP photograph, box", photo, ("box", (20, 135), (805, 1000)), in_cup)
    on_cup = ("object", (70, 590), (400, 590), (660, 590))
    yield Case("1 MP photograph, stroke", photo, on_cup, ("background", (150, 1100), (700, 1100)))
    left, right = (("object", (32, 100, x), (32, 155, x)) for x in (80, 176))
    yield Case("256 x 256 x 64 CT, stroke", chest(), left, right, scale=(5, 1.4, 1.4))


def timed(work, *arguments, **options):
    """Return the milliseconds that a call takes, and its value."""
    start = time.perf_counter()
    value = work(*arguments, **options)
    return 1000 * (time.perf_counter() - start), value


def run_once(user, case):
    """Return the times of both drags in the widget, of both through the API, and of a repaint."""
    canvas = user.canvas.native

    def finish():
        loop, solver = QEventLoop(), user.widget.target.solver
        solver.toggled.connect(stop := lambda: solver.busy or loop.quit())
        user.release()
        loop.exec()
        solver.toggled.disconnect(stop)

    in_widget = []
    for drag in (case.first, case.added):
        user.press(*drag)
        pause(0.2)  # for the stroke itself to be drawn
        canvas.setUpdatesEnabled(False)
        in_widget.append(timed(finish)[0])
        canvas.setUpdatesEnabled(True)
    repaint, _ = timed(canvas.grabFramebuffer)

    first, added = (outcome.request for outcome in user.widget.target.history)
    image, seeds = first.source.image, [request.usable_seeds()[0] for request in (first, added)]
    cold, result = timed(regio.segment, image, box=first.box, seeds=seeds[0])
    warm, result = timed(regio.segment, image, seeds=seeds[1], init=result)
    np.testing.assert_array_equal(result.mask, user.mask)
    user.click(user.panel.clear)
    return *in_widget, cold, warm, repaint


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5, help="runs after the one that warms up")
    repeats = parser.parse_args().repeats

    viewer = napari.Viewer()
    viewer.window.resize(1280, 860)
    user = User(viewer, viewer.window.add_plugin_dock_widget("regio")[1])
    print("| Median, ms | Widget, first | Widget, added | API, first | API, added | Repaint |")
    print("|---|---|---|---|---|---|")
    for case in cases():
        viewer.layers.clear()
        viewer.add_image(case.array, scale=case.scale)
        if case.scale:
            viewer.dims.set_current_step(0, case.first[1][0])
        pause(0.5)
        runs = [run_once(user, case) for _ in range(1 + repeats)][1:]
        medians = " | ".join(f"{statistics.median(column):.0f}" for column in zip(*runs, strict=True))
        print(f"| {case.name} | {medians} |", flush=True)
    viewer.close()


if __name__ == "__main__":
    main()
