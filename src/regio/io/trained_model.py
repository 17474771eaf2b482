"""A fitted model, and its file: JSON with a format version and a checksum."""

from __future__ import annotations

import json
import zlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from ..core.configuration import from_json
from ..errors import InputError
from ..learning.classifier import Classifier, check_version
from .output import atomic, check_target

SUFFIX = ".regio"
_FORMAT = "regio model"
_LARGEST = 2**26  # bytes: an image that was named by mistake is not read


@dataclass(frozen=True, kw_only=True)
class TrainedModel(Classifier):
    """What `regio.fit` learnt, for the `model` of `segment` and `partition`.

    Attributes:
        regions: The values of the strokes, rising.
        names: What `fit` was told that they are called, or none.
        ndim: Whether it is for 2D or for 3D images.
        channels: How many they have.
        resolution: The finest side of the painted voxels, in `units`, if known.
    """

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a ``.regio`` file. It holds no pixels and nothing from the images' files."""
        check_model_path(path)
        fields = {name: value for name, value in self.to_json().items() if name not in ("type", "window")}
        content = {"format": _FORMAT, **fields, "crc32": _checksum(fields)}
        with atomic(path) as draft:
            draft.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def check_model_path(path: str | PathLike[str]) -> None:
    """Refuse a place where a model cannot go. The suffix keeps it from replacing an image."""
    if Path(path).suffix.lower() != SUFFIX:
        raise InputError(f"Cannot write a model to {Path(path).name!r}. End its name in {SUFFIX}.")
    check_target(path)


def load_model(path: str | PathLike[str]) -> TrainedModel:
    """Read what `TrainedModel.save` or ``regio fit`` wrote. Nothing in the file is run.

    Raises:
        InputError: If the file is no model, is damaged, or comes from a newer regio.
    """
    name = repr(Path(path).name)
    try:
        with Path(path).open("rb") as file:
            content = file.read(_LARGEST)
    except OSError as error:
        raise InputError(f"Cannot read the model {name}: {error.strerror}. Check the name.") from error
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        fields = {"format": _FORMAT} if _FORMAT.encode() in content[:100] else None
    if not isinstance(fields, dict) or fields.pop("format", None) != _FORMAT:
        raise InputError(f"{name} is not a regio model. Give a file that `regio fit` wrote.")
    if "version" in fields:
        check_version(fields["version"])
    if fields.pop("crc32", None) != _checksum(fields):
        raise InputError(f"The model {name} is damaged or cut short. Copy it again, or fit it again.")
    model: TrainedModel = from_json({**fields, "type": TrainedModel.__name__})
    return model


def _checksum(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields, sort_keys=True).encode())
