"""The frames of an annotation that is a time-lapse."""

from collections.abc import Sequence

import numpy as np

from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import Pixel
from napari_egsis.core.window import Window
from napari_egsis.engine.lineage.linking import FramePin
from napari_egsis.engine.lineage.series import ReadImage
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.lazy_image import LazyImage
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


def frames_of(annotation: Annotation, parts: Sequence[Grid]) -> list[tuple[int, Grid]]:
    """The frames in the order in which they are linked, each after the number of its series."""
    lines = series_of(annotation.grid, parts, time_axis(annotation))
    return [(number, part) for number, line in enumerate(lines) for part in line]


def pins_in(annotation: Annotation, frames: Sequence[Grid]) -> list[FramePin]:
    """The pins that lie in an annotation's window, as the linker takes them."""
    held = [n for n, a in enumerate(annotation.grid.axes) if a not in frames[0].space]
    indices = {tuple(np.take(part.corner, held)): n for n, part in enumerate(frames)}

    def end(pixel: Pixel) -> tuple[int, Pixel] | None:
        index = indices.get(tuple(np.take(pixel, held)))
        if index is None or not frames[index].labels_window.common(
            Window.of(pixel, np.add(pixel, 1))
        ):
            return None
        return index, tuple(np.delete(np.subtract(pixel, frames[index].corner), held).tolist())

    ends = ((end(pin.source), end(pin.target), pin.kind) for pin in annotation.objects.pins)
    return [FramePin(source, target, kind) for source, target, kind in ends if source and target]


def brightness_of(annotation: Annotation, frames: Sequence[Grid]) -> ReadImage | None:
    """Gives each frame's mean over the segmented channels. None if the image's file is missing."""
    image = LazyImage.of(annotation)
    try:
        image.pixels(annotation.grid)
    except InputError:
        return None
    return lambda index: image.read(frames[index], annotation.settings.channels).mean(axis=0)
