"""Read masks, memberships and seeds onto the grid of an image."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..errors import InputError
from ..image import Array, Geometry, Image
from .colour import is_grey
from .formats import explained, module_for
from .header import PathLike, Request
from .matching import match_grid
from .reading import select

_LOSSY = ("JPEG", "WebP")


def read_mask(path: PathLike, geometry: Geometry) -> Array:
    """Read a boolean mask: whatever is neither zero, NaN nor transparent.

    Args:
        path: A file in any format that `read` knows, or a DICOM SEG.
        geometry: The grid to lay it on. Swapped and flipped axes are undone; nothing is resampled.

    Raises:
        InputError: If the file cannot be read or lies on another grid.
    """
    return _as_mask(*_read_on_grid(Path(path), geometry))


def read_membership(path: PathLike, geometry: Geometry) -> Array:
    """Read a float32 membership from 0 to 1.

    Floats within that range are kept, and integers that reach the top of their type are scaled to it.
    Anything else is read as a mask. Arguments and errors are those of `read_mask`.
    """
    values, valid, lossy = _read_on_grid(Path(path), geometry)
    if values.shape[-1] == 1 and valid is None and not lossy:
        grey = values[..., 0]
        if grey.dtype.kind == "f" and not ((grey < -1e-3) | (grey > 1 + 1e-3)).any():
            return np.nan_to_num(grey).clip(0, 1).astype(np.float32)
        if grey.dtype.kind == "u" and grey.max() == np.iinfo(grey.dtype).max:
            return grey.astype(np.float32) / np.float32(grey.max())
    return _as_mask(values, valid, lossy).astype(np.float32)


def read_seeds(path: PathLike, image: Image) -> Array:
    """Read seeds as uint8 labels: 0 unknown, 1 object, 2 background.

    The file may hold those labels, a mask of object seeds, or painted strokes. Of two colours, the
    object is the one that comes first in: white, green, yellow, red, blue, black.

    Args:
        path: A file in any format that `read_mask` knows.
        image: The image that the seeds belong to, of which they may be a painted copy.

    Raises:
        InputError: If the file cannot be read, lies on another grid, or its colours are ambiguous.
    """
    path = Path(path)
    values, valid, lossy = _read_on_grid(path, image.geometry, indices=True)
    if values.shape[-1] == 1 and valid is None and not lossy:
        grey = np.nan_to_num(values[..., 0])
        levels = set(np.unique(grey).tolist()) - {0}
        if levels <= {1, 2}:
            return grey.astype(np.uint8)
        # A white page with black strokes is a painting, not a mask.
        if len(levels) == 1 and not (grey.ndim == 2 and _border(grey).mean(dtype=float) > 0.9 * max(levels)):
            return (grey != 0).astype(np.uint8)
        if grey.dtype.kind != "u" or max(levels) < 128:
            raise InputError(
                f"{path.name!r} holds values up to {max(levels):g}, which are not seeds. "
                "Use 0 for unknown, 1 for the object and 2 for the background."
            )
        values, valid, lossy = _read_on_grid(path, image.geometry)
    from .strokes import seeds_from_painting

    return seeds_from_painting(path.name, values, valid, image, lossy)


def _read_on_grid(path: Path, geometry: Geometry, indices: bool = False) -> tuple[Array, Array | None, bool]:
    """Return values with 1 or 3 channels last, their validity, and whether the format is lossy."""
    path = path.absolute()
    with explained(path):
        if path.is_file() and module_for(path) == "dicom":
            from .dicom_seg import read_segments

            if (segments := read_segments(path, geometry)) is not None:
                return segments[..., None], None, False
    selection = select(path, Request(ndim=len(geometry.shape), indices=indices), single=True)
    found = selection.image(*selection.load(working_bytes=0))
    values = found.array[..., None] if found.channel_axis is None else found.array
    values = np.moveaxis(values, -1 if found.channel_axis is None else found.channel_axis, -1)
    if is_grey(values):
        values = values[..., :1]
    elif values.shape[-1] > 1 and not found.rgb:
        raise InputError(
            f"{path.name!r} has {values.shape[-1]} channels. Save the one that marks the region."
        )
    lay = match_grid(path.name, found.geometry, geometry)
    return lay(values), None if found.valid is None else lay(found.valid), found.source.format in _LOSSY


def _as_mask(values: Array, valid: Array | None, lossy: bool) -> Array:
    if (
        values.shape[-1] == 3
        and values.dtype == np.uint8
        and valid is None
        and np.median(_border(values)) > 240
    ):
        values = 255 - values  # Colour on a white page.
    if lossy:
        strength = values.max(axis=-1)
        marked = strength > strength.max() / 2
    else:
        marked = (np.nan_to_num(values) != 0).any(axis=-1)
    if valid is None:
        return marked
    # On transparency, whatever was painted counts, even black; unless it is itself a black and white mask.
    is_two_tone = values.shape[-1] == 1 and len(np.unique(values[valid])) == 2 and not marked[valid].all()
    return marked & valid if is_two_tone else valid


def _border(array: Array) -> Array:
    """Return the rim along the first two axes."""
    return np.concatenate([array[0], array[-1], array[:, 0], array[:, -1]])
