"""The formats that need an extra, written by their own libraries or taken from the reference material."""

from pathlib import Path

import numpy as np
import pytest

from regio import InputError, read, write
from regio.io import describe, formats

VENDOR = Path(__file__).parents[3] / "shared" / "vendor"
VALUES = np.random.default_rng(0).integers(0, 4000, (2, 3, 5, 12, 16)).astype(np.uint16)  # TCZYX


def sample(name, library):
    if not (VENDOR / name).exists():
        pytest.skip(f"{name} is in the reference material, which is absent")
    return VENDOR / name, pytest.importorskip(library)


def test_czi_with_scenes_frames_and_channels(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(path := tmp_path / "a.czi")) as file:
        for scene, t, c, z in np.ndindex(2, *VALUES.shape[:3]):
            plane = (VALUES[t, c, z] + scene)[..., None]
            file.write(plane, location=(100 * scene, 7), plane={"T": t, "C": c, "Z": z}, scene=scene)
        file.write_metadata(scale_x=2e-7, scale_y=2e-7, scale_z=1e-6)
    image = read(path, series=1, frame=1)
    np.testing.assert_array_equal(image.array.swapaxes(0, 1), VALUES[1] + 1)
    assert (image.axes, image.units) == ("ZCYX", "um") and image.spacing == pytest.approx((1, 0.2, 0.2))
    part = read(path, series="scene 0", frame=0, channel=2, lazy=True).array[1:3, 4:]
    np.testing.assert_array_equal(part, VALUES[0, 2, 1:3, 4:])
    with pytest.raises(InputError, match="2 series"):
        read(path, frame=0)


def test_czi_whose_channels_are_in_colour():
    path, czi = sample("multichannel.czi", "pylibCZIrw.czi")
    with czi.open_czi(str(path)) as file:
        blue = file.read(plane={"C": 2})[..., 0]
    assert describe(path).channels == 21
    np.testing.assert_array_equal(read(path, channel=8).array, blue)


def test_nd2():
    path, nd2 = sample("cluster.nd2", "nd2")
    image = read(path, frame=2)
    np.testing.assert_array_equal(image.array, nd2.imread(path)[2])
    assert image.axes == "ZCYX" and image.spacing == pytest.approx((0.5, 0.1678, 0.1678), rel=1e-3)


def test_lif_with_wavelengths_for_channels():
    path, liffile = sample("sweep.lif", "liffile")
    image = read(path, series="x_y_z_t_lambdaEmi", frame=1)
    np.testing.assert_array_equal(image.array.swapaxes(0, 1), liffile.imread(path, image=2)[1])
    assert image.spacing == pytest.approx((0.5002, 0.1048, 0.1048), rel=1e-3)
    assert describe(path, series=1).shape == (15, 64, 64)


def test_mrc_with_its_axes_in_another_order(tmp_path):
    mrcfile = pytest.importorskip("mrcfile")
    with mrcfile.new(path := tmp_path / "a.mrc", VALUES[0, 0]) as file:
        file.voxel_size = 1, 2, 3
    image = read(path)
    np.testing.assert_array_equal(image.array, VALUES[0, 0])
    assert (image.axes, image.spacing, image.units) == ("ZYX", (3, 2, 1), "angstrom")
    with mrcfile.open(path, "r+") as file:
        file.header.mapc, file.header.maps = 3, 1
    assert (read(path).axes, read(path).spacing) == ("XYZ", (1, 2, 3))


def test_hdf5_with_several_datasets(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["notes"], file["t0/volume"], file["movie"] = [1, 2], VALUES[0, 0], VALUES[:, 0, 0]
        file["t0/volume"].attrs["element_size_um"] = 2, 0.5, 0.5
        for dimension, label in zip(file["movie"].dims, "tyx", strict=True):
            dimension.label = label
    image = read(path, series="t0/volume")
    np.testing.assert_array_equal(image.array, VALUES[0, 0])
    assert (image.spacing, image.units) == ((2, 0.5, 0.5), "um")
    np.testing.assert_array_equal(read(path, series=0, frame=1).array, VALUES[1, 0, 0])


@pytest.mark.parametrize("name", ["a.mha", "a.mhd"])
def test_the_mask_of_a_metaimage_lies_where_itk_puts_the_image(tmp_path, name):
    itk = pytest.importorskip("SimpleITK")
    scan = itk.GetImageFromArray(VALUES[0, 0])
    scan.SetSpacing((0.5, 0.75, 2))
    scan.SetOrigin((10, -20, 30))
    scan.SetDirection((0, 0, 1, -1, 0, 0, 0, -1, 0))
    itk.WriteImage(scan, tmp_path / name)
    image = read(tmp_path / name)
    write(tmp_path / "mask.nrrd", image.array > 2000, image)
    mask = itk.ReadImage(tmp_path / "mask.nrrd")
    assert mask.IsSameImageGeometryAs(scan)
    np.testing.assert_array_equal(itk.GetArrayFromImage(mask), VALUES[0, 0] > 2000)
    assert [path.name for path in image.source.companions] == ["a.raw"] * (name == "a.mhd")


def test_heic_is_turned_upright(tmp_path):
    heif, pillow = pytest.importorskip("pillow_heif"), pytest.importorskip("PIL.Image")
    colours = np.zeros((40, 66, 3), np.uint8)
    colours[:20, :30] = 220, 40, 40
    exif = pillow.Exif()
    exif[274] = 6
    heif.from_pillow(pillow.fromarray(colours)).save(tmp_path / "a.heic", quality=95, exif=exif.tobytes())
    image = read(tmp_path / "a.heic")
    assert image.rgb and abs(image.array - np.rot90(colours, -1).astype(int)).mean() < 3


@pytest.mark.parametrize(
    ("name", "start"), [("a.czi", b"ZISRAWFILE"), ("a.mrc", b"\1"), ("a", b"\x89HDF\r\n")]
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, start):
    monkeypatch.setattr(formats, "find_spec", lambda _: None)
    (tmp_path / name).write_bytes(start)
    with pytest.raises(InputError, match=r"pip install 'regio\[(czi|mrc|hdf5)\]'"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "library", "series"),
    [("cluster.nd2", "nd2", 0), ("sweep.lif", "liffile", 2), ("multichannel.czi", "pylibCZIrw", 0)],
)
def test_half_a_file_is_called_damaged(tmp_path, name, library, series):
    content = sample(name, library)[0].read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="damaged or truncated"):
        read(tmp_path / name, series=series, frame=int(name != "multichannel.czi"))
