"""Refer to an image's file in place of its pixels, once the file is shown to hold them."""

import math
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.checksums import file_checksum
from napari_egsis.io.folders.parts import image_files
from napari_egsis.io.formats.tiff_reader import plain_levels
from napari_egsis.io.labels import open_image
from napari_egsis.io.source.geometry import FEW_CHANNELS
from napari_egsis.io.source.image import is_small, lazy
from napari_egsis.project.images import Origin, Pixels, Reference, Shapes, Span

_SAMPLES, _SIDE, _BAND_BYTES = 7, 64, 2**27
_CHANNELS = 64
"""At most this many of a file's channels are compared with a layer."""
_GOLDEN = (5**0.5 - 1) / 2


class OtherPixelsError(InputError):
    """The file's image has the right shape, and other values."""


def fingerprint(level: Any, *, whole: bool = False) -> str:
    """A checksum of a few windows, or of all pixels if the array is small or `whole` is set."""
    shape, dtype = tuple(level.shape), np.dtype(level.dtype).newbyteorder("<")
    nbytes, crc = math.prod(shape) * dtype.itemsize, 0
    rows = max(shape[0] * _BAND_BYTES // nbytes, 1)
    if whole or is_small(nbytes):
        parts = (level[start : start + rows] for start in range(0, shape[0], rows))
    else:
        from dask.base import compute  # It is slow to load.

        parts = compute(*(level[window] for window in _windows(shape)))
    for part in parts:
        crc = zlib.crc32(np.ascontiguousarray(part, dtype).data, crc)
    return f"{dtype.name} {crc:08x}"


def reference_to(pixels: Pixels, *, thorough: bool) -> Reference | None:
    """The pixels' reference, unless the file is gone or differs. `thorough` sees in-place edits."""
    if (levels := pixels.levels) is None or pixels.origin is None:
        return pixels.reference
    level = levels[0]
    if type(level) is not np.ndarray and pixels.reference:  # A lazy array reads that file.
        return pixels.reference
    stamp = _stamp(pixels.origin)
    if thorough or not pixels.checked or pixels.checked[1] != stamp:
        state = fingerprint(level, whole=True) if type(level) is np.ndarray else None, stamp
        if state != pixels.checked:
            pixels.reference = _find(pixels.origin, level, pixels.shapes, state[0])
            pixels.checked = state
    return pixels.reference


def check_regions(pixels: Pixels, spans: Collection[Span]) -> Reference | None:
    """Compare the annotated regions of a large image with its file, pixel by pixel.

    Return the reference with their fingerprints, or None if the file has other pixels there.
    """
    reference, levels = pixels.reference, pixels.levels
    if not (reference and levels) or is_small(pixels.nbytes):
        return reference
    stamp = _stamp(reference)
    known = dict(reference.regions) if stamp and stamp == reference.stamp else {}
    with suppress(InputError), reading(reference.path, "an image"):  # A lost file stops no save.
        if unknown := [span for span in spans if span not in known]:
            stored = _stored_levels(reference, pixels.shapes)
            known |= {span: _region_fingerprint(levels, span) for span in unknown}
            if any(_region_fingerprint(stored, span) != known[span] for span in unknown):
                pixels.reference = None
                return None
        regions = tuple((span, known[span]) for span in sorted(spans))
        pixels.reference = replace(reference, regions=regions, stamp=stamp)
    return pixels.reference


def load(pixels: Pixels, path: Path | None = None, *, accept: bool = False) -> None:
    """Read the pixels from their file, or from its copy at `path`. `accept` allows other values."""
    assert pixels.reference
    reference = replace(pixels.reference, path=path.absolute()) if path else pixels.reference
    levels = _stored_levels(reference, pixels.shapes)
    with reading(reference.path, "an image"):
        found, sha256 = fingerprint(levels[0]), _checksum(reference)
        same = sha256 == (reference.sha256 or "") or (
            found == reference.fingerprint and _holds_regions(reference, levels)
        )
    if not (same or accept):
        raise OtherPixelsError(f"{reference.path} has other pixels than the work was done on.")
    regions, stamp = reference.regions if same else (), _stamp(reference)
    pixels.reference = replace(
        reference, fingerprint=found, sha256=sha256, regions=regions, stamp=stamp
    )
    pixels.levels, pixels.origin = levels, Origin(reference.path, reference.series, reference.parts)
    pixels.checked = (found, stamp) if is_small(pixels.nbytes) else None


def unload(pixels: Pixels) -> None:
    """Free the memory of pixels that their file holds. They are read again when they are needed."""
    levels = pixels.levels
    if levels and type(levels[0]) is np.ndarray and reference_to(pixels, thorough=True):
        pixels.levels = None


def _stored_levels(reference: Reference, shapes: Shapes) -> tuple[Any, ...]:
    try:
        source = open_image(reference.path, reference.series, reference.parts)
        if levels := _taken(source.levels, reference.channel, reference.order, shapes):
            return levels
        raise InputError(
            f"{reference.path} holds an image of shape {source.shape}, and the work is on one "
            f"of {shapes[0]}."
        )
    except InputError:
        if levels := _as_in_version_2(reference, shapes):
            return levels
        raise


def _as_in_version_2(reference: Reference, shapes: Shapes) -> tuple[Any, ...] | None:
    """Read a TIFF as version 2 did: stage positions as slices, and without its companion file."""
    with suppress(InputError), reading(reference.path, "an image"):
        levels = plain_levels(reference.path, int(reference.series or 0))
        return _taken(levels, reference.channel, reference.order, shapes)
    return None


def _holds_regions(reference: Reference, levels: tuple[Any, ...]) -> bool:
    """The regions are read only if the file may have been written since they were checked."""
    if reference.stamp and reference.stamp == _stamp(reference):
        return True
    return all(_region_fingerprint(levels, span) == known for span, known in reference.regions)


def _region_fingerprint(levels: tuple[Any, ...], span: Span) -> str:
    level, window = span
    return fingerprint(lazy(levels[level])[*(slice(*ends) for ends in window or ())], whole=True)


def _stamp(source: Origin | Reference) -> tuple[int, int] | None:
    """The files' size and time of change. None for a folder, whose time ignores its chunks."""
    with suppress(OSError):
        if source.path.is_file():
            paths = source.parts.paths(source.path) if source.parts else [source.path]
            stats = [path.stat() for path in paths]
            return sum(one.st_size for one in stats), max(one.st_mtime_ns for one in stats)
    return None


def _find(origin: Origin, level: Any, shapes: Shapes, whole: str | None) -> Reference | None:
    """Find a layer's pixels in its file, trying each order of axes and each single channel."""
    with suppress(InputError), reading(origin.path, "an image"):
        levels, found = open_image(origin.path, origin.series, origin.parts).levels, []
        small = is_small(math.prod(shapes[0]) * np.dtype(level.dtype).itemsize)
        wanted = whole if whole and small else fingerprint(level)
        for channel, order in _ways(_long(levels[0].shape), _long(shapes[0])):
            taken = _taken(levels, channel, order, shapes)
            if taken and fingerprint(taken[0]) == wanted:
                if whole and not small and fingerprint(taken[0], whole=True) != whole:
                    continue
                found.append((channel, order))
                if whole or is_small(taken[0].nbytes):
                    break
        if len(found) == 1:  # Windows that match in two ways prove neither.
            known = *found[0], wanted, _checksum(origin)
            return Reference(origin.path, origin.series, *known, parts=origin.parts)
    return None


def _ways(
    stored: list[int], wanted: list[int]
) -> Iterator[tuple[tuple[int, int] | None, tuple[int, ...]]]:
    for axis in (
        [None]
        if len(stored) == len(wanted)
        else range(len(stored) - 2 + (stored[-1] <= FEW_CHANNELS))
    ):
        rest = [n for a, n in enumerate(stored) if a != axis]
        for order in permutations(range(len(rest))):
            if [rest[a] for a in order] == wanted:
                channels = [None] if axis is None else [(axis, i) for i in range(stored[axis])]
                yield from ((channel, order) for channel in channels[:_CHANNELS])


def _taken(
    levels: tuple[Any, ...], channel: tuple[int, int] | None, order: tuple[int, ...], shapes: Shapes
) -> tuple[Any, ...] | None:
    squeeze = tuple(slice(None) if n > 1 else 0 for n in levels[0].shape)
    spread = tuple(slice(None) if n > 1 else None for n in shapes[0])
    part = () if channel is None else (*[slice(None)] * channel[0], channel[1])
    try:
        taken = tuple(level[squeeze][part].transpose(order)[spread] for level in levels)
    except (IndexError, ValueError):
        return None
    taken = taken[: len(shapes)]
    return taken if tuple(level.shape for level in taken) == shapes else None


def _long(shape: tuple[int, ...]) -> list[int]:
    return [n for n in shape if n > 1]


def _windows(shape: tuple[int, ...]) -> list[Any]:
    """The sample windows, at places that differ between axes so that swapped axes show."""
    plane = np.argsort(shape, kind="stable")[-2:]
    sides = [_SIDE if a in plane else n if n <= FEW_CHANNELS else 1 for a, n in enumerate(shape)]
    shares = (np.arange(1, _SAMPLES + 1)[:, None] * _GOLDEN ** np.arange(1, len(shape) + 1)) % 1
    starts = (shares * np.maximum(np.subtract(shape, sides) + 1, 0)).astype(int)
    return [tuple(map(slice, start.tolist(), (start + sides).tolist())) for start in starts]


def _checksum(source: Origin | Reference) -> str | None:
    """The checksum of a small image's only file. None if it is large or has several files."""
    path = source.path
    small = path.is_file() and is_small(path.stat().st_size)
    return file_checksum(path) if small and len(image_files(path, source.parts)) == 1 else None
