"""The links of an annotation that most need a look."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_egsis.core.objects import Detections, Pixel
from napari_egsis.engine.lineage.linking import rules_in, series_in
from napari_egsis.engine.lineage.suspects import Reason, suspects_in
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.marks import parts_of
from napari_egsis.project.series import brightness_of, frames_of, pins_in, time_axis

_MOST = 500
_REASONS: dict[Reason, str] = {
    "begins": "The track begins {place}.",
    "ends": "The track ends {place}.",
    "divides": "The track may not really divide here.",
    "jumps": "The track has moved or changed much since its last frame.",
    "contested": "The track may have been exchanged with a neighbor since its last frame.",
    "skips": "The track was missing before this frame.",
}


@dataclass(frozen=True)
class UncertainLink:
    pixel: Pixel
    """On the object in question, in the annotation's labels."""
    others: tuple[Pixel, ...]
    """On the objects in other frames that it is linked to, or could be."""
    reason: str


def uncertain_links(annotation: Annotation, progress: Progress = silent) -> list[UncertainLink]:
    """The likeliest errors first, without the links that the user has set or broken."""
    if time_axis(annotation) is None:
        raise InputError("Only the objects of a time-lapse have tracks.")
    grid, objects, image = annotation.grid, annotation.objects, LazyImage.of(annotation)
    lines, parts = zip(*frames_of(annotation, parts_of(annotation)), strict=True)
    labels, pins, ranked = objects.labels.read(), pins_in(annotation, parts), []

    def frames() -> Iterator[tuple[int, Detections]]:
        for number, (line, part) in enumerate(zip(lines, parts, strict=True)):
            progress("Looking for uncertain links", number / len(parts))
            own = labels[grid.index(part)].reshape(part.space_shape)
            yield line, Detections.of(own, keep_ids=True)

    for indices, series in series_in(
        frames(), image.spacing(parts[0]), brightness_of(annotation, parts), linked=True
    ):
        suspects = suspects_in(series, objects.predecessors, rules_in(series, indices, pins))
        ranked += [(one, series, indices) for one in suspects[:_MOST]]
    found = []
    for suspect, series, indices in sorted(ranked, key=lambda one: -one[0].score)[:_MOST]:
        pixels = []
        for detection in (suspect.detection, *suspect.others):
            part = parts[indices[series.frame[detection]]]
            pixel = np.subtract(part.corner, grid.corner)
            pixel[[grid.axes.index(a) for a in part.space]] += series.middle(detection)
            pixels.append(tuple(pixel.tolist()))
        place = "at the edge" if series.cut[suspect.detection] else "in mid-field"
        reason = _REASONS[suspect.reason].format(place=place)
        found.append(UncertainLink(pixels[0], tuple(pixels[1:]), reason))
    return found
