"""Read any TIFF's stored values in stored order, however it asks to be displayed."""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import tifffile

from napari_egsis.io.formats.tiff import dialects, micromanager, ome, ome_files
from napari_egsis.io.formats.tiff.images import TiffImage, images_in
from napari_egsis.io.formats.tiff.metadata import Metadata
from napari_egsis.io.formats.tiff.pixels import pixels_of
from napari_egsis.io.formats.tiff.slides import is_preview
from napari_egsis.io.source.closed import ENDS_EARLY
from napari_egsis.io.source.image import Source, choose_series, is_small

_PLAIN_KINDS = ("shaped", "generic", "uniform")


def open_tiff(path: Path, series: str | None) -> Source:
    with _opener() as opener:
        tiff = opener(path)
        if micromanager.is_indexed(tiff):
            images = list(micromanager.images_of(path, opener))
        elif document := ome_files.document_of(tiff, real := path.resolve()):
            images = list(ome.images_of(document, real))
        else:
            images = _images_of(tiff, series)
        if not images:
            raise ValueError("it holds no image")
        offered = [one for one in images if not one.is_preview] or images
        if series not in [one.title for one in offered]:  # A preview still opens by its name.
            offered = [one for one in images if one.title == series] or offered
        titles, details = [one.title for one in offered], [one.detail for one in offered]
        return offered[choose_series(titles, series, details)].open()


def files_of(path: Path) -> list[Path]:
    """All the files that a TIFF's images lie in, with `path` first. Only that if it is damaged."""
    with suppress(OSError, ValueError, ParseError, struct.error), _opener() as opener:
        files: set[Path] = set()
        if micromanager.is_indexed(opener(path)):
            files = micromanager.files_in(path, opener)
        elif document := ome_files.document_of(opener(path), path):
            files = ome_files.files_in(document, path)
        return [path, *sorted(file for file in files - {path} if file.is_file())]
    return [path]


def plain_levels(path: Path, number: int) -> tuple[Any, ...]:
    """The levels of one series, with the axes that tifffile gives it, ignoring the dialect."""
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[number]
        return tuple(pixels_of(one, small=is_small(series.nbytes)) for one in series.levels)


@contextmanager
def _opener() -> Iterator[micromanager.Opener]:
    with ExitStack() as stack:
        yield cache(lambda path: stack.enter_context(tifffile.TiffFile(path)))


def _images_of(tiff: Any, wanted: str | None) -> list[TiffImage]:
    """List the images. Series of one shape are joined as a stack, unless one is `wanted`."""
    every = _series_of(tiff)
    previews = [len(every) > 1 and is_preview(tiff, one) for one in every]
    specimens = [one for one, preview in zip(every, previews, strict=True) if not preview]
    alike = len({(one.shape, one.dtype, one.axes, one.name) for one in specimens}) == 1
    plain = bool(every) and every[0].kind in _PLAIN_KINDS
    if plain:
        _check_last_page(tiff)
    if plain and alike and not (wanted or "").isdecimal():
        first = specimens[0]
        return images_in(specimens, partial(dialects.describe, tiff, first), first.name)
    images = []
    for one, preview in zip(every, previews, strict=True):
        # The slide's pixel size does not apply to a preview, such as its label.
        describe = Metadata if preview else partial(dialects.describe, tiff, one)
        images += [replace(x, is_preview=preview) for x in images_in([one], describe, one.name)]
    return images


def _series_of(tiff: Any) -> list[Any]:
    """List the series. Of ordinary pages with MetaMorph's STK tags, tifffile would read one."""
    stk = tiff.is_stk
    tiff.is_stk = stk and not (tiff.pages.is_multipage and tiff.stk_metadata["NumberPlanes"] == 1)
    series, tiff.is_stk = list(tiff.series), stk
    return series


def _check_last_page(tiff: Any) -> None:
    """Refuse a file with missing pages. tifffile only logs that, and returns the other pages."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    (offset,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    if offset or (tiff.imagej_metadata or {}).get("images", 1) > len(tiff.pages):
        raise ValueError(ENDS_EARLY)
