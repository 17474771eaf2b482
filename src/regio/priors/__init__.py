"""Recipes that turn prompts into a cost for each voxel."""

from .base import Prior, PromptPrior, Reading
from .prompts import Centred, Nearest

__all__ = ["Centred", "Nearest", "Prior", "PromptPrior", "Reading"]
