"""What the image adds to the energy: its features, and the weights of the boundary."""

from .colour import Lab, LabTexture, natural_features
from .edges import Contrast, Edges
from .features import Features, Raw, Standardised

__all__ = ["Contrast", "Edges", "Features", "Lab", "LabTexture", "Raw", "Standardised", "natural_features"]
