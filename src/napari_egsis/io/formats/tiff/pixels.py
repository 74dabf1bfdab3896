"""Read the pixels of one of tifffile's series: at once if it is small, and else lazily."""

import math
from itertools import product
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, window_of
from napari_egsis.io.source.closed import ENDS_EARLY, FileVersion, MappedArray
from napari_egsis.io.source.image import lazy


def pixels_of(series: Any, *, small: bool) -> Any:
    """A series' pixels: a numpy array if `small`, and else a dask array that holds no file open."""
    _check_whole(series)
    if small:
        return series.asarray().reshape(series.shape)
    if _is_one_block(series):
        page = series.keyframe
        array = lazy(_mapped(page, _file_of(page), series.dataoffset, series.shape))
    else:
        array = lazy(_Pages(series)).reshape(series.shape)
    return series.transform(array) if series.transform else array


def _is_one_block(series: Any) -> bool:
    return series.dataoffset is not None and not series.is_multifile


def _check_whole(series: Any) -> None:
    """Refuse a series with missing pixels. tifffile only logs that, and returns zeros."""
    first = series.keyframe
    if _is_one_block(series):
        end = _end_of(first) + (series.size - first.size) * first.dtype.itemsize
        whole = end <= first.parent.filehandle.size
    else:
        whole = len(series) * first.size >= series.size and all(
            page is not None and _end_of(page) <= page.parent.filehandle.size for page in series
        )
    if not whole:
        raise ValueError(ENDS_EARLY)


def _end_of(page: Any) -> int:
    """The offset at which a page's pixels end. Some programs overstate an uncompressed page's."""
    end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
    return min(end, page.dataoffsets[0] + page.nbytes) if page.is_contiguous else end


def _file_of(page: Any) -> FileVersion:
    return FileVersion.at(page.parent.filehandle.path)


def _mapped(page: Any, file: FileVersion, offset: int, shape: tuple[int, ...]) -> MappedArray:
    return MappedArray(file, offset, shape, page.dtype.newbyteorder(page.parent.byteorder))


class _Pages:
    """A series as an array that decodes only the tiles or strips that an index touches."""

    def __init__(self, series: Any) -> None:
        self._pages, first = list(series), series.keyframe
        keyframes = {id(page.keyframe): page.keyframe for page in self._pages}.values()
        self._files = {page.parent.filehandle.path: _file_of(page) for page in keyframes}
        self._decoders = {page.hash: page.decode for page in keyframes}
        fronts = (series.shape[:n] for n in range(len(series.shape) - len(first.shape), -1, -1))
        count = len(self._pages)
        self._stack = next((front for front in fronts if math.prod(front) == count), (count,))
        self.shape, self.dtype = (*self._stack, *first.shape), first.dtype
        if not first.is_final:
            self.chunks = (1,) * (len(self.shape) - len(first.chunks)) + tuple(first.chunks)

    def __getitem__(self, index: tuple[int | slice, ...]) -> Array:
        index += (slice(None),) * (len(self.shape) - len(index))
        picked = [range(n)[part] for n, part in zip(self.shape, index, strict=True)]
        spans = [one if isinstance(one, range) else range(one, one + 1) for one in picked]
        values = np.empty([len(span) for span in spans], self.dtype)
        stack, within = spans[: len(self._stack)], spans[len(self._stack) :]
        for place in np.ndindex(values.shape[: len(stack)]) if values.size else ():
            along = [span[i] for span, i in zip(stack, place, strict=True)]
            page = self._pages[np.ravel_multi_index(along, self._stack) if along else 0]
            values[place] = self._read(page, within).reshape(values.shape[len(stack) :])
        return values[tuple(slice(None) if isinstance(one, range) else 0 for one in picked)]

    def _read(self, page: Any, spans: list[range]) -> Array:
        """Read a window as tifffile's (separate samples, depth, y, x, interleaved samples)."""
        layout, file = page.keyframe, self._files[page.parent.filehandle.path]
        given = dict(zip(layout.axes, spans, strict=True))
        samples = [given.get("S", range(1)), range(1)][:: 1 if layout.shaped[0] > 1 else -1]
        spans = [samples[0], given.get("Z", range(1)), given["Y"], given["X"], samples[1]]
        ends = [sorted((span[0], span[-1])) for span in spans]
        window = tuple(slice(first, last + 1) for first, last in ends)
        if layout.is_final:
            block = _mapped(layout, file, page.dataoffsets[0], layout.shaped)[window]
        else:
            block = self._decoded(page, file, window)
        return block[tuple(slice(None, None, span.step) for span in spans)]

    def _decoded(self, page: Any, file: FileVersion, window: tuple[slice, ...]) -> Array:
        layout = page.keyframe
        tile = (layout.tiledepth, layout.tilelength, layout.tilewidth)
        strip = (1, layout.rowsperstrip, layout.imagewidth)
        sides = (1, *(tile if layout.is_tiled else strip), layout.shaped[-1])
        grid = [math.ceil(n / side) for n, side in zip(layout.shaped, sides, strict=True)]
        touched = [
            range(part.start // side, math.ceil(part.stop / side))
            for part, side in zip(window, sides, strict=True)
        ]
        block = np.full([part.stop - part.start for part in window], layout.nodata, self.dtype)
        decode, wanted = self._decoders[layout.hash], window_of(window)
        with file.opened() as stream:
            for place in product(*touched):
                number = int(np.ravel_multi_index(place, grid))
                if not (page.dataoffsets[number] and page.databytecounts[number]):
                    continue  # A scanner leaves out the tiles that it did not scan.
                stream.seek(page.dataoffsets[number])
                data = stream.read(page.databytecounts[number])
                segment, corner, _ = decode(
                    data, number, jpegtables=page.jpegtables, jpegheader=layout.jpegheader
                )
                stored = Window.whole((1, *segment.shape)).moved(corner)
                if common := stored.common(wanted):
                    block[common.within(wanted)] = segment[np.newaxis][common.within(stored)]
        return block
