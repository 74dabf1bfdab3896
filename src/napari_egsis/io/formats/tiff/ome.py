"""The images of an OME-TIFF. Listing them reads only the XML, and opening one only its files."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from tifffile import TiffFile

from napari_egsis.errors import InputError
from napari_egsis.io.formats.tiff import tags
from napari_egsis.io.formats.tiff.images import TiffImage, images_in
from napari_egsis.io.formats.tiff.ome_files import Document
from napari_egsis.io.formats.tiff.ome_xml import describe, pixels_element, previews_among, size_of
from napari_egsis.io.source.geometry import Axis
from napari_egsis.io.source.image import Source


def images_of(document: Document, path: Path) -> Iterator[TiffImage]:
    numbers = document.offered_by(path)
    previews = previews_among([document.images[n] for n in numbers])
    # Only a "modulo" annotation adds axes to the five, and only tifffile's series shows them.
    notes = document.root.iterfind("{*}StructuredAnnotations/*")
    further = {note.get("ID") for note in notes if note.get("Namespace", "").endswith("modulo")}
    for number, preview in zip(numbers, previews, strict=True):
        image = document.images[number]
        shape = [n for name in "TZCYX" if (n := size_of(image, name)) > 1 or name in "YX"]
        detail = f"{tuple(shape)} {pixels_element(image).get('Type')}"
        titles = [image.get("Name", "")]
        noted = {reference.get("ID") for reference in image.iterfind("{*}AnnotationRef")}
        if noted & further or _has_colored_channels(image):
            with _tiff_of(document, number, path) as tiff:
                titles = [part.title for part in _parts(tiff, image)]
        for part, title in enumerate(titles):
            yield TiffImage(title, partial(_opened, document, number, path, part), detail, preview)


def _has_colored_channels(image: Element) -> bool:
    """Whether an image has several channels of several samples each."""
    channels = pixels_element(image).iterfind("{*}Channel")
    return any(1 < int(one.get("SamplesPerPixel", 1)) < size_of(image, "C") for one in channels)


def _opened(document: Document, number: int, path: Path, part: int) -> Source:
    with _tiff_of(document, number, path) as tiff:
        return _parts(tiff, document.images[number])[part].open()


def _tiff_of(document: Document, number: int, path: Path) -> Any:
    """Open a TiffFile with only one image's XML, since tifffile opens every file the XML names."""
    names, folder = document.files[number], document.path.parent
    if missing := sorted(name for name in names if not (folder / name).is_file()):
        listed = ", ".join(missing[:3]) + f" and {len(missing) - 3} more" * (len(missing) > 3)
        raise InputError(
            f"Planes that its OME-XML lists lie in files that are missing: {listed}. Copy those "
            "into the same folder."
        )
    first = path.name if path.name in names else min(names)
    image = copy.deepcopy(document.images[number])
    for entry in image.iterfind("{*}Pixels/{*}TiffData/{*}UUID"):
        entry.text = entry.attrib["FileName"] = document.file_of(entry)
    root = Element(document.root.tag, UUID=first)
    root.extend([image, *document.root.findall("{*}StructuredAnnotations")])
    xml = tostring(root, "unicode")
    return TiffFile(folder / first, omexml=xml, is_shaped=False, is_lsm=False, is_mmstack=False)


def _parts(tiff: Any, image: Element) -> list[TiffImage]:
    series = tiff.series[0]
    if series.kind == "imagej":  # ImageJ has changed the file, and left its XML as it was.
        return images_in([series], partial(tags.describe, tiff, series), "")
    if series.kind != "ome" or any(page is None for page in series):
        raise ValueError("planes that its OME-XML lists are missing, or of another shape")
    meta = describe(image)
    if dict(zip(series.axes, series.shape, strict=True)).get("T", 1) != size_of(image, "T"):
        # The interval and the stamps then run through a further axis too.
        meta = replace(meta, sizes=meta.sizes | {"T": Axis("T")})
    by_tifffile = "tifffile" in series.keyframe.software
    deliberate = bool(meta.record) or any(meta.labels["C"]) or not by_tifffile
    return images_in(
        [series], lambda: replace(meta, means_channels=deliberate), image.get("Name", "")
    )
