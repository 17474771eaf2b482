"""One mean, three fixed windows and the adaptive one, from two starts (Yang and Boukerroui, Fig. 1-3)."""

import numpy as np
from pages import Page, command_line, grid, show
from scenes import dice, disc, uneven_light, with_noise

import regio
from regio.search import CoarseToFine

STARTS = {"around": disc(128, radius=0.8), "across": disc(128, 0.2, 0.2, 0.5)}
MODELS = {
    "Chan-Vese": regio.Gaussian(),
    **{f"window {size}": regio.Gaussian(size, order=0, variance="separate") for size in (30, 15, 8)},
    "adaptive": regio.Gaussian("adaptive", order=0, variance="separate"),
    "adaptive, from 8": regio.Gaussian(regio.Adaptive(min_scale=8), order=0, variance="separate"),
}
SNR_DB = 10


def main():
    options = command_line(__doc__).parse_args()
    page, (clean, truth) = Page(options.docs, "uneven_light"), uneven_light()
    images = [with_noise(clean, SNR_DB, seed) for seed in range(1 if options.quick else 10)]
    runs = {name: {"model": model, "search": CoarseToFine()} for name, model in MODELS.items()}
    runs["adaptive, defaults"] = {"model": regio.Gaussian("adaptive")}
    results = {
        (name, place): [regio.segment(image, init=start, **run) for image in images]
        for name, run in runs.items()
        for place, start in STARTS.items()
    }

    figure, axes = grid(len(STARTS), len(runs), width=12, aspect=1.15)
    for row, (place, start) in zip(axes, STARTS.items(), strict=True):
        for ax, name in zip(row, runs, strict=True):
            show(ax, images[0], name, results[name, place][0].mask, start=start)
    page.picture(figure)
    found = results["adaptive, defaults", "around"][0]
    page.picture(regio.plot.windows(images[0], found, regio.Adaptive(order=0)), "-windows", dpi=90)

    rows = [
        [name, *(np.mean([dice(result.mask, truth) for result in results[name, place]]) for place in STARTS)]
        for name in runs
    ]
    page.table("dice", [f"Mean Dice, {len(images)} seeds", *(f"Start {place}" for place in STARTS)], rows)


if __name__ == "__main__":
    main()
