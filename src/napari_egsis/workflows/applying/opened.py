"""A task's image on a worker, which labels it tile by tile."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import Detections
from napari_egsis.core.window import Window, window_of
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.classifier.prediction import Painted, Prediction
from napari_egsis.engine.image.channels import chosen_channels
from napari_egsis.engine.instances.finding import min_pixels, segment_tile
from napari_egsis.engine.instances.inputs import surroundings
from napari_egsis.engine.instances.stitching import Pieces
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.io.access import reading
from napari_egsis.io.cases import assumed_axes
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.frames import (
    Frame,
    Place,
    classifier_image,
    frame_places,
)
from napari_egsis.io.source.matching import align_labels
from napari_egsis.io.trimaps import open_seeds
from napari_egsis.workflows.applying.inputs import InputFile
from napari_egsis.workflows.applying.task import Task
from napari_egsis.workflows.set_labels import SetLabels
from napari_egsis.workflows.steps.tiled import Tile, TileModel, as_marks, sized

Piece = tuple[Place, Window]
"""A tile of a frame."""
Tally = dict[str, Array]
"""A tile's data beside its labels: `warning`, and either `areas` and `doubt` or `Pieces`."""
_FAR = (16, 256, 256)
"""No object that is sought inside an area reaches so many pixels beyond it."""
_LARGEST_FRAME = 2**26
"""Frames with more pixels are not linked, since linking holds a whole frame's labels."""


