"""Give each round of training its planes, and score the network between the rounds."""

from collections.abc import Callable
from itertools import accumulate

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.instances.finding import min_pixels, segment_tile
from napari_egsis.engine.instances.inputs import radii_of
from napari_egsis.engine.instances.stitching import stitch
from napari_egsis.engine.network.trained import Validation
from napari_egsis.engine.training.held_out import HeldOut
from napari_egsis.engine.training.labels import LabelledImage
from napari_egsis.engine.training.samples import (
    TrainingPlane,
    class_planes,
    object_planes,
    output_counts,
)

_WATCHED = 2**22
"""The network is run on about this many pixels of the tiles between two rounds."""
_CONFLUENT, _AROUND = 0.93, 10
"""Where objects cover this share of so many radii, all of them count as neighbors."""
_SURE = 0.9
"""Elsewhere, a found object counts as a neighbor above this mean probability."""


class Teacher:
    """Makes each round's training planes, from the labels and from what the network has found.

    What it finds with confidence tells only whether an example touches a neighbor. A network
    that learns from all of its own finds drifts.
    """

    def __init__(self, tiles: list[LabelledImage], held_out: HeldOut) -> None:
        self._tiles, self._held_out = tiles, held_out
        totals = accumulate((tile.seeds.size for tile in tiles), initial=0)
        self._watched = [t for t, total in zip(tiles, totals, strict=False) if total < _WATCHED]
        self._neighbors: dict[LabelledImage, Array] = {}
        self._planes: dict[LabelledImage, list[TrainingPlane]] = {}

    def look(self, model: Model, tick: Callable[[], None]) -> Validation | None:
        """Run the model on the tiles, note what it finds, and score it on the held-out examples."""
        found = []
        for tile in self._watched:
            prediction = tile.image.prediction(model)
            if model.trained_for_objects:
                pieces, tally = segment_tile(prediction, tile.window, None, tick)
                (ids,) = stitch({tile.window: tally}, min_pixels(prediction)).lookups.values()
                labels, sure = ids[pieces], tally.belief > _SURE * tally.sizes
                around = (_AROUND * radii_of(prediction)).astype(int) + 1
                confluent = ndimage.uniform_filter(np.float32(pieces > 0), around) > _CONFLUENT
                self._note(tile, pieces * (confluent | (sure & (ids > 0))[pieces]))
            else:
                labels = model.id_array[prediction.tile(tile.window, None, tick).classes]
            found.append((tile, labels))
        if model.trained_for_objects:
            return self._held_out.objects_score(found)
        return self._held_out.classes_score(found)

    def planes(self, model: Model, tick: Callable[[], None]) -> list[TrainingPlane]:
        """All the planes. Those of a tile are made anew only if its neighbors have changed."""
        due = [tile for tile in self._tiles if tile not in self._planes]
        counts = output_counts(due, model) if due and not model.trained_for_objects else None
        for tile in due:
            tick()
            if counts is None:
                own = object_planes(tile, model, self._held_out, self._neighbors.get(tile))
            else:
                own = class_planes(tile, model, self._held_out, counts)
            self._planes[tile] = list(own)
        return [plane for tile in self._tiles for plane in self._planes[tile]]

    def _note(self, tile: LabelledImage, labels: Array) -> None:
        """Keep the found objects that lie mostly on unlabelled pixels."""
        known = (tile.numbered[0] > 0) | tile.background
        if not known.all():
            sizes = np.bincount(labels.ravel())
            others = np.bincount(labels[known], minlength=len(sizes)) < sizes / 2
            self._neighbors[tile] = others[labels] & (labels > 0)
            self._planes.pop(tile, None)
