"""Read windows of a lazy array without decoding the same chunks for each."""

from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window

_HELD_BYTES = 2**28


class ChunkCache:
    """Keeps the chunks that the last window touched.

    A TIFF's strips span its whole width, so a row of tiles would otherwise decode them once each.
    """

    def __init__(self, array: Any) -> None:
        """`array` is a dask array of (channel, z, y, x)."""
        self._array, self.shape, self.dtype = array, tuple(array.shape), array.dtype
        self._borders = [np.cumsum((0, *sizes)) for sizes in array.chunks]
        self._held: tuple[Window, Array] | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: tuple[Any, ...]) -> Array:
        """Read one channel, with a slice along each other axis."""
        channel, *spans = index
        wanted = Window.of(
            [channel, *(s.start for s in spans)], [channel + 1, *(s.stop for s in spans)]
        )
        held = self._held
        if held is None or wanted.common(held[0]) != wanted:
            held = self._held = None
            ends = zip(self._borders, wanted.starts, wanted.stops, strict=True)
            bounds = [(b[b <= start][-1], b[b >= stop][0]) for b, start, stop in ends]
            window = Window.of(*zip(*bounds, strict=True))
            room = _HELD_BYTES // (4 if self.shape[1] > 1 else 1)  # A volume's tile needs more.
            if np.prod(window.shape, dtype=float) * self.dtype.itemsize > room:
                window = wanted
            held = self._held = window, self._read(window)
        return held[1][wanted.within(held[0])][0]

    def _read(self, window: Window) -> Array:
        """Read each chunk straight into place, since joining them would take twice the memory."""
        values = np.empty(window.shape, self.dtype)
        self._array[window.slices].store(values, lock=False, scheduler="synchronous")
        return values
