"""JPEG data that ends early, which decoders fill up with grey and only warn of."""

from __future__ import annotations

import re
from pathlib import Path

from .header import damaged

# libjpeg has other warnings too, about bytes and markers that change no pixel.
_LOST_DATA = re.compile("premature end|instead of RST|bad Huffman code", re.IGNORECASE)


def check_complete(path: Path, stream: bytes) -> None:
    """Refuse a JPEG stream from which pixels are missing."""
    import simplejpeg

    try:
        simplejpeg.decode_jpeg(
            stream, "gray", min_height=1, min_width=1, strict=True
        )  # at an eighth of its size
    except ValueError as error:
        if _LOST_DATA.search(str(error)):
            raise damaged(path, error) from error
