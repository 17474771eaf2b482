"""No prompt: readings of the image are proposed on views in host memory, and ranked by fitted weights."""

from .candidates import Candidate
from .choice import Finding, Question, Survey, find
from .dense import dense_odds
from .plainness import plainness
from .pyramid import Projection
from .ranking import Hint
from .views import KINDS

__all__ = [
    "KINDS",
    "Candidate",
    "Finding",
    "Hint",
    "Projection",
    "Question",
    "Survey",
    "dense_odds",
    "find",
    "plainness",
]
