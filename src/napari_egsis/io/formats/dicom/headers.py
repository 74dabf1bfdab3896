"""What a DICOM file's header says of each of its planes."""

import warnings
from collections import ChainMap
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.tag import Tag
from pydicom.uid import UID
from pydicom.valuerep import DT

from napari_egsis.io.source.closed import FileVersion

Vector = tuple[float, ...]
_KEYWORDS = """
    SOPClassUID SOPInstanceUID SeriesInstanceUID SeriesNumber InstanceNumber Modality ImageType
    Rows Columns SamplesPerPixel BitsStored PixelRepresentation NumberOfFrames EchoNumbers
    ImagePositionPatient ImageOrientationPatient SliceLocation GridFrameOffsetVector
    PixelSpacing ImagerPixelSpacing SpacingBetweenSlices SliceThickness SequenceOfUltrasoundRegions
    RescaleSlope RescaleIntercept DoseGridScaling TotalPixelMatrixColumns
    TemporalPositionIdentifier TriggerTime AcquisitionDate AcquisitionTime FrameTime FrameTimeVector
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
"""
_TAGS = [Tag(keyword) for keyword in _KEYWORDS.split()]
_CENTIMETRES = 3
"""DICOM's code for centimetres as the unit of an ultrasound region."""


@dataclass(frozen=True)
class DicomPlane:
    path: Path
    frame: int
    """The plane's index in its file."""
    series: tuple[Any, ...]
    """A key that the planes of one image share: their series, size, kind and echo."""
    instance: tuple[Any, ...]
    """A key that the plane shares only with its copies in other files."""
    number: float
    position: Vector
    """The first pixel's centre, in millimetres to the patient's left, back and head."""
    orientation: Vector
    """The directions of a row and of a column."""
    spacing: Vector
    """The distances between rows and between columns."""
    thickness: float | None
    rescale: tuple[float, float]
    time_index: Vector
    seconds: float | None
    is_cine: bool


@dataclass(frozen=True)
class Header:
    title: str = ""
    """The modality and the series' number, such as "CT 3"."""
    shape: tuple[int, ...] = ()
    """The rows and columns of a plane."""
    limits: tuple[int, int] | None = None
    """The range that the stored values can take. None for floats."""
    planes: tuple[DicomPlane, ...] = ()
    unread: str = ""
    """The kind of file, such as "DICOMDIR", if it holds no image that can be read."""
    is_localizer: bool = False
    at_detector: bool = False
    """Whether the spacing is that on an X-ray detector, where the patient appears enlarged."""


def header_of(path: Path) -> Header:
    """A file's header, which is read again only if the file has changed."""
    return _read(FileVersion.at(path))


def header_or_empty(path: Path) -> Header:
    """A file's header, or an empty one if the file is damaged."""
    with suppress(Exception):
        return header_of(path)
    return Header()


@lru_cache(maxsize=2**15)
def _read(version: FileVersion) -> Header:
    path = version.path
    with warnings.catch_warnings(action="ignore"):  # Warnings could quote a patient's data.
        file = pydicom.dcmread(path, stop_before_pixels=True, force=True, specific_tags=_TAGS)
        tags = {element.keyword: element.value for element in file if not element.is_empty}
        if unread := _unread_kind(file, tags):
            return Header(unread=unread)
        if "Rows" not in tags:
            raise ValueError("it has no DICOM header of an image")
        shared = _flattened(tags.get("SharedFunctionalGroupsSequence", [[]])[0])
        own = tags.get("PerFrameFunctionalGroupsSequence")
        planes = tuple(
            _plane(path, n, ChainMap(_flattened(own[n]) if own else {}, shared, tags))
            for n in range(int(tags.get("NumberOfFrames") or 1))
        )
    count = 2 ** tags.get("BitsStored", 0)
    lowest = -count // 2 if tags.get("PixelRepresentation") else 0
    return Header(
        f"{tags.get('Modality', 'series')} {tags.get('SeriesNumber', '')}".strip(),
        (tags["Rows"], tags["Columns"]),
        (lowest, lowest + count - 1) if count > 1 else None,
        planes,
        is_localizer="LOCALIZER" in tags.get("ImageType", ()),
        at_detector="ImagerPixelSpacing" in tags and "PixelSpacing" not in tags | shared,
    )


