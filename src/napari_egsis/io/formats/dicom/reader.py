"""Open a DICOM series from any of its files, or from its folder."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.formats.dicom.decoding import decoded
from napari_egsis.io.formats.dicom.headers import DicomPlane, Header
from napari_egsis.io.formats.dicom.series import DicomSeries, series_of
from napari_egsis.io.formats.dicom.stacking import Stack, stacked
from napari_egsis.io.source.geometry import Axis
from napari_egsis.io.source.image import Source, choose_series, loaded_if_small

_ENLARGED = (
    "The pixel size is that on the X-ray detector, where the patient appears enlarged. For true "
    "sizes, give --spacing."
)


def open_dicom(path: Path, series: str | None) -> Source:
    found = series_of(path)
    if not found:
        raise InputError("Its DICOM files hold no image. Name a folder or a file that does.")
    titles = [one.header.title for one in found]
    chosen = found[choose_series(titles, series, list(map(_details, found)))]
    given_last = sorted(chosen.planes, key=lambda plane: plane.path.name == path.name)
    stack, geometry = stacked(list({plane.instance: plane for plane in given_last}.values()))
    pixels = _Planes(stack, chosen.header)
    first, rgb = chosen.planes[0].path, len(pixels.shape) > len(geometry.axes)
    source = Source(
        (loaded_if_small(pixels),),
        geometry.with_axes([*geometry.axes, *[Axis("C")] * rgb]),
        rgb=rgb,
        assumptions=_assumptions(chosen),
        path=path / first.relative_to(path.absolute()) if path.is_dir() else path,
    )
    return source.squeezed("ZYX" if geometry.direction else "YX")


def _assumptions(series: DicomSeries) -> tuple[str, ...]:
    notes, damaged = [_ENLARGED] * series.header.at_detector, series.damaged
    if damaged and len(series.files) > 1:
        notes.append(f"{min(damaged)} is damaged, and may be a slice that this series lacks.")
    return tuple(notes)


def _details(series: DicomSeries) -> str:
    """Describe a series by its size. Its own description is free text that may name a patient."""
    rows, columns = series.header.shape
    return f"({len(series.planes)} × {rows} × {columns}, from {series.planes[0].path.name})"


class _Planes:
    """A series as an array of (T, Z, Y, X), and perhaps colors, that holds no file open."""

    def __init__(self, stack: Stack, header: Header) -> None:
        self._planes = np.array(stack, object).T
        self._read = lru_cache(maxsize=1)(partial(pydicom.dcmread, force=True))
        first = self._stored(stack[0][0])
        self.shape, self.chunks = (*self._planes.shape, *first.shape), (1, 1, *first.shape)
        rescales = {plane.rescale for plane in self._planes.flat}
        self._rescaled = first.ndim == 2 and rescales != {(1, 0)}
        own = first.dtype.newbyteorder("=")
        self.dtype = _rescaled_type(own, header, rescales) if self._rescaled else own

    def __getitem__(self, index: Any) -> Array:
        index = (slice(None),) * 2 if index is ... else index
        planes, window = np.asarray(self._planes[index[:2]]), index[2:]
        shape = np.broadcast_to(0, self.shape[2:])[window].shape
        values = np.empty((*planes.shape, *shape), self.dtype)
        for place, plane in np.ndenumerate(planes):
            pixels, (slope, intercept) = self._stored(plane)[window], plane.rescale
            values[place] = pixels * np.float64(slope) + intercept if self._rescaled else pixels
        return values

    def _stored(self, plane: DicomPlane) -> Array:
        with reading(plane.path.name, "DICOM"):
            return decoded(self._read(plane.path), plane.frame)


def _rescaled_type(
    stored: np.dtype[Any], header: Header, rescales: set[tuple[float, float]]
) -> np.dtype[Any]:
    """The data type after rescaling. Whole numbers, like most Hounsfield units, stay integers."""
    ends = [slope * end + shift for slope, shift in rescales for end in header.limits or ()]
    if ends and not np.mod(list(rescales), 1).any():
        return np.result_type(np.int16, np.min_scalar_type(int(min(*ends, -1 - max(ends)))))
    return np.result_type(stored, np.float32)
