from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from regio.cli import main


@dataclass
class Ran:
    status: int
    out: str
    err: str

    def assert_refused(self, *words):
        lines = [line for line in self.err.splitlines() if not line.startswith("Compiling")]
        assert self.status != 0
        assert len(lines) == 1 and lines[0].startswith("Error: "), self.err
        assert all(word in lines[0] for word in words), self.err


@pytest.fixture
def regio(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder; a string is split at its spaces, further arguments are not."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        status = main([*line.split(), *more])
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture
def discs(tmp_path):
    """Save an image of two bright discs, centred at (24, 20) and (24, 56), and return its truth."""

    def save(name="in.png", radius=10):
        rows, columns = np.indices((48, 80))
        truth = np.hypot(rows - 24, np.minimum(abs(columns - 20), abs(columns - 56))) <= radius
        values = np.random.default_rng(0).normal(50 + 140 * truth, 5)
        path = Path(tmp_path, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(values.astype(np.uint8)).save(path)
        return truth

    return save


@pytest.fixture
def matches():
    """Return whether a mask file agrees with the truth, but for a few pixels of boundary."""

    def compare(path, truth):
        with PIL.Image.open(path) as picture:
            return ((np.asarray(picture) > 0) != truth).sum() <= 0.05 * truth.sum()

    return compare
