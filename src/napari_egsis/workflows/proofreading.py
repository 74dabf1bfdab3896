"""Work out a click or a stroke of proofreading as an edit, and find the likeliest errors."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.image.layout import find_layout
from napari_egsis.engine.instances.inputs import radii_of
from napari_egsis.engine.instances.proofreading.corrections import (
    Change,
    Proofreader,
    delete,
    merge,
)
from napari_egsis.engine.instances.proofreading.refining import Solve, core_of_box, refined
from napari_egsis.engine.instances.proofreading.suspects import SuspectedError
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.frames import classifier_image, domain_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.linking import time_axis
from napari_egsis.project.edits.objects import accept, repainted, set_class, with_objects
from napari_egsis.project.edits.training import TRAINED, completed
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.marks import key_of
from napari_egsis.settings import Settings

Correction = Literal[
    "add", "delete", "merge", "split", "refine", "set class", "accept", "complete", "box"
]
"""A `box` marks an example, in the jobs whose results no box bounds."""

_NO_IMAGE = "This tool needs the image, and its file is missing."


@dataclass(frozen=True, eq=False)
class Gesture:
    tool: Correction
    pixels: Array
    """The gesture's pixels as (axis, count), in the annotation's labels."""
    clicked: bool
    """Whether the pixels were clicked one by one."""
    kind: int
    """The chosen class. To refine with the background is to remove from the object."""
    selected: int = 0
    """The object to refine, if the gesture does not begin on one."""


@dataclass(frozen=True)
class Target:
    """The plane or volume that is proofread."""

    annotation: Annotation
    part: Grid
    image: LazyImage | None
    """The image, or None if its file is missing."""

    @property
    def axes(self) -> list[int]:
        """The target's axes, among those of the annotation's labels."""
        return [self.part.axes.index(a) for a in self.part.space]

    def view(self, labels: Array) -> Array:
        """The target's view of the annotation's labels, as (z, y, x)."""
        index = self.annotation.grid.index(self.part)
        own = labels[tuple(s if a in self.axes else s.start for a, s in enumerate(index))]
        return own if own.ndim == 3 else own[None]

    def places(self, pixels: Array) -> Array:
        """Convert the annotation's (axis, count) pixels to the target's (3, count) places."""
        return np.pad(pixels[self.axes], ((3 - len(self.axes), 0), (0, 0)))

    def pixels(self, places: Array) -> Array:
        """Convert the target's (3, count) places to the annotation's (axis, count) pixels."""
        corner = [[span.start] for span in self.annotation.grid.index(self.part)]
        pixels = np.repeat(corner, places.shape[1], axis=1)
        pixels[self.axes] = places[-len(self.axes) :]
        return pixels

    def solver(self, window: Window, progress: Progress) -> Solve:
        """The seeded engine on a window of one plane of the target, with its default settings."""
        if not (image := self.image):
            raise InputError(_NO_IMAGE)
        spans, axes = list(self.part.window), self.part.space
        starts, stops = window.starts[-len(axes) :], window.stops[-len(axes) :]
        for a, start, stop in zip(axes, starts, stops, strict=True):
            spans[a] = spans[a][0] + start, spans[a][0] + stop
        crop = replace(self.part, window=tuple(spans))
        if len(axes) == 3:
            held = axes[window.shape.index(1)]
            crop = crop.at({held: spans[held][0]})
        pixels = image.read(crop, self.annotation.settings.channels)
        layout = find_layout(pixels, 0, image.spacing(crop), None)

        def solve(seeds: Array | None, box: Array | None) -> Array:
            found = Prepared(pixels, layout, Settings(), progress).solve(seeds, box, progress)
            return found.labels.reshape(crop.space_shape)

        return solve

    def pixel(self, place: tuple[int, ...]) -> Array:
        return self.pixels(np.transpose([place]))[:, 0]

    def name_of(self, label: int, place: tuple[int, ...] = ()) -> Hashable:
        """A key for an object or an empty place, which stays as the annotation's window moves."""
        spot = label or tuple(self.pixel(place) + self.annotation.grid.corner)
        return self.annotation.id, key_of(self.part), spot


@dataclass(frozen=True)
class Corrected:
    annotation: Annotation
    step: str
    news: str
    touched: list[int]
    outlines: Array | None = None
    """The (axis, count) pixels of the new objects' edges, since two parts may get like colors."""


