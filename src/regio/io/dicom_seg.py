"""DICOM SEG: written through highdicom, on the series that it refers to; read back by position."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from pydicom import uid

from .. import __version__
from ..errors import InputError
from ..image import Array, Geometry
from ..result import Legend
from .dicom import decode
from .dicom_plane import Plane
from .dicom_series import frame_group, is_tiled, planes_of, read_dataset, stack_affine
from .formats import explained
from .matching import POSITION_TOLERANCE
from .space import in_units, reordered, spacing_of

# The standard wants these present, if empty; anonymisers often remove them.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
_REFERENCES = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")


def check_source(geometry: Geometry) -> None:
    """Refuse a DICOM input that a SEG cannot refer to."""
    planes: list[Plane] | None = geometry.source.detail
    if planes is None:
        raise InputError("A DICOM SEG cannot refer to a series whose axes were renamed. Write .nii.gz.")
    with explained(planes[0].path):
        data = read_dataset(planes[0].path, pixels=False)
    if planes[0].shape != (data.Rows, data.Columns):
        raise InputError("A DICOM SEG cannot refer to the slices within a mosaic. Write .nii.gz.")
    is_stack = len(planes) > 1 or int(data.get("NumberOfFrames") or 1) > 1
    needed = (*_REFERENCES, "FrameOfReferenceUID") if is_stack else _REFERENCES
    missing = [keyword for keyword in needed if not data.get(keyword)]
    if is_stack and planes[0].position is None:
        missing.append("ImagePositionPatient")
    if missing:
        raise InputError(f"A DICOM SEG needs its source's {missing[0]}, which is absent. Write .nii.gz.")
    if geometry.shape[-2:] != (data.Rows, data.Columns) or np.prod(geometry.shape[:-2]) != len(planes):
        raise InputError("A DICOM SEG must cover the whole of its source series. Write .nii.gz.")


def write_image(
    path: Path, array: Array, geometry: Geometry, kind: str, legend: Legend | None = None
) -> None:
    """Write a binary segment per label, or one fractional segment for a membership."""
    import highdicom

    planes: list[Plane] = geometry.source.detail
    array = array.reshape(len(planes), *array.shape[-2:])
    sources = [_as_source(file, planes[0]) for file in dict.fromkeys(plane.path for plane in planes)]
    if len(sources) == 1:  # Frames go in the file's order, and those of other time points stay empty.
        frames = np.zeros((int(sources[0].get("NumberOfFrames") or 1), *array.shape[1:]), array.dtype)
        frames[[plane.index for plane in planes]] = array
        array = frames
    labels = [1]
    if kind == "labels":  # Segments must be numbered from 1 without gaps.
        labels = np.unique(array[array > 0]).tolist() or [1]
        array = np.searchsorted([0, *labels], array).astype(np.uint16)
    # highdicom would print a name of one word in a warning, so it is put back afterwards.
    patient, sources[0].PatientName = sources[0].PatientName, "^"
    code = highdicom.sr.CodedConcept
    tissue = code("85756007", "SCT", "Tissue")
    family = code("123111", "DCM", "Deformable Models")
    algorithm = highdicom.AlgorithmIdentificationSequence("regio", family, __version__)
    segments = [
        highdicom.seg.SegmentDescription(
            number,
            _long_string(legend[label].name) if legend else f"Part {label}" if kind == "labels" else "Object",
            tissue,
            tissue,
            "SEMIAUTOMATIC",
            algorithm,
        )
        for number, label in enumerate(labels, start=1)
    ]
    if legend:
        for segment, label in zip(segments, labels, strict=True):
            segment.RecommendedDisplayCIELabValue = _cielab(legend[label].colour)
    try:
        segmentation = highdicom.seg.Segmentation(
            source_images=sources,
            pixel_array=array.view(np.uint8) if array.dtype == bool else array,
            segmentation_type="FRACTIONAL" if kind == "membership" else "BINARY",
            fractional_type="OCCUPANCY",
            segment_descriptions=segments,
            series_instance_uid=highdicom.UID(),
            series_number=1000 + int(sources[0].get("SeriesNumber") or 0) % 10**6,
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            manufacturer="regio",
            manufacturer_model_name="regio",
            software_versions=__version__,
            device_serial_number="0",
            series_description="regio segmentation",
            # A whole grid lets any reader open the file as a volume; with many labels it would be huge.
            omit_empty_frames=len(labels) > 1,
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"A DICOM SEG cannot refer to this series ({reason}). Write .nii.gz.") from error
    segmentation.PatientName = patient
    if legend and not all(region.name.isascii() for region in legend.values()):
        segmentation.decode()
        segmentation.SpecificCharacterSet = "ISO_IR 192"
    segmentation.save_as(path)


def _long_string(text: str) -> str:
    """Return text as DICOM's type LO holds it: one line of 64 bytes, with no backslash."""
    return " ".join(text.replace("\\", "/").split()).encode()[:64].decode(errors="ignore")


