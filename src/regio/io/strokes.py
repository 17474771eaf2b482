"""Find strokes of a few colours, painted on transparency, on a plain page or on a copy of the image."""

from __future__ import annotations

import colorsys

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..image import Array, Image

PRECEDENCE = ("white", "green", "yellow", "red", "blue", "black")
"""Of two colours, the one that comes first marks the object."""

_HUES = ((40, "red"), (75, "yellow"), (165, "green"), (285, "blue"), (360, "red"))  # Upper ends, in degrees.
_DIFFERENT = 56  # Of 255, in any channel: more than JPEG changes a picture.
_SAME_HUE = 20
_SPECK = 6  # Pixels.
_MAX_SHADES = 12
_REMEDY = "Paint the object green and the background red, on a transparent or white layer saved as PNG."


def seeds_from_painting(name: str, values: Array, valid: Array | None, image: Image, lossy: bool) -> Array:
    """Return 1 on strokes of the object's colour, 2 on those of the other and 0 elsewhere."""
    strokes, shades = _strokes(name, values, valid, image, lossy)
    seeds = np.array([0, *roles(name, shades)], np.uint8)[strokes]
    return _without_fringes(seeds) if lossy else seeds


def regions_from_painting(
    name: str, values: Array, valid: Array | None, image: Image
) -> tuple[Array, dict[int, tuple[int, ...]]]:
    """Return a number from 1 on the strokes of each colour, in the order of their hues, and those colours."""
    strokes, shades = _strokes(name, values, valid, image, False)
    numbers = numbered(shades)
    colours = {number: tuple(map(int, shades[numbers.index(number)])) for number in numbers}
    return np.array([0, *numbers], np.uint8)[strokes], colours


def numbered(shades: list[Array], object_first: bool = False) -> list[int]:
    """Return the number of each shade's colour, by hue. If `object_first`, two go by `PRECEDENCE`."""
    paints, paint_of = _paints(shades)
    if object_first and len(paints) == len({name for name, _ in paints} & {*PRECEDENCE}) == 2:
        return roles("", shades)
    ranked = sorted(range(len(paints)), key=lambda paint: paints[paint][::-1])
    return [ranked.index(paint) + 1 for paint in paint_of]


def _strokes(
    name: str, values: Array, valid: Array | None, image: Image, lossy: bool
) -> tuple[Array, list[Array]]:
    """Return each pixel's shade of paint, from 1, or else 0; and the shades.

    Args:
        name: The file's name, for messages.
        values: The painting on the grid of `image`, with 1 or 3 channels last.
        valid: False where it is transparent.
        image: The image that it may be a copy of.
        lossy: Whether compression has left specks in it.
    """
    painting = _as_rgb(values)
    canvas = None
    if valid is not None and (~valid if image.valid is None else ~valid & image.valid).mean() > 0.01:
        painted = valid
    else:
        canvas = _canvas(painting, image)
        painted = _distance(painting, canvas) > _DIFFERENT
        if valid is not None:
            painted &= valid
    if lossy:
        painted = _without_specks(painted)
    if not painted.any():
        raise InputError(f"{name!r} has no strokes that differ from its background. {_REMEDY}")

    colours = painting[painted].astype(np.float32)
    under = None if canvas is None else np.broadcast_to(canvas, painting.shape)[painted].astype(np.float32)
    shades = _find_shades(colours, under, painted, reach=3 if lossy else 2)
    misfits = np.array([_misfit(colours, under, shade) for shade in shades])
    seeds = np.zeros(painted.shape, np.uint8)
    seeds[painted] = np.where(misfits.min(axis=0) <= _DIFFERENT, misfits.argmin(axis=0) + 1, 0)
    return seeds, shades


def _as_rgb(values: Array) -> Array:
    """Return three channels from 0 to 255, in a type that holds their differences."""
    if values.dtype != np.uint8:
        top = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
        values = np.rint(np.nan_to_num(values / top).clip(0, 1) * 255)
    return np.broadcast_to(values.astype(np.int16), (*values.shape[:-1], 3))


def _distance(first: Array, second: Array) -> Array:
    return np.abs(first - second).max(axis=-1)


