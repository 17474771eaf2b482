"""Putting an example's pictures and tables into its page of the manual."""

import argparse
import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image
from matplotlib import pyplot

DOCS = Path(__file__).parents[1] / "docs"
MAX_BYTES = 300_000
OUTLINE, TRUTH, START = "#ffd600", "#00d0ff", "#ffffff"


def command_line(description):
    """Return a parser for the options that all examples take."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--docs", type=Path, default=DOCS, help="the manual's folder, or a copy of it")
    parser.add_argument("--quick", action="store_true", help="make fewer runs, only to check the script")
    return parser


@dataclass(frozen=True)
class Page:
    """A gallery page. Its prose is kept; its pictures and tables are replaced."""

    docs: Path
    name: str

    def picture(self, figure, suffix="", dpi=100):
        """Save a figure as a PNG, with a palette if full colour would be too large."""
        raw = io.BytesIO()
        figure.savefig(raw, format="png", dpi=dpi)
        pyplot.close(figure)
        picture, path = PIL.Image.open(raw).convert("RGB"), self.docs / "images" / f"{self.name}{suffix}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path, optimize=True)
        for colors in 256, 128, 64, 32:
            if path.stat().st_size < MAX_BYTES:
                break
            _with_palette(picture, colors).save(path, optimize=True)
        print(path)

    def table(self, key, header, rows):
        """Print a table, and put it between the page's ``<!-- key -->`` and ``<!-- /key -->``."""
        cells = [[f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
        table = "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))
        print(table, end="\n\n")
        path = self.docs / "gallery" / f"{self.name}.md"
        if not path.exists():
            return
        text, count = re.subn(
            f"(<!-- {key} -->).*(<!-- /{key} -->)",
            lambda found: f"{found[1]}\n\n{table}\n\n{found[2]}",
            path.read_text(encoding="utf-8"),
            flags=re.DOTALL,
        )
        if not count:
            raise LookupError(f"{path} has no place for the table {key!r}.")
        path.write_text(text, encoding="utf-8")


def _with_palette(picture, colors):
    """Reduce the colours. Thin lines are few pixels, so vivid ones count for more."""
    pixels = np.asarray(picture).reshape(-1, 3)
    vivid = pixels[np.ptp(pixels, axis=1) > 100]
    sample = PIL.Image.fromarray(np.concatenate([pixels[::7], vivid])[None])
    reduced = picture.quantize(palette=sample.quantize(colors, kmeans=2), dither=PIL.Image.Dither.NONE)
    palette = np.reshape(reduced.getpalette(), (-1, 3))
    palette[palette.min(axis=1) > 244] = 255  # or the paper would turn grey
    reduced.putpalette(palette.astype(np.uint8).tobytes())
    return reduced


def grid(rows, columns, width=11, aspect=1.12, **options):
    """Return a figure and its 2D array of axes, each about `aspect` times as high as wide."""
    size = width, width * rows * aspect / columns
    return pyplot.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False, **options)


def show(ax, image, title="", mask=None, *, truth=None, start=None, **options):
    """Draw an image with the outline of a mask (yellow), the truth (blue) and the start (dashed)."""
    ax.imshow(image, **{"cmap": "gray"} | options)
    for region, color, style, width in (
        (truth, TRUTH, "-", 0.8),
        (start, START, "--", 1),
        (mask, OUTLINE, "-", 1.2),
    ):
        if region is not None and region.any() and not region.all():
            ax.contour(region, [0.5], colors=color, linestyles=style, linewidths=width)
    ax.set_title(title, fontsize=10)
    ax.set_axis_off()
