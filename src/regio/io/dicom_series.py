"""Find the planes in DICOM files, group them into series, and sort them in space and time."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.tag import Tag

from ..image import Array
from .dicom_mosaic import slices_in
from .dicom_plane import Plane
from .formats import explained, module_for
from .header import DEFLATE_RATIO, check_length, damaged
from .space import SWAP_LPS_RAS, affine_of

SAME_PLACE_MM = 1e-3
_PREAMBLE_BYTES = 132
_UNEVENNESS = 0.1  # Of a step. Positions are rounded, but one missing slice moves some by a quarter.
# What a file's frames may be counted by, other than their place; from the slowest.
_COUNTERS = (
    *("EnergyWindowVector", "DetectorVector", "PhaseVector", "RotationVector", "RRIntervalVector"),
    *("TimeSlotVector", "AngularViewVector", "TimeSliceVector", "PageNumberVector"),
)
_FRAME_CLOCKS = (Tag("FrameTime"), Tag("FrameTimeVector"))
_CENTIMETRES, _TISSUE_PLANE = 3, 1  # in the regions of an ultrasound image


@dataclass(eq=False)
class Series:
    """Planes of one series that can be stacked, and the header of the first."""

    dataset: Any
    planes: list[Plane] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """What a user may call it."""
        return [str(self.dataset.get(key, "")) for key in ("SeriesInstanceUID", "SeriesDescription")]

    @property
    def summary(self) -> str:
        """A line that tells it from the others and names no patient."""
        data = self.dataset
        modality = "".join(filter(str.isalnum, str(data.get("Modality", ""))))
        description = f" {str(data.SeriesDescription)!r}" if data.get("SeriesDescription") else ""
        shape = _matrix(data) if is_tiled(data) else (len(self.planes), *self.planes[0].shape)
        return f"{modality}{description}, {' x '.join(map(str, shape))}"


def is_tiled(data: Any) -> bool:
    """Return whether a file's frames are the tiles of a slide."""
    return "TotalPixelMatrixRows" in data and "TotalPixelMatrixColumns" in data


def _matrix(data: Any) -> tuple[int, int]:
    return data.get("TotalPixelMatrixRows", data.Rows), data.get("TotalPixelMatrixColumns", data.Columns)


def read_dataset(path: Path, *, pixels: bool) -> Any:
    """Read a file, also an old one with no preamble."""
    data = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in data.file_meta:
        is_implicit = data.original_encoding[0]
        data.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
        )
    return data


def find_series(path: Path) -> list[Series]:
    """Return the image series of a file, or of a folder and those below it, in a fixed order."""
    files = _dicom_files(path) if path.is_dir() else [path]
    groups: dict[tuple[Any, ...], list[Series]] = defaultdict(list)
    seen = set()
    for file in files:
        with explained(file):
            data = read_dataset(file, pixels=False)
            if not _is_image(file, data) or (file != path and data.get("Modality") == "SEG"):
                continue
            _check_size(file, data)
            slide = is_tiled(data) and data.get("SOPInstanceUID", file)  # Each is a picture of its own.
            key = (data.get("SeriesInstanceUID"), data.Rows, data.Columns, data.get("SamplesPerPixel"), slide)
            for plane in planes_of(file, data):
                identity = (key, data.get("SOPInstanceUID", file), plane.order, str(plane.position))
                if identity not in seen:  # A second copy of a file is not a second slice.
                    seen.add(identity)
                    _series_for(plane, data, groups[key]).planes.append(plane)
    found = _without_side_pictures([series for group in groups.values() for series in group])
    return sorted(found, key=lambda s: (_number(s.dataset, "SeriesNumber"), s.names[0], -len(s.planes)))


def _without_side_pictures(found: list[Series]) -> list[Series]:
    """Keep of each slide the finest level, and not its label, overview or coarser levels."""

    def rank(data: Any) -> tuple[bool, int]:
        return not {"LABEL", "OVERVIEW", "THUMBNAIL"} & set(data.get("ImageType") or ()), math.prod(
            _matrix(data)
        )

    slides = [series for series in found if is_tiled(series.dataset)]
    return [
        series
        for series in found
        if not any(rank(s.dataset) > rank(series.dataset) for s in slides if s.names[0] == series.names[0])
    ]


