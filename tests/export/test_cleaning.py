import numpy as np
import pytest
import trimesh

from regio import Geometry, InputError
from regio.export import clean_up, mesh

GRID = Geometry((21, 60, 90), "ZYX", (2.0, 0.5, 0.5), "mm")


def ball(centre, radius):
    return (
        np.linalg.norm(np.moveaxis(np.indices(GRID.shape), 0, -1) * GRID.spacing - centre, axis=-1) <= radius
    )


def test_margins_are_physical():
    point = ball((20, 15, 15), 0)
    grown = clean_up(point, grow="6mm", geometry=GRID) > 0
    np.testing.assert_array_equal(grown, ball((20, 15, 15), 6))
    np.testing.assert_array_equal(clean_up(point, grow=12, geometry=GRID) > 0, grown)
    np.testing.assert_array_equal(clean_up(grown, shrink="0.6cm", geometry=GRID) > 0, point)
    with pytest.raises(InputError, match="spacing"):
        clean_up(point, grow="6mm")


def test_shrinking_frees_the_largest_object_from_a_leak():
    organ, other = ball((20, 15, 12), 10), ball((20, 15, 35), 6)
    mask = organ | other
    mask[10, 28:32, 24:70] = True
    kept = clean_up(mask, shrink="2mm", keep_largest=1, grow="2mm", geometry=GRID) > 0
    assert not kept[other].any() and kept[organ].mean() > 0.95


def test_growing_objects_stop_where_they_meet():
    mask = np.zeros((5, 12), bool)
    mask[2, [2, 7]] = True
    assert clean_up(mask, grow=3)[2].tolist() == [1] * 5 + [2] * 6 + [0]


def test_a_tube_is_filled_in_axial_slices_wherever_those_lie_in_the_array():
    tube = np.zeros((9, 9, 9), bool)
    tube[:, 2:7, 2:7] = True
    whole, tube[:, 3:6, 3:6] = tube.copy(), False
    np.testing.assert_array_equal(clean_up(tube, fill_slices=True) > 0, whole)
    coronal = Geometry(tube.shape, "ZYX", (1.0,) * 3, "mm", np.eye(4)[:, [1, 2, 0, 3]])
    filled = clean_up(tube.swapaxes(0, 1), fill_slices=True, geometry=coronal)
    np.testing.assert_array_equal(filled > 0, whole.swapaxes(0, 1))


def test_a_decimated_mesh_keeps_its_shape():
    mask = ball((20, 15, 20), 12)
    fine, coarse = (trimesh.Trimesh(*mesh(mask, geometry=GRID, max_faces=n)) for n in (None, 500))
    assert len(coarse.faces) <= 500 < len(fine.faces) / 10
    assert coarse.is_watertight and coarse.volume == pytest.approx(fine.volume, rel=0.03)
