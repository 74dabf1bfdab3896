"""The proofreading tools of a time-lapse: links, divisions, and deleting a track or a detection."""

from collections.abc import Callable, Collection

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import Pixel, dividing
from napari_egsis.core.window import Window
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits import lineage
from napari_egsis.project.edits.objects import delete, with_objects
from napari_egsis.project.edits.tracks import Detection
from napari_egsis.project.series import time_axis
from napari_egsis.workflows.proofreading.gestures import Corrected, Correction


def detection_at(annotation: Annotation, pixel: Pixel) -> Detection:
    """The object at a pixel of the labels. Its frame counts from the image's first."""
    axis, corner = frame_axis(annotation), np.add(annotation.grid.corner, pixel)
    inside = all(0 <= p < n for p, n in zip(pixel, annotation.grid.shape, strict=True))
    if not (
        number := inside and annotation.objects.labels.read(Window.of(corner, corner + 1)).item()
    ):
        raise InputError("There is no object here. Choose a place inside one.")
    return Detection(number, int(corner[axis]))


def pixels_of(annotation: Annotation, pixel: Pixel) -> Array:
    """The (count, axis) pixels that the object at a pixel has in that frame."""
    grid, axis = annotation.grid, frame_axis(annotation)
    start, stop = np.zeros(len(pixel), int), np.array(grid.shape)
    start[axis], stop[axis] = pixel[axis], pixel[axis] + 1
    labels = annotation.objects.labels.read(Window.of(start, stop).moved(grid.corner))
    return np.asarray(np.argwhere(labels == labels[*(pixel - start)]) + start)


def frame_axis(annotation: Annotation) -> int:
    """The axis of time among those of the labels."""
    if (time := time_axis(annotation)) is None:
        raise InputError("Only the objects of a time-lapse have tracks.")
    return annotation.grid.axes.index(time)


def deleted_in_frame(annotation: Annotation, ids: Collection[int], frame: int) -> Annotation:
    """Delete objects from one frame of the labels, as a click with Delete does."""
    labels = annotation.objects.labels.read()
    frames = np.moveaxis(labels, frame_axis(annotation), 0)
    if not (isinstance(frame, int | np.integer) and 0 <= frame < len(frames)):
        raise InputError(f"The frame must be a whole number from 0 to {len(frames) - 1}.")
    if absent := set(ids) - (set(np.unique(frames[frame]).tolist()) - {0}):
        raise InputError(f"Frame {frame} has no object {min(absent)}.")
    frames[frame][np.isin(frames[frame], np.array(list(ids), labels.dtype))] = 0
    return with_objects(annotation, labels)


def _linked(before: Annotation, *pixels: Pixel) -> Corrected:
    first, last = sorted((detection_at(before, p) for p in pixels), key=lambda one: one.frame)
    after = lineage.connect(before, *pixels)
    if first.id == last.id:
        news = f"Confirmed track {first.id} up to frame {last.frame}."
        return Corrected(after, f"confirming track {first.id}", news, [])
    news = f"Track {first.id} now goes on in frame {last.frame} with what was track {last.id}."
    step = f"linking tracks {first.id} and {last.id}"
    return Corrected(after, step, news + _besides(before, after, pixels), [])


def _broken(before: Annotation, pixel: Pixel) -> Corrected:
    own, after = detection_at(before, pixel), lineage.disconnect(before, pixel)
    if (new := detection_at(after, pixel).id) == own.id:
        mother = before.objects.predecessors[own.id]
        news = f"Track {own.id} no longer comes from track {mother}, which does not divide now."
    else:
        news = f"Track {own.id} now ends before frame {own.frame}, where track {new} begins."
    return Corrected(after, f"breaking a link of track {own.id}", news, [])


def _divided(before: Annotation, *pixels: Pixel) -> Corrected:
    after = lineage.mark_division(before, *pixels)
    mother, first, second = (detection_at(after, pixel) for pixel in pixels)
    news = f"Track {mother.id} divides into {first.id} and {second.id} after frame {mother.frame}."
    step = f"the division of track {mother.id}"
    return Corrected(after, step, news + _besides(before, after, pixels), [])


def _undivided(before: Annotation, pixel: Pixel) -> Corrected:
    after = lineage.unmark_division(before, pixel)
    old, new = before.objects, after.objects
    mother = next(one for n, one in old.predecessors.items() if n not in new.labels.ids)
    sisters = {n for n, one in old.predecessors.items() if one == mother} & new.labels.ids
    news = f"Track {mother} goes on without a division." + "".join(
        f" The other daughter is track {n}, without a mother."
        for n in sorted(sisters | (new.labels.ids - old.labels.ids))
    )
    return Corrected(after, f"unmarking the division of track {mother}", news, [])


def _deleted(before: Annotation, pixel: Pixel) -> Corrected:
    after = delete(before, [number := detection_at(before, pixel).id])
    news = f"Deleted track {number} in all its frames.{_besides(before, after, ())}"
    return Corrected(after, f"deleting track {number}", news, [number])


def _besides(before: Annotation, after: Annotation, pixels: Collection[Pixel]) -> str:
    """Say what an edit did to tracks that the user did not click on."""
    old, new = before.objects, after.objects
    cut = new.labels.ids - old.labels.ids - {detection_at(after, pixel).id for pixel in pixels}
    parts = "".join(f" The part that was cut off is track {n}." for n in sorted(cut))
    return parts + divisions_lost(before, after)


def divisions_lost(before: Annotation, after: Annotation) -> str:
    """A sentence for each division that an edit has undone."""
    old, new = before.objects.predecessors, after.objects.predecessors
    kept = {old[n] for n in old.keys() & new.keys()} | dividing(new)
    return "".join(f" The division of track {n} is gone." for n in sorted(dividing(old) - kept))


TOOLS: dict[Correction, Callable[..., Corrected]] = {
    "link": _linked,
    "break": _broken,
    "divide": _divided,
    "undivide": _undivided,
    "delete track": _deleted,
}
"""Each takes the annotation and the pixels that were clicked."""
