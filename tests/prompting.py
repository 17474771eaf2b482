"""Shapes and prompts that the tests of prompts share."""

import numpy as np

BOX = np.s_[28:172, 45:215]


def ellipsoid(shape, centre, radii):
    axes = np.ix_(*(np.arange(n) for n in shape))
    return sum(((x - c) / r) ** 2 for x, c, r in zip(axes, centre, radii, strict=True)) < 1


def marked(shape, inside=(), outside=()):
    seeds = np.zeros(shape, np.uint8)
    for label, places in ((1, inside), (2, outside)):
        for place in places:
            seeds[place] = label
    return seeds


def search(result):
    return result.settings["search"]["type"]


PROMPTS = {
    "box": {"box": BOX},
    "whole frame": {"box": np.s_[:, :]},
    "strokes": {"seeds": marked((200, 260), [np.s_[100, 90:170]], [np.s_[15, 30:200], np.s_[185, 30:200]])},
    "single pixels": {"seeds": marked((200, 260), [(100, 100), (110, 160)], [(20, 21), (180, 241)])},
    "object seeds alone": {"seeds": marked((200, 260), [np.s_[100, 90:170]])},
    "background seeds alone": {"seeds": marked((200, 260), [], [np.s_[15, 30:200], np.s_[185, 30:200]])},
    "box and seeds": {"box": BOX, "seeds": marked((200, 260), [(100, 100)], [(35, 50)])},
}
