"""DICOM frames that are not simply slices, and the pixels that pydicom alone does not give."""

import struct

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import encapsulate
from pydicom.tag import Tag

from regio import InputError
from regio.io import check_writable, describe, read, read_mask, read_seeds, write

LPS = np.diag([-1, -1, 1, 1])
MOSAIC = ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]


def item(**attributes):
    data = Dataset()
    data.update(attributes)
    return data


def side_by_side(planes, rows, columns):
    padded = np.pad(planes, [(0, rows * columns - len(planes)), (0, 0), (0, 0)])
    return np.block([list(row) for row in np.split(padded, rows)])


def csa(**tags):
    """Return Siemens' private header, in its second format."""
    content = b"SV10\4\3\2\1" + struct.pack("<II", len(tags), 77)
    for name, values in tags.items():
        kind = b"FD" if len(values) > 1 else b"US"
        content += struct.pack("<64si4siii", name.encode(), len(values), kind, 0, len(values), 77)
        for value in values:
            content += struct.pack("<4i24s", 24, 24, 77, 24, str(value).encode())
    return content


@pytest.fixture
def mosaic(ct, oblique):
    def make(voxels, sign=1, **attributes):
        # Siemens states the corner of the whole mosaic, centred on the first slice.
        whole = oblique.copy()
        whole[:, 3] = oblique @ [-8, -6, 0, 1]
        (data,) = ct(
            side_by_side(voxels, 3, 3)[None],
            whole,
            ImageType=MOSAIC,
            Modality="MR",
            SpacingBetweenSlices=2,
            **attributes,
        )
        header = csa(
            NumberOfImagesInMosaic=[5], SliceNormalVector=(sign * oblique[:3, 2] / 2).round(8).tolist()
        )
        data.private_block(0x29, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", header)
        return data

    return make


@pytest.mark.parametrize("sign", [1, -1])
def test_siemens_mosaics_are_volumes_in_their_place(mosaic, save_series, tmp_path, volume, oblique, sign):
    series = uid.generate_uid()
    folder = save_series(
        [mosaic(volume + t, sign, SeriesInstanceUID=series, InstanceNumber=t) for t in range(3)]
    )
    assert describe(folder).shape == (3, 5, 6, 8)
    image = read(folder, frame=2)
    for z in (0, 4):
        index = np.linalg.solve(image.affine, LPS @ oblique @ [3, 2, sign * z, 1])[:3]
        assert_allclose(index, index.round(), atol=1e-3)
        assert image.array[tuple(index.round().astype(int))] == volume[z, 2, 3] + 2
    assert_array_equal(image.array[::sign], volume + 2)
    pytest.importorskip("highdicom")
    with pytest.raises(InputError, match="mosaic"):
        check_writable(tmp_path / "seg.dcm", image)


def test_an_anonymised_mosaic(mosaic, save_series, volume):
    data = mosaic(volume)
    data.remove_private_tags()
    with pytest.raises(InputError, match=r"Siemens mosaic.*dcm2niix"):
        read(save_series([data], "bare"))
    data.private_block(0x19, "SIEMENS MR HEADER", create=True).add_new(0x0A, "US", 5)
    image = read(save_series([data], "counted"))
    assert_array_equal(image.array, volume)
    assert (image.spacing, image.affine) == ((2, 0.75, 0.5), None)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_uih_grid(ct, save_series, volume, oblique, syntax):
    (data,) = ct(side_by_side(volume, 2, 3)[None], ImageType=["ORIGINAL", "PRIMARY", "M", "VFRAME"])
    block = data.private_block(0x65, "Image Private Header", create=True)
    block.add_new(0x50, "DS", 5)
    block.add_new(0x51, "SQ", [item(ImagePositionPatient=s.ImagePositionPatient) for s in ct(volume)])
    block[0x51].is_undefined_length = True
    data.file_meta.TransferSyntaxUID = syntax
    image = read(save_series([data]))
    assert_array_equal(image.array, volume)
    assert_allclose(image.affine, (LPS @ oblique)[:, [2, 1, 0, 3]], atol=1e-4)


@pytest.fixture
def multi_frame(ct):
    def make(frames, placed=False, **attributes):
        (data,) = ct(np.zeros((1, 2, 2), "u1"), **{"Modality": "OT", **attributes})
        data.set_pixel_data(frames, "RGB" if frames.ndim == 4 else "MONOCHROME2", 8 * frames.itemsize)
        if not placed:
            del data.ImagePositionPatient, data.ImageOrientationPatient
        return data

    return make


SLIDE = np.random.default_rng(0).integers(0, 256, (2, 20, 27, 3), np.uint8)
CORNERS = [(z, y, x) for z in (0, 1) for y in (0, 8, 16) for x in (0, 16)]


@pytest.fixture
def slide(multi_frame):
    def make(corners, shape=(20, 27), **attributes):
        padded = np.pad(SLIDE, [(0, 0), (0, 4), (0, 5), (0, 0)])
        tiles = np.stack([padded[z, y : y + 8, x : x + 16] for z, y, x in corners])
        measures = item(PixelSpacing=[0.0005, 0.0004], SpacingBetweenSlices=0.002)
        return multi_frame(
            tiles,
            SOPClassUID=uid.VLWholeSlideMicroscopyImageStorage,
            SeriesInstanceUID="1.2.3",
            TotalPixelMatrixRows=shape[0],
            TotalPixelMatrixColumns=shape[1],
            SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[measures])],
            **{"DimensionOrganizationType": "TILED_FULL", **attributes},
        )

    return make