def _cielab(colour: tuple[int, ...]) -> list[int]:
    """Return sRGB in DICOM's encoding of CIELAB (PS3.3 C.10.7.1.1)."""
    from skimage.color import rgb2lab

    return (
        np.rint((rgb2lab(np.divide(colour, 255)) + np.array([0, 128, 128])) * (655.35, 257, 257))
        .astype(int)
        .tolist()
    )


def segment_legend(path: Path) -> tuple[dict[int, str], dict[int, tuple[int, ...]]]:
    """Return the names and the colours of a SEG's segments, by their numbers."""
    from skimage.color import lab2rgb

    names, colours = {}, {}
    for segment in read_dataset(path, pixels=False).get("SegmentSequence", ()):
        if name := str(segment.get("SegmentLabel") or "").strip():
            names[segment.SegmentNumber] = name
        if lab := segment.get("RecommendedDisplayCIELabValue"):
            rgb = lab2rgb(np.divide(list(lab), (655.35, 257, 257)) - (0, 128, 128))
            colours[segment.SegmentNumber] = tuple(np.rint(255 * rgb).astype(int).tolist())
    return names, colours


def _as_source(file: Path, plane: Plane) -> Any:
    with explained(file):
        data = read_dataset(file, pixels=False)
    for keyword in _MAY_BE_EMPTY:
        data.setdefault(keyword, "")
    if "ImagePositionPatient" in data and not data.get("SliceThickness"):
        data.SliceThickness = plane.thickness or 1.0
    return data


def read_segments(path: Path, geometry: Geometry) -> Array | None:
    """Return a SEG's segment numbers, or its fractions, on a grid; None if the file is no SEG.

    A SEG may leave out empty frames, so each is put in place by its own position.
    """
    if read_dataset(path, pixels=False).get("Modality") != "SEG":
        return None
    data = read_dataset(path, pixels=True)
    if is_tiled(data):
        return None  # It is read as any slide is.
    is_fractional = data.SegmentationType == "FRACTIONAL"
    volume = np.zeros((*geometry.shape, 1)[:3], np.float32 if is_fractional else np.uint16)
    for plane in planes_of(path, data):
        frame = decode(path, data, plane.index)
        if is_fractional:
            frame = frame / data.MaximumFractionalValue
        elif data.SOPClassUID == uid.SegmentationStorage:
            segment = frame_group(data, plane.index, "SegmentIdentificationSequence").ReferencedSegmentNumber
            frame = (frame > 0) * np.uint16(segment)
        where = _voxels_of(path, plane, frame.shape, geometry)
        volume[where] = np.maximum(volume[where], frame)
    return volume.reshape(geometry.shape)


def _nearest_slice(plane: Plane, geometry: Geometry) -> Array | None:
    """Return an affine that is right at the source's slice nearest to a frame; None without a DICOM source.

    The image's own is not, where its slices are uneven or its spacing was overridden.
    """
    slices = geometry.source.detail if getattr(geometry.source, "format", None) == "DICOM" else None
    if not slices or plane.position is None or slices[0].position is None:
        return None
    if geometry.shape != (*[len(slices)] * (len(slices) > 1), *slices[0].shape):
        return None
    z = int(np.linalg.norm(np.array([s.position for s in slices]) - plane.position, axis=1).argmin())
    affine = stack_affine([slices[z]])
    if len(slices) > 1:
        affine = affine[:, [2, 0, 1, 3]]
        affine[:, 3] -= z * affine[:, 0]
    return affine


def _voxels_of(path: Path, plane: Plane, shape: tuple[int, ...], geometry: Geometry) -> tuple[Array, ...]:
    """Return the three indices into the grid of each pixel of a frame."""
    grid = np.array((*geometry.shape, 1)[:3])
    affine = _nearest_slice(plane, geometry)
    affine = in_units(geometry, "mm").affine if affine is None else affine
    if plane.position is not None and affine is not None:
        to_grid = np.linalg.solve(affine, stack_affine([plane]))[:3, [0, 1, 3]]
    elif len(geometry.shape) == 2 and reordered(geometry, "YX").shape == shape:
        to_grid = np.diag([1.0, 1.0, 0.0])[[0, 1, 2] if geometry.axes == "YX" else [1, 0, 2]]
    else:
        raise InputError(f"{path.name!r} is a DICOM SEG that cannot be placed. Use it with its own series.")
    whole = np.rint(to_grid).astype(int)
    rows, columns = shape[0] - 1, shape[1] - 1
    corners = np.array([[0, 0, rows, rows], [0, columns, 0, columns], [1, 1, 1, 1]])
    fits = np.abs((to_grid - whole) @ corners).max() <= POSITION_TOLERANCE and spacing_of(whole, 2) == (1, 1)
    if not (fits and (whole @ corners >= 0).all() and (whole @ corners < grid[:, None]).all()):
        raise InputError(f"{path.name!r} lies on another grid than the image. Use it with its own series.")
    row, column = np.ogrid[: shape[0], : shape[1]]
    return tuple(a * row + b * column + c for a, b, c in whole)
