import imagecodecs
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import encapsulate

from regio import InputError
from regio.io import check_writable, describe, read, read_mask, read_membership, read_seeds, write

LPS = np.diag([-1, -1, 1, 1])


def item(**attributes):
    data = Dataset()
    for keyword, value in attributes.items():
        setattr(data, keyword, value)
    return [data]


def enhanced(slices, volume, order):
    """Join slices into one multi-frame file that stores them in `order`."""
    data = slices[0]
    data.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=slices[z].ImagePositionPatient),
            PixelValueTransformationSequence=item(RescaleSlope=2, RescaleIntercept=z),
        )[0]
        for z in order
    ]
    data.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=data.ImageOrientationPatient),
        PixelMeasuresSequence=item(PixelSpacing=data.PixelSpacing, SliceThickness=2),
    )
    del data.ImagePositionPatient, data.ImageOrientationPatient, data.PixelSpacing
    data.SOPClassUID = uid.EnhancedCTImageStorage
    data.set_pixel_data(volume[order], "MONOCHROME2", 16)
    return data


def test_tilted_series_in_physical_values(ct, save_series, volume, oblique):
    oblique[:3, 2] += 0.4 * oblique[:3, 1]
    slices = ct(volume, oblique, RescaleIntercept=-1024, SliceThickness=9)
    for z, data in enumerate(slices):
        data.RescaleSlope, data.InstanceNumber = z + 0.5, 9 - z
    image = read(save_series([*slices, slices[2]], "study/one").parent)
    assert_allclose(image.array, volume * (np.arange(5)[:, None, None] + 0.5) - 1024)
    assert_allclose(image.affine, (LPS @ oblique)[:, [2, 1, 0, 3]], atol=1e-4)
    assert (image.axes, image.units, image.valid) == ("ZYX", "mm", None)


def test_monochrome1_is_inverted(ct, save_series, volume):
    slices = ct(4095 - volume[:1], PhotometricInterpretation="MONOCHROME1", BitsStored=12, HighBit=11)
    assert_array_equal(read(save_series(slices) / "I000").array, volume[0])


@pytest.mark.parametrize("declared", [True, False])
def test_padding_is_not_valid(ct, save_series, volume, declared):
    voxels = volume.astype(np.int16)
    voxels[:, 0] = -500 if declared else -2000
    slices = ct(voxels, RescaleSlope=1, RescaleIntercept=-1024)
    for data in slices if declared else ():
        data.add_new("PixelPaddingValue", "US", 2**16 - 500)
    assert_array_equal(read(save_series(slices)).valid, voxels >= 0)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (
            uid.JPEGLosslessSV1,
            lambda a: imagecodecs.jpeg8_encode(a.view("u2"), lossless=True, bitspersample=16),
        ),
        (uid.JPEGLSLossless, lambda a: imagecodecs.jpegls_encode(a.view("u2") & 0xFFF)),
        (uid.JPEG2000Lossless, lambda a: imagecodecs.jpeg2k_encode(a, codecformat="j2k", reversible=True)),
    ],
)
def test_compressed_signed_values(ct, save_series, volume, syntax, encode):
    voxels = volume.astype(np.int16) - 100
    slices = ct(voxels, BitsStored=12, HighBit=11)
    for data, plane in zip(slices, voxels, strict=True):
        data.file_meta.TransferSyntaxUID = syntax
        data.add_new("PixelData", "OB", encapsulate([bytes(encode(plane))]))
    assert_array_equal(read(save_series(slices)).array, voxels)


def test_enhanced_multi_frame(ct, save_series, volume, oblique):
    image = read(save_series([enhanced(ct(volume), volume, [3, 0, 4, 1, 2])]))
    assert_array_equal(image.array, 2 * volume + np.arange(5)[:, None, None])
    assert_allclose(image.affine, (LPS @ oblique)[:, [2, 1, 0, 3]], atol=1e-4)


def test_several_series(ct, save_series, volume):
    plain = ct(volume, SeriesNumber=2, SeriesDescription="plain", PatientName="Doe")
    late = ct(volume + 1, SeriesNumber=7, SeriesDescription="late")
    folder = save_series(late + plain)
    assert describe(folder).series == ("CT 'plain', 5 x 6 x 8", "CT 'late', 5 x 6 x 8")
    with pytest.raises(InputError, match=r"2 series.*--series"):
        read(folder)
    for series in (1, "late", late[0].SeriesInstanceUID):
        assert_array_equal(read(folder, series=series).array, volume + 1)


