"""What docs/architecture.md promises: the layout, and that a model, solver or feature is one class."""

import ast
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import dask
import numpy as np
import pytest
from scipy import ndimage
from synthetic import ball, coloured, dice, noisy, phases, shaded

import regio
from regio import Gaussian, InputError, Parzen
from regio.core.configuration import Positive
from regio.core.feature_image import FeatureImage
from regio.models import Model
from regio.solvers import FIXED, Outcome, Solver
from regio.terms import Features, Lab, Raw

SOURCE = Path(regio.__file__).parent


@dataclass(frozen=True)
class Medians(Model):
    def fit(self, features, labels, count):
        return {"medians": np.array([np.median(features.values[0][labels == k + 1]) for k in range(count)])}

    def cost(self, features, parameters):
        return abs(features.values[0] - parameters["medians"][:, None, None, None])


@dataclass(frozen=True)
class Blurring(Solver):
    def start(self, mask, spacing, edges):
        return BlurringState()


class BlurringState:
    def solve(self, cost, smoothness):
        free = np.where(abs(cost) < FIXED, cost, 0)
        inside = np.where(abs(cost) < FIXED, ndimage.gaussian_filter(free, 2), cost) < 0
        self.membership = inside.astype(np.float32)
        return Outcome(float(free[inside].sum()), True)


@dataclass(frozen=True)
class Grain(Features):
    sigma: Positive = 2.0

    def halo(self, spacing):
        return (0, round(4 * self.sigma), round(4 * self.sigma))

    def channels(self, image):
        return ndimage.gaussian_filter(abs(image.values), (0, 0, self.sigma, self.sigma))


SHAPE = (420, 440)
TRUTH = ball(SHAPE)
GRAINY = np.random.default_rng(0).normal(0, 1 + 2 * TRUTH)
EXTENSIONS = {
    "model": (noisy(SHAPE)[0], {"model": Medians()}),
    "solver": (noisy(SHAPE)[0], {"model": Gaussian(), "solver": Blurring()}),
    "features": (GRAINY, {"model": Gaussian(), "features": Grain(2.5)}),
}


def test_few_modules_lie_at_the_root_and_no_two_classes_share_a_name():
    assert len({path.stem for path in SOURCE.glob("*.py")} - {"__init__"}) <= 6
    modules = (ast.parse(path.read_bytes()).body for path in SOURCE.rglob("*.py"))
    names = Counter(node.name for body in modules for node in body if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1 and not name.startswith("_")]


@pytest.mark.usefixtures("no_stray_computing")
@pytest.mark.parametrize("kind", EXTENSIONS)
def test_an_extension_runs_in_memory_in_chunks_and_from_saved_settings(kind):
    import dask.array as da

    image, arguments = EXTENSIONS[kind]
    result = regio.segment(image, **arguments)
    assert dice(result.mask, noisy(SHAPE)[1] if kind != "features" else TRUTH) > 0.97
    again = regio.segment(image, **json.loads(json.dumps(result.settings)))
    np.testing.assert_array_equal(again.mask, result.mask)
    with dask.config.set({"regio.block-voxels": 2**17}):
        assert dice(regio.segment(da.from_array(image, 100), **arguments).mask.compute(), result.mask) > 0.999


@pytest.mark.parametrize("prompt", [{}, {"box": np.s_[40:380, 40:400]}])
def test_features_of_ones_own_serve_the_automatic_methods(prompt):
    assert dice(regio.segment(GRAINY, features=Grain(), **prompt).mask, TRUTH) > 0.95


def test_a_model_with_fit_and_cost_partitions():
    image, truth = phases((90, 100), noise=0.2)
    assert np.mean(regio.partition(image, 3, model=Medians()).regions == truth) > 0.97


def test_an_extensions_fields_are_checked_by_their_types():
    with pytest.raises(InputError, match=r"`sigma` is -1\. Use a number above 0"):
        Grain(-1)


@pytest.mark.parametrize("model", [Gaussian(), Gaussian(9), Parzen(), Parzen(9)])
@pytest.mark.parametrize("kind", [Raw(), Lab()])
def test_saved_parameters_hold_on_an_image_that_is_scaled_otherwise(tmp_path, model, kind):
    image, truth = coloured((80, 96)) if kind.is_lab else shaded((80, 96))
    values = np.moveaxis(np.atleast_3d(image), -1, 0)[:, None]
    features = kind.of(FeatureImage(values))
    model = model.resolved(features)
    parameters = model.fit(features, truth[None] + np.uint8(1), 2)
    np.savez(tmp_path / "parameters.npz", **parameters)

    other = values.copy()
    other[..., 60:, :] = np.reshape([0, 0, 255], (3, 1, 1, 1)) if kind.is_lab else 9
    rescaled = kind.of(FeatureImage(other))
    assert rescaled.units[0] > 1.05 * features.units[0]
    found = model.cost(rescaled, dict(np.load(tmp_path / "parameters.npz")))[..., :60, :]
    expected = model.cost(features, parameters)[..., :60, :]
    assert np.quantile(abs(found - expected), 0.999) < 1e-3 * expected.std()
