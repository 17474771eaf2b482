import csv

import numpy as np
import pytest
from skimage.measure import regionprops_table

from regio import Image, InputError
from regio.export import measure, summarise, tables, write_csv


def test_parts_match_regionprops_across_slabs(monkeypatch):
    monkeypatch.setattr(tables, "SLAB_VOXELS", 150)
    rng = np.random.default_rng(0)
    labels, values = rng.choice([0, 1, 2, 9], (7, 8, 9)), rng.normal(size=(7, 8, 9))
    table = measure(Image(values, "ZYX", spacing=(2.0, 0.5, 0.25), units="um"), labels)
    names = ["label", "area", "centroid", "intensity_mean", "intensity_max", "intensity_std"]
    expected = regionprops_table(labels, values, names, spacing=(2.0, 0.5, 0.25))
    same = {"label": "label", "volume": "area", **{n: f"intensity_{n}" for n in ("mean", "max", "std")}}
    for ours, theirs in (same | {"centroid_x": "centroid-2", "centroid_z": "centroid-0"}).items():
        np.testing.assert_allclose(table[ours], expected[theirs])
    assert set(table["unit"]) == {"um"}


def test_sheared_voxels_have_their_true_volume_and_place():
    affine = np.array([[-1, 0, 0, 10], [0, 1, 1.5, 20], [0, 0, 2, 30], [0, 0, 0, 1.0]])
    mask = np.zeros((5, 5, 5), bool)
    mask[1:4, 1, 2] = True
    table = measure(Image(np.ones(mask.shape), "XYZ", None, (1, 1, 2.5), "mm", affine), mask)
    assert table["volume"] == pytest.approx([6])
    assert [table[f"centroid_{axis}"][0] for axis in "xyz"] == pytest.approx([8, 24, 34])


def test_a_single_slice_has_an_area():
    table = measure(
        Image(np.ones((1, 4, 4)), "ZYX", spacing=(5, 0.5, 0.5), units="mm"), np.ones((1, 4, 4), bool)
    )
    assert table["area"] == pytest.approx([4])


def test_a_photograph_and_a_mask_of_0_and_255():
    mask = np.zeros((6, 8), np.uint8)
    mask[1, 1:3] = mask[4, 6] = 255
    table = measure(np.full((6, 8, 3), (250, 20, 30), np.uint8), mask)
    assert table["area"].tolist() == [2, 1]
    assert table["mean_red"].tolist() == [250, 250]
    assert table["centroid_x"].tolist() == [1.5, 6]
    assert set(table["unit"]) == {"px"}


def test_a_mask_of_another_image_is_refused():
    with pytest.raises(InputError, match="shape"):
        measure(np.zeros((6, 8)), np.zeros((8, 6), bool))


def test_names_stay_text_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1.png", "@a", "-2", 'a,"b"\n\x1b.png', "größe.png"]
    write_csv(tmp_path / "a.csv", {"file": names, "mean": np.full(5, -1.5)}, {"file": ["b"], "volume": [2]})
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["file"] for row in rows] == ["'=1+1.png", "'@a", "'-2", 'a,"b"\\n\\x1b.png', "größe.png", "b"]
    assert (rows[0]["mean"], rows[0]["volume"], rows[-1]["volume"]) == ("-1.5", "", "2")


@pytest.mark.parametrize(
    ("spacing", "radii", "boundary", "roundness"),
    [
        ((0.5, 0.25), (10, 10), 20 * np.pi, 1),
        ((0.25, 0.25), (12, 6), 58.13, 0.841),
        ((0.5, 0.5, 0.5), (10, 10, 10), 400 * np.pi, 1),
        ((1.0, 0.25, 0.25), (12, 6, 6), 773.2, 0.929),
    ],
)
def test_an_ellipsoid_has_its_true_shape(spacing, radii, boundary, roundness):
    shape = tuple(int(28 / side) for side in spacing)
    mask = np.linalg.norm((np.moveaxis(np.indices(shape), 0, -1) * spacing - 13.7) / radii, axis=-1) <= 1
    table = measure(Image(mask, "ZYX"[-len(shape) :], spacing=spacing), mask)
    assert table["perimeter" if len(shape) == 2 else "surface"] == pytest.approx([boundary], rel=0.02)
    assert [*table["major_axis"], *table["minor_axis"]] == pytest.approx(
        [2 * radii[0], 2 * radii[-1]], rel=0.02
    )
    assert table["roundness"] == pytest.approx([roundness], abs=0.03)
    assert table["at_border"].tolist() == [False]


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_any_numbers_may_be_labels_and_nan_is_no_value(dtype):
    labels, values = np.zeros((6, 8), dtype), np.ones((2, 6, 8)) * [[[1]], [[5]]]
    labels[0, :3], labels[2:4, 2:4], values[1, 2, 2] = 2**40, 7, np.nan
    table = measure(Image(values, "CYX", 0), labels)
    assert table["label"].tolist() == [7, 2**40]
    assert (table["sum_0"].tolist(), table["sum_1"].tolist()) == ([4, 3], [15, 15])
    assert table["mean_1"].tolist() == [5, 5] and table["at_border"].tolist() == [False, True]


def test_an_empty_mask_has_no_rows_but_a_summary():
    mask = np.zeros((4, 5), bool)
    assert {len(column) for column in measure(mask, mask).values()} == {0}
    assert [summarise(mask)[name].tolist() for name in ("count", "fraction")] == [[0], [0]]
    mask[0, :2] = mask[3, 2:] = True
    assert [summarise(mask)[name].tolist() for name in ("count", "fraction")] == [[2], [0.25]]
