"""What the OME-XML of an image says: its sizes, times and channels, and whether it is a preview."""

import json
import math
from contextlib import suppress
from xml.etree.ElementTree import Element

from napari_egsis.io.formats.tiff import tags
from napari_egsis.io.formats.tiff.metadata import RECORD_KEY, Metadata
from napari_egsis.io.formats.tiff.slides import is_preview_name
from napari_egsis.io.source.geometry import Axis
from napari_egsis.io.source.units import seconds_of

STEPS = {"T": "TimeIncrement", **{name: f"PhysicalSize{name}" for name in "ZYX"}}
_DEFAULT_UNITS = {"T": "s", **dict.fromkeys("ZYX", "µm")}


def describe(image: Element) -> Metadata:
    pixels, text = pixels_element(image), image.findtext("{*}Description", "")
    sizes = {
        name: Axis(name).sized(pixels.get(key), pixels.get(f"{key}Unit", _DEFAULT_UNITS[name]))
        for name, key in STEPS.items()
    }
    planes = pixels.findall("{*}Plane")
    starts: dict[int, float] = {}
    for plane in planes:
        if (stamp := _value(plane, "DeltaT", "second")) is not None:
            frame = int(plane.get("TheT", 0))
            starts[frame] = min(stamp, starts.get(frame, math.inf))
    stamps = [starts.get(frame, math.nan) for frame in range(size_of(image, "T"))]
    sizes["T"] = sizes["T"].at(stamps, "second")
    acquired = starts.get(0)
    with suppress(ValueError):
        acquired = seconds_of(image.findtext("{*}AcquisitionDate", "")) + starts.get(0, 0)
    recorded = text.startswith(f"{RECORD_KEY}=")
    return Metadata(
        tags.without_print_size(sizes),
        labels={"C": [channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")]},
        acquired=acquired,
        height=_value(planes[0], "PositionZ", "micrometer") if planes else None,
        record=json.loads(text.removeprefix(f"{RECORD_KEY}=")) if recorded else {},
    )


def _value(plane: Element, key: str, unit: str) -> float | None:
    """A plane's attribute in `unit`. None if it is absent, or is a position without a unit."""
    one = Axis("").sized(1, plane.get(f"{key}Unit", "s" if unit == "second" else None))
    if key not in plane.attrib or not one.unit:
        return None
    return float(plane.attrib[key]) * (one.in_unit(unit).step or 1)


def pixels_element(image: Element) -> Element:
    return image.findall("{*}Pixels")[0]


def size_of(image: Element, name: str) -> int:
    return int(pixels_element(image).get(f"Size{name}", 1))


def previews_among(images: list[Element]) -> list[bool]:
    """Which images of a converted slide are previews, by name or as smaller copies of the scan.

    A mask that a user called "label" has the size of the image that it belongs to.
    """
    planes = [(size_of(image, "Y"), size_of(image, "X")) for image in images]
    named = [is_preview_name(image.get("Name", "")) for image in images]
    others = {plane for plane, preview in zip(planes, named, strict=True) if not preview}
    named = [preview and plane not in others for plane, preview in zip(planes, named, strict=True)]
    if not (others and any(named)):
        return [False] * len(images)
    widths = [
        float(pixels_element(image).get(STEPS["X"], 0)) * size_of(image, "X") for image in images
    ]
    height, width = max(others)
    whole = widths[planes.index((height, width))]
    smaller = [2 * x <= width + 2 and abs(x * height / width - y) <= 2 for y, x in planes]
    same_field = [not own or math.isclose(own, whole, rel_tol=0.02) for own in widths]
    return [a or (b and c) for a, b, c in zip(named, smaller, same_field, strict=True)]
