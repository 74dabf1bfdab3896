"""Sizes from the plain tags, and from the descriptions that ImageJ and tifffile write."""

import json
import math
import re
from dataclasses import replace
from functools import partial
from typing import Any

from tifffile import RESUNIT

from napari_egsis.io.formats.tiff.metadata import RECORD_KEY, Metadata, Sizes, lengths
from napari_egsis.io.source.geometry import Axis
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.units import LENGTHS, convert

_INCH = 0.0254
_USUAL_DPI = (72, 96, 150, 300, 600, 1200)
_FINE_DPI = (720, 800, 1200, 1440, 2400)
"""Printers' resolutions above 600 dots per inch, a range that microscopes' pixels reach too."""


def describe(tiff: Any, series: Any) -> Metadata:
    meta = (tiff.imagej_metadata or {}) | shaped_description(series)
    sizes, record = _sizes(series.keyframe, meta), meta.get(RECORD_KEY, {})
    found = Metadata(
        sizes,
        record=json.loads(record) if isinstance(record, str) else record,
        means_channels=bool(record) or series.kind != "imagej" or _imagej_means_channels(meta),
        may_be_photograph=not (tiff.is_shaped or tiff.is_imagej or tiff.is_ome),
    )
    if not tiff.is_imagej:
        return found
    return replace(found, finish=partial(_spaced, sizes["T"], _imagej_unit(meta, "z")))


def shaped_description(series: Any) -> dict[str, Any]:
    """The JSON that tifffile wrote with an array's shape. Its oldest versions wrote none."""
    text = series.keyframe.shaped_description if series.kind == "shaped" else ""
    return json.loads(text) if text.startswith("{") else {}


def resolution(page: Any, z: Any = None) -> Sizes:
    """The pixel size in micrometres, for a dialect whose resolution tags are known to hold it."""
    if page.resolutionunit == RESUNIT.NONE or "XResolution" not in page.tags:
        return {}
    x, y = (1e4 / n if n else None for n in page.get_resolution(RESUNIT.CENTIMETER))
    return without_print_size(lengths(x, y, z))


def without_print_size(sizes: Sizes) -> Sizes:
    """Drop a pixel size that is a screen's or a printer's resolution, which converters copy."""
    x = sizes.get("X", Axis("X"))
    if x.step and x.unit in LENGTHS:
        dpi = _INCH / convert(x.step, x.unit, "meter")
        if any(math.isclose(dpi, usual, rel_tol=2e-4) for usual in _USUAL_DPI):
            return sizes | {name: Axis(name) for name in "ZYX"}
    return sizes


def _sizes(page: Any, meta: dict[str, Any]) -> Sizes:
    """The steps and origins of T, Z, Y and X. ImageJ gives its origin in pixels."""
    x, y = (1 / n if n else None for n in page.get_resolution())
    tagged, unit = _tagged_unit(page), meta.get("unit")
    unitless = "ImageJ" in meta and page.resolutionunit == RESUNIT.NONE
    if not (unit or tagged or unitless):
        x = y = None
    sizes = {"T": Axis("T").sized(_number(meta, "finterval"), meta.get("tunit", "s"))}
    for name, step in (("z", _number(meta, "spacing")), ("y", y), ("x", x)):
        text = _imagej_unit(meta, name) or tagged
        axis = Axis(name.upper()).sized(step, text)
        if name != "z" and tagged == "CENTIMETER" and axis.unit in LENGTHS:
            # Micro-Manager says "um", but counts pixels per centimetre, and ImageJ follows that.
            axis = axis.sized(step, tagged).in_unit(axis.unit)
        origin = -(_number(meta, f"{name}origin") or 0) * (axis.step or 0)
        sizes[axis.name] = replace(axis, origin=origin + 0.0)
    return without_print_size(sizes)


def _tagged_unit(page: Any) -> str | None:
    """The unit of the resolution tags. None if the resolution is a screen's or a printer's."""
    if page.resolutionunit == RESUNIT.NONE or "XResolution" not in page.tags:
        return None
    dpi = page.get_resolution(RESUNIT.INCH)[0]
    if page.resolutionunit == RESUNIT.INCH:
        printed = round(dpi) <= _FINE_DPI[-1]
    else:
        printed = round(dpi) <= 600 or any(math.isclose(dpi, n, rel_tol=2e-3) for n in _FINE_DPI)
    return None if printed else RESUNIT(page.resolutionunit).name


def _spaced(time: Axis, unit: str, source: Source) -> Source:
    """Fix a Z axis with no step: ImageJ omits a spacing of 1, and calls frames slices."""
    geometry = source.geometry
    if "Z" not in geometry.names or geometry["Z"].step:
        return source
    if time.step and "T" not in geometry.names:
        new = replace(time, stated=False)
    elif not (geometry.unit and (new := geometry["Z"].sized(1, unit)).unit):
        return source
    geometry = geometry.with_axes(new if axis.name == "Z" else axis for axis in geometry.axes)
    note = (
        "The file gives no distance between slices, which to ImageJ means 1. If the pixel size "
        f"is not {geometry.pixel_size()}, set the spacing."
    )
    return replace(source, geometry=geometry, assumptions=(note,) * (new.name == "Z"))


def _imagej_unit(meta: dict[str, Any], axis: str) -> str:
    """An axis's unit from ImageJ's description, in which µ is escaped."""
    text = str(meta.get(f"{axis}unit", meta.get("unit", "")))
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), text)


def _imagej_means_channels(meta: dict[str, Any]) -> bool:
    by_default = meta.get("ImageJ") == "1.11a" and meta.get("mode", "grayscale") == "grayscale"
    return not by_default or bool(meta.keys() & {"LUTs", "Ranges"})


def _number(meta: dict[str, Any], key: str) -> float | None:
    """An entry if it is a number. tifffile's description may hold whatever the user gave it."""
    value = meta.get(key)
    return value if isinstance(value, int | float) else None
