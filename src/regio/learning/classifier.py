"""All that is learnt from the strokes, as settings: a run's report holds its model."""

from __future__ import annotations

import base64
import math
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, NoReturn

import numpy as np
from msgspec import Meta

from ..core.configuration import Count, NonNegative, Positive
from ..errors import InputError
from ..image import Array
from ..models import Model
from .bank import Bank, columns_of
from .exposure import Exposure
from .network import Network

VERSION = 1  # of the fields, and of all that turns them into costs
_Values = Annotated[
    tuple[Count, ...], Meta(min_length=2, max_length=255, description="2 to 255 whole numbers")
]


class Learnt(NamedTuple):
    """The numbers of a classifier.

    Attributes:
        network: From the features to each region's log-likelihood.
        exposure: Typical of the painted images.
        profiles: (K, 2, F), the mean and the standard deviation of each region's squashed features.
    """

    network: Network
    exposure: Exposure
    profiles: Array

    def encoded(self) -> str:
        """Return them as base64 of a zlib stream, whose checksum shows damage, of little-endian float32."""
        flat = np.concatenate([np.ravel(part) for part in (*self.network, self.exposure, self.profiles)])
        return base64.b64encode(zlib.compress(flat.astype("<f4").tobytes())).decode()


@dataclass(frozen=True, kw_only=True)
class Classifier(Model):
    """A model that is fitted already.

    Attributes:
        regions: The values of the strokes, rising.
        names: Of the regions, or none.
        colours: Of the regions as ``"#rrggbb"``, or none.
        background: The region that filled most of the painted images, if one did.
        ndim: Whether it is for 2D or for 3D images.
        channels: How many they have.
        rgb: Whether those are red, green and blue.
        resolution: The finest side of the painted voxels, if known. Features have sizes in that length.
        units: Of `resolution`, if known.
        smoothness: What suits regions as thick as the painted ones.
        width: The number of hidden units.
        weights: What `Learnt.encoded` gives.
    """

    version: int = VERSION
    regions: _Values
    names: tuple[str, ...] = ()
    colours: tuple[str, ...] = ()
    background: Count | None = None
    ndim: Literal[2, 3]
    channels: Annotated[int, Meta(ge=1, le=4096, description="a whole number from 1 to 4096")]
    rgb: bool
    resolution: Positive | None = None
    units: str | None = None
    smoothness: NonNegative
    width: Annotated[int, Meta(ge=4, le=1024, multiple_of=4, description="a multiple of 4")]
    weights: str = field(repr=False)

    def __post_init__(self) -> None:
        check_version(self.version)
        super().__post_init__()
        count = len(self.regions)
        if (
            list(self.regions) != sorted({*self.regions})
            or not {len(self.names), len(self.colours)} <= {0, count}
            or self.background not in (None, *self.regions)
            or (self.rgb and self.channels != 3)
        ):
            raise InputError("The model contradicts itself. Fit it again, or take it from a backup.")
        _ = self.learnt

    @property
    def bank(self) -> Bank:
        """The features that it takes."""
        return Bank(self.ndim, self.channels, self.rgb)

    @cached_property
    def learnt(self) -> Learnt:
        """The `weights`, decoded."""
        size, count = len(columns_of(self.bank).kind), len(self.regions)
        shapes = [
            (size,),
            (self.width, size + 1),
            (count, self.width + 1),
            (len(Exposure._fields), self.channels),
            (count, 2, size),
        ]
        ends, stream = np.cumsum([math.prod(shape) for shape in shapes]), zlib.decompressobj()
        try:
            flat = np.frombuffer(stream.decompress(base64.b64decode(self.weights), 4 * ends[-1] + 1), "<f4")
        except (ValueError, zlib.error):
            flat = np.zeros(0)
        if not (stream.eof and len(flat) == ends[-1] and np.isfinite(flat).all()):
            raise InputError("The model's weights are damaged. Fit it again, or take it from a backup.")
        parts = zip(np.split(flat.astype(np.float32), ends[:-1]), shapes, strict=True)
        *network, exposure, profiles = (part.reshape(shape) for part, shape in parts)
        return Learnt(Network(*network), Exposure(*exposure.astype(np.float64)), profiles)

    def fit(self, *_: object, **__: object) -> NoReturn:
        raise InputError("A model from regio.fit has no densities to fit again. Use Gaussian or Parzen here.")


def check_version(version: object) -> None:
    """Refuse a model of a later release."""
    if version != VERSION:
        raise InputError(
            f"The model has the format version {version!r}, and this regio reads {VERSION}. Upgrade regio."
        )
