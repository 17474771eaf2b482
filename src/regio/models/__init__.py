"""Models turn a membership into a cost field. They know nothing of solvers or prompts."""

from .base import Estimator, Model
from .gaussian import Gaussian
from .parzen import Parzen
from .windows import Adaptive

__all__ = ["Adaptive", "Estimator", "Gaussian", "Model", "Parzen"]
