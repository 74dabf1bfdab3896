"""Plate readers that describe their TIFFs in an index beside them: Opera, Operetta, CellVoyager."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import iterparse, parse

from napari_egsis.io.formats.tiff.metadata import Metadata, lengths
from napari_egsis.io.source.closed import FileVersion
from napari_egsis.io.source.units import convert, seconds_of

_HARMONY_TAG = 65500
_HARMONY = ("Index.idx.xml", "Index.xml", "Index.ref.xml")
_HARMONY_KEYS = ("ImageResolutionX", "ImageResolutionY", "PositionZ", "AbsTime", "ChannelName")
_YOKOGAWA, _YOKOGAWA_CHANNELS = "MeasurementData.mlf", "MeasurementDetail.mrf"


def is_field(tiff: Any, series: Any) -> bool:
    mark = series.keyframe.tags.valueof(_HARMONY_TAG)
    marked = isinstance(mark, bytes) and b"<TiffImageDescription" in mark[:400]
    return marked or _listed(tiff) is not None


def describe(tiff: Any, _series: Any) -> Metadata:
    """Describe a field from its plate's index. Opera's resolution tags are not its pixel size."""
    note = (
        f"The pixel size of an Opera or Operetta image is in the plate's {_HARMONY[0]}. None that "
        "lists this file lies beside it, so sizes are in pixels."
    )
    return _listed(tiff) or Metadata(assumptions=(note,))


def _listed(tiff: Any) -> Metadata | None:
    beside = (Path(tiff.filehandle.dirname, name) for name in (*_HARMONY, _YOKOGAWA))
    index = next((path for path in beside if path.is_file()), None)
    return _index(FileVersion.at(index)).get(tiff.filename) if index else None


@lru_cache(maxsize=2)
def _index(index: FileVersion) -> dict[str, Metadata]:
    """Parse a plate's index into each file's metadata, once for all the plate's files."""
    with index.opened() as file:
        if index.path.name == _YOKOGAWA:
            return _yokogawa(file, index.path.with_name(_YOKOGAWA_CHANNELS))
        return _harmony(file)


def _harmony(file: BinaryIO) -> dict[str, Metadata]:
    """Parse Harmony's index. Newer versions state once what all the images of a channel share."""
    channels: dict[str | None, dict[str, str]] = {}
    images = {}
    for _, element in iterparse(file):
        if element.tag.rpartition("}")[2] in ("Entry", "Image"):
            own = {key: text for key in _HARMONY_KEYS if (text := element.findtext(f"{{*}}{key}"))}
            if name := element.findtext("{*}URL"):
                images[name] = element.findtext("{*}ChannelID"), own
            else:
                channels.setdefault(element.get("ChannelID"), {}).update(own)
            element.clear()
    return {
        name: _plane("meter", *map((channels.get(channel, {}) | own).get, _HARMONY_KEYS))
        for name, (channel, own) in images.items()
    }


def _yokogawa(file: BinaryIO, details: Path) -> dict[str, Metadata]:
    def attributes(element: Any) -> dict[str, str]:
        return {key.rpartition("}")[2]: value for key, value in element.items()}

    listed = parse(details).iterfind("{*}MeasurementChannel") if details.is_file() else ()
    channels = {one["Ch"]: one for one in map(attributes, listed)}
    keys = ("HorizontalPixelDimension", "VerticalPixelDimension", "Z", "Time")
    return {
        record.text or "": _plane(
            "micrometer", *map((channels.get(own.get("Ch", ""), {}) | own).get, keys)
        )
        for record in parse(file).iterfind("{*}MeasurementRecord")
        for own in [attributes(record)]
    }


def _plane(unit: str, *values: str | None) -> Metadata:
    """Make metadata of a pixel's width and height, the stage's height, a time and any channel."""
    x, y, z, time, *channel = values
    acquired = None
    with suppress(ValueError):
        acquired = seconds_of(time or "")
    return Metadata(
        lengths(x, y, unit=unit),
        labels={"C": [name or "" for name in channel]},
        acquired=acquired,
        height=convert(float(z), unit, "micrometer") if z else None,
    )
