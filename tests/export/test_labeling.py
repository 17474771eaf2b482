import numpy as np
import pytest

from regio import Geometry
from regio.export import label_parts


def blob(shape, centre, radii):
    return np.linalg.norm((np.indices(shape).T - centre) / radii, axis=-1).T <= 1


@pytest.mark.parametrize("radius", [7, 15, 60])
def test_touching_discs_are_split_at_any_size(radius):
    shape = (5 * radius, 6 * radius)
    centres = np.array([(1.5, 1.5), (2.2, 3.0), (3.3, 4.3)]) * radius
    discs = [blob(shape, centre, radius) for centre in centres]
    mask = np.any(discs, axis=0)
    labels = label_parts(mask, split=True)
    assert label_parts(mask).max() == 1
    assert labels.max() == 3
    np.testing.assert_array_equal(labels > 0, mask)
    for centre, disc in zip(centres.astype(int), discs, strict=True):
        assert (labels[disc] == labels[tuple(centre)]).mean() > 0.85


def test_elongated_and_thin_parts_stay_whole():
    rows, columns = np.indices((120, 200))
    along, across = (columns - 80) * 0.9 + (rows - 50) * 0.44, (rows - 50) * 0.9 - (columns - 80) * 0.44
    mask = (along / 60) ** 2 + (across / 12) ** 2 <= 1
    mask[np.arange(10, 50), np.arange(150, 190)] = mask[110, 5] = True
    np.testing.assert_array_equal(label_parts(mask, split=True).max(), label_parts(mask).max())


def test_round_means_round_in_physical_space():
    # Two balls on top of each other, a few thick slices each, look like one flat disc by index.
    shape, radii = (14, 40, 40), (3.2, 16, 16)
    mask = blob(shape, (4, 20, 20), radii) | blob(shape, (9, 20, 20), radii)
    labels = label_parts(mask, split=True, geometry=Geometry(shape, "ZYX", (5.0, 1.0, 1.0)))
    assert labels.max() == 2
    assert labels[4, 20, 20] != labels[9, 20, 20]


@pytest.mark.parametrize("value", [False, True])
def test_empty_and_full_masks(value):
    np.testing.assert_array_equal(label_parts(np.full((4, 5), value), split=True), int(value))
