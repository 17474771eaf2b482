"""The manual's Python blocks and the gallery's scripts run.

The blocks of a page run in order, in one namespace, beside the files of `INPUTS` that they name. A block
that needs more than this machine has is only compiled. It says so on the line before its fence:

    <!-- needs: gpu -->      (or cluster, or display)
"""

import re
import runpy
import shutil
import sys
import textwrap
from pathlib import Path

import matplotlib
import nibabel
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr
from matplotlib import pyplot
from skimage import data
from synthetic import phases

import regio

ROOT = Path(__file__).parents[1]
DOCS, EXAMPLES = ROOT / "docs", ROOT / "examples"
BLOCK = re.compile(r"^(?: *<!-- needs: (.+?) -->\s*\n)?( *)```python\n(.*?)^\2```", re.MULTILINE | re.DOTALL)
NEEDS = "gpu", "cluster", "display"
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(DOCS.rglob("*.md")))
    if "```python" in page.read_text("utf-8")
]
SCRIPTS = [
    EXAMPLES / "hero.py",
    *(EXAMPLES / f"{page.stem}.py" for page in sorted(DOCS.glob("gallery/*.md")) if page.stem != "index"),
]


def balls(shape, centres, radii):
    """Return the union of ellipsoids."""
    axes = np.ogrid[tuple(map(slice, shape))]
    return np.any(
        [
            sum(((a - c) / r) ** 2 for a, c, r in zip(axes, centre, radii, strict=True)) < 1
            for centre in centres
        ],
        axis=0,
    )


def noisy(clean, noise, dtype):
    return np.random.default_rng(0).normal(clean, noise).astype(dtype)


def write_nuclei(path):
    nuclei = balls((128, 160), [(y, x) for y in (25, 64, 100) for x in (30, 48, 100, 130)], (11, 10))
    metadata = {"axes": "YX", "unit": "um"}
    tifffile.imwrite(
        path, noisy(200 + 600 * nuclei, 30, "u2"), imagej=True, resolution=(2, 2), metadata=metadata
    )


STACK, STACK_CENTRES = (12, 48, 64), [(6, 16, 16), (6, 30, 46)]


def write_stack(path):
    channels = np.stack([balls(STACK, STACK_CENTRES, radii) for radii in ((4, 10, 10), (2, 4, 4))])
    sizes = {"PhysicalSizeZ": 1.0, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    tifffile.imwrite(
        path, noisy(200 + 600 * np.stack([channels] * 2), 30, "u2"), metadata={"axes": "TCZYX", **sizes}
    )


def write_stack_seeds(path):
    seeds = balls(STACK, STACK_CENTRES, (1, 2, 2)).astype("u1")
    regio.write(path, seeds, regio.Geometry(STACK, "ZYX", (1.0, 0.5, 0.5), "um"))


def write_chest(path, shape=(200, 150, 40), lungs=((80, 128, 32), (176, 128, 32)), radii=(16, 16, 6)):
    """Write two lungs with a vessel in each, by default round the points that the guides name."""
    tissue = ~balls(shape, lungs, radii) | balls(shape, [(i + 6, j, k) for i, j, k in lungs], (2, 9, 2))
    nibabel.save(
        nibabel.Nifti1Image(noisy(np.where(tissue, 40, -850), 20, "i2"), np.diag([1.7, 1.7, 5, 1])), path
    )


def write_long_volume(path):
    zarr.save_array(path, noisy(60 + 120 * balls((512, 24, 24), [(256, 12, 12)], (200, 8, 8)), 10, "u1"))


INPUTS = {
    "scan.zarr": write_long_volume,
    "photo.jpg": lambda path: PIL.Image.fromarray(data.coffee()).save(path),
    "nuclei.tif": write_nuclei,
    "scan.ome.tif": write_stack,
    "seeds.nii.gz": write_stack_seeds,
    "ct.nii.gz": write_chest,
}
# What a page's prose leaves the reader holding, where its blocks do not make it.
GIVEN = {"napari.md": "import regio, skimage; image = skimage.data.coins(); result = regio.segment(image)"}


@pytest.fixture(autouse=True)
def _scratch_folder_and_no_windows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_python_blocks_run(page, tmp_path):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    text = text.replace('"/scratch"', repr(str(tmp_path)))  # nothing is written outside the test's folder
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python")
    for name, write in INPUTS.items():
        if any(f'"{name}"' in block[3] for block in blocks):
            write(tmp_path / name)
    exec(GIVEN.get(page.name, ""), names)
    for block in blocks:
        assert block[1] in (None, *NEEDS)
        # The blank lines make a traceback point into the page.
        code = compile(
            "\n" * text.count("\n", 0, block.start(3)) + textwrap.dedent(block[3]), str(page), "exec"
        )
        if block[1] is None:
            exec(code, names)


def run_example(script, monkeypatch, *arguments):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", [str(script), "--quick", "--docs", ".", *arguments])
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_an_example_makes_the_pictures_and_tables_of_its_page(script, tmp_path, monkeypatch):
    page, arguments = tmp_path / "gallery" / f"{script.stem}.md", []
    shutil.copytree(DOCS / "gallery", page.parent)
    text = page.read_text("utf-8") if page.exists() else f"(../images/{script.stem}.png)"
    page.write_text(re.sub(r"^\|.*\n", "", text, flags=re.MULTILINE), "utf-8")
    if script.stem == "chest_ct":
        write_chest("ct.nii.gz", (72, 48, 20), ((18, 24, 10), (52, 24, 10)), (14, 18, 7))
        arguments = ["--scan", "ct.nii.gz", "--point", "14", "24", "10", "--point", "48", "24", "10"]
    if script.stem == "brain_tissues":
        image, truth = phases((20, 22, 24))
        for name, array in {"image": image, "roi": truth > 0, "labels": truth - 1}.items():
            regio.write(f"{name}.nii.gz", array, regio.Geometry(truth.shape, "XYZ", (2, 2, 2), "mm"))
        arguments = ["--brain", "."]

    run_example(script, monkeypatch, *arguments)

    pictures = {path.name: path.stat().st_size for path in tmp_path.glob("images/*")}
    assert set(pictures) == set(re.findall(r"\(\.\./images/(.+?)\)", text))
    assert max(pictures.values()) < 300_000
    assert all((DOCS / "images" / name).exists() for name in pictures)
    assert page.read_text("utf-8").count("\n| ---") == text.count("<!-- /")


def test_the_ct_example_says_why_it_skips(tmp_path, monkeypatch, capsys):
    run_example(EXAMPLES / "chest_ct.py", monkeypatch, "--scan", "absent.nii.gz")
    assert "needs a chest CT" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())
