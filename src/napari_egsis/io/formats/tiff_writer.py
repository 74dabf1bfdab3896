"""Write labels as OME-TIFF or as a TIFF for ImageJ, a strip at a time."""

import json
import zlib
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_egsis.errors import InputError
from napari_egsis.io.access import writing
from napari_egsis.io.formats.tiff.metadata import RECORD_KEY
from napari_egsis.io.formats.tiff.ome_xml import STEPS
from napari_egsis.io.source.geometry import SPACE, UNNAMED, Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.units import LENGTHS, SYMBOLS, convert

_CLASSIC_BYTES = 2**32 - 2**26
"""Larger arrays are written as BigTIFF, since they may not compress to fit 32-bit offsets."""
_STRIP_BYTES = 2**18
_RATIOS = (1e-6, 1e6)
"""The range of pixel sizes that a TIFF's ratio of 32-bit numbers stores precisely."""
_HYPERSTACK = "TZCYX"
_IMAGEJ_UNITS = SYMBOLS | {
    "angstrom": "angstrom",
    "micrometer": "micron",
    "microsecond": "us",
    "second": "sec",
}


def write_ome_tiff(path: Path, labels: Source) -> None:
    order = labels.names.replace(UNNAMED, "")
    labels = _in_32_bits(labels.ordered(order if order.endswith("YX") else _HYPERSTACK))
    metadata: dict[str, Any] = {"axes": labels.names, "Name": "labels"}
    for axis in labels.geometry.axes:
        if axis.step and axis.name in STEPS and (axis.unit or axis.name in SPACE):
            key = STEPS[axis.name]
            metadata |= {key: axis.step, f"{key}Unit": SYMBOLS.get(axis.unit or "", "pixel")}
    if (time := labels.geometry["T"]).ticks:
        frames = np.indices(labels.shape[:-2])[labels.names.index("T")].ravel().tolist()
        stamps = [convert(time.position(frame), time.unit, "second") for frame in frames]
        metadata["Plane"] = {"DeltaT": stamps}
    metadata["Description"] = f"{RECORD_KEY}={json.dumps(labels.record)}"
    _write(path, labels, ome=True, metadata=metadata)


def write_tiff(path: Path, labels: Source) -> None:
    """Write an ImageJ hyperstack if axes or sizes are known, and else tifffile's JSON shape.

    ImageJ drops axes of length one, so such an array has both descriptions. ImageJ reads the last.
    """
    long = labels.squeezed()
    long = replace(long, geometry=(geometry := _in_a_storable_unit(long.geometry)))
    stated = long.geometry.stated and UNNAMED not in long.names
    hyperstack = long.names == "".join(name for name in _HYPERSTACK if name in long.names) and (
        geometry.calibrated or (stated and len(long.shape) > 2)
    )
    hyperstack &= all(_RATIOS[0] < step < _RATIOS[1] for step in geometry.spacing[-2:])
    descriptions = []
    if not hyperstack or long.shape != labels.shape:
        named = {"axes": labels.names} if stated or geometry.calibrated else {}
        descriptions.append(json.dumps({"shape": labels.shape, **named, RECORD_KEY: labels.record}))
    options: dict[str, Any] = {}
    if hyperstack:
        descriptions.append(_imagej_description(long))
        options["resolution"] = [_pixels_per_unit(geometry[name].step or 1) for name in "XY"]
    tags = [("ImageDescription", "s", 0, text, True) for text in descriptions[1:]]
    options |= {"description": descriptions[0], "extratags": tags, "resolutionunit": "NONE"}
    _write(path, labels, ome=False, metadata=None, **options)


def _pixels_per_unit(step: float) -> tuple[int, int]:
    """The resolution, as the nearest ratio of two 32-bit numbers."""
    return Fraction(1 / step).limit_denominator(int((2**32 - 2) * min(step, 1))).as_integer_ratio()


def _in_a_storable_unit(geometry: Geometry) -> Geometry:
    """Convert the geometry to the unit of X or, if the pixel size needs it, to a nearer unit."""
    step = geometry.spacing[-1]
    if geometry.unit is None or _RATIOS[0] < step < _RATIOS[1]:
        return geometry.uniform()
    metres = step * LENGTHS[geometry.unit]
    return geometry.uniform(min(LENGTHS, key=lambda unit: abs(np.log(metres / LENGTHS[unit]))))


def _imagej_description(labels: Source) -> str:
    geometry = labels.geometry
    entries: dict[str, Any] = {}
    if geometry.calibrated:
        entries["unit"] = _IMAGEJ_UNITS.get(geometry.unit or "", "pixel")
    if step := geometry["Z"].step:
        entries["spacing"] = step
    if (time := geometry["T"]).step and time.unit:
        entries |= {"finterval": time.step, "tunit": _IMAGEJ_UNITS[time.unit]}
    for axis in (geometry[name] for name in SPACE):
        if axis.origin and not geometry.direction:
            entries[f"{axis.name.lower()}origin"] = -axis.origin / (axis.step or 1)
    entries[RECORD_KEY] = json.dumps(labels.record).replace("=", "\\u003d")
    return tifffile.imagej_description(labels.shape, labels.names, **entries)


def _in_32_bits(labels: Source) -> Source:
    """Convert 64-bit labels to 32 bits, since OME has no 64-bit integers."""
    level = labels.levels[0]
    if level.dtype.itemsize < 8:
        return labels
    lowest, highest = int(level.min()), int(level.max())
    dtype = np.dtype(np.int32 if lowest < 0 else np.uint32)
    if not np.iinfo(dtype).min <= lowest <= highest <= np.iinfo(dtype).max:
        raise InputError(f"OME-TIFF cannot hold labels up to {highest}. Use .tif or .ome.zarr.")
    return labels.mapped(lambda level: level.astype(dtype))


def _write(path: Path, labels: Source, **options: Any) -> None:
    level = labels.levels[0]
    rows = min(max(_STRIP_BYTES // (labels.shape[-1] * level.dtype.itemsize), 1), labels.shape[-2])
    strips = (band[y : y + rows] for band in labels.bands(rows) for y in range(0, len(band), rows))
    with writing(path) as file:
        tifffile.imwrite(
            file,
            (zlib.compress(strip.tobytes(), 3) for strip in strips),
            shape=labels.shape,
            dtype=level.dtype,
            byteorder=level.dtype.byteorder,
            bigtiff=level.nbytes > _CLASSIC_BYTES,
            photometric="minisblack",
            compression="zlib",
            rowsperstrip=rows,
            **options,
        )
