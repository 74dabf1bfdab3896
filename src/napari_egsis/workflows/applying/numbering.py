"""Give the objects in an image's tiles their final ids.

No two frames share an id until they are linked. In a frame, each class has one run of ids, which
keeps the record small.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import groupby
from typing import Any, Self

import dask.array
import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.instances.stitching import Numbering, Pieces, stitch
from napari_egsis.io.frames import Place
from napari_egsis.workflows.applying.classes import Runs
from napari_egsis.workflows.applying.opened import OpenedImage, Tally


@dataclass(frozen=True, eq=False)
class FinalIds:
    lookups: dict[tuple[Place, Window], Array]
    """For each tile, the final id of each of its own labels."""
    runs: Runs
    areas: Array
    """The number of pixels of each class."""
    uncertainty_counts: list[Array]
    """Each frame's counts of uncertain and of relevant pixels."""

    @classmethod
    def of(cls, image: OpenedImage, tallies: Iterable[Tally]) -> Self:
        """Stitch and number the objects. `tallies` are in the order of the image's pieces."""
        frames, names = dict(_stitched(image, tallies)), list(image.task.classes.values())
        ids = {place: np.zeros(len(one.classes), np.uint32) for place, one in frames.items()}
        runs: Runs = {name: [] for name in names[1:]}
        areas, last = np.zeros(len(names), np.int64), 0
        for place, numbering in frames.items():
            for number, name in enumerate(names[1:], 1):
                own = np.flatnonzero(numbering.classes == number)
                ids[place][own] = np.arange(len(own)) + last + 1
                areas[number] += numbering.sizes[own].sum()
                runs[name] += [[last + 1, last + len(own)]] * bool(len(own))
                last += len(own)
        areas[0] = np.prod(image.space.shape, dtype=np.int64) - areas.sum()
        lookups = {
            (place, window): ids[place][lookup]
            for place, numbering in frames.items()
            for window, lookup in numbering.lookups.items()
        }
        return cls(lookups, runs, areas, [one.doubt for one in frames.values()])

    def applied(self, image: OpenedImage, labels: Any) -> Any:
        """Renumber the tiles' labels: a numpy array in place, and a Zarr array lazily."""
        if isinstance(labels, np.ndarray):
            for piece, lookup in self.lookups.items():
                labels[image.index(piece)] = lookup.take(labels[image.index(piece)])
            return labels

        by_chunk = {}  # On a cluster, dask sends this to workers, so it must not hold the image.
        for (place, window), lookup in self.lookups.items():
            row, column = np.floor_divide(window.starts[1:], image.chunks[-2:]).tolist()
            for z in range(window.starts[0], window.stops[0]):
                by_chunk[(*(*place, z)[: labels.ndim - 2], row, column)] = lookup

        def renumbered(block: Array, block_id: tuple[int, ...]) -> Array:
            return by_chunk[block_id].take(block)

        stored = dask.array.from_array(labels, image.chunks, name=False)
        return stored.map_blocks(renumbered, meta=stored._meta, name=f"ids-{stored.name}")


def _stitched(image: OpenedImage, tallies: Iterable[Tally]) -> Iterator[tuple[Place, Numbering]]:
    """Stitch the tiles frame by frame, so that only one frame's tallies are in memory."""
    for place, group in groupby(zip(image.pieces(), tallies, strict=True), lambda one: one[0][0]):
        tiles, inside = {}, []
        for (_, window), tally in group:
            inside += [tally["inside"]] if "inside" in tally else []
            tiles[window] = Pieces(**{item.name: tally[item.name] for item in fields(Pieces)})
        numbering = stitch(tiles, float(tally["least"]))
        if inside:  # An object that lies mostly outside gets the background's class, and no id.
            ids = np.concatenate(list(numbering.lookups.values()))
            within = np.bincount(ids, np.concatenate(inside), len(numbering.sizes))
            numbering = replace(
                numbering, classes=numbering.classes * (2 * within >= numbering.sizes)
            )
        yield place, numbering
