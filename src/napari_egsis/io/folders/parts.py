"""Read an image whose channels, frames or planes are files of their own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os.path import normpath
from pathlib import Path
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.formats.endings import open_source, stored_files
from napari_egsis.io.source.geometry import Axis
from napari_egsis.io.source.image import RGB, Source, is_small, lazily, lazy
from napari_egsis.io.source.palettes import as_picture

_SIZE_TOLERANCE = 0.01
"""The pixel sizes of one image's files may differ by this fraction, because of rounding."""
_STEP_TOLERANCE = 0.25


@dataclass(frozen=True)
class Parts:
    files: tuple[str, ...]
    """Paths relative to the first file's folder, ordered by channel, frame and plane."""
    shape: tuple[int, ...]
    """The numbers of channels, frames and planes."""
    channels: tuple[str, ...] = ()
    seconds: tuple[float, ...] = ()
    """Each frame's time, if the names give it."""

    def paths(self, first: Path) -> list[Path]:
        return [Path(normpath(first.parent / name)) for name in self.files]


def image_files(path: Path, parts: Parts | None) -> list[Path]:
    return parts.paths(path) if parts else stored_files(path)


def open_parts(path: Path, parts: Parts, series: str | None) -> Source:
    """Open the files as one image. Their pixels are read now only if they are small in total."""
    grid = np.array(parts.paths(path), object).reshape(parts.shape)
    stacks = [_Stack(files, series, one_channel=len(grid) > 1) for files in grid]
    for stack in stacks[1:]:
        _check_alike(stack.first, stacks[0].first, "TZYX")
    small = is_small(sum(stack.nbytes for stack in stacks))
    channels = [stack.source(small=small) for stack in stacks]
    image = next((one for one in channels if one.geometry.unit), channels[0])
    if len(channels) > 1:
        levels = zip(*(one.levels for one in channels), strict=False)
        names = _channel_names(channels, parts.channels)
        image = replace(image, levels=tuple(map(np.concatenate, levels)), channel_names=names)
    channel, time, depth, *plane = image.geometry.axes
    if parts.shape[1] > 1:
        time = Axis("T").at(parts.seconds or _stamps(grid[0, :, 0], series, "acquired"), "second")
        time = replace(time, origin=parts.seconds[0] if parts.seconds else 0.0)
    if parts.shape[2] > 1:
        depth = _slices_at(_stamps(grid[0, 0], series, "height"))
        if not depth.step and image.depth and image.depth.unit:
            depth = Axis("Z").sized(image.depth.step, image.depth.unit)
    image = replace(image, geometry=image.geometry.with_axes((channel, time, depth, *plane)))
    notes = dict.fromkeys(text for one in channels for text in one.assumptions)
    image = replace(image, rgb=image.rgb and len(channels) == 1, assumptions=tuple(notes))
    return replace(image, path=path, record={}).arranged()


class _Stack:
    """The files of one channel, by frame and plane."""

    def __init__(self, files: Array, series: str | None, *, one_channel: bool) -> None:
        self.files, self._series, self._one_channel = files, series, one_channel
        self._large: dict[Path, Source] = {}
        self.first = first = self._open(files[0, 0])
        self.nbytes = first.levels[0].nbytes * files.size
        for name, word, count in zip("TZ", ("frames", "planes"), files.shape, strict=True):
            if count > 1 and first.length(name) > 1:
                raise InputError(
                    f"The names of its files count {word}, and {files[0, 0].name} has {word} of "
                    "its own. Give a pattern for the names. The pattern 'none' keeps files apart."
                )

    def source(self, *, small: bool) -> Source:
        levels = [_Level(self, number) for number in range(len(self.first.levels))]
        pixels = tuple(level[(slice(None),) * 5] if small else lazy(level) for level in levels)
        return replace(self.first, levels=pixels)

    def file(self, path: Path) -> Source:
        if path == self.first.path:
            return self.first
        if not (opened := self._large.get(path)):
            opened = self._open(path)
            _check_alike(opened, self.first, "CTZYX")
            if not opened.in_memory:
                self._large[path] = opened
        return opened

    def _open(self, path: Path) -> Source:
        """Open a file as CTZYX. Among several channels, a file's unnamed axis is not channels."""
        image = as_picture(open_source(path, self._series)).squeezed()
        if self._one_channel and "C" in image.names and not image.geometry["C"].stated:
            image = replace(image, geometry=image.geometry.with_channels_at(None, image.shape))
        image = image.ordered("CTZYX")
        spread = tuple(slice(None) if name in image.names else None for name in "CTZYX")
        geometry = image.geometry.with_axes(image.geometry[name] for name in "CTZYX")
        return image.mapped(lambda level: level[spread], geometry=geometry, path=path)


