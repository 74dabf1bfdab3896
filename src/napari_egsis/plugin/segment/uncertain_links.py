"""Walk through the links that are most likely to be wrong, and mark each on the image."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from skimage.draw import line_nd

from napari_egsis.core.objects import Pixel
from napari_egsis.engine.progress import Progress
from napari_egsis.plugin.layers.views.sketch import Sketch
from napari_egsis.plugin.layers.views.viewpoint import look_closely
from napari_egsis.plugin.workspace.selection import Selected
from napari_egsis.plugin.workspace.session import Session
from napari_egsis.project.annotation import Annotation
from napari_egsis.workflows.proofreading.gestures import Target
from napari_egsis.workflows.proofreading.lineage import detection_at, frame_axis, pixels_of
from napari_egsis.workflows.proofreading.links import UncertainLink, uncertain_links

_RING = 1.5
"""The radius of the ring around an object, in the object's own radii."""


class UncertainLinks:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._ranked: tuple[Any, list[UncertainLink]] = None, []
        """What the links were last ranked for, and that ranking."""
        self._seen: set[Hashable] = set()

    def rank(self, target: Target, progress: Progress) -> list[UncertainLink]:
        own = target.annotation
        asked = own.id, own.grid, own.objects.labels, own.objects.rows, own.objects.pins
        if asked != self._ranked[0]:
            self._ranked = asked, uncertain_links(own, progress)
        return self._ranked[1]

    def show_next(self, ranked: list[UncertainLink], sketch: Sketch) -> str:
        """Go to the first link that has not been shown, and return a message for the user."""
        annotation, axes, _ = self._session.workspace.needed()
        left = [link for link in ranked if _key(annotation, link) not in self._seen]
        if not left:
            self._seen -= {_key(annotation, link) for link in ranked}
            return "No uncertain link is left." + " Shift+N begins again." * bool(ranked)
        link, grid, time = left[0], annotation.grid, frame_axis(annotation)
        self._seen.add(_key(annotation, link))
        plane = [grid.axes.index(a) for a in axes.plane(grid)]
        for pixel in (*link.others, link.pixel):
            radii = _mark(annotation, sketch, pixel, plane)
        for other in link.others:  # The line shows in both frames.
            line = np.array(line_nd(link.pixel, other, endpoint=True))
            for frame in (link.pixel[time], other[time]):
                line[time] = frame
                sketch.mark(line)
        spread = np.abs(np.subtract([link.pixel, *link.others], link.pixel)).max(axis=0)
        look_closely(axes.viewer, sketch.layer, link.pixel, radii + spread)
        own = detection_at(annotation, link.pixel)
        self._session.selection.select(Selected(annotation.id, *own))
        frames = sorted({other[time] + grid.corner[time] for other in link.others})
        which = f"frame{'s' * (len(frames) > 1)} {' and '.join(map(str, frames))}"
        compare = f" Compare {which}." * bool(frames)
        rest = f"{len(left) - 1:,} left" if left[1:] else "the last"
        return f"Track {own.id}, frame {own.frame} ({rest}): {link.reason}{compare}"


def _key(annotation: Annotation, link: UncertainLink) -> Hashable:
    """A key that stays as ids change, and as the annotation's window moves."""
    pixels = np.add([link.pixel, *link.others], annotation.grid.corner).tolist()
    return annotation.id, frozenset(map(tuple, pixels))


def _mark(annotation: Annotation, sketch: Sketch, pixel: Pixel, plane: list[int]) -> Any:
    """Draw a ring around the object at a pixel, in its frame, and return the ring's radii."""
    pixels, middle = pixels_of(annotation, pixel), np.array(pixel)
    radii = _RING * (np.ptp(pixels, axis=0) + 1) / 2
    middle[plane] = (pixels.min(axis=0) + pixels.max(axis=0))[plane] // 2
    sketch.encircle(middle.tolist(), radii, plane)
    return radii
