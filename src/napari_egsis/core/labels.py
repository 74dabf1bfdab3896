"""The one store for labels: frozen, chunked, compressed and sparse, for images of any size."""

import hashlib
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from imagecodecs import zstd_decode, zstd_encode

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window

Index = tuple[int, ...]
_CHUNK_PIXELS = 2**18
_CHUNKS_PER_BLOCK = 4


@dataclass(frozen=True)
class Chunk:
    shape: tuple[int, ...]
    dtype: str
    packed: bytes = field(repr=False)

    @classmethod
    def of(cls, labels: Array) -> Self | None:
        """Compress labels in their narrowest type. A chunk of zeros is not stored."""
        low, high = int(labels.min()) if labels.dtype.kind == "i" else 0, int(labels.max())
        if low == high == 0:
            return None
        dtype = np.min_scalar_type(min(low, -high - 1) if low < 0 else high)
        plain: Any = np.ascontiguousarray(labels, dtype)
        return cls(labels.shape, dtype.name, bytes(zstd_encode(plain, 1)))

    def read(self) -> Array:
        labels = np.empty(self.shape, self.dtype)
        zstd_decode(self.packed, out=labels.reshape(-1).view(np.uint8).data)
        return labels

    @cached_property
    def ids(self) -> frozenset[int]:
        flat = self.read().reshape(-1)
        runs = flat[1:][flat[1:] != flat[:-1]]
        return frozenset([int(flat[0]), *np.unique(runs).tolist()]) - {0}


@dataclass(frozen=True)
class LabelStore:
    """The labels of a whole image, with the window that `read` and `write` use by default.

    A change gives a new store that shares the other chunks, so the history and other threads hold
    stores at little cost. Equal labels give equal stores, whatever their type. A store that holds
    only 0 is false.
    """

    shape: tuple[int, ...]
    window: Window
    chunks: tuple[tuple[Index, Chunk], ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, labels: Array) -> Self:
        return cls(labels.shape, Window.whole(labels.shape)).write(labels)

    def __bool__(self) -> bool:
        return bool(self.chunks)

    @cached_property
    def ids(self) -> frozenset[int]:
        """The labels other than 0, also those outside the window."""
        return frozenset().union(*(chunk.ids for _, chunk in self.chunks))

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(np.uint8, *{chunk.dtype for _, chunk in self.chunks})

    @cached_property
    def checksum(self) -> str:
        """A digest of all labels. It is the same after saving, and wherever the window lies."""
        digest = hashlib.sha256(repr(self.shape).encode())
        for index, chunk in self.chunks:
            digest.update(repr(index).encode() + chunk.packed)
        return digest.hexdigest()[:16]

    def read(self, window: Window | None = None, *, room: int = 0) -> Array:
        """A new array of a window, in a type that can also hold the label `room`."""
        window = window or self.window
        labels = np.zeros(window.shape, np.result_type(self.dtype, np.min_scalar_type(room)))
        for index, in_chunk, in_window, _ in self._overlaps(window) if self else ():
            if chunk := self._by_index.get(index):
                labels[in_window] = chunk.read()[in_chunk]
        return labels

    def write(self, labels: Array, window: Window | None = None) -> Self:
        """The store with `labels` in a window, and all else as it was."""
        chunks: dict[Index, Chunk | None] = dict(self.chunks)
        for index, in_chunk, in_window, shape in self._overlaps(window or self.window):
            if (part := labels[in_window]).shape != shape:
                old = chunks.get(index)
                whole = old.read() if old else np.zeros(shape, np.uint8)
                whole = whole.astype(np.result_type(whole, part), copy=False)
                whole[in_chunk], part = part, whole
            new = Chunk.of(part)
            if new != chunks.get(index):  # An unchanged chunk stays shared, and keeps its ids.
                chunks[index] = new
        return replace(self, chunks=tuple((i, c) for i, c in sorted(chunks.items()) if c))

    def relabelled(self, ids: Collection[int], change: Callable[[Array], Array]) -> Self:
        """The store with `change` applied to each chunk that holds one of `ids`."""
        chunks = (
            (index, chunk if chunk.ids.isdisjoint(ids) else Chunk.of(change(chunk.read())))
            for index, chunk in self.chunks
        )
        return replace(self, chunks=tuple((index, chunk) for index, chunk in chunks if chunk))

    def without(self, ids: Collection[int]) -> Self:
        gone = np.array(list(self.ids.intersection(ids)), self.dtype)
        if len(gone) == len(self.ids):
            return self.cleared()
        return self.relabelled(set(gone.tolist()), lambda labels: labels * ~np.isin(labels, gone))

    def cleared(self) -> Self:
        return replace(self, chunks=())

    def cleared_in_window(self) -> Self:
        return self.write(np.broadcast_to(np.uint8(0), self.window.shape))

    def cropped(self) -> Self:
        """The store without the labels outside its window."""
        return self if self.window.shape == self.shape else self.cleared().write(self.read())

    def seen_through(self, window: Window) -> Self:
        return replace(self, window=window)

    def blocks(self) -> list[Window]:
        """Windows of a bounded size that cover all labels, and that share no pixel."""
        groups: dict[Index, list[Index]] = {}
        for index, _ in self.chunks:
            groups.setdefault(tuple(n // _CHUNKS_PER_BLOCK for n in index), []).append(index)
        sides = np.array(self._sides)
        return [
            Window.of(np.min(own, 0) * sides, np.minimum((np.max(own, 0) + 1) * sides, self.shape))
            for own in groups.values()
        ]

    def without_axis(self, axis: int) -> Self:
        """The same labels without an axis of length one."""

        def cut(entries: tuple[int, ...]) -> tuple[int, ...]:
            return entries[:axis] + entries[axis + 1 :]

        chunks = tuple((cut(i), replace(c, shape=cut(c.shape))) for i, c in self.chunks)
        window = Window(cut(self.window.starts), cut(self.window.stops))
        return type(self)(cut(self.shape), window, chunks)

    @cached_property
    def _by_index(self) -> dict[Index, Chunk]:
        return dict(self.chunks)

    @cached_property
    def _sides(self) -> list[int]:
        """The shape of a chunk: the image's, with its longest side halved until it is small."""
        sides = list(self.shape)
        while math.prod(sides) > _CHUNK_PIXELS:
            sides[sides.index(max(sides))] = -(-max(sides) // 2)
        return sides

    def _overlaps(self, window: Window) -> Iterator[tuple[Any, ...]]:
        """Each chunk that meets a window: its index, their overlap in both, and its shape."""
        axes = []
        for start, stop, side, length in zip(
            window.starts, window.stops, self._sides, self.shape, strict=True
        ):
            spans = []
            for first in range(start // side * side, stop, side):
                low, high = max(first, start), min(first + side, stop)
                overlap = slice(low - first, high - first), slice(low - start, high - start)
                spans.append((first // side, *overlap, min(side, length - first)))
            axes.append(spans)
        return (tuple(zip(*spans, strict=True)) for spans in product(*axes))
