"""The weight of the boundary, from the noise in the competition."""

from __future__ import annotations

from ..loop import Contest

MOST = 1.2  # in standard deviations of the noise: enough to remove it, and no more
NATS = 2.2  # what a face of boundary costs, where the evidence allows a likelihood's verdict


def balanced(contest: Contest) -> float:
    """Return a smoothness that removes the noise, and spares thin parts where there is little.

    If r is Gaussian in each region, a nat of evidence is noise^2 / margin in r. The boundary costs
    NATS of those, which vanishes on a clean image. Under heavy noise that would round off all shape,
    and the weight that denoises, about the noise itself, is used instead.
    """
    noise = contest.noise
    return noise * min(MOST, NATS * noise / max(contest.margin, 1e-30)) / contest.scale
