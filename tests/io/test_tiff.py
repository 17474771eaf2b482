from itertools import product

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as Pillow

from regio import InputError
from regio.io import describe, read
from regio.io.formats import open_stored
from regio.io.header import ReadOptions


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize(("dtype", "bits"), [("u1", 8), ("u2", 16), ("u1", 4)])
def test_min_is_white_is_inverted(path, volume, dtype, bits):
    shown = (volume[0] % 16).astype(dtype)
    stored = 2**bits - 1 - shown
    tifffile.imwrite(path, stored, photometric="miniswhite")
    with tifffile.TiffFile(path, mode="r+") as tiff:
        if bits == 4:
            tiff.pages.first.tags["BitsPerSample"].overwrite(4)
            tiff.filehandle.seek(tiff.pages.first.dataoffsets[0])
            tiff.filehandle.write((stored[:, ::2] << 4 | stored[:, 1::2]).tobytes())
    assert_array_equal(read(path).array, shown)


def test_fax_is_inverted(path, volume):
    ink = volume[0] % 3 == 0
    tifffile.imwrite(path, ink, photometric="miniswhite")
    assert_array_equal(read(path).array, ~ink)


def test_big_endian_becomes_native(path, volume):
    tifffile.imwrite(path, volume, byteorder=">")
    image = read(path)
    assert_array_equal(image.array, volume)
    assert image.array.dtype.isnative


def test_planar_rgba(path, volume):
    alpha = (volume[3:4] % 7 > 0) * np.uint16(65535)
    tifffile.imwrite(
        path, np.concatenate([volume[:3] % 7, alpha]), photometric="rgb", planarconfig="separate"
    )
    image = read(path)
    assert (image.axes, image.rgb) == ("CYX", True)
    assert_array_equal(image.array, volume[:3] % 7)
    assert_array_equal(image.valid, volume[3] % 7 > 0)


def test_cmyk(path):
    tifffile.imwrite(path, np.full((2, 2, 4), (255, 0, 0, 55), np.uint8), photometric="separated")
    assert read(path).array[0, 0].tolist() == [0, 200, 200]


@pytest.mark.parametrize("imagej", [False, True])
def test_palette_is_colour_except_in_microscopy(path, volume, imagej):
    indices = volume[0].astype(np.uint8)
    table = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(path, indices, colormap=table, imagej=imagej)
    assert_array_equal(read(path).array, indices if imagej else indices[..., None] * [0, 1, 0])


def test_hyperstack(path, volume):
    data = volume[None, :, None] + np.arange(6, dtype=np.uint16).reshape(2, 1, 3, 1, 1)
    metadata = {"axes": "TZCYX", "spacing": 3, "unit": "\\u00B5m"}
    tifffile.imwrite(path, data, imagej=True, resolution=(4, 2), metadata=metadata)
    assert (describe(path).frames, describe(path).axes) == (2, "TZCYX")
    with pytest.raises(InputError, match=r"2 frames.*--frame"):
        read(path)
    image = read(path, frame=1)
    assert (image.axes, image.rgb, image.spacing, image.units) == ("ZCYX", False, (3, 0.5, 0.25), "um")
    assert_array_equal(image.array, data[1])
    assert_array_equal(read(path, frame=1, channel=2).array, data[1, :, 2])


def test_ome_series_units_and_pyramid(path, volume):
    sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(volume[0], metadata={"Name": "first"})
        tiff.write(volume, subifds=1, metadata={"axes": "ZYX", "Name": "second", **sizes})
        tiff.write(volume[:, ::2, ::2], subfiletype=1, photometric="minisblack")
    with pytest.raises(InputError, match=r"2 series.*second.*--series"):
        read(path)
    for series in (1, "1", "second"):
        image = read(path, series=series)
        assert_array_equal(image.array, volume)
        assert_allclose(image.spacing, (2000, 500, 250))
        assert image.units == "nm"


