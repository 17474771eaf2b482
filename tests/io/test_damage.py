"""Damaged files are called damaged, and sound ones are not."""

import errno
import struct
import zlib

import nibabel as nib
import nrrd
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from pydicom import uid
from pydicom.encaps import encapsulate

from regio import InputError
from regio.io import read, write

NOISE = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)


def patch(path, offset, content):
    data = bytearray(path.read_bytes())
    data[offset : offset + len(content)] = content
    path.write_bytes(data)


def lying_png(path):
    Pillow.fromarray(NOISE).save(path)
    patch(path, 16, struct.pack(">II", 60_000, 60_000))
    patch(path, 29, struct.pack(">I", zlib.crc32(path.read_bytes()[12:29])))


def lying_jpeg(path):
    Pillow.fromarray(NOISE).save(path)
    patch(path, path.read_bytes().index(b"\xff\xc0") + 5, struct.pack(">HH", 60_000, 60_000))


def lying_bmp(path):
    Pillow.fromarray(NOISE).save(path)
    patch(path, 18, struct.pack("<ii", 60_000, 60_000))


def lying_nifti(path):
    header = nib.Nifti1Header()
    header.set_data_shape((30_000,) * 3)
    with nib.openers.Opener(path, "wb") as file:
        file.write(header.binaryblock + bytes(4) + NOISE.tobytes())


def lying_nrrd(path):
    nrrd.write(str(path), NOISE, {"encoding": path.stem})
    path.write_bytes(path.read_bytes().replace(b"96 128 3", b"30000 30000 30000"))


def lying_npy(path):
    np.save(path, NOISE)
    path.write_bytes(path.read_bytes().replace(b"(96, 128, 3), }" + b" " * 6, b"(96000, 128000, 3), }"))


def lying_tiff(path):
    tile = (32, 32) if path.stem == "zstd" else None
    tifffile.imwrite(path, NOISE, compression=path.stem, tile=tile, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength", *["RowsPerStrip"] * (tile is None)):
            tiff.pages.first.tags[name].overwrite(60_000)


LIARS = {
    "a.png": lying_png,
    "a.jpg": lying_jpeg,
    "a.bmp": lying_bmp,
    "a.npy": lying_npy,
    **dict.fromkeys(("a.nii", "a.nii.gz"), lying_nifti),
    **dict.fromkeys(("raw.nrrd", "gzip.nrrd"), lying_nrrd),
    **dict.fromkeys(("none.tif", "zlib.tif", "lzw.tif", "zstd.tif"), lying_tiff),
}


@pytest.mark.parametrize("name", LIARS)
def test_a_header_that_lies_about_its_size_is_damaged(tmp_path, name):
    LIARS[name](tmp_path / name)
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path / name)


@pytest.mark.parametrize("lie", [{"Rows": 60_000, "Columns": 60_000}, {"NumberOfFrames": 2**31 - 1}])
def test_so_is_a_dicom_header(ct, save_series, volume, lie):
    with pytest.raises(InputError, match="damaged"):
        read(save_series(ct(volume[:1], **lie)))


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"subsampling": 0}]
)
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_with_part_of_its_data(tmp_path, mode, options):
    path = tmp_path / "a.jpg"
    Pillow.fromarray(NOISE).convert(mode).save(path, **options)
    content, pixels = path.read_bytes(), read(path).array
    for share in (0.5, 0.9):
        path.write_bytes(content[: int(share * len(content))] + b"\xff\xd9")
        with pytest.raises(InputError, match="truncated"):
            read(path)
    # Cameras pad before the end marker, and phones add data after it.
    path.write_bytes(content[:-2] + bytes(40) + b"\xff\xd9" + b"trailer")
    assert_array_equal(read(path).array, pixels)


def test_a_short_jpeg_in_dicom(ct, save_series, tmp_path):
    Pillow.fromarray(NOISE[..., 0]).save(tmp_path / "a.jpg")
    (data,) = ct(NOISE[None, ..., 0])
    data.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    data.add_new("PixelData", "OB", encapsulate([(tmp_path / "a.jpg").read_bytes()[:3000] + b"\xff\xd9"]))
    with pytest.raises(InputError, match="truncated"):
        read(save_series([data]))


@pytest.mark.parametrize(
    "name", ["a.png", "a.jpg", "a.bmp", "a.webp", "a.tif", "a.nii", "a.nii.gz", "a.nrrd", "a.npy"]
)
@pytest.mark.parametrize("kept", [20, 100, 3000, -300])
def test_a_file_cut_anywhere_is_called_truncated(tmp_path, name, kept):
    path = tmp_path / name
    if path.suffix in (".jpg", ".bmp", ".webp"):
        Pillow.fromarray(NOISE).save(path)
    else:
        write(path, NOISE[..., 0])
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="truncated"):
        read(path)


def test_a_broken_zarr_chunk_is_damaged(tmp_path):
    write(tmp_path / "a.zarr", NOISE[..., 0])
    patch(tmp_path / "a.zarr/0/0/0", 0, bytes(16))
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path / "a.zarr")


def test_an_unknown_compression_is_not_damage(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", NOISE)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        tiff.pages.first.tags["Compression"].overwrite(tifffile.COMPRESSION.JBIG_BW)
    with pytest.raises(InputError, match=r"JBIG.*regio cannot read"):
        read(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (OSError(errno.EMFILE, "Too many open files"), "Too many open files"),
        (KeyError("x"), "fault of regio"),
    ],
)
def test_other_failures_do_not_blame_the_file(tmp_path, monkeypatch, fault, words):
    def fail(*_):
        raise fault

    write(tmp_path / "a.png", NOISE)
    monkeypatch.setattr("regio.io.picture.upright", fail)
    with pytest.raises(InputError, match=words) as caught:
        read(tmp_path / "a.png")
    assert "damaged" not in str(caught.value)
