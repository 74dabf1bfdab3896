"""Find the OME-XML of a TIFF, which may lie in a companion file, and the files that it lists."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from tifffile import TiffFile

from napari_egsis.errors import InputError
from napari_egsis.io.source.closed import FileVersion

_COMPANION = ".ome"


@dataclass(frozen=True)
class Document:
    """The OME-XML of a file, or of a set of files."""

    path: Path
    root: Element

    @cached_property
    def images(self) -> list[Element]:
        return self.root.findall("{*}Image/{*}Pixels/{*}TiffData/../..")

    @cached_property
    def files(self) -> list[set[str]]:
        """The names of each image's files."""
        entries = (image.iterfind("{*}Pixels/{*}TiffData/{*}UUID") for image in self.images)
        return [set(map(self.file_of, own)) or {self.path.name} for own in entries]

    def file_of(self, entry: Element) -> str:
        name = entry.get("FileName")
        return self.path.name if name in (None, self._original_name) else str(name)

    @cached_property
    def _original_name(self) -> str | None:
        """The name under which this file lists itself, which differs if it was renamed."""
        own, entries = self.root.get("UUID"), self.root.iterfind(".//{*}TiffData/{*}UUID")
        names = {entry.get("FileName") for entry in entries if own in (None, entry.text)}
        return names.pop() if len(names) == 1 and self.path.suffix.lower() != _COMPANION else None

    @cached_property
    def _holders(self) -> dict[str, set[int]]:
        holders = defaultdict(set)
        for number, names in enumerate(self.files):
            for name in names:
                holders[name].add(number)
        return holders

    def offered_by(self, path: Path) -> list[int]:
        """The images that opening `path` offers: all, or with a companion those sharing files."""
        if self.path.suffix.lower() != _COMPANION:
            return list(range(len(self.images)))
        if not (new := self._holders.get(path.name)):
            raise InputError(
                f"Its companion file {self.path.name} does not list it. If it was renamed, give "
                "it its first name again."
            )
        found: set[int] = set()
        while new:
            found |= new
            names = {name for number in new for name in self.files[number]}
            new = {number for name in names for number in self._holders[name]} - found
        return sorted(found)


def document_of(tiff: Any, path: Path) -> Document | None:
    """Parse a TIFF's OME-XML. None if it has none that says where the planes are stored."""
    try:
        document = Document(path, fromstring(tiff.ome_metadata or "<none/>"))
    except ParseError:
        return None
    if (link := document.root.find("{*}BinaryOnly")) is None:
        return document if document.images else None
    companion = path.parent / link.get("MetadataFile", "")
    if not companion.is_file():
        raise InputError(
            f"Its axes and pixel size are in the companion file {companion.name}, which is "
            "missing. Copy that into the same folder."
        )
    return _companion(FileVersion.at(companion), companion)


@lru_cache(maxsize=4)
def _companion(_version: FileVersion, path: Path) -> Document:
    """Parse a companion file once per version, since thousands of files may point to it."""
    if path.suffix.lower() == _COMPANION:
        return Document(path, fromstring(path.read_bytes()))
    with TiffFile(path) as tiff:
        return Document(path, fromstring(tiff.ome_metadata))


def files_in(document: Document, path: Path) -> set[Path]:
    names = set().union(*(document.files[n] for n in document.offered_by(path)))
    return {document.path, *(document.path.parent / name for name in names)}
