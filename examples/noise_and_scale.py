"""The chosen window against the noise, given the true contour (Yang and Boukerroui, Fig. 4)."""

import numpy as np
from matplotlib import pyplot
from pages import Page, command_line, show
from scenes import uneven_light, with_noise

import regio

SNRS_DB = 0.5, 1, 2, 4, 8, 16, 25, 32
WINDOW = regio.Adaptive(scales=tuple(2 ** np.arange(1, 6.1, 0.5)), order=0)
ANGLES = -1.2, 0.5, 2.6  # of three rays from the centre, clockwise from the right
GAP = 4  # pixels from the contour to each point


def points_beside(truth):
    """Return where each ray is just outside the object, then where it is just inside."""
    centre, rays = np.array(truth.shape) / 2, np.stack([np.sin(ANGLES), np.cos(ANGLES)], axis=1)
    paths = (centre + np.arange(len(truth) // 2)[:, None, None] * rays).astype(int)
    crossings = truth[paths[..., 0], paths[..., 1]].argmin(axis=0)
    return np.concatenate([paths[crossings + gap, range(len(rays))] for gap in (GAP, -GAP - 1)])


def main():
    options = command_line(__doc__).parse_args()
    page, (clean, truth) = Page(options.docs, "noise_and_scale"), uneven_light()
    points, seeds = points_beside(truth), range(2 if options.quick else 20)
    sizes = np.array(
        [
            [regio.select_scales(with_noise(clean, snr, seed), truth, WINDOW)[*points.T] for seed in seeds]
            for snr in SNRS_DB
        ]
    )
    means, spreads = sizes.mean(axis=1), sizes.std(axis=1)

    figure, axes = pyplot.subplot_mosaic(
        "ac;bc", figsize=(9.5, 5.2), width_ratios=(1, 2.5), layout="constrained"
    )
    for ax, snr in (axes["a"], 2), (axes["b"], 32):
        show(ax, with_noise(clean, snr, 0), f"{snr} dB", truth)
    for index, (y, x) in enumerate(points):
        color, inside = f"C{index % len(ANGLES)}", truth[y, x]
        axes["b"].text(
            x,
            y,
            index + 1,
            ha="center",
            va="center",
            color="white",
            fontsize=7,
            bbox={"color": color, "pad": 0.6},
        )
        axes["c"].errorbar(
            np.array(SNRS_DB) * (1 + 0.015 * (index - 2.5)),  # side by side, so that the bars show
            means[:, index],
            spreads[:, index],
            fmt="o--" if inside else "s-",
            color=color,
            elinewidth=0.7,
            markersize=4,
            label=f"{index + 1}, {'inside' if inside else 'outside'}",
        )
    axes["c"].set(xscale="log", xlabel="SNR (dB)", ylabel="window (standard deviation in pixels)", ylim=0)
    axes["c"].set_xticks(SNRS_DB, map(str, SNRS_DB))
    axes["c"].minorticks_off()
    axes["c"].legend(frameon=False, ncols=2)
    page.picture(figure)

    rows = [
        [snr, *(f"{value:.1f}" for value in (mean[:3].mean(), mean[3:].mean(), spread.mean()))]
        for snr, mean, spread in zip(SNRS_DB, means, spreads, strict=True)
    ]
    header = ["SNR (dB)", "Mean window outside", "Mean window inside", f"Spread over {len(seeds)} runs"]
    page.table("sizes", header, [[f"{row[0]:g}", *row[1:]] for row in rows])


if __name__ == "__main__":
    main()
