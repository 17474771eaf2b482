"""NIfTI, NRRD, Zarr, npy and folders of slices."""

import nibabel as nib
import nrrd
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as Pillow

from regio import InputError
from regio.io import describe, read

LPS = np.diag([-1, -1, 1, 1])


def test_nifti_scaling_units_and_frames(tmp_path, volume, oblique):
    stored = nib.Nifti1Image(np.stack([volume, volume + 1], axis=-1), oblique)
    stored.header.set_slope_inter(-0.5, 10)
    stored.header.set_xyzt_units("micron")
    nib.save(stored, tmp_path / "a.nii.gz")
    assert describe(tmp_path / "a.nii.gz").frames == 2
    image = read(tmp_path / "a.nii.gz", frame=1)
    assert_array_equal(image.array, 10 - 0.5 * (volume + 1))
    assert_allclose(image.affine, oblique, atol=1e-6)
    assert_allclose(image.spacing, (0.5, 0.75, 2), atol=1e-6)
    assert (image.axes, image.units) == ("XYZ", "um")


def test_spacing_option_rescales_the_affine(tmp_path, volume, oblique):
    nib.save(nib.Nifti1Pair(volume, oblique), tmp_path / "a.img")
    image = read(tmp_path / "a.hdr", spacing=(1, 1.5, 2))
    assert_allclose(image.affine, oblique * [2, 2, 1, 1], atol=1e-6)
    assert describe(tmp_path / "a.img").orientation == "RAS"


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.npy"])
def test_truncated_volume_is_refused(tmp_path, name):
    noise, path = np.random.default_rng(0).random((9, 9, 9)), tmp_path / name
    if name == "a.nrrd":
        nrrd.write(str(path), noise)
    elif name == "a.npy":
        np.save(path, noise)
    else:
        nib.save(nib.Nifti1Image(noise, np.eye(4)), path)
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(InputError, match="truncated"):
        read(path)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr", "a.nii"])
def test_vector_volume_from_itk(tmp_path, volume, oblique, name):
    sitk = pytest.importorskip("SimpleITK")
    channels = np.stack([volume, 2 * volume], axis=-1)
    stored = sitk.GetImageFromArray(channels, isVector=True)
    stored.SetSpacing((0.5, 0.75, 2))
    stored.SetDirection((oblique[:3, :3] / stored.GetSpacing()).ravel())
    stored.SetOrigin(oblique[:3, 3])
    sitk.WriteImage(stored, tmp_path / name)
    image = read(tmp_path / name)
    assert_array_equal(np.moveaxis(image.array, image.channel_axis, 0), channels.T)
    assert_allclose(image.affine, LPS @ oblique, atol=1e-5)


def test_nrrd_in_ras_and_nrrd_with_bare_spacings(tmp_path, volume, oblique):
    placed = {"space": "RAS", "space directions": oblique[:3, :3].T, "space origin": oblique[:3, 3]}
    nrrd.write(str(tmp_path / "a.nrrd"), volume, placed)
    assert_allclose(read(tmp_path / "a.nrrd").affine, oblique)
    nrrd.write(str(tmp_path / "a.nrrd"), volume, {"spacings": [1, 2, 3], "units": ["microns"] * 3})
    image = read(tmp_path / "a.nrrd")
    assert (image.spacing, image.units, image.affine) == ((1, 2, 3), "um", None)


def test_ome_zarr_05_composes_its_transformations(tmp_path, volume):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w").create_group("0")
    group.create_array("s0", data=volume[None])
    steps = [
        {"type": "scale", "scale": [1, 3, 2, 1]},
        {"type": "translation", "translation": [0, 30, 20, 10]},
    ]
    multiscale = {
        "axes": [{"name": "c", "type": "channel"}]
        + [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"],
        "datasets": [{"path": "s0", "coordinateTransformations": steps}],
        "coordinateTransformations": [{"type": "scale", "scale": [1, 2, 2, 2]}],
    }
    group.attrs["ome"] = {"version": "0.5", "multiscales": [multiscale]}
    image = read(tmp_path / "a.zarr")
    assert_array_equal(image.array, volume)
    assert (image.axes, image.spacing, image.units) == ("ZYX", (6, 4, 2), "nm")
    assert_allclose(image.affine @ [1, 1, 1, 1], [22, 44, 66, 1])


def test_plain_zarr_is_zyx_and_a_group_has_series(tmp_path, volume):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    group.create_array("raw", data=volume.astype(np.uint8))
    assert read(tmp_path / "a.zarr").axes == "ZYX"
    group.create_array("truth", data=volume)
    with pytest.raises(InputError, match="2 series"):
        read(tmp_path / "a.zarr")
    assert_array_equal(read(tmp_path / "a.zarr", series="truth").array, volume)


def test_npy_with_a_short_last_axis(tmp_path, volume):
    path = tmp_path / "a.npy"
    np.save(path, volume[..., :3])
    with pytest.raises(InputError, match=r"--axes.*--channel"):
        read(path)
    assert read(path, spacing=(1, 1, 1)).axes == "ZYX"
    assert read(path, spacing=(1, 1)).axes == "YXC"
    assert_array_equal(read(path, channel=2).array, volume[..., 2])
    np.save(path, volume[..., :4].astype(np.uint8))
    assert read(path).rgb
    assert read(path).array.shape == (5, 6, 3)


@pytest.mark.parametrize(
    "names",
    [
        ["8", "9", "10", "11", "12"],
        ["s2_0", "s2_5", "s2_10", "s2_15", "s2_20"],
        ["z0.75", "z1.0", "z1.25", "z1.5", "z1.75"],
        ["v1.8", "v1.9", "v1.10", "v1.11", "v1.12"],
        ["a", "b", "c", "d", "e"],
    ],
)
def test_slices_are_sorted_by_number(tmp_path, volume, names):
    for name, plane in zip(names, volume, strict=True):
        Pillow.fromarray(plane).save(tmp_path / f"{name}.png")
    (tmp_path / "scan.log").write_text("settings")
    (tmp_path / "._8.png").write_bytes(b"\0")
    assert_array_equal(read(tmp_path).array, volume)


def test_folder_with_a_preview_two_channels_and_a_gap(tmp_path, volume):
    tifffile.imwrite(tmp_path / "preview.tif", volume[0, :2])
    for z, c in np.ndindex(5, 2):
        tifffile.imwrite(tmp_path / f"z{z}_c{c}.tif", volume[z] + c)
    with pytest.raises(InputError, match="2 series"):
        read(tmp_path)
    image = read(tmp_path, series=1)
    assert_array_equal(image.array, volume + 1)
    assert "preview.tif" in image.source.notes[0]
    (tmp_path / "z2_c1.tif").unlink()
    with pytest.raises(InputError, match=r"missing.*z1_c1.*z3_c1"):
        read(tmp_path, series=1)


def test_slices_of_different_sizes_are_refused(tmp_path, volume):
    tifffile.imwrite(tmp_path / "1.tif", volume[0])
    tifffile.imwrite(tmp_path / "2.tif", volume[0].T)
    with pytest.raises(InputError, match="differ"):
        read(tmp_path)
