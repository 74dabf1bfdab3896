"""Where each plane of a Micro-Manager image stack or NDTiff lies, by the files' own index."""

import itertools
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tifffile

from napari_egsis.io.formats.tiff.metadata import refusal

TAG, _INDEX = "MicroManagerMetadata", "NDTiff.index"
KIND = "a Micro-Manager acquisition"
Opener = Callable[[Path], Any]
"""Gives a TiffFile that stays open until the image has been read."""


@dataclass(frozen=True)
class Plane:
    axes: dict[str, Any]
    file: Path
    offset: int
    """Of its tags or, in NDTiff, of its pixels."""
    text: tuple[int, int] | None = None
    """In NDTiff, the offset and the length of its metadata."""

    def page(self, opener: Opener) -> Any:
        tiff = opener(self.file)
        first = tiff.pages.first
        if self.text is None:
            return tifffile.TiffFrame(tiff, 0, offset=self.offset, keyframe=first)
        place = {"dataoffsets": (self.offset,), "databytecounts": first.databytecounts}
        return tifffile.TiffFrame(tiff, 0, keyframe=first, **place)

    def metadata(self, opener: Opener) -> dict[str, Any]:
        tiff = opener(self.file)
        tiff.filehandle.seek(self.text[0] if self.text else self.offset)
        if self.text:
            return json.loads(tiff.filehandle.read(self.text[1]))
        return tifffile.TiffPage(tiff, 0).tags.valueof(TAG) or {}


def is_indexed(tiff: Any) -> bool:
    header = tiff.micromanager_metadata or {}
    return "IndexMap" in header or header.get("MajorVersion", 0) >= 2


def files_in(path: Path, opener: Opener) -> set[Path]:
    files = {plane.file for plane in planes_of(path, opener)}
    return files | {path.with_name(_INDEX)} if opener(path).is_ndtiff else files


def planes_of(path: Path, opener: Opener) -> Iterator[Plane]:
    if "IndexMap" not in opener(path).micromanager_metadata:
        if not (index := path.with_name(_INDEX)).is_file():
            raise refusal(KIND, f"whose {_INDEX} is missing", "Copy that into the same folder")
        for axes, name, offset, *_, start, length, _ in tifffile.read_ndtiff_index(index):
            axes = {key.lower(): at for key, at in axes.items()}
            yield Plane(axes, path.with_name(name), offset, (start, length))
        return
    for file in _continued(path, opener):
        for *at, offset in opener(file).micromanager_metadata["IndexMap"].tolist():
            if offset:  # The index has room for more planes than were taken.
                axes = dict(zip(("channel", "z", "time", "position"), at, strict=True))
                yield Plane(axes, file, offset)


def _continued(path: Path, opener: Opener) -> Iterator[Path]:
    """At 4 GB, a_MMStack.ome.tif is continued in a_MMStack_1.ome.tif, and so on."""

    def belongs(other: Path) -> bool:
        theirs = (opener(other).micromanager_metadata or {}) if other.is_file() else {}
        return "IndexMap" in theirs and theirs.get("Summary") == summary_of(opener(path))

    if not (parts := re.fullmatch(r"(.*_MMStack.*?)(_\d+)?((?:\.ome)?\.tif)", path.name)):
        yield path
        return
    stem, number, ending = parts.groups("")
    if not belongs(path.with_name(stem + ending)):  # The number is the position's, as in Site_0.
        stem += number
    yield path.with_name(stem + ending)
    later = (path.with_name(f"{stem}_{n}{ending}") for n in itertools.count(1))
    found = list(itertools.takewhile(belongs, later))
    yield from found
    if path not in found and path.name != stem + ending:
        raise refusal(
            KIND, f"whose file {stem}_{len(found) + 1}{ending} is missing", "Copy it here"
        )


def summary_of(tiff: Any) -> dict[str, Any]:
    return tiff.micromanager_metadata.get("Summary", {})
