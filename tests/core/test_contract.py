"""Every model runs with every solver, in 2D and 3D, on every device."""

import json

import numpy as np
import pytest
from synthetic import ball, coloured, dice, noisy

import regio
from regio import Gaussian, Parzen
from regio.compute import to_host

MODELS = {
    "auto": "auto",
    "chan-vese": Gaussian(),
    "zhu-yuille": Gaussian(variance="separate"),
    "local-plane": Gaussian(window=10),
    "local-quadric": Gaussian(window=10, order=2),
    "brox-cremers": Gaussian(10, 0, "separate", exact_gradient=True),
    "yang": Gaussian("adaptive", 0, "separate"),
    "adaptive": Gaussian("adaptive"),
    "mory": Parzen(loss="l2"),
    "parzen": Parzen(),
    "local-mory": Parzen(window=10, loss="l2"),
    "adaptive-parzen": Parzen("adaptive"),
}
SCENES = {"grey": noisy((90, 110)), "volume": noisy((28, 36, 40)), "colour": coloured((80, 96))}


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("solver", ["primal-dual", "split", "level-set"])
@pytest.mark.parametrize("model", MODELS)
def test_contract(xp, model, solver, scene):
    if solver == "level-set" and xp is not np:
        pytest.skip("the level set runs on the CPU only")
    image, truth = SCENES[scene]
    init = ball(truth.shape, 0.4, 0.22)
    given, start = xp.asarray(image.copy()), xp.asarray(init.copy())
    result = regio.segment(given, init=start, model=MODELS[model], solver=solver)

    assert isinstance(result.mask, xp.ndarray) and isinstance(result.membership, xp.ndarray)
    mask, membership = to_host(result.mask), to_host(result.membership)
    assert mask.dtype == bool and mask.shape == membership.shape == truth.shape
    assert dice(mask, truth) > 0.97
    assert membership.min() >= 0 and membership.max() <= 1
    np.testing.assert_array_equal(mask, membership > 0.5)
    assert result.converged and not result.warnings
    assert len(result.energy) == result.num_iter and np.isfinite(result.energy).all()
    np.testing.assert_array_equal(to_host(given), image)
    np.testing.assert_array_equal(to_host(start), init)

    text = json.dumps(result.settings)
    assert '"auto"' not in text
    again = regio.segment(image, init=init, **json.loads(text))  # on the CPU, whatever the device
    assert dice(again.mask, mask) >= (1 if xp is np else 0.999)
