"""The adaptive window against fixed ones, where one half needs a small window and the other a large one."""

import numpy as np
from matplotlib import pyplot
from pages import Page, command_line, grid, show
from scenes import dice, disc, ripples_and_haze

import regio
from regio.search import CoarseToFine

SIZES = 2, 3, 4, 6, 8, 12, 16, 24, 32, 64
# The object's radius runs from 0.44 to 0.72.
STARTS = {"small": disc(256, radius=0.5), "middle": disc(256, radius=0.58), "large": disc(256, radius=0.68)}
MODELS = {"Default model": {}, "Yang's model": {"order": 0, "variance": "separate"}}


def segmented(image, start, window, **model):
    """Run the bare model from a start, with the automatic smoothness."""
    return regio.segment(image, init=start, model=regio.Gaussian(window, **model), search=CoarseToFine()).mask


def scores(window, seeds, **model):
    """Return the Dice of each seed (rows) from each start (columns)."""
    scenes = map(ripples_and_haze, seeds)
    return np.array(
        [
            [dice(segmented(image, start, window, **model), truth) for start in STARTS.values()]
            for image, truth in scenes
        ]
    )


def draw_runs(page, seed):
    (image, truth), (figure, axes) = ripples_and_haze(seed), grid(1, 5, width=12, aspect=1.08)
    for ax, window in zip(axes[0], (3, 6, 16, "adaptive"), strict=False):
        mask = segmented(image, STARTS["middle"], window)
        show(ax, image, f"window={window!r}", mask, truth=truth, start=STARTS["middle"])
    sizes = regio.select_scales(image, truth)
    show(axes[0, 4], sizes, "windows, given the true contour", truth=truth, cmap="magma", norm="log")
    bar = figure.colorbar(axes[0, 4].images[0], ticks=np.unique(sizes), format="%g", shrink=0.8)
    bar.minorticks_off()
    page.picture(figure)


def main():
    options = command_line(__doc__).parse_args()
    page, seeds = Page(options.docs, "adaptivity"), range(100, 101 if options.quick else 108)
    sizes = SIZES[3::4] if options.quick else SIZES
    draw_runs(page, seeds[0])

    figure, axes = pyplot.subplots(ncols=len(MODELS), figsize=(10, 3.3), sharey=True, layout="constrained")
    truths = [ripples_and_haze(seed)[1] for seed in seeds]
    unmoved = np.array([[dice(start, truth) for start in STARTS.values()] for truth in truths])
    rows = [["The start itself", *unmoved.mean(axis=0), unmoved.mean(), ""]]
    for ax, (name, model) in zip(axes, MODELS.items(), strict=True):
        fixed = np.array([scores(size, seeds, **model) for size in sizes])
        adaptive, means = scores("adaptive", seeds, **model), fixed.mean(axis=(1, 2))
        ax.plot(sizes, means, "o-", label="fixed")
        ax.axhline(adaptive.mean(), color="C1", label="adaptive")
        ax.axhline(unmoved.mean(), color="grey", linestyle=":", label="the start itself")
        ax.set(title=name, xscale="log", xlabel="fixed window (standard deviation in pixels)")
        ax.set_xticks(sizes, map(str, sizes))
        ax.minorticks_off()
        best = means.argmax()
        rivals = {f"best fixed ({sizes[best]})": fixed[best], "adaptive": adaptive}
        for (label, runs), rival in zip(rivals.items(), reversed(rivals.values()), strict=True):
            wins = f"{np.count_nonzero(runs > rival)} of {runs.size}"
            rows.append([f"{name}, {label}", *runs.mean(axis=0), runs.mean(), wins])
    axes[0].set_ylabel("mean Dice")
    axes[0].legend(frameon=False)
    page.picture(figure, "-sizes", dpi=90)
    header = [
        f"Mean Dice, {len(seeds)} seeds",
        *(f"{start.title()} start" for start in STARTS),
        "All",
        "Runs won",
    ]
    page.table("dice", header, rows)


if __name__ == "__main__":
    main()
