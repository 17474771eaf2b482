"""Every automatic choice, and nothing else: the image and its prompts become explicit settings."""

from .choices import plan, resolve, resolve_flat
from .warnings import confidence, warnings_for

__all__ = ["confidence", "plan", "resolve", "resolve_flat", "warnings_for"]
