import errno
import os
from dataclasses import replace
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as Pillow

from regio import Geometry, Image, InputError
from regio.io import atomic, check_writable, ome_zarr, read, read_mask, read_membership, write

PLACED = ["a.tif", "a.ome.tif", "a.nii", "A.NII.GZ", "a.nrrd", "a.zarr"]


@pytest.fixture
def scan(tmp_path, volume, oblique):
    nib.save(nib.Nifti1Image(volume, oblique), tmp_path / "scan.nii")
    return read(tmp_path / "scan.nii")


@pytest.mark.parametrize("name", PLACED)
def test_through_any_format_and_back_to_nifti(tmp_path, scan, name):
    mask = scan.array % 7 == 1
    write(tmp_path / name, SimpleNamespace(mask=mask, geometry=scan.geometry))
    write(tmp_path / "back.nii", read(tmp_path / name))
    back = nib.load(tmp_path / "back.nii")
    assert_array_equal(back.get_fdata() > 0, mask)
    assert_allclose(back.affine, scan.affine, atol=1e-5)
    assert back.header.get_xyzt_units()[0] == "mm"


@pytest.mark.parametrize("name", [*PLACED, "a.npy", "a.png"])
@pytest.mark.parametrize("shape", [(6, 40), (1, 6, 40), (6, 40, 1)])
@pytest.mark.parametrize("axes", ["XYZ", "ZYX"])
def test_planes_come_back(tmp_path, volume, oblique, name, shape, axes):
    axes = axes if len(shape) == 3 else axes.replace("Z", "")
    geometry = Geometry(shape, axes, (0.5, 0.75, 2.0)[: len(shape)], "um", oblique)
    membership = volume.reshape(shape) / volume.max()
    write(tmp_path / name, membership, geometry)
    assert_allclose(read_membership(tmp_path / name, geometry), membership, atol=1 / 255)


@pytest.mark.parametrize("name", PLACED)
@pytest.mark.parametrize("rgb", [False, True])
@pytest.mark.parametrize("spacing", [None, (3.0, 2.0, 0.5)])
def test_channels_and_unitless_spacing_come_back(tmp_path, volume, name, rgb, spacing):
    array = np.stack([volume, volume + 1, volume + 2]).astype(np.uint8)
    write(tmp_path / name, Image(array, "CZYX", 0, spacing, rgb=rgb))
    image = read(tmp_path / name)
    assert_array_equal(image.array.transpose([image.axes.index(axis) for axis in "CZYX"]), array)
    assert (image.rgb, image.units) == (rgb, None)
    assert image.spacing == (spacing and spacing[:: 1 if image.axes.find("Z") < image.axes.find("X") else -1])


@pytest.mark.parametrize("name", ["a.tif", "a.nii", "a.nrrd", "a.zarr", "a.npy"])
def test_large_labels_are_kept(tmp_path, volume, name):
    labels = volume.astype(np.int64) * 1000
    write(tmp_path / name, labels)
    image = read(tmp_path / name)
    assert_array_equal(image.array.T if image.axes == "XYZ" else image.array, labels)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
@pytest.mark.parametrize("ndim", [2, 3])
def test_itk_agrees_on_a_grid_with_no_orientation(tmp_path, volume, name, ndim):
    sitk = pytest.importorskip("SimpleITK")
    mask = (volume if ndim == 3 else volume[0]) % 7 == 1
    write(tmp_path / name, mask, Geometry(mask.shape, "ZYX"[-ndim:], (3.0, 2.0, 0.5)[-ndim:], "mm"))
    stored = sitk.ReadImage(tmp_path / name)
    assert_array_equal(sitk.GetArrayFromImage(stored), mask)
    assert_allclose(stored.GetSpacing(), (0.5, 2.0, 3.0)[:ndim])


def test_nifti_has_no_nanometres(tmp_path, volume):
    write(tmp_path / "a.nii", volume, Geometry(volume.shape, "ZYX", (500.0, 250.0, 125.0), "nm"))
    header = nib.load(tmp_path / "a.nii").header
    assert (header.get_zooms(), header.get_xyzt_units()[0]) == ((0.125, 0.25, 0.5), "micron")


def test_nifti_keeps_both_orientation_records(tmp_path, volume, oblique):
    stored = nib.Nifti1Image(volume, None)
    stored.set_qform(np.diag([0.5, 0.75, 2, 1]), "scanner")
    stored.set_sform(oblique, "mni")
    nib.save(stored, tmp_path / "scan.nii")
    write(tmp_path / "a.nii", volume > 9, read(tmp_path / "scan.nii").geometry)
    header = nib.load(tmp_path / "a.nii").header
    assert_allclose(header.get_qform(), stored.get_qform())
    assert_allclose(header.get_sform(), oblique, atol=1e-6)
    assert (header["qform_code"], header["sform_code"]) == (1, 4)


