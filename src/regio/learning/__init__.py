"""Learning from strokes what regions look like, to find all of their kind in other images."""

from .classifier import Classifier
from .prediction import Prediction

__all__ = ["Classifier", "Prediction"]
