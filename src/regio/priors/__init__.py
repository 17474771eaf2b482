"""Recipes that turn prompts into a cost for each voxel."""

from .base import Prior

__all__ = ["Prior"]