class _Level:
    """One level of a stack, as an array that reads only the files that are indexed."""

    def __init__(self, stack: _Stack, number: int) -> None:
        self._stack, self._number, own = stack, number, stack.first.levels[number]
        self._counts = (1, *stack.files.shape, 1, 1)
        self.shape = tuple(n * count for n, count in zip(own.shape, self._counts, strict=True))
        self.dtype, self.chunks = own.dtype, getattr(own, "chunksize", own.shape)

    def __getitem__(self, index: tuple[Any, ...]) -> Array:
        spans = [at if isinstance(at, slice) else slice(at, at + 1) for at in index]
        among = [count > 1 for count in self._counts]
        files = self._stack.files[*(spans[i] if among[i] else slice(None) for i in (1, 2))]
        within = tuple(slice(None) if a else span for a, span in zip(among, spans, strict=True))
        rows = [
            np.concatenate([np.asarray(self._read(path)[within]) for path in row], axis=2)
            for row in files
        ]
        kept = tuple(slice(None) if isinstance(at, slice) else 0 for at in index)
        return np.concatenate(rows, axis=1)[kept]

    def _read(self, path: Path) -> Any:
        level = self._stack.file(path).levels[self._number]
        if level.dtype.newbyteorder("=") != self.dtype.newbyteorder("="):
            raise InputError(
                f"{path.name} holds {level.dtype.name}, and {self._stack.files[0, 0].name} holds "
                f"{self.dtype.name}. Save all the files of a channel with one type."
            )
        return level


def _check_alike(one: Source, first: Source, axes: str) -> None:
    assert one.path
    assert first.path
    shapes = [tuple(image.length(name) for name in axes) for image in (one, first)]
    geometries = [image.geometry.uniform(first.geometry.unit) for image in (one, first)]
    steps = [geometry["X"].step if geometry.unit else None for geometry in geometries]
    if shapes[0] != shapes[1]:
        ours, theirs = (f"the shape {image.squeezed().shape}" for image in (one, first))
    elif steps[0] and steps[1] and not math.isclose(steps[0], steps[1], rel_tol=_SIZE_TOLERANCE):
        ours, theirs = (f"pixels of {i.squeezed().geometry.pixel_size()}" for i in (one, first))
    else:
        return
    raise InputError(
        f"{one.path.name} has {ours}, and {first.path.name} has {theirs}, so they are not parts "
        "of one image. Move one away, or give a pattern for the names."
    )


def _channel_names(channels: Sequence[Source], named: tuple[str, ...]) -> tuple[str, ...]:
    """The channels' names from the metadata, or else from `named`. An RGB file gives three."""
    own = tuple(name for one in channels for name in one.channel_names)
    if all(own) and len(set(own)) == len(own) == sum(one.shape[0] for one in channels):
        return own
    if all(one.shape[0] == 1 for one in channels):
        return named
    return tuple(
        f"{name} {RGB[sample] if one.rgb else sample + 1}" if one.shape[0] > 1 else str(name)
        for name, one in zip(named or range(1, len(channels) + 1), channels, strict=True)
        for sample in range(one.shape[0])
    )


def _stamps(files: Array, series: str | None, what: str) -> list[float]:
    """Each file's time or height, if the instrument wrote that into all of them."""
    stamps = []
    with lazily():
        for path in files:
            if (stamp := getattr(open_source(path, series), what)) is None:
                return []
            stamps.append(stamp)
    return stamps


def _slices_at(heights: list[float]) -> Axis:
    """A Z axis from the stage's heights. It has no spacing if they are too uneven."""
    steps = np.diff(heights)
    even = len(steps) and np.allclose(steps, steps.mean(), _STEP_TOLERANCE, 0)
    return Axis("Z").sized(round(steps.mean(), 6), "micrometer") if even else Axis("Z")
