"""Documents: their pages with the resolution of each, and masks as black ink on white."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..errors import InputError
from .formats import explained
from .header import PathLike
from .output import atomic
from .reading import describe

Dpi: TypeAlias = tuple[float, float] | None


class Page(NamedTuple):
    """One page of a document.

    Attributes:
        series: The argument of `read`. Pages of another size are another series.
        frame: Likewise.
        dpi: Dots per inch across and down, or None if the file does not say.
    """

    series: int | None
    frame: int
    dpi: Dpi


def list_pages(path: PathLike) -> list[Page]:
    """Return the pages of a picture or a TIFF, in their order. Other files have a page for each frame."""
    path, header = Path(path), describe(path, frame=0)
    with explained(path):
        if header.format == "TIFF" and path.is_file():
            from .tiff import page_resolutions

            return [Page(*page) for page in page_resolutions(path)]
    return [Page(None, frame, header.dpi) for frame in range(header.frames)]


def check_ink(path: PathLike, num_pages: int = 1) -> None:
    """Refuse a name whose format cannot hold so many 1-bit pages."""
    allowed = (".tif", ".tiff", ".png")[: 3 if num_pages == 1 else 2]
    if Path(path).suffix.lower() not in allowed:
        pages = "a page" if num_pages == 1 else f"{num_pages} pages"
        raise InputError(f"{Path(path).name!r} cannot hold {pages} of ink. End it in {', '.join(allowed)}.")


def write_ink(path: PathLike, pages: Sequence[Any], dpi: Iterable[Dpi] | None = None) -> None:
    """Write masks as 1-bit pages, black on white: a PNG, or a TIFF of any number, in Group 4.

    Args:
        path: Ends in .png or .tif.
        pages: A 2D result or mask for each page. They may differ in size.
        dpi: That of each page, as `list_pages` gives it.
    """
    from PIL import Image as Pillow
    from PIL.TiffImagePlugin import AppendingTiffWriter

    from ..compute import to_host

    check_ink(path, len(pages))
    pictures = []
    for page, dots in zip(pages, dpi or repeat(None, len(pages)), strict=True):
        mask = np.asarray(to_host(getattr(page, "mask", page)))
        if mask.ndim != 2:
            raise InputError(f"A page has 2 axes, and this mask has shape {mask.shape}. Write a plain mask.")
        pictures.append((Pillow.fromarray(mask == 0), {} if dots is None else {"dpi": dots}))
    with atomic(path) as draft:
        if draft.suffix.lower() == ".png":
            pictures[0][0].save(draft, "PNG", **pictures[0][1])
            return
        with AppendingTiffWriter(draft, new=True) as file:
            for picture, options in pictures:
                picture.save(file, "TIFF", compression="group4", **options)
                file.newFrame()
