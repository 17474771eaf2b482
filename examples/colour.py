"""Colour photographs from a square (Mory et al., Fig. 4), and from a box with no other setting."""

import numpy as np
from pages import Page, command_line, grid, show
from skimage import data

import regio
from regio.search import CoarseToFine

# Each photograph has a square that holds part of the object, and a box that holds all of it.
PHOTOGRAPHS = {
    "astronaut": (np.s_[280:440, 100:260], np.s_[10:512, 15:370]),
    "coffee": (np.s_[170:330, 130:290], np.s_[12:395, 70:487]),
    "immunohistochemistry": (np.s_[60:220, 60:220], None),
    "rocket": (np.s_[260:320, 295:355], np.s_[120:412, 300:345]),
}


def region(shape, box):
    mask = np.zeros(shape[:2], bool)
    mask[box] = True
    return mask


def main():
    page = Page(command_line(__doc__).parse_args().docs, "colour")
    for suffix in "", "-default":
        figure, axes = grid(1, len(PHOTOGRAPHS), aspect=1.0)
        images = [getattr(data, name)() for name in PHOTOGRAPHS]
        axes[0, 0].get_gridspec().set_width_ratios([image.shape[1] / len(image) for image in images])
        for ax, image, (square, box) in zip(axes[0], images, PHOTOGRAPHS.values(), strict=True):
            if suffix:
                start = box and region(image.shape, box)
                result = regio.segment(image, box=box)
            else:
                start, model = region(image.shape, square), regio.Parzen(loss="l2")
                result = regio.segment(
                    image, init=start, model=model, features="lab", smoothness=4, search=CoarseToFine()
                )
            show(ax, image, mask=result.mask, start=start)
        figure.set_figheight(2.3)
        page.picture(figure, suffix, dpi=110)


if __name__ == "__main__":
    main()
