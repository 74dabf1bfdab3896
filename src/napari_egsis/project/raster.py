"""Labels as a small, frozen value."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from imagecodecs import zstd_decode, zstd_encode

from napari_egsis.core.arrays import Array


@dataclass(frozen=True)
class Raster:
    """Compressed, so that the history and other threads can hold whole arrays at little cost.

    Equal labels give equal rasters, whatever their type. One that is all 0 is false.
    """

    shape: tuple[int, ...]
    dtype: str = "uint8"
    packed: bytes = field(default=b"", repr=False)

    @classmethod
    def of(cls, labels: Array) -> Self:
        low, high = int(labels.min()) if labels.dtype.kind == "i" else 0, int(labels.max())
        if low == high == 0:
            return cls(labels.shape)
        dtype = np.min_scalar_type(min(low, -high - 1) if low < 0 else high)
        plain: Any = np.ascontiguousarray(labels, dtype)
        return cls(labels.shape, dtype.name, bytes(zstd_encode(plain, 1)))

    def __bool__(self) -> bool:
        return bool(self.packed)

    def read(self, room: int = 0) -> Array:
        """A new array, of a type that can also hold the label `room`."""
        labels = np.zeros(self.shape, self.dtype)
        if self.packed:
            zstd_decode(self.packed, out=labels.reshape(-1).view(np.uint8).data)
        return labels.astype(np.result_type(labels, np.min_scalar_type(room)), copy=False)

    @cached_property
    def ids(self) -> frozenset[int]:
        """The labels in it, other than 0."""
        if not self.packed:
            return frozenset()
        flat = self.read().reshape(-1)
        runs = flat[1:][flat[1:] != flat[:-1]]
        return frozenset([int(flat[0]), *np.unique(runs).tolist()]) - {0}

    def cleared(self) -> "Raster":
        return Raster(self.shape)
