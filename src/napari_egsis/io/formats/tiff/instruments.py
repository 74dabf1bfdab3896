"""The axes and sizes of confocal and electron microscopes, cameras and maps, one function each."""

from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC, TIFF

from napari_egsis.io.formats.tiff.metadata import Metadata, lengths, times
from napari_egsis.io.formats.tiff.tags import resolution
from napari_egsis.io.source.geometry import Axis

_SIS_TAG, _PAGE_NAME = 33560, 285
_NIH_UNITS = ("nm", "um", "mm", "cm", "m", "km", "inch", "foot", "mile")
_SEM_WIDTH = 1024
_METRE = 9001
"""GeoTIFF's code for the metre."""


def lsm(tiff: Any, _series: Any) -> Metadata:
    meta = tiff.lsm_metadata
    stamps = meta.get("TimeStamps", ())
    timed = times(stamps if len(stamps) == meta["DimensionTime"] else (), meta["TimeIntervall"])
    return Metadata(
        lengths(meta["VoxelSizeX"], meta["VoxelSizeY"], meta["VoxelSizeZ"], "meter") | timed,
        labels={"C": meta.get("ChannelColors", {}).get("ColorNames", ())},
    )


def fluoview(tiff: Any, _series: Any) -> Metadata:
    """Describe an Olympus FluoView file, or one from Andor iQ, which writes the same header."""
    axes = [
        Axis(TIFF.MM_DIMENSIONS.get(name.upper(), "")).sized(step, unit)
        for name, _, _, step, unit in tiff.fluoview_metadata["Dimensions"]
    ]
    sizes = {axis.name: axis for axis in axes if axis.unit and axis.name in ("T", "Z", "Y", "X")}
    return Metadata(sizes if "X" in sizes else {"T": sizes.get("T", Axis("T"))})


def olympus_sis(tiff: Any, series: Any) -> Metadata:
    """Describe an Olympus SIS file, in which a pixel size of one metre means uncalibrated."""
    meta = (tiff.sis_metadata or {}) | (series.keyframe.tags.valueof(_SIS_TAG) or {})
    x, y = (meta.get(key, 1) % 1 for key in ("pixelsizex", "pixelsizey"))
    sizes = lengths(x, y, unit="meter")
    if sizes:
        sizes["Z"] = sizes["Z"].at(
            meta.get("Z", {}).get("ZPos", ()), meta.get("Info", {}).get("UnitZ")
        )
    return Metadata(
        sizes | times(meta.get("Time", {}).get("TimePos", ()), unit="millisecond"),
        labels={"C": [band.get("BandName", "") for band in meta.get("Band", ())]},
    )


def nih_image(tiff: Any, _series: Any) -> Metadata:
    """Describe an NIH Image file. Its scale is in pixels per unit, its slice spacing in pixels."""
    meta = tiff.nih_metadata
    size = 1 / meta["XScale"] if meta["XScale"] else 0
    unit = dict(enumerate(_NIH_UNITS)).get(meta["UnitsID"])
    aspect = meta["PixelAspectRatio"] or 1
    return Metadata(lengths(size, size * aspect, size * meta["SliceSpacing"], unit))


def fei(tiff: Any, series: Any) -> Metadata:
    meta = tiff.fei_metadata
    x, y = (meta.get("Scan", {}).get(key) for key in ("PixelWidth", "PixelHeight"))
    rows = series.keyframe.imagelength
    bar = rows - meta.get("Image", {}).get("ResolutionY", rows)
    note = f"Its lowest {bar} rows are the microscope's data bar. Disregard any objects there."
    sizes = lengths(x, y, unit="meter") if isinstance(x, float) and isinstance(y, float) else {}
    return Metadata(sizes, assumptions=(note,) * (bar > 0))


def zeiss_sem(tiff: Any, series: Any) -> Metadata:
    """Describe a Zeiss SEM file. Its fourth unnamed value is the pixel size at 1024 columns."""
    values = tiff.sem_metadata[""]
    size = values[3] * _SEM_WIDTH / series.keyframe.imagewidth if len(values) > 3 else None
    return Metadata(lengths(size, size, unit="meter"))


def pilatus(tiff: Any, _series: Any) -> Metadata:
    x, y = tiff.pilatus_metadata.get("Pixel_size", (0, 0))
    return Metadata(lengths(x, y, unit="meter"))


def camera(_tiff: Any, series: Any) -> Metadata:
    """Describe a camera's file, which has no pixel size, and whose pages are frames in time."""
    return Metadata(stack={"T": len(series)})


def agilent(_tiff: Any, series: Any) -> Metadata:
    """Describe a microarray scan, which has a page per dye."""
    names = [page.aspage().tags.valueof(_PAGE_NAME, "") for page in series]
    return Metadata(resolution(series.keyframe), {"C": len(series)}, {"C": names})


def geotiff(tiff: Any, _series: Any) -> Metadata:
    """Describe a GeoTIFF. Its pixel size is used only if it is in metres, not in degrees."""
    meta = tiff.geotiff_metadata or {}
    x, y = np.ravel(meta.get("ModelPixelScale", (0, 0)))[:2]
    sizes = {name: Axis(name).sized(step, "meter") for name, step in (("X", x), ("Y", y))}
    in_metres = meta.get("ProjLinearUnitsGeoKey") == _METRE
    return Metadata(sizes if in_metres else {}, may_be_photograph=True)


def is_raw_photograph(tiff: Any, series: Any) -> bool:
    return tiff.is_dng or series.keyframe.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
