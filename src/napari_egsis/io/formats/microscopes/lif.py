"""Leica's LIF, through liffile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

import dask.array
import numpy as np

from napari_egsis.io.formats.microscopes import common
from napari_egsis.io.source.closed import ENDS_EARLY, FileVersion, MappedArray
from napari_egsis.io.source.geometry import NAMES
from napari_egsis.io.source.image import Source, lazy

_AXIS_NAMES = {
    **dict(enumerate(("X", "Y", "Z", "T", "emission", "angle", "line scan", "period"), 1)),
    **{9: "excitation", 10: "tile", 11: "loop"},
}


def open_lif(path: Path, series: str | None) -> Source:
    liffile = common.library("liffile", "LIF")
    with liffile.LifFile(path) as file:
        found = [
            (name, element, place)
            for name, element in _images(file.xml_element.findall("Element/Children/Element"))
            for place in common.places_along(
                {a.name: a.count for a in _axes(element) if a.is_series}
            )
        ]
        titles = [f"{name} {common.title(place, {}, {})}".strip() for name, _, place in found]
        name, element, place = found[common.choose(titles, series)]
        image = liffile.LifImage(file, element, name)
        block, dtype, stamps = image.memory_block, image.dtype, image.timestamps
    closed = FileVersion.at(path)
    if block.offset + block.size > closed.size:
        raise ValueError(ENDS_EARLY)
    listed = element.findall("Data/Image/ImageDescription/Channels/ChannelDescription")
    channels = sorted(listed, key=lambda channel: int(channel.attrib["BytesInc"]))
    if rgb := sorted(channel.attrib["ChannelTag"] for channel in channels) == ["1", "2", "3"]:
        channels.sort(key=lambda channel: channel.attrib["ChannelTag"])
    every = _axes(element)
    axes = [axis for axis in every if not axis.is_series]
    start = sum(place[axis.name] * axis.stride for axis in every if axis.is_series)
    starts = [start + int(channel.attrib["BytesInc"]) for channel in channels]
    # liffile's own arrays of color images are read whole, and with all their tiles.
    shape, strides = tuple(axis.count for axis in axes), tuple(axis.stride for axis in axes)
    if max(starts) + np.dot(np.subtract(shape, 1), strides) + dtype.itemsize > block.size:
        raise ValueError("the image has fewer pixels than its description lists")
    views = [lazy(MappedArray(closed, block.offset + at, shape, dtype, strides)) for at in starts]
    apart = abs(starts[1] - starts[0]) if len(starts) > 1 else 0
    names = [axis.name for axis in axes]
    names.insert(sum(stride > apart for stride in strides), "C")
    dyes = [channel.findtext("ChannelProperty[Key='DyeName']/Value", "") for channel in channels]
    source = common.described(
        dask.array.stack(views, names.index("C")),
        names,
        {axis.name: (axis.step, axis.unit) for axis in axes},
        [dye.removeprefix("Leica/") for dye in dyes],
        rgb=rgb,
    )
    if "T" not in names or stamps is None or not len(stamps):
        return source
    # There is a stamp for each plane, in the order in which the planes are stored.
    time = next(axis for axis in axes if axis.name == "T")
    firsts = [(start + t * time.stride) * len(stamps) // block.size for t in range(time.count)]
    return common.timed(source, (stamps[firsts] - stamps[0]) / np.timedelta64(1, "s"))


@dataclass(frozen=True)
class _LifAxis:
    name: str
    count: int = 1
    stride: int = 0
    step: float | None = None
    unit: str | None = None

    @property
    def is_series(self) -> bool:
        return self.name not in set(NAMES)


def _images(elements: Sequence[Element], folder: str = "") -> Iterator[tuple[str, Element]]:
    """Yield each image's path and XML. liffile before 2026.10 skips images that share a name."""
    for element in elements:
        name = folder + element.attrib["Name"]
        photons = element.find("Data/SingleMoleculeDetection")
        if element.find("Data/Image") is not None and photons is None:
            yield name, element
        yield from _images(element.findall("Children/Element"), f"{name}/")


def _axes(image: Element) -> list[_LifAxis]:
    """An image's axes in stored order. "Length" spans from the first to the last pixel centre."""
    axes = []
    for entry in image.findall("Data/Image/ImageDescription/Dimensions/DimensionDescription"):
        kind, count = int(entry.attrib["DimID"]), int(entry.attrib["NumberOfElements"])
        if count > 1:
            name, unit = _AXIS_NAMES.get(kind, f"axis {kind} at"), entry.get("Unit")
            step = float(entry.attrib["Length"]) / (count - 1) if unit else None
            axes.append(_LifAxis(name, count, int(entry.attrib["BytesInc"]), step, unit))
    axes.sort(key=lambda axis: -axis.stride)
    if axes and "Y" not in (axis.name for axis in axes):
        axes.insert(-1, _LifAxis("Y", stride=axes[-1].stride))
    return axes
