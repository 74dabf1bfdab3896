"""Read from a large file without holding it open, since Windows cannot replace an open file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError

ENDS_EARLY = "it ends before its last plane"


@dataclass(frozen=True)
class FileVersion:
    """A file's path, size and time when its header was read. Opening fails if it has changed."""

    path: Path
    size: int
    modified: int

    @classmethod
    def at(cls, path: str | Path) -> Self:
        status = Path(path).stat()
        return cls(Path(path).absolute(), status.st_size, status.st_mtime_ns)

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        with self.path.open("rb") as file:
            status = os.fstat(file.fileno())
            if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
                raise InputError(
                    f"{self.path.name} has changed since it was opened. Open it again."
                )
            yield file


@dataclass(frozen=True)
class MappedArray:
    """An uncompressed array in a file, which is memory-mapped anew for each read."""

    file: FileVersion
    offset: int
    shape: tuple[int, ...]
    stored: np.dtype[Any]
    strides: tuple[int, ...] | None = None

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.stored.newbyteorder("=")

    def __getitem__(self, index: Any) -> Array:
        with self.file.opened() as file:
            memory = np.memmap(file, np.uint8, "r", self.offset)
            whole = np.ndarray(self.shape, self.stored, memory, 0, self.strides)
            return np.array(whole[index], self.dtype, order="C")
