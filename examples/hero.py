"""The README's strip: three of scikit-image's samples, and what regio finds with no settings."""

import numpy as np
from matplotlib import pyplot
from pages import Page, command_line, show
from skimage import data

import regio

BOX = np.s_[8:200, 80:245]


def main():
    coins, text, photo = data.coins(), data.page(), data.astronaut()[:260, 60:400]
    ratios = [image.shape[1] / len(image) for image in (coins, text, photo)]
    figure, axes = pyplot.subplots(2, 3, figsize=(11, 5), width_ratios=ratios, layout="constrained")
    box = np.zeros(photo.shape[:2], bool)
    box[BOX] = True
    show(axes[0, 0], coins, "segment(coins)")
    show(axes[0, 1], text, "segment(page)")
    show(axes[0, 2], photo, "segment(photo, box=...)", start=box)
    for ax in axes[0]:
        ax.title.set(family="monospace", fontsize=12)
    show(axes[1, 0], coins, mask=regio.segment(coins).mask)
    show(axes[1, 1], ~regio.segment(text).mask)
    show(axes[1, 2], photo, mask=regio.segment(photo, box=BOX).mask)
    Page(command_line(__doc__).parse_args().docs, "hero").picture(figure)


if __name__ == "__main__":
    main()
