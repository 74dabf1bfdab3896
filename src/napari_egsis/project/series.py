"""The frames of an annotation that is a time-lapse."""

from collections.abc import Sequence

from napari_egsis.core.grid import Grid
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.marks import parts_of


def time_axis(annotation: Annotation) -> int | None:
    """The image's axis of time, if the annotation is taken frame by frame along it."""
    axis = annotation.image.geometry(annotation.grid.channel_axis).names.find("T")
    parts = parts_of(annotation)
    return axis if axis >= 0 and parts[0].window[axis] != parts[-1].window[axis] else None


def series_of(grid: Grid, parts: Sequence[Grid], axis: int | None = None) -> list[list[Grid]]:
    """Group parts into series along `axis`, or else along the first axis that tells them apart."""
    held, lines = sorted(parts[0].fixed - grid.fixed), dict[object, list[Grid]]()
    others = held[1:] if axis is None else [a for a in held if a != axis]
    for part in parts:
        lines.setdefault(tuple(part.window[a] for a in others), []).append(part)
    return list(lines.values())