@dataclass(frozen=True, eq=False)
class SuspectedErrors:
    left: list[SuspectedError]
    radii: Array
    """The radius of a typical object, along each axis of the annotation's labels."""


class Corrector:
    """Works out corrections, and caches what it has learned of the last target's objects."""

    def __init__(self, get_ready: Callable[..., None] = lambda *_, **__: None) -> None:
        """`get_ready` is called before the engine is needed, and told if that is for `objects`."""
        self._get_ready = get_ready
        self._reader: tuple[Hashable, Proofreader] | None = None
        self._suspects: tuple[Proofreader, list[SuspectedError]] | None = None

    def forget(self) -> None:
        self._reader = None

    def prepare(self, target: Target, progress: Progress) -> None:
        objects = target.view(target.annotation.objects.labels.read())
        if target.image and objects.any():
            self._proofreader(target, objects, progress)

    def correct(self, target: Target, gesture: Gesture, progress: Progress) -> Corrected:
        annotation = target.annotation
        everything = annotation.objects.labels.read(room=annotation.objects.next_id + 1)
        objects = target.view(everything)
        if gesture.tool == "set class":
            return _classified(target, objects, gesture)
        if gesture.tool == "accept":
            return _accepted(target, objects, gesture)
        if gesture.tool == "complete":
            return _completed(target, gesture)
        if gesture.tool in ("refine", "box"):
            self._get_ready(progress, objects=False)
            work_out = _refined if gesture.tool == "refine" else _boxed
            return work_out(target, everything, gesture, progress)
        change = self._change(target, objects, gesture, progress)
        change = _continued(change, target, everything)
        own = objects[change.window.slices]
        differs = own != change.labels
        was, now = (sorted({*np.unique(a[differs]).tolist()} - {0}) for a in (own, change.labels))
        own[...] = change.labels
        step, news = _described(gesture.tool, was, now)
        after = with_objects(annotation, everything, gesture.kind)
        if gesture.tool == "delete" and was[0] in after.objects.labels.ids:
            news = f"Deleted object {was[0]} here. It stays in the other frames."
        return Corrected(after, step, news, was + now, target.pixels(_outlines(change, was + now)))

    def suspected_errors(
        self, target: Target, seen: Collection[Hashable], progress: Progress
    ) -> SuspectedErrors:
        """The suspected errors that are not in `seen`, and that no correction has settled."""
        annotation = target.annotation
        objects = target.view(annotation.objects.labels.read())
        reader = self._proofreader(target, objects, progress)
        if not (seen and self._suspects and self._suspects[0] is reader):
            sizes = Settings(min_size=annotation.settings.min_size)
            model = reader.prediction.model.with_split_settings(sizes)
            found = Proofreader(replace(reader.prediction, model=model)).suspected_errors(
                objects, progress
            )
            self._suspects = reader, found
        rejected = target.view(annotation.objects.rejected.read())
        radii = np.ones(len(target.part.shape))
        radii[target.axes] = radii_of(reader.prediction)[-len(target.axes) :]
        taught = annotation.objects.accepted.ids if _trained_model(annotation) else frozenset()
        left = [
            suspect
            for suspect in self._suspects[1]
            if objects[suspect.place] == suspect.label
            and not rejected[suspect.place]
            and suspect.label not in taught
            and target.name_of(suspect.label, suspect.place) not in seen
        ]
        return SuspectedErrors(left, radii)

    def _change(
        self, target: Target, objects: Array, gesture: Gesture, progress: Progress
    ) -> Change:
        places, new_id = target.places(gesture.pixels), target.annotation.objects.next_id
        if gesture.tool == "delete":
            return delete(objects, places[:, 0])
        if gesture.tool == "merge":
            return merge(objects, places)
        reader = self._proofreader(target, objects, progress)
        progress("Correcting", 0.5)
        if gesture.tool == "add":
            return reader.add(objects, places[:, 0], new_id)
        return (reader.split if gesture.clicked else reader.cut)(objects, places, new_id)

    def _proofreader(self, target: Target, objects: Array, progress: Progress) -> Proofreader:
        """A proofreader that knows what the objects look like. It is fitted anew after each run."""
        annotation, part, image = target.annotation, target.part, target.image
        if not image:
            raise InputError(_NO_IMAGE)
        result = annotation.searching.result
        run = result.has_objects and result.solved.get(key_of(part))
        key = (
            annotation.id,
            part,
            image.revision,
            image.checksum(part),
            run,
            _trained_model(annotation),
        )
        if not (known := self._reader) or known[0] != key:
            self._get_ready(progress, objects=True)
            progress("Learning what the objects look like", 0.0)
            frame = image.frame(part, in_memory=True)
            if model := _trained_model(annotation):
                reader = Proofreader(classifier_image(frame, model.domain)[0].prediction(model))
            else:
                reader = Proofreader.of(classifier_image(frame, domain_of([frame]))[0], objects)
            known = self._reader = key, reader
        return known[1]


