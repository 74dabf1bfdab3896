"""Hold out a fifth of the examples, and score a network on them.

Blocks of the image are held out by their place alone. So an example stays on its side as others
are added, and further training never sees what it is scored on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from skimage.metrics import contingency_table

from napari_egsis.core.arrays import Array
from napari_egsis.engine.network.trained import Validation
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.training.labels import LabelledImage

_ONE_IN = 5
_BLOCK = 6
"""The width of a block, in radii."""
_SPLITS = 64
_FEWEST = 3
"""Fewer held-out examples than this give no estimate."""


@dataclass(frozen=True)
class HeldOut:
    split: int
    radii: Array
    """The network's radius in pixels, along z, y and x."""

    @classmethod
    def fairest(cls, tiles: Sequence[LabelledImage], radii: Array) -> Self:
        """The split that comes nearest to holding out a fifth of the objects, or of each class."""
        groups: dict[int, list[Array]] = {}
        for tile in tiles:
            if tile.objects is not None:
                groups.setdefault(0, []).append(tile.centres)
                continue
            for class_id in np.unique(tile.seeds[tile.seeds > 0]).tolist():
                places = np.argwhere(tile.seeds == class_id) + tile.corner
                groups.setdefault(class_id, []).append(places[:: len(places) // 2000 + 1])
        joined = [np.concatenate(own).T for own in groups.values()]

        def misfit(split: Self) -> float:
            return max(abs(float(split.holds(*places).mean()) - 1 / _ONE_IN) for places in joined)

        return min((cls(split, radii) for split in range(_SPLITS)), key=misfit)

    def holds(self, *places: Array) -> Array:
        """Whether the pixels at these z, y and x lie in held-out blocks."""
        return self._blocks(*places) % _ONE_IN == 0

    def mask(self, tile: LabelledImage) -> Array:
        """The held-out pixels. An object goes whole with the block that holds its centre."""
        blocks, numbers = self.holds(*np.ogrid[tile.window.slices]), tile.numbered[0]
        return np.where(numbers, np.append(False, self.holds(*tile.centres.T))[numbers], blocks)

    def objects_score(self, pairs: Sequence[tuple[LabelledImage, Array]]) -> Validation | None:
        """The F1, from each tile with its found objects. Those on unlabelled pixels are ignored."""
        matched = true = found = 0
        for tile, labels in pairs:
            numbers, held = tile.numbered[0], self.mask(tile)
            table = contingency_table(numbers, labels, sparse_type="array").tocoo()
            sizes, theirs = np.bincount(numbers.ravel()), np.bincount(labels.ravel())
            iou = table.data / (sizes[table.row] + theirs[table.col] - table.data)
            right = (iou > 0.5) & (table.row > 0) & (table.col > 0)
            wanted = np.append(False, self.holds(*tile.centres.T))
            known = held & ((numbers > 0) | (tile.seeds == BACKGROUND))
            counted = np.bincount(labels[known], minlength=len(theirs)) > theirs / 2
            counted[0], counted[table.col[right]] = False, wanted[table.row[right]]
            matched += int(wanted[table.row[right]].sum())
            true, found = true + int(wanted.sum()), found + int(counted.sum())
        return Validation(2 * matched / (true + found), true) if true >= _FEWEST else None

    def classes_score(self, pairs: Sequence[tuple[LabelledImage, Array]]) -> Validation | None:
        """The mean IoU of all classes but the lowest, from each tile with its found class ids."""
        true, found, count = [], [], 0
        lowest = min(tile.seeds[tile.seeds > 0].min() for tile, _ in pairs)
        for tile, classes in pairs:
            known = self.mask(tile) & (tile.seeds > 0)
            true.append(tile.seeds[known])
            found.append(classes[known])
            count += len(
                np.unique(
                    self._blocks(*np.ogrid[tile.window.slices])[known & (tile.seeds > lowest)]
                )
            )
        ours, theirs = np.concatenate(found), np.concatenate(true)
        masks = ((ours == n, theirs == n) for n in np.unique(theirs[theirs > lowest]))
        scores = [(one & other).sum() / (one | other).sum() for one, other in masks]
        return Validation(float(np.mean(scores)), count) if count >= _FEWEST else None

    def _blocks(self, *places: Array) -> Array:
        """A random number for the block of each place. It is a hash, so no table is needed."""
        mixed = np.full(1, self.split, np.uint32)
        for along, radius in zip(places, self.radii, strict=True):
            mixed = (mixed + (along // max(_BLOCK * radius, 1)).astype(np.uint32) + 1) * np.uint32(
                2654435761
            )
            mixed ^= mixed >> 15
        return mixed
