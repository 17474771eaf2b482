"""Regions that differ only in the shape of their density (Mory et al., Fig. 2)."""

import numpy as np
from pages import Page, command_line, grid, show
from scenes import dice, disc, distributions

import regio
from regio.search import CoarseToFine

KINDS = "bell on flat", "one mode on two", "three modes on two"
RUN = {"init": disc(200, 0.3, 0.3, 0.5), "search": CoarseToFine()}
MORY = {"model": regio.Parzen(loss="l2"), "smoothness": 1.5, **RUN}
METHODS = {
    "Gaussian, separate variances": MORY | {"model": regio.Gaussian(variance="separate")},
    "Parzen, `primal-dual`": MORY,
    "Parzen, `split`": MORY | {"solver": "split"},
    "Parzen, `level-set`": MORY | {"solver": "level-set"},
    "No settings and no start": {},
}


def main():
    options = command_line(__doc__).parse_args()
    page, seeds = Page(options.docs, "densities"), range(1 if options.quick else 10)

    figure, axes = grid(3, 5, aspect=1.05)
    for kind, row in zip(KINDS, axes, strict=True):
        image, _ = distributions(kind)
        steps = list(regio.iterate(image, **MORY))
        show(row[0], image, kind, start=RUN["init"])
        for ax, step in zip(row[1:3], steps, strict=False):
            show(ax, step.membership, f"update {step.num_iter}")
        show(row[3], image, f"result, update {len(steps)}", steps[-1].mask)
        regio.plot.densities(image, steps[-1].result(), ax=row[4])
        row[4].set(title="", xlabel="", ylabel="", yticks=[], ylim=(0, 1.3 * row[4].dataLim.y1))
        row[4].legend(fontsize=8, frameon=False, loc="upper left")
    page.picture(figure, dpi=85)
    page.picture(regio.plot.convergence(steps), "-convergence")

    scenes = [[distributions(kind, seed) for seed in seeds] for kind in KINDS]
    rows = [
        [name, *(np.mean([dice(regio.segment(i, **run).mask, truth) for i, truth in row]) for row in scenes)]
        for name, run in METHODS.items()
    ]
    page.table("dice", [f"Mean Dice, {len(seeds)} seeds", *map(str.capitalize, KINDS)], rows)


if __name__ == "__main__":
    main()
