import numpy as np
import pytest

from regio import Geometry, InputError
from regio.export import mesh, write_mesh

trimesh = pytest.importorskip("trimesh", reason="needs regio[mesh]")


def ball(shape, centre, radius, spacing=(1, 1, 1)):
    offsets = (np.indices(shape).T - centre) * spacing
    return radius >= np.linalg.norm(offsets, axis=-1).T


def closed(surface):
    solid = trimesh.Trimesh(*surface)
    assert solid.is_watertight
    assert solid.is_winding_consistent
    assert solid.volume > 0
    return solid


def test_a_ball_is_round_and_keeps_its_volume():
    mask = ball((32, 32, 32), (15.3, 16, 15.6), 12)
    solid = closed(mesh(mask, world=False))
    radii = np.linalg.norm(solid.vertices - (15.3, 16, 15.6), axis=1)
    assert np.sqrt(np.mean((radii - 12) ** 2)) < 0.1
    assert solid.volume == pytest.approx(mask.sum(), rel=0.01)
    assert solid.area == pytest.approx(4 * np.pi * 12**2, rel=0.015)


@pytest.mark.parametrize("suffix", [".stl", ".ply", ".OBJ"])
@pytest.mark.parametrize("handedness", [1, -1])
def test_files_face_outward_in_world_coordinates(tmp_path, suffix, handedness):
    affine = np.array([[0, 0.8, 0.1, -90], [handedness * 0.7, 0, 0, 40], [0, 0, 2.0, 1200], [0, 0, 0, 1]])
    mask = ball((24, 28, 20), (10, 15, 9), 7)
    path = tmp_path / f"ball{suffix}"
    write_mesh(path, mask, geometry=Geometry(mask.shape, "XYZ", (0.7, 0.8, 2.0), "mm", affine))
    solid = trimesh.load_mesh(path)
    assert solid.is_volume
    assert solid.volume == pytest.approx(mask.sum() * 0.7 * 0.8 * 2, rel=0.02)
    np.testing.assert_allclose(solid.center_mass, (affine @ (10, 15, 9, 1))[:3], atol=0.05)
    assert b"SPACE=RAS" in path.read_bytes()[:120]


def test_a_stack_without_an_affine_is_scaled_and_ordered_xyz():
    mask = ball((12, 30, 40), (5, 14, 25), 4, spacing=(1, 0.4, 0.4))
    solid = closed(mesh(mask, geometry=Geometry(mask.shape, "ZYX", (1.0, 0.4, 0.4), "um")))
    np.testing.assert_allclose(solid.center_mass, (10, 5.6, 5), atol=0.05)


def test_an_object_cut_by_the_border_is_closed_flat_there():
    solid = closed(mesh(ball((10, 20, 20), (0, 10, 10), 8), world=False))
    assert solid.bounds[0, 0] == -0.5
    full = closed(mesh(np.ones((4, 5, 6), bool), world=False))
    np.testing.assert_array_equal(full.bounds, [[-0.5] * 3, [3.5, 4.5, 5.5]])


def test_a_voxel_a_thread_and_a_sheet_survive():
    mask = np.zeros((20, 20, 20), bool)
    mask[1, 1, 1] = mask[5, 5, 2:18] = mask[10, 2:18, 2:18] = True
    bodies = sorted(closed(mesh(mask, world=False)).split(), key=lambda body: body.volume)
    assert len(bodies) == 3
    assert all(body.extents.min() > 0.9 for body in bodies)


def test_a_cavity_faces_inward():
    mask = ball((30, 30, 30), 14.5, 12) & ~ball((30, 30, 30), 14.5, 7)
    assert closed(mesh(mask)).volume == pytest.approx(mask.sum(), rel=0.01)


@pytest.mark.parametrize("density", [0.1, 0.3, 0.5, 0.7, 0.9])
def test_noise_which_has_every_ambiguous_cell_is_closed(density):
    closed(mesh(np.random.default_rng(0).random((20, 20, 20)) < density))


@pytest.mark.parametrize("suffix", [".stl", ".ply", ".obj"])
def test_an_empty_mask_gives_an_empty_mesh(tmp_path, suffix):
    write_mesh(tmp_path / f"none{suffix}", np.zeros((4, 4, 4), bool))
    assert trimesh.load(tmp_path / f"none{suffix}").is_empty


def test_an_image_or_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="needs a volume"):
        mesh(np.ones((1, 5, 5), bool))
    with pytest.raises(InputError, match=r"\.stl, \.ply, \.obj"):
        write_mesh(tmp_path / "a.vtk", np.ones((5, 5, 5), bool))
