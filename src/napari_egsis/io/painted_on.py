"""Record in seeds which image they were painted on, and refuse them on another.

An image's fingerprint hashes a window around one stroke in a few planes, so a huge image
costs little. It hashes the ranks of the values, which no lossless conversion changes.
"""

import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.checksums import file_checksum
from napari_egsis.io.formats.endings import open_source, stem_of
from napari_egsis.io.source.image import Source

ENTRY, CORRECTIONS = "image", "corrections"
"""The fingerprint's key in a record, and the role of the seeds that 'Apply to all' writes."""
_RADIUS, _STRIDE = 256, 3
_SHORT, _SAMPLES, _CHANNELS = 6, 4, 64
"""Every plane is hashed along a short axis or a channel axis, and `_SAMPLES` along others."""


class OtherImageError(InputError):
    """The seeds were painted on another image."""


def image_entry(arrays: Iterable[Any], at: Sequence[int]) -> dict[str, Any]:
    """Fingerprint an image's full-resolution layers around a stroke, whose y and x are `at`."""
    planes = {checksum for array in arrays for checksum in _checksums(array, at)}
    return {ENTRY: {"at": list(at), "planes": sorted(planes)}}


def is_image_of(record: dict[str, Any], levels: Sequence[Any], channel_axis: int | None) -> bool:
    """Whether any level fits the record's fingerprint, if it has one. Channels may differ."""
    if not (entry := record.get(ENTRY)):
        return True
    theirs = set(entry["planes"])
    found = (_checksums(level, entry["at"], channel_axis) for level in levels)
    return any(own <= theirs or theirs <= own for own in found)


def check_painted_on(seeds: Source, image: Source) -> None:
    with reading(image.path or "The array", "an image"):
        same = is_image_of(seeds.record, image.levels, image.channel_axis)
    if not same or _corrected_another(seeds, image):
        raise OtherImageError(
            f"The strokes in {seeds.path} were painted on another image than {image.path}. Go on "
            "without that file, or paint new strokes on this image."
        )


def _checksums(array: Any, at: Sequence[int], channel_axis: int | None = None) -> set[str]:
    """Hash the window in each sampled plane, regardless of the order of the other axes."""
    shape = array.shape
    axes = [a for a, n in enumerate(shape) if n > 1]
    if len(axes) > 2:
        height, width, last = (shape[a] for a in axes[-3:])
        if last <= max(_SHORT, min(_CHANNELS, height // 2, width // 2)):  # A channel axis.
            axes.pop()
    choices: list[Iterable[Any]] = [
        range(n)
        if n <= (_CHANNELS if a == channel_axis else _SHORT)
        else [n * k // _SAMPLES for k in range(_SAMPLES)]
        for a, n in enumerate(shape)
    ]
    for axis, middle in zip(axes[-2:], at, strict=False):
        start = max(min(middle - _RADIUS, shape[axis] - 2 * _RADIUS), 0)
        choices[axis] = [slice(start, start + 2 * _RADIUS)]
    windows = (np.asarray(array[index]).ravel()[::_STRIDE] for index in product(*choices))
    ranks = (np.unique(window, return_inverse=True)[1] for window in windows)
    return {f"{zlib.crc32(one.astype('<u4').data):08x}" for one in ranks}


def _corrected_another(seeds: Source, image: Source) -> bool:
    """Whether corrections with no fingerprint are another image's, by their results' records."""
    record = seeds.record
    if record.get("role") != CORRECTIONS or ENTRY in record or not (seeds.path and image.path):
        return False
    own, corrected = file_checksum(seeds.path), set()
    beside, prefix = seeds.path.absolute().parent.parent.glob("*"), f"{stem_of(seeds.path)}."
    for path in (one for one in beside if one.name.startswith(prefix)):
        with suppress(InputError):
            inputs = open_source(path, None, "a result").record.get("sha256", [])
            corrected |= set(inputs[:-1] if own in inputs else ())
    return bool(corrected) and file_checksum(image.path) not in corrected
