"""The proofreading tools that need no model of the objects."""

from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.instances.proofreading.corrections import (
    Change,
)
from napari_egsis.engine.instances.proofreading.refining import core_of_box, refined
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.project.edits.objects import accept, repainted, set_class, with_objects
from napari_egsis.project.edits.training import completed
from napari_egsis.project.prompts import filled
from napari_egsis.workflows.proofreading.gestures import Corrected, Gesture, Target


def classified(target: Target, objects: Array, gesture: Gesture) -> Corrected:
    ids = sorted(set(objects[*target.places(gesture.pixels)].tolist()) - {0})
    if not ids:
        raise InputError("There is no object here. Click on the object whose class is wrong.")
    after = set_class(target.annotation, ids, gesture.kind)
    which = f"object {ids[0]}" if len(ids) == 1 else f"{len(ids)} objects"
    return Corrected(after, f"setting the class of {which}", f"Set the class of {which}.", ids)


def accepted_outlines(target: Target) -> Array:
    """The (axis, count) pixels on the edges of the target's accepted objects."""
    own = target.annotation.objects.accepted
    labels = target.view(own.read())
    return target.pixels(outlines_of(Change(Window.whole(labels.shape), labels), list(own.ids)))


def accepted(target: Target, objects: Array, gesture: Gesture) -> Corrected:
    ids = sorted(set(objects[*target.places(gesture.pixels)].tolist()) - {0})
    if not ids:
        raise InputError("There is no object here. Click on one whose outline is right.")
    after = accept(target.annotation, ids)
    which = f"object {ids[0]}" if len(ids) == 1 else f"{len(ids)} objects"
    news = f"Accepted {which}. This image has {len(after.objects.accepted.ids):,} accepted."
    return Corrected(
        after, f"accepting {which}", news, ids, accepted_outlines(replace(target, annotation=after))
    )


def marked_complete(target: Target, gesture: Gesture) -> Corrected:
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


def refined_near(
    target: Target, everything: Array, gesture: Gesture, progress: Progress
) -> Corrected:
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
    outlines = target.pixels(outlines_of(Change(window, objects[window.slices]), [number]))
    return Corrected(after, f"refining object {number}", news, [number], outlines)


def drawn(target: Target, everything: Array, gesture: Gesture) -> Corrected:
    """Make an object of all that a loop encloses on its plane, apart from other objects."""
    objects, places = target.view(everything), target.places(gesture.pixels)
    plane, number = _plane_of(places, objects.shape), target.annotation.objects.next_id
    flat = plane.shape.index(1)
    own = objects[plane.slices].squeeze(flat)
    inside = filled(np.delete(places, flat, axis=0).T, own.shape) & (own == 0)
    if not (np.count_nonzero(np.ptp(places, axis=1)) == 2 and inside.any()):
        raise InputError("Draw a loop around an area that has no object yet.")
    own[inside] = number
    after = with_objects(target.annotation, everything, gesture.kind)
    return Corrected(after, f"drawing object {number}", f"Drew object {number}.", [number])


def boxed(target: Target, everything: Array, gesture: Gesture, progress: Progress) -> Corrected:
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


def outlines_of(change: Change, ids: list[int]) -> Array:
    """The pixels on the edges of the objects `ids`, within each slice."""
    labels, margin = change.labels, ((0, 0), (1, 1), (1, 1))
    wide, edges = np.pad(labels, margin), np.zeros(labels.shape, bool)
    for beside in (wide[:, :-2, 1:-1], wide[:, 2:, 1:-1], wide[:, 1:-1, :-2], wide[:, 1:-1, 2:]):
        edges |= labels != beside
    edges &= np.isin(labels, np.array(ids, labels.dtype))
    return (np.argwhere(edges) + change.window.starts).T
