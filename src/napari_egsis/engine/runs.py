"""Painted pixels as runs along the rows. Runs are few, so work on them is quick in any image."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.seeded.superpixels.connectivity import components

_BLOCK = 256
_MANY = 2**21
"""For fewer pixels numpy is quick enough, which spares a new user the kernel's compile time."""


@dataclass(frozen=True, eq=False)
class Runs:
    """The runs of equal, nonzero values in a plane, in image order."""

    rows: Array
    starts: Array
    stops: Array
    values: Array
    shape: tuple[int, ...]

    @classmethod
    def of(cls, plane: Array) -> Self:
        flat, width = plane.reshape(-1), plane.shape[1]
        firsts = np.sort(np.append(run_starts(flat), np.arange(0, len(flat), width)), kind="stable")
        values, lengths = flat[firsts], np.diff(firsts, append=len(flat))
        rows, starts = np.divmod(firsts, width)
        return cls(rows, starts, starts + lengths, values, plane.shape)[
            (values != 0) & (lengths > 0)
        ]

    def __getitem__(self, chosen: Array) -> Self:
        rows, starts, stops = self.rows[chosen], self.starts[chosen], self.stops[chosen]
        return replace(self, rows=rows, starts=starts, stops=stops, values=self.values[chosen])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def sizes(self) -> Array:
        return self.stops - self.starts

    @property
    def key(self) -> bytes:
        """Equal for equal runs, and so fit to look up a cached result."""
        fields = self.rows, self.starts, self.stops, self.values
        return self.values.dtype.str.encode() + b"".join(field.tobytes() for field in fields)

    def bounds(self) -> Window:
        return Window.of((self.rows[0], self.starts.min()), (self.rows[-1] + 1, self.stops.max()))

    def pixels(self) -> Array:
        """The flat index of each pixel."""
        return _ranges(self.rows * self.shape[1] + self.starts, self.sizes)

    def painted(self, window: Window | None = None) -> Array:
        """The plane, or a window of it, with zeros between the runs."""
        window = window or Window.whole(self.shape)
        (top, left), (bottom, right) = window.starts, window.stops
        held = self[(self.rows >= top) & (self.rows < bottom)]
        ends = np.column_stack([held.starts, held.stops]).clip(left, right) - left
        ends += (held.rows[:, None] - top) * (right - left)
        values = np.zeros(ends.size + 1, self.values.dtype)
        values[1::2] = held.values
        lengths = np.diff(ends.ravel(), prepend=0, append=(bottom - top) * (right - left))
        return np.repeat(values, lengths).reshape(bottom - top, right - left)

    def pieces(self) -> Array:
        """For each run, the number of its connected piece of one value."""
        width = self.shape[1] + 2
        starts, stops = self.rows * width + self.starts, self.rows * width + self.stops
        firsts = np.searchsorted(stops, starts + width)
        counts = np.searchsorted(starts, stops + width, "right") - firsts
        edges = np.array([np.repeat(np.arange(len(self)), counts), _ranges(firsts, counts)])
        return components(edges.compress(np.equal(*self.values[edges]), axis=1), len(self))


def run_starts(flat: Array) -> Array:
    """Where each run of equal values starts in a flat array."""
    if len(flat) < _MANY or flat.dtype.kind not in "biu":  # Equal floats may differ in bytes.
        return np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    raw, found = np.require(flat, None, ["C", "W"]).view(np.uint8), np.zeros(2**16, np.int64)
    while (count := _changes(raw, flat.itemsize, found)) > len(found):
        found = np.zeros(count, np.int64)
    return found[:count]


def _ranges(firsts: Array, counts: Array) -> Array:
    return np.repeat(firsts + counts - counts.cumsum(), counts) + np.arange(counts.sum())


@kernel
def _changes(raw: Array, size: int, found: Array) -> int:
    """List the items of `size` bytes that differ from the one before, as far as there is room."""
    count, last = 1, 0
    for start in range(size, len(raw), _BLOCK):
        length, differ = _BLOCK if start + _BLOCK < len(raw) else len(raw) - start, np.uint8(0)
        for i in range(length):  # This compiles to vector instructions, and skips most blocks.
            differ = np.uint8(differ | raw[np.uint64(start + i)] ^ raw[np.uint64(start - size + i)])
        for at in range(start, start + length if differ else 0):
            if raw[np.uint64(at)] != raw[np.uint64(at - size)] and at // size != last:
                last = at // size
                if count < len(found):
                    found[count] = last
                count += 1
    return count
