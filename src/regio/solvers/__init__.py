"""Solvers turn a cost field into a membership. They know nothing of models or prompts."""

from .base import FIXED, Outcome, Resumable, Solver, SolverState
from .convex import PrimalDual, Split
from .level_set import LevelSet
from .potts import potts

__all__ = [
    "FIXED",
    "LevelSet",
    "Outcome",
    "PrimalDual",
    "Resumable",
    "Solver",
    "SolverState",
    "Split",
    "potts",
]
