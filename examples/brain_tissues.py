"""Fluid, grey matter and white matter in a T1 volume, with no seeds."""

from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from pages import Page, command_line, grid, show
from scenes import dice
from skimage.filters import gaussian, threshold_multiotsu

import regio

NAMES = ("Fluid", "Grey matter", "White matter")


def main():
    parser = command_line(__doc__)
    parser.add_argument("--brain", type=Path, help="a folder with image, roi and labels as .nii.gz")
    options = parser.parse_args()
    if options.brain is None or not options.brain.exists():
        print("Skipped: this example needs a brain scan, which is not part of regio. Pass --brain FOLDER.")
        return
    page, scan = Page(options.docs, "brain_tissues"), regio.read(options.brain / "image.nii.gz")
    brain = regio.io.read_mask(options.brain / "roi.nii.gz", scan)
    reference = (regio.io.read_labels(options.brain / "labels.nii.gz", scan) + 1) * brain

    tissues = regio.partition(scan, 3, roi=brain, names=NAMES)
    smooth = gaussian(scan.array * brain * 1.0, 0.7) / np.maximum(gaussian(brain * 1.0, 0.7), 1e-6)
    otsu = (np.digitize(smooth, threshold_multiotsu(smooth[brain], 3)) + 1) * brain

    colours = ListedColormap(np.divide([(0, 0, 0), *(each.colour for each in tissues.legend.values())], 255))
    maps = {"multi-Otsu": otsu, "regio": tissues.regions, "reference": reference}
    figure, axes = grid(2, 4, aspect=1.2)
    for row, axis in zip(axes, (2, 1), strict=True):
        middle = scan.array.shape[axis] // 2
        show(row[0], np.rot90(scan.array.take(middle, axis)), "T1")
        for ax, (title, labels) in zip(row[1:], maps.items(), strict=True):
            plane = np.rot90(labels.take(middle, axis))
            show(ax, plane, title, cmap=colours, vmin=0, vmax=3, interpolation="nearest")
    page.picture(figure)

    sizes = regio.export.region_sizes(tissues)
    each = sizes["mL"].sum() / sizes["voxels"].sum()
    rows = [
        [
            name,
            round(size),
            round(each * np.sum(reference == k)),
            *(dice(m == k, reference == k) for m in (tissues.regions, otsu)),
        ]
        for k, name, size in zip(sizes["region"], NAMES, sizes["mL"], strict=True)
    ]
    page.table("tissues", ["Tissue", "regio (mL)", "Reference (mL)", "Dice, regio", "Dice, multi-Otsu"], rows)


if __name__ == "__main__":
    main()
