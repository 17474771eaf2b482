"""Lengths and places survive every way through the library."""

import json

import nibabel as nib
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import regio
from regio import Geometry, Image
from regio.core.units import MILLIMETRES
from regio.io import read, read_mask, write

BALL = np.linalg.norm(np.indices((16, 16, 16)).T - 8, axis=-1) < 5


@pytest.mark.parametrize(("unit", "side"), [("micron", 20), ("meter", 2e-5), ("mm", 0.02)])
def test_what_comes_of_a_nifti_lands_on_it_in_itk(tmp_path, unit, side):
    sitk, trimesh = pytest.importorskip("SimpleITK"), pytest.importorskip("trimesh")
    stored = nib.Nifti1Image(
        BALL.astype(np.uint8), nib.affines.from_matvec(side * np.eye(3), [0, 0, 50 * side])
    )
    stored.header.set_xyzt_units(unit)
    nib.save(stored, tmp_path / "scan.nii")
    scan = read(tmp_path / "scan.nii")
    for name in ("a.nrrd", "a.nii.gz"):
        write(tmp_path / name, BALL, scan)
        mask = sitk.ReadImage(tmp_path / name)
        assert_allclose([*mask.GetSpacing(), mask.GetOrigin()[2]], [0.02, 0.02, 0.02, 1], rtol=1e-5)
        assert_array_equal(read_mask(tmp_path / name, scan), BALL)
    for name in ("a.stl", "a.ply", "a.obj"):
        regio.export.write_mesh(tmp_path / name, BALL, geometry=scan.geometry)
        assert_allclose(trimesh.load_mesh(tmp_path / name).centroid, [0.16, 0.16, 1.16], rtol=1e-3)


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif", "a.nii", "a.nrrd", "a.zarr"])
@pytest.mark.parametrize(
    ("side", "unit"), [(1e-10, "m"), (3e-7, "m"), (2e6, "nm"), (1.5, "angstrom"), (2.0, "µm")]
)
def test_any_voxel_size_is_written(tmp_path, name, side, unit):
    write(tmp_path / name, BALL, Geometry(BALL.shape, "ZYX", (side,) * 3, unit))
    image = read(tmp_path / name)
    assert_allclose(
        np.multiply(image.spacing, MILLIMETRES[image.units]),
        side * MILLIMETRES[unit.replace("µ", "u")],
        rtol=1e-5,
    )


def test_an_obj_in_metres_keeps_its_shape(tmp_path):
    trimesh = pytest.importorskip("trimesh")
    geometry = Geometry(BALL.shape, "ZYX", (4e-8, 4e-9, 4e-9), "m")
    regio.export.write_mesh(tmp_path / "a.obj", BALL, geometry=geometry)
    written = trimesh.load_mesh(tmp_path / "a.obj", process=False).vertices
    assert_allclose(written, regio.export.mesh(BALL, geometry=geometry).vertices, rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    ("side", "unit", "window"),
    [(5, "angstrom", "2nm"), (5, "Å", "20 angstroms"), (500, "pm", "20Å"), (0.5, "microns", "2µm")],
)
def test_a_window_is_a_length_in_any_unit(side, unit, window):
    values = np.random.default_rng(0).normal(BALL[8], 0.1)
    image = Image(values, "YX", spacing=(side, side), units=unit)
    expected = regio.competition(values, BALL[8], regio.Gaussian(4))
    assert_allclose(regio.competition(image, BALL[8], regio.Gaussian(window)), expected, atol=1e-4)


def transformations(path):
    steps = zarr.open_group(path, mode="r").attrs["multiscales"][0]["datasets"][0][
        "coordinateTransformations"
    ]
    return [step[step["type"]] for step in steps]


@pytest.mark.parametrize(
    ("scale", "units"),
    [
        ([1, 1, 1], [None] * 3),
        ([2, 0.5, 0.5], [None] * 3),
        ([2, 0.5, 0.5], ["micrometer"] * 3),
        ([1, 0.5, 0.5], [None, "micrometer", "micrometer"]),
    ],
)
def test_a_mask_has_the_translation_of_its_ome_zarr(tmp_path, scale, units):
    group = zarr.open_group(tmp_path / "scan.zarr", mode="w", zarr_format=2)
    group.create_array("0", data=BALL.astype(np.uint8))
    axes = [
        {"name": n, "type": "space"} | ({"unit": u} if u else {}) for n, u in zip("zyx", units, strict=True)
    ]
    steps = [{"type": "scale", "scale": scale}, {"type": "translation", "translation": [30, -20, 10]}]
    group.attrs["multiscales"] = [
        {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
    ]
    write(tmp_path / "mask.zarr", BALL, read(tmp_path / "scan.zarr"))
    assert transformations(tmp_path / "mask.zarr") == [scale, [30, -20, 10]]


def test_a_translation_that_another_program_changed_counts(tmp_path, oblique):
    write(tmp_path / "a.zarr", BALL, Geometry(BALL.shape, "XYZ", (0.5, 0.75, 2), "mm", oblique))
    group = zarr.open_group(tmp_path / "a.zarr", mode="r+")
    multiscales = group.attrs["multiscales"]
    multiscales[0]["datasets"][0]["coordinateTransformations"][1]["translation"] = [3, 2, 1]
    group.attrs["multiscales"] = multiscales
    assert_allclose(read(tmp_path / "a.zarr").affine[:3, 3], [1, 2, 3])


@pytest.mark.parametrize("axes", ["TYX", "TZYX"])
def test_outlines_keep_their_time_point(tmp_path, axes):
    mask = BALL if "Z" in axes else BALL[8]
    tifffile.imwrite(tmp_path / "a.ome.tif", np.uint8([mask] * 5), metadata={"axes": axes})
    regio.export.write_contours(
        tmp_path / "a.geojson", mask, geometry=read(tmp_path / "a.ome.tif", frame=2).geometry
    )
    planes = [f["geometry"]["plane"] for f in json.loads((tmp_path / "a.geojson").read_text())["features"]]
    assert {plane["t"] for plane in planes} == {2}
    assert [plane["z"] for plane in planes] == (list(range(4, 13)) if "Z" in axes else [0])
