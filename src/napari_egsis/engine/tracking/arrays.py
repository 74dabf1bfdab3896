"""Track and link objects in whole arrays, whose first axes are the frames."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.channels import with_channels
from napari_egsis.engine.image.layout import as_arraylike, check_size, layout_for
from napari_egsis.engine.seeded.evidence.box_outlines import filled_box
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.engine.tracking.following import Follower, FrameResult, Marked, Place
from napari_egsis.engine.tracking.identities import identify
from napari_egsis.engine.tracking.marks import background_of
from napari_egsis.engine.tracking.numbering import numbered
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings


def follow(
    image: Any,
    marks: Mapping[Place, Marked],
    settings: Settings,
    channel_axis: int | None,
    spacing: Sequence[float] | None,
) -> Iterator[FrameResult]:
    """Track the marked objects, and yield each frame's result.

    `channel_axis` is an axis of the whole `image`, while `spacing` has the axes of one frame.
    """
    leading, ndim = len(next(iter(marks))), len(image.shape)
    if channel_axis is not None:
        if not -ndim <= channel_axis < ndim:
            raise InputError(
                f"channel_axis {channel_axis} is not an axis of an image of shape {image.shape}."
            )
        channel_axis %= ndim
    if ndim < leading + 2 or 0 in image.shape:
        raise InputError(
            f"An image of shape {image.shape} is no time series: it needs a first axis of frames, "
            "and then two or three of space."
        )
    _check_frames(tuple(image.shape), leading, next(iter(marks.values())), channel_axis)
    if channel_axis is not None:
        if channel_axis < leading:
            image, channel_axis = np.moveaxis(image, channel_axis, leading), leading
        channel_axis -= leading
    (layout,) = {
        layout_for(image[place], own.seeds, own.box, channel_axis, spacing)
        for place, own in marks.items()
    }

    def frame(place: Place) -> Array:
        return with_channels(np.asarray(image[place]), layout.channel_axis, settings.channels)

    def read(place: Place) -> Array:
        axis = layout.channel_axis
        return frame(place)[None] if axis is None else np.moveaxis(frame(place), axis, 0)

    def solve(place: Place, seeds: Array, box: Array | None) -> Array:
        return Prepared(frame(place), layout, settings).solve(seeds, box).labels

    return Follower(image.shape[:leading], read, solve, spacing, settings).follow(marks)


def track(
    film: Any,
    seeds: Any,
    box: Any,
    settings: Settings,
    channel_axis: int | None,
    spacing: Sequence[float] | None,
) -> Array:
    """Track the marked objects, and return a label image with one id for each track."""
    if settings.method == "thesis":
        raise InputError("The thesis method follows no objects. Use the default method.")
    first = channel_axis in (0, -len(film.shape))
    length = film.shape[first] if len(film.shape) > first else 0
    _check_size(tuple(film.shape), box if seeds is None else seeds, channel_axis)
    marks = _marks_by_frame(seeds, box, length)
    return _objects_of(follow(film, marks, settings, channel_axis, spacing), marks, settings)


def _check_size(shape: tuple[int, ...], marks: Any, channel_axis: int | None) -> None:
    """Refuse a time-lapse that is too large, without reading its pixels.

    Without `channel_axis`, a last axis that the marks lack is read as channels.
    """
    if channel_axis is None:
        by_frame = isinstance(marks, Mapping)
        own = next(iter(marks.values()), None) if by_frame else marks
        lacks = len(as_arraylike(own).shape) + by_frame < len(shape)
        channel_axis = -1 if lacks else len(shape)
    channels = shape[channel_axis] if -len(shape) <= channel_axis < len(shape) else 1
    check_size("The time-lapse", math.prod(shape) // max(channels, 1), channels)


def _marks_by_frame(seeds: Any, box: Any, length: int) -> dict[Place, Marked]:
    """Collect each frame's seeds and box, from arrays of all frames or mappings by frame index."""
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
    marks: dict[Place, Marked] = {(time,): Marked(own) for time, own in strokes.items()}
    for time, own in boxes.items():
        inside, painted = filled_box(own, strokes.get(time, blank))
        marks[time,] = Marked(painted, inside)
    return marks


def _by_frame(marks: Any, name: str, length: int) -> dict[int, Array]:
    if marks is None:
        return {}
    if not isinstance(marks, Mapping):
        marks = as_arraylike(marks)
        if len(marks.shape) < 3 or marks.shape[0] != length:
            raise InputError(
                f"{name} must have the time-lapse's {length} frames, and the shape {marks.shape} "
                "does not. Give one frame's marks under its index, as in {0: strokes}."
            )
        marks = dict(enumerate(marks))
    found = {}
    for time, own in marks.items():
        if not (isinstance(time, int | np.integer) and -length <= time < length):
            raise InputError(
                f"The time-lapse has the frames 0 to {length - 1}, and no frame {time!r}."
            )
        if (own := whole_numbers(np.asarray(own), name, "Leave 0 where nothing is marked.")).any():
            found[int(time) % length] = own
    return found


def _objects_of(
    steps: Iterator[FrameResult], marks: Mapping[Place, Marked], settings: Settings
) -> Array:
    """Give each object and region an id, and the background 0.

    The first object of each class has the class's id, and further ones have ids above all those.
    """
    last = {step.place: step for step in steps}
    background = background_of(next(iter(last.values())).labels)
    frames = [last[place] for place in sorted(last)]
    labels = np.array([step.labels * (step.labels != background) for step in frames])
    tracks = numbered([(step.objects, step.divisions) for step in frames], labels.shape[1:])
    seeds = {place[0]: own.seeds for place, own in marks.items()}
    found = identify(labels, tracks, seeds, local=settings.reach == "local")
    objects, kinds = found.labels, found.classes[1:].tolist()
    ids, used, spare = [0], set[int](), max([background, *kinds])
    for kind in kinds:
        ids.append((spare := spare + 1) if kind in used else kind)
        used.add(kind)
    return np.array(ids, np.result_type(np.uint32, np.min_scalar_type(spare)))[objects]


def _check_frames(shape: tuple[int, ...], leading: int, marked: Marked, axis: int | None) -> None:
    """Refuse marks whose shape is not a frame's. Without `axis`, the last axis may be channels."""
    space = np.shape(marked.seeds)

    def frame_without(gone: int | None) -> tuple[int, ...]:
        return tuple(n for a, n in enumerate(shape) if a != gone)[leading:]

    if space in map(frame_without, (None, len(shape) - 1) if axis is None else (axis,)):
        return
    fitting = [a for a in range(leading, len(shape)) if frame_without(a) == space]
    remedy = "They must cover the same pixels."
    if fitting:
        remedy = (
            f"If its frames come first and axis {fitting[0]} is channels, set the channel axis to "
            f"{fitting[0]}."
        )
    raise InputError(
        f"The shape of a frame's marks is {space}, but the time-lapse of shape {shape} has frames "
        f"of shape {frame_without(axis)}. {remedy}"
    )