def test_a_slide_is_its_finest_level(slide, save_series):
    label = slide(CORNERS[:9], (24, 48), ImageType=["ORIGINAL", "PRIMARY", "LABEL"])
    finest = slide(CORNERS[:6])
    finest.compress(uid.RLELossless, encoding_plugin="pydicom")
    folder = save_series([slide(CORNERS[:2], (8, 20)), finest, label])
    image = read(folder)
    assert_array_equal(image.array, SLIDE[0])
    assert (image.axes, image.rgb, image.spacing) == ("YXC", True, (0.0005, 0.0004))
    pytest.importorskip("dask")
    assert_array_equal(read(folder, lazy=True, channel=1).array[5:18, 14:20], SLIDE[0, 5:18, 14:20, 1])


def test_focal_planes_of_a_slide(slide, save_series):
    image = read(save_series([slide(CORNERS, TotalPixelMatrixFocalPlanes=2)]))
    assert_array_equal(image.array, SLIDE)
    assert image.spacing == (0.002, 0.0005, 0.0004)


def test_sparse_tiles_go_where_they_say(slide, save_series):
    corners = CORNERS[5:0:-1]
    places = [
        item(RowPositionInTotalImagePixelMatrix=y + 1, ColumnPositionInTotalImagePixelMatrix=x + 1)
        for _, y, x in corners
    ]
    groups = [item(PlanePositionSlideSequence=[place]) for place in places]
    image = read(
        save_series(
            [
                slide(
                    corners, DimensionOrganizationType="TILED_SPARSE", PerFrameFunctionalGroupsSequence=groups
                )
            ]
        )
    )
    assert (~image.valid).sum() == 8 * 16 and not image.valid[:8, :16].any()
    assert_array_equal(image.array[image.valid], SLIDE[0][image.valid])


@pytest.mark.parametrize("placed", [False, True])
@pytest.mark.parametrize(
    "counter",
    [
        {"FrameIncrementPointer": Tag("FrameTime"), "FrameTime": 40},
        {"FrameIncrementPointer": Tag("FrameTimeVector"), "FrameTimeVector": [0, 9, 9, 9, 9]},
        {"FrameTime": 40},
        {"FrameIncrementPointer": Tag("TimeSlotVector"), "TimeSlotVector": [1, 2, 3, 4, 5]},
        {"FrameIncrementPointer": Tag("AngularViewVector"), "AngularViewVector": [1, 2, 3, 4, 5]},
    ],
)
def test_timed_frames_are_not_slices_though_they_have_a_thickness(
    multi_frame, save_series, volume, placed, counter
):
    folder = save_series([multi_frame(volume, placed, SliceThickness=8, SpacingBetweenSlices=8, **counter)])
    assert describe(folder).axes == "TYX"
    assert_array_equal(read(folder, frame=3).array, volume[3])


