import numpy as np
import PIL.Image
import pytest

from regio import InputError
from regio.export import cutout, cutouts, write_cutout

FRONT, BACK = np.array([220, 60, 40]), np.array([20, 200, 60])


@pytest.fixture
def scene():
    """A blurred red disc on green, and its true opacity."""
    radius = np.linalg.norm(np.indices((90, 120)).T - (45, 60), axis=-1).T
    alpha = np.clip((30 - radius) / 4 + 0.5, 0, 1)
    photo = alpha[..., None] * FRONT + (1 - alpha[..., None]) * BACK
    photo += np.random.default_rng(0).normal(0, 2, photo.shape)
    return photo.round().astype(np.uint8), alpha, radius


@pytest.mark.parametrize("mask_error", [0, 1, -1])
def test_opacity_follows_the_image_and_not_the_mask(scene, mask_error):
    photo, alpha, radius = scene
    rgba = cutout(photo, radius < 30 + mask_error)
    edge = abs(radius - 30) < 4
    assert np.abs(rgba[..., 3] / 255 - alpha)[edge].mean() < 0.03


def test_no_background_is_left_in_the_edge_or_hidden_behind_it(scene):
    photo, alpha, radius = scene
    rgba = cutout(photo, alpha > 0.5)
    assert np.abs(rgba[rgba[..., 3] > 0][:, :3] - FRONT).max() < 25
    np.testing.assert_array_equal(rgba[radius < 24][:, :3], photo[radius < 24])
    assert not rgba[radius > 35].any()


def test_tiles_leave_no_seams(scene, monkeypatch):
    photo, alpha, _ = scene
    whole = cutout(photo, alpha > 0.5)
    monkeypatch.setattr(cutouts, "TILE", 25)
    np.testing.assert_allclose(cutout(photo, alpha > 0.5).astype(int), whole, atol=1)


def test_a_thin_stroke_stays_opaque():
    page = np.full((30, 30), 230, np.uint8)
    page[15, 3:27] = 30
    rgba = cutout(page, page < 100)
    np.testing.assert_array_equal(rgba[..., 3], (page < 100) * 255)
    assert rgba[15, 10].tolist() == [30, 30, 30, 255]


def test_without_contrast_the_mask_decides(scene):
    mask = scene[1] > 0.5
    np.testing.assert_array_equal(cutout(np.full(mask.shape, 7.0), mask)[..., 3] > 127, mask)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
def test_files_keep_the_opacity(tmp_path, scene, suffix):
    photo, alpha, _ = scene
    write_cutout(tmp_path / f"a{suffix}", photo, alpha > 0.5)
    with PIL.Image.open(tmp_path / f"a{suffix}") as picture:
        np.testing.assert_array_equal(picture.getchannel("A"), cutout(photo, alpha > 0.5)[..., 3])


def test_a_volume_is_refused():
    with pytest.raises(InputError, match="2D"):
        cutout(np.zeros((5, 6, 7)), np.zeros((5, 6, 7), bool))
