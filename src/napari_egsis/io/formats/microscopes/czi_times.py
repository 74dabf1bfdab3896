"""When a CZI's frames were taken. pylibCZIrw gives neither the planes' tags nor the attachments."""

import re
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element

from napari_egsis.io.source.units import seconds_of

_SEGMENT = 32
"""The length of the header that each segment of the file starts with."""
_PLANES_AT, _ATTACHMENTS_AT = 84, 104
"""The offsets in the file's header of the pointers to the planes and to the attachments."""
_OFFSETS = "Metadata/Information/Image/Dimensions/T/Positions/List/Offsets"


def frame_times(
    path: Path, metadata: Element, place: Mapping[str, int], frames: range
) -> list[float]:
    """Each frame's time in seconds, if known. The planes' tags are preferred, being per scene."""
    with path.open("rb") as file:
        tagged = _tagged(file, place)
        listed = _attached(file) or [float(n) for n in metadata.findtext(_OFFSETS, "").split()]
    complete = (one for one in (tagged, dict(enumerate(listed))) if one.keys() >= set(frames))
    return next(([times[frame] for frame in frames] for times in complete), [])


def _tagged(file: BinaryIO, place: Mapping[str, int]) -> dict[int, float]:
    """The acquisition time of each frame's first plane. The planes are stored in any order."""
    firsts: dict[int, tuple[Any, int, int]] = {}
    for at, position, length in _planes(file):
        if place.items() <= at.items():
            frame, plane = at.get("T", 0), (sorted(at.items()), position, length)
            firsts[frame] = min(firsts.get(frame, plane), plane)
    times = {}
    for frame, (_, position, length) in firsts.items():
        (size,) = _read(file, "<i", position + _SEGMENT)
        file.seek(position + _SEGMENT + max(256, 16 + length))
        if found := re.search(rb"<AcquisitionTime>(\d{4}-[^<]+)<", file.read(size)):
            times[frame] = seconds_of(found[1].decode())
    return times


def _planes(file: BinaryIO) -> Iterator[tuple[dict[str, int], int, int]]:
    """Yield each plane's indices, its offset, and the length of its entry in the directory."""
    (directory,) = _read(file, "<q", _PLANES_AT)
    (count,) = _read(file, "<i124x", directory + _SEGMENT)
    for _ in range(count):
        position, pyramid, axes = _read(file, "<6xq8xB5xi")
        entries = struct.iter_unpack("<4si12x", file.read(20 * axes))
        if not pyramid:
            at = {name.rstrip(b"\0").decode(): start for name, start in entries}
            yield at, position, 32 + 20 * axes


def _attached(file: BinaryIO) -> list[float]:
    (directory,) = _read(file, "<q", _ATTACHMENTS_AT)
    (count,) = _read(file, "<i252x", directory + _SEGMENT) if directory else (0,)
    for position, name in [_read(file, "<12xq28x80s") for _ in range(count)]:
        if name.startswith(b"TimeStamps\0"):
            (stamps,) = _read(file, "<4xi", position + _SEGMENT + 256)
            return list(_read(file, f"<{stamps}d"))
    return []


def _read(file: BinaryIO, layout: str, position: int | None = None) -> tuple[Any, ...]:
    if position is not None:
        file.seek(position)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))
