"""A TIFF's axes, pixel size and record, from OME-XML, ImageJ's description or the plain tags."""

import json
import re
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile

from napari_egsis.io.source.geometry import UNNAMED, Axis, Geometry
from napari_egsis.io.source.image import Source

RECORD_KEY = "egsis"
OME_STEPS = {"T": "TimeIncrement", **{name: f"PhysicalSize{name}" for name in "ZYX"}}
_FINEST_PRINT_DPI, _SCREEN_DPI = 2400, (72, 96)
_Sizes = dict[str, Axis]


def describe(levels: tuple[Any, ...], tiff: TiffFile, series: Any) -> Source:
    """`levels` has a leading axis more than the series if several were stacked."""
    shape, page = levels[0].shape, series.keyframe
    meta = (tiff.imagej_metadata or {}) | _shaped(tiff, series)
    channel_names: tuple[str, ...] = ()
    if series.kind == "ome":
        image = _ome_image(tiff, series)
        sizes, record = _ome_sizes(image), _ome_record(image)
        channel_names = tuple(c.get("Name", "") for c in image.iterfind("{*}Pixels/{*}Channel"))
        deliberate = any(channel_names) or "tifffile" not in page.software
    else:
        sizes, record = _tag_sizes(page, meta), meta.get(RECORD_KEY, {})
        deliberate = series.kind != "imagej" or _imagej_means_channels(meta)
    names = UNNAMED * (len(shape) - len(series.shape)) + _names(series, meta)
    axes = list(Geometry.named(names, shape).axes)
    if names == "CYX" and not (deliberate or record):  # tifffile's name for any stack.
        axes[0] = replace(sizes["Z"], name="C", stated=False)
    geometry = Geometry(
        tuple(replace(sizes[a.name], stated=a.stated) if a.name in sizes else a for a in axes)
    )
    assumptions: tuple[str, ...] = ()
    if tiff.is_imagej and "Z" in geometry.names and not geometry["Z"].step:
        geometry, assumptions = _without_spacing(geometry, sizes, meta)
    return Source(
        levels,
        geometry,
        channel_names=channel_names if any(channel_names) else (),
        record=json.loads(record) if isinstance(record, str) else record,
        assumptions=assumptions,
    )


def _without_spacing(
    geometry: Geometry, sizes: _Sizes, meta: dict[str, Any]
) -> tuple[Geometry, tuple[str, ...]]:
    """ImageJ writes no spacing of 1, and calls a movie's frames slices unless it is told."""
    if sizes["T"].step and "T" not in geometry.names:
        new = replace(sizes["T"], stated=False)
    else:
        new = geometry["Z"].sized(1, _imagej_unit(meta, "z"))
        if not new.unit:
            return geometry, ()
    geometry = geometry.with_axes(new if axis.name == "Z" else axis for axis in geometry.axes)
    said = (
        "The file gives no distance between slices, which to ImageJ means 1. If the pixel size "
        f"is not {geometry.pixel_size()}, set the spacing."
    )
    return geometry, (said,) * (new.name == "Z")


def _imagej_unit(meta: dict[str, Any], axis: str) -> str:
    """Its µ is escaped."""
    text = str(meta.get(f"{axis}unit", meta.get("unit", "")))
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), text)


def _shaped(tiff: TiffFile, series: Any) -> dict[str, Any]:
    if series.kind != "shaped":
        return {}
    return dict(tiff.shaped_metadata[_index(tiff, series)])


def _index(tiff: TiffFile, series: Any) -> int:
    return next(n for n, other in enumerate(tiff.series) if other is series)


def _names(series: Any, meta: dict[str, Any]) -> str:
    """Samples are channels. Of an array that tifffile was given without axes, only those count,
    and only if they come last: it stores any 3 or 4 planes as colors.
    """
    names: str = series.axes.upper()
    if series.kind == "shaped" and "axes" not in meta and not names.endswith("S"):
        return UNNAMED * len(names)
    return names.replace("C", UNNAMED).replace("S", "C") if "S" in names else names


def _imagej_means_channels(meta: dict[str, Any]) -> bool:
    by_default = meta.get("ImageJ") == "1.11a" and meta.get("mode", "grayscale") == "grayscale"
    return not by_default or bool(meta.keys() & {"LUTs", "Ranges"})


def _ome_image(tiff: TiffFile, series: Any) -> ElementTree.Element:
    images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image")
    with_pixels = [one for one in images if one.find("{*}Pixels/{*}TiffData") is not None]
    return with_pixels[_index(tiff, series)]


def _ome_sizes(image: ElementTree.Element) -> _Sizes:
    (pixels,) = image.findall("{*}Pixels")
    return {
        name: Axis(name).sized(
            pixels.get(key), pixels.get(f"{key}Unit", "s" if name == "T" else "µm")
        )
        for name, key in OME_STEPS.items()
    }


def _ome_record(image: ElementTree.Element) -> Any:
    text = image.findtext("{*}Description", "")
    return text.removeprefix(f"{RECORD_KEY}=") if text.startswith(f"{RECORD_KEY}=") else {}


def _tag_sizes(page: Any, meta: dict[str, Any]) -> _Sizes:
    """ImageJ counts its origin in pixels."""
    x, y = (1 / n if n else None for n in page.get_resolution())
    unit = meta.get("unit") or _physical_unit(page)
    if not (unit or "ImageJ" in meta):
        x = y = None
    sizes = {"T": Axis("T").sized(_number(meta, "finterval"), meta.get("tunit", "s"))}
    for name, step in (("z", _number(meta, "spacing")), ("y", y), ("x", x)):
        text = _imagej_unit(meta, name) or unit
        origin = -(_number(meta, f"{name}origin") or 0) * (step or 0)
        sizes[name.upper()] = Axis(name.upper()).sized(step, text, origin + 0.0)
    return sizes


def _number(meta: dict[str, Any], key: str) -> float | None:
    """Beside the shape, tifffile keeps whatever the user gave it."""
    value = meta.get(key)
    return value if isinstance(value, int | float) else None


def _physical_unit(page: Any) -> str | None:
    """None where the resolution is that of a screen or a printer."""
    if page.resolutionunit == RESUNIT.NONE or "XResolution" not in page.tags:
        return None
    dpi = page.get_resolution(RESUNIT.INCH)[0]
    printed = page.resolutionunit == RESUNIT.INCH and dpi <= _FINEST_PRINT_DPI
    return None if printed or round(dpi) in _SCREEN_DPI else RESUNIT(page.resolutionunit).name
