"""Gather the clicks of a tool that takes several, between which the user may change frame."""

from typing import NamedTuple

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.series import time_axis
from napari_egsis.workflows.proofreading.gestures import Correction
from napari_egsis.workflows.proofreading.lineage import detection_at, frame_axis, pixels_of

NEEDED: dict[Correction, int] = {"merge": 2, "split": 2, "link": 2, "divide": 3}
_APART = "The two clicks were on different planes, and each plane has its own objects."


class Click(NamedTuple):
    part: Grid
    """The plane or volume that was on screen."""
    pixel: tuple[int, ...]


def add(annotation: Annotation, tool: Correction, clicks: list[Click], new: Click) -> Correction:
    """Add a click, unless it is refused, and return the tool that the clicks then amount to.

    To merge an object with one in another frame is to link them.
    """
    time = time_axis(annotation)
    if clicks and new.part != (first := clicks[0].part) and tool in ("merge", "split"):
        later = time is not None and new.part.at({time: first.window[time][0]}) == first
        if not (later and tool == "merge"):
            clicks.clear()
            raise InputError(f"{_APART} Click on both in one.")
        tool = "link"
    if tool in ("link", "divide"):
        found = detection_at(annotation, new.pixel)
        frame = clicks[0].pixel[axis := frame_axis(annotation)] if clicks else None
        if tool == "link" and frame is not None and new.pixel[axis] == frame:
            raise InputError("A link joins two frames. Go to another frame, and click there.")
        if tool == "divide" and frame is not None and new.pixel[axis] <= frame:
            raise InputError("The daughters come after their mother. Go to a later frame first.")
        if clicks[1:] and found.id == detection_at(annotation, clicks[1].pixel).id:
            raise InputError("That is the first daughter. Click on the other one.")
    clicks.append(new)
    return tool


def hint(annotation: Annotation, tool: Correction, clicks: list[Click]) -> str:
    """Say which click comes next."""
    if tool in ("merge", "split"):
        links = tool == "merge" and time_axis(annotation) is not None
        other = "part" if tool == "split" else "piece"
        return (
            f"Now click on the other {other}." + " A click in another frame links the two." * links
        )
    axis = frame_axis(annotation)
    frame = clicks[0].pixel[axis] + annotation.grid.corner[axis]
    if tool == "link":
        text = f"The cell in frame {frame} is outlined. Go to another frame, and click on it there."
    elif clicks[1:]:
        text = "Now click on the other daughter."
    else:
        text = (
            f"The mother in frame {frame} is outlined. Go to a later one, and click on a daughter."
        )
    return f"{text} Esc cancels."


def outline(annotation: Annotation, click: Click) -> Array:
    """The (axis, count) pixels on the edge of a clicked object, repeated in every frame."""
    grid, axis = annotation.grid, frame_axis(annotation)
    pixels = pixels_of(annotation, click.pixel)
    inside = np.zeros(np.ptp(pixels, axis=0) + 3, bool)
    inside[*(own := (pixels - pixels.min(axis=0) + 1).T)] = True
    plane = [grid.axes.index(a) for a in click.part.space[-2:]]
    core = np.all([np.roll(inside, step, a) for a in plane for step in (-1, 1)], axis=0)
    edge = pixels[~core[*own]].T
    repeated = np.tile(edge, grid.shape[axis])
    repeated[axis] = np.arange(grid.shape[axis]).repeat(edge.shape[1])
    return repeated