def _trained_model(annotation: Annotation) -> Model | None:
    """The model whose network finds the annotation's objects, and so knows them best."""
    own = annotation.searching
    in_use = own.job == TRAINED and own.classifier and own.classifier.trained_for_objects
    return own.classifier if in_use and not annotation.grid.level else None


def _classified(target: Target, objects: Array, gesture: Gesture) -> Corrected:
    ids = sorted(set(objects[*target.places(gesture.pixels)].tolist()) - {0})
    if not ids:
        raise InputError("There is no object here. Click on the object whose class is wrong.")
    after = set_class(target.annotation, ids, gesture.kind)
    which = f"object {ids[0]}" if len(ids) == 1 else f"{len(ids)} objects"
    return Corrected(after, f"setting the class of {which}", f"Set the class of {which}.", ids)


def accepted_outlines(target: Target) -> Array:
    """The (axis, count) pixels on the edges of the target's accepted objects."""
    accepted = target.annotation.objects.accepted
    labels = target.view(accepted.read())
    return target.pixels(_outlines(Change(Window.whole(labels.shape), labels), list(accepted.ids)))


def _accepted(target: Target, objects: Array, gesture: Gesture) -> Corrected:
    ids = sorted(set(objects[*target.places(gesture.pixels)].tolist()) - {0})
    if not ids:
        raise InputError("There is no object here. Click on one whose outline is right.")
    after = accept(target.annotation, ids)
    which = f"object {ids[0]}" if len(ids) == 1 else f"{len(ids)} objects"
    news = f"Accepted {which}. This image has {len(after.objects.accepted.ids):,} accepted."
    return Corrected(
        after, f"accepting {which}", news, ids, accepted_outlines(replace(target, annotation=after))
    )


def _completed(target: Target, gesture: Gesture) -> Corrected:
    low, high = np.sort(gesture.pixels[:, [0, -1]], axis=1).T
    if np.count_nonzero(high > low) < 2:
        raise InputError("Drag the box from one corner of the area to the opposite corner.")
    area = np.zeros(target.annotation.grid.shape, bool)
    area[*map(slice, low, high + 1)] = True
    after = replace(target, annotation=completed(target.annotation, area))
    news = "This area now counts as completely labelled."
    return Corrected(
        after.annotation, "marking an area as complete", news, [], accepted_outlines(after)
    )


def _refined(target: Target, everything: Array, gesture: Gesture, progress: Progress) -> Corrected:
    """Move an object's outline near a stroke, on that plane alone. No other object changes."""
    objects, places = target.view(everything), target.places(gesture.pixels)
    under = objects[*places].tolist()
    plane = _plane_of(places, objects.shape)
    known = [number for number in (under[0], gesture.selected, *under) if number]
    number = next((n for n in known if (objects[plane.slices] == n).any()), 0)
    if not number:
        raise InputError("Click on the object that you want to refine first.")
    inside = np.argwhere(objects[plane.slices] == number) + plane.starts
    window = _around(np.hstack([inside.T, places]), plane)
    own = objects[window.slices].squeeze(window.shape.index(1))
    stroke = np.zeros(window.shape, bool)
    stroke[*(places - np.c_[list(window.starts)])] = True
    solve, adding = target.solver(window, progress), gesture.kind != BACKGROUND
    mask = refined(own == number, stroke.reshape(own.shape), solve, adding=adding)
    before = own.copy()
    own[...] = np.where(np.isin(own, (0, number)), mask * own.dtype.type(number), own)
    changed = (own != before).any()
    news = f"Refined object {number}." if changed else f"Object {number} is ready to be refined."
    after = with_objects(target.annotation, everything)
    outlines = target.pixels(_outlines(Change(window, objects[window.slices]), [number]))
    return Corrected(after, f"refining object {number}", news, [number], outlines)


