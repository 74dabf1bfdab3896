"""Read windows of a lazy array that comes from a file."""

from typing import Any

from napari_egsis.core.arrays import Array
from napari_egsis.core.chunks import ChunkCache
from napari_egsis.core.window import Window
from napari_egsis.io.access import PathLike, reading


class FileChunkCache(ChunkCache):
    """A `ChunkCache` whose errors name the file."""

    def __init__(self, array: Any, path: PathLike) -> None:
        super().__init__(array)
        self._path = path

    def _read(self, window: Window) -> Array:
        with reading(self._path, "an image"):
            return super()._read(window)
