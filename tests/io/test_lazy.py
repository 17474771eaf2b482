import pickle

import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal

from regio import InputError
from regio.io import TooLargeError, limits, read, write

pytest.importorskip("dask.array")

VOLUME = np.random.default_rng(0).integers(0, 9, (5, 48, 40), np.uint16)


def save_slices(path):
    for z, plane in enumerate(VOLUME):
        write(path / f"{z}.png", plane)


SAVERS = {
    "raw.tif": lambda path: tifffile.imwrite(path, VOLUME, byteorder=">"),
    "imagej.tif": lambda path: tifffile.imwrite(path, VOLUME, imagej=True, truncate=True),
    "tiled.tif": lambda path: tifffile.imwrite(path, VOLUME, tile=(16, 16), compression="zlib"),
    "strips.ome.tif": lambda path: tifffile.imwrite(path, VOLUME, compression="lzw", rowsperstrip=8),
    "plain.zarr": lambda path: zarr.create_array(path, data=VOLUME, chunks=(2, 16, 16)),
    "a.npy": lambda path: np.save(path, VOLUME),
    "slices": save_slices,
}


@pytest.mark.parametrize("name", SAVERS)
def test_lazy_image_pickles_and_slices_without_memory(tmp_path, monkeypatch, name):
    SAVERS[name](tmp_path / name)
    monkeypatch.setattr(limits, "available_memory", lambda: 100)
    with pytest.raises(TooLargeError):
        read(tmp_path / name)
    image = read(tmp_path / name, lazy=True)
    assert_array_equal(image.array[1, :3].compute(), VOLUME[1, :3])
    array = pickle.loads(pickle.dumps(image)).array
    for key in (np.s_[:], np.s_[1:4, 10:30, 5], np.s_[::-2, 3::7], np.s_[2:2], np.s_[-1, -1, -1]):
        assert_array_equal(array[key].compute(), VOLUME[key])


def test_a_slice_reads_only_its_own_files(tmp_path, monkeypatch):
    monkeypatch.setattr("regio.io.lazy.CHUNK_BYTES", 100)
    save_slices(tmp_path)
    array = read(tmp_path, lazy=True).array
    (tmp_path / "4.png").write_bytes(b"lost")
    assert_array_equal(array[:4].compute(), VOLUME[:4])
    with pytest.raises(InputError, match=r"4\.png"):
        array.compute()


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_validity_is_lazy_too(tmp_path, name):
    rgba = np.moveaxis(VOLUME[:4], 0, -1).astype(np.uint8)
    write(tmp_path / name, rgba)
    image = read(tmp_path / name, lazy=True)
    assert_array_equal(image.array[5:9, :, 1].compute(), rgba[5:9, :, 1])
    assert_array_equal(image.valid[5:9].compute(), rgba[5:9, :, 3] > 0)
