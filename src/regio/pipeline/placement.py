"""Between the caller's image and the (Z, Y, X) grid on which it is solved."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..compute import namespace, to_device
from ..compute.blocks import active_blocks, cut, full, is_lazy, pasted
from ..core.feature_image import FeatureImage
from ..core.units import MILLIMETRES
from ..image import Array, Box, Image
from .inputs import Layout


@dataclass(frozen=True, eq=False)
class OnGrid:
    """The way back from the (Z, Y, X) grid to the caller's image.

    Attributes:
        image: As the caller gave it.
    """

    image: Image

    def _in_image(self, array: Array, crop: Box) -> Array:
        """Return an array of a part of the image on the image's grid, and on the image's device."""
        layout = Layout(self.image.geometry.shape)
        if array.shape != layout.grid:
            array = pasted(full(layout.grid, 0, array.dtype, array), crop, array)
        return self._handed_back(array)

    def _handed_back(self, array: Array) -> Array:
        if blocks := active_blocks():
            return blocks.as_result(array, self.image.geometry.shape)
        return to_device(array, namespace(self.image.array)).reshape(self.image.geometry.shape)


def placed(features: FeatureImage, image: Image) -> FeatureImage:
    """Return features with the image's spacing, relative to its finest axis."""
    if image.spacing is None:
        return features
    sides = Layout(image.geometry.shape).pick(image.spacing, None)
    finest = min((side for side in sides if side is not None), default=1.0)
    unit = MILLIMETRES.get(image.units or "")
    # Rounded, so that the same ratios in other units give the same cells.
    ratios = tuple(1.0 if side is None else round(side / finest, 6) for side in sides)
    return replace(features, spacing=ratios, millimetres=unit and finest * unit)


def cropped(values: Array, crop: Box) -> Array:
    """Return a part of the caller's values. In memory that is a view, as prompts read only some of it."""
    return cut(values, crop) if is_lazy(values) else values[(..., *crop)]
