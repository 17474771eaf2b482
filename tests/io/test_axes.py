"""Axes that a file does not name, or names wrongly."""

import nibabel as nib
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as Pillow

from regio import Geometry, InputError
from regio.io import describe, read, read_mask, write


def save_files(path, planes, stem="img"):
    for number, plane in enumerate(planes):
        write(path / f"{stem}{number:02}.png", plane)


STACKS = {
    "pages.tif": lambda path, a: tifffile.imwrite(path, a, metadata=None),
    "shaped.tif": lambda path, a: tifffile.imwrite(path, a, compression="zlib"),
    "imagej.tif": lambda path, a: tifffile.imwrite(
        path, a, description=f"ImageJ=1.54f\nimages={len(a)}\nslices={len(a)}\n", metadata=None
    ),
    "a.npy": np.save,
    "a.zarr": zarr.save_array,
    "folder": save_files,
}


@pytest.mark.parametrize("name", STACKS)
def test_unnamed_planes_are_what_the_user_says(tmp_path, volume, name):
    STACKS[name](path := tmp_path / name, volume)
    assert read(path).axes == "ZYX"
    assert describe(path, frame=0).frames == 5
    assert_array_equal(read(path, frame=3).array, volume[3])
    assert_array_equal(read(path, axes="tyx", frame=3).array, volume[3])
    assert_array_equal(read(path, axes="CYX", channel=2).array, volume[2])
    assert read(path, axes="CYX").channel_axis == 0
    assert read(path, axes="XYZ").axes == "XYZ"
    assert read(path, frame=0, spacing=(2, 1, 1)).axes == "ZYX"
    assert read(path, axes="ZYX").source.notes == ()


@pytest.mark.parametrize("name", ["pages.tif", "shaped.tif", "imagej.tif", "folder"])
def test_joining_pages_is_not_silent(tmp_path, volume, name):
    STACKS[name](tmp_path / name, volume)
    (note,) = read(tmp_path / name).source.notes
    assert "one volume" in note and "--frame all" in note


def save_pages(path, planes, **options):
    first, *rest = map(Pillow.fromarray, planes)
    first.save(path, save_all=True, append_images=rest, **options)


SEPARATE = {
    "scanned.tif": lambda path, a: save_pages(path, a, dpi=(300, 300)),
    "fax.tif": lambda path, a: save_pages(path, a > 0, compression="group4"),
    "numbered.tif": lambda path, a: tifffile.imwrite(path, a, subfiletype=2, metadata=None),
    "movie.tif": lambda path, a: tifffile.imwrite(
        path, a, description="ImageJ=1.54f\nimages=5\nslices=5\nfinterval=2\n", metadata=None
    ),
    "frames": lambda path, a: save_files(path, a, "wellA1_frame_"),
    "times": lambda path, a: save_files(path, a, "embryoT"),
    "pages": lambda path, a: save_files(path, a, "Page "),
}


@pytest.mark.parametrize("name", SEPARATE)
def test_documents_and_movies_are_not_joined(tmp_path, volume, name):
    SEPARATE[name](path := tmp_path / name, volume % 3)
    with pytest.raises(InputError, match=r"5 frames.*--frame.*--axes"):
        read(path)
    assert_array_equal(read(path, frame=1).array > 0, volume[1] % 3 > 0)
    assert_array_equal(read(path, axes="ZYX").array > 0, volume % 3 > 0)
    assert_array_equal(read_mask(path, Geometry(volume.shape, "ZYX")), volume % 3 > 0)


def test_a_volume_from_itk_is_no_document(tmp_path, volume):
    sitk = pytest.importorskip("SimpleITK")
    sitk.WriteImage(sitk.GetImageFromArray(volume), tmp_path / "a.tif")
    assert read(tmp_path / "a.tif").axes == "ZYX"


def test_named_slices_stay_a_volume_when_a_frame_is_asked_for(tmp_path, volume):
    write(tmp_path / "a.tif", volume)
    assert read(tmp_path / "a.tif", frame=0).axes == "ZYX"


@pytest.mark.parametrize("name", ["a.npy", "a.zarr"])
@pytest.mark.parametrize(
    ("shape", "dtype", "options", "axes", "rgb"),
    [
        ((6, 8, 3), "u1", {}, "YXC", True),
        ((6, 8, 4), "u1", {}, "YXC", True),
        ((5, 6, 8, 3), "u1", {}, "ZYXC", True),
        ((5, 6, 8, 3), "u1", {"frame": 1}, "YXC", True),
        ((3, 6, 8), "u1", {"axes": "CYX"}, "CYX", True),
        ((3, 6, 8), "u2", {"channel": 1}, "YX", False),
        ((6, 8, 3), "u1", {"axes": "ZYX"}, "ZYX", False),
        ((1, 2, 5, 6, 8), "u2", {}, "CZYX", False),
        ((5, 2, 6, 8), "u2", {"axes": "ZCYX"}, "ZCYX", False),
    ],
)
def test_bare_arrays(tmp_path, name, shape, dtype, options, axes, rgb):
    STACKS[name](tmp_path / name, np.ones(shape, dtype))
    image = read(tmp_path / name, **options)
    assert (image.axes, image.rgb) == (axes, rgb)
    assert image.geometry.shape[-2:] == (6, 8) or axes == "ZYX"


@pytest.mark.parametrize("name", ["a.npy", "a.zarr"])
@pytest.mark.parametrize(("shape", "options"), [((6, 8, 3), {}), ((9, 12, 14), {"channel": 0})])
def test_doubtful_channels_are_asked_about(tmp_path, name, shape, options):
    STACKS[name](tmp_path / name, np.ones(shape, np.float32))
    with pytest.raises(InputError, match="--axes"):
        read(tmp_path / name, **options)


@pytest.mark.parametrize("lazy", [False, True])
def test_renamed_axes_keep_their_geometry(tmp_path, volume, oblique, lazy):
    pytest.importorskip("dask")
    nib.save(nib.Nifti1Image(np.stack([volume, volume + 1], -1), oblique), tmp_path / "a.nii")
    image = read(tmp_path / "a.nii", axes="XYZC", lazy=lazy)
    assert_array_equal(image.array[..., 1], volume + 1)
    assert_allclose(image.affine, oblique, atol=1e-6)
    plane = read(tmp_path / "a.nii", axes="XYTC", frame=4, channel=0, lazy=lazy)
    assert_array_equal(plane.array, volume[..., 4])
    assert_allclose(plane.spacing, (0.5, 0.75), atol=1e-6)
    assert read(tmp_path / "a.nii", axes="XYCZ", lazy=lazy).spacing is None


def test_frames_keep_the_pixel_size_that_a_volume_could_not(tmp_path, volume):
    tifffile.imwrite(tmp_path / "a.tif", volume, resolution=(4e4, 4e4), resolutionunit="centimeter")
    assert read(tmp_path / "a.tif", axes="TYX", frame=0).spacing == (0.25, 0.25)


@pytest.mark.parametrize("name", ["a.npy", "pages.tif"])
@pytest.mark.parametrize("axes", ["YX", "TZYX", "ZZX", "ABC", "TCZ", "", 3])
def test_wrong_axes(tmp_path, volume, name, axes):
    STACKS[name](tmp_path / name, volume)
    with pytest.raises(InputError, match="--axes"):
        read(tmp_path / name, axes=axes)
