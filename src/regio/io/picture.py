"""PNG, JPEG, BMP and WebP, through Pillow; 16-bit colour, which it would cut to 8, through imagecodecs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import BmpImagePlugin, ExifTags, ImageFile, JpegImagePlugin, PngImagePlugin, WebPImagePlugin
from PIL import Image as Pillow

from ..errors import InputError
from ..image import Array, Geometry
from .colour import is_grey, is_label_palette, is_sideways, upright
from .header import DEFLATE_RATIO, Block, Header, Key, ReadOptions, Stored, check_length, crop
from .jpeg import check_complete
from .space import arranged

# Used in place of Pillow.open, whose fixed size limit can only be lifted for the whole process.
_DECODERS: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"RI": WebPImagePlugin.WebPImageFile,
}
_PNG_BIT_DEPTH = 24  # The position of that byte in the file.


@dataclass(frozen=True)
class _Pixels:
    """Decodes one file. `mode` is Pillow's name for the samples wanted, or ``"16"`` for all 16 bits."""

    path: Path
    decoder: type[ImageFile.ImageFile]
    mode: str
    channels: int
    orientation: int
    frames: int

    def __call__(self, key: Key) -> Block:
        samples = np.stack([self._samples(i) for i in range(self.frames)[key[0]]])
        valid = samples[..., -1:] > 0 if samples.shape[-1] in (2, 4) else None
        return crop((samples[..., : self.channels], valid), "TYXC", (slice(None), *key[1:]))

    def _samples(self, frame: int) -> Array:
        if self.mode == "16":
            import imagecodecs

            samples = imagecodecs.png_decode(self.path.read_bytes())
        else:
            if self.decoder is JpegImagePlugin.JpegImageFile:
                check_complete(self.path, self.path.read_bytes())
            with self.decoder(self.path) as picture:
                picture.seek(frame)
                samples = np.asarray(picture if picture.mode == self.mode else picture.convert(self.mode))
        return upright(np.atleast_3d(samples), self.orientation)


def open_image(path: Path, options: ReadOptions) -> Stored:
    """Read the header of a picture."""
    with path.open("rb") as file:
        start = file.read(32)
    decoder = _DECODERS[start[:2]]
    with decoder(path) as picture:
        name = {"WEBP": "WebP"}.get(str(picture.format), str(picture.format))
        deep = name == "PNG" and start[_PNG_BIT_DEPTH] == 16
        # The PNG class's own getexif decodes the pixels to look behind them.
        orientation = Pillow.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
        frames, (width, height) = getattr(picture, "n_frames", 1), picture.size
        dpi = tuple(map(float, picture.info.get("dpi", ())))[:: -1 if is_sideways(orientation) else 1]
        grey, masked = Pillow.getmodebase(picture.mode) == "L", picture.has_transparency_data
        if deep:
            grey = start[_PNG_BIT_DEPTH + 1] in (0, 4)
        check_length(path, *_least_bytes(name, picture, start))
        keep_indices, colours = False, None
        if picture.mode == "P" and picture.palette is not None:
            layout, table = picture.palette.getdata()
            colours = np.frombuffer(bytes(table), np.uint8).reshape(-1, len(layout))[:, :3]
            colours = colours[:, ::-1] if layout.startswith("BGR") else colours
            keep_indices = options.indices or (options.role is not None and is_label_palette(colours))
            grey = keep_indices or is_grey(colours)
    if keep_indices:
        mode, masked = "P", False
    else:
        mode = "16" if deep else ("L" if grey else "RGB") + ("A" if masked else "")
    channels = 1 if grey else 3
    shape = (frames, *((width, height) if is_sideways(orientation) else (height, width)), channels)
    dtype = np.dtype(np.uint16 if deep else np.uint8)
    dots = (dpi[0], dpi[1]) if dpi and min(dpi) > 0 else None
    header = Header(format=name, shape=shape, axes="TYXC", dtype=dtype, rgb=not grey, dpi=dots)
    pixels = _Pixels(path, decoder, mode, channels, orientation, frames)
    return Stored(header, pixels, masked=masked, palette=None if keep_indices else colours)


def _least_bytes(name: str, picture: ImageFile.ImageFile, start: bytes) -> tuple[float, int]:
    """Return the fewest bytes that a picture's pixels take, and the most that its format compresses them."""
    pixels = picture.width * picture.height
    if name == "PNG":
        return pixels * start[_PNG_BIT_DEPTH] / 8, DEFLATE_RATIO
    if name == "JPEG":
        return pixels, 8 * 8 * 8  # a bit for each block
    return (pixels / 8 if name == "BMP" and not picture.info.get("compression") else 0), 1


def write_image(path: Path, array: Array, geometry: Geometry, kind: str) -> None:
    """Write a PNG. Masks and memberships span 0 to 255."""
    array, geometry = arranged(array, geometry, "ZYX")
    if len(geometry.shape) == 3:
        array = array.squeeze(geometry.shape.index(1))
    if kind == "mask":
        array = array * np.uint8(255)
    elif kind in ("membership", "rgb", "rgba") and array.dtype.kind == "f":
        array = np.rint(np.nan_to_num(array).clip(0, 1) * 255).astype(np.uint8)
    if array.dtype not in (np.uint8, np.uint16) or (array.ndim == 3 and kind not in ("rgb", "rgba")):
        raise InputError(
            f"{path.name!r} is a PNG, which holds only grey or RGB integers from 0 to 65535. Write .tif."
        )
    if array.ndim == 3 and array.dtype == np.uint16:
        import imagecodecs

        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(array)))
    else:
        Pillow.fromarray(array).save(path, format="PNG")
