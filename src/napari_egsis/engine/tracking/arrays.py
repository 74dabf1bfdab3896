"""Following and linking for whole arrays, whose leading axes count the frames."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import whole_numbers
from napari_egsis.engine.image.layout import as_arraylike, check_size, layout_for
from napari_egsis.engine.prepared import Prepared
from napari_egsis.engine.tracking.following import Follower, Marked, Place, Step
from napari_egsis.engine.tracking.linking import Linker
from napari_egsis.engine.tracking.marks import background_of
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings


def follow(
    image: Any,
    marks: Mapping[Place, Marked],
    settings: Settings,
    channel_axis: int | None,
    spacing: Sequence[float] | None,
) -> Iterator[Step]:
    """`channel_axis` counts the axes of the whole `image`, and `spacing` those of one frame."""
    leading, ndim = len(next(iter(marks))), len(image.shape)
    if channel_axis is not None:
        if not -ndim <= channel_axis < ndim:
            raise InputError(
                f"channel_axis {channel_axis} is not an axis of an image of shape {image.shape}."
            )
        if (channel_axis := channel_axis % ndim) < leading:
            image, channel_axis = np.moveaxis(image, channel_axis, leading), leading
        channel_axis -= leading
    if ndim < leading + 2 or 0 in image.shape:
        raise InputError(
            f"An image of shape {image.shape} is no time series: it needs a first axis of frames, "
            "and then two or three of space."
        )
    (layout,) = {
        layout_for(image[place], own.seeds, own.box, channel_axis, spacing)
        for place, own in marks.items()
    }

    def read(place: Place) -> Array:
        pixels, axis = np.asarray(image[place]), layout.channel_axis
        return pixels[None] if axis is None else np.moveaxis(pixels, axis, 0)

    def solve(place: Place, seeds: Array, box: Array | None) -> Array:
        return Prepared(image[place], layout, settings).solve(seeds, box).labels

    return Follower(image.shape[:leading], read, solve, spacing, settings).follow(marks)


def track(
    film: Any,
    seeds: Any,
    box: Any,
    settings: Settings,
    channel_axis: int | None,
    spacing: Sequence[float] | None,
) -> Array:
    """The marked objects under their ids."""
    if settings.method == "thesis":
        raise InputError("The thesis method follows no objects. Use the default method.")
    first = channel_axis in (0, -len(film.shape))
    length = film.shape[first] if len(film.shape) > first else 0
    marks = _marks_by_frame(seeds, box, length)
    return _objects_of(follow(film, marks, settings, channel_axis, spacing), length)


def _marks_by_frame(seeds: Any, box: Any, length: int) -> dict[Place, Marked]:
    """Each of the two has all frames, or is a mapping from a frame's index to its own."""
    strokes = _by_frame(seeds, "The seeds", length)
    boxes = _by_frame(box, "The box", length)
    if not (strokes or boxes):
        raise InputError(
            "No frame has marks. On one of them, paint 1 on the background, and 2 or an id of its "
            "own in each object."
        )
    if len(shapes := {one.shape for one in (*strokes.values(), *boxes.values())}) > 1:
        raise InputError(f"The frames' marks have different shapes: {sorted(shapes)}.")
    blank = np.zeros(shapes.pop(), np.uint8)
    return {
        (time,): Marked(strokes.get(time, blank), boxes[time] > 0 if time in boxes else None)
        for time in strokes | boxes
    }


def _by_frame(marks: Any, name: str, length: int) -> dict[int, Array]:
    if marks is None:
        return {}
    if not isinstance(marks, Mapping):
        marks = as_arraylike(marks)
        if len(marks.shape) < 3 or marks.shape[0] != length:
            raise InputError(
                f"{name} must have the film's {length} frames, and the shape {marks.shape} does "
                "not. Give one frame's marks under its index, as in {0: strokes}."
            )
        marks = dict(enumerate(marks))
    found = {}
    for time, own in marks.items():
        if not (isinstance(time, int | np.integer) and -length <= time < length):
            raise InputError(f"The film has the frames 0 to {length - 1}, and no frame {time!r}.")
        if (own := whole_numbers(np.asarray(own), name, "Leave 0 where nothing is marked.")).any():
            found[int(time) % length] = own
    return found


def _objects_of(steps: Iterator[Step], length: int) -> Array:
    """An id per object and region, and 0 for the background.

    The first object of each class has the class's id, and further ones have ids above all those.
    """
    last = {step.place[0]: step for step in steps}
    kinds = {int(kind) for step in last.values() for kind in np.unique(step.labels)}
    background = background_of(next(iter(last.values())).labels)
    names = sorted({name for step in last.values() for name in step.objects})
    ids, used, spare = {}, set[int](), max(kinds)
    for name in names:
        ids[name] = (spare := spare + 1) if name[0] in used else name[0]
        used.add(name[0])
    shape = last[0].labels.shape
    objects = np.empty((length, *shape), np.result_type(np.uint32, np.min_scalar_type(spare)))
    for time, step in last.items():
        objects[time] = step.labels
        for name, own in step.objects.items():
            box = own.window.slices
            objects[time][box][own.mask & (step.labels[box] == name[0])] = ids[name]
        objects[time][step.labels == background] = 0
    return objects


def link(objects: Any, spacing: Sequence[float] | None) -> Array:
    """`objects` has any ids in each frame."""
    if len(objects.shape) not in (3, 4) or 0 in objects.shape:
        raise InputError(
            f"Objects of shape {objects.shape} are no time series: they need a first axis of "
            "frames, and then two or three of space."
        )
    check_size("A frame", int(np.prod(objects.shape[1:])))
    linker, linked = Linker(spacing), np.empty(objects.shape, np.uint32)
    for time in range(len(linked)):
        remedy = "Give 0 for the background, and an id for each object."
        frame = whole_numbers(np.asarray(objects[time]), "The objects", remedy)
        ids = np.union1d(frame[frame > 0], np.zeros(1, frame.dtype))
        linked[time] = linker.link(ids.searchsorted(frame))
    return linked
