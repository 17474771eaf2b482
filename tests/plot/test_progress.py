"""The convergence plot shows the run's own numbers."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import regio

Y, X = np.indices((48, 48))
IMAGE = np.random.default_rng(0).normal(np.hypot(Y - 24, X - 24) < 14, 0.3)
RUN = {"init": X < 20, "model": regio.Gaussian(), "search": {"type": "CoarseToFine"}}


def test_a_result_gives_its_energy():
    result = regio.segment(IMAGE, **RUN)
    (panel,) = regio.plot.convergence(result, Figure()).axes
    assert tuple(panel.lines[0].get_ydata()) == result.energy
    assert panel.get_title() == f"converged at update {result.num_iter}"


def test_steps_also_give_the_share_that_changed():
    steps = list(regio.iterate(IMAGE, **RUN))[:-1]
    energy, changed = regio.plot.convergence(iter(steps), Figure()).axes
    assert list(changed.lines[0].get_ydata()) == [step.changed for step in steps]
    assert energy.get_title().startswith("unfinished")


def test_spent_steps_and_too_few_axes_are_refused():
    with pytest.raises(regio.InputError, match="no steps"):
        regio.plot.convergence(iter(()))
    with pytest.raises(regio.InputError, match="2 panels"):
        regio.plot.convergence(regio.iterate(IMAGE, **RUN), Figure().subplots())
