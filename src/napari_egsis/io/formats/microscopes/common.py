"""What the ND2, LIF and CZI readers share: loading their libraries, series, and reading by tile."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import dask.array
import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.extras import how_to_install
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import RGB, Source, choose_series, loaded_if_small

Steps = Mapping[str, tuple[Any, str | None]]
"""Each axis's step and unit, as a file gives them."""
_Read = Callable[[dict[str, int], slice, slice], Array]
"""Takes a plane's T and Z and slices of its rows and columns, and returns pixels as C, Y, X."""

TILE = 2048
_LIMITS = {"CZI": ", on Python 3.13 or older, and not on an Intel Mac or Windows on Arm"}


def library(module: str, kind: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"Reading {kind} needs the 'microscopes' extra{_LIMITS.get(kind, '')}. "
            + how_to_install("microscopes")
        ) from error


def places_along(sizes: Mapping[str, int]) -> list[dict[str, int]]:
    return [dict(zip(sizes, index, strict=True)) for index in np.ndindex(*sizes.values())]


def title(
    place: Mapping[str, int], words: Mapping[str, str], named: Mapping[str, Mapping[int, Any]]
) -> str:
    """A series' title, such as "scene 0 phase 2". A name from the file replaces a number."""
    return " ".join(
        named.get(axis, {}).get(i) or f"{words.get(axis, axis)} {i}" for axis, i in place.items()
    )


def choose(titles: Sequence[str], series: str | None) -> int:
    if not titles:
        raise InputError("It holds no image that can be read. Export one as OME-TIFF.")
    return choose_series(titles, series)


def as_channels(pixels: Array, *, blue_first: bool) -> Array:
    """Reshape (channel, y, x, sample) to (channel, y, x), so that each sample is a channel."""
    ordered = pixels[..., ::-1] if blue_first and pixels.shape[-1] == len(RGB) else pixels
    return np.moveaxis(ordered, -1, 1).reshape(-1, *pixels.shape[1:3])


class _Tiles:
    """An array for dask that reads tile by tile. Its last axes are C, Y and X."""

    def __init__(self, read: _Read, spans: Mapping[str, range]) -> None:
        self._read, self._planes = read, {n: span for n, span in spans.items() if n not in "YX"}
        corner = read({n: span[0] for n, span in self._planes.items()}, slice(0, 1), slice(0, 1))
        self.names = [*self._planes, "C", "Y", "X"]
        self.shape = tuple(len(corner if name == "C" else spans[name]) for name in self.names)
        self.dtype, self.ndim = corner.dtype, len(self.shape)

    def tile(self, index: tuple[slice, ...]) -> Array:
        plane = {
            name: span[part.start]
            for (name, span), part in zip(self._planes.items(), index, strict=False)
        }
        return self._read(plane, *index[-2:])[(np.newaxis,) * len(plane)]


def tiled(
    read: _Read,
    spans: Mapping[str, range],
    channels: Sequence[tuple[str, int]],
    steps: Steps,
    tile: int,
) -> Source:
    """An image that is read by tile. `channels` has each one's name and number of samples."""
    tiles = _Tiles(read, spans)
    chunks = [{"C": -1, "Y": tile, "X": tile}.get(name, 1) for name in tiles.names]
    meta = np.empty((0,) * tiles.ndim, tiles.dtype)
    pixels = dask.array.from_array(tiles, tuple(chunks), name=False, getitem=_Tiles.tile, meta=meta)
    if [samples for _, samples in channels] == [len(RGB)]:
        return described(np.moveaxis(pixels, -3, -1), [*spans, "C"], steps, (), rgb=True)
    names = [
        f"{name} {color}".strip()
        for name, samples in channels
        for color in (RGB if samples == len(RGB) else [""] * samples)
    ]
    return described(pixels, tiles.names, steps, names, rgb=False)


def timed(source: Source, stamps: Any) -> Source:
    """Set the frames' time stamps, in seconds. They override the nominal interval."""
    axes = (a.at(stamps, "second") if a.name == "T" else a for a in source.geometry.axes)
    return replace(source, geometry=source.geometry.with_axes(axes))


def described(
    pixels: Any, names: Sequence[str], steps: Steps, channels: Sequence[str], *, rgb: bool
) -> Source:
    axes = [Axis(name).sized(*steps.get(name, (None, None))) for name in names]
    axes = [axis.in_unit("micrometer") if axis.unit == "meter" else axis for axis in axes]
    named = tuple(channels) if any(channels) and not rgb else ()
    source = Source((pixels,), Geometry(tuple(axes)), rgb, named)
    return source.squeezed().mapped(loaded_if_small)
