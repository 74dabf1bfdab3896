"""Give each round of training its planes, and score the network between the rounds."""

from collections.abc import Callable
from itertools import accumulate

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.instances.finding import find_objects
from napari_egsis.engine.network.trained import Validation
from napari_egsis.engine.training.held_out import HeldOut
from napari_egsis.engine.training.labels import LabelledImage
from napari_egsis.engine.training.samples import (
    TrainingPlane,
    class_planes,
    object_planes,
    output_marks,
)

_WATCHED = 2**22
"""The network is run on about this many pixels of the tiles between two rounds."""
_CLASH = 0.2
"""A found object is no example if more than this share of it lies on labelled pixels."""


class Teacher:
    """Makes each round's training planes, from the labels and from what the network has found.

    Objects that it finds with confidence become examples too. What it does not find stays unknown,
    so an unlabelled cell is never taught as background.
    """

    def __init__(self, tiles: list[LabelledImage], held_out: HeldOut) -> None:
        self._tiles, self._held_out = tiles, held_out
        totals = accumulate((tile.seeds.size for tile in tiles), initial=0)
        self._watched = [t for t, total in zip(tiles, totals, strict=False) if total < _WATCHED]
        self._guessed: dict[LabelledImage, Array] = {}
        self._planes: dict[LabelledImage, list[TrainingPlane]] = {}
        self.has_guesses = False

    def look(self, model: Model, tick: Callable[[], None]) -> Validation | None:
        """Run the model on the tiles, note what it finds, and score it on the held-out examples."""
        found = []
        for tile in self._watched:
            prediction = tile.image.prediction(model)
            if model.trained_for_objects:
                labels = find_objects(prediction, tile.window, None, lambda *_: tick()).labels
                self._note(tile, labels)
            else:
                labels = model.id_array[prediction.tile(tile.window, None, tick).classes]
            found.append((tile, labels))
        held_out, self.has_guesses = self._held_out, bool(model.trained_for_objects)
        return (held_out.objects_score if self.has_guesses else held_out.classes_score)(found)

    def planes(self, model: Model, tick: Callable[[], None]) -> list[TrainingPlane]:
        assert model.trained
        if not (self._planes or model.trained.finds_objects):
            marks = (output_marks(tile, model).ravel() for tile in self._tiles)
            counts = sum(
                np.bincount(own, minlength=model.trained.output_count + 1) for own in marks
            )
        for tile in self._tiles:
            tick()
            if tile in self._planes:
                continue
            if model.trained.finds_objects:
                own = object_planes(tile, model, self._held_out, self._guessed.get(tile))
            else:
                own = class_planes(tile, model, self._held_out, np.asarray(counts)[1:])
            self._planes[tile] = list(own)
        return [plane for tile in self._tiles for plane in self._planes[tile]]

    def _note(self, tile: LabelledImage, labels: Array) -> None:
        known = (tile.numbered[0] > 0) | tile.background
        if not known.all():
            sizes = np.bincount(labels.ravel())
            clashes = np.bincount(labels[known], minlength=len(sizes)) > _CLASH * sizes
            self._guessed[tile] = (labels * ~(clashes[labels] | known)).astype(np.int32)
            self._planes.pop(tile, None)