def test_three_slices_are_not_colour(tmp_path, volume):
    write(tmp_path / "a.tif", volume[:3, :, :3] > 9)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert (tiff.series[0].axes, tiff.pages.first.samplesperpixel) == ("ZYX", 1)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_rgba(tmp_path, volume, name):
    rgba = volume[..., :4].astype(np.uint8)
    write(tmp_path / name, rgba, Geometry((5, 6), "YX"))
    with Pillow.open(tmp_path / name) as picture:
        assert picture.mode == "RGBA"
        assert_array_equal(picture, rgba)


def test_gpu_arrays_are_fetched(tmp_path, volume):
    write(tmp_path / "a.npy", SimpleNamespace(get=lambda: volume > 9))
    assert_array_equal(np.load(tmp_path / "a.npy"), volume > 9)


def test_zarr_is_a_multiscale_label_image(tmp_path):
    mask = np.random.default_rng(0).random((4, 30, 1100)) < 0.5
    write(tmp_path / "a.zarr", mask, Geometry(mask.shape, "ZYX", (4.0, 1.0, 1.0), "um"))
    group = zarr.open_group(tmp_path / "a.zarr", mode="r")
    datasets = group.attrs["multiscales"][0]["datasets"]
    scales = [level["coordinateTransformations"][0]["scale"] for level in datasets]
    assert scales == [[4, 1, 1], [4, 2, 2], [4, 4, 4], [8, 8, 8]]
    assert_array_equal(group["3"], mask[::2, ::8, ::8])
    pytest.importorskip("ome_zarr_models.v04").ImageLabel.from_zarr(group)


def test_unfinished_pyramid_is_refused(tmp_path):
    geometry = Geometry((4, 5), "YX")
    (level,) = ome_zarr.create_pyramid(tmp_path / "a.zarr", geometry, np.uint8)
    level[:] = 1
    with pytest.raises(InputError, match="incomplete"):
        read(tmp_path / "a.zarr")
    ome_zarr.finish_pyramid(tmp_path / "a.zarr", geometry)
    assert read_mask(tmp_path / "a.zarr", geometry).all()


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("a.png", "mask", "3D"),
        ("a.jpg", "mask", "lossy"),
        ("a.xyz", "mask", "no known"),
        ("a.dcm", "mask", "DICOM"),
        ("a.nii", "rgba", "transparency"),
        ("scan.nii", "mask", "input"),
        ("scan.nii/a.nii", "mask", "input"),
    ],
)
def test_refusals_come_before_the_work(tmp_path, scan, name, kind, cause):
    with pytest.raises(InputError, match=cause):
        check_writable(tmp_path / name, scan.geometry, kind)


def test_wrong_grid_is_refused(tmp_path, scan):
    with pytest.raises(InputError, match="grid"):
        write(tmp_path / "a.nii", scan.array, replace(scan.geometry, shape=(8, 6, 5)))


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_input_is_safe_under_another_name(tmp_path, scan, link):
    link(tmp_path / "scan.nii", tmp_path / "other.nii")
    with pytest.raises(InputError, match="input"):
        write(tmp_path / "other.nii", scan)


def test_source_folders_and_other_folders_are_safe(tmp_path, volume):
    for z, plane in enumerate(volume):
        write(tmp_path / "slices" / f"{z}.png", plane)
    with pytest.raises(InputError, match="input"):
        write(tmp_path / "slices" / "mask.tif", read(tmp_path / "slices"))
    with pytest.raises(InputError, match="folder"):
        write((tmp_path / "slices").rename(tmp_path / "slices.zarr"), volume)
    assert_array_equal(read(tmp_path / "slices.zarr").array, volume)


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
@pytest.mark.parametrize(
    ("fault", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "Full"), InputError)]
)
def test_interrupted_write_leaves_the_old_output(tmp_path, volume, name, fault, seen):
    write(tmp_path / name, volume + 1)
    write(tmp_path / name, volume)
    with pytest.raises(seen), atomic(tmp_path / name) as draft:
        write(draft, volume + 2)
        raise fault
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert_array_equal(read(tmp_path / name).array, volume)


def test_outputs_have_normal_permissions(tmp_path, volume):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    for name, normal in (("a.tif", "file"), ("a.zarr", "folder")):
        write(tmp_path / name, volume)
        assert (tmp_path / name).stat().st_mode == (tmp_path / normal).stat().st_mode
