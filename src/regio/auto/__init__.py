"""Every automatic choice, and nothing else: the image and its prompts become explicit settings."""

from .choices import plan, resolve, resolve_flat
from .doubts import confidence, doubts

__all__ = ["confidence", "doubts", "plan", "resolve", "resolve_flat"]