def test_repeated_positions_are_frames(ct, save_series, volume):
    first = ct(volume, TemporalPositionIdentifier=1)
    second = ct(volume + 1, TemporalPositionIdentifier=2, SeriesInstanceUID=first[0].SeriesInstanceUID)
    folder = save_series(first + second)
    with pytest.raises(InputError, match="--frame"):
        read(folder)
    assert_array_equal(read(folder, frame=1).array, volume + 1)


def test_missing_slice(ct, save_series, volume):
    slices = ct(volume)
    folder = save_series(slices[:2] + slices[3:])
    assert describe(folder).shape == (4, 6, 8)
    with pytest.raises(InputError, match=r"missing.*2 to 4 mm.*--spacing"):
        read(folder)
    assert read(folder, spacing=(2, 1, 1)).affine is None


@pytest.mark.parametrize("kept", [0, 140, 400, -20])
def test_truncated_end_slice_is_not_skipped(ct, save_series, volume, kept):
    file = save_series(ct(volume)) / "I000"
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"I000.*truncated"):
        read(file.parent)


@pytest.mark.parametrize("layout", ["series", "tilted", "multi-frame", "single"])
def test_seg_refers_to_its_source_and_reads_back(ct, save_series, tmp_path, volume, oblique, layout):
    pytest.importorskip("highdicom")
    if layout == "tilted":
        oblique[:3, 2] += 0.4 * oblique[:3, 1]
    slices = ct(volume[:1] if layout == "single" else volume, oblique)
    if layout == "multi-frame":
        slices = [enhanced(slices, volume, [3, 0, 4, 1, 2])]
    image, path = read(save_series(slices)), tmp_path / "seg.dcm"
    labels = (image.array % 7 == 1) + 2 * (image.array % 7 == 4)
    write(path, labels > 0, image.geometry)
    (referenced,) = pydicom.dcmread(path).ReferencedSeriesSequence
    assert referenced.SeriesInstanceUID == slices[0].SeriesInstanceUID
    assert len(referenced.ReferencedInstanceSequence) == len(slices)
    assert_array_equal(read_mask(path, image.geometry), labels > 0)
    write(path, labels, image.geometry)
    assert_array_equal(read_seeds(path, image), labels)
    write(path, labels / 2, image.geometry)
    assert_allclose(read_membership(path, image.geometry), labels / 2, atol=1 / 255)
    write(path, labels > 2, image.geometry)
    assert not read_mask(path, image.geometry).any()


def test_itk_places_seg_and_nifti_on_the_series(ct, save_series, tmp_path, volume):
    pytest.importorskip("highdicom")
    sitk = pytest.importorskip("SimpleITK")
    folder = save_series(ct(volume))
    scan = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    image = read(folder)
    for name in ("seg.dcm", "mask.nii.gz", "mask.nrrd"):
        write(tmp_path / name, image.array % 7 == 1, image.geometry)
        mask = sitk.Resample(sitk.ReadImage(tmp_path / name), scan, interpolator=sitk.sitkNearestNeighbor)
        assert_array_equal(sitk.GetArrayFromImage(mask) > 0, sitk.GetArrayFromImage(scan) % 7 == 1)


def test_seg_keeps_the_patient_without_printing_the_name(ct, save_series, tmp_path, volume, recwarn):
    pytest.importorskip("highdicom")
    write(tmp_path / "seg.dcm", volume > 9, read(save_series(ct(volume, PatientName="Doe"))).geometry)
    assert pydicom.dcmread(tmp_path / "seg.dcm").PatientName == "Doe"
    assert not [warning for warning in recwarn if "Doe" in str(warning.message)]


def test_seg_needs_a_frame_of_reference(ct, save_series, tmp_path, volume):
    pytest.importorskip("highdicom")
    image = read(save_series(ct(volume, FrameOfReferenceUID="")))
    with pytest.raises(InputError, match="FrameOfReferenceUID"):
        check_writable(tmp_path / "seg.dcm", image.geometry)
