"""One method for every prompt: cues on previews in host memory, fused by fitted weights."""

from .estimate import COMPETITION_LIMIT, DOUBTFUL, Estimate, boundary_model, look
from .network import shipped_weights
from .scaling import Scaling
from .scene import Points, Scene, colours, seed_points
from .zoom import Detection, Effort, find, find_at_any_size

__all__ = [
    "COMPETITION_LIMIT",
    "DOUBTFUL",
    "Detection",
    "Effort",
    "Estimate",
    "Points",
    "Scaling",
    "Scene",
    "boundary_model",
    "colours",
    "find",
    "find_at_any_size",
    "look",
    "seed_points",
    "shipped_weights",
]
