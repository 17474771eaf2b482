import json
from xml.etree import ElementTree

import numpy as np
import pytest
from skimage.measure import points_in_poly

from regio import Geometry, InputError
from regio.export import contours, write_contours


def disc(shape, centre, radius):
    return radius >= np.linalg.norm(np.indices(shape).T - centre, axis=-1).T


def signed_area(ring):
    x, y = np.asarray(ring).T
    return (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def rasterise(found, shape):
    centres = np.indices(shape)[::-1].reshape(2, -1).T + 0.5
    labels = np.zeros(len(centres), int)
    for contour in found:
        inside = points_in_poly(centres, contour.exterior)
        for hole in contour.holes:
            inside &= ~points_in_poly(centres, hole)
        labels[inside] += contour.label
    return labels.reshape(shape)


def test_a_disc_is_outlined_to_a_tenth_of_a_pixel():
    mask = disc((60, 80), (28.3, 44.6), 20)
    (contour,) = contours(mask)
    radii = np.linalg.norm(contour.exterior - (45.1, 28.8), axis=1)
    assert np.sqrt(np.mean((radii - 20) ** 2)) < 0.12
    assert signed_area(contour.exterior) == pytest.approx(mask.sum(), rel=0.003)
    length = np.linalg.norm(np.diff(contour.exterior, axis=0), axis=1).sum()
    assert length == pytest.approx(2 * np.pi * 20, rel=0.005)


@pytest.mark.parametrize("density", [0.2, 0.5, 0.8])
def test_outlines_enclose_exactly_the_mask(density):
    mask = np.random.default_rng(1).random((25, 31)) < density
    found = contours(mask)
    np.testing.assert_array_equal(rasterise(found, mask.shape) > 0, mask)
    points = np.concatenate([contour.exterior for contour in found])
    assert (points >= 0).all() and (points <= (31, 25)).all()


def test_touching_labels_get_an_outline_each():
    labels = np.random.default_rng(2).choice([0, 3, 7], (12, 14))
    np.testing.assert_array_equal(rasterise(contours(labels), labels.shape), labels)


def test_geojson_has_closed_rings_holes_and_islands(tmp_path):
    shape = (50, 50)
    ring = disc(shape, 25, 20) & ~disc(shape, 25, 12)
    write_contours(tmp_path / "a.geojson", ring | disc(shape, 25, 5))
    outer, island = json.loads((tmp_path / "a.geojson").read_text())["features"]
    exterior, hole = outer["geometry"]["coordinates"]
    assert exterior[0] == exterior[-1] and hole[0] == hole[-1]
    assert signed_area(exterior) > 0 > signed_area(hole)
    assert signed_area(exterior) + signed_area(hole) == pytest.approx(ring.sum(), rel=0.005)
    assert len(island["geometry"]["coordinates"]) == 1
    assert island["properties"]["objectType"] == "annotation"


@pytest.mark.parametrize("axes", ["ZYX", "XYZ"])
def test_a_volume_is_outlined_by_slice_with_x_first(tmp_path, axes):
    mask = np.zeros((4, 20, 30), bool)
    mask[2, 2:6, 10:25] = True
    mask = mask if axes == "ZYX" else mask.T
    write_contours(tmp_path / "a.geojson", mask, geometry=Geometry(mask.shape, axes))
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert feature["geometry"]["plane"]["z"] == 2
    points = np.array(feature["geometry"]["coordinates"][0])
    np.testing.assert_allclose([points.min(axis=0), points.max(axis=0)], [(10, 2), (25, 6)], atol=0.4)
    with pytest.raises(InputError, match="geojson"):
        write_contours(tmp_path / "a.svg", mask)


def test_a_title_stays_text_in_svg(tmp_path):
    write_contours(tmp_path / "a.svg", disc((20, 30), 10, 6), title="</title><b>&\x1b\udce9 é.png")
    title, path = drawing = ElementTree.parse(tmp_path / "a.svg").getroot()
    assert title.text == "</title><b>&\\x1b\\udce9 é.png"
    assert drawing.get("viewBox") == "0 0 30 20"
    assert path.get("d").endswith("Z")


def test_an_empty_mask_gives_an_empty_collection(tmp_path):
    write_contours(tmp_path / "a.json", np.zeros((5, 5), bool))
    assert json.loads((tmp_path / "a.json").read_text())["features"] == []