@pytest.mark.parametrize("placed", [False, True])
def test_gated_spect_is_a_volume_for_each_phase(multi_frame, save_series, volume, placed):
    detector = item(ImagePositionPatient=[0, 0, 0], ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    data = multi_frame(
        np.concatenate([volume, volume + 1, volume + 2]),
        ImageType=["ORIGINAL", "PRIMARY", "RECON GATED TOMO", "EMISSION"],
        FrameIncrementPointer=[Tag("TimeSlotVector"), Tag("SliceVector")],
        TimeSlotVector=np.repeat([1, 2, 3], 5).tolist(),
        SliceVector=[1, 2, 3, 4, 5] * 3,
        SpacingBetweenSlices=4,
        DetectorInformationSequence=[detector] * placed,
    )
    image = read(save_series([data]), frame=1)
    assert_array_equal(image.array, volume + 1)
    assert image.spacing == (4, 0.75, 0.5) and (image.affine is not None) == placed


def test_phases_follow_the_trigger_and_not_the_numbers(ct, save_series, volume):
    phases = [
        ct(volume + t, SeriesInstanceUID="1.2.3", TriggerTime=40 * t, InstanceNumber=9 - t) for t in (0, 1)
    ]
    assert_array_equal(read(save_series(phases[0] + phases[1]), frame=1).array, volume + 1)


def test_frames_that_nothing_explains_are_joined_with_a_note(multi_frame, save_series, volume):
    folder = save_series([multi_frame(volume, SliceThickness=2)])
    assert "--frame all" in read(folder).source.notes[0]
    assert_array_equal(read(folder, frame=2).array, volume[2])


def region(side, kind=1, units=3):
    return item(
        RegionSpatialFormat=kind,
        PhysicalUnitsXDirection=units,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=side,
        PhysicalDeltaY=2 * side,
    )


@pytest.mark.parametrize(
    ("regions", "spacing"),
    [([region(0.5, 2, 4), region(0.025), region(0.025)], (0.5, 0.25)), ([region(0.025), region(0.05)], None)],
)
def test_ultrasound_calibration(multi_frame, save_series, volume, regions, spacing):
    data = multi_frame(volume[0], Modality="US", SequenceOfUltrasoundRegions=regions)
    del data.PixelSpacing
    image = read(save_series([data]))
    assert image.spacing == spacing and bool(image.source.notes) == (spacing is None)


@pytest.mark.parametrize("packed", [True, False])
def test_one_bit_run_lengths(multi_frame, save_series, volume, packed):
    masks = volume[:, :5, :7] % 3 == 0
    data = multi_frame(masks.astype("u1"))
    data.BitsAllocated, data.BitsStored, data.HighBit = 1, 1, 0
    raw = [np.packbits(mask, bitorder="little") if packed else mask.astype("u1") for mask in masks]
    frames = [struct.pack("<16I", 1, 64, *[0] * 14) + imagecodecs.packbits_encode(r.tobytes()) for r in raw]
    data.file_meta.TransferSyntaxUID = uid.RLELossless
    data.add_new("PixelData", "OB", encapsulate(frames))
    assert_array_equal(read(save_series([data]), axes="ZYX").array, masks)


@pytest.mark.parametrize("columns", range(1, 9))
def test_a_seg_of_any_frame_size_reads_back(ct, save_series, tmp_path, columns):
    pytest.importorskip("highdicom")
    mask = np.random.default_rng(0).random((9, 3, 8 + columns)) < 0.5
    image = read(save_series(ct(mask.astype("u2"))))
    write(tmp_path / "seg.dcm", mask, image)
    assert_array_equal(read_mask(tmp_path / "seg.dcm", image), mask)


@pytest.mark.parametrize("kept", [[0, 1, 3, 4], [0, 1, 2, 3, 4]])
def test_a_seg_reads_back_on_a_series_that_was_given_a_spacing(ct, save_series, tmp_path, volume, kept):
    pytest.importorskip("highdicom")
    slices = ct(volume)
    image = read(save_series([slices[z] for z in kept]), spacing=(3, 1, 1))
    labels = (image.array % 7 == 1) + 2 * (image.array % 7 == 4)
    write(tmp_path / "seg.dcm", labels, image)
    assert_array_equal(read_seeds(tmp_path / "seg.dcm", image), labels)
    write(tmp_path / "seg.dcm", labels > 0, image)
    assert_array_equal(read_mask(tmp_path / "seg.dcm", image), labels > 0)