def _canvas(painting: Array, image: Image) -> Array:
    """Return what the painting looked like before the strokes."""
    page = np.median(painting.reshape(-1, 3), axis=0).astype(np.int16)
    off_page = _distance(painting, page)
    if image.rgb or (image.channel_axis is None and image.array.dtype == np.uint8):
        array = np.asarray(image.array)
        copy = _as_rgb(
            array[..., None] if image.channel_axis is None else np.moveaxis(array, image.channel_axis, -1)
        )
        off_copy = _distance(painting, copy)
        is_closer = np.minimum(off_copy, _DIFFERENT).mean() < np.minimum(off_page, _DIFFERENT).mean()
        if is_closer and (image.rgb or np.median(off_copy) < 12):
            return copy
    # A grey picture shown with some other contrast: then only colour can be paint.
    is_grey = np.ptp(painting, axis=-1) <= _DIFFERENT / 2
    shaded = is_grey & (off_page > 12) & (painting[..., 1] > 24) & (painting[..., 1] < 232)
    if not image.rgb and not is_grey.all() and ndimage.minimum_filter(shaded, 2).mean() > 0.005:
        coloured = np.ptp(painting, axis=-1, keepdims=True) > _DIFFERENT
        return np.where(coloured, painting.min(axis=-1, keepdims=True), painting)
    return page


def _without_specks(mask: Array) -> Array:
    parts, _ = ndimage.label(mask, np.ones((3,) * mask.ndim))
    return mask & (np.bincount(parts.ravel()) >= _SPECK)[parts]


def _without_fringes(seeds: Array) -> Array:
    """Drop seeds outnumbered by the other kind nearby: JPEG rings a stroke with its opposite colour."""
    votes = (seeds == 1).astype(np.float32) - (seeds == 2)
    return seeds * (votes * ndimage.uniform_filter(votes, 7) > 0)


def _misfit(colours: Array, under: Array | None, shade: Array) -> Array:
    """Return how far each colour is from a blend of the canvas with at least half of `shade`."""
    if under is None:
        return _distance(colours, shade)
    full = shade - under
    cover = ((colours - under) * full).sum(axis=-1) / np.maximum((full**2).sum(axis=-1), 1)
    misfit = _distance(colours, under + cover.clip(0, 1.25)[:, None] * full)
    return np.where(cover >= 0.5, misfit, np.inf)


def _find_shades(colours: Array, under: Array | None, painted: Array, reach: int) -> list[Array]:
    """Return the colours of the strokes, commonest first. Their soft rims count for none."""
    cells = (colours // 32).astype(int) @ [64, 8, 1]
    # Thin strokes are mostly rim, so the colour farthest from the canvas weighs most.
    weights = np.ones(len(cells)) if under is None else _distance(colours, under).astype(float) ** 2
    left = np.ones(len(cells), bool)
    shades: list[Array] = []
    while left.any() and len(shades) < _MAX_SHADES:
        commonest = left & (cells == np.bincount(cells[left], weights[left]).argmax())
        shade = np.median(colours[commonest], axis=0)
        stroke = np.zeros_like(painted)
        stroke[painted] = commonest | (_misfit(colours, under, shade) <= _DIFFERENT)
        shades.append(shade)
        left &= ~ndimage.maximum_filter(stroke, 2 * reach + 1)[painted]
    return shades


def _paints(shades: list[Array]) -> tuple[list[tuple[str, float]], list[int]]:
    """Return the name and hue of each colour, and which of them each shade is."""
    paints: list[tuple[str, float]] = []
    paint_of = []
    for shade in shades:
        colour, hue = _named(shade)
        alike = [
            i
            for i, p in enumerate(paints)
            if p[0] == colour and abs((p[1] - hue + 180) % 360 - 180) < _SAME_HUE
        ]
        if not alike:
            paints.append((colour, hue))
        paint_of.append(alike[0] if alike else len(paints) - 1)
    return paints, paint_of


def roles(name: str, shades: list[Array]) -> list[int]:
    """Return 1 for each shade of the object's colour and 2 for each of the background's."""
    paints, paint_of = _paints(shades)
    names = [colour for colour, _ in paints]
    if len(names) == 1:
        return [1] * len(shades)
    if len(names) > 2 or names[0] == names[1] or "grey" in names:
        raise InputError(
            f"{name!r} has strokes in {', '.join(names[:-1])} and {names[-1]}, so it is unclear which mark "
            f"the object. {_REMEDY}"
        )
    first = min(names, key=PRECEDENCE.index)
    return [1 if names[paint] == first else 2 for paint in paint_of]


def _named(shade: Array) -> tuple[str, float]:
    """Return the name of a colour, and its hue in degrees."""
    if np.ptp(shade) < _DIFFERENT:
        return "black" if shade.mean() < 96 else "white" if shade.mean() > 176 else "grey", 0.0
    hue = 360 * colorsys.rgb_to_hsv(*(shade / 255).tolist())[0]
    return next(name for end, name in _HUES if hue <= end), hue