def _unread_kind(file: pydicom.Dataset, tags: dict[str, Any]) -> str:
    kind = UID(tags.get("SOPClassUID") or file.file_meta.get("MediaStorageSOPClassUID") or "")
    if kind == pydicom.uid.MediaStorageDirectoryStorage:
        return "DICOMDIR"
    if kind == pydicom.uid.SegmentationStorage:
        return "DICOM segmentation"
    if "TotalPixelMatrixColumns" in tags:
        return "DICOM whole-slide image"
    if "MOSAIC" in tags.get("ImageType", ()):
        return "Siemens mosaic DICOM"
    is_image = "Rows" in tags or not kind or "Image Storage" in kind.name
    return "" if is_image else "DICOM without an image"


def _flattened(groups: Any) -> dict[str, Any]:
    """A frame's tags by keyword, from the functional groups in which enhanced files nest them."""
    public = (group.value for group in groups if group.VR == "SQ" and not group.is_private)
    return {
        tag.keyword: tag.value for items in public for tag in items and items[0] if not tag.is_empty
    }


def _plane(path: Path, frame: int, tags: ChainMap[str, Any]) -> DicomPlane:
    def numbers(*keywords: str) -> Vector:
        """The values of the first of these tags that the file has."""
        found = next((tags[keyword] for keyword in keywords if keyword in tags), ())
        return tuple(np.array(found, float).ravel().tolist())

    def first(*keywords: str) -> float:
        return next(iter(numbers(*keywords)), 0.0)

    position, orientation = numbers("ImagePositionPatient"), numbers("ImageOrientationPatient")
    is_cine = "FrameTime" in tags or "FrameTimeVector" in tags
    several = int(tags.get("NumberOfFrames") or 1) > 1
    if len(position) != 3 or len(orientation) != 6 or not any(orientation):
        position, orientation = () if several else numbers("SliceLocation"), ()
    elif several and not is_cine and "PerFrameFunctionalGroupsSequence" not in tags:
        # An older file of several frames has the position of only the first.
        offsets = numbers("GridFrameOffsetVector")
        offset = offsets[frame] - offsets[0] if offsets else frame * first("SpacingBetweenSlices")
        position = tuple(position + offset * np.cross(orientation[:3], orientation[3:]))
    spacing = numbers("PixelSpacing", "ImagerPixelSpacing") or _ultrasound_spacing(tags)
    kinds = ("FrameType", "ImageType", "EchoNumbers", "EffectiveEchoTime", "StackID")
    sizes = ("SeriesInstanceUID", "Rows", "Columns", "SamplesPerPixel")
    seconds, number = _seconds(frame, tags), first("InstanceNumber")
    time_index = numbers("TemporalPositionIndex", "TemporalPositionIdentifier")
    scanned = bool(position) or (tags.get("Modality") in ("CT", "MR", "PT") and not several)
    return DicomPlane(
        path,
        frame,
        series=(*(str(tags.get(name)) for name in sizes + kinds), None if scanned else path),
        instance=(tags.get("SOPInstanceUID") or path, frame, number, position, time_index, seconds),
        number=number + frame,
        position=position,
        orientation=orientation,
        spacing=spacing if len(spacing) == 2 else (),
        thickness=first("SpacingBetweenSlices", "SliceThickness") or None,
        rescale=(first("RescaleSlope", "DoseGridScaling") or 1.0, first("RescaleIntercept")),
        time_index=time_index,
        seconds=seconds,
        is_cine=is_cine,
    )


def _ultrasound_spacing(tags: ChainMap[str, Any]) -> Vector:
    """The pixel spacing of an ultrasound image, if all its spatial regions have the same."""
    found = {
        (10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX))
        for region in tags.get("SequenceOfUltrasoundRegions", ())
        if region.get("PhysicalUnitsXDirection") == _CENTIMETRES
        and region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    }
    return found.pop() if len(found) == 1 else ()


def _seconds(frame: int, tags: ChainMap[str, Any]) -> float | None:
    """A frame's time: from a cine loop's start, from a heartbeat's trigger, or by the clock."""
    if "FrameTimeVector" in tags:
        return float(np.array(tags["FrameTimeVector"], float).ravel()[: frame + 1].sum()) / 1000
    if "FrameTime" in tags:
        return frame * float(tags["FrameTime"]) / 1000
    if (delay := tags.get("NominalCardiacTriggerDelayTime", tags.get("TriggerTime"))) is not None:
        return float(delay) / 1000
    clock = f"{tags.get('AcquisitionDate', '19700101')}{tags.get('AcquisitionTime', '')}"
    try:
        moment = DT(tags.get("FrameAcquisitionDateTime", clock))
    except ValueError:
        return None
    return moment.replace(tzinfo=UTC).timestamp()