def _check_size(file: Path, data: Any) -> None:
    syntax, frames = data.file_meta.TransferSyntaxUID, int(data.get("NumberOfFrames") or 1)
    samples = 2 if data.get("PhotometricInterpretation") == "YBR_FULL_422" else data.get("SamplesPerPixel", 1)
    if not syntax.is_transfer_syntax or (syntax.is_compressed and syntax != uid.RLELossless):
        check_length(file, frames)
    else:
        ratio = DEFLATE_RATIO if syntax.is_deflated else 64 if syntax.is_compressed else 1
        check_length(file, frames * data.Rows * data.Columns * samples * data.BitsAllocated / 8, ratio)


def _dicom_files(folder: Path) -> list[Path]:
    """Return the DICOM files in and below a folder. A stump named like them is a lost slice."""
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() and not file.name.startswith(".")]
    found = [file for file in files if module_for(file) == "dicom"]
    patterns = {re.sub(r"\d+", "#", file.name) for file in found}
    for file in files:
        if file.stat().st_size < _PREAMBLE_BYTES and re.sub(r"\d+", "#", file.name) in patterns:
            raise damaged(file, "it ends before its header")
    return found


def _is_image(file: Path, data: Any) -> bool:
    if "Rows" in data and "BitsAllocated" in data:
        return True
    sop_class = data.file_meta.get("MediaStorageSOPClassUID") or data.get("SOPClassUID")
    if not sop_class or "Image Storage" in sop_class.name:
        raise damaged(file, "its header ends early")
    return False


def _series_for(plane: Plane, data: Any, candidates: list[Series]) -> Series:
    """Return the series with this plane's orientation: localisers often share a UID with the scan."""
    for series in candidates:
        ours, theirs = plane.orientation, series.planes[0].orientation
        if ours is theirs or (
            ours is not None and theirs is not None and np.allclose(ours, theirs, atol=2e-3)
        ):
            return series
    candidates.append(Series(data))
    return candidates[-1]


def frame_group(data: Any, index: int, sequence: str) -> Any:
    """Return where a frame's attributes are: its own functional group, the shared one, or the file."""
    for name, item in (("PerFrameFunctionalGroupsSequence", index), ("SharedFunctionalGroupsSequence", 0)):
        if data.get(name) and data[name][item].get(sequence):
            return data[name][item][sequence][0]
    return data


def planes_of(path: Path, data: Any) -> Iterator[Plane]:
    """Yield the planes of a file; of a slide, only the first tile."""
    for index in range(1 if is_tiled(data) else int(data.get("NumberOfFrames") or 1)):
        measures = frame_group(data, index, "PixelMeasuresSequence")
        sides = measures.get("PixelSpacing") or data.get("ImagerPixelSpacing") or _ultrasound_sides(data)
        rescale = frame_group(data, index, "PixelValueTransformationSequence")
        moment = _moment(data, index)
        frame = Plane(
            path,
            index,
            *_placement(data, index),
            (float(sides[0]), float(sides[1])) if sides and min(sides) > 0 else None,
            abs(_number(measures, "SpacingBetweenSlices") or _number(measures, "SliceThickness")) or None,
            _number(rescale, "RescaleSlope") or _number(data, "DoseGridScaling") or 1.0,
            _number(rescale, "RescaleIntercept"),
            (*moment, _number(data, "InstanceNumber"), _entry(data, "SliceVector", index), index),
            moment,
            (data.Rows, data.Columns),
        )
        yield from slices_in(frame, data)


def _placement(data: Any, index: int) -> tuple[Array | None, Array | None]:
    """Return the position and orientation of a frame."""
    place = frame_group(data, index, "PlanePositionSequence")
    direction = frame_group(data, index, "PlaneOrientationSequence")
    if {"RECON TOMO", "RECON GATED TOMO"} & set(data.get("ImageType") or ()) and data.get(
        "DetectorInformationSequence"
    ):
        place = direction = data.DetectorInformationSequence[0]  # Nuclear medicine keeps both there.
    position, orientation = place.get("ImagePositionPatient"), direction.get("ImageOrientationPatient")
    if not (position and orientation and np.any(orientation)):
        return None, None
    orientation = np.array(orientation, float).reshape(2, 3)
    if "PerFrameFunctionalGroupsSequence" in data:
        depth = 0.0
    elif vector := next((v for v in ("GridFrameOffsetVector", "SliceLocationVector") if data.get(v)), None):
        depth = _entry(data, vector, index) - _entry(data, vector, 0)
    elif data.get("SliceVector"):
        depth = (_entry(data, "SliceVector", index) - 1) * _number(data, "SpacingBetweenSlices")
    else:
        depth = index * _number(data, "SpacingBetweenSlices") * (_moment(data, index) == _moment(data, 0))
    return np.array(position, float) + depth * np.cross(*orientation), orientation


