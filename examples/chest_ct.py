"""Lungs from a cube, the vessels within them, and their local refinement (Mory et al., Fig. 5)."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from nibabel import orientations
from pages import Page, command_line, grid, show
from scenes import dice
from scipy import ndimage

import regio
from regio.export import measure
from regio.search import CoarseToFine

AIR = -400  # HU
BANDWIDTH = 150  # HU; a narrow kernel separates denser lung from lighter lung instead
WINDOW = "20mm"


def cubes_in_lungs(scan, points):
    seeds = np.zeros(scan.array.shape, np.uint8)
    reach = np.maximum(np.divide(5, scan.spacing).astype(int), 1)
    for point in points:
        seeds[tuple(slice(i - n, i + n + 1) for i, n in zip(point, reach, strict=True))] = 1
    return seeds


def draw_slices(axes, scan, lungs, vessels):
    """Draw the coronal and axial planes that hold most lung, as a radiologist sees them."""
    turn = orientations.ornt_transform(
        orientations.io_orientation(scan.affine), orientations.axcodes2ornt("LPI")
    )
    volumes = [orientations.apply_orientation(array, turn).T for array in (scan.array, lungs, vessels)]
    spacing = np.array(scan.spacing)[turn[:, 0].argsort()][::-1]
    for ax, axis, name in zip(axes, (1, 0), ("coronal", "axial"), strict=True):
        index = volumes[1].sum(axis=(1 - axis, 2)).argmax()
        plane, lung, vessel = (volume.take(index, axis) for volume in volumes)
        show(ax, plane, name, lung, vmin=-1000, vmax=300, aspect=spacing[1 - axis] / spacing[2])
        ax.contour(vessel, [0.5], colors="red", linewidths=0.6)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--scan", type=Path, help="a chest CT in Hounsfield units")
    parser.add_argument("--point", type=int, nargs=3, action="append", help="array indices in each lung")
    options = parser.parse_args()
    if options.scan is None or not options.scan.exists():
        print("Skipped: this example needs a chest CT, which is not part of regio. Pass --scan FILE.")
        return
    page, scan = Page(options.docs, "chest_ct"), regio.read(options.scan)
    seeds = cubes_in_lungs(scan, options.point or [(80, 128, 32), (176, 128, 32)])

    lungs = regio.segment(scan, seeds=seeds, fill_holes=True)
    # The lung's rim is partly chest wall, and as bright as a vessel.
    roi = ndimage.distance_transform_edt(lungs.mask, scan.spacing) > max(scan.spacing)
    model = regio.Parzen(bandwidth=BANDWIDTH, loss="l2")
    vessels = regio.segment(
        scan, roi=roi, foreground="bright", model=model, smoothness=0.05, search=CoarseToFine()
    )
    refined = regio.segment(scan, init=vessels, model=replace(model, window=WINDOW))

    figure, axes = grid(2, 3, aspect=0.92)
    draw_slices(axes[:, 0], scan, lungs.mask, refined.mask)
    outer = regio.export.mesh(lungs)
    regio.plot.surface(outer, ax=axes[0, 1])
    regio.plot.surface(outer, refined, opacities=(0.2, 1), ax=axes[1, 1])
    for ax, result in zip(axes[:, 2], (vessels, refined), strict=True):
        regio.plot.surface(result, colors=["#c8322d"], ax=ax)
    titles = "lungs", "vessels, global", "lungs and vessels", "vessels, local"
    for ax, title in zip(axes[:, 1:].flat, titles, strict=True):
        ax.set(xlim=axes[0, 1].get_xlim(), ylim=axes[0, 1].get_ylim())
        ax.set_title(title, fontsize=10)
    page.picture(figure)

    air, _ = ndimage.label(scan.array < AIR)
    by_rule = ndimage.binary_fill_holes(np.isin(air, air[seeds == 1]) & (air > 0))
    mory = regio.segment(
        scan, init=seeds == 1, model=regio.Parzen(loss="l2"), search=CoarseToFine(), smoothness=0.2
    )
    rows = [
        [
            name,
            round(measure(scan, result)["volume"].sum() / 1000),
            round(scan.array[result.mask].mean()),
            dice(result.mask, by_rule) if is_lung else "",
        ]
        for name, result, is_lung in (
            ("Lungs, with the cubes as seeds", lungs, True),
            ("Lungs, with the cubes only as a start", mory, True),
            ("Vessels, global", vessels, False),
            ("Vessels, local", refined, False),
        )
    ]
    page.table("volumes", ["Result", "Volume (ml)", "Mean (HU)", f"Dice with the {AIR} HU rule"], rows)


if __name__ == "__main__":
    main()
