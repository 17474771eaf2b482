"""Two networks of one hidden layer, which rate borders and regions from their cues."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..fusion.estimate import logistic
from ..fusion.network import Weights
from ..image import Array
from .basins import Basins


@dataclass
class Raters:
    """The networks. Fitting extends them, to see the graph behind each question."""

    weights: Weights

    def borders(self, graph: Basins, borders: Array, cues: Array, facts: list[float]) -> Array:
        """Return the chance that each of some borders lies within an object."""
        return self._chances("border", cues, facts)[0]

    def regions(self, graph: Basins, cues: Array, facts: list[float]) -> Array:
        """Return the chances that each region is one whole object, and that it is background."""
        return self._chances("region", cues, facts)

    def _chances(self, name: str, cues: Array, facts: list[float]) -> Array:
        first, last = self.weights[f"{name}.hidden"], self.weights[f"{name}.out"]
        bias = first[:, len(cues) :] @ np.array([*facts, 1], np.float32)
        hidden = np.maximum(first[:, : len(cues)] @ cues + bias[:, None], 0)
        return logistic(last[:, :-1] @ hidden + last[:, -1:])