def _moment(data: Any, index: int) -> tuple[float, ...]:
    """Return what sets a frame apart besides its place: its time, phase of the heart, echo, detector."""
    pointers = np.ravel(data.get("FrameIncrementPointer") or ()).tolist()
    is_timed = any(clock in pointers for clock in _FRAME_CLOCKS)
    is_timed |= not pointers and any(
        data.get(clock) for clock in ("FrameTime", "FrameTimeVector", "CineRate")
    )
    return (
        _number(frame_group(data, index, "FrameContentSequence"), "TemporalPositionIndex")
        or _number(data, "TemporalPositionIdentifier"),
        _number(data, "EchoNumbers"),
        _number(frame_group(data, index, "CardiacSynchronizationSequence"), "NominalCardiacTriggerDelayTime")
        or _number(data, "TriggerTime"),
        *(_entry(data, counter, index) for counter in _COUNTERS),
        index * is_timed,
    )


def _ultrasound_sides(data: Any) -> tuple[float, float] | None:
    """Return the pixel size in millimetres, if the regions that show tissue agree on one."""
    sides = [
        (abs(region.PhysicalDeltaY) * 10, abs(region.PhysicalDeltaX) * 10)
        for region in data.get("SequenceOfUltrasoundRegions") or ()
        if region.get("RegionSpatialFormat", _TISSUE_PLANE) == _TISSUE_PLANE
        and region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    ]
    return sides[0] if sides and np.allclose(sides, sides[0], rtol=1e-3, atol=0) else None


def _entry(data: Any, keyword: str, index: int) -> float:
    """Return a frame's value in a vector; 0 if there is none."""
    value = data.get(keyword)
    if value in (None, ""):
        return 0.0
    return float(value[index] if isinstance(value, Sequence) else value)


def _number(data: Any, keyword: str) -> float:
    """Return an attribute's first value; 0 if it is absent or empty."""
    value = data.get(keyword)
    return 0.0 if value in (None, "") else float(np.ravel(value)[0])


def by_position(planes: list[Plane]) -> list[list[Plane]]:
    """Return the planes at each position, along the normal; those at one position in order of time."""
    orientation: Array = planes[0].orientation
    depths = np.array([plane.position for plane in planes]) @ np.cross(*orientation)
    order = np.argsort(depths, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(depths[order]) > SAME_PLACE_MM) + 1)
    return [sorted((planes[i] for i in run), key=lambda plane: plane.order) for run in runs]


def unevenness(stack: list[Plane]) -> str | None:
    """Return how the planes fail to lie at equal steps along a line, if they do."""
    positions = np.array([plane.position for plane in stack])
    even = np.linspace(positions[0], positions[-1], len(stack))
    steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    if len(stack) < 3 or np.linalg.norm(positions - even, axis=1).max() <= _UNEVENNESS * steps.mean():
        return None
    return f"the gaps between them run from {steps.min():.4g} to {steps.max():.4g} mm"


def stack_affine(stack: list[Plane]) -> Array:
    """Return the map to RAS from (row, column) of one plane, or (slice, row, column) of several."""
    first: Any = stack[0]
    along_row, down_column = first.orientation
    sides = first.pixel_spacing or (1.0, 1.0)
    steps = [down_column * sides[0], along_row * sides[1]]
    if len(stack) == 1:
        steps.append(np.cross(along_row, down_column) * (first.thickness or 1.0))
    else:  # Not along the normal, if the gantry was tilted.
        steps.insert(0, (stack[-1].position - first.position) / (len(stack) - 1))
    return SWAP_LPS_RAS @ affine_of(steps, first.position)
