"""The weight of the total variation, from the noise in the competition."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..core.feature_image import FeatureImage, as_channel
from ..core.sampling import second_differences
from .loop import DataTerm

MOST = 1.2  # the greatest smoothness, in standard deviations of the noise in r
# The cost of a face of boundary, in nats (units of log-likelihood). Thin lines, being all boundary, pay less.
THIN_NATS, SOLID_NATS = 1.3, 2.2


def balanced(data_term: DataTerm, fine: bool = False) -> float:
    """Return a smoothness that removes the noise, and spares thin parts where there is little.

    If r is Gaussian in each region, a nat of evidence is noise^2 / margin in r. The boundary costs a
    few of those, which is nothing on a clean image. Under heavy noise that would round off all shape,
    and the weight that denoises, about the noise itself, is used instead.
    """
    noise = _noise(data_term, fine)
    nats = THIN_NATS + (SOLID_NATS - THIN_NATS) * min(max(data_term.thickness - 1, 0), 1)
    # Where one region is rare, the boundary of a single voxel must cost at least the log-odds against that
    # region.
    nats = max(nats, math.log(data_term.moments[0].sum() / max(data_term.moments[0].min(), 1)) / 3.5)
    return noise * min(MOST, nats * noise / max(data_term.margin, 1e-30)) / data_term.scale


def _noise(data_term: DataTerm, fine: bool) -> float:
    """Return the noise in r. Under a local model r also drifts, far from the boundary, which is no noise."""
    local = second_differences(FeatureImage(as_channel(data_term.field), data_term.valid), 3_000).astype(
        np.float64
    )
    noise = min(data_term.noise, 2 * math.sqrt(np.mean(local**2)))
    return min(max(float(np.median(local)) / 0.6745, noise / 2), noise) if fine else noise


def settled_at_once(least: float = 0.0, fine: bool = False) -> Callable[[DataTerm], float]:
    """Return a rule that keeps the first iteration's smoothness, so that the number repeats the run.

    Args:
        least: Its lower limit, against the margin of r.
        fine: Count only the noise that is white. The rest is mostly faint parts of the object.
    """
    chosen: list[float] = []

    def rule(data_term: DataTerm) -> float:
        if not chosen:
            smoothness = max(balanced(data_term, fine), least * data_term.margin / data_term.scale)
            chosen.append(float(f"{smoothness:.3g}"))
        return chosen[0]

    return rule