def test_missing_slice_distance_is_not_invented(path, volume):
    tifffile.imwrite(path, volume, ome=True, metadata={"axes": "ZYX", "PhysicalSizeX": 2, "PhysicalSizeY": 2})
    image = read(path)
    assert image.spacing is None
    assert "--spacing" in image.source.notes[0]
    assert read(path, spacing=(5, 2, 2)).units == "um"


@pytest.mark.parametrize(("per_cm", "spacing"), [(118, None), (40_000, (0.25, 0.25))])
def test_only_a_microscopes_resolution_is_spacing(path, volume, per_cm, spacing):
    tifffile.imwrite(path, volume[0], resolution=(per_cm, per_cm), resolutionunit="centimeter")
    assert read(path).spacing == spacing


def test_imagej_slices_labelled_as_channels(path, volume):
    stack = volume.T.copy()
    tifffile.imwrite(path, stack, imagej=True)
    assert "--axes" in read(path).source.notes[0]
    assert read(path, axes="ZYX").axes == "ZYX"
    assert read(path, spacing=(2, 1, 1)).axes == "ZYX"
    tifffile.imwrite(path, stack, imagej=True, metadata={"spacing": 2, "unit": "um"})
    assert read(path).axes == "ZYX"


def test_no_data_value_is_not_valid(path, volume):
    tifffile.imwrite(path, volume[0], extratags=[("GDAL_NODATA", "s", 0, "7")])
    assert_array_equal(read(path).valid, volume[0] != 7)


@pytest.mark.parametrize("white", [1, 255])
def test_float_colour_must_end_at_one(path, white):
    tifffile.imwrite(path, np.full((2, 2, 3), white, np.float32), photometric="rgb")
    assert read(path).rgb == (white == 1)


def test_slices_appended_one_by_one(path, volume):
    for plane in volume:
        tifffile.imwrite(path, plane, append=True)
    assert_array_equal(read(path).array, volume)


def test_thumbnail_is_no_series(path, volume):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(volume[0, :2, :5], subfiletype=1, metadata=None)
        tiff.write(volume[0], metadata=None)
    assert_array_equal(read(path).array, volume[0])


@pytest.mark.parametrize(
    "options", [{}, {"imagej": True}, {"ome": True}, {"compression": "lzw", "metadata": None}]
)
@pytest.mark.parametrize("kept", [0.3, 0.6, 0.9])
def test_truncated_stack_is_refused(path, options, kept):
    tifffile.imwrite(path, np.random.default_rng(0).integers(0, 255, (6, 64, 64), np.uint8), **options)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        read(path)


def imagej(path, values, words="", **options):
    tifffile.imwrite(path, values, description=f"ImageJ=1.54f\n{words}", metadata=None, **options)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_an_inverting_lut_leaves_the_values(path, volume, dtype):
    imagej(path, volume[0].astype(dtype), photometric="miniswhite")
    assert_array_equal(read(path).array, volume[0])


@pytest.mark.parametrize(
    ("words", "measured", "dtype"),
    [
        ("cf=0 c0=-32768.0 c1=1.0", lambda x: x - 32768, "i2"),
        ("cf=0 c0=-5 c1=0.5 zeroclip=true", lambda x: np.maximum(x / 2 - 5, 0), "f4"),
        ("cf=1 c0=1 c1=2 c2=3.0E-2", lambda x: 1 + 2 * x + 0.03 * x * x, "f4"),
        ("cf=4 c0=2 c1=0.01", lambda x: 2 * np.exp(x / 100), "f4"),
        ("cf=5 c0=3 c1=0.5", lambda x: 3 * np.sqrt(x), "f4"),
        ("cf=20", lambda x: x, "u2"),
    ],
)
def test_imagejs_calibration_of_values(path, volume, words, measured, dtype):
    imagej(path, volume[0], "\n".join([*words.split(), "vunit=Gray Value", ""]))
    image = read(path)
    assert_allclose(image.array, measured(volume[0].astype(float)), rtol=1e-6)
    assert image.array.dtype == dtype


