"""Read any TIFF's stored values in stored order, however it asks to be displayed."""

import struct
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError, fromstring

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from napari_egsis.engine.image.intensity import is_alpha
from napari_egsis.io.formats import tiff_metadata
from napari_egsis.io.source.image import Source, choose_series, is_small, lazy

_ALPHA = ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
_PLAIN_KINDS = ("shaped", "generic", "uniform")
_PREVIEWS = ("thumbnail", "label", "macro")
"""tifffile's names for the small pictures that come with a scanned slide."""


def open_tiff(path: Path, series: str | None) -> Source:
    with tifffile.TiffFile(path) as tiff:
        parts = _chosen(tiff, series)
        _check_whole(tiff, parts)
        small = is_small(sum(part.nbytes for part in parts))
        levels = tuple(
            np.stack([_pixels(level, small) for level in group])
            if len(group) > 1
            else _pixels(group[0], small)
            for group in zip(*(part.levels for part in parts), strict=False)
        )
        source = tiff_metadata.describe(levels, tiff, parts[0])
        return _with_colors(source, tiff, parts[0].keyframe)


def files_of(path: Path) -> list[Path]:
    """The files that an OME-TIFF's planes lie in, itself first. A damaged one names no others."""
    with suppress(OSError, ValueError, ParseError, struct.error), tifffile.TiffFile(path) as tiff:
        root = fromstring(tiff.ome_metadata or "<none/>")
        own = root.get("UUID", "")  # A renamed copy lists itself under its former name.
        listed = (one for one in root.iterfind(".//{*}TiffData/{*}UUID") if one.text != own)
        others = {path.parent / entry.get("FileName", path.name) for entry in listed} - {path}
        return [path, *sorted(other for other in others if other.is_file())]
    return [path]


def _chosen(tiff: tifffile.TiffFile, wanted: str | None) -> list[Any]:
    """One series, or all if they are the like planes of a stack that was written one by one."""
    if not tiff.series:
        raise ValueError("it holds no image")
    first, *others = tiff.series
    found = [first] + [
        one
        for one in others
        if not one.keyframe.is_reduced and (one.kind == "ome" or one.name.lower() not in _PREVIEWS)
    ]
    alike = len({(one.shape, one.dtype, one.axes, one.name) for one in found}) == 1
    if wanted is None and alike and first.kind in _PLAIN_KINDS:
        return found
    details = [f"{one.shape} {one.dtype}" for one in found]
    return [found[choose_series([one.name for one in found], wanted, details)]]


def _check_whole(tiff: tifffile.TiffFile, parts: list[Any]) -> None:
    """tifffile only logs that planes are missing, and gives the others, or zeros."""
    if parts[0].kind == "ome" and any(page is None for page in parts[0]):
        raise ValueError("planes that its OME-XML lists are missing, or lie in files that are")
    first = parts[0]
    if first.dataoffset is None and len(first) * first.keyframe.size < first.size:
        raise ValueError("it ends before its last plane")
    if parts[0].kind in _PLAIN_KINDS:
        tiff.filehandle.seek(tiff.pages.next_page_offset)
        (onward,) = struct.unpack(
            tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize)
        )
        if onward or (tiff.imagej_metadata or {}).get("images", 1) > len(tiff.pages):
            raise ValueError("it ends before its last plane")


def _pixels(series: Any, small: bool) -> Any:
    if small:
        return series.asarray()
    handle, start = series.parent.filehandle, series.dataoffset
    if start is not None and not series.is_multifile and start + series.nbytes <= handle.size:
        dtype = series.dtype.newbyteorder(series.parent.byteorder)
        return lazy(np.memmap(handle.path, dtype, "r", start, series.shape))
    import zarr

    return lazy(zarr.open_array(series.aszarr(level=0), mode="r"))


def _with_colors(source: Source, tiff: tifffile.TiffFile, page: Any) -> Source:
    """Photographs become RGB. In a scientific file, a palette is only a lookup table."""
    if page.photometric == PHOTOMETRIC.PALETTE and page.bitspersample <= 8:
        if tiff.is_shaped or tiff.is_imagej or tiff.is_ome or page.colormap is None:
            return source
        shift = 8 if page.colormap.max() > 255 else 0
        return replace(source, palette=(page.colormap.T >> shift).astype(np.uint8))
    axis = source.channel_axis
    if axis is None or page.samplesperpixel != source.shape[axis]:
        return source

    def samples(level: Any, index: Any) -> Any:
        return level[(slice(None),) * axis + (index,)]

    if page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4:
        top = np.iinfo(page.dtype).max
        return source.mapped(
            lambda v: (
                ((top - samples(v, slice(3))) * (1 - samples(v, slice(3, 4)) / top))
                .round()
                .astype(page.dtype)
            ),
            rgb=True,
        )
    if not source.geometry.axes[axis].stated:
        return source
    if page.extrasamples in _ALPHA:
        # tifffile calls any fourth sample alpha, so its files get the rule that arrays get.
        doubtful = page.samplesperpixel == 4 and page.software.startswith("tifffile")
        corner = samples(source.levels[-1], -1)[(slice(1024),) * (len(source.shape) - 1)]
        if doubtful and not is_alpha(np.asarray(corner[(0,) * (corner.ndim - 2)])):
            return source
        source = source.mapped(lambda level: samples(level, slice(-1)))
    if source.shape[axis] == 1:
        return source.without_channels()
    colored = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    return replace(source, rgb=colored and source.shape[axis] == 3)
