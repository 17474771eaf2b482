"""The questions that splitting asks of its networks on an example, each with its true answer."""

from dataclasses import dataclass, field, replace

import numpy as np

from regio.splitting.basins import SUM_ROWS
from regio.splitting.networks import Raters
from regio.splitting.oversegmentation import oversegmented

from .scenes import radius_of


def graph_of(rng, example):
    """Return the graph, the typical object, and the voxels of each true label.

    Further rows of the graph's sums count each region's voxels by label, and so add up in the tree.
    """
    image, truth, spacing, mask, needs_radius = example
    channels = np.moveaxis(image.reshape(*truth.shape, -1), -1, 0)
    is_blind = not needs_radius and rng.random() < (0.5 if np.array_equal(mask, truth > 0) else 0.12)
    radius = (
        radius_of(truth, spacing) * np.exp(rng.normal(0, 0.12))
        if needs_radius or rng.random() < 0.15
        else None
    )
    pieces, graph, typical = oversegmented(mask, spacing, None if is_blind else channels, radius)
    truth, count = np.searchsorted(np.union1d(truth, 0), truth), len(graph.peaks)
    overlaps = np.bincount((truth * count + pieces).ravel(), minlength=(truth.max() + 1) * count)
    return (
        replace(graph, sums=np.vstack([graph.sums, overlaps.reshape(-1, count)])),
        typical,
        np.bincount(truth.ravel()),
    )


@dataclass
class Recorder(Raters):
    """Answers as the networks do, and keeps (inputs, targets, weights) for each of them.

    Attributes:
        sizes: Of the background, and of each true object.
    """

    sizes: np.ndarray
    kept: dict = field(default_factory=lambda: {"border": [], "region": []})

    def borders(self, graph, borders, cues, facts):
        one, other = (graph.sums[SUM_ROWS:, side] for side in graph.pairs[:, borders])
        alike = (one * other).sum(axis=0) / np.linalg.norm(one, axis=0) / np.linalg.norm(other, axis=0)
        self._keep("border", cues, facts, [alike], np.minimum(one.sum(axis=0), other.sum(axis=0)), 0.05)
        return super().borders(graph, borders, cues, facts)

    def regions(self, graph, cues, facts):
        overlaps = graph.sums[SUM_ROWS:, 1:]
        voxels = overlaps.sum(axis=0)
        best = (overlaps / (voxels + self.sizes[:, None] - overlaps))[1:].max(axis=0)
        # A match needs an IoU of 0.5, but a whole object should beat most of one.
        self._keep(
            "region",
            cues[:, 1:],
            facts,
            [(best - 0.4) / 0.4, (overlaps[0] / voxels - 0.4) / 0.3],
            voxels,
            0.2,
        )
        return super().regions(graph, cues, facts)

    def _keep(self, name, cues, facts, targets, voxels, least):
        inputs = np.vstack([cues, np.outer([*facts, 1], np.ones(len(voxels)))])
        weights = np.sqrt(voxels / np.median(self.sizes[1:])).clip(least, 1)
        self.kept[name].append(
            [each.T.astype(np.float32) for each in (inputs, np.clip(targets, 0, 1), weights)]
        )
