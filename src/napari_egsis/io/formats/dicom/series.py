"""Sort the DICOM files of a folder into images."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from napari_egsis.io.formats.dicom.headers import DicomPlane, Header, header_of
from napari_egsis.io.formats.endings import DICOM_INDEX, is_dicom
from napari_egsis.io.source.closed import FileVersion


@dataclass(eq=False)
class DicomSeries:
    """The planes of one DICOM series that are alike in size, orientation, kind and echo."""

    header: Header
    """The header of the first file."""
    damaged: list[str]
    """The files in the folder whose headers cannot be read. They may be missing slices."""
    planes: list[DicomPlane] = field(default_factory=list)
    files: set[FileVersion] = field(default_factory=set)

    def takes(self, plane: DicomPlane) -> bool:
        ours, theirs = (one.orientation + one.spacing for one in (self.planes[0], plane))
        return ours == theirs or (
            len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=0, atol=1e-3)
        )

    def has_changed(self) -> bool:
        return any(not one.path.exists() or FileVersion.at(one.path) != one for one in self.files)


def series_of(path: Path) -> list[DicomSeries]:
    """The series that a file has planes of, which is seldom more than one, or all of a folder.

    The images of a folder with a DICOMDIR may lie in folders within it.
    """
    path = path.absolute()
    if path.is_dir():
        inner = sorted(path.glob("**/")) if (path / DICOM_INDEX).exists() else [path]
        found = dict.fromkeys(
            one for folder in inner for own in _scan(folder).values() for one in own
        )
        return [one for one in found if not one.header.is_localizer] or list(found)
    if not header_of(path).planes:
        return []
    own = _cached_scan(FileVersion.at(path.parent)).get(path)
    if own is None or any(one.has_changed() for one in own):
        _cached_scan.cache_clear()
        own = _scan(path.parent, path)[path]
    return own


def files_of(path: Path) -> list[Path]:
    """All the files of a file's series, with `path` first. Only that if it is damaged."""
    with suppress(Exception):
        others = {file.path.name for one in series_of(path) for file in one.files} - {path.name}
        return [path, *map(path.with_name, sorted(others))]
    return [path]


@lru_cache(maxsize=8)
def _cached_scan(folder: FileVersion) -> dict[Path, list[DicomSeries]]:
    """Scan a folder once per version, or listing it would take a scan for each of its series."""
    return _scan(folder.path)


def _scan(folder: Path, wanted: Path | None = None) -> dict[Path, list[DicomSeries]]:
    """The series of each file in a folder. A hidden file counts only if it is `wanted`."""
    headers, damaged = {}, []
    for path in folder.iterdir():
        if path == wanted or (not path.name.startswith(".") and is_dicom(path)):
            try:
                headers[path] = header_of(path)
            except Exception:
                damaged.append(path.name)
    alike: dict[object, list[DicomSeries]] = defaultdict(list)
    found: dict[Path, list[DicomSeries]] = {path: [] for path in sorted(headers)}
    for path, own in found.items():
        file = FileVersion.at(path)
        for plane in headers[path].planes:
            series = next((one for one in alike[plane.series] if one.takes(plane)), None)
            if series is None:
                alike[plane.series].append(series := DicomSeries(headers[path], damaged))
            series.planes.append(plane)
            series.files.add(file)
            if series not in own:
                own.append(series)
    return found