def test_micromanager_counts_pixels_per_centimetre(path, volume):
    imagej(path, volume[0], "unit=um\n", resolution=(40_000, 40_000), resolutionunit="centimeter")
    assert (read(path).spacing, read(path).units) == ((0.25, 0.25), "um")


@pytest.mark.parametrize(("size", "spacing"), [(0.65, (0.65, 0.65)), (0, None)])
def test_micromanagers_own_pixel_size_wins(path, volume, size, spacing):
    tag = (51123, "s", 0, f'{{"PixelSizeUm": {size}}}')
    imagej(path, volume[0], "unit=um\n", resolution=(1e4, 1e4), resolutionunit="centimeter", extratags=[tag])
    assert read(path).spacing == spacing


@pytest.mark.parametrize("size", ["0.2520", "0,252"])
def test_aperios_pixel_size(path, size):
    text = f"Aperio Image Library v12\r\n32x32 (16x16) RAW|AppMag = 40|MPP = {size}|Left = 25"
    tifffile.imwrite(path, np.zeros((32, 32, 3), "u1"), tile=(16, 16), description=text, metadata=None)
    assert (read(path).spacing, read(path).units) == ((0.252, 0.252), "um")


@pytest.mark.parametrize(("dtype", "photons"), [*product(["u1", "u2"], [0, 0.002, 0.7, 200]), ("f4", 0.7)])
def test_a_fourth_stain_is_not_alpha(path, dtype, photons):
    stains = np.random.default_rng(0).poisson((20, 20, 20, photons), (40, 50, 4)).clip(0, 255).astype(dtype)
    tifffile.imwrite(path, stains, photometric="rgb")
    image = read(path)
    assert_array_equal(image.array, stains)
    assert (image.rgb, image.valid) == (False, None)


@pytest.mark.parametrize(("dtype", "opaque"), [("u1", 255), ("u2", 65535), ("u2", 4095), ("f4", 1)])
def test_alpha_with_a_soft_edge_is_alpha(path, dtype, opaque):
    rgba = np.ones((40, 50, 4))
    rgba[..., 3] = np.clip((np.arange(50) - 10) / 15, 0, 1) * opaque
    tifffile.imwrite(path, rgba.astype(dtype), photometric="rgb")
    assert_array_equal(read(path).valid, rgba[..., 3] > 0)


def test_group_4(path, volume):
    Pillow.fromarray(volume[0] % 3 == 0).save(path, compression="group4")
    assert_array_equal(read(path).array, volume[0] % 3 == 0)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((3, 37, 50), {"rowsperstrip": 8, "predictor": True}),
        ((3, 37, 50), {"tile": (16, 32)}),
        ((5, 37, 50), {"tile": (2, 16, 16), "volumetric": True}),
        ((2, 1, 5, 37, 50), {"rowsperstrip": 8, "byteorder": ">"}),
        ((2, 37, 50, 3), {"tile": (16, 16), "photometric": "rgb"}),
        ((2, 3, 37, 50), {"rowsperstrip": 8, "photometric": "rgb", "planarconfig": "separate"}),
        ((2, 37, 50, 3), {"rowsperstrip": 16, "photometric": "rgb", "compression": "jpeg"}),
        ((37, 50, 1), {"rowsperstrip": 8}),
    ],
)
def test_any_block_of_a_compressed_file(path, shape, options):
    rng = np.random.default_rng(0)
    options = {"photometric": "minisblack", "compression": "zlib", **options}
    tifffile.imwrite(
        path, rng.integers(0, 255, shape, "u1" if "byteorder" not in options else "u2"), **options
    )
    stored = open_stored(path, ReadOptions())
    whole = stored.fetch((slice(None),) * len(stored.header.shape))[0]
    assert_array_equal(whole.squeeze(), tifffile.imread(path).squeeze())
    for _ in range(20):
        key = tuple(slice(*sorted(rng.choice(n + 1, 2, replace=False))) for n in whole.shape)
        assert_array_equal(stored.fetch(key)[0], whole[key])
