"""How the loop is brought to a good minimum: where it starts, and on which grids it runs."""

from .base import Search
from .coarse_to_fine import CoarseToFine, Stage
from .corrections import Correction
from .prompted import Fusion
from .reading import Reading
from .selection import Selection
from .starts import Threshold

__all__ = ["CoarseToFine", "Correction", "Fusion", "Reading", "Search", "Selection", "Stage", "Threshold"]
