"""One look at a view: the fused log-odds, which hold for every voxel and not only for the preview's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..core.sampling import gathered
from ..image import Array, Box
from ..models import Parzen
from .cues import BANDWIDTH, ZOOM, Cues, read_cues
from .grids import at_positions
from .network import Weights, fuse
from .preview import Preview, cell_positions
from .scaling import Scaling

DOUBTFUL = 0.7  # the expected Dice under which regio looks again, and then warns
COMPETITION_LIMIT = np.float32(4)  # nats
# A cap on one input of the network, the logarithm of the voxels across a cell, in 2D and 3D. The examples
# beyond it were mostly materials, so an organ in a fine scan would be treated as one.
_MOST_ZOOM = (1.1, 0.7)
_WINDOW, _CODES = 0.08, 32  # of the competition at full size; the window is a share of the view's side


def logistic(odds: Array) -> Array:
    """Return the probability for these log-odds."""
    return 0.5 + 0.5 * np.tanh(0.5 * odds)


def boundary_model(side: float, unit: float = 1.0) -> Parzen:
    """Return the model that competes at full size, in a view of this side."""
    return Parzen(round(max(_WINDOW * side, 3), 1), BANDWIDTH * unit, global_weight=0.1, codes=_CODES)


@dataclass(frozen=True, eq=False)
class Estimate:
    """A voxel's log-odds are ``offset + slope * tone - trust * r``, for the local competition r.

    The three vary from cell to cell. Within a shape the offset decides. In ink or in folded tissue, finer
    than the cells, the voxel's own tone does.

    Attributes:
        preview: What was looked at.
        scaling: From colours to features.
        fields: The offset, the slope and the trust, on the cells.
        odds: The log-odds of the preview's voxels, before r.
        confidence: The Dice that the network expects in this view.
    """

    preview: Preview
    scaling: Scaling
    fields: Array
    odds: Array
    confidence: float

    @classmethod
    def of(cls, preview: Preview, cues: Cues, outputs: Array) -> Estimate:
        """Return what the network's outputs mean. Its slope is about each cell's mean tone."""
        fields = np.stack([outputs[0] - outputs[1] * cues.fields[0], outputs[1], outputs[2]])
        offset, slope = at_positions(fields[:2], preview.positions)
        odds = offset + slope * cues.features[0]
        return cls(preview, cues.scaling, fields, odds, float(logistic(outputs[3].mean())))

    @property
    def view(self) -> Box:
        """The part of the scene that it is for."""
        return self.preview.view

    def positions(self, indices: list[Array]) -> list[Array]:
        """Return where some voxels lie among the cells."""
        return cell_positions(indices, self.view, self.preview.cells)

    def belief(self, preview: Preview) -> Array:
        """Return the object's probability on another preview's lattice. Beyond the view nothing changes."""
        offset, slope = at_positions(self.fields[:2], self.positions(preview.indices))
        belief = logistic(offset + slope * self.scaling.features(preview.colours, 1)[0])
        for axis, (index, s) in enumerate(zip(preview.indices, self.view, strict=True)):
            beyond = (slice(None),) * axis + ((index < s.start) | (index >= s.stop),)
            belief[beyond] = 0 if preview.mask is None else preview.mask[beyond]
        return belief


def look(weights: Weights, preview: Preview, earlier: Estimate | None) -> Estimate:
    """Return the estimate for a preview, with densities that are fitted to an earlier one or a start."""
    start = preview.scene.start
    if earlier is not None:
        belief = earlier.belief(preview)
    else:
        belief = None if start is None else gathered(start, preview.indices).astype(np.float32)
    cues = read_cues(preview, belief)
    facts = cues.facts.copy()
    facts[ZOOM] = min(facts[ZOOM], _MOST_ZOOM[preview.cells[0] > 1])
    return Estimate.of(preview, cues, fuse(weights, cues.fields, facts))
