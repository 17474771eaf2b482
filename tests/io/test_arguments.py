import subprocess
import sys

import numpy as np
import pytest

from regio import InputError
from regio.pipeline.inputs import Layout, checked_roi


@pytest.mark.parametrize(
    ("box", "pairs"),
    [
        ([(-11, 110), (30, 190)], ((0, 110), (30, 160))),
        (np.s_[-11:115, -200:9], ((0, 115), (0, 9))),
        (np.s_[10:-10, -50:], ((10, 110), (110, 160))),
    ],
)
def test_a_box_that_starts_before_the_image_is_clipped(box, pairs):
    assert Layout((120, 160)).box(box) == pairs


def test_a_box_that_ends_before_the_image_misses_it():
    with pytest.raises(InputError, match="misses"):
        Layout((120, 160)).box([(-11, 0), (0, 9)])


def test_a_roi_of_labels_needs_a_zero():
    assert checked_roi(np.array([0, 1, 2])).tolist() == [False, True, True]
    assert checked_roi(np.full(3, 255)).all()
    with pytest.raises(InputError, match="no zeros"):
        checked_roi(np.array([1, 2, 2]))


def test_the_manuals_modules_are_there_after_a_plain_import():
    script = "import regio; regio.io.read_seeds, regio.report.save_settings"
    subprocess.run([sys.executable, "-c", script], check=True)
