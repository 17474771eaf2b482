"""Read masks, memberships, seeds and fields onto the grid of an image."""

from __future__ import annotations

import warnings
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..image import Array, Geometry, Image, geometry_of
from .colour import is_grey
from .formats import explained, module_for
from .header import PathLike, ReadOptions
from .matching import match_grid
from .reading import lazy_image, select

_LOSSY = ("JPEG", "WebP")


class _Laid(NamedTuple):
    """A file on the image's grid. Its values have 1 or 3 channels, last."""

    values: Array
    valid: Array | None = None
    lossy: bool = False
    palette: Array | None = None

    @property
    def is_plain(self) -> bool:
        """Whether the values are exact numbers, rather than a picture."""
        return self.values.shape[-1] == 1 and self.valid is None and not self.lossy


def read_mask(path: PathLike, geometry: Geometry | Image, *, lazy: bool = False) -> Array:
    """Read a boolean mask: whatever is neither zero, NaN nor transparent.

    Args:
        path: A file in any format that `read` knows, or a DICOM SEG.
        geometry: The image, or its grid. Swapped and flipped axes are undone and a crop is put in its
            place; nothing is resampled.
        lazy: Return a Dask array, if the file can be read in part.

    Raises:
        InputError: If the file cannot be read, lies on another grid, or holds labels with no zero among them.
    """
    path = Path(path)
    laid = _read_on_grid(path, geometry_of(geometry), ReadOptions(role="mask"), lazy)
    mask = _as_mask(laid)
    if laid.valid is None and mask.all() and (laid.values != laid.values[(0,) * mask.ndim]).any():
        raise InputError(
            f"{path.name!r} has no zeros, so as a mask or roi it would hold every voxel. If it is a label "
            "image, save the wanted label by itself, with 0 elsewhere."
        )
    return mask


def read_membership(path: PathLike, geometry: Geometry | Image, *, lazy: bool = False) -> Array:
    """Read a float32 membership from 0 to 1.

    Floats within that range are kept, and integers that reach the top of their type are scaled to it.
    Anything else is read as a mask. Arguments are those of `read_mask`.
    """
    laid = _read_on_grid(Path(path), geometry_of(geometry), ReadOptions(role="mask"), lazy)
    if laid.is_plain:
        grey = _numbers(laid)
        low, high = _computed(grey.min(), grey.max())
        if grey.dtype.kind == "f" and low >= -1e-3 and high <= 1 + 1e-3:
            return grey.clip(0, 1).astype(np.float32)
        if grey.dtype.kind == "u" and high == np.iinfo(grey.dtype).max:
            return grey.astype(np.float32) / np.float32(high)
    return _as_mask(laid).astype(np.float32)


def read_field(path: PathLike, geometry: Geometry | Image, *, lazy: bool = False) -> Array:
    """Read a number for each voxel, such as edge weights. Arguments are those of `read_mask`."""
    path = Path(path)
    values = _read_on_grid(path, geometry_of(geometry), ReadOptions(role="field"), lazy).values
    if values.shape[-1] > 1:
        raise InputError(f"{path.name!r} has colours, not one number a voxel. Save it as grey.")
    return values[..., 0]


def read_labels(path: PathLike, geometry: Geometry | Image, *, frame: int | None = None) -> Array:
    """Read a label image as integers.

    Args:
        path: As for `read_mask`.
        geometry: Likewise.
        frame: A time point. Labels that have no time axis hold for all.
    """
    path, options = Path(path), ReadOptions(role="labels", indices=True, has_frames=frame is not None)
    return _as_labels(path, _read_on_grid(path, geometry_of(geometry), options, False, frame))


def read_regions(path: PathLike, image: Image | Geometry, *, lazy: bool = False) -> dict[str, Any]:
    """Read seeds for any number of regions: a label image, segments, or strokes in a colour for each.

    Arguments are those of `read_seeds`. Colours are numbered by their hue, from red.

    Returns:
        The arguments ``seeds``, ``names`` and ``colours`` of `regio.partition`.
    """
    path = Path(path)
    laid = _read_on_grid(path, geometry_of(image), ReadOptions(role="regions", indices=True), lazy)
    if laid.lossy:
        raise InputError(f"{path.name!r} is compressed with loss, which mixes its colours. Save it as PNG.")
    if laid.palette is not None and laid.palette[0].any():  # A paint program's, in which 0 is any colour.
        laid = _read_on_grid(path, geometry_of(image), ReadOptions(role="regions"), False)
    if laid.values.shape[-1] > 1:
        from .strokes import regions_from_painting

        seeds, colours = regions_from_painting(path.name, np.asarray(laid.values), laid.valid, _canvas(image))
        return {"seeds": seeds, "names": {}, "colours": colours}
    legend: tuple[dict[int, Any], ...] = {}, {}
    with explained(path):
        if path.is_file() and (
            module := {"nrrd": "slicer", "dicom": "dicom_seg"}.get(module_for(path) or "")
        ):
            legend = import_module(f".{module}", __package__).segment_legend(path)
    return {"seeds": _as_labels(path, laid), "names": legend[0], "colours": legend[1]}


def _canvas(image: Image | Geometry) -> Image:
    return image if isinstance(image, Image) else Image(np.zeros(image.shape, bool), image.axes)


