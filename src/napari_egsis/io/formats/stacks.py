"""Read any part of a stack of planes that lies raw in a file, which may be compressed with gzip."""

import gzip
import math
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from napari_egsis.io.source.closed import ENDS_EARLY, FileVersion, MappedArray

_CHUNK_PIXELS = 2**20


class RawStack(MappedArray):
    @classmethod
    def at(cls, path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Self:
        if path.name.lower().endswith(".gz"):
            return cls(_GzipFile.at(path), offset, shape, dtype)
        if path.stat().st_size < offset + math.prod(shape) * dtype.itemsize:
            raise ValueError(ENDS_EARLY)
        return cls(FileVersion.at(path), offset, shape, dtype)

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """Chunks of several planes if the planes are small, since each chunk has an overhead."""
        chunks, room = list(self.shape[-2:]), _CHUNK_PIXELS // math.prod(self.shape[-2:])
        if room < 2:
            return None
        for length in reversed(self.shape[:-2]):
            chunks.insert(0, min(length, max(room, 1)))
            room //= length
        return tuple(chunks)


@dataclass(frozen=True)
class _GzipFile(FileVersion):
    """gzip can only be read from its start, so the file is unpacked once, when first needed.

    The copy is a temporary file, which is deleted with this object.
    """

    _lock: Any = field(default_factory=threading.Lock, compare=False)

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        with self._lock:
            yield self._copy

    @cached_property
    def _copy(self) -> Any:
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        with super().opened() as file, gzip.open(file) as packed:
            shutil.copyfileobj(packed, copy, 2**20)
        copy.flush()
        return copy
