"""What the formats of a lineage hold: labels with an id per track, and each track's mother."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import dividing
from napari_egsis.core.words import counted
from napari_egsis.errors import InputError
from napari_egsis.io.source.image import Source, is_small

Tick = Callable[[], None]
Presence = Mapping[int, list[int]]
"""The frames in which each track has pixels, in their order."""
_SHOWN = 6


@dataclass(frozen=True)
class Tracked:
    labels: Source
    """Its axes are TYX or TZYX, and it may be lazy."""
    mothers: Mapping[int, int] = field(default_factory=dict)
    """The mother of each track that began at a division."""
    class_names: Mapping[int, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What a reader has changed or left out."""

    def frames(self, tick: Tick = lambda: None) -> Iterable[Array]:
        for number in range(self.labels.shape[0]):
            tick()
            yield np.asarray(self.labels.levels[0][number])


def ids_in(frame: Array) -> list[int]:
    """The ids of a frame, in their order. ImageJ saves them as floats."""
    ids = np.unique(frame[frame != 0])
    if len(bad := ids[~np.isfinite(ids) | (ids < 0) | (ids != np.floor(ids))]):
        raise InputError(f"The labels hold {bad[0]}, and ids must be whole numbers from 1.")
    return list(map(int, ids.tolist()))


def presence_in(frames: Iterable[Array]) -> Presence:
    presence = defaultdict(list)
    for number, frame in enumerate(frames):
        for track in ids_in(frame):
            presence[track].append(number)
    return dict(presence)


def relabelled(frame: Array, ids: Mapping[int, int], dtype: Any) -> Array:
    """A frame with the new id of each label. A label that `ids` lacks becomes background."""
    inside, new = frame != 0, np.zeros(frame.shape, dtype)
    old, places = np.unique(frame[inside], return_inverse=True)
    new[inside] = np.array([ids.get(n, 0) for n in old.tolist()], dtype)[places]
    return new


def stacked(read: Callable[[int], Array], shape: tuple[int, ...], dtype: Any) -> Any:
    """The frames that `read` gives as one array, which is lazy if it is large."""
    if is_small(math.prod(shape) * np.dtype(dtype).itemsize):
        return np.fromiter(map(read, range(shape[0])), (dtype, shape[1:]), shape[0])
    import dask.array  # Slow to load, and only large files need it.

    def block(numbers: Array) -> Array:
        return read(int(numbers.item()))[None]

    numbers = dask.array.arange(shape[0], chunks=1)[:, *[None] * len(shape[1:])]
    meta = np.empty((0,) * len(shape), dtype)
    return numbers.map_blocks(block, chunks=(1, *shape[1:]), meta=meta)


def whole_divisions(
    mothers: Mapping[int, int], presence: Presence, classes: Mapping[int, object] = {}
) -> tuple[dict[int, int], list[str]]:
    """The divisions whose mother and at least two daughters are present, with a note on the rest.

    Every format would take a lone daughter for her mother's own track. That is right only for an
    only child in another of the `classes`.
    """
    own = {n: mother for n, mother in mothers.items() if mother and n in presence}
    if cycle := cycle_in(own, own):
        raise InputError(f"The track {cycle[0]} descends from itself: {chain(cycle)}.")
    sisters = Counter(own.values())
    renamed = {m for n, m in own.items() if classes.get(n) != classes.get(m)} - dividing(mothers)
    whole = {n: m for n, m in own.items() if m in presence and (sisters[m] > 1 or m in renamed)}
    for number, mother in whole.items():
        if (first := presence[number][0]) <= (last := presence[mother][-1]):
            raise InputError(
                f"The track {number} begins in frame {first}, but its parent {mother} lasts until "
                f"frame {last}. A mother must end before her daughters begin."
            )
    lost = counted(len(sisters) - len(set(whole.values())), "division")
    note = f"{lost} had no mother or only one daughter among these objects, and went unrecorded."
    return whole, [note] * (len(whole) < len(own))


def cycle_in(mothers: Mapping[int, int], starts: Iterable[int]) -> list[int]:
    """The first cycle that is met on the way from daughters to mothers, or an empty list."""
    reached: dict[int, int] = {}
    for start in starts:
        way, number = [], start
        while number in mothers and number not in reached:
            reached[number] = start
            way.append(number)
            number = mothers[number]
        if way and reached.get(number) == start:
            return way[way.index(number) :]
    return []


def chain(cycle: Collection[int]) -> str:
    """A cycle as text, such as "3 → 4 → 3"."""
    names = list(map(str, cycle))
    return " → ".join([*names[:_SHOWN], *["…"] * (len(names) > _SHOWN), names[0]])