def _boxed(target: Target, everything: Array, gesture: Gesture, progress: Progress) -> Corrected:
    """Paint a stroke on the object in a box."""
    annotation, corners = target.annotation, target.places(gesture.pixels[:, [0, -1]])
    inner = Window.of(corners.min(axis=1), corners.max(axis=1) + 1)
    if sorted(inner.shape)[1] < 3:
        raise InputError("Drag the box from one corner of the object to the opposite corner.")
    window = _around(corners, _plane_of(corners, target.view(everything).shape))
    box = np.zeros(window.shape, bool)
    box[inner.within(window)] = True
    core = core_of_box(box.squeeze(window.shape.index(1)), target.solver(window, progress))
    strokes = annotation.strokes.read(room=gesture.kind)
    target.view(strokes)[window.slices][core.reshape(window.shape)] = gesture.kind
    after = repainted(annotation, replace(annotation, strokes=annotation.strokes.write(strokes)))
    return Corrected(after, "a box", "The object in the box is marked.", [])


def _plane_of(places: Array, shape: tuple[int, ...]) -> Window:
    """The plane that a gesture was drawn on. A click counts as lying on a slice."""
    flat = [a for a in range(3) if np.ptp(places[a]) == 0]
    if not flat:
        raise InputError("The points must lie on one slice.")
    starts, stops = [0, 0, 0], list(shape)
    starts[flat[0]], stops[flat[0]] = places[flat[0], 0], places[flat[0], 0] + 1
    return Window.of(starts, stops)


def _around(places: Array, plane: Window) -> Window:
    """The window of some places, with a margin of half its size, within a plane."""
    tight = Window.of(places.min(axis=1), places.max(axis=1) + 1)
    return tight.grown(max(tight.shape) // 2 + 4, plane.stops).common(plane) or tight


def _continued(change: Change, target: Target, everything: Array) -> Change:
    """Give a new object the id that an adjacent frame has there, if this frame lacks that id."""
    annotation, part = target.annotation, target.part
    time, new = time_axis(annotation), change.labels == annotation.objects.next_id
    if time is None or time in part.space or not new.any():
        return change
    for beside in (part.window[time][0] - 1, part.window[time][0] + 1):
        if beside in range(*annotation.grid.window[time]):
            other = replace(target, part=part.at({time: beside})).view(everything)
            ids, counts = np.unique(other[change.window.slices][new], return_counts=True)
            counts *= ~np.isin(ids, target.view(everything)) & (ids > 0)
            if 3 * counts.max() > new.sum():
                return replace(change, labels=np.where(new, ids[counts.argmax()], change.labels))
    return change


def _outlines(change: Change, ids: list[int]) -> Array:
    """The pixels on the edges of the objects `ids`, within each slice."""
    labels, margin = change.labels, ((0, 0), (1, 1), (1, 1))
    wide, edges = np.pad(labels, margin), np.zeros(labels.shape, bool)
    for beside in (wide[:, :-2, 1:-1], wide[:, 2:, 1:-1], wide[:, 1:-1, :-2], wide[:, 1:-1, 2:]):
        edges |= labels != beside
    edges &= np.isin(labels, np.array(ids, labels.dtype))
    return (np.argwhere(edges) + change.window.starts).T


def _described(tool: Correction, was: list[int], now: list[int]) -> tuple[str, str]:
    """The undo step's name and a message, given the changed pixels' ids before and after."""
    if not (was or now):
        raise InputError("That changed nothing. Try again a little beside it.")
    if tool == "add":
        return f"adding object {now[0]}", f"Added object {now[0]}."
    if tool == "delete":
        return f"deleting object {was[0]}", f"Deleted object {was[0]}."
    if tool == "merge":
        others = f"object {was[0]}" if len(was) == 1 else f"{len(was)} objects"
        return f"merging into object {now[0]}", f"Merged {others} into object {now[0]}."
    return f"splitting object {was[0]}", f"Split object {now[0]} off object {was[0]}."
