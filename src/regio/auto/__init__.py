"""Every automatic choice, and nothing else: the image and its prompts become explicit settings."""

from .choices import choose_features, resolve, resolve_flat
from .doubts import doubts
from .prompted import is_correction

__all__ = ["choose_features", "doubts", "is_correction", "resolve", "resolve_flat"]
