"""A partition's names and colours, as other programs read them."""

import numpy as np
import pydicom
import pytest
from skimage.color import lab2rgb

import regio

NAMES = ["Luft", "Leber \\ ü", "x" * 80]


@pytest.fixture
def result(ct, save_series):
    levels = (np.indices((5, 6, 8)).sum(axis=0) // 6).astype(np.uint16)
    return regio.partition(regio.read(save_series(ct(100 * levels))), 3, names=NAMES, colours={2: "#ff8000"})


def test_dicom_seg(result, tmp_path):
    regio.write(tmp_path / "out.dcm", result)
    segments = pydicom.dcmread(tmp_path / "out.dcm").SegmentSequence
    assert [segment.SegmentLabel for segment in segments] == ["Luft", "Leber / ü", "x" * 64]
    lab = np.multiply(segments[1].RecommendedDisplayCIELabValue, (100, 255, 255)) / 65535 - (0, 128, 128)
    assert 255 * lab2rgb(lab) == pytest.approx((255, 128, 0), abs=1)
    again = regio.io.read_regions(tmp_path / "out.dcm", result.image)
    assert np.array_equal(again["seeds"], result.regions) and again["colours"][2] == (255, 128, 0)


def test_seg_nrrd(result, tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    regio.write(tmp_path / "out.seg.nrrd", result)
    read = sitk.ReadImage(tmp_path / "out.seg.nrrd")
    assert np.array_equal(sitk.GetArrayFromImage(read), result.regions)
    assert [read.GetMetaData(f"Segment{i}_Name") for i in range(3)] == NAMES
    assert read.GetMetaData("Segment1_Color") == "1 0.501961 0"
    assert list(regio.io.read_regions(tmp_path / "out.seg.nrrd", result.image)["names"].values()) == NAMES
