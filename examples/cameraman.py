"""Global densities find the cameraman, and local ones refine him (Mory et al., Fig. 3)."""

import numpy as np
from matplotlib.patches import Circle
from pages import Page, command_line, grid, show
from skimage import data

import regio
from regio.search import CoarseToFine

WINDOW = 20
POINTS = (160, 290), (400, 300)  # on the camera and on the tripod


def main():
    page, image = Page(command_line(__doc__).parse_args().docs, "cameraman"), data.camera()
    start = np.zeros(image.shape, bool)
    start[150:350, 50:250] = True
    overall = regio.segment(
        image, init=start, model=regio.Parzen(loss="l2"), smoothness=0.5, search=CoarseToFine()
    )
    local = regio.segment(image, init=overall, model=regio.Parzen(WINDOW, loss="l2"))

    figure, axes = grid(2, 3, aspect=0.88, height_ratios=(5, 3))
    show(axes[0, 0], image, "global densities", overall.mask, start=start)
    show(axes[0, 1], image, f"local densities, window {WINDOW}", local.mask)
    change = np.where(local.mask[..., None], (0, 158, 96), (214, 41, 158))
    kept = np.where(local.mask, 70, 235)[..., None]
    show(
        axes[0, 2],
        np.where((local.mask != overall.mask)[..., None], change, kept),
        "gained (green) and lost (magenta)",
    )
    regio.plot.densities(image, overall, ax=axes[1, 0])
    for point, ax in zip(POINTS, axes[1, 1:], strict=True):
        axes[0, 1].add_patch(Circle(point[::-1], WINDOW, fill=False, color="red", linestyle="--", zorder=3))
        regio.plot.densities(image, local, at=point, ax=ax)
    for ax in axes[1]:
        ax.title.set_fontsize(10)
        ax.set(yticks=[], ylabel="", ylim=(0, 1.3 * ax.dataLim.y1))
        ax.legend(frameon=False, loc="upper center", ncols=2)
    page.picture(figure)

    rows = [
        [name, result.num_iter, result.stop_reason, np.count_nonzero(result.mask)]
        for name, result in (("Global", overall), ("Local", local))
    ]
    page.table("runs", ["Densities", "Updates", "Ended", "Object pixels"], rows)


if __name__ == "__main__":
    main()
