"""The Gallery dock's logic: the present objects by class, with the least certain first."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from napari.components import ViewerModel

from napari_egsis.core.arrays import Array
from napari_egsis.engine.pretrained.networks import DINOV2
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.plugin.gallery.crops import Crops
from napari_egsis.plugin.jobs.controller import Controller, events_of
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers import canvas
from napari_egsis.plugin.layers.notes import notes
from napari_egsis.plugin.workspace.session import session_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.classes import Class, completed
from napari_egsis.project.edits.objects import set_class
from napari_egsis.project.edits.options import set_options
from napari_egsis.project.options import SetOptions
from napari_egsis.workflows.exports.masks import box_of
from napari_egsis.workflows.exports.measurement import Measurement

SHOWN = 60
"""So many objects of each class are shown."""
_LOOK = ("visible", "contrast_limits", "colormap")
_NOTHING = "There are no objects yet. Find or keep some in the Segment dock."


class Card(NamedTuple):
    id: int
    picture: Array
    probability: float | None
    is_example: bool


class Shelf(NamedTuple):
    """The objects of one class."""

    entry: Class
    total: int
    cards: list[Card]


class GalleryController(Controller):
    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        self.session = session_of(viewer, scheduler)
        self.workspace = self.session.workspace
        super().__init__(self.workspace.viewer, scheduler)
        self.shelves: list[Shelf] = []
        self._crops: tuple[Any, Crops] | None = None
        self._asked: tuple[Any, ...] | None = None
        self._shown: tuple[str, Crops] | None = None
        """The id of the annotation that the shelves are of, and their pictures."""
        self._in_sight, self._due = True, self._debounced(self._follow)
        self.runner.failed.connect(self.problems.refuse)
        self.workspace.changed.connect(self._due.trigger)
        self.session.classifying.changed.connect(self._due.trigger)
        self._follow()

    @property
    def busy(self) -> bool:
        return super().busy or self.session.classifying.runner.busy

    @property
    def options(self) -> SetOptions:
        return self.workspace.project.definitions.of(self.workspace.choices.set_name)

    @property
    def classes(self) -> list[Class]:
        used = self.workspace.choices.objects.shown_classes.values()
        return [x for x in completed(self.workspace.project.classes, used) if x.id != BACKGROUND]

    @property
    def dinov2(self) -> Weights:
        return Weights(DINOV2, self.workspace.choices.settings.model)

    def set_options(self, **changes: Any) -> None:
        self.workspace.edit(partial(set_options, **changes), self.workspace.choices.set_name)

    def set_in_sight(self, in_sight: bool) -> None:
        self._in_sight = in_sight
        self._due.trigger()

    def set_class(self, number: int, class_id: int) -> None:
        """Make an object an example of a class, which may be the one that it has."""
        self.workspace.sync(everything=True)
        own = set_class(self._present(), [number], class_id)
        self.workspace.change(f"setting the class of object {number}", own)

    def go_to(self, number: int) -> None:
        own, layer = self._present(), self.workspace.needed()[2].get("kept")
        assert self._shown
        measurement, row = self._shown[1].measurement, self._shown[1].rows.loc[[number]]
        staying = measurement.axis("C") if "C" in measurement.geometry.names else None
        if layer:
            canvas.go_to(self.viewer, layer, box_of(measurement, row, own.grid.shape), staying)

    def halt(self) -> None:
        super().halt()
        self.workspace.changed.disconnect(self._due.trigger)
        self.session.classifying.changed.disconnect(self._due.trigger)

    def _present(self) -> Annotation:
        present = self.workspace.present
        if not (present and self._shown and self._shown[0] == present.id):
            raise InputError("The gallery is not of this image yet. Wait for it, and choose again.")
        return present

    def _follow(self) -> None:
        present, found = self.workspace.present, self.session.classifying.classes
        layers = [layer for layer in self.viewer.layers if "channel" in notes(layer)]
        layers.sort(key=lambda layer: notes(layer)["channel"])
        self._due.watch(self._list_events() + events_of(layers, _LOOK))
        looks = tuple((*x.contrast_limits, *x.colormap.colors[-1][:3] * x.visible) for x in layers)
        if not self._in_sight:
            return
        if not (present and present.objects) or self.session.storage.missing:
            self.runner.cancel()
            self._asked, self._shown, self.shelves = None, None, []
            self.say(_NOTHING)
        elif (asked := (present, present.objects, id(found), self.classes, looks)) != self._asked:
            self._asked, own = asked, Measurement.of(present, self.workspace.project.snapshot())
            key = own.image, own.image.revision, own.grid, present.objects.labels, looks
            if not self._crops or self._crops[0] != key:
                self._crops = (
                    key,
                    Crops(replace(own, labels=present.objects.labels.read, regions=False), looks),
                )
            job = partial(_shelves, present, self._crops[1], self.classes, found)
            self.runner.cancel()
            self.runner.submit(job, partial(self._show, present.id, self._crops[1]))
        else:
            self._tell()
        self.changed.emit()

    def _show(self, key: str, crops: Crops, shelves: list[Shelf]) -> None:
        self._shown, self.shelves = (key, crops), shelves
        self._tell()
        self.changed.emit()

    def _tell(self) -> None:
        ranked = "probability" in self.session.classifying.classes
        usual = "Least certain first. " * ranked + "Click to correct."
        self.say(self.session.classifying.remark or usual)


def _shelves(
    annotation: Annotation,
    crops: Crops,
    classes: list[Class],
    found: pd.DataFrame,
    progress: Progress,
) -> list[Shelf]:
    objects, ids, shelves = annotation.objects, crops.rows.index, []
    certainty = found.get("probability", pd.Series(dtype=float)).reindex(ids)
    examples = ids.isin(list(objects.examples))
    labels = ids.map(objects.shown_classes)[
        order := (certainty.fillna(1) + examples).argsort(kind="stable")
    ]

    def card(number: int) -> Card:
        progress("Cropping the objects", 0.0)
        share = None if pd.isna(certainty[number]) else float(certainty[number])
        return Card(number, crops.of(number), share, number in objects.examples)

    for entry in classes:
        if own := ids[order][labels == entry.id].tolist():
            shelves.append(Shelf(entry, len(own), list(map(card, own[:SHOWN]))))
    return shelves
