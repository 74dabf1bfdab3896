"""Link the objects in a whole array, whose first axis is time."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import Detections
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.engine.lineage.linking import link_frames
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.errors import InputError


def link(objects: Any, spacing: Sequence[float] | None) -> Array:
    """The same pixels, with an id for each track."""
    check_series(objects)
    check_size("The time-lapse", math.prod(objects.shape))
    linked = np.empty(objects.shape, np.uint32)
    for time, found in enumerate(link_frames(detections_in(objects), spacing)):
        linked[time] = found.labels
    return linked


def check_series(objects: Any) -> None:
    if len(objects.shape) not in (3, 4) or 0 in objects.shape:
        raise InputError(
            f"Objects of shape {objects.shape} are no time series: they need a first axis of "
            "frames, and then two or three of space."
        )


def detections_in(objects: Any) -> Iterator[tuple[int, Detections]]:
    """Each frame's objects, for `link_frames`. In a binary mask, each connected piece is one."""
    refuse_classes(objects, "the time-lapse")
    remedy = "Give 0 for the background, and an id for each object."

    def frames() -> Iterator[Array]:
        return (
            whole_numbers(np.asarray(objects[n]), "The objects", remedy)
            for n in range(objects.shape[0])
        )

    values = set[int]()
    for frame in frames():
        values.update(np.unique(frame[frame > 0]).tolist())
        if len(values) > 1:
            break
    for frame in frames():
        yield 0, Detections.of(frame if len(values) > 1 else label(frame > 0, connectivity=1))
