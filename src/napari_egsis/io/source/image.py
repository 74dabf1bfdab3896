"""An image from a file, a layer or an array, whose pixels are read when they are needed."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.source.geometry import FEW_CHANNELS, UNNAMED, Axis, Geometry

IN_MEMORY_BYTES = 2**27
"""A file's pixels are read at once up to this size, and lazily beyond it."""
RGB = ("red", "green", "blue")
_BAND_BYTES, _TILE = 2**26, 1024
_LAZILY = ContextVar("lazily", default=False)
Drawn = Literal["upright", "stored"]


@dataclass(frozen=True)
class Source:
    levels: tuple[Any, ...]
    """The resolution levels as numpy or dask arrays, with the finest first."""
    geometry: Geometry
    rgb: bool = False
    """Whether the channels are red, green and blue."""
    channel_names: tuple[str, ...] = ()
    palette: Array | None = None
    """The color of each value, if the file may mean the colors and not the values."""
    is_labels: bool = False
    """Whether the file says that it holds labels."""
    record: dict[str, Any] = field(default_factory=dict)
    """The metadata that this package wrote into the file, migrated to the present version."""
    assumptions: tuple[str, ...] = ()
    path: Path | None = None
    acquired: float | None = None
    """When the first plane was taken, in seconds from an arbitrary start."""
    height: float | None = None
    """The stage's height at the first plane, in micrometres."""
    depth: Axis | None = None
    """The Z axis of the stack that a single-plane file belongs to, if the file gives it."""
    drawn: Drawn | None = None
    """Whether labels were drawn upright or as stored. On an image, the default for its labels."""

    @classmethod
    def of(cls, array: Any, axes: str | None = None, *, rgb: bool = False) -> Self:
        geometry = Geometry.named(axes or UNNAMED * len(array.shape), array.shape)
        return cls((array if isinstance(array, np.ndarray) else lazy(array),), geometry, rgb)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(int(n) for n in self.levels[0].shape)

    @property
    def names(self) -> str:
        return self.geometry.names

    @property
    def channel_axis(self) -> int | None:
        return self.names.index("C") if "C" in self.names else None

    @property
    def in_memory(self) -> bool:
        return isinstance(self.levels[0], np.ndarray)

    def length(self, name: str) -> int:
        return self.shape[self.names.index(name)] if name in self.names else 1

    def check_size(self) -> None:
        with reading(self.path or "The array", "an image"):
            check_size("The image", math.prod(self.shape) // self.length("C"), self.length("C"))

    def read(self) -> Array:
        """Read the finest level into memory, or refuse if it is over the size limit."""
        self.check_size()
        with reading(self.path or "The array", "an image"):
            return np.asarray(self.levels[0])

    def bands(self, rows: int = 1) -> Iterator[Array]:
        """Yield the finest level in stored order, in strips of a multiple of `rows` rows."""
        level, (height, width) = self.levels[0], self.shape[-2:]
        step = max(_BAND_BYTES // (width * level.dtype.itemsize * rows), 1) * rows
        for plane in np.ndindex(self.shape[:-2]):
            for start in range(0, height, step):
                yield np.ascontiguousarray(level[(*plane, slice(start, start + step))])

    def mapped(self, change: Callable[[Any], Any], **others: Any) -> Self:
        return replace(self, levels=tuple(map(change, self.levels)), **others)

    def with_axes(self, kept: Sequence[int]) -> Self:
        """Keep only these axes, in this order. The others are taken at their first index."""
        index = tuple(slice(None) if i in kept else 0 for i in range(len(self.shape)))
        order = [sorted(kept).index(i) for i in kept]
        geometry = self.geometry.with_axes(self.geometry.axes[i] for i in kept)
        return self.mapped(lambda level: level[index].transpose(order), geometry=geometry)

    def without_channels(self) -> Self:
        kept = [i for i, name in enumerate(self.names) if name != "C"]
        return replace(self.with_axes(kept), rgb=False, channel_names=())

    def squeezed(self, keep: str = "YX") -> Self:
        return self.with_axes(
            [i for i, n in enumerate(self.shape) if n > 1 or self.names[i] in keep]
        )

    def ordered(self, order: str) -> Self:
        """Transpose the axes to `order`. Any axis that is not in it must have length one."""
        if any(n > 1 and name not in order for name, n in zip(self.names, self.shape, strict=True)):
            raise InputError(
                f"An array of shape {self.shape} has more axes than {', '.join(order)}. "
                "Take one index of the others first."
            )
        return self.with_axes([self.names.index(name) for name in order if name in self.names])

    def arranged(self, keep: str = "YX") -> Self:
        """Squeeze and transpose to the engine's and the viewer's order: CTZYX, or TZYXC if RGB."""
        return self.squeezed(keep).ordered("TZYXC" if self.rgb else "CTZYX")

    def labelled(self, labels: Array) -> "Source":
        """Give this image's axis order and calibration to labels that are in `arranged` order."""
        space = self.without_channels()
        names = space.arranged().names
        stored = labels.transpose([names.index(name) for name in space.squeezed().names])
        return Source((stored.reshape(space.shape),), space.geometry)

    def region(self, level: int, window: Sequence[Sequence[int]] | None = None) -> Self:
        """Take one level, or a `window` of it that has a start and a stop along each axis."""
        pixels = self.levels[level]
        window = window or [(0, n) for n in pixels.shape]
        factors = np.divide(self.shape, pixels.shape).tolist()
        geometry = self.geometry.sampled(factors, [start for start, _ in window])
        return replace(self, levels=(pixels[*(slice(*s) for s in window)],), geometry=geometry)


class SeveralSeriesError(InputError):
    """The file holds several images, and the user has not chosen one of them."""

    names: Sequence[str] = ()
    """The entries to offer the user, each with its number, title and details."""
    titles: Sequence[str] = ()
    """The series' titles, as the file has them."""


def choose_series(names: Sequence[str], wanted: str | None, details: Sequence[str] = ()) -> int:
    """The index of the series that is `wanted`, by its number or its name."""
    if wanted is None and len(names) == 1:
        return 0
    if wanted in [str(number) for number in range(len(names))]:
        return int(str(wanted))
    if wanted is not None and names.count(wanted) == 1:
        return names.index(wanted)
    entries = [
        " ".join(filter(None, (f"{n}:", name, details[n] if details else "")))
        for n, name in enumerate(names)
    ]
    listed = "; ".join(entries[:12]) + f"; and {len(entries) - 12} more" * (len(entries) > 12)
    problem = f"It holds {len(names)} images" if wanted is None else f"It has no series {wanted!r}"
    error = SeveralSeriesError(
        f"{problem}. Choose one with --series or, in napari, with 'Open case…': {listed}."
    )
    error.names, error.titles = entries, names
    raise error


def is_small(nbytes: int) -> bool:
    return nbytes <= IN_MEMORY_BYTES and not _LAZILY.get()


@contextmanager
def lazily() -> Iterator[None]:
    """Within this context, opening a file leaves its pixels unread, if its format allows that."""
    token = _LAZILY.set(True)
    try:
        yield
    finally:
        _LAZILY.reset(token)


def loaded_if_small(array: Any) -> Any:
    """Read any sliceable array into numpy if it is small, and else wrap it in dask."""
    small = is_small(math.prod(array.shape) * np.dtype(array.dtype).itemsize)
    return np.asarray(array[...]) if small else lazy(array)


def lazy(array: Any) -> Any:
    """Wrap an array in dask, with chunks that are whole multiples of the array's own."""
    import dask.array  # Slow to load, and only large files need it.

    if isinstance(array, dask.array.Array):
        return array
    own = getattr(array, "chunks", None)
    if not (isinstance(own, tuple) and all(isinstance(n, int) for n in own)):
        own = (1,) * (len(array.shape) - 1) + (min(array.shape[-1], FEW_CHANNELS),)
    last = len(own) - (len(own) > 2 and array.shape[-1] <= FEW_CHANNELS)
    side = _TILE // math.isqrt(math.prod(own[: last - 2]) or 1)
    chunks = tuple(n * max(side // n, 1) if last - 2 <= i < last else n for i, n in enumerate(own))
    meta = np.empty((0,) * len(array.shape), array.dtype)
    return dask.array.from_array(_Sliced(array), chunks, name=False, fancy=False, meta=meta)


class _Sliced:
    """A wrapper that allows only slicing, since dask would copy a whole memory map."""

    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.dtype = array, tuple(array.shape), array.dtype
        self.ndim = len(self.shape)

    def __getitem__(self, index: Any) -> Array:
        return np.require(self._array[index], requirements="O")