class OpenedImage:
    """A task's image, ready for any of its tiles."""

    def __init__(self, task: Task) -> None:
        self.task, self.image = task, task.open()
        self.space = self.image.without_channels().arranged()
        self.places = frame_places(self.image, task.model.domain.ndim)
        self._last: tuple[Place, Any] | None = None
        """The frame that was labelled last, with its `Prediction` or its `ClassifierImage`."""
        with reading(task.image.path, "an image"):
            if self.image.levels[0].dtype.kind not in "buif":
                raise ValueError(f"it holds {self.image.levels[0].dtype}, and not real numbers")
            image, said = classifier_image(self._frame(self.places[0]), task.model.domain)
        self.assumptions = [*assumed_axes(self.image.squeezed()), *said]
        self._scene = task.model.domain.scene(image.pixels, image.spacing)
        self._tile = task.model.tile if isinstance(task.model, TileModel) else self._scene.tile
        self.linked = task.objects and not task.keeps_ids and self.space.length("T") > 1
        """Whether the objects keep their ids from frame to frame."""
        if self.linked and math.prod(self._scene.native_shape) > _LARGEST_FRAME:
            self.linked = False
            self.assumptions.append(
                f"Its frames have over {_LARGEST_FRAME:,} pixels, so no two share an id. To follow "
                "objects through time, crop it."
            )

    @property
    def chunks(self) -> tuple[int, ...]:
        """The chunks of the result's array, chosen so that no two tiles share one."""
        plane = np.minimum(self._tile, self._scene.native_shape)[1:].tolist()
        return (1,) * (len(self.space.shape) - 2) + tuple(plane)

    def pieces(self) -> Iterator[Piece]:
        whole = Window.whole(self._scene.native_shape)
        return ((place, tile) for place in self.places for tile in whole.tiles(self._tile))

    def index(self, piece: Piece) -> tuple[Any, ...]:
        """The index of a piece in the result's array."""
        place, window = piece
        return (*place, *window.slices[len(place) - len(self.space.shape) :])

    def label(self, piece: Piece) -> tuple[Array, Tally]:
        """Label a tile with class ids, or with object labels from 1. Also return its tally."""
        model = self.task.model
        if isinstance(model, TileModel):
            labels, tally = self._derived(model, *piece)
        else:
            labels, tally = self._classified(model, *piece)
        if self.task.inputs and not self.task.keeps_ids:
            (area,) = self._inputs_in(*piece).values()
            tally["inside"] = np.bincount(labels[area > 0], minlength=len(tally["sizes"]))
        return labels[0] if model.domain.ndim == 2 else labels, tally

    def _derived(self, model: TileModel, place: Place, window: Window) -> tuple[Array, Tally]:
        if self._last is None or self._last[0] != place:
            self._last = (
                place,
                sized(classifier_image(self._frame(place), model.domain)[0], model.domain),
            )
        image: ClassifierImage = self._last[1]

        def around(wide: Window) -> Tile:
            painted = self._painted(place, wide)
            seeds = painted[1] if painted else np.zeros(wide.shape, np.uint8)
            return Tile(image, wide, seeds, self._inputs_in(place, wide) if model.keeps_ids else {})

        skipped = Pieces.none(window.shape, 2) if self._is_outside(place, window) else None
        labels, pieces = skipped or model.label(image, window, around)
        tally = {"warning": np.array("")}
        if pieces:
            return labels, tally | vars(pieces) | {"least": np.array(0)}
        ids, sizes = np.unique(labels[labels > 0], return_counts=True)
        if ids.max(initial=0) >= np.iinfo(self.task.dtype).max:
            raise InputError(f"Its objects have ids up to {ids.max():,}, which are too large.")
        return labels, tally | {"ids": ids, "sizes": sizes}

    def _is_outside(self, place: Place, window: Window) -> bool:
        """Whether a tile lies far from where objects are sought, so that it needs no work."""
        if self.task.keeps_ids or not self.task.inputs:
            return False
        near = window.grown(_FAR, self._scene.native_shape)
        return not any(area.any() for area in self._inputs_in(place, near).values())

    def _inputs_in(self, place: Place, window: Window) -> dict[str, Array]:
        spans = [slice(i, i + 1) if isinstance(i, int) else i for i in self.index((place, window))]
        there, shape = window_of(tuple(spans)), self.space.shape
        return {n: one.read(there, shape).reshape(window.shape) for n, one in self._inputs.items()}

    @cached_property
    def _inputs(self) -> dict[str, SetLabels]:
        inputs = self.task.inputs.items()
        return {name: one.open() if isinstance(one, InputFile) else one for name, one in inputs}

    def _classified(self, model: Model, place: Place, window: Window) -> tuple[Array, Tally]:
        if self._last is None or self._last[0] != place:
            image, _ = classifier_image(self._frame(place), model.domain)
            scene = model.domain.scene(image.pixels, image.spacing)
            self._last = place, Prediction.of(model, scene)
        prediction = self._last[1]
        if self.task.objects:
            painted = self._painted(place, surroundings(prediction, window))
            if self._is_outside(place, window):
                labels, pieces = Pieces.none(window.shape, len(model.ids))
            else:
                labels, pieces = segment_tile(prediction, window, painted)
            tally = vars(pieces) | {"least": np.array(min_pixels(prediction))}
        else:
            painted = self._painted(place, prediction.surroundings(window, corrected=True))
            tile = prediction.tile(window, painted)
            areas = [np.count_nonzero(tile.classes == number) for number in range(len(model.ids))]
            labels = model.id_array[tile.classes]
            tally = {"areas": np.array(areas), "doubt": tile.doubt()}
        return labels, tally | {"warning": np.array(prediction.warning)}

    def detections(self, place: Place, labels: Array, classes: Array) -> Detections:
        """A whole frame's objects, with where the seeds mark objects and background."""
        painted = self._painted(place, Window.whole(self._scene.native_shape))
        marks = painted[1].reshape(labels.shape) if painted else np.zeros(labels.shape, np.uint8)
        return Detections(labels, classes, marks > 1, marks == 1)

    def brightness(self, place: Place) -> Array:
        """The mean of the channels that the model takes, in a whole frame."""
        image, _ = classifier_image(self._frame(place), self.task.model.domain)
        pixels = np.asarray(image.pixels[(slice(None),) * 4])
        return pixels.mean(axis=0).reshape(self.space.shape[len(place) :])

    def _painted(self, place: Place, near: Window) -> Painted | None:
        if self._seeds is None:
            return None
        with reading(self.task.seeds or "", "seeds"):
            seeds = np.asarray(self._seeds[self.index((place, near))]).reshape(near.shape)
            seeds = whole_numbers(seeds, "The seeds", "Paint the classifier's ids.")
            marks = self.task.model.marks if isinstance(self.task.model, Model) else as_marks
            return (near, marks(seeds)) if seeds.any() else None

    @cached_property
    def _seeds(self) -> Any:
        if not (path := self.task.seeds):
            return None
        if self.image.in_memory or (stored := open_source(path, None, "seeds")).in_memory:
            strokes = open_seeds(path, "auto", None)
            return align_labels(
                strokes, self.image, path.name, self.task.image.path.name, strokes=True
            )
        lazy = stored.arranged()
        check_same_shape(path.name, lazy.shape, self.task.image.path.name, self.space.shape)
        return lazy.levels[0]

    def _frame(self, place: Place) -> Frame:
        frame = Frame.of(self.image, len(self.space.shape) - len(place), place)
        if not (chosen := chosen_channels(self.task.channels, len(frame.pixels), frame.names)):
            return frame
        names = tuple(frame.names[number] for number in chosen) if frame.names else ()
        return replace(frame, pixels=frame.pixels[list(chosen)], channel_names=names, rgb=False)