def _as_labels(path: Path, laid: _Laid) -> Array:
    labels = _numbers(laid)
    if laid.values.shape[-1] > 1 or laid.lossy or (labels.dtype.kind == "f" and (labels % 1).any()):
        raise InputError(f"{path.name!r} is not a label image. Save whole numbers, in grey and without loss.")
    labels = labels if laid.valid is None else labels * laid.valid
    return labels.astype(np.int64) if labels.dtype.kind == "f" else labels


def read_seeds(path: PathLike, image: Image | Geometry, *, lazy: bool = False) -> Array:
    """Read seeds as uint8 labels: 0 unknown, 1 object, 2 background.

    The file may hold those labels, a mask of object seeds, segments, or painted strokes. Of two colours,
    the object is the one that comes first in: white, green, yellow, red, blue, black.

    Args:
        path: A file in any format that `read_mask` knows.
        image: The image that the seeds belong to, of which they may be a painted copy; or its grid.
        lazy: As for `read_mask`.

    Raises:
        InputError: If the file cannot be read, lies on another grid, or its colours are ambiguous.
    """
    path, geometry, options = Path(path), geometry_of(image), ReadOptions(role="seeds")
    laid = _read_on_grid(path, geometry, options, lazy)
    if laid.palette is None or laid.palette[0].any():
        return _as_seeds(path.name, laid, image)
    # A palette that starts with black may be a paint program's, or only display the labels.
    indices = _read_on_grid(path, geometry, replace(options, indices=True), False).values[..., 0]
    if indices.max() > 2 or laid.palette[: indices.max() + 1].max() <= 2:
        return _as_seeds(path.name, laid, image)
    from .strokes import roles

    used = [index for index in (1, 2) if (indices == index).any()]
    try:
        if any(is_grey(laid.palette[index]) for index in used):  # It may be the page.
            seeds = _as_seeds(path.name, laid, image)
        else:
            sides = np.zeros(3, np.uint8)
            sides[used] = roles(path.name, list(laid.palette[used].astype(float)))
            seeds = sides[indices]
    except InputError:  # The colours say nothing.
        return indices.astype(np.uint8)
    if (seeds != indices).any():
        warnings.warn(
            f"{path.name!r} is read by its colours; its palette's indices would mark other sides. "
            "If those are the labels, save it as grey.",
            stacklevel=2,
        )
    return seeds


def _as_seeds(name: str, laid: _Laid, image: Image | Geometry) -> Array:
    if laid.values.shape[-1] == 1 and not laid.lossy:
        grey = _numbers(laid)
        is_label = (grey == 0) | (grey == 1) | (grey == 2)
        high, all_labels, any_marked = _computed(grey.max(), is_label.all(), grey.any())
        if all_labels and laid.valid is None:
            return grey.astype(np.uint8)
        if all_labels and any_marked:
            return grey.astype(np.uint8) * laid.valid
        if laid.valid is None:
            level = high or _computed(grey.min())[0]
            # A white page with black strokes is a painting, not a mask.
            is_page = grey.ndim == 2 and (_border(grey) != 0).mean() > 0.9
            if not is_page and ((grey == 0) | (grey == level)).all():
                return (grey != 0).astype(np.uint8)
            if grey.dtype.kind != "u" or high < 128:
                raise InputError(
                    f"{name!r} holds values up to {high:g}, which are not seeds. "
                    "Use 0 for unknown, 1 for the object and 2 for the background."
                )
    from .strokes import seeds_from_painting

    return seeds_from_painting(name, np.asarray(laid.values), laid.valid, _canvas(image), laid.lossy)


def _numbers(laid: _Laid) -> Array:
    grey = laid.values[..., 0]
    return np.nan_to_num(grey) if grey.dtype.kind == "f" else grey


def _computed(*scalars: Any) -> list[float]:
    """Return reductions as numbers; those of a Dask array in one pass over it."""
    return np.asarray(np.stack([scalar.astype(float) for scalar in scalars])).tolist()


def _read_on_grid(
    path: Path, geometry: Geometry, options: ReadOptions, lazy: bool, frame: int | None = None
) -> _Laid:
    path = path.absolute()
    with explained(path):
        if path.is_file() and module_for(path) == "dicom":
            from .dicom_seg import read_segments

            if (segments := read_segments(path, geometry)) is not None:
                return _Laid(segments[..., None])
    options = replace(options, ndim=len(geometry.shape))
    if frame and select(path, options, 0).stored.header.frames == 1:
        frame = 0
    selection = select(path, options, frame)
    stored = selection.stored
    in_part = lazy and stored.chunks is not None and not stored.masked and "C" not in selection.axes
    found = lazy_image(selection) if in_part else selection.image(*selection.load())
    if found.channel_axis is None:
        values = found.array[..., None]
    elif is_grey(values := np.moveaxis(found.array, found.channel_axis, -1)):
        values = values[..., :1]
    elif not found.rgb:
        raise InputError(
            f"{path.name!r} has {values.shape[-1]} channels. Save the one that marks the region."
        )
    lay = match_grid(path.name, found.geometry, geometry, may_be_cropped=options.role != "field")
    valid = None if found.valid is None else lay(found.valid)
    return _Laid(lay(values), valid, found.source.format in _LOSSY, stored.palette)


def _as_mask(laid: _Laid) -> Array:
    values, valid, lossy, _ = laid
    if laid.is_plain:
        return _numbers(laid) != 0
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
